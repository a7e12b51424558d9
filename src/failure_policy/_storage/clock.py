"""Where the time comes from."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timezone

from .._model.values import utc

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(timezone.utc)


def checked_clock(clock: Clock) -> Clock:
    """A caller's clock, in UTC. One with no zone is refused now, before any call is paid for."""
    if clock is utc_now:
        return clock
    utc(clock())
    return lambda: utc(clock())
