"""An unrepeatable step is in doubt unless something proves that it did not happen."""

import asyncio
from contextlib import suppress

import pytest
from support import AUTH, REFUSED, TIMEOUT, Crash, Script, http, read, stepping

import failure_policy as fp


def printed(text, exit_code=1):
    return read("command", exit_code, stderr=text)


@pytest.mark.parametrize(
    ("ending", "payments"),
    [
        (printed("HTTP 429 Too Many Requests"), 1),
        (printed("Error: 401 Unauthorized"), 1),
        (printed("HTTP 400 Bad Request"), 1),
        (PermissionError(13, "receipt"), 1),
        (fp.Failure(fp.Kind("gpu_lost")), 1),
        (http(429), 1),
        (http(503), 1),
        (KeyError("receipt"), 1),
        (http(401), 1),
        (http(422), 1),
        (AUTH, 1),
        (printed("error: unknown option '--fast'", 2), 1),
        (REFUSED, 2),
    ],
)
def test_a_payment_is_made_again_only_after_proof(guardian, ending, payments):
    pay = Script(ending, None)
    statuses = guardian.statuses(3, stepping(pay, repeatable=False))
    assert (pay.calls, statuses[-1]) == (payments, 4 if payments == 1 else 0)
    doubts = [report for report in guardian.reports if report.kind == "human_review_hold"]
    assert ["failure-policy resolve b s --happened" in r.remedy for r in doubts] == [True] * (
        payments == 1
    )


@pytest.mark.parametrize("ending", [TIMEOUT, fp.Pending(), Crash()], ids=repr)
@pytest.mark.parametrize(("landed", "payments"), [(True, 1), (False, 2)])
def test_confirm_settles_a_doubt_unaided(guardian, ending, landed, payments):
    pay = Script(ending, None)
    work = stepping(pay, confirm=lambda: landed and pay.calls > 0)
    with suppress(Crash):
        guardian.run(work)
    guardian.same_cycle().work("b", work)
    assert pay.calls == 1  # never twice in one cycle
    assert (guardian.statuses(2, work), pay.calls) == ([0, 0], payments)
    assert "human_review_hold" not in [report.kind for report in guardian.reports]


def test_a_payment_that_lands_after_confirm_first_missed_it_is_not_made_again(guardian):
    pay = Script(TIMEOUT)
    assert guardian.statuses(2, stepping(pay, confirm=Script(False, False, True))) == [4, 0]
    assert pay.calls == 1


@pytest.mark.parametrize("cannot_tell", [None, OSError(), 0, ""])
def test_a_confirm_that_cannot_tell_leaves_the_doubt(guardian, cannot_tell):
    pay = Script(TIMEOUT)
    assert guardian.statuses(3, stepping(pay, confirm=Script(False, False, cannot_tell))) == [4] * 3
    assert pay.calls == 1
    assert "human_review_hold" in [report.kind for report in guardian.reports]


def test_confirm_is_asked_before_every_start(guardian):
    pay, confirm = Script(REFUSED), Script(False, True)
    assert guardian.statuses(3, stepping(pay, confirm=confirm)) == [4, 0, 0]
    assert (pay.calls, confirm.calls) == (1, 2)


def test_a_payment_that_the_store_never_knew_is_not_made_and_the_operator_is_told(guardian):
    pay = Script(None)
    assert guardian.statuses(2, stepping(pay, confirm=lambda: True)) == [0, 0]
    assert (pay.calls, [report.kind for report in guardian.reports]) == (0, ["already_happened"])


@pytest.mark.parametrize(("options", "cycles"), [({"repeatable": False}, 49), ({}, 145)])
def test_a_step_that_stays_pending_far_too_long_is_reported_once(guardian, options, cycles):
    work = stepping(Script(fp.Pending()), **options)
    assert (set(guardian.statuses(cycles - 1, work)), guardian.reports) == ({75}, [])
    assert guardian.statuses(5, work) == [75] * 5
    assert [report.kind for report in guardian.reports] == ["pending_too_long"]


def test_a_new_version_arms_a_payment_again_unless_it_is_once(guardian):
    each_version, once = Script(None), Script(None)

    def work(bounty):
        bounty.step("fee", each_version, repeatable=False)
        bounty.step("prize", once, once=True)

    for version in "1231":
        assert guardian.run(work, version=version).exit_status == 0
    assert (each_version.calls, once.calls) == (3, 1)
    with pytest.raises(ValueError, match="once"):
        guardian.new_cycle().begin("b").redo("prize")


def test_async_work_and_steps_follow_the_same_rules(guardian):
    calls, sent = Script(TIMEOUT, fp.Passed()), []

    async def run():
        return calls()

    async def pay():
        sent.append("transaction")
        raise TimeoutError

    async def landed():
        return bool(sent)

    async def work(bounty):
        await asyncio.gather(*(bounty.step_async("run", run, item=item) for item in "xy"))
        assert await bounty.step_async("pay", pay, confirm=landed)

    cycle = guardian.new_cycle()
    assert asyncio.run(cycle.work_async("b", work, items=["x", "y"])) == 0
    assert asyncio.run(cycle.step_async("list", landed)).value is True
    assert (calls.calls, cycle.finish().exit_status) == (3, 0)


def test_a_cancelled_payment_is_in_doubt_and_its_subject_is_free(guardian):
    async def cancel_midway():
        paying = asyncio.Event()

        async def pay():
            paying.set()
            await asyncio.Event().wait()

        work = guardian.new_cycle().work_async("b", lambda b: b.step_async("pay", pay, once=True))
        task = asyncio.ensure_future(work)
        await paying.wait()
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_midway())
    assert guardian.same_cycle("other").begin("b").start("pay").action == "in_doubt"


def test_confirm_is_asked_about_an_attempt_under_an_earlier_version(guardian):
    pay = Script(fp.Failure("rate_limited"))
    for version in "123":
        guardian.run(stepping(pay, once=True, confirm=lambda: pay.calls > 0), version=version)
    assert pay.calls == 1


@pytest.mark.parametrize(
    ("ending", "kind"), [(TIMEOUT, "human_review_hold"), (fp.Pending(), "pending_too_long")]
)
def test_a_payment_that_keeps_going_the_same_way_is_one_report(guardian, ending, kind):
    paid_in = []

    def pay():
        paid_in.append(guardian.cycles)
        return ending

    def confirm():
        return None if guardian.cycles in paid_in else False

    guardian.statuses(60, stepping(pay, confirm=confirm))
    assert (len(paid_in), [report.kind for report in guardian.reports]) == (60, [kind])


def test_a_payment_that_was_killed_is_reported_though_its_subject_is_never_listed_again(guardian):
    with suppress(Crash):
        fp.Cycle(guardian.store, "0", clock=guardian.clock).work(
            "b", stepping(Script(Crash()), once=True)
        )
    guardian.statuses(60, None, subjects=())
    assert [report.kind for report in guardian.reports] == ["human_review_hold"]
    assert b'"names": []' in guardian.store.load("workers")[0]
