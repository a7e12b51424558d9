"""One call on whichever provider works, and what another retry library is told."""

import asyncio
import concurrent.futures
import errno
import pickle
import threading
import urllib.error
from collections import Counter
from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, KINDS, TIMEOUT, TOO_LARGE, Clock, Script, later

import failure_policy as fp

OWN = "request_too_large safety_refusal run_limit_reached human_review_hold allowance_exhausted"
WAYS_TO_BE_DEAD = [fp.Failure(kind) for kind in KINDS if kind not in OWN.split()]


class Providers:
    """Each gives what its script says, or else its own name."""

    def __init__(self, **scripts):
        self.scripts, self.calls = scripts, Counter()

    def __call__(self, provider):
        self.calls[provider] += 1
        return self.scripts[provider]() if provider in self.scripts else provider


def failover(clock, *names, **options):
    return fp.Failover(names, clock=clock, sleep=lambda s: clock.advance(seconds=s), **options)


def unavailable(failover, function):
    with pytest.raises(fp.Unavailable) as raised:
        failover.call(function)
    return raised.value


@pytest.mark.parametrize(
    "value",
    [None, False, fp.Failed("no"), fp.Pending(), KeyError(), fp.ProcessResult(failure=None)],
)
def test_any_value_is_returned(value):
    assert fp.Failover(["a"]).call(lambda _: value) is value
    assert asyncio.run(fp.Failover(["a"]).call_async(lambda _: asyncio.sleep(0, value))) is value


@pytest.mark.parametrize("policy", [None, fp.REVIEW])
@pytest.mark.parametrize(
    "death", [*WAYS_TO_BE_DEAD, ConnectionError(), fp.ProcessResult(failure=TIMEOUT)], ids=str
)
def test_a_dead_provider_is_left_alone_until_it_may_be_back(clock, policy, death):
    both, ask = failover(clock, "a", "b", policy=policy), Providers(a=Script(death))
    assert [both.call(ask) for _ in range(20)] == ["b"] * 20
    assert ask.calls["a"] <= 4
    clock.advance(seconds=300)
    assert [both.call(str), both.call(str)] == ["a", "a"]


@given(st.lists(st.sampled_from(WAYS_TO_BE_DEAD), min_size=1, max_size=4))
def test_so_is_one_that_fails_in_several_ways(failures):
    both, ask = failover(Clock(), "a", "b"), Providers(a=Script(*failures * 40))
    assert [both.call(ask) for _ in range(40)] == ["b"] * 40
    assert ask.calls["a"] <= 16  # three that the breaker counts before each that it does not


def test_bad_luck_now_and_then_moves_nothing(clock):
    both = failover(clock, "a", "b")
    for _ in range(10):
        assert both.call(Providers(a=Script(fp.Failure("no_verdict")))) == "b"
        assert both.call(str) == "a"


def test_a_week_long_outage_is_probed_ever_more_rarely(clock):
    spent = fp.Failure("quota_exhausted", resets_at=later(7 * 86_400))
    both, ask = failover(clock, "a", "b"), Providers(a=Script(spent))
    while clock.now < later(22 * 3600):
        both.call(ask)
        clock.advance(seconds=30)
    assert 88 < ask.calls["a"] < 130  # at the cap, there are 88 probes in that time


@pytest.mark.parametrize("failure", [AUTH, TIMEOUT, fp.Failure("model_unavailable")])
def test_a_loop_that_comes_back_when_told_always_gets_a_call_and_ends(clock, failure):
    one, ask = failover(clock, "a"), Script(*[failure] * 30, "done")
    while ask.calls < 30:
        calls, error = ask.calls, unavailable(one, ask)
        assert ask.calls > calls
        assert error.failure == failure
        assert clock.now < error.retry_at <= clock.now + timedelta(seconds=300)
        clock.now = error.retry_at
    assert one.call(ask) == "done"


@pytest.mark.parametrize(
    ("failure", "calls"),
    [
        (TOO_LARGE, 1),
        (OSError(errno.ENOSPC, ""), 1),
        (fp.Failure("malformed_call"), 2),
        (fp.Failure("no_verdict"), 4),
    ],
)
def test_there_is_no_time_to_come_back_if_waiting_cannot_help(clock, failure, calls):
    ask = Script(failure)
    error = unavailable(failover(clock, "a", "b"), ask)
    assert (error.retry_at, ask.calls) == (None, calls)
    assert fp.retry_delay(error) is False


def test_the_error_keeps_its_cause_shows_no_text_and_can_be_pickled(clock):
    cause = TimeoutError("PLANTED")
    assert unavailable(failover(clock, "a"), Script(cause)).__cause__ is cause
    error = unavailable(failover(clock, "a"), Script(fp.Failure(AUTH.kind, detail="PLANTED")))
    assert str(error).endswith("not_authenticated; try again at 2026-08-13T12:01:00Z")
    assert "PLANTED" not in repr(error)
    assert b"PLANTED" not in pickle.dumps(error)
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.failure, copy.retry_at) == (error.failure, error.retry_at)


def test_a_round_reads_it_as_its_failure_but_not_as_proof_that_nothing_happened(clock):
    ask = Script(TIMEOUT, fp.Failure("missing_capability", refused=True))
    result = fp.Round(["x"], ["p"]).run(lambda *_: failover(clock, "a").call(ask))
    assert result.unjudged == {"x": "missing_capability"}
    assert not result.standings["x"].refused


