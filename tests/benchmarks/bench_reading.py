"""Reading and classifying."""

import json
import statistics
import tracemalloc

from http_errors import ERRORS
from timing import NOW, ratio

import failure_policy as fp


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


BENCHMARKS = [http, stream, linear]
