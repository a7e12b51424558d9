"""What the items of one round, or the calls of one Failover, know about their providers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from datetime import datetime, timedelta, timezone
from typing import Protocol, TypeVar

from attrs import define, evolve

from .._decisions.attempts import is_items_own
from .._model.errors import Misuse, StateError
from .._model.policy import Policy
from .._model.values import Failure, plain, strings
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock
from ..breaker import Breaker, Outage, Permit
from .events import logger

T = TypeVar("T")

# A provider that caps concurrent calls fails the extra ones like this.
_TOO_MANY_CALLS = ("rate_limited", "overloaded")
# Two items take at most four calls, and one item's bad luck moves nothing.
_ITEMS_LOST_BEFORE_DEMOTION = 2
_ANY_TIME = datetime.min.replace(tzinfo=timezone.utc)


class SharedBreaker(Protocol):
    """A breaker that several callers use, such as a stored one."""

    def admit(self, provider: str) -> Permit | None: ...
    def record(self, permit: Permit | None, failure: Failure | None) -> None: ...
    @property
    def outages(self) -> dict[str, Outage]: ...


def provider_names(providers: Iterable[str]) -> tuple[str, ...]:
    """A caller's providers, in order, each once."""
    if not (names := tuple(dict.fromkeys(map(plain, strings(providers))))):
        raise ValueError("name at least one provider")
    return names


def policy_for(policy: Policy | None, breaker: StoredBreaker | None, default: Policy) -> Policy:
    """The caller's policy, or else that of the caller's breaker."""
    if not isinstance(breaker, (StoredBreaker, type(None))):
        raise Misuse("breaker= takes a StoredBreaker; leave it out to keep one in memory")
    return policy or (breaker.policy if breaker else default)


@define
class Provider:
    """One provider's state, beyond what the breaker holds."""

    running: int = 0
    calls: int = 0  # begun so far; each call is known by its number
    lone_call: int = 0  # the last call that ran with no other starting
    lone_call_began: datetime | None = None  # while it is out
    to_confirm: str = ""  # a kind that one call must now confirm
    last_kind: str = ""  # of the last call that ended, if it failed
    not_before: datetime | None = None
    items_lost: int = 0  # that it failed, and another provider then judged
    demoted: int = 0  # 0, or its place at the back of the line

    def is_busy(self, last_kind: str) -> bool:
        """Whether an item must wait for other calls to answer. `last_kind` is its last failure."""
        capped = last_kind in _TOO_MANY_CALLS or self.to_confirm in _TOO_MANY_CALLS
        return self.lone_call_began is not None or (capped and self.running > 0)

    def begin_call(self, permit: Permit, last_kind: str, now: datetime) -> int:
        self.running += 1
        self.calls += 1
        if permit.probe or self.to_confirm or last_kind in _TOO_MANY_CALLS:
            self.lone_call, self.lone_call_began = self.calls, now
        return self.calls

    def end_call(self, number: int, failure: Failure | None) -> None:
        self.running -= 1
        if number == self.lone_call:
            self.lone_call_began, self.to_confirm = None, ""
        # One overload is common. More may be a cap, which must not trip a lasting breaker.
        capped = failure and failure.kind in _TOO_MANY_CALLS and self.last_kind in _TOO_MANY_CALLS
        self.last_kind = failure.kind if failure else ""
        # The lone call's result counts in place of those of the calls that began before it.
        if failure and (failure.kind.provider_down or capped) and number >= self.lone_call:
            self.to_confirm = failure.kind


