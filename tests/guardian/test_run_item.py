"""An item is failed only by a sandbox that worked, however the Guardian asks."""

import pytest
from support import AUTH, REVOKED, TIMEOUT, Crash, Script, exited, read, stored_bytes

import failure_policy as fp

THREE = {"items": {"s1": 1, "s2": 2, "s3": 3}, "rule": "earliest_valid"}
DEAD = exited(125)


def charged(guardian, item="s1"):
    return fp.StoredLedger(guardian.store).used(f"b/{item}")


def run_s1(guardian, run, check=None, **described):
    cycle = guardian.new_cycle()
    bounty = cycle.begin("b", **(described or THREE))
    answer = bounty.run_item("s1", run, check=check or Script(None), limit=2)
    guardian.reports += cycle.outbox()
    return bounty, answer


@pytest.mark.parametrize(
    ("ending", "standing"),
    [
        (exited(0), fp.Passed),
        *[(exited(code), fp.Failed) for code in (1, 75, 124, 139, -11)],
        (fp.ProcessResult(failure=TIMEOUT), fp.Failed),
        (fp.Failed("wrong"), fp.Failed),
        *[(exited(code), type(None)) for code in (125, 126, 127, 137, 143, -9, -15)],
        (fp.ProcessResult(failure=fp.Failure("missing_capability", refused=True)), type(None)),
        (OSError(28, "No space left on device"), type(None)),
    ],
)
def test_how_an_ending_is_read(guardian, ending, standing):
    bounty, answer = run_s1(guardian, Script(ending))
    assert type(bounty.standings["s1"]) is standing
    assert len(guardian.reports) == (0 if answer else 1)
    assert charged(guardian) == 1


def test_nothing_that_the_code_printed_is_read_or_kept(guardian):
    printed = read("command", 1, stderr=f"{REVOKED} PLANTED")
    bounty, _ = run_s1(guardian, Script(fp.ProcessResult(failure=printed, exit_code=1)))
    assert bounty.standings["s1"] == fp.Failed("it exited with 1")
    assert b"PLANTED" not in stored_bytes(guardian.store)


@pytest.mark.parametrize("failed", [DEAD, False, TIMEOUT, OSError()], ids=repr)
def test_a_broken_sandbox_starts_and_charges_nothing(guardian, failed):
    code = Script(fp.Passed())
    run_s1(guardian, code, Script(failed))
    assert (code.calls, charged(guardian)) == (0, 0)
    assert [report.kind for report in guardian.reports] == ["runtime_check_failed"]


@pytest.mark.parametrize("code", [0, 1])
def test_a_sandbox_that_dies_in_mid_run_judges_nothing_and_lets_nobody_else(guardian, code):
    bounty, _ = run_s1(guardian, Script(exited(code)), Script(None, DEAD))
    assert not bounty.judge("s1", fp.Failed("it did not run"))
    assert not bounty.judge("s2", fp.Failed("it did not run"))
    assert not bounty.step("again", lambda: fp.Failed("it did not run"), item="s1")
    assert set(bounty.standings.values()) == {None}


@pytest.mark.parametrize("cycles", [1, 2, 4, 8, 12])
def test_an_outage_is_one_report_and_the_first_healthy_cycle_reaches_the_verdict(guardian, cycles):
    check, code, pay = Script(DEAD), Script(exited(0)), Script(None)

    def work(bounty):
        for item in bounty.standings:
            bounty.run_item(item, code, check=check, limit=1)
        bounty.verdict(pay)

    for _ in range(cycles):
        assert guardian.run(work, needs=["sandbox"], **THREE).causes == ("runtime_check_failed",)
    check.results = [None]
    assert guardian.run(work).exit_status == 0
    assert (code.calls, pay.calls, len(guardian.reports)) == (1, 1, 1)


def test_a_dead_host_costs_the_items_of_another_host_nothing(guardian):
    bounty, _ = run_s1(guardian, Script(None), Script(DEAD))
    assert bounty.run_item("s2", Script(exited(1)), check=Script(None), limit=1, host="gpu")


def test_a_failure_that_names_no_cause_gets_its_extra_attempt_on_a_charge_of_its_own(guardian):
    assert run_s1(guardian, Script(TIMEOUT, fp.Passed()))[1]
    assert charged(guardian) == 2


def test_an_item_that_is_always_killed_is_reported_with_how_to_decide_it(guardian):
    code = Script(exited(137))
    work = lambda bounty: bounty.run_item("s1", code, check=Script(None), limit=2)  # noqa: E731
    guardian.statuses(6, work, **THREE)
    assert code.calls == 2
    assert [r.kind for r in guardian.reports] == ["runtime_check_failed", "allowance_exhausted"]
    assert all("failure-policy resolve b run --item s1" in r.remedy for r in guardian.reports)


