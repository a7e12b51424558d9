"""Replaying a log."""

import io
import json
import tempfile
from datetime import timedelta

from timing import NOW, seconds

import failure_policy as fp
from failure_policy._history.log import read_calls
from failure_policy._history.replay import replay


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
        return seconds(lambda: replay(read_calls(io.BufferedReader(log), fp.REVIEW), fp.REVIEW))


def long_log():
    pairs = [(replay_seconds(10**6), replay_seconds(10**5)) for _ in range(2)]
    long, short = map(min, zip(*pairs, strict=True))
    yield "a log line among 1,000,000 / among 100,000", long / short / 10, 1.3


BENCHMARKS = [long_log]
