"""What an import costs, and a command as a whole process."""

import contextlib
import io
import subprocess
import sys
import tempfile
from functools import partial

from timing import ratio

import failure_policy as fp
from failure_policy._cli import main


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], capture_output=True)


def primitives():
    for name in ("classification", "breaker", "blockers", "allowance"):
        ours, attrs = python("-c", f"import failure_policy.{name}"), python("-c", "import attrs")
        assert ours().returncode == 0
        yield f"import {name} / import attrs", ratio(ours, attrs, repeats=15), 2


def verb():
    with tempfile.TemporaryDirectory() as folder:
        settings = ("--store", f"sqlite:///{folder}/state.db", "--cycle", "1")
        python("-m", "failure_policy", "begin", "b", "--item", "x", *settings)()
        ours = python("-m", "failure_policy", "gate", "b", *settings)
        assert b"undecided" in ours().stdout
        baseline = python("-c", "import attrs, cattrs, sqlite3, argparse")
        yield "gate / importing its dependencies", ratio(ours, baseline, repeats=15), 2.7


def status():
    def showing(folder, subjects, settled):
        store = fp.open_store(url := f"sqlite:///{folder}/{subjects}-{settled}.db")
        cycle = fp.Cycle(store, "1")
        for number in range(subjects):
            cycle.work(str(number), lambda b: b.step("read", lambda: fp.Failure("safety_refusal")))
        for number in range(settled):
            fp.StoredLedger(store).consume(f"settled-{number}/x", attempt_id="1", limit=1)

        def show():
            with contextlib.redirect_stdout(io.StringIO()):
                assert main(["status", "--store", url]) == 0

        return show

    with tempfile.TemporaryDirectory() as folder:
        usual = showing(folder, 100, 500)
        yield "status of 1,000 blocked subjects / 100", ratio(showing(folder, 1000, 500), usual), 12
        yield (
            "status with 5,000 old allowances / 500",
            ratio(showing(folder, 100, 5000), usual),
            1.5,
        )


BENCHMARKS = [primitives, verb, status]
