"""Starting up, and running a process."""

import subprocess
import sys


def importing():
    def once(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-I", "-c", code]))

    pairs = [(once("failure_policy"), once("attrs")) for _ in range(15)]
    yield "import / import attrs", min(a for a, _ in pairs) / min(b for _, b in pairs), 2


BENCHMARKS = [importing]
