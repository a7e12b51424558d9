"""Each cost as a ratio to a baseline measured in the same run. Exits 1 if a target is missed.

Name benchmarks to run only those: run.py breaker http
"""

import sys
from importlib import import_module
from pathlib import Path


def main(names):
    modules = [
        import_module(path.stem) for path in sorted(Path(__file__).parent.glob("bench_*.py"))
    ]
    benchmarks = {each.__name__: each for module in modules for each in module.BENCHMARKS}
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
