"""Reading and classifying."""

import json
import statistics
import tracemalloc

from http_errors import ERRORS
from timing import NOW, ratio

import failure_policy as fp
from failure_policy._readers.process import find_reader
from failure_policy.testing import outputs


def http(errors=ERRORS):
    def one(status, headers, body):
        def ours():
            fp.classify(fp.read_http(status=status, headers=headers, body=body), now=NOW)

        return ratio(ours, lambda: json.loads(body), 100)

    yield "HTTP error / json.loads, median", statistics.median(one(*e) for e in errors), 20


def stream():
    said = json.dumps({"type": "assistant", "message": {"content": [{"text": "error " * 60}]}})
    ended = '{"type": "result", "is_error": false, "result": "ok"}'
    readers = {
        "CLI": (
            "",
            lambda data: fp.read_process("claude", exit_code=0, stdout=data, format="stream-json"),
        ),
        "HTTP": ("data: ", lambda data: fp.read_http(status=200, body=data)),
    }
    for name, (prefix, read) in readers.items():
        data = (f"{prefix}{said}\n" * (50_000_000 // len(said)) + f"{prefix}{ended}\n").encode()

        def ours(data=data, read=read):
            assert fp.classify(read(data), now=NOW) is None

        def parse_all(data=data, skip=len(prefix)):  # noqa: B008
            for line in data.splitlines():
                json.loads(line[skip:])

        yield f"50 MB {name} stream / parsing every line", ratio(ours, parse_all, repeats=2), 0.1
        tracemalloc.start()
        ours()
        yield "  extra memory / its size", tracemalloc.get_traced_memory()[1] / len(data), 0.1
        tracemalloc.stop()


def usage():
    spent = outputs.Spent(fp.Usage(7, 3), ())
    piece = json.dumps({"type": "update", "delta": {"text": "usage " * 60}}) + "\n"
    for tool in ("claude", "codex", "gemini", "opencode", "pi"):
        opening, *rest = outputs.answered(tool, "stream-json", "ok", spent).stdout.splitlines(True)
        turn = piece * 100 + "".join(rest)  # opencode and pi state each turn's usage apart
        turns = 50_000_000 // len(turn)
        data = (opening + turn * turns).encode()
        expected = 7 * turns if tool in ("opencode", "pi") else 7

        def ours(data=data, tool=tool, expected=expected):
            assert (
                find_reader(tool, "stream-json").receipt(data, b"").usage.input_tokens == expected
            )

        def parse_all(data=data):
            for line in data.splitlines():
                json.loads(line)

        yield f"usage in 50 MB of {tool} / parsing every line", ratio(ours, parse_all, 1, 3), 0.25


def rules():
    evidence = fp.read_process("claude", exit_code=1, stdout="API Error: 529 Overloaded")

    def classify_with(count):
        own = [fp.Rule(f"r{n}", "quota_exhausted", f"tank {n} is empty") for n in range(count)]
        policy = fp.REVIEW.extend(rules=own)
        return lambda: fp.classify(evidence, now=NOW, policy=policy)

    yield (
        "classifying with 1,000 rules / with 100",
        ratio(classify_with(1000), classify_with(100), 20),
        12,
    )


# Each would make some pattern start again at every character, were its repetitions unbounded.
AWKWARD = (
    "a", "A", "5", " ", "_a", "a.", "a/", "Error", "api_key", "model ", "resets ", "expected ",
    "retry in 1s ", "failed ", "{", "\u0130", "limit 1", "sh: ", "no ",
)  # fmt: skip


def linear():
    def growth(unit, stream, opening):
        def run(size):
            text = {stream: opening + unit * (size // len(unit))}
            return lambda: fp.classify(fp.read_process("agent", exit_code=1, **text), now=NOW)

        return ratio(run(16_000), run(2000), repeats=3)

    places = (("stderr", ""), ("stderr", "Rate limit exceeded "), ("stdout", "API Error: 400 "))
    worst = max(growth(unit, *place) for unit in AWKWARD for place in places)
    yield "8 times the awkward text / its time, worst", worst, 20  # a square would give 64


BENCHMARKS = [http, stream, usage, rules, linear]
