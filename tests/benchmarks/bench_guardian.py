"""Allowances and cycles."""

import itertools
import tempfile

from timing import ratio

import failure_policy as fp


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


def scaling():
    items = ratio(lambda: run_cycle(1, 1000), lambda: run_cycle(1, 100), repeats=3)
    yield "a step among 1,000 items / among 100", items / 10, 12
    subjects = ratio(lambda: run_cycle(1000, 2), lambda: run_cycle(100, 2), repeats=3)
    yield "a subject among 1,000 / among 100", subjects / 10, 1.3


BENCHMARKS = [consume, scaling]
