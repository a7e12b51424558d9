"""How often an item's code has been started. Nothing resets the count."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from attrs import field, frozen

from ._model.errors import Misuse
from ._model.values import plain

__all__ = ["Allowance", "AllowanceLedger", "Grant"]


@frozen(kw_only=True)
class Grant:
    """The answer to a request for an attempt. It is true only if ``granted``.

    :param repeat: The attempt id was charged by an earlier call, so this one charged nothing.
    """

    granted: bool
    used: int
    limit: int
    repeat: bool = False

    def __bool__(self) -> bool:
        return self.granted


@frozen
class Allowance:
    """The attempts charged to one item. Make the new value durable before you run the code."""

    _record_type = "allowance"
    _stored = "charges=_charges"

    _charges: Mapping[str, str] = field(factory=dict)  # attempt id -> the call that charged it

    @property
    def used(self) -> int:
        return len(self._charges)

    def consume(self, attempt_id: str, *, limit: int, call_id: str = "") -> tuple[Allowance, Grant]:
        """Charge one attempt, unless the limit is reached or the id was charged before.

        :param call_id: A random value that you pass again if you must redo this very call, having
            lost the reply to a write. The call then recognises its own charge.
        """
        if not isinstance(attempt_id, str) or not attempt_id:
            raise ValueError("attempt_id must be a string that names one start")
        attempt_id, limit = plain(attempt_id), checked_limit(limit)
        if attempt_id in self._charges:
            own = bool(call_id) and self._charges[attempt_id] == call_id
            return self, Grant(granted=own, repeat=not own, used=self.used, limit=limit)
        if self.used >= limit:
            return self, Grant(granted=False, used=self.used, limit=limit)
        charged = Allowance({**self._charges, attempt_id: call_id})
        return charged, Grant(granted=True, used=charged.used, limit=limit)


def checked_limit(limit: int) -> int:
    if type(limit) is not int or limit < 0:
        raise Misuse("limit must be a whole number, 0 or more")
    return limit


class AllowanceLedger(Protocol):
    """Counts the starts of each item's code. Implement it to keep the count elsewhere."""

    def consume(self, key: str, *, attempt_id: str, limit: int) -> Grant:
        """Durably charge one attempt, unless the limit is reached or the id was charged before."""

    def used(self, key: str) -> int:
        """How many attempts have been charged."""
