"""A Guardian's cycles. Each one starts from fresh objects on the same store."""

import logging
import re
import subprocess
import sys
from datetime import timedelta
from functools import partial

import pytest
from support import (
    AUTH,
    KINDS,
    REVOKED,
    TIMEOUT,
    TOO_LARGE,
    FaultyStore,
    Script,
    read,
    stepping,
    stored_bytes,
    then_verdict,
)

import failure_policy as fp
from failure_policy._cli.printing import NEXT


@pytest.mark.parametrize("probing", [False, True])
def test_a_key_that_is_dead_for_96_cycles_across_8_bounties(guardian, probing):
    fetch, verdict, key = Script(None), Script(None), Script(AUTH)

    def judge(bounty):
        bounty.step("fetch", fetch)
        bounty.step("judge", lambda: key() or fp.Passed(), item="x", provider="claude")
        if bounty.gate().decided:
            bounty.step("verdict", verdict, repeatable=False)

    run = partial(guardian.run, judge, items=["x"], probe=key if probing else None)
    bounties = [f"b{n}" for n in range(8)]
    for cycle in range(1, 97):
        assert run(bounties).exit_status == 3
        assert key.calls == cycle
    assert (len(guardian.reports), fetch.calls, verdict.calls) == (1, 8, 0)

    key.results = [None]
    assert (run(bounties).exit_status, verdict.calls, len(guardian.reports)) == (0, 8, 1)

    key.results = [AUTH]
    assert [run([*bounties, "new"]).exit_status for _ in range(3)] == [3, 3, 3]
    assert [report.id[-2:] for report in guardian.reports] == ["#1", "#2"]


@pytest.mark.parametrize(
    ("first", "second", "outcome", "resumed"),
    [
        (fp.Passed(), TOO_LARGE, "passed", []),
        (TOO_LARGE, fp.Passed(), "undecided", ["first"]),
        (fp.Failed("wrong"), TOO_LARGE, "undecided", ["second"]),
    ],
)
def test_the_next_cycle_resumes_only_the_unjudged_items_that_matter(
    guardian, first, second, outcome, resumed
):
    options = {"items": {"second": 2, "first": 1}, "rule": "earliest_valid"}
    cycle = guardian.new_cycle()
    bounty = cycle.begin("b", **options)
    bounty.step("run", lambda: first, item="first")
    bounty.step("run", lambda: second, item="second")
    assert bounty.gate().outcome == outcome
    assert cycle.finish().exit_status == 4  # also when a Verdict could go out regardless
    assert list(guardian.new_cycle().begin("b", **options).gate().waiting_on) == resumed


def test_a_capability_blocks_only_a_subject_that_asked_for_it_and_is_reported_once(guardian):
    def work(bounty, present=False):
        assert bounty.require("never-asked", present=False)
        assert bounty.require("jq", present=False, installable=True).action == "install"
        assert bounty.require("jq", present=True)
        bounty.step(f"other-{guardian.cycles}", lambda: None, host="local")
        bounty.require("gpu", present=present)

    assert guardian.statuses(4, work, needs=["gpu", "jq"], subjects="ab") == [4] * 4
    assert [report.id for report in guardian.reports] == ["host/local/missing_capability/gpu#1"]
    assert guardian.run(partial(work, present=True), needs=["gpu", "jq"]).exit_status == 0


def test_nothing_resets_an_allowance_and_exhaustion_leaves_the_item_unjudged(guardian):
    code = Script(TIMEOUT)

    def work(bounty, limit=3):
        def run():
            return code() if bounty.consume("x", limit=limit) else fp.Failure("allowance_exhausted")

        bounty.step("run", run, item="x")
        outcomes.append(bounty.gate().outcome)

    outcomes = []
    for version in "1122222":
        assert guardian.run(work, items=["x"], version=version).exit_status == 4
    assert (code.calls, set(outcomes)) == (3, {"undecided"})
    assert [report.kind for report in guardian.reports] == ["timed_out", "allowance_exhausted"]
    code.results = [fp.Passed()]
    assert guardian.run(then_verdict(partial(work, limit=4))).exit_status == 0


def test_a_cycle_uses_the_callers_own_ledger(guardian):
    own = fp.StoredLedger(fp.open_store("memory://"))
    assert guardian.new_cycle(ledger=own).begin("b", items=["x"]).consume("x", limit=1)
    assert (own.used("b/x"), guardian.store.keys("allowance/")) == (1, [])


def submission(**options):
    code = f"print('PLANTED-TEXT'); raise SystemExit({REVOKED + ' PLANTED-TEXT'!r})"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, **options)


