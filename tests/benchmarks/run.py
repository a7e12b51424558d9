"""Each cost as a ratio to a baseline measured in the same run. Exits 1 if a target is missed.

Name benchmarks to run only those: run.py breaker http
"""

import io
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from datetime import datetime, timedelta, timezone

import circuitbreaker
import pybreaker
import tenacity
from http_errors import ERRORS

import failure_policy as fp
from failure_policy._history.log import read_lines
from failure_policy._history.replay import replay

NOW = datetime(2026, 8, 13, tzinfo=timezone.utc)


def seconds(call, number=1):
    start = time.perf_counter()
    for _ in range(number):
        call()
    return (time.perf_counter() - start) / number


def ratio(ours, baseline, number=1, repeats=7):
    """The two take turns, so that a busy machine slows both."""
    pairs = [(seconds(ours, number), seconds(baseline, number)) for _ in range(repeats)]
    return min(a for a, _ in pairs) / min(b for _, b in pairs)


def nothing():
    pass


def breaker():
    healthy, peer = fp.Breaker(fp.FLEET), pybreaker.CircuitBreaker()

    def ours():
        admitted, permit = healthy.admit("claude", NOW)
        admitted.record(permit, None, NOW)

    def against_pybreaker(call):
        return ratio(call, lambda: peer.call(nothing), 5000)

    yield "admit + record / a pybreaker call", against_pybreaker(ours), 1
    yield "  circuitbreaker", against_pybreaker(circuitbreaker.circuit(nothing)), None
    yield "  tenacity", against_pybreaker(tenacity.retry(nothing)), None


def http(errors=ERRORS):
    def one(status, headers, body):
        def ours():
            fp.classify(fp.read_http(status=status, headers=headers, body=body), now=NOW)

        return ratio(ours, lambda: json.loads(body), 100)

    yield "HTTP error / json.loads, median", statistics.median(one(*e) for e in errors), 30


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


def importing():
    def once(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-I", "-c", code]))

    pairs = [(once("failure_policy"), once("attrs")) for _ in range(15)]
    yield "import / import attrs", min(a for a, _ in pairs) / min(b for _, b in pairs), 2


def consume():
    for scheme in ("sqlite:///", "file://"):
        with tempfile.TemporaryDirectory() as folder:
            store, keys = fp.open_store(f"{scheme}{folder}/state"), map(str, itertools.count())

            def ours(ledger=fp.StoredLedger(store), keys=keys):  # noqa: B008
                assert ledger.consume(next(keys), attempt_id="a", limit=2)

            def bare(store=store, keys=keys):
                store.load(key := next(keys))
                assert store.swap(key, None, b'{"charges": ["a"]}')

            yield f"consume / bare load and swap, {scheme}", ratio(ours, bare, 100), 1.5
            store.close()


def run_cycle(subjects, items):
    def judge(subject):
        for item in subject.gate().waiting_on:
            assert subject.step("run", fp.Passed, item=item, provider="claude")

    cycle = fp.Cycle(fp.open_store("memory://"), "cycle")
    for subject in range(subjects):
        cycle.work(f"subject-{subject}", judge, items=[f"item-{n}" for n in range(items)])
    assert cycle.finish().exit_status == 0


def replay_seconds(lines):
    with tempfile.TemporaryFile() as log:
        for n in range(lines):
            failed = n % 50 > 44
            line = {
                "round": n // 10,
                "unit": n % 10,
                "provider": "claude",
                "now": (NOW + timedelta(seconds=n)).isoformat(),
                "tool": "claude",
                "exit_code": int(failed),
                "stdout": "API Error: 529 Overloaded" if failed else "approve",
                "usable": not failed,
            }
            log.write(json.dumps(line).encode() + b"\n")
        log.seek(0)
        return seconds(lambda: replay(read_lines(io.BufferedReader(log)), fp.REVIEW))


def scaling():
    items = ratio(lambda: run_cycle(1, 1000), lambda: run_cycle(1, 100), repeats=3)
    yield "a step among 1,000 items / among 100", items / 10, 12
    subjects = ratio(lambda: run_cycle(1000, 2), lambda: run_cycle(100, 2), repeats=3)
    yield "a subject among 1,000 / among 100", subjects / 10, 1.3
    yield (
        "a log line among 1,000,000 / among 100,000",
        replay_seconds(10**6) / replay_seconds(10**5) / 10,
        1.3,
    )


def main(names):
    benchmarks = {b.__name__: b for b in (breaker, http, stream, importing, consume, scaling)}
    missed = False
    for name in names or benchmarks:
        for label, measured, target in benchmarks[name]():
            verdict = (
                "" if target is None else f"at most {target}" + " MISSED" * (measured > target)
            )
            print(f"{label:46}{measured:9.3g}x  {verdict}", flush=True)
            missed |= "MISSED" in verdict
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