def test_an_item_whose_own_step_is_stopped_is_not_run_or_failed_until_that_succeeds(guardian):
    key, code = Script(AUTH, None), Script(exited(1))
    guardian.run(lambda bounty: bounty.step("read", key, item="s1", provider="p"), **THREE)
    bounty, answer = run_s1(guardian, code)
    assert (answer.failure.kind, code.calls) == ("not_authenticated", 0)
    assert not bounty.judge("s1", fp.Failed("no analysis"))
    assert bounty.step("read", key, item="s1", provider="p")
    assert bounty.run_item("s1", code, check=Script(None), limit=1)


def test_a_capability_that_was_never_checked_is_missing_and_is_reported(guardian):
    code = Script(exited(1))
    work = lambda bounty: bounty.run_item("s1", code, check=Script(None), limit=2)  # noqa: E731
    assert guardian.statuses(3, work, needs=["gpu"], **THREE) == [4] * 3
    assert code.calls == 0
    assert [report.id for report in guardian.reports] == ["host/local/missing_capability/gpu#1"]


@pytest.mark.parametrize("when", ["before", "during"])
def test_an_item_is_not_failed_for_files_that_were_wiped(guardian, tmp_path, when):
    package = tmp_path / "package"

    def run():
        package.unlink()
        return exited(1)

    guardian.run(lambda bounty: bounty.step("fetch", package.touch, makes=package), **THREE)
    if when == "before":
        package.unlink()
    bounty, answer = run_s1(guardian, run)
    assert "'fetch' made is gone" in answer.failure.detail
    assert not bounty.judge("s1", fp.Failed("no package"))
    assert charged(guardian) == (when == "during")


def test_no_item_runs_on_the_half_of_a_fetch_that_failed(guardian, tmp_path):
    code, bounty = Script(exited(1)), guardian.new_cycle().begin("b", **THREE)
    bounty.step("fetch", Script(TIMEOUT), makes=tmp_path)
    assert not bounty.run_item("s1", code, check=Script(None), limit=2)
    assert not bounty.judge("s1", fp.Failed("no package"))
    assert code.calls == 0


def test_what_was_fetched_before_an_item_was_filed_is_fetched_again(guardian, tmp_path):
    fetch = Script(None)
    guardian.run(lambda bounty: bounty.step("fetch", fetch, makes=tmp_path), items={"s0": 0})
    bounty, answer = run_s1(guardian, Script(exited(1)))
    assert (bool(answer), charged(guardian)) == (False, 0)
    assert bounty.step("fetch", fetch).ran
    assert bounty.run_item("s1", Script(exited(0)), check=Script(None), limit=1)


@pytest.mark.parametrize(("result", "options"), [(fp.Pending(), {}), (None, {"once": True})])
def test_no_item_fails_without_the_files_of_a_job_or_an_effect(guardian, tmp_path, result, options):
    bounty = guardian.new_cycle().begin("b", **THREE)
    bounty.step("fetch", Script(result), makes=tmp_path / "package", **options)
    assert not bounty.run_item("s1", Script(exited(1)), check=Script(None), limit=2)
    assert not bounty.judge("s1", fp.Failed("no package"))


def test_a_hold_lets_wiped_files_be_made_again(guardian, tmp_path):
    package, key = tmp_path / "package", Script(AUTH, AUTH, AUTH, None)

    def work(bounty):
        package.unlink(missing_ok=True)  # each cycle has a fresh machine
        return bounty.step("fetch", package.touch, makes=package) and bounty.step("read", key)

    assert guardian.statuses(4, work) == [4, 4, 4, 0]


def test_a_run_that_was_killed_with_its_worker_cannot_be_failed(guardian):
    with pytest.raises(Crash):
        run_s1(guardian, Script(Crash()))
    assert not guardian.same_cycle().begin("b").judge("s1", fp.Failed("it never reported"))


@pytest.mark.parametrize(("kind", "cycles"), [("runtime_check_failed", 1), ("timed_out", 2)])
def test_a_step_that_is_no_longer_asked_for_lapses(guardian, kind, cycles):
    guardian.run(lambda bounty: bounty.step("test", Script(fp.Failure(kind)), item="s1"), **THREE)
    answers = [run_s1(guardian, Script(exited(1)))[1] for _ in range(cycles)]
    assert [bool(answer) for answer in answers] == [*[False] * (cycles - 1), True]


def test_a_check_that_fails_for_one_item_alone_is_not_reported_in_every_cycle(guardian):
    def work(bounty):
        bounty.run_item("s1", fp.Passed, check=Script(DEAD), limit=9)
        bounty.run_item("s2", Script(fp.Failure("human_review_hold")), check=Script(None), limit=99)

    guardian.statuses(10, work, **THREE)
    assert [report.kind for report in guardian.reports].count("runtime_check_failed") == 2


@pytest.mark.parametrize("stray", [None, 0, "ok"])
def test_a_stray_value_judges_nothing(guardian, stray):
    with pytest.raises(fp.Misuse, match="a run returns"):
        run_s1(guardian, Script(stray))
    with pytest.raises(fp.Misuse, match="a check returns"):
        run_s1(guardian, fp.Passed, Script(stray or 0))