def test_a_short_delay_is_waited_unless_another_provider_is_free(clock):
    throttled = fp.Failure("rate_limited", resets_at=later(5))
    assert failover(clock, "a", "b").call(Providers(a=Script(throttled))) == "b"
    assert clock.now == later(0)
    assert failover(clock, "a").call(Script(throttled, "done")) == "done"
    assert later(5) <= clock.now <= later(5.5)


@pytest.mark.parametrize(
    "error", [KeyError(), StopIteration(), KeyboardInterrupt(), concurrent.futures.CancelledError()]
)
def test_a_bug_or_a_cancellation_passes_on_at_once_and_leaves_nothing_behind(clock, error):
    both = failover(clock, "a", "b")
    for _ in range(5):
        ask = Script(AUTH, error)  # so that it cuts a confirming attempt short
        with pytest.raises(type(error)):
            both.call(ask)
        assert ask.calls == 2
        assert both.call(str) == "a"


def test_a_coroutine_function_is_refused_by_the_blocking_call():
    with pytest.raises(TypeError, match="coroutine"):
        fp.Failover(["a"]).call(lambda _: asyncio.sleep(0))


@pytest.mark.parametrize("stored", [False, True])
def test_tasks_wait_for_one_probe(clock, store, stored):
    one = failover(clock, "a", breaker=fp.StoredBreaker(store, clock=clock) if stored else None)
    clock.now = unavailable(one, Script(AUTH)).retry_at
    order = []

    async def ask(provider):
        order.append("begin")
        for _ in range(50):
            await asyncio.sleep(0)
        order.append("end")
        return provider

    async def together():
        return await asyncio.gather(*(one.call_async(ask) for _ in range(10)))

    assert asyncio.run(together()) == ["a"] * 10
    assert order[:2] == ["begin", "end"]


def test_a_cancelled_task_holds_no_other_up(clock):
    one = failover(clock, "a")

    async def cancel_the_confirming_attempt():
        ask = Script(AUTH, asyncio.Future())
        first = asyncio.ensure_future(one.call_async(ask))
        while ask.calls < 2:
            await asyncio.sleep(0)
        second = asyncio.ensure_future(one.call_async(str))
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.wait_for(second, 60)

    assert asyncio.run(cancel_the_confirming_attempt()) == "a"


@pytest.mark.parametrize("failure", [AUTH, fp.Failure("rate_limited")])
def test_a_call_inside_a_probe_does_not_wait_for_it_for_ever(clock, failure):
    def on_event(event):
        if event.type == "wait":
            clock.advance(seconds=30)

    one = failover(clock, "a", policy=fp.FLEET.extend(probe_lease=0.001), on_event=on_event)
    clock.now = unavailable(one, Script(AUTH)).retry_at
    assert one.call(lambda _: one.call(str)) == "a"
    assert one.call(lambda _: one.call(Script(failure, "inner"))) == "inner"


def test_threads_share_it_and_no_lock_is_held_during_a_call(clock):
    both, together = failover(clock, "a", "b"), threading.Barrier(8, timeout=60)
    ask = Providers(a=Script(AUTH), b=together.wait)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(both.call, [ask] * 80))) == 80
    assert ask.calls["a"] <= 9


def test_processes_share_a_store_and_go_back_to_it_after_it_broke(clock, store):
    def worker():
        return failover(clock, "a", "b", breaker=fp.StoredBreaker(store, clock=clock))

    lasting, load, store.load = worker(), store.load, Script(OSError())
    assert lasting.call(str) == lasting.call(str) == "a"
    store.load = load
    clock.advance(seconds=60)
    worker().call(Providers(a=Script(AUTH)))
    assert lasting.call(str) == "b"


def test_each_call_is_a_round_to_a_hook_and_a_replay_log(cli, clock, tmp_path):
    events, log = [], fp.ReplayLog(tmp_path / "log")
    both = failover(clock, "a", "b", on_event=lambda event: (events.append(event), log(event)))
    both.call(Providers(a=Script(fp.Failure("model_unavailable"))))
    unavailable(both, Script(TOO_LARGE))
    assert [(event.type, event.outcome) for event in events] == [
        ("attempt", "retry"),
        ("move", ""),
        ("attempt", "done"),
        ("ending", "done"),
        ("attempt", "stop"),
        ("ending", "stop"),
    ]
    assert cli("replay", tmp_path / "log")[1].startswith("2 rounds: 1 published, 1 withheld")


def response(status, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return urllib.error.HTTPError("http://127.0.0.1/", status, "", headers, None)


@pytest.mark.parametrize(
    ("error", "delay"),
    [
        (response(429, retry_after="2"), 2.0),
        (response(503, retry_after="60"), 60.0),
        (response(429, retry_after="0"), True),
        (response(429), True),
        (response(500), True),
        (ConnectionError(), True),
        (TIMEOUT, True),
        (response(503, retry_after="61"), False),
        (response(500, x_should_retry="false"), False),
        (response(413, retry_after="2"), False),
        (response(401), False),
        (response(402), False),
        (KeyError(), False),
        (KeyboardInterrupt(), False),
        (concurrent.futures.CancelledError(), False),
    ],
)
def test_another_retry_library_is_told_whether_and_when(error, delay):
    told = fp.retry_delay(error)
    assert (type(told), told) == (type(delay), delay)


def test_it_is_told_to_wait_for_a_failovers_next_probe_however_long():
    now = datetime.now(timezone.utc)
    assert 800 < fp.retry_delay(fp.Unavailable(AUTH, now + timedelta(seconds=900))) <= 900
    assert fp.retry_delay(fp.Unavailable(AUTH, now)) is True
