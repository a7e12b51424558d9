"""The Verdict is owed, goes only through an open gate, and goes once."""

import asyncio
import json
from datetime import timedelta

import pytest
from support import NOW, REFUSED, TIMEOUT, Clock, Script, TwoMethods, exited, later, load_fixture

import failure_policy as fp

TWO = {"items": {"s1": 1, "s2": 2}, "rule": "earliest_valid"}


def won(bounty):
    bounty.judge("s1", fp.Passed())
    return bounty


def kinds(guardian):
    return [report.kind for report in guardian.reports]


def test_it_gets_the_decision_once_whatever_the_version(guardian):
    sent = []
    for version in "112":
        result = guardian.run(lambda b: won(b).verdict(sent.append), version=version, **TWO)
        assert result.exit_status == 0
    assert sent == [fp.Decision(fp.Outcome.PASSED, winners=("s1",))]


@pytest.mark.parametrize("described", [TWO, {}], ids=["unjudged", "never named"])
def test_no_call_gets_round_a_shut_gate_and_the_operator_hears_why(guardian, described):
    pay = Script(None)
    result = guardian.run(
        lambda b: (b.verdict(pay), b.step("verdict", pay, item="s1")), **described
    )
    assert (pay.calls, result.causes) == (0, ("no_verdict",))
    assert ("never judged: s1, s2" if described else "never named") in guardian.reports[0].error


def test_a_winner_that_is_never_paid_is_reported_and_a_paid_one_never_expires(guardian):
    soon = NOW + timedelta(hours=7)
    guardian.run(won, ["unpaid"], expires=soon, **TWO)
    deliver = lambda b: won(b).verdict(Script(None)) and b.step("key", fp.Pending)  # noqa: E731
    guardian.statuses(20, deliver, subjects=["paid"], expires=soon, **TWO)
    assert {report.site.subject for report in guardian.reports} == {"unpaid"}
    assert kinds(guardian) == ["no_verdict", "expires_soon", "expired"]


def test_a_planned_stop_and_a_job_in_flight_are_pending(guardian):
    assert guardian.run(lambda bounty: fp.Pending(), **TWO).exit_status == 75
    assert guardian.run(lambda b: b.step("job", fp.Pending, item="s1")).exit_status == 75
    assert guardian.reports == []


def test_an_idempotent_one_is_run_again_with_no_operator(guardian):
    send = Script(exited(75, trusted=True), TIMEOUT, TIMEOUT, None)
    statuses = guardian.statuses(4, lambda b: won(b).verdict(send, idempotent=True), **TWO)
    assert (statuses, send.calls, kinds(guardian)) == ([75, 4, 0, 0], 4, ["timed_out"])


@pytest.mark.parametrize("idempotent", [(True, False), (False, True)])
def test_it_keeps_the_strictest_option(guardian, idempotent):
    send = Script(fp.Failure("permission_denied"))
    for each in idempotent:
        result = guardian.run(lambda b, i=each: won(b).verdict(send, idempotent=i), **TWO)
    assert (send.calls, result.causes) == (1, ("human_review_hold",))


def test_standings_are_fixed_while_it_may_have_gone_out(guardian):
    guardian.run(lambda bounty: won(bounty).verdict(Script(TIMEOUT)), **TWO)
    bounty = guardian.new_cycle().begin("b", version="2", items={"s0": 0})
    assert not bounty.judge("s1", fp.Failed("on second thoughts"))
    bounty.withdraw("s1")
    assert bounty.gate().winners == ("s1",)
    bounty.resolve("verdict", happened=False)
    assert bounty.gate().waiting_on == ("s0", "s2")


def test_a_decision_that_was_read_before_a_doubt_was_settled_is_not_paid(guardian):
    paid = []

    def work(bounty):
        bounty.step("run", fp.Passed, item=next(iter(TWO["items"] if not paid else ["s0"])))
        winners = bounty.gate().winners
        bounty.step("pay", lambda: paid.append(winners) or TIMEOUT, confirm=lambda: False)

    guardian.run(work, **TWO)
    guardian.statuses(2, work, items={"s0": 0})
    assert paid == [("s1",), ("s0",)]


@pytest.mark.parametrize("ending", [TIMEOUT, fp.Pending()], ids=repr)
def test_one_that_is_unsettled_holds_a_payment_under_any_other_name(guardian, ending):
    pay = Script(ending)
    guardian.run(lambda bounty: won(bounty).verdict(pay), **TWO)
    guardian.run(lambda bounty: bounty.step("send-reward", pay, once=True))
    assert pay.calls == 1


