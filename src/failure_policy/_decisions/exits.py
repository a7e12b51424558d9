"""What a driver is told: an exit status and a last line."""

from __future__ import annotations

from datetime import MAXYEAR, datetime, timedelta, timezone
from enum import IntEnum

from .attempts import Action


class ExitStatus(IntEnum):
    """How a round or cycle ended. 1 and 2 stay for crashes and usage errors."""

    OK = 0  #: The work completed.
    ALL_DOWN = 3  #: Every provider is down.
    BLOCKED = 4  #: Something is blocked or withheld.
    PENDING = 75  #: Nothing is wrong, but something has yet to settle.

    def __str__(self) -> str:
        return str(self.value)

    @classmethod
    def of(
        cls, *, all_down: bool = False, blocked: bool = False, pending: bool = False
    ) -> ExitStatus:
        """The status that takes precedence."""
        if all_down:
            return cls.ALL_DOWN
        return cls.BLOCKED if blocked else cls.PENDING if pending else cls.OK


def status_of(action: Action) -> ExitStatus:
    """The exit status for one step's answer."""
    unfinished = action not in (Action.RUN, Action.DONE)
    return ExitStatus.of(blocked=unfinished and action is not Action.PENDING, pending=unfinished)


def stamp(when: datetime) -> str:
    return f"{when.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def retry_stamp(when: datetime | None) -> str | None:
    """A time to come back at. It is rounded up, so that nobody comes back too early."""
    if when and when.microsecond and when.year < MAXYEAR:
        when += timedelta(seconds=1)
    return stamp(when) if when else None
