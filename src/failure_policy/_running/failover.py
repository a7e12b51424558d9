"""One call on whichever provider works: what a round's items share, made to last."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from datetime import datetime
from typing import Any, TypeVar

from attrs import evolve

from .._decisions.attempts import Answer, is_items_own
from .._model.policy import FLEET, Policy
from .._model.values import Failure
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock, checked_clock, utc_now
from .._storage.protocol import new_token
from ..breaker import Outage, Permit, blames_provider, next_probe
from .calls import Unavailable, require_sync
from .events import Events, Hook
from .flows import Flow, run_flow, run_flow_async, sleep_async
from .loop import Driver, Run, Sleep
from .memory import MemoryAttemptLog
from .process import ProcessResult
from .providers import Providers, policy_for, provider_names

T = TypeVar("T")

# As many as the breaker allows a provider whose failures it does count.
_USELESS_CALLS_BEFORE_DEMOTION = FLEET.unknown_after


class Failover:
    """Makes each call on the first provider that works, and remembers those that do not.

    Make one and keep it. Threads and tasks can share it.

    :param providers: In order of preference. A fallback model is one more provider.
    :param policy: By default the ``breaker``'s, or else ``FLEET``. One that never probes, such
        as ``REVIEW``, gets ``FLEET``'s ``probes`` and ``unknown_after``.
    :param breaker: A :class:`StoredBreaker` to share with other processes.
    :param clock: Returns the time, with a zone.
    :param sleep: Waits for that many seconds. Under asyncio it may be a coroutine function.
    :param on_event: Gets each :class:`Event`. What it raises is logged, and stops nothing.
    """

    def __init__(
        self,
        providers: Iterable[str],
        *,
        policy: Policy | None = None,
        breaker: StoredBreaker | None = None,
        clock: Clock = utc_now,
        sleep: Sleep | None = None,
        on_event: Hook | None = None,
    ) -> None:
        policy, clock = policy_for(policy, breaker, FLEET), checked_clock(clock)
        if not policy.probes:  # or a provider would stay down for as long as the program runs
            unknown_after = policy.unknown_after or FLEET.unknown_after
            policy = evolve(policy, probes=True, unknown_after=unknown_after)
        self._names = provider_names(providers)
        self._providers = _LastingProviders(self._names, policy, clock, breaker)
        self._driver = _Driver(policy, clock, Events("", on_event))
        self._sleep, self._on_event, self._uses_store = sleep, on_event, breaker is not None

    def call(self, function: Callable[[str], T | Failure]) -> T:
        """Return what ``function(provider)`` returns, on the first provider where it succeeds.

        :param function: It fails by raising, or by returning a :class:`Failure` or a failed
            :class:`ProcessResult`. An exception that no reader recognises is a bug, and passes on.
        :raises Unavailable: If no provider could take the call.
        """
        value: T = run_flow(self._attempts(function, self._sleep or time.sleep)).value()
        return value

    async def call_async(self, function: Callable[[str], Awaitable[T | Failure]]) -> T:
        """The same for a coroutine function."""
        flow = self._attempts(function, self._sleep or sleep_async)
        value: T = (await run_flow_async(flow, uses_store=self._uses_store)).value()
        return value

    def _attempts(self, function: Callable[[str], Any], sleep: Sleep) -> Flow[_CallLog]:
        driver, started, outcome = self._driver, None, "cancelled"
        if driver.events.all_wanted:  # to a hook, each call is a round of one item
            driver = _Driver(driver.policy, driver.clock, Events(new_token(), self._on_event))
            started = driver.clock()
        call = _CallLog(driver, self._providers, self._names)
        try:
            answer = yield from driver.drive(call, function, sleep)
            if answer.failure:
                call.give_up(answer.failure)
            outcome = "stop" if answer.failure else "done"
            return call
        except BaseException:
            call.drop_attempt(began=True)
            raise
        finally:
            if started:
                seconds = (driver.clock() - started).total_seconds()
                driver.events.emit(type="ending", at=started, seconds=seconds, outcome=outcome)


class _Driver(Driver):
    def read_result(self, returned: Any, raised: Exception | None) -> Any:
        if isinstance(returned, ProcessResult) and returned.failure:
            returned = returned.failure
        return super().read_result(returned, raised)


class _CallLog(MemoryAttemptLog):
    """The attempts of one call, and what the caller then gets."""

    _returned: Any = None
    _raised: Exception | None = None  # by the last attempt
    _error: Exception | None = None  # for the caller
    _first_held_up: datetime | None = None

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        self._returned, self._raised = require_sync(result), raised
        return super().end_attempt(run, result, raised)

    def give_up(self, failure: Failure) -> None:
        if self._raised and failure.is_bug:
            self._error = self._raised
            return
        with self._providers.lock:
            self._error = Unavailable(failure, self._providers.retry_at(self.worth_trying_later()))
        self._error.__cause__ = self._raised

    def value(self) -> Any:
        if self._error:
            raise self._error
        return self._returned

    def _is_callers_own(self, failure: Failure, raised: Exception | None) -> bool:
        return failure.is_bug or super()._is_callers_own(failure, raised)

    def _may_wait_for_others(self, now: datetime) -> bool:
        """Wait only so long: other calls may keep coming, or one may be waiting for this one."""
        self._first_held_up = self._first_held_up or now
        return _is_within(self._policy.max_wait, self._first_held_up, now)


class _LastingProviders(Providers):
    """A Failover has no end, so each demotion, lone call and lost store has a time limit."""

    def __init__(
        self, names: Iterable[str], policy: Policy, clock: Clock, shared: StoredBreaker | None
    ) -> None:
        super().__init__(names, policy, clock, shared)
        self._stored = shared
        self._store_lost_at: datetime | None = None
        self._useless_calls: Counter[str] = Counter()  # since each provider's last success
        self._demoted_at: dict[str, datetime] = {}
        self._timer: threading.Timer | None = None

    def in_order(self, preferred: Iterable[str], now: datetime) -> Iterable[str]:
        policy = self._policy
        for name, provider in self.by_name.items():
            began = provider.lone_call_began
            if began and not _is_within(policy.probe_lease, began, now):
                provider.lone_call_began = None
            if provider.demoted and not _is_within(
                policy.cooldown_max, self._demoted_at[name], now
            ):
                provider.demoted = 0
        if self._shared is not self._stored:
            self._store_lost_at = self._store_lost_at or now
            if not _is_within(policy.cooldown_named, self._store_lost_at, now):
                self._shared, self._store_lost_at = self._stored, None
        return super().in_order(preferred, now)

    def end_call(
        self,
        permit: Permit,
        number: int,
        failure: Failure | None,
        now: datetime,
        not_before: datetime | None,
    ) -> None:
        super().end_call(permit, number, failure, now, not_before)
        name = permit.provider
        if failure is None:
            self._useless_calls[name] = self.by_name[name].demoted = 0
        elif not (failure.is_bug or is_items_own(failure.kind) or blames_provider(failure)):
            self._useless_calls[name] += 1
            if self._useless_calls[name] >= _USELESS_CALLS_BEFORE_DEMOTION:
                self._demote(self.by_name[name])
                self._demoted_at[name] = now

    def lost_an_item(self, name: str) -> None:
        """Two lost items may be a week apart, so `end_call` counts failures in a row instead."""

    def next_answer(self) -> Future[None]:
        """Also completes after a lease, so that a call that never answers blocks nothing."""
        if not self._timer:
            self._timer = threading.Timer(self._policy.probe_lease, self._on_timer)
            self._timer.daemon = True
            self._timer.start()
        return super().next_answer()

    def _on_timer(self) -> None:
        with self.lock:
            self._timer = None
            self._wake()

    def _due(self, failure: Failure | None, outage: Outage | None) -> datetime | None:
        now = self._clock()
        if outage:
            return max(outage.until or now, now)
        if failure is None:
            return now
        return next_probe(self._policy, failure, now, now) if blames_provider(failure) else None


def _is_within(seconds: float, since: datetime, now: datetime) -> bool:
    """A clock that is put back prolongs nothing."""
    return abs((now - since).total_seconds()) < seconds
