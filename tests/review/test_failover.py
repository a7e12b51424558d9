"""A round leaves a provider that cannot do the work, waits when told to, and gives up."""

import asyncio
import logging
import threading
from collections import Counter

import pytest
from support import AUTH, KINDS, NOW, TIMEOUT, TOO_LARGE, Script, later

import failure_policy as fp

TEN = [f"r{n}" for n in range(10)]
PASSED = fp.Passed("a review")
OWN = "request_too_large safety_refusal run_limit_reached human_review_hold allowance_exhausted"


def calls(result):
    return Counter(attempt.provider for attempt in result.attempts)


def only_on(provider, call):
    return lambda item, called: call(item) if called == provider else PASSED


def throttled(seconds, kind="rate_limited"):
    return fp.Failure(kind, resets_at=later(seconds))


@pytest.mark.parametrize("kind", [*KINDS, fp.Kind("my_own"), fp.Kind("my_host", scope="host")])
def test_an_item_moves_on_unless_the_failure_is_its_own(kind):
    result = fp.Round(TEN, ["a", "b"], prefer={"r9": "a"}).run(
        only_on("a", Script(fp.Failure(kind)))
    )
    if kind in [*OWN.split(), "my_own"]:
        assert calls(result) == {"a": 10}  # and the round never gives up
    else:
        assert (len(result.judged), result.exit_status) == (10, 0)
        assert calls(result)["a"] <= 4


def test_one_items_bad_luck_does_not_demote_a_provider():
    result = fp.Round(TEN, ["a", "b"]).run(only_on("a", Script(TIMEOUT, TIMEOUT, PASSED)))
    assert calls(result) == {"a": 11, "b": 1}


def test_a_round_gives_up_after_three_items_in_a_row_and_own_failures_do_not_count():
    results = [TIMEOUT, TIMEOUT, PASSED, TIMEOUT, TOO_LARGE, TIMEOUT, TIMEOUT]
    result = fp.Round(TEN, ["a"]).run(lambda item, _: results[int(item[1])])
    assert (result.ending, result.exit_status) == ("withheld", 4)
    assert [result.standings[item] for item in TEN] == [*results, None, None, None]
    assert result.unjudged["r9"] == "timed_out"
    assert len(fp.Round(TEN, ["a"], policy=fp.GUARDIAN).run(Script(TIMEOUT)).attempts) == 20


@pytest.mark.parametrize(
    ("failure", "policy", "least", "most"),
    [
        (throttled(10), fp.REVIEW, 10, 11),
        (throttled(10, "overloaded"), fp.REVIEW, 10, 11),
        (throttled(60), fp.REVIEW, 60, 60),
        (throttled(61), fp.REVIEW, 0, 0),
        (throttled(-1), fp.REVIEW, 0, 0),
        (throttled(10), fp.REVIEW.extend(max_wait=0), 0, 0),
        (throttled(10, "overloaded"), fp.GUARDIAN, 0, 0),
    ],
)
def test_a_short_stated_delay_is_waited_once(failure, policy, least, most):
    waits = []
    round_ = fp.Round(TEN, ["a"], policy=policy, clock=lambda: NOW, sleep=waits.append)
    assert len(round_.run(Script(failure, PASSED)).judged) == 10
    assert len(waits) == bool(most)
    assert least <= sum(waits) <= most


def test_a_provider_that_is_up_is_preferred_to_waiting_and_the_first_is_used_again(clock):
    def call(item, provider):
        clock.advance(seconds=4)
        return throttled(14) if (item, provider) == ("r0", "a") else PASSED

    result = fp.Round(TEN, ["a", "b"], clock=clock, sleep=Script(AssertionError())).run(call)
    assert "".join(attempt.provider for attempt in result.attempts) == "abbbaaaaaaa"


def test_nothing_waits_for_a_provider_that_is_down(clock):
    waits = []
    result = fp.Round(TEN, ["a"], clock=clock, sleep=waits.append).run(Script(throttled(5)))
    assert (result.ending, len(waits)) == ("aborted", 1)


def test_a_wait_can_be_cancelled_and_the_verdicts_stay(clock):
    round_ = fp.Round(TEN, ["a"], clock=clock)

    async def cancel_the_wait():
        task = asyncio.ensure_future(round_.run_async(Script(PASSED, throttled(50))))
        while len(round_.attempts) < 2:
            await asyncio.sleep(0)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_the_wait())
    assert round_.standings["r0"] == PASSED


