"""What an exception from a caller's function means, and whether it is worth a retry."""

from __future__ import annotations

import errno
import os
import traceback
from collections.abc import Awaitable, Coroutine
from datetime import datetime
from typing import TypeVar

from attrs import evolve

from .._classify.stages import classify
from .._decisions.attempts import may_pass
from .._decisions.exits import retry_stamp
from .._model.errors import Misuse, StateError
from .._model.policy import REVIEW, Policy
from .._model.values import Failure, utc
from .._readers.exceptions import chain_of, is_recognised, read_exception
from .._storage.clock import utc_now
from .call_errors import is_exhaustion

T = TypeVar("T")


class Unavailable(Exception):
    """No provider could take a :class:`Failover`'s call. The message holds fixed words only.

    :param failure: The last failure or, if no call was made, why the first provider is down.
    :param retry_at: When a provider is next worth trying. None if waiting would not help, as when
        the request is too large.
    """

    def __init__(self, failure: Failure, retry_at: datetime | None) -> None:
        self.failure, self.retry_at = failure, None if retry_at is None else utc(retry_at)
        when = f"; try again at {retry_stamp(retry_at)}" if retry_at else ""
        super().__init__(f"no provider could take the call: {failure.kind}{when}")

    def __reduce__(self) -> tuple[type[Unavailable], tuple[Failure, datetime | None]]:
        # A task queue stores what it pickles, and the detail is not redacted.
        return type(self), (evolve(self.failure, detail=""), self.retry_at)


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
    if isinstance(error, Unavailable):  # an attempt before its last may have taken effect
        return evolve(error.failure, refused=False)
    # A driver cannot know whose code a process ran, so it reads no process's output.
    failure = classify(read_exception(error, trusted=False), now=now, policy=policy)
    if failure and (is_recognised(error) or failure.kind != "unknown_error"):
        return failure
    return Failure("unknown_error", rule="bug", is_bug=True, detail=describe(error))


def is_local(error: Exception) -> bool:
    """Whether this machine's disk, memory or database failed the caller's own function.

    That may have happened after the answer was paid for, and no other provider would do better.
    """
    return any(map(_is_local, chain_of(error, with_context=True)))


def _is_local(error: BaseException) -> bool:
    if isinstance(error, PermissionError):  # for a file: a connection or a program is a provider's
        frames = traceback.walk_tb(error.__traceback__)
        modules = {frame.f_globals.get("__name__") for frame, _ in frames}
        return error.filename is not None and "subprocess" not in modules
    if type(error) is OSError:  # its subclasses are for the network, and for wrong paths
        return is_exhaustion(error) or error.errno in (errno.EROFS, errno.EIO)
    return isinstance(error, (MemoryError, StateError)) or type(error).__module__ == "sqlite3"


def describe(error: BaseException) -> str:
    """An exception's type and where it was raised. Its message could quote a model."""
    frames = list(traceback.walk_tb(error.__traceback__))
    if not frames:
        return type(error).__name__
    frame, line = frames[-1]
    return f"{type(error).__name__} at {os.path.basename(frame.f_code.co_filename)}:{line}"


def retry_delay(error: BaseException | Failure, *, policy: Policy = REVIEW) -> bool | float:
    """Tell another retry library whether to try again, and when.

    The answer is False for no, True for its own back-off, or the seconds to wait. A stated delay
    above the policy's ``max_wait`` is False, and so is a cancellation or a bug in your code. For
    :class:`Unavailable` it is the time left until ``retry_at``, however long.
    """
    now = utc_now()
    if isinstance(error, Unavailable):
        if error.retry_at is None:
            return False
        return (error.retry_at - now).total_seconds() if now < error.retry_at else True
    if isinstance(error, Failure):
        failure = error
    elif isinstance(error, Exception) and not is_cancellation(error):
        failure = failure_from(error, policy, now)
    else:
        return False
    kind = failure.kind
    if failure.is_bug or not failure.retryable or not (may_pass(failure) or kind.provider_down):
        return False
    if failure.resets_at and (left := (failure.resets_at - now).total_seconds()) > 0:
        return left if left <= policy.max_wait else False
    return kind == "rate_limited" or may_pass(failure)


def should_retry(exc: BaseException, *, policy: Policy = REVIEW) -> bool:
    """Whether an exception names no cause, so that another attempt at once could help.

    A retry library can also wait for a rate limit, so give it :func:`retry_delay`.
    """
    if is_cancellation(exc):
        return False
    failure = classify(read_exception(exc), now=utc_now(), policy=policy)
    return failure is not None and failure.retryable and may_pass(failure)