def test_a_submission_that_prints_a_providers_error_stages_no_outage(guardian):
    def run():
        return fp.Failed("it exits 1") if submission().returncode else fp.Passed()

    result = guardian.run(then_verdict(stepping(run, item="x", provider="claude")), items=["x"])
    assert (result.exit_status, guardian.reports) == (0, [])
    careless = stepping(partial(submission, check=True), provider="claude")
    assert guardian.run(careless).causes == ("unknown_error",)


def test_planted_secrets_and_submission_text_appear_nowhere(guardian, caplog):
    caplog.set_level(logging.DEBUG)
    seen = []

    def work(bounty):
        ran = submission()
        evidence = fp.read_process(
            "claude", exit_code=1, stdout="PLANTED-TEXT\nAPI Error: 401 PLANTED-KEY"
        )
        steps = {
            "provider": lambda: fp.classify(evidence, now=guardian.clock()),
            "untrusted": lambda: read("command", 1, ran.stdout, ran.stderr, trusted=False),
            "raised": partial(submission, check=True),
            "judged": lambda: fp.Failed("it printed PLANTED-KEY", ran.stdout),
        }
        seen.extend(bounty.step(name, call, item="x") for name, call in steps.items())
        seen.extend([evidence, bounty, bounty.standings])
        with pytest.raises(ValueError, match="holds one of the secrets") as caught:
            bounty.step("PLANTED-KEY", lambda: None)
        seen.append(caught.value)
        raise ValueError(ran.stdout)

    seen.append(guardian.run(work, items=["x"], secrets=["PLANTED-KEY"]))
    shown = [(report, report.operator(), report.public()) for report in guardian.reports]
    assert (len(seen), len(shown)) == (9, 4)
    assert "401 [redacted]" in shown[0][1]
    assert "PLANTED" not in repr(
        [seen, shown, [vars(r) for r in caplog.records], stored_bytes(guardian.store)]
    )


def test_logs_have_the_kind_subject_and_step_as_fields(guardian, caplog):
    guardian.run(stepping(Script(AUTH)), subjects=["b\nforged"])
    [record] = caplog.records
    assert (record.kind, record.subject, record.step) == ("not_authenticated", "b\\nforged", "s")
    assert "forged" not in record.getMessage()


def test_an_unexpected_exception_is_stored_and_stops_no_other_subject(guardian):
    done = Script(None)

    def work(bounty):
        if bounty.name == "a":
            raise KeyError("bug")
        bounty.step("s", done)

    assert guardian.statuses(2, work, subjects="ab") == [4, 4]
    [report] = guardian.reports
    assert (done.calls, report.kind) == (1, "unknown_error")
    assert report.error.startswith("KeyError at test_cycle.py:")


def test_a_step_that_returns_a_stray_value_is_not_done(guardian):
    assert guardian.statuses(2, stepping(Script(False, None))) == [4, 0]


def test_a_failed_send_repeats_the_report_under_the_same_id(guardian):
    cycle = guardian.new_cycle()
    cycle.work("b", stepping(Script(AUTH)))
    [waiting] = cycle.outbox()
    cycle.send_reports(Script(OSError()))
    assert cycle.finish().unsent == 1
    assert guardian.run(stepping(Script(None))).exit_status == 0
    assert guardian.reports == [waiting]


def test_two_workers_do_not_both_send_a_report(guardian):
    one, two = guardian.new_cycle(), guardian.same_cycle("two")
    one.work("b", stepping(Script(AUTH)))
    assert (len(one.outbox()), two.outbox()) == (1, ())
    guardian.clock.advance(minutes=21)
    assert len(two.outbox()) == 1


def test_a_lease_keeps_two_workers_apart_lapses_and_fences_its_loser(guardian):
    one, two = guardian.new_cycle(lease=timedelta(minutes=5)), guardian.same_cycle("two")
    slow, work = one.begin("b", items=["x"]), Script(None)
    assert (two.work("b", work), work.calls, two.finish().exit_status) == (75, 0, 75)
    assert two.remove("b") is False

    def overtaken():  # so no lock is held while a step runs
        guardian.clock.advance(minutes=6)
        two.work("b", lambda bounty: bounty.judge("x", fp.Passed()), items=["x"])
        return fp.Failed("too late")

    with pytest.raises(fp.LeaseError):
        slow.step("s", overtaken, item="x")
    assert two.begin("b", items=["x"]).gate().outcome == "passed"


def test_a_worker_cannot_write_while_the_one_that_overtook_it_is_still_working(guardian):
    slow = guardian.new_cycle().begin("b", items=["x"])
    taken = guardian.new_cycle(worker="two").begin("b")
    with pytest.raises(fp.LeaseError):
        slow.judge("x", fp.Failed("too late"))
    assert taken.standings == {"x": None}


