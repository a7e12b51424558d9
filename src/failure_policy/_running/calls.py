"""What the drivers need around a caller's function: a clock, and a reading of what it raised."""

from __future__ import annotations

import os
import traceback
from collections.abc import Awaitable, Coroutine
from datetime import datetime
from typing import TypeVar

from .._classify.stages import classify
from .._model.errors import Misuse
from .._model.policy import REVIEW, Policy
from .._model.values import Failure
from .._readers.exceptions import is_recognised, read_exception
from .._storage.clock import utc_now

T = TypeVar("T")


def is_cancellation(error: BaseException) -> bool:
    # concurrent.futures makes its cancellation an ordinary Exception.
    return not isinstance(error, Exception) or type(error).__name__ == "CancelledError"


def require_sync(result: T) -> T:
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
        return Failure("invalid_configuration", rule="bug", is_bug=True, detail=str(error))
    # A driver cannot know whose code a process ran, so it reads no process's output.
    failure = classify(read_exception(error, trusted=False), now=now, policy=policy)
    if failure and (is_recognised(error) or failure.kind != "unknown_error"):
        return failure
    return Failure("unknown_error", rule="bug", is_bug=True, detail=describe(error))


def describe(error: BaseException) -> str:
    """An exception's type and where it was raised. Its message could quote a model."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if not frames:
        return type(error).__name__
    frame, line = frames[-1]
    return f"{type(error).__name__} at {os.path.basename(frame.f_code.co_filename)}:{line}"


def should_retry(exc: BaseException, *, policy: Policy = REVIEW) -> bool:
    """Whether an exception names no cause, so that another attempt could help.

    Give it to tenacity as ``retry=retry_if_exception(should_retry)``, or to stamina as
    ``on=should_retry``. A cancellation is never retried.
    """
    if is_cancellation(exc):
        return False
    failure = classify(read_exception(exc), now=utc_now(), policy=policy)
    return failure is not None and failure.retryable and not failure.kind.names_cause
