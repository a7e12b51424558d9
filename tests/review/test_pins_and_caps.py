"""Items that are held to providers, spending caps, and what a round refuses to approve."""

import enum
import errno
import sqlite3
import subprocess
import threading
from datetime import datetime, timedelta

import pytest
from servers import wait_until
from support import AUTH, NOW, TIMEOUT, TOO_LARGE, Script, later

import failure_policy as fp

TEN = [f"r{n}" for n in range(10)]
PASSED, FAILED, NO_VERDICT = fp.Passed(), fp.Failed("unsafe"), fp.Failure("no_verdict")


def calls(result):
    return [attempt.provider for attempt in result.attempts]


def failing(**by_provider):
    return lambda item, provider: by_provider.get(provider, PASSED)


def spent(hours):
    return fp.Failure("quota_exhausted", resets_at=later(hours * 3600))


@pytest.mark.parametrize("failure", [AUTH, TIMEOUT, NO_VERDICT])
def test_a_held_item_never_goes_to_another_provider(failure):
    round_ = fp.Round(["x", "y"], ["soft", "strict"], only={"x": "strict"}, prefer={"x": "soft"})
    result = round_.run(failing(strict=failure))
    assert (result.ending, result.exit_status) == ("withheld", 4)
    assert result.standings == {"x": failure, "y": PASSED}


def test_a_held_item_takes_its_providers_in_its_own_order():
    round_ = fp.Round(["x"], ["a", "b", "c"], only={"x": ["c", "b"]})
    assert calls(round_.run(failing(c=TIMEOUT))) == ["c", "c", "b"]


def test_a_round_gives_up_only_on_the_providers_that_failed():
    only = {item: ["strict"] for item in TEN[:8]}
    result = fp.Round(TEN, ["soft", "strict"], only=only).run(failing(strict=TIMEOUT))
    assert calls(result) == ["strict"] * 6 + ["soft"] * 2
    assert result.unjudged == dict.fromkeys(only, "timed_out")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"only": {"x": []}}, "at least one provider"),
        ({"only": {"x": ["c"]}}, "'c' is not among"),
        ({"only": {"misspelt": ["a"]}}, "'misspelt', which is not among"),
        ({"prefer": {"x": "c"}}, "'c' is not among"),
        ({"known": {"safety": FAILED}}, "objection to 'safety'"),
        ({"clock": datetime.now}, "time zone"),
    ],
)
def test_a_mistake_is_refused_before_any_call(options, words):
    with pytest.raises(ValueError, match=words):
        fp.Round(["x"], ["a", "b"], **options)


@pytest.mark.parametrize("rule", ["all_must_pass", "best_of"])
def test_no_items_never_pass(rule):
    with pytest.raises(ValueError, match="at least one item"):
        fp.Round(iter([]), ["a"], rule=rule, known={"gone": PASSED})
    assert fp.gate(rule, {}).outcome == "no_valid_item"


def test_an_enums_members_become_plain_names():
    Name = enum.Enum("Name", {"ITEM": "x", "PROVIDER": "a"}, type=str)
    result = fp.Round([Name.ITEM], [Name.PROVIDER], only={Name.ITEM: [Name.PROVIDER]}).run(
        Script(AUTH)
    )
    assert "Name" not in result.markdown() + result.last_line


@pytest.mark.parametrize("budget", range(1, 6))
def test_a_cap_is_asked_before_every_retry_and_move(budget):
    review = Script(NO_VERDICT)
    result = fp.Round(TEN, ["a", "b", "c"], stop_when=lambda _: review.calls >= budget).run(review)
    assert review.calls == budget
    assert (result.ending, result.exit_status) == ("withheld", 75)
    assert (result.unjudged["r0"], result.unjudged["r1"]) == ("no_verdict", "not_run")


@pytest.mark.parametrize("results", [[PASSED], [PASSED, AUTH], [TIMEOUT], [TOO_LARGE]])
def test_it_is_not_asked_when_no_call_could_begin(results):
    asked = Script(False)
    result = fp.Round(TEN, ["a"], stop_when=asked).run(Script(*results))
    assert asked.calls == len(result.attempts)


def test_a_round_at_its_cap_does_not_wait_first(clock):
    review, waits = Script(fp.Failure("rate_limited", resets_at=later(30))), []
    fp.Round(TEN, ["a"], clock=clock, sleep=waits.append, stop_when=lambda _: review.calls).run(
        review
    )
    assert (review.calls, waits) == (1, [])


