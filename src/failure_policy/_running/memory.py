"""The journal of a round or a `run`: attempts kept in memory, on a choice of providers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from .._decisions.attempts import Action, Answer, Result, Tries, after, before
from .._decisions.breaker import Breaker, Outage, Permit, turned_away
from .._model.policy import Policy
from .._model.values import Failure
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock
from .calls import failure_from
from .loop import Run


class LocalBreaker:
    """A breaker that threads share, with the methods of a stored one."""

    def __init__(self, policy: Policy, clock: Clock) -> None:
        self._breaker, self._clock, self._lock = Breaker(policy), clock, threading.Lock()

    def admit(self, provider: str) -> Permit | None:
        with self._lock:
            self._breaker, permit = self._breaker.admit(provider, self._clock())
        return permit

    def record(self, permit: Permit, failure: Failure | None) -> None:
        with self._lock:
            self._breaker = self._breaker.record(permit, failure, self._clock())

    @property
    def outages(self) -> dict[str, Outage]:
        return self._breaker.outages


class MemoryJournal:
    """The attempts on one item, with its providers in order of preference."""

    def __init__(
        self,
        policy: Policy,
        providers: Sequence[str],
        breaker: LocalBreaker | StoredBreaker,
        clock: Clock,
        keep: Callable[[Run, Result, Exception | None], None] = lambda *_: None,
        *,
        one_attempt: bool = False,
    ) -> None:
        self._policy, self._breaker, self._clock = policy, breaker, clock
        self._tries = dict.fromkeys(providers, Tries())
        self._keep, self._one_attempt = keep, one_attempt
        self._permit: Permit | None = None
        self._failure: Failure | None = None

    def begin_attempt(self) -> Run | Answer:
        for provider, tries in self._tries.items():
            counted = before(self._policy, tries)
            if isinstance(counted, Tries):
                if permit := self._breaker.admit(provider):
                    self._permit, self._tries[provider] = permit, counted
                    return Run(provider, self._clock())
                if outage := self._breaker.outages.get(provider):
                    self._failure = self._failure or turned_away(self._policy, outage)
            if tries.attempts and not self._policy.failover:
                break
        return Answer(Action.STOP, self._failure)

    def end_attempt(self, run: Run, returned: Any, raised: Exception | None) -> Answer:
        result = failure_from(raised, self._policy, self._clock()) if raised else returned
        self._keep(run, result, raised)
        self._tries[run.provider], answer = after(
            self._policy, self._tries[run.provider], result, last_attempt=self._one_attempt
        )
        self._failure = answer.failure
        assert self._permit
        self._breaker.record(self._permit, answer.failure)
        if answer.action is Action.STOP and answer.failure:
            down = answer.failure.kind.provider_down or run.provider in self._breaker.outages
            return Answer(Action.RETRY) if down else answer
        return answer