def test_an_interrupt_ends_the_waits_of_other_threads(clock):
    waiting = threading.Event()

    def call(item, provider):
        if item == "r0":
            assert waiting.wait(60)
            raise KeyboardInterrupt
        return throttled(86_000)

    def hook(event):
        if event.type == "wait":
            waiting.set()

    patient = fp.REVIEW.extend(max_wait=86_400)
    with pytest.raises(KeyboardInterrupt):
        fp.Round(TEN, ["a"], policy=patient, clock=clock, on_event=hook).run(call, workers=2)


def test_one_call_confirms_however_many_threads_failed():
    together, first = threading.Barrier(10, timeout=60), set()

    def revoked(item, provider):
        if item not in first:
            first.add(item)
            together.wait()
        return AUTH

    result = fp.Round(TEN, ["a"]).run(revoked, workers=10)
    assert (result.ending, len(result.attempts)) == ("aborted", 11)


async def slowly(result):
    for _ in range(5):
        await asyncio.sleep(0)
    return result


@pytest.mark.parametrize("kind", ["rate_limited", "overloaded"])
@pytest.mark.parametrize(("cap", "workers"), [(1, 2), (2, 4), (3, 10)])
@pytest.mark.parametrize("policy", [fp.REVIEW, fp.FLEET], ids=["review", "fleet"])
def test_a_cap_on_concurrent_calls_loses_no_item(kind, cap, workers, policy):
    running = []

    async def capped(item, provider):
        if len(running) == cap:
            return fp.Failure(kind)
        running.append(item)
        await slowly(None)
        running.pop()
        return PASSED

    round_ = fp.Round(TEN, ["a"], policy=policy)
    assert len(asyncio.run(round_.run_async(capped, workers=workers)).judged) == 10


@pytest.mark.parametrize("first", [PASSED, TOO_LARGE])
def test_items_wait_for_a_probe(store, clock, first):
    breaker = fp.StoredBreaker(store, clock=clock)
    fp.Round(["x"], ["a"], breaker=breaker).run(Script(AUTH))
    clock.advance(seconds=60)
    script = Script(first, PASSED)
    round_ = fp.Round(
        TEN, ["a"], breaker=breaker, clock=clock, sleep=lambda s: clock.advance(seconds=s)
    )
    result = asyncio.run(round_.run_async(lambda *_: slowly(script()), workers=4))
    assert (len(result.attempts), len(result.unjudged)) == (10, first is TOO_LARGE)


def test_a_bug_is_logged_by_type_and_place_and_touches_no_breaker(store, caplog):
    breaker = fp.StoredBreaker(store)
    with caplog.at_level(logging.WARNING, "failure_policy"):
        fp.Round(TEN, ["a", "b"], breaker=breaker).run(lambda *_: {}["PLANTED"])
    assert "KeyError at test_failover.py:" in caplog.text
    assert "PLANTED" not in caplog.text
    assert store.keys() == []


def test_a_bug_is_raised_if_the_caller_asks_and_a_providers_error_is_not():
    round_ = fp.Round(TEN, ["a"], raise_bugs=True)
    with pytest.raises(KeyError):
        round_.run(Script(TimeoutError(), PASSED, KeyError()))
    assert round_.standings["r0"] == PASSED


def test_a_store_that_breaks_costs_no_verdict_and_the_rounds_own_breaker_goes_on(store, caplog):
    def call(item, provider):
        if item == "r2":
            store.load = Script(OSError())
        return AUTH if provider == "a" and item >= "r2" else PASSED

    result = fp.Round(TEN, ["a", "b"], breaker=fp.StoredBreaker(store)).run(call)
    assert (len(result.judged), result.down) == (10, {"a": "not_authenticated"})
    assert caplog.text.count("the shared breaker failed") == 1


def test_the_rounds_policy_defines_a_kind():
    policy = fp.REVIEW.extend(kinds=[fp.Kind("model_unavailable", provider_down=True)])
    result = fp.Round(TEN, ["a"], policy=policy).run(Script(fp.Failure("model_unavailable")))
    assert result.down == {"a": "model_unavailable"}


def test_a_breaker_value_is_refused_in_words():
    with pytest.raises(TypeError, match="StoredBreaker"):
        fp.Round(TEN, ["a"], breaker=fp.Breaker(fp.REVIEW))


def test_quick_failures_among_slow_verdicts_are_not_items_in_a_row():
    async def call(item, provider):
        return TIMEOUT if item in ("r0", "r2", "r4") else await slowly(PASSED)

    result = asyncio.run(fp.Round(TEN, ["a"]).run_async(call, workers=4))
    assert list(result.unjudged) == ["r0", "r2", "r4"]
