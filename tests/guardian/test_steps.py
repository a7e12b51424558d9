"""A Guardian's steps: retries, corrections, doubt, holds and the caller's mistakes."""

import errno
from contextlib import suppress

import pytest
from support import (
    AUTH,
    MALFORMED,
    REFUSED,
    TIMEOUT,
    TOO_LARGE,
    Crash,
    Script,
    stepping,
    stored_bytes,
    then_verdict,
)

import failure_policy as fp


def test_a_wrong_flag_then_a_timeout_then_success(guardian):
    call = Script(MALFORMED, TIMEOUT, None)

    def work(bounty):
        assert bounty.step("s", call, provider="p").action == "correct"
        assert bounty.step("s", call, provider="p")

    assert (guardian.run(work).exit_status, call.calls, guardian.reports) == (0, 3, [])
    assert b"health" not in stored_bytes(guardian.store)


def test_a_malformed_call_blocks_after_three_corrections_or_once_it_matches_the_help(guardian):
    cycle, call = guardian.new_cycle(), Script(MALFORMED)
    bounty = cycle.begin("b")
    assert [bounty.step("a", call).action for _ in range(5)] == ["correct"] * 3 + ["stop"] * 2
    assert bounty.step("b", call).action == "correct"
    assert bounty.step("b", call, matches_help=True).action == "stop"
    assert (call.calls, [report.site.step for report in cycle.outbox()]) == (5, ["a", "b"])


def test_a_new_cycle_is_a_fresh_attempt_but_a_restart_is_not(guardian):
    call = Script(TIMEOUT)
    guardian.run(stepping(call))
    guardian.same_cycle().work("b", stepping(call))
    assert call.calls == 2
    guardian.run(stepping(call))
    fp.Cycle(guardian.store, "1", clock=guardian.clock).work("b", stepping(call))
    assert call.calls == 4


def test_an_attempt_is_stored_before_it_runs(guardian):
    call = Script(Crash())
    for _ in range(2):
        with pytest.raises(Crash):
            guardian.same_cycle().work("b", stepping(call))
    cycle = guardian.same_cycle()
    assert cycle.work("b", stepping(call)) == 4
    assert (call.calls, [report.kind for report in cycle.outbox()]) == (2, ["unknown_error"])


def test_a_pending_follow_up_is_no_failure_no_retry_and_no_blocker(guardian):
    call = Script(*[fp.Pending()] * 5, None)
    assert guardian.statuses(4, stepping(call)) == [75] * 4
    assert guardian.run(lambda bounty: None).exit_status == 75  # until the caller says otherwise
    assert guardian.statuses(3, stepping(call)) == [75, 0, 0]
    assert (call.calls, guardian.reports) == (6, [])


@pytest.mark.parametrize("happened", [True, False])
@pytest.mark.parametrize("ending", [Crash(), TIMEOUT], ids=["crash", "timeout"])
def test_an_unrepeatable_step_is_in_doubt_until_the_caller_says(guardian, ending, happened):
    call = Script(ending, None)
    pay = stepping(call, repeatable=False)
    with suppress(Crash):
        guardian.run(pay)
    assert guardian.statuses(3, pay, version="edited") == [4, 4, 4]
    assert (call.calls, [report.kind for report in guardian.reports]) == (1, ["human_review_hold"])
    guardian.run(lambda bounty: bounty.resolve("s", happened=happened), version="edited")
    assert guardian.run(pay, version="edited").exit_status == 0
    assert call.calls == (1 if happened else 2)


def test_an_unrepeatable_step_that_was_refused_runs_in_the_next_cycle(guardian):
    assert guardian.statuses(2, stepping(Script(REFUSED, None), repeatable=False)) == [4, 0]


def test_a_cause_that_can_strike_midway_leaves_an_unrepeatable_step_in_doubt(guardian):
    call = Script(OSError(errno.ENOSPC, "the receipt"), None)
    assert guardian.statuses(3, stepping(call, repeatable=False)) == [4, 4, 4]
    assert [report.kind for report in guardian.reports] == [
        "resource_exhausted",
        "human_review_hold",
    ]
    assert call.calls == 1


@pytest.mark.parametrize("happened", [True, False])
def test_an_unrepeatable_step_that_is_pending_is_not_run_again(guardian, happened):
    call = Script(fp.Pending(), None)
    pay = stepping(call, repeatable=False)
    assert (guardian.statuses(3, pay), call.calls, guardian.reports) == ([75] * 3, 1, [])
    bounty = guardian.same_cycle().begin("b")
    bounty.resolve("s", happened=happened)
    assert (guardian.run(pay).exit_status, call.calls) == (0, 1 if happened else 2)


def test_a_step_that_never_happened_waits_for_a_new_cycle(guardian):
    bounty = guardian.new_cycle().begin("b")
    bounty.step("s", fp.Pending, repeatable=False)
    bounty.resolve("s", happened=False)
    assert bounty.start("s", repeatable=False).action == "stop"