class Providers:
    """Each provider's state, and the breaker. Hold `lock` while you use them."""

    def __init__(
        self, names: Iterable[str], policy: Policy, clock: Clock, shared: SharedBreaker | None
    ) -> None:
        self.by_name = {name: Provider() for name in names}
        self.lock = threading.Lock()
        self.cancelled, self.store_error = False, ""
        self._policy, self._clock = policy, clock
        self._shared, self._own = shared, Breaker(policy)
        self._waiting: list[Future[None]] = []
        self._demotions = 0

    def in_order(self, preferred: Iterable[str], now: datetime) -> Iterable[str]:
        if not self._demotions:
            return preferred
        return sorted(preferred, key=lambda name: self.by_name[name].demoted)

    def admit(self, name: str, now: datetime) -> Permit | Outage:
        """A permit, or why there is none. Another worker may end an outage between two reads."""
        while not (answer := self._permit(name, now) or self.outages().get(name)):
            pass
        return answer

    def _permit(self, name: str, now: datetime) -> Permit | None:
        if self._shared:
            permit = self._ask_shared(lambda shared: shared.admit(name))
            if self._shared:
                return permit
        self._own, permit = self._own.admit(name, now)
        return permit

    def outages(self) -> dict[str, Outage]:
        shared = self._ask_shared(lambda shared: shared.outages)
        outages = self._own.outages if shared is None else shared
        return {name: outages[name] for name in self.by_name if name in outages}

    def end_call(
        self,
        permit: Permit,
        number: int,
        failure: Failure | None,
        now: datetime,
        not_before: datetime | None,
    ) -> None:
        self._own = self._own.record(permit, failure, now)
        if self._shared:
            self._ask_shared(lambda shared: shared.record(permit, failure))
        provider = self.by_name[permit.provider]
        provider.end_call(number, failure)
        if failure and permit.probe and (failure.is_bug or is_items_own(failure.kind)):
            # The probe showed nothing about the provider, so wait for the next one.
            if self._policy.probe_lease <= self._policy.max_wait:
                provider.not_before = now + timedelta(seconds=self._policy.probe_lease)
        elif failure and permit.provider in self.outages():
            provider.not_before = None
        elif not_before:
            provider.not_before = max(not_before, provider.not_before or not_before)
        if self._waiting:
            self._wake()

    def drop_call(self, permit: Permit, number: int, *, began: bool) -> None:
        """Forget a call that will never answer."""
        provider = self.by_name[permit.provider]
        provider.running -= 1
        if number == provider.lone_call:
            provider.lone_call_began = None
        if permit.probe and not began:
            # The breaker makes a probe due at once on this, so another worker can have it.
            self._ask_shared(lambda shared: shared.record(evolve(permit, probe=False), None))
        self._wake()

    def retry_at(self, failures: Mapping[str, Failure | None]) -> datetime | None:
        """When the first of these providers is worth trying again, given how each last failed.

        None if no such time is known, or if one of them is as likely to work now as later.
        """
        outages = self.outages()
        times = (self._due(failure, outages.get(name)) for name, failure in failures.items())
        earliest = min(filter(None, times), default=_ANY_TIME)
        return None if earliest is _ANY_TIME else earliest

    def _due(self, failure: Failure | None, outage: Outage | None) -> datetime | None:
        """When one provider is worth trying again. None if waiting is not known to help."""
        if outage:
            return outage.until if self._shared else outage.resets_at
        if failure and (failure.resets_at or failure.kind.names_cause):
            return failure.resets_at
        return _ANY_TIME

    def lost_an_item(self, name: str) -> None:
        provider = self.by_name[name]
        provider.items_lost += 1
        if provider.items_lost % _ITEMS_LOST_BEFORE_DEMOTION == 0:
            self._demote(provider)

    def _demote(self, provider: Provider) -> None:
        provider.demoted = self._demotions = self._demotions + 1

    def next_answer(self) -> Future[None]:
        """Completes when any call that is out has answered."""
        answered: Future[None] = Future()
        answered.set_running_or_notify_cancel()  # so that only `_wake` can end it
        self._waiting.append(answered)
        return answered

    def cancel(self) -> None:
        """Start no more attempts, and end every wait for an answer."""
        with self.lock:
            self.cancelled = True
            self._wake()

    def resume(self) -> None:
        """Forget the calls that a cancellation cut short."""
        self.cancelled = False
        for provider in self.by_name.values():
            provider.running, provider.lone_call_began = 0, None

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        for answered in waiting:
            answered.set_result(None)

    def _ask_shared(self, ask: Callable[[SharedBreaker], T]) -> T | None:
        """A store that breaks must not cost the verdicts, so go on without it."""
        try:
            return ask(self._shared) if self._shared else None
        except StateError as error:
            logger.error("the shared breaker failed, so one in memory is used: %s", error)
            self._shared, self.store_error = None, str(error)
            return None
