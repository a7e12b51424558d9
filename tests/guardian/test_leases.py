"""A lease is given up on every path, and a failing store or clock loses nothing."""

import asyncio
import threading
from contextlib import suppress
from datetime import timedelta

import pytest
from support import AUTH, NOW, Clock, Crash, FaultyStore, Script, TwoMethods, later, stepping

import failure_policy as fp


@pytest.mark.parametrize("first", range(14))
def test_a_subject_is_free_after_finish_wherever_the_store_failed(store, first):
    faulty = FaultyStore(store, dict.fromkeys(range(first, first + 3), "refuse"))
    cycle = fp.Cycle(faulty, "1", worker="w")
    assert cycle.work("b", stepping(Script(AUTH), provider="p")) == 4
    faulty.faults = {}
    assert cycle.finish().exit_status in (3, 4)
    assert fp.Cycle(store, "2", worker="w").work("b", stepping(Script(None))) == 0


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_worker_lets_go_and_its_cycle_is_not_completed(store, interruption):
    cycle = fp.Cycle(store, "1")
    with pytest.raises(interruption):
        cycle.work("b", stepping(Script(interruption())))
    assert fp.Cycle(store, "2").work("b", stepping(Script(None))) == 0
    assert cycle.finish().exit_status == 75


def test_a_lease_is_renewed_while_a_call_runs(store, clock):
    renewed = threading.Event()

    class Watched(FaultyStore):
        def swap(self, key, token, data):
            swapped = super().swap(key, token, data)
            if b'"renewed": "%s"' % later(3600).isoformat().encode() in data:
                renewed.set()
            return swapped

    def slow():
        clock.advance(hours=1)
        assert renewed.wait(60)
        with pytest.raises(fp.LeaseError):
            fp.Cycle(store, "2", clock=clock).begin("b")

    assert fp.Cycle(Watched(store), "1", clock=clock, lease=0.03).work("b", stepping(slow)) == 0


def test_work_that_is_cancelled_twice_lets_go_and_is_not_complete(store):
    loading, go_on = threading.Event(), threading.Event()

    class Slow(FaultyStore):
        def load(self, key):
            if key == "subject/b":
                loading.set()
                go_on.wait(60)
            return super().load(key)

    async def cancel_twice(cycle):
        task = asyncio.ensure_future(cycle.work_async("b", Script(None)))
        await asyncio.to_thread(loading.wait)
        for _ in range(2):
            task.cancel()
            await asyncio.sleep(0)  # which lets the task hear of it
        go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_twice(cycle := fp.Cycle(Slow(store), "1")))
    assert b'"lease": null' in store.load("subject/b")[0]
    assert cycle.finish().causes == ("interrupted",)


def test_a_name_that_never_changes_is_a_new_cycle_an_hour_after_it_finished(store, clock):
    call, statuses = Script(AUTH, None), []
    for _ in range(4):
        cycle = fp.Cycle(store, "cron", clock=clock)
        cycle.work("b", stepping(call, provider="p"))
        cycle.send_reports(Script(None))
        statuses.append(cycle.finish().exit_status)
        clock.advance(minutes=30)
    assert statuses == [3, 3, 0, 0]


def test_a_cycle_that_never_finishes_is_new_after_a_day(store, clock):
    call = Script(AUTH, None)
    for hours, status in ((0, 4), (23, 4), (1, 0)):
        clock.advance(hours=hours)
        assert fp.Cycle(store, "cron", clock=clock).work("b", stepping(call)) == status


def test_a_clock_with_no_zone_and_an_async_store_are_refused(store):
    with pytest.raises(ValueError, match="time zone"):
        fp.Cycle(store, "1", clock=lambda: NOW.replace(tzinfo=None))

    class Async(TwoMethods):
        async def swap(self, key, token, data):
            return True

    with pytest.raises(fp.StoreError, match="not async"):
        fp.StoredLedger(Async()).consume("b/x", attempt_id="a", limit=1)