def test_one_items_own_hold_stops_no_other_item(guardian):
    stuck, slow = Script(TOO_LARGE), Script(*[TIMEOUT] * 4, fp.Failed("wrong"))
    verdict = Script(None)

    def work(bounty):
        bounty.step("run", stuck, item="x")
        bounty.step("run", lambda: bounty.consume("y", limit=9) and slow(), item="y")
        if bounty.gate():
            bounty.step("verdict", verdict, repeatable=False)

    guardian.statuses(3, work, items=["x", "y"], rule="all_must_pass")
    assert (stuck.calls, slow.calls, verdict.calls) == (3, 5, 1)


@pytest.mark.parametrize(
    ("work", "kind"),
    [
        (lambda b: b.start("s"), "unknown_error"),
        (lambda b: (b.start("s"), b.record("s", TIMEOUT)), "timed_out"),
        (lambda b: b.step("s", lambda: MALFORMED), "malformed_call"),
        (lambda b: b.require("jq", present=False, installable=True), "missing_capability"),
        (lambda b: TOO_LARGE, "request_too_large"),
    ],
    ids=["never reported", "never retried", "never corrected", "never installed", "returned"],
)
def test_work_that_ends_on_a_failure_exits_non_zero_and_is_reported_once(guardian, work, kind):
    assert guardian.statuses(3, work, needs=["jq"]) == [4, 4, 4]
    assert [report.kind for report in guardian.reports] == [kind]


def test_judging_an_item_settles_its_step_that_never_reported(guardian):
    def work(bounty):
        bounty.start("run", item="x")
        bounty.judge("x", fp.Passed())

    assert (guardian.run(then_verdict(work), items=["x"]).exit_status, guardian.reports) == (0, [])


def test_what_begin_leaves_out_stays_as_it_was(guardian):
    terms = {"version": "1", "items": {"x": 2, "y": 1}, "rule": "earliest_valid", "needs": ["gpu"]}
    guardian.new_cycle().begin("b", **terms).step("s", lambda: None)
    bounty = guardian.new_cycle().begin("b")
    assert (bounty.gate().waiting_on, bounty.start("s").action) == (("y", "x"), "done")
    assert not bounty.require("gpu", present=False)
    assert not guardian.new_cycle().begin("b", version="2").gate()
    assert not guardian.new_cycle().begin("new", rule="best_of").gate()


def test_a_coroutine_function_is_never_taken_for_work_done_or_a_report_sent(guardian):
    async def never_awaited(_):
        pass

    cycle = guardian.new_cycle()
    assert cycle.work("b", never_awaited) == 4
    cycle.send_reports(never_awaited)
    [report] = cycle.outbox()
    assert "coroutine" in report.error
    assert "coroutine" in cycle.finish().last_line


@pytest.mark.parametrize(
    ("work", "cause"),
    [
        (stepping(lambda: "fine"), "a step returns None"),
        (stepping(lambda: None, item="typo"), "not among the items"),
        (stepping(lambda: fp.Failure("the PLANTED text of an error")), "unknown kind; known"),
    ],
)
def test_a_callers_mistake_is_reported_in_the_librarys_words(guardian, work, cause):
    guardian.run(work)
    [report] = guardian.reports
    assert (report.kind, cause in report.error) == ("invalid_configuration", True)


def test_secrets_given_by_name_are_redacted_by_value(guardian):
    leaky = fp.Failure("not_authenticated", detail="bad PLANTED")
    guardian.run(stepping(lambda: leaky), secrets={"KEY": "PLANTED"})
    assert (
        guardian.reports[0].error == fp.redact(leaky.detail, {"KEY": "PLANTED"}) == "bad [redacted]"
    )


def test_a_held_subject_runs_only_the_failed_step_once_and_proceeds_when_it_passes(guardian):
    stuck, other = Script(TIMEOUT), Script(TOO_LARGE)

    def work(bounty):
        bounty.step("stuck", stuck)
        bounty.step("other", other)

    assert guardian.statuses(5, work) == [4] * 5
    assert (stuck.calls, other.calls) == (2 + 2 + 1 + 1 + 1, 2)
    stuck.results = other.results = [None]
    assert guardian.run(work).exit_status == 0


def test_a_passing_probe_lifts_the_hold_but_only_a_real_success_clears_the_blocker(guardian):
    call, probe = Script(AUTH), Script(AUTH, AUTH, None)
    assert guardian.statuses(4, stepping(call, provider="p"), probe=probe) == [3] * 4
    assert (call.calls, probe.calls) == (2, 2)
    assert guardian.run(stepping(call, provider="p"), probe=probe).exit_status == 3
    assert (call.calls, len(guardian.reports)) == (3, 1)


def test_a_hold_on_a_step_that_is_no_longer_run_lapses(guardian):
    guardian.statuses(2, stepping(Script(TOO_LARGE)))
    assert guardian.statuses(2, lambda bounty: bounty.step("new", lambda: None)) == [4, 0]