@pytest.mark.parametrize("described", [TWO, {}], ids=["through the gate", "with no items"])
@pytest.mark.parametrize("idempotent", [True, False])
def test_after_a_payment_of_another_name_it_is_in_doubt(guardian, described, idempotent):
    pay = Script(None)
    old = lambda b: (described and won(b), b.step("pay", pay, repeatable=False))  # noqa: E731
    assert guardian.run(old, **described).exit_status == 0
    new = lambda bounty: won(bounty).verdict(pay, idempotent=idempotent)  # noqa: E731
    assert guardian.run(new, **TWO).causes == ("human_review_hold",)
    assert (pay.calls, guardian.reports[0].site.subject) == (1, "b")
    guardian.run(lambda bounty: bounty.resolve("verdict", happened=False))
    assert (guardian.run(new).exit_status, pay.calls) == (0, 2)


def test_an_effect_before_the_gate_opens_or_after_the_verdict_is_not_the_verdict(guardian):
    calls = Script(None)

    def work(bounty):
        bounty.step("claim", calls, once=True)
        won(bounty).verdict(calls)
        bounty.step("announce", calls, once=True)

    assert (guardian.statuses(2, work, **TWO), calls.calls) == ([0, 0], 3)


def test_an_ordinary_step_that_failed_is_in_doubt_once_it_is_called_an_effect(guardian):
    pay = Script(fp.Failure("permission_denied"))
    guardian.run(lambda bounty: bounty.step("pay", pay))
    assert guardian.new_cycle().begin("b").step("pay", pay, once=True).action == "in_doubt"


def test_remove_waits_for_a_doubt_and_purge_keeps_what_was_paid(guardian):
    pay = Script(TIMEOUT)
    guardian.run(lambda bounty: won(bounty).verdict(pay), **TWO)
    guardian.run(lambda bounty: won(bounty).verdict(Script(REFUSED)), ["unpaid"], **TWO)
    with pytest.raises(ValueError, match="in doubt"):
        guardian.new_cycle().remove("b")
    guardian.run(lambda bounty: bounty.resolve("verdict", happened=True))
    assert guardian.new_cycle().remove("b") and guardian.new_cycle().remove("unpaid")
    guardian.store.purge()
    assert guardian.store.keys("subject/") == ["subject/b"]


@pytest.mark.parametrize("at_first", [{"items": {}}, {}], ids=["no items", "never named"])
def test_an_effect_before_any_item_is_never_taken_for_the_verdict(guardian, at_first):
    claim = lambda bounty: bounty.step("claim", Script(None), once=True)  # noqa: E731
    guardian.run(claim, **at_first)
    assert guardian.run(lambda bounty: claim(won(bounty)), **TWO).causes == ("no_verdict",)


def test_an_idempotent_one_that_never_started_fixes_nothing(guardian):
    guardian.run(lambda bounty: won(bounty).verdict(Script(REFUSED), idempotent=True), **TWO)
    assert guardian.new_cycle().begin("b", items={"s0": 0}).gate().waiting_on == ("s0",)


def test_a_job_that_it_did_not_need_is_no_longer_pending(guardian):
    def work(bounty):
        bounty.step("job", fp.Pending, item="s2")
        won(bounty).verdict(Script(None))

    assert guardian.run(work, **TWO).exit_status == 0


def test_a_key_is_owed_after_a_failure_or_a_worker_that_never_ended(guardian):
    guardian.run(lambda b: won(b).verdict(Script(None)) and b.step("key", Script(TIMEOUT)), **TWO)
    guardian.run(lambda bounty: None)
    won(guardian.new_cycle().begin("died", **TWO)).verdict(Script(None))
    guardian.statuses(100, None, subjects=())
    assert sorted(guardian.new_cycle().unfinished()) == ["b", "died"]


def test_a_probe_that_passes_leaves_no_cause(guardian):
    guardian.statuses(2, lambda bounty: bounty.step("read", Script(TIMEOUT), item="s2"), **TWO)
    result = guardian.run(lambda bounty: won(bounty).verdict(Script(None)), probe=Script(None))
    assert result.exit_status == 0


def test_a_second_call_while_it_is_under_way_is_pending(guardian):
    bounty, answers = won(guardian.new_cycle().begin("b", **TWO)), []
    assert bounty.verdict(lambda _: answers.append(bounty.verdict(Script(None), confirm=bool)))
    assert (answers[0].action, bounty.end()) == ("pending", 0)


