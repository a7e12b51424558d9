"""Missing capabilities, doing one thing again, and steps outside any subject."""

from datetime import timedelta, timezone

import pytest
from support import AUTH, NOW, REFUSED, TIMEOUT, Script, exited, stepping, then_verdict

import failure_policy as fp


@pytest.mark.parametrize("installable", [True, False])
def test_a_missing_capability_lets_nothing_be_charged_failed_or_decided(guardian, installable):
    def careless(bounty):
        assert not bounty.consume("x", limit=2)
        assert not bounty.judge("x", fp.Failed("it did not run"))
        assert not bounty.step("run", lambda: fp.Failed("it did not run"), item="x")
        assert not bounty.step("again", lambda: fp.Failure("allowance_exhausted"), item="x")
        assert bounty.judge("y", fp.Passed())
        assert not bounty.gate()

    def check(bounty, present=False):
        bounty.require("box", present=present, installable=installable, error="no daemon")

    terms = {"items": {"x": 2, "y": 1}, "rule": "earliest_valid", "needs": ["box"]}
    guardian.run(lambda bounty: (check(bounty), careless(bounty)), **terms)
    assert guardian.run(careless, version="2").causes == ("missing_capability",)
    [report] = guardian.reports
    assert ("no daemon" in report.error, fp.StoredLedger(guardian.store).used("b/x")) == (True, 0)
    assert guardian.run(then_verdict(lambda bounty: check(bounty, present=True))).exit_status == 0


def test_a_capability_that_is_no_longer_needed_or_never_was_blocks_nothing(guardian):
    guardian.run(lambda bounty: bounty.require("gpu", present=False), needs=["gpu"])
    bounty = guardian.new_cycle().begin("b", needs=[])
    answer = bounty.require("gpu", present=False)
    assert (bool(answer), "did not list it" in answer.note, bounty.end()) == (True, True, 0)


def test_redo_runs_one_completed_step_again_and_never_one_in_doubt(guardian):
    bounty, fetch, other = guardian.new_cycle().begin("b"), Script(None), Script(None)
    assert [bounty.step("fetch", fetch).ran, bounty.step("fetch", fetch).ran] == [True, False]
    bounty.step("other", other)
    bounty.redo("fetch")
    assert bounty.step("fetch", fetch) and bounty.step("other", other)
    assert (fetch.calls, other.calls) == (2, 1)
    bounty.step("pay", Script(TIMEOUT), repeatable=False)
    with pytest.raises(ValueError, match="in doubt"):
        bounty.redo("pay")


def test_an_item_that_is_filed_again_is_judged_again_on_the_same_allowance(guardian):
    runs, fee = {"x": Script(fp.Failed("wrong")), "y": Script(fp.Failed("wrong"))}, Script(None)

    def work(bounty):
        for item, run in runs.items():
            bounty.step("fee", fee, item=item, repeatable=False)

            def sandboxed(item=item, run=run):
                return run() if bounty.consume(item, limit=2) else fp.Failure("allowance_exhausted")

            bounty.step("run", sandboxed, item=item)

    elsewhere = NOW.astimezone(timezone(timedelta(hours=9)))
    for minutes, y in [(1, NOW), (2, elsewhere), (2, NOW), (3, NOW)]:
        filed = {"x": NOW + timedelta(minutes=minutes), "y": y}
        result = guardian.run(work, items=filed, rule="earliest_valid")
    assert (runs["x"].calls, runs["y"].calls, fee.calls) == (2, 1, 2)
    assert result.causes == ("allowance_exhausted",)


def test_a_withdrawn_items_blocker_clears(guardian):
    work = stepping(Script(TIMEOUT), item="x")
    guardian.run(work, items=["x"])
    guardian.run(lambda bounty: bounty.withdraw("x"))
    guardian.run(work, items=["x"])
    assert len(guardian.reports) == 2


def test_a_step_outside_any_subject_runs_every_cycle_and_is_reported_once(guardian):
    listing, seen = Script(TIMEOUT, ["b"], AUTH, AUTH, [], AUTH), []
    for _ in range(5):
        cycle = guardian.new_cycle()
        answer = cycle.step("list", listing, provider="board")
        cycle.send_reports(guardian.reports.append)
        seen.append((bool(answer), answer.value, cycle.finish().exit_status))
    down = (False, None, 3)
    assert seen == [(True, ["b"], 0), down, down, (True, [], 0), down]
    assert [report.id[-2:] for report in guardian.reports] == ["#1", "#2"]


def test_one_name_on_two_providers_is_two_steps(guardian):
    for _ in range(3):
        cycle = guardian.new_cycle()
        cycle.step("list", Script(fp.Failure("permission_denied")), provider="one")
        cycle.step("list", list, provider="two")
        cycle.send_reports(guardian.reports.append)
        assert (cycle.finish().exit_status, len(guardian.reports)) == (4, 1)


def test_a_withdrawn_items_follow_up_is_no_longer_pending(guardian):
    guardian.run(stepping(Script(fp.Pending()), item="x"), items=["x"])
    assert guardian.run(lambda bounty: bounty.withdraw("x")).exit_status == 0


