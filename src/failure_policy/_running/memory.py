"""One item's attempts on its providers, kept in memory: for a round, a Failover or a `run`."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from random import random
from typing import Any

from attrs import evolve

from .._decisions.attempts import (
    DONE,
    Action,
    Answer,
    Pending,
    Tries,
    Wait,
    after,
    before,
    is_items_own,
    wait_until,
)
from .._model.values import Failure
from ..breaker import Permit, turned_away
from .calls import is_local
from .loop import Driver, Paused, Run
from .providers import Providers

_UNTRIED = Tries()


class MemoryAttemptLog:
    """Gives each attempt to the first provider that can take it, and waits only if none can."""

    _call: tuple[Permit, int, Tries] | None = None  # the attempt that is out
    _is_final = False  # the last failure is one that no provider and no wait can mend

    def __init__(
        self,
        driver: Driver,
        providers: Providers,
        preferred: Iterable[str],
        *,
        one_attempt: bool = False,
    ) -> None:
        self._policy, self._clock, self._providers = driver.policy, driver.clock, providers
        self._tries = dict.fromkeys(preferred, _UNTRIED)
        self._one_attempt = one_attempt
        self._failure: Failure | None = None
        self._failures: dict[str, Failure] = {}  # the last on each provider

    def where(self) -> dict[str, str]:
        return {}

    def begin_attempt(self, waited_until: datetime | None) -> Run | Paused | Answer:
        providers, now = self._providers, self._clock()
        delayed: list[tuple[Wait, str]] = []
        busy = None
        with providers.lock:
            for name in () if providers.cancelled else providers.in_order(self._tries, now):
                provider, tries = providers.by_name[name], self._tries[name]
                if provider.demoted and (delayed or busy):
                    break  # waiting is better than a provider that has been failing
                if waited_until and provider.not_before == waited_until:
                    provider.not_before = None
                turn = before(self._policy, tries, now, not_before=provider.not_before)
                if isinstance(turn, Answer):
                    continue
                if isinstance(turn, Wait):
                    delayed.append((turn, name))
                elif provider.is_busy(tries.kind) and self._may_wait_for_others(now):
                    busy = busy or name
                elif isinstance(entry := providers.admit(name, now), Permit):
                    self._call = (entry, provider.begin_call(entry, tries.kind, now), turn)
                    return Run(name, now)
                elif not self._failure:
                    self._failure = turned_away(self._policy, entry)
            if delayed:
                wait, name = min(delayed)
                return Paused(name, wait)
            if busy is not None:
                return Paused(busy, providers.next_answer())
        return Answer(Action.STOP, self._failure)

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        assert self._call
        if isinstance(result, Failure):
            return self._record_failure(run, self._call, result, raised)
        permit, number, _ = self._call
        self._call = None
        with self._providers.lock:
            self._providers.end_call(permit, number, None, run.started, None)
            for name in self._failures:
                if name != run.provider:
                    self._providers.lost_an_item(name)
        self._failure = None
        return Answer(Action.PENDING) if isinstance(result, Pending) else DONE

    def drop_attempt(self, *, began: bool) -> None:
        """Forget the attempt that is out, if there is one, so that nothing waits for its answer."""
        if self._call:
            permit, number, _ = self._call
            self._call = None
            with self._providers.lock:
                self._providers.drop_call(permit, number, began=began)

    def worth_trying_later(self) -> dict[str, Failure | None]:
        """The providers that might take the item another time, each with how it last failed."""
        if self._failure is None or self._is_final:
            return {}
        return {name: self._failures.get(name) for name in self._tries}

    def _record_failure(
        self, run: Run, call: tuple[Permit, int, Tries], failure: Failure, raised: Exception | None
    ) -> Answer:
        permit, number, counted = call
        now, callers_own = self._clock(), self._is_callers_own(failure, raised)
        last_attempt = self._one_attempt or callers_own
        tries, answer = after(self._policy, counted, failure, last_attempt=last_attempt)
        not_before = wait_until(self._policy, failure, now, random())
        self._call, self._tries[run.provider] = None, tries
        # The provider is not to blame, so record it as a bug, which no breaker counts.
        recorded = evolve(failure, is_bug=True) if callers_own else failure
        with self._providers.lock:
            self._providers.end_call(permit, number, recorded, now, not_before)
        self._failure = self._failures[run.provider] = failure
        self._is_final = callers_own or is_items_own(failure.kind)
        if self._is_final or not self._policy.failover:
            self._tries = {run.provider: tries}
        if answer.action is Action.STOP and self._has_attempts_left():
            return Answer(Action.RETRY, failure)
        return answer

    def _is_callers_own(self, failure: Failure, raised: Exception | None) -> bool:
        return raised is not None and is_local(raised)

    def _may_wait_for_others(self, now: datetime) -> bool:
        return True

    def _has_attempts_left(self) -> bool:
        return any(tries.next is Action.RETRY for tries in self._tries.values())
