"""Starting up, and running a process."""

import subprocess
import sys

from timing import ratio

import failure_policy as fp

FIRST_USE = """import datetime as d, failure_policy as fp
evidence = fp.read_process("claude", exit_code=1, stdout="Credit balance is too low")
fp.classify(evidence, now=d.datetime.now(d.timezone.utc))"""


def importing():
    def once(code):
        timed = f"import time; t = time.perf_counter()\n{code}\nprint(time.perf_counter() - t)"
        return float(subprocess.check_output([sys.executable, "-I", "-c", timed]))

    programs = ("import attrs", "import failure_policy", FIRST_USE)
    times = [[once(code) for code in programs] for _ in range(15)]
    attrs, imported, used = map(min, zip(*times, strict=True))
    yield "import / import attrs", imported / attrs, 1.5
    yield "import and first classify / import attrs", used / attrs, None


def process():
    def baseline():
        subprocess.run(["true"], capture_output=True)

    measured = ratio(lambda: fp.run_process(["true"]), baseline, number=20, repeats=25)
    yield "run_process / subprocess.run", measured, 2.5


BENCHMARKS = [importing, process]