def test_a_worker_that_takes_over_a_subject_completes_the_cycle(store, clock):
    fp.Cycle(store, "1", clock=clock).begin("b")
    clock.advance(minutes=21)
    restarted = fp.Cycle(store, "1", clock=clock)
    restarted.work("b", stepping(Script(None)))
    assert restarted.finish().exit_status == 0


def test_a_clock_that_is_put_right_prolongs_no_lease_and_no_cooldown(store):
    ahead, right = Clock(later(5 * 3600)), Clock()
    wrong = fp.Cycle(store, "1", clock=ahead)
    wrong.begin("b").step("s", Script(AUTH))
    assert wrong.outbox()
    fp.Round("x", "p", breaker=fp.StoredBreaker(store, clock=ahead)).run(Script(AUTH))
    cycle = fp.Cycle(store, "2", clock=right)
    assert cycle.begin("b") and cycle.outbox()
    assert [bool(fp.StoredBreaker(store, clock=right).admit("p")) for _ in "12"] == [True, False]


def test_one_failed_reading_of_the_stores_clock_loses_no_cause():
    store = TwoMethods()

    def read():
        store.now.__dict__["stale"] = True
        return AUTH

    def now():
        if now.__dict__.pop("stale", False):
            raise ConnectionError("password=PLANTED")
        return NOW

    store.now = now
    cycle = fp.Cycle(store, "1")
    cycle.work("b", stepping(read, provider="p"))
    assert [report.kind for report in cycle.outbox()] == ["not_authenticated"]


@pytest.mark.parametrize("broken", ["load", "swap", "now"])
def test_the_operator_is_told_of_a_store_that_fails_and_its_words_are_not_repeated(broken):
    store, sent, call = TwoMethods(), [], Script(None)
    setattr(store, broken, Script(ConnectionError("PLANTED")))
    for name in "12":
        cycle = fp.Cycle(store, name)
        assert [cycle.work(subject, stepping(call)) for subject in "ab"] == [4, 4]
        assert not cycle.step("list", call)
        assert cycle.unfinished() == ()
        cycle.send_reports(sent.append)
        assert cycle.finish().exit_status == 4
    assert ([report.kind for report in sent], call.calls) == (["store_failed"] * 2, 0)
    assert "PLANTED" not in sent[0].operator()


def test_a_damaged_blocker_holds_up_no_other_report(guardian):
    cycle, key = guardian.new_cycle(), "blocker/subject/a/s/not_authenticated"
    for subject in "ab":
        cycle.work(subject, stepping(Script(AUTH)))
    guardian.store.swap(key, guardian.store.load(key)[1], b"{")
    cycle.send_reports(guardian.reports.append)
    assert [report.kind for report in guardian.reports] == ["not_authenticated", "store_failed"]
    assert key in guardian.reports[1].error


def test_a_damaged_subject_is_removed_only_on_request_and_its_blockers_go_too(guardian):
    work, store = stepping(Script(AUTH), provider="p"), guardian.store
    guardian.run(work)
    store.swap("subject/b", store.load("subject/b")[1], b"{")
    with pytest.raises(fp.RecordError):
        guardian.new_cycle().remove("b")
    guardian.new_cycle().remove("b", damaged=True)
    guardian.run(work, subjects=["b", "c"])
    assert [(report.site.subject, bool(report.cleared)) for report in guardian.reports] == [
        ("b", False),
        ("b", True),
        ("c", False),
    ]


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), Crash(), fp.StoreError("gone")], ids=repr)
def test_work_that_is_cut_short_between_steps_is_never_completed(guardian, stop):
    cycle = guardian.new_cycle()
    with suppress(KeyboardInterrupt, Crash):
        cycle.work("b", Script(stop), expires=guardian.clock() + timedelta(hours=1))
    assert cycle.finish().causes == guardian.same_cycle().finish().causes == ("interrupted",)
    guardian.run(None, subjects=())
    assert [report.kind for report in guardian.reports] == ["expires_soon"]


def test_a_step_outside_any_subject_that_is_cut_short_is_never_completed(guardian):
    with pytest.raises(Crash):
        guardian.new_cycle().step("list", Script(Crash()))
    assert guardian.same_cycle().finish().exit_status == 75
