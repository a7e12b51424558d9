"""Hand each event to the caller's hook, and write the log from it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

from .._decisions.events import Event
from .._model.redaction import printable
from .calls import describe, require_sync

Hook = Callable[[Event], object]

_NAMES = ("subject", "item", "step", "provider")


def _with_every_field(record: logging.LogRecord) -> bool:
    """A format that names a field would otherwise lose the records that are not events."""
    for name in ("kind", *_NAMES):
        vars(record).setdefault(name, "")
    return True


logger = logging.getLogger("failure_policy")
logger.addHandler(logging.NullHandler())
logger.addFilter(_with_every_field)


class Events:
    """The events of one round or cycle."""

    def __init__(self, name: str, hook: Hook | None) -> None:
        self._name, self._hook = name, hook

    @property
    def all_wanted(self) -> bool:
        """Whether anyone would see the event of a healthy attempt."""
        return self._hook is not None or logger.isEnabledFor(logging.INFO)

    def emit(self, **facts: Any) -> None:
        event = Event(round=self._name, **facts)
        _log(event)
        try:
            if self._hook is not None:
                require_sync(self._hook(event))
        except Exception as error:
            logger.error("the event hook raised %s", describe(error))


def _log(event: Event) -> None:
    """The message has fixed vocabulary only. Names go in the record's fields."""
    failure = event.failure
    message = f"{event.type} {event.outcome}".strip() + (f": {failure.kind}" if failure else "")
    level = logging.INFO
    if failure and failure.is_bug and event.error:
        level, message = logging.ERROR, f"{message} (your code raised {describe(event.error)})"
    elif failure and event.type == "ending":
        level = logging.ERROR
    elif event.type == "stop" or event.outcome in ("stop", "in_doubt", "withheld", "aborted"):
        level = logging.WARNING
    if logger.isEnabledFor(level):
        fields = {name: printable(str(getattr(event, name))) for name in _NAMES}
        logger.log(level, message, extra={"kind": str(failure.kind) if failure else "", **fields})
