"""Allowances and cycles."""

import itertools
import multiprocessing
import statistics
import tempfile

from timing import ratio, seconds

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

            # A disk's flushes vary from moment to moment, so single calls take turns.
            times = zip(*((seconds(ours), seconds(bare)) for _ in range(3000)), strict=True)
            with_ledger, without = map(statistics.median, times)
            yield f"consume / bare load and swap, {scheme}", with_ledger / without, 1.2
            store.close()


def run_cycle(subjects, items):
    def judge(subject):
        for item in subject.gate().waiting_on:
            assert subject.step("run", fp.Passed, item=item, provider="claude")
        assert subject.verdict(lambda _: None)

    cycle = fp.Cycle(fp.open_store("memory://"), "cycle")
    for subject in range(subjects):
        cycle.work(f"subject-{subject}", judge, items=[f"item-{n}" for n in range(items)])
    assert cycle.finish().exit_status == 0


def scaling():
    items = ratio(lambda: run_cycle(1, 1000), lambda: run_cycle(1, 100), repeats=3)
    yield "a step among 1,000 items / among 100", items / 10, 12
    subjects = ratio(lambda: run_cycle(1000, 2), lambda: run_cycle(100, 2), repeats=3)
    yield "a subject among 1,000 / among 100", subjects / 10, 1.3


def filing_again():
    def cost(size):
        store, items = fp.open_store("memory://"), [f"item-{n}" for n in range(size)]
        cycle = fp.Cycle(store, "cycle")
        subject = cycle.begin("b", items={item: n for n, item in enumerate(items)}, rule="best_of")
        for item in items:
            subject.step("run", fp.Passed, item=item)
        judged, filed = store.load("subject/b")[0], {item: n + 1 for n, item in enumerate(items)}

        def once():
            store.swap("subject/b", store.load("subject/b")[1], judged)
            return seconds(lambda: cycle.begin("b", items=filed))

        return min(once() for _ in range(15))

    yield "filing 2,000 items again / 200", cost(2000) / cost(200), 12


def overlong_name():
    cycle = fp.Cycle(fp.open_store("memory://"), "cycle")
    long, short = (lambda size=size: cycle.work("x y" * size, id) for size in (3_000_000, 300_000))
    yield "refusing a 9 MB name / 0.9 MB", ratio(long, short, repeats=5), 2


def blocked(subject):
    subject.step("read", lambda: fp.Failure("permission_denied", detail="x" * 200))


def healthy(subject):
    subject.step("read", lambda: None, provider="claude")


def with_blockers(url, count):
    cycle = fp.Cycle(fp.open_store(url), "cycle")
    for subject in range(count):
        cycle.work(f"blocked-{subject}", blocked)
    return cycle


def open_blockers():
    def costs(count):
        cycle, names = with_blockers("memory://", count), map(str, itertools.count())
        return {
            "sending a report": seconds(lambda: cycle.send_reports(id)) / count,
            "a healthy subject": seconds(lambda: cycle.work(next(names), healthy), 32),
            "raising a blocker": seconds(lambda: cycle.work(next(names), blocked), 32),
        }

    runs = [(costs(1000), costs(100)) for _ in range(5)]
    for name in runs[0][0]:
        among = [min(run[side][name] for run in runs) for side in (0, 1)]
        yield f"{name}, 1,000 open blockers / 100", among[0] / among[1], 1.5


def healthy_worker(url, worker):
    cycle = fp.Cycle(fp.open_store(url), "cycle", worker=str(worker))
    return sum(cycle.work(f"healthy-{worker}-{n}", healthy) != 0 for n in range(10))


def contention():
    with tempfile.TemporaryDirectory() as folder:
        with_blockers(url := f"sqlite:///{folder}/state.db", 1000)
        with multiprocessing.get_context("fork").Pool(32) as pool:
            failed = sum(pool.starmap(healthy_worker, [(url, n) for n in range(32)], chunksize=1))
    yield "healthy subjects that fail, 32 processes / all", failed / 320, 0


BENCHMARKS = [consume, scaling, filing_again, overlong_name, open_blockers, contention]
