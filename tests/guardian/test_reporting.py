"""Neither spam nor silence."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest
from support import AUTH, NOW, QUOTA, Crash, Script, exited, read, stepping, then_verdict

import failure_policy as fp

FULL = fp.Failure("resource_exhausted")
REFUSAL = fp.Failure("safety_refusal")


def kinds(guardian):
    return [report.kind for report in guardian.reports]


@pytest.mark.parametrize("order", [sorted, lambda names: sorted(names, reverse=True)])
def test_other_subjects_successes_repeat_no_report_and_hide_no_new_outage(guardian, order):
    def run(number, disk=None):
        def work(bounty):
            bounty.step("run", lambda: FULL if "big" in bounty.name else disk, host="box")

        guardian.run(work, order(["big-1", "big-2", f"small-{number}"]))

    for number in range(10):
        run(number)
    assert len(guardian.reports) == 2
    run(10, disk=FULL)
    assert [report.site.subject for report in guardian.reports[2:]] == ["small-10"]


def test_a_backlog_that_gains_one_subject_a_cycle_is_not_reported_every_cycle(guardian):
    for _ in range(9):
        guardian.run(stepping(Script(None, QUOTA), provider="p"), "abcdefghij")
    assert len(guardian.reports) == 2


def test_a_key_that_dies_again_is_reported_anew(guardian):
    for key, subjects in [(AUTH, "ab"), (None, "a"), (AUTH, "ac")]:  # b is never seen again
        guardian.run(stepping(Script(key), provider="p"), subjects)
    assert [report.subjects for report in guardian.reports] == [("a", "b"), ("c",)]


@pytest.mark.parametrize("host", ["", "box"])
def test_two_missing_programs_are_two_blockers(guardian, host):
    for program in ["docker", "docker", "age", "age"]:
        missing = read("command", 127, stderr=f"sh: {program}: command not found")
        guardian.run(stepping(Script(missing), host=host))
    assert [report.id.split("/")[-1] for report in guardian.reports] == ["docker#1", "age#1"]


@pytest.mark.parametrize("count", [2, 60])
def test_a_blocker_lasts_until_every_subject_behind_it_is_gone(guardian, count):
    def blocked(*subjects):
        guardian.run(lambda bounty: bounty.require("gpu", present=False), subjects, needs=["gpu"])

    *others, last = old = [f"old-{n}" for n in range(count)]
    blocked(*old)
    assert (guardian.reports[0].subject_count, "old-1" in guardian.reports[0].operator()) == (
        count,
        True,
    )
    for name in others:
        guardian.new_cycle().remove(name)
    blocked(last)
    assert len(guardian.reports) == 1
    guardian.new_cycle().remove(last)
    blocked("new")
    assert [report.site.subject for report in guardian.reports] == ["old-0", "new"]


def test_an_items_own_cause_is_asked_again_ever_more_rarely_until_a_redo(guardian):
    refused = {item: Script(REFUSAL) for item in "xy"}

    def work(bounty):
        for item, call in refused.items():
            bounty.step("run", call, item=item)

    assert set(guardian.statuses(96, work, items=["x", "y"])) == {4}
    assert ([call.calls for call in refused.values()], len(guardian.reports)) == ([8, 8], 2)
    refused["y"].results = [fp.Passed()]
    guardian.run(lambda bounty: (bounty.redo("run", item="y"), work(bounty)))
    assert [call.calls for call in refused.values()] == [8, 9]


def test_an_item_that_is_never_judged_is_a_cause_and_one_report(guardian):
    results = [guardian.run(lambda bounty: None, items=["x", "y"]) for _ in range(3)]
    [report] = guardian.reports
    assert (results[-1].causes, report.error.endswith("x, y")) == (("no_verdict",), True)
    judge = then_verdict(lambda bounty: [bounty.judge(item, fp.Passed()) for item in "xy"])
    assert guardian.run(judge).exit_status == 0


@pytest.mark.parametrize(
    "work",
    [
        stepping(Script(FULL)),
        stepping(Script(fp.Pending())),
        stepping(Script(FULL), repeatable=False),
        stepping(Script(Crash()), repeatable=False),
    ],
    ids=["blocked", "pending", "in doubt", "killed"],
)
def test_an_unfinished_subject_is_announced_before_and_at_its_expiry_though_unlisted(
    guardian, work
):
    with suppress(Crash):
        guardian.run(work, expires=NOW + timedelta(hours=10))
    for _ in range(30):
        guardian.run(None, subjects=())
    notices = [(r.kind, r.since - NOW) for r in guardian.reports if r.kind.startswith("expire")]
    assert notices == [("expires_soon", timedelta(hours=4)), ("expired", timedelta(hours=10))]


def test_a_complete_removed_or_extended_subject_is_not_announced(guardian):
    soon = NOW + timedelta(hours=10)
    guardian.run(stepping(Script(None)), ["complete"], expires=soon)
    guardian.run(stepping(Script(fp.Pending())), ["removed", "extended"], expires=soon)
    guardian.run(lambda _: None, ["extended"], expires=soon + timedelta(days=9))
    guardian.new_cycle().remove("removed")
    guardian.statuses(30, None, subjects=())
    assert guardian.reports == []
    with pytest.raises(ValueError, match="time zone"):
        guardian.new_cycle().begin("b", expires=soon.replace(tzinfo=None))


def test_a_deadline_that_keeps_moving_a_little_is_announced_once(guardian):
    for second in range(20):
        guardian.run(stepping(Script(FULL)), expires=NOW + timedelta(hours=8, seconds=second))
    assert kinds(guardian) == ["resource_exhausted", "expires_soon", "expired"]


def test_a_deadline_that_was_extended_is_announced_again(guardian):
    guardian.run(stepping(Script(FULL)), expires=NOW + timedelta(hours=2))
    guardian.statuses(14, stepping(Script(FULL)), expires=NOW + timedelta(hours=12))
    assert kinds(guardian).count("expires_soon") == 2


@pytest.mark.parametrize("year", [1, 9999])
def test_a_deadline_at_either_end_of_time_stops_nothing(guardian, year):
    assert guardian.statuses(3, stepping(Script(AUTH)), expires=NOW.replace(year=year)) == [4] * 3
    assert kinds(guardian) == ["not_authenticated", *["expired"] * (year == 1)]


def test_what_a_subject_owes_outlives_its_listing(guardian):
    guardian.run(stepping(Script(fp.Pending())), ["owes-a-key"])
    guardian.run(stepping(Script(None)), ["complete"])
    with suppress(Crash):
        guardian.run(Script(Crash()), ["killed"])
    guardian.statuses(160, None, subjects=())
    assert sorted(guardian.new_cycle().unfinished()) == ["killed", "owes-a-key"]
    assert kinds(guardian) == ["pending_too_long"]
    guardian.run(stepping(Script(None)), ["killed", "owes-a-key"])
    assert guardian.new_cycle().unfinished() == ()
    guardian.statuses(50, None, subjects=())
    assert b"owes" not in guardian.store.load("unfinished")[0]


@pytest.mark.parametrize("answer", [False, FULL, exited(1), OSError()], ids=repr)
def test_a_report_that_the_channel_did_not_take_stays_until_it_does(guardian, answer):
    cycle = guardian.new_cycle()
    cycle.work("b", stepping(Script(fp.Pending())), expires=NOW)
    cycle.send_reports(Script(answer))
    assert "not sent" in cycle.finish().last_line
    cycle.send_reports(guardian.reports.append)
    assert cycle.finish().last_line.startswith("pending: a subject")
    assert kinds(guardian) == ["expired"]


def test_a_subject_that_cannot_be_begun_keeps_a_name_that_looks_like_a_key(guardian):
    name = "0x" + "5e" * 32
    guardian.run(None, [name], items={"x": 1, "y": 1}, rule="earliest_valid")
    assert guardian.reports[0].site.subject == name
    guardian.run(then_verdict(lambda bounty: None), [name], items={})
    guardian.run(None, [name], items={"x": 1, "y": 1}, rule="earliest_valid")
    assert guardian.reports[-1].id.endswith("#2")


def test_a_secret_of_the_environment_is_neither_reported_nor_remembered(guardian, monkeypatch):
    monkeypatch.setenv("WALLET_PASSWORD", "correct-horse-battery")
    guardian.run(stepping(Script(fp.Failure("timed_out", detail="no correct-horse-battery"))))
    assert guardian.reports[0].error == "no [redacted]"
    with pytest.raises(ValueError, match="secrets"):
        guardian.new_cycle().begin("b").remember(login={"with": "correct-horse-battery"})


def test_a_late_report_says_that_it_has_cleared(guardian):
    call = Script(AUTH, None)
    guardian.new_cycle().work("b", stepping(call))
    guardian.run(stepping(call), policy=fp.GUARDIAN.extend(report_clearing=True))
    [report] = guardian.reports
    assert all("cleared" in view() for view in (report.operator, report.public, report.markdown))


@pytest.mark.parametrize("wanted", [True, False])
def test_a_notice_of_clearing_is_sent_only_if_the_policy_asks(guardian, wanted):
    policy = fp.GUARDIAN.extend(report_clearing=wanted)
    guardian.statuses(3, stepping(Script(AUTH, None), provider="p"), policy=policy)
    assert [report.id.split("#")[1] for report in guardian.reports] == ["1", "1-cleared"][
        : 1 + wanted
    ]


def test_a_tools_text_is_inert_in_markdown(guardian):
    marks = ["@everyone", "<!channel>", "![x](https://example.invalid/p.png)", "##[error]", "\n::"]
    guardian.run(stepping(Script(fp.Failure("timed_out", detail=" ".join(marks)))), ["@all"])
    assert not [mark for mark in [*marks, "@all"] if mark in guardian.reports[0].markdown()]


def test_a_rules_own_remedy_reaches_the_report(guardian):
    guardian.run(stepping(Script(fp.Failure("invalid_configuration", remedy="Upgrade it."))))
    assert guardian.reports[0].remedy == "Upgrade it."


def test_a_cycle_tells_its_hook_of_attempts_waits_stops_and_endings(guardian):
    events, waits = [], []
    options = {"policy": fp.REVIEW, "on_event": events.append, "sleep": waits.append}
    cycle = guardian.new_cycle(**options)
    slow_down = fp.Failure("rate_limited", resets_at=guardian.clock() + timedelta(seconds=5))
    for subject in "ab":
        cycle.work(subject, stepping(Script(slow_down), provider="p"))
    cycle.finish()
    assert [(event.type, event.subject, event.outcome) for event in events] == [
        ("attempt", "a", "retry"),
        ("wait", "a", ""),
        ("attempt", "a", "stop"),
        ("ending", "a", "blocked"),
        ("stop", "b", ""),
        ("ending", "b", "blocked"),
        ("ending", "", "all_down"),
    ]
    assert 5 <= sum(waits) <= 5.5


def test_a_subject_that_fails_for_another_cause_between_outages_hides_none_of_them(guardian):
    for number in range(8):
        key = None if number % 2 else AUTH

        def work(bounty, key=key):
            own = fp.Failure("timed_out") if bounty.name == "slow" else None
            bounty.step("s", lambda: key or own, provider="p")

        guardian.run(work, ["slow", f"new-{number}"])
    assert kinds(guardian).count("not_authenticated") == 4


def test_a_limit_that_lets_a_cheap_call_through_each_cycle_is_one_outage_until_it_ends(guardian):
    def run(number, quota, older):
        cycle = guardian.new_cycle()
        cycle.step("list", list, provider="p")
        for name in range(number, number - older - 1, -1):
            cycle.work(str(name), stepping(Script(quota), provider="p"))
        cycle.send_reports(guardian.reports.append)

    for number in range(8):
        run(number, QUOTA, older=number)
    assert len(guardian.reports) == 2
    for number in range(8, 13):  # the blocked ones are never listed again
        run(number, None, older=0)
    run(13, QUOTA, older=0)
    assert len(guardian.reports) == 3


def test_a_later_occurrence_counts_every_subject_once(guardian):
    subjects = [str(n) for n in range(60)]
    guardian.run(stepping(Script(AUTH), provider="p"), subjects)
    guardian.run(stepping(Script(None), provider="p"), ["other"])
    for _ in range(2):
        guardian.new_cycle().work("59", stepping(Script(AUTH), provider="p"))
    guardian.run(stepping(Script(AUTH), provider="p"), subjects)
    assert [report.subject_count for report in guardian.reports] == [60, 60]


def test_a_check_that_passes_on_one_host_does_not_repeat_the_report_of_another(guardian):
    def work(bounty):
        for host, present in (("old", False), ("new", True)):
            bounty.require("gpu", present=present, host=host)

    guardian.statuses(4, work, needs=["gpu"])
    assert len(guardian.reports) == 1


def test_a_probe_that_finds_the_provider_down_for_another_cause_is_reported(guardian):
    guardian.statuses(5, stepping(Script(AUTH), provider="p"), probe=Script(AUTH, QUOTA))
    assert kinds(guardian) == ["not_authenticated", "quota_exhausted"]


def test_a_subject_that_cannot_be_begun_still_has_its_expiry_announced(guardian):
    tie = {"items": {"x": 1, "y": 1}, "rule": "earliest_valid"}
    guardian.statuses(22, None, expires=NOW + timedelta(hours=10), **tie)
    assert kinds(guardian) == ["invalid_configuration", "expires_soon", "expired"]


def test_a_secret_in_a_remedy_is_redacted(guardian):
    guardian.run(stepping(Script(fp.Failure("timed_out", remedy="Use PLANTED"))), secrets="PLANTED")
    assert guardian.reports[0].remedy == "Use [redacted]"


def test_one_subject_that_fails_in_changing_ways_while_others_pass_is_not_reported_each_time(
    guardian,
):
    for number in range(20):
        hog = FULL if number % 2 else fp.Failure("timed_out")

        def work(bounty, hog=hog):
            bounty.step("run", lambda: hog if bounty.name == "hog" else None, host="box")

        guardian.run(work, ["hog", f"small-{number}"])
    assert kinds(guardian).count("resource_exhausted") == 2


def test_a_limit_that_lets_two_items_through_each_cycle_is_not_reported_each_time(guardian):
    for _ in range(10):
        call = Script(fp.Passed(), fp.Passed(), QUOTA)

        def work(bounty, call=call):
            all(bounty.step("s", call, item=item, provider="p") for item in bounty.standings)

        guardian.run(work, items=[str(n) for n in range(30)])
    assert len(guardian.reports) == 2


@pytest.mark.parametrize("failure", [AUTH, FULL, KeyError()], ids=repr)
def test_a_subject_that_only_its_probe_still_stops_is_reported(guardian, failure):
    held = partial(guardian.run, stepping(Script(AUTH), provider="p"))
    for _ in range(4):
        held(probe=Script(failure))
    assert len(guardian.reports) == 1
    guardian.run(stepping(Script(None), provider="p"), ["other"])
    for _ in range(3):
        held(probe=Script(failure))
    assert len(guardian.reports) == 2


def test_a_blocked_subject_that_is_removed_as_it_expires_is_announced(guardian):
    guardian.run(stepping(Script(FULL)), expires=NOW + timedelta(hours=1))
    guardian.new_cycle().remove("b")
    guardian.run(None, subjects=())
    assert kinds(guardian) == ["resource_exhausted", "expires_soon", "expired"]