def test_a_round_at_its_cap_leaves_the_probe_to_another(store, clock):
    breaker = fp.StoredBreaker(store, clock=clock)
    fp.Round(["x"], ["a"], breaker=breaker).run(Script(AUTH))
    clock.advance(seconds=60)
    assert not fp.Round(["x"], ["a"], breaker=breaker, stop_when=bool).run(Script(PASSED)).attempts
    assert breaker.admit("a").probe


def test_a_call_that_was_let_through_does_not_begin_once_another_worker_has_stopped():
    moving = threading.Event()

    def hook(event):
        if event.type == "move":  # between the question and the call
            moving.set()
            wait_until(lambda: round_._stopped)

    def review(item, provider):
        return fp.Failure("model_unavailable") if item == "r0" else moving.wait(60) and PASSED

    round_ = fp.Round(TEN, ["a", "b"], stop_when=lambda _: moving.is_set(), on_event=hook)
    assert set(calls(round_.run(review, workers=2))) == {"a"}


def wrapped(error):
    outer = RuntimeError("could not save")
    outer.__context__ = error
    return outer


@pytest.mark.parametrize(
    "error",
    [
        *(
            OSError(number, "", "spend.json")
            for number in (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.EROFS, errno.EACCES)
        ),
        wrapped(OSError(errno.ENOSPC, "")),
        MemoryError(),
        sqlite3.OperationalError("database or disk is full"),
        fp.StoreError(),
    ],
    ids=repr,
)
def test_the_bots_own_machine_buys_no_second_review_and_blames_no_provider(store, error):
    breaker = fp.StoredBreaker(store)
    result = fp.Round(TEN, ["a", "b"], breaker=breaker).run(Script(error))
    assert calls(result) == ["a"] * 3  # one for each item, until the round gives up
    assert store.keys() == []


def test_a_program_or_a_connection_that_is_denied_is_one_providers_trouble(tmp_path):
    def review(item, provider):
        if provider == "cli":
            subprocess.run([tmp_path], check=True)
        if provider == "api":
            raise PermissionError(errno.EPERM, "a firewall")
        return PASSED

    assert calls(fp.Round(["x"], ["cli", "api", "spare"]).run(review)) == ["cli", "api", "spare"]


@pytest.mark.parametrize(
    ("a", "b", "retry_at"),
    [
        (spent(3), spent(2), later(7200)),
        (spent(3), AUTH, later(10_800)),
        (spent(3), fp.Failure("missing_capability"), later(10_800)),
        (fp.Failure("overloaded", resets_at=later(600)), spent(3), later(600)),
        (spent(3), TIMEOUT, None),  # b may work at any time
        (spent(3), TOO_LARGE, None),
        (spent(3), PASSED, None),
        (AUTH, AUTH, None),
    ],
)
def test_a_round_says_when_a_provider_is_worth_trying(clock, a, b, retry_at):
    assert fp.Round(TEN, ["a", "b"], clock=clock).run(failing(a=a, b=b)).retry_at == retry_at


def test_a_held_item_waits_for_its_own_provider(clock):
    round_ = fp.Round(TEN, ["a", "b", "c"], only={"r5": ["b"]}, clock=clock)
    assert round_.run(failing(a=spent(1), b=spent(2))).retry_at == later(7200)


def test_with_a_stored_breaker_it_is_the_next_probe_and_is_never_shown_too_early(store, clock):
    clock.now = NOW + timedelta(microseconds=1)
    for _ in range(2):  # the second round makes no call
        breaker = fp.StoredBreaker(store, clock=clock)
        result = fp.Round(TEN, ["a"], breaker=breaker, clock=clock).run(Script(spent(3)))
        assert result.retry_at == breaker.status("a").until
        assert result.summary()["retry_at"] == "2026-08-13T12:01:01Z"
        assert "2026-08-13T12:01:01Z" in result.markdown()


@pytest.mark.parametrize("name", ["src/module/{}.py", "\N{GRINNING FACE}@a." * 999 + "/{}.py"])
def test_a_long_summary_fits_a_comment_and_keeps_the_rows_that_matter(name):
    items = [name.format(n) for n in range(3000)]
    odd = {items[2500]: FAILED, items[2999]: TOO_LARGE}
    result = fp.Round(items, map(str, range(500))).run(lambda item, _: odd.get(item, PASSED))
    text = result.markdown()
    assert len(text.encode()) <= 60_000
    assert text.index("/0.") < text.index("/2500.") < text.index("/2999.")
    assert f"Not shown: {2998 - text.count('| passed |'):,} passed." in text


def test_a_long_summary_keeps_the_winner():
    items = [f"src/module/{n}.py" for n in range(3000)]
    round_ = fp.Round(items, ["a"], rule="best_of")
    assert "| passed |" in round_.run(Script(*[FAILED] * 2999, PASSED)).markdown()
