"""Allowances that hold across restarts and processes."""

from __future__ import annotations

from .._model.values import plain
from ..allowance import Allowance, Grant
from .protocol import Store, new_token
from .records import DEADLINE, Record

PREFIX = "allowance/"


class StoredLedger:
    """An :class:`AllowanceLedger` on any :class:`Store`.

    Its methods raise :class:`StateError` when they cannot be sure, and then grant nothing.

    :param deadline: Seconds to keep trying against other writers.
    """

    def __init__(self, store: Store, *, deadline: float = DEADLINE) -> None:
        self._store, self._deadline = store, deadline

    def consume(self, key: str, *, attempt_id: str, limit: int) -> Grant:
        """Call it when the sandbox is proven, just before the code starts. Run only if granted."""
        call_id = new_token()
        return self._record(key).update(
            lambda a: a.consume(attempt_id, limit=limit, call_id=call_id)
        )

    def used(self, key: str) -> int:
        """How many attempts have been charged."""
        return self._record(key).read().used

    def _record(self, key: str) -> Record[Allowance]:
        return Record(self._store, PREFIX + plain(key), Allowance(), deadline=self._deadline)