def test_the_async_twins(guardian):
    async def healthy():
        return exited(0)

    async def pay(decision):
        paid.append(decision.winners)

    async def work(bounty):
        await bounty.run_item_async("s1", healthy, check=healthy, limit=1)
        await bounty.verdict_async(pay)

    paid = []
    assert asyncio.run(guardian.new_cycle().work_async("b", work, **TWO)) == 0
    assert paid == [("s1",)]


# Stores that earlier releases wrote


@pytest.fixture(params=[1, 2], ids="format {}".format)
def old(request):
    return load_fixture(TwoMethods(), f"format-{request.param}-payments.json")


def upgraded(store, subject, **options):
    """The subject's status, how often it is paid and the new reports, after a move to `verdict`."""
    pay, sent = Script(None), []

    def work(bounty):
        for item in bounty.standings:
            bounty.run_item(item, fp.Passed, check=Script(None), limit=2)
        bounty.verdict(pay, **options)

    cycle = fp.Cycle(store, "new", clock=Clock(later(7200)))
    status = cycle.work(subject, work, **TWO)
    cycle.send_reports(sent.append)
    return status, pay.calls, [report.kind for report in sent if report.site.subject == subject]


@pytest.mark.parametrize(
    "subject",
    """paid-once paid-unrepeatable paid-item refused-pay refused-unrepeatable
    refused-verdict""".split(),
)
def test_a_migrated_subject_that_may_have_been_paid_is_in_doubt(old, subject):
    assert upgraded(old, subject) == (4, 0, ["human_review_hold"])


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ("paid-verdict", (0, 0, [])),
        ("removed", (0, 0, [])),
        ("doubt", (4, 0, [])),
        ("pending", (75, 0, [])),
        ("owes-key", (75, 0, [])),
        ("unpaid", (0, 1, [])),
    ],
)
def test_any_other_migrated_subject_goes_on_where_it_was(old, subject, expected):
    assert upgraded(old, subject) == expected


@pytest.mark.parametrize("paid", [True, False])
def test_confirm_settles_a_migrated_subject_unaided(old, paid):
    assert upgraded(old, "paid-unrepeatable", confirm=lambda: paid) == (0, not paid, [])


def test_a_late_item_hides_no_payment_of_an_earlier_release(old):
    data, token = old.load("subject/paid-unrepeatable")
    record = json.loads(data)
    record["value"]["items"].insert(0, "s2")
    record["value"]["items"].pop()  # so the gate is shut again
    old.swap("subject/paid-unrepeatable", token, json.dumps(record).encode())
    assert upgraded(old, "paid-unrepeatable") == (4, 0, ["human_review_hold"])


def test_a_migrated_verdict_that_was_never_marked_strict_may_be_idempotent(old):
    assert upgraded(old, "refused-verdict", idempotent=True) == (0, 1, [])


def test_format_2_shows_an_earlier_version_and_an_operators_word():
    store = load_fixture(TwoMethods(), "format-2-payments.json")
    assert upgraded(store, "paid-earlier-version") == (4, 0, ["human_review_hold"])
    assert upgraded(store, "resolved") == (0, 1, [])


@pytest.mark.parametrize("subject", ["paid-once", "paid-unrepeatable"])
def test_a_guardian_that_keeps_its_own_name_for_the_verdict_is_complete(old, subject):
    pay = Script(None)
    cycle = fp.Cycle(old, "new", clock=Clock(later(7200)))
    assert cycle.work(subject, lambda bounty: bounty.step("pay", pay, repeatable=False)) == 0
    assert pay.calls == 0


def test_only_what_a_migrated_store_still_owes_is_unfinished_or_expires(old):
    cycle = fp.Cycle(old, "new", clock=Clock(later(30 * 3600)))
    unfinished = set(cycle.unfinished())
    assert {"owes-key", "unpaid", "doubt"} <= unfinished
    assert not {"paid-once", "paid-unrepeatable", "paid-verdict", "removed"} & unfinished
    assert {r.site.subject for r in cycle.outbox() if r.kind == "expired"} <= {"unpaid"}


@pytest.mark.parametrize(
    ("subject", "status", "payments"),
    [("paid-verdict", 0, 0), ("paid-once", 4, 0), ("refused-verdict", 0, 1), ("unpaid", 0, 1)],
)
def test_a_store_in_format_3(subject, status, payments):
    store = load_fixture(TwoMethods(), "format-3-payments.json")
    assert upgraded(store, subject)[:2] == (status, payments)


def test_purge_keeps_an_earlier_formats_tombstone(store):
    load_fixture(store, "format-2-payments.json").purge()
    assert store.load("subject/removed")
