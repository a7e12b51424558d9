"""Redaction on text that is made to slow it down, and on text that is far too long."""

from timing import NOW, ratio

import failure_policy as fp

REPEATED = [
    *("key=", "password: '", "eyJ-", "://a:", "%25", "\\", "seed abc ", "login ", "QUJD"),
    *(
        "key (a) ",
        "token for ",
        "|key",
        "key,a\n",
        "a:b@",
        "a/b:1",
        ";pwd=a ",
        "pass: |\n ",
        "key>",
    ),
]


def redaction():
    def growth(unit):
        short = unit * (4000 // len(unit))
        return ratio(lambda: fp.redact(short * 8, "aaab"), lambda: fp.redact(short, "aaab"), 1, 3)

    yield "redact 8x the hostile text / 1x, worst", max(map(growth, REPEATED)), 16


def long_detail():
    def report(size):
        failure = fp.Failure("transport", detail="lost the link, key=1 " * (size // 21) + "again")
        return lambda: fp.Blockers().block(fp.Site("b", "read"), failure, NOW, secrets="aaab")

    yield "report a 100 kB detail / 10 kB", ratio(report(10**5), report(10**4)), 1.5
    yield "report a 10 MB detail / 10 kB", ratio(report(10**7), report(10**4)), 1.5


BENCHMARKS = [redaction, long_detail]