def test_nothing_is_charged_for_a_step_that_will_be_skipped(guardian):
    run = Script(fp.Failure("run_limit_reached"))

    def work(bounty):
        if bounty.consume("x", limit=99) or bounty.held:
            bounty.step("run", run, item="x")

    guardian.statuses(10, work, items=["x"])
    assert fp.StoredLedger(guardian.store).used("b/x") == run.calls == 5


def test_an_item_that_exhausts_the_host_starves_no_later_item(guardian):
    def work(bounty):
        for item in bounty.standings:
            result = fp.Failure("resource_exhausted") if item == "big" else fp.Passed()
            bounty.step("run", Script(result), item=item, host="box")

    guardian.statuses(3, work, items=["big"])
    guardian.run(work, items=["big", "late"])
    assert guardian.new_cycle().begin("b").standings["late"] == fp.Passed()


def test_a_failed_check_that_no_item_needs_any_more_does_not_shut_the_gate_for_good(guardian):
    present, verdict = Script(True, False, True), Script(None)

    def work(bounty):
        for item in bounty.gate().waiting_on:
            if bounty.require("box", present=present()):
                bounty.judge(item, fp.Passed())
        if bounty.gate():
            bounty.step("verdict", verdict, once=True)

    terms = {"items": {"x": 1, "y": 2}, "rule": "earliest_valid", "needs": ["box"]}
    assert (guardian.statuses(3, work, **terms), verdict.calls) == ([4, 4, 0], 1)


def test_an_item_that_exhausts_the_host_holds_up_no_sibling_and_no_verdict(guardian):
    full = fp.Failure("resource_exhausted")
    runs = {"hog": Script(full), "good": Script(full, full, fp.Passed())}
    verdict = Script(REFUSED, REFUSED, None)

    def work(bounty):
        for item, run in runs.items():
            bounty.step("run", run, item=item, host="box")
        if bounty.gate():
            bounty.step("verdict", verdict, once=True)

    guardian.statuses(8, work, items={"hog": 2, "good": 1}, rule="earliest_valid")
    assert verdict.calls == 3


def test_a_failing_probe_for_one_items_own_hold_stops_no_other_item(guardian):
    denied = Script(fp.Failure("permission_denied"))

    def work(bounty):
        for item in bounty.standings:
            bounty.step("run", denied if item == "x" else fp.Passed, item=item)

    guardian.statuses(3, work, items=["x"], probe=denied)
    guardian.run(work, items=["x", "late"], probe=denied)
    assert (denied.calls, guardian.new_cycle().begin("b").standings["late"]) == (4, fp.Passed())


@pytest.mark.parametrize("cycles", range(2, 14))
def test_the_first_cycle_after_a_full_disk_reaches_the_verdict(guardian, cycles):
    run = Script(fp.Failure("resource_exhausted"))

    @then_verdict
    def work(bounty):
        for item in bounty.standings:
            bounty.step("run", run, item=item, host="box")

    guardian.statuses(cycles, work, items=["x", "y", "z"])
    other_items_turns = (cycles - 1) // 4
    assert run.calls == 3 + 3 + (cycles - 2) + other_items_turns
    run.results = [fp.Passed()]
    assert guardian.run(work).exit_status == 0
    assert len(guardian.reports) == 1


def test_a_step_is_done_only_while_its_path_exists(guardian, tmp_path):
    package, fetched = tmp_path / "package", []
    fetch = stepping(lambda: fetched.append(package.touch()), makes=package)
    guardian.statuses(2, fetch)
    assert len(fetched) == 1
    package.unlink()
    guardian.run(stepping(package.touch))  # which leaves the option out
    assert package.exists()


def test_a_step_that_did_not_make_its_path_is_blocked(guardian, tmp_path):
    result = guardian.run(stepping(Script(None), makes=tmp_path / "typo"))
    assert result.causes == ("invalid_configuration",)
    assert "typo" in guardian.reports[0].error


def test_a_wiped_path_never_repeats_an_effect(guardian, tmp_path):
    pay = Script(None)
    assert guardian.statuses(2, stepping(pay, once=True, makes=tmp_path / "receipt")) == [0, 0]
    assert pay.calls == 1


def test_a_new_version_that_completes_clears_the_old_ones_blocker(guardian):
    guardian.run(stepping(Script(TIMEOUT)), version="1")
    guardian.run(lambda bounty: bounty.step("other", Script(None)), version="2")
    guardian.run(stepping(Script(TIMEOUT)), version="3")
    assert [report.id[-2:] for report in guardian.reports] == ["#1", "#2"]


def test_a_listing_that_comes_back_short_or_grows_keeps_the_filing_order(guardian):
    guardian.new_cycle().begin("b", items={"b": (7, 2), "d": (9, 0)}, rule="earliest_valid")
    bounty = guardian.new_cycle().begin("b", items={"c": (8, 1), "a": (7, 1)})
    assert bounty.gate().waiting_on == ("a", "b", "c", "d")


@pytest.mark.parametrize(
    ("code", "action"), [(0, "done"), (75, "pending"), (1, "stop")], ids=lambda value: value
)
def test_any_step_reads_a_process(guardian, code, action):
    process, cycle = Script(exited(code, trusted=True)), guardian.new_cycle()
    assert cycle.step("list", process).action == action
    assert cycle.begin("b").step("s", process).action == action


def test_a_step_never_starts_untrusted_code_a_second_time(guardian):
    code = Script(exited(1))
    guardian.run(stepping(code))
    assert code.calls == 1
