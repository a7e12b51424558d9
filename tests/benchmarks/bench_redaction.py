"""Redaction on text that is made to slow it down."""

from timing import ratio

import failure_policy as fp

REPEATED = ["key=", "password: '", "eyJ-", "://a:", "%25", "\\", "seed abc ", "login ", "QUJD"]


def redaction():
    def growth(unit):
        short = unit * (4000 // len(unit))
        return ratio(lambda: fp.redact(short * 8, "aaab"), lambda: fp.redact(short, "aaab"), 1, 3)

    yield "redact 8x the hostile text / 1x, worst", max(map(growth, REPEATED)), 16


BENCHMARKS = [redaction]
