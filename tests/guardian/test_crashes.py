"""Whatever happens to a store's writes, the promises hold."""

import json
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support import AUTH, TIMEOUT, TOO_LARGE, Clock, Crash, FaultyStore, Script, stepping

import failure_policy as fp

FAULTS = ["crash before", "crash after", "reply lost", "false after commit", "refuse"]
LIMIT = 3


class World:
    """A scripted Guardian, and everything that it did to the outside world."""

    def __init__(self):
        self.store, self.clock = fp.open_store("memory://"), Clock()
        self.calls, self.starts, self.verdicts = Counter(), Counter(), Counter()
        self.sent, self.queued, self.used = [], set(), Counter()
        self.key, self.meanwhile = AUTH, None

    def cycle(self, name, worker="w", faults=None):
        store = FaultyStore(self.store, faults)
        cycle = fp.Cycle(store, name, worker=worker, clock=self.clock)
        result = None
        with suppress(Crash):
            cycle.work("stuck", lambda bounty: self.stuck(bounty, name), items=["slow", "big"])
            cycle.work("fine", lambda bounty: self.fine(bounty, name), items=["good"])
            cycle.send_reports(lambda report: self.sent.append(report.id))
            result = cycle.finish()
        self.check()
        return store.writes, result

    def step(self, bounty, cycle, name, call, **options):
        def counted():
            self.calls[cycle, name] += 1
            if interruption := self.meanwhile:
                self.meanwhile = None
                interruption()
            return call()

        return bounty.step(name, counted, **options)

    def sandboxed(self, bounty, item, result):
        if not bounty.consume(item, limit=LIMIT):
            return fp.Failure("allowance_exhausted")
        self.starts[f"{bounty.name}/{item}"] += 1
        return result

    def stuck(self, bounty, cycle):
        self.step(bounty, cycle, "read", lambda: self.key, provider="claude")
        self.step(
            bounty, cycle, "slow", lambda: self.sandboxed(bounty, "slow", TIMEOUT), item="slow"
        )
        self.step(bounty, cycle, "big", lambda: TOO_LARGE, item="big")

    def fine(self, bounty, cycle):
        self.step(
            bounty, cycle, "good", lambda: self.sandboxed(bounty, "good", fp.Passed()), item="good"
        )
        if bounty.gate().decided:
            self.step(
                bounty, cycle, "verdict", lambda: self.verdicts.update(["fine"]), repeatable=False
            )

    def check(self):
        assert max(self.calls.values(), default=0) <= 2, "a third attempt"
        assert self.verdicts["fine"] <= 1, "an unrepeatable step was repeated"
        for key, starts in self.starts.items():
            used = fp.StoredLedger(self.store).used(key)
            assert max(starts, self.used[key]) <= used <= LIMIT, (
                "an allowance was reset or exceeded"
            )
            self.used[key] = used
        for key in self.store.keys("blocker/"):
            blocker = json.loads(self.store.load(key)[0])["value"]
            known = {*self.sent, *(report["id"] for report in blocker.get("unsent", ()))}
            for number in range(1, blocker["occurrences"] + 1):
                assert f"{key.removeprefix('blocker/')}#{number}" in known, "a report was lost"


WRITES, _ = World().cycle("1")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("write", range(WRITES))
def test_a_fault_at_every_write_of_a_cycle_and_then_a_restart(write, fault):
    world = World()
    _, interrupted = world.cycle("1", faults={write: fault})
    assert (interrupted is None) == fault.startswith("crash")
    _, result = world.cycle("1")
    assert (result.exit_status, result.unsent) == (3, 0)
    kinds = Counter(report.split("/")[-1].split("#")[0] for report in set(world.sent))
    assert kinds["not_authenticated"] == kinds["request_too_large"] == 1
    assert kinds["timed_out"] + kinds["unknown_error"] >= 1
    if interrupted:  # with no crash, nothing at all is different
        assert (len(world.sent), world.verdicts["fine"], sum(world.calls.values())) == (3, 1, 6)
    else:
        assert world.verdicts["fine"] or kinds["human_review_hold"]
    assert not any(report.endswith("#2") for report in world.sent), "one got a second id"
    for name in "234":
        world.clock.advance(minutes=30)
        assert world.cycle(name)[1].exit_status in (3, 4)


@pytest.mark.parametrize("fault", FAULTS[:2])
@pytest.mark.parametrize("write", range(WRITES))
def test_a_crash_at_every_write_and_no_restart_until_the_next_cycle(write, fault):
    world = World()
    world.cycle("1", faults={write: fault})
    known = b"not_authenticated" in b"".join(
        world.store.load(key)[0] for key in world.store.keys("subject/")
    )
    world.key = None
    for name in "23":
        world.clock.advance(minutes=30)
        _, result = world.cycle(name, worker="another")
    dead_key = {report for report in world.sent if "not_authenticated" in report}
    assert dead_key == ({"provider/claude/not_authenticated#1"} if known else set())
    assert result.unsent == 0
    assert not any(report.endswith("#2") for report in world.sent)
    assert all(b'"cleared"' in world.store.load(k)[0] for k in world.store.keys("blocker/provider"))


@pytest.mark.parametrize("listed_again", [True, False])
@pytest.mark.parametrize("write", range(16))
def test_a_stored_failure_is_one_report_whatever_becomes_of_its_subject(
    guardian, write, listed_again
):
    faulty = FaultyStore(guardian.store, {write: "crash after"})
    with suppress(Crash):
        fp.Cycle(faulty, "0", clock=guardian.clock).work("a", stepping(Script(AUTH), provider="p"))
    known = b"not_authenticated" in (guardian.store.load("subject/a") or (b"",))[0]
    guardian.run(stepping(Script(None), provider="p"), "ba" if listed_again else "b")
    assert [report.id for report in guardian.reports] == ["provider/p/not_authenticated#1"] * known


workers = st.sampled_from(["one", "two"])
faults = st.dictionaries(st.integers(0, WRITES), st.sampled_from(FAULTS), max_size=3)


class TwoWorkers(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world, self.cycle = World(), 0

    @rule(worker=workers, faults=faults)
    def work(self, worker, faults):
        self.world.cycle(str(self.cycle), worker, faults)

    @rule(minutes=st.sampled_from([0, 25]), ahead=st.integers(0, 1), faults=faults, theirs=faults)
    def the_other_works_during_a_step(self, minutes, ahead, faults, theirs):
        def interrupt():
            self.world.clock.advance(minutes=minutes)
            self.world.cycle(str(self.cycle + ahead), "two", theirs)

        self.world.meanwhile = interrupt
        self.world.cycle(str(self.cycle), "one", faults)
        self.world.meanwhile = None

    @rule(key=st.sampled_from([AUTH, None]))
    def next_cycle(self, key):
        self.cycle, self.world.key = self.cycle + 1, key
        self.world.clock.advance(minutes=30)

    @invariant()
    def promises_hold(self):
        self.world.check()


TestTwoWorkers = TwoWorkers.TestCase
TestTwoWorkers.settings = settings(stateful_step_count=15)
