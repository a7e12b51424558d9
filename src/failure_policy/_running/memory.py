"""The journal of a round or a `run`: one item's attempts, kept in memory, on its providers."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from random import random
from typing import Any

from .._decisions.attempts import (
    Action,
    Answer,
    Tries,
    Wait,
    after,
    before,
    is_items_own,
    wait_until,
)
from .._model.values import Failure
from ..breaker import Permit, turned_away
from .loop import Driver, Paused, Run
from .providers import Providers

_UNTRIED = Tries()


class MemoryJournal:
    """Gives each attempt to the first provider that can take it, and waits only if none can."""

    _call: tuple[Permit, int, Tries]  # the attempt that is out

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
            for name in () if providers.cancelled else providers.in_order(self._tries):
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
                elif provider.is_busy(tries.kind):
                    busy = busy or name
                elif permit := providers.admit(name, now):
                    self._call = (permit, provider.begin_call(permit, tries.kind), turn)
                    return Run(name, now)
                elif not self._failure and (outage := providers.outages().get(name)):
                    self._failure = turned_away(self._policy, outage)
            if delayed:
                wait, name = min(delayed)
                return Paused(name, wait)
            if busy is not None:
                return Paused(busy, providers.next_answer())
        return Answer(Action.STOP, self._failure)

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        permit, number, counted = self._call
        failure = result if isinstance(result, Failure) else None
        now = self._clock() if failure else run.started  # only a failure needs the exact time
        tries, answer = after(self._policy, counted, result, last_attempt=self._one_attempt)
        not_before = wait_until(self._policy, failure, now, random()) if failure else None
        self._tries[run.provider] = tries
        with self._providers.lock:
            self._providers.end_call(permit, number, failure, now, not_before)
            if self._failure and not failure:
                for name, other in self._tries.items():
                    if other.kind:
                        self._providers.lost_an_item(name)
        if not failure:
            return answer
        self._failure = self._failures[run.provider] = failure
        if is_items_own(failure.kind) or not self._policy.failover:
            self._tries = {run.provider: tries}
        if answer.action is Action.STOP and self._has_attempts_left():
            return Answer(Action.RETRY, failure)
        return answer

    def worth_trying_later(self) -> dict[str, Failure | None]:
        """The providers that might take the item another time, each with how it last failed."""
        if self._failure is None or is_items_own(self._failure.kind):
            return {}
        return {name: self._failures.get(name) for name in self._tries}

    def _has_attempts_left(self) -> bool:
        return any(tries.next is Action.RETRY for tries in self._tries.values())
