"""What is written does not grow with the store, and no cycle's result is forgotten or invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, Clock, FaultyStore, Guardian, Script, TwoMethods, stepping

import failure_policy as fp
from failure_policy._storage.lists import StoredList

DENIED = fp.Failure("permission_denied", detail="x" * 200)


def bytes_for(store, action):
    store.written.clear()
    action()
    return store.written.total()


@pytest.mark.parametrize("step", [stepping(Script(DENIED)), stepping(Script(AUTH), provider="p")])
def test_blocking_sending_and_healthy_work_write_the_same_among_many_blocked_subjects(step):
    def costs(subjects):
        store = TwoMethods()
        cycle = fp.Cycle(store, "1", clock=Clock())
        for n in range(subjects):
            cycle.work(f"s{n:03}", step)
        sending = bytes_for(store, lambda: cycle.send_reports(Script(None)))
        return (
            bytes_for(store, lambda: [cycle.work(f"t{n:03}", step) for n in range(16)]),
            bytes_for(store, lambda: cycle.work("healthy", stepping(Script(None)))),
            sending / subjects,
        )

    assert max(many / few for many, few in zip(costs(304), costs(64), strict=True)) < 1.1


def test_healthy_workers_write_no_key_in_common():
    store = TwoMethods()
    cycles, keys = [fp.Cycle(store, "1", worker=name) for name in "ab"], []
    for lap in "12":  # each first notes that it takes part
        for number, cycle in enumerate(cycles):
            store.written.clear()
            cycle.work(f"{lap}-{number}", stepping(Script(None), provider="p", host="h"))
            keys.append(set(store.written))
    assert keys[2] and not keys[2] & keys[3]


def test_acknowledging_a_report_rewrites_no_other():
    store = TwoMethods()
    cycle = fp.Cycle(store, "1")
    for name in "abc":
        cycle.work(name, stepping(Script(DENIED)))
    first = cycle.outbox()[0]
    bytes_for(store, lambda: cycle.acknowledge(first.id))
    assert list(store.written) == ["blocker/subject/a/s/permission_denied"]


def test_many_blocked_subjects_never_add_up_to_completed():
    cycle = fp.Cycle(TwoMethods(), "1")
    for n in range(30):
        cycle.work(str(n), stepping(Script(DENIED)))
    for n in range(29):
        cycle.remove(str(n))
    cycle.send_reports(Script(None))
    assert cycle.finish().causes == ("permission_denied",)


def test_a_year_of_cycles_leaves_a_bounded_store_and_a_lost_result_is_no_success():
    store, clock = TwoMethods(), Clock()
    first = fp.Cycle(store, "first", clock=clock)
    first.work("b", stepping(Script(DENIED)))
    sizes = []
    for number in range(365 * 48):
        clock.advance(minutes=30)
        cycle = fp.Cycle(store, str(number), clock=clock, worker="w")
        cycle.send_reports(Script(None))
        assert cycle.finish().exit_status == 0
        if number == 600:
            assert first.finish().causes == ("permission_denied",)
        if (number + 1) % (365 * 24) == 0:
            sizes.append(sum(len(data) for data, _ in store.records.values()))
    assert len(store.records) < 1100
    assert sizes[1] < 1.1 * sizes[0] < 1_000_000
    first.send_reports(Script(None))
    for forgotten in (first, fp.Cycle(store, "first"), fp.Cycle(store, "typo")):
        result = forgotten.finish()
        assert (result.exit_status, "no cycle of this name" in result.last_line) == (4, True)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 120), st.integers(1, 40)), max_size=12))
def test_a_stored_list_holds_what_was_added_and_not_discarded(script):
    store, expected, most = TwoMethods(), set(), 0
    stored = StoredList(store, "list", 10)
    for add, start, count in script:
        names = {str(n) for n in range(start, start + count)}
        for name in sorted(names - expected) if add else ():
            stored.append(name)
        stored.discard(() if add else names)
        expected = expected | names if add else expected - names
        most = max(most, len(expected))
        assert set(stored.read()) == expected
    assert len(store.records) <= most + 1


@pytest.mark.parametrize("write", range(3))
def test_a_stored_list_loses_no_name_to_a_racing_writer(write):
    store = TwoMethods()
    quick = StoredList(store, "list", 10)
    for n in range(16):
        quick.append(str(n))

    class Overtaken(FaultyStore):
        def swap(self, key, token, data):
            if self.writes == write:
                for n in range(16, 40):
                    quick.append(str(n))
                quick.discard({str(n) for n in range(16)})
            return super().swap(key, token, data)

    slow = StoredList(Overtaken(store), "list", 10)
    slow.append("slow-1")
    slow.append("slow-2")
    assert set(quick.read()) >= {"slow-1", "slow-2", *map(str, range(16, 40))}


def test_a_purged_blocker_that_returns_gets_a_new_id(store):
    guardian, call = Guardian(store, Clock()), Script(AUTH, None, AUTH)
    for subjects in ("a", "a", "b"):
        guardian.run(stepping(call, provider="p"), subjects)
        store.purge()
    assert [report.id[-2:] for report in guardian.reports] == ["#1", "#2"]
    assert store.keys("occurrences")
