"""What the drivers need around a caller's function: a clock, and a reading of what it raised."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Coroutine
from datetime import datetime
from typing import TypeVar

from .._classify.stages import classify
from .._decisions.breaker import Breaker, Outage, Permit
from .._model.errors import Misuse
from .._model.policy import REVIEW, Policy
from .._model.values import Failure
from .._readers.exceptions import read_exception
from .._storage.clock import Clock, utc_now

T = TypeVar("T")


def is_cancellation(error: BaseException) -> bool:
    # concurrent.futures makes its cancellation an ordinary Exception.
    return not isinstance(error, Exception) or type(error).__name__ == "CancelledError"


def blocking(result: T) -> T:
    """What a caller's function returned, unless it is work that nothing here would await."""
    if isinstance(result, Awaitable):
        if isinstance(result, Coroutine):
            result.close()
        raise Misuse("this takes a blocking function, not a coroutine function")
    return result


def failure_from(error: Exception, policy: Policy, now: datetime) -> Failure:
    """Read what a caller's function raised, or raise it again if it is a cancellation."""
    if is_cancellation(error):
        raise error
    if isinstance(error, Misuse):
        return Failure("invalid_configuration", rule="misuse", detail=str(error))
    # A driver cannot know whose code a process ran, so it reads no process's output.
    failure = classify(read_exception(error, trusted=False), now=now, policy=policy)
    return failure or Failure("unknown_error")


def should_retry(exc: BaseException, *, policy: Policy = REVIEW) -> bool:
    """Whether an exception names no cause, so that another attempt could help.

    Give it to tenacity as ``retry=retry_if_exception(should_retry)``, or to stamina as
    ``on=should_retry``. A cancellation is never retried.
    """
    if is_cancellation(exc):
        return False
    failure = classify(read_exception(exc), now=utc_now(), policy=policy)
    return failure is not None and not failure.kind.names_cause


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

    def status(self, provider: str) -> Outage | None:
        return self._breaker.status(provider)