def test_a_record_belongs_to_one_version_and_has_room_for_the_callers_data(guardian):
    first = guardian.new_cycle().begin("b", version="1", items=["x"])
    first.step("s", fp.Passed, item="x")
    first.remember(scores=(1, 2))
    same = guardian.new_cycle().begin("b", version="1", items=["x", "y"])
    assert (same.data, same.gate().waiting_on) == ({"scores": [1, 2]}, ("y",))
    edited = guardian.new_cycle().begin("b", version="2", items=["x"])
    assert (edited.data, edited.standings, edited.start("s", item="x").action) == (
        {},
        {"x": None, "y": None},
        "run",
    )


def test_a_removed_subject_loses_its_blockers_and_is_never_begun_again(guardian):
    call = Script(TOO_LARGE)
    guardian.run(stepping(call))
    guardian.new_cycle().remove("b")
    assert (guardian.run(stepping(call), version="2").exit_status, call.calls) == (0, 1)
    guardian.store.purge()
    assert b"request_too_large#" not in stored_bytes(guardian.store)


@pytest.mark.parametrize("key", ["subject/a", "allowance/a/x"])
@pytest.mark.parametrize("data", [b'{"format": 1, "ty', b'{"format": 99}'])
def test_a_damaged_record_blocks_only_its_subject(guardian, key, data):
    guardian.store.swap(key, None, data)
    judged = []

    def work(bounty):
        bounty.step("s", lambda: bounty.consume("x", limit=9) and fp.Passed(), item="x")
        bounty.verdict(lambda _: judged.append(bounty.name))

    assert guardian.statuses(2, work, subjects="ab", items=["x"]) == [4, 4]
    [report] = guardian.reports
    assert (judged, key in report.error, guardian.store.load(key)[0]) == (["b"], True, data)


def test_a_store_that_refuses_writes_runs_nothing_and_exits_non_zero(store):
    cycle, call = (
        fp.Cycle(FaultyStore(store, dict.fromkeys(range(99), "refuse")), "1"),
        Script(None),
    )
    assert (cycle.work("b", stepping(call)), call.calls) == (4, 0)
    assert "the store raised OSError" in cycle.finish().last_line


def test_exit_three_needs_every_configured_provider_down(guardian):
    cycle = guardian.new_cycle(providers=["p", "spare"])
    cycle.work("b", stepping(Script(AUTH), provider="p"))
    assert cycle.finish().exit_status == 4


def test_a_failed_step_is_never_moved_to_another_provider(guardian):
    bounty = guardian.new_cycle().begin("b")
    bounty.start("s", provider="p")
    assert bounty.record("s", TIMEOUT).action == "retry"
    with pytest.raises(ValueError, match="never moves"):
        bounty.start("s", provider="other")


def test_limits_are_stated_and_refused_clearly(guardian):
    cycle, items = guardian.new_cycle(), [str(n) for n in range(20_001)]
    bounty = cycle.begin("b", items=items[:-1])
    assert bounty.step("s", fp.Passed, item="19999")
    assert len(bounty.gate().waiting_on) == 19_999
    with pytest.raises(ValueError, match="at most 20,000 items"):
        cycle.begin("c", items=items)
    with pytest.raises(ValueError, match="at most 1,000 characters"):
        cycle.begin("c" * 1001)
    with pytest.raises(ValueError, match="at most 1 MiB"):
        bounty.remember(text="x" * 2**20)
    assert cycle.work("c", Script(None), items=items) == 4
    assert "at most 20,000 items" in cycle.outbox()[0].error


def test_no_action_suggests_changing_a_check():
    assert fp.next_action(fp.GUARDIAN, [fp.Failure("runtime_check_failed")]) == "stop"
    tampering = r"(?i)\b(correct|change|edit|fix|rewrite|repair|relax|skip|disable) (\w+ ){0,2}"
    tampering += "(check|helper|test|script)"
    assert re.search(tampering, "Rewrite the failing check.")
    for sentence in [*(NEXT[action] for action in fp.Action), *(kind.remedy for kind in KINDS)]:
        assert not re.search(tampering, sentence)


@pytest.mark.parametrize("result", [None, fp.Passed()])
def test_a_passing_step_makes_at_most_three_loads(store, result):
    counted = FaultyStore(store)
    bounty = fp.Cycle(counted, "1").begin("b", items=["x"])
    counted.loads = 0
    assert bounty.step("s", lambda: result, item="x", provider="claude", host="sandbox")
    assert counted.loads <= 3
