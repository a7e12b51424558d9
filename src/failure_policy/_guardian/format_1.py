"""Format 1 kept all blockers, the outbox and the recent cycles in one record."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from ..blockers import Blockers
from ..breaker import Health


@frozen
class OldCycle:
    _stored = "name providers health working unfinished"

    name: str
    providers: tuple[str, ...]
    health: Mapping[str, Health]
    working: Mapping[str, str]  # subject -> the worker that began it
    unfinished: Mapping[str, str]  # subject -> why


@frozen
class OldBoard:
    _record_type = "board"
    _stored = "blockers cycles courier=outbox_lease"

    blockers: Blockers = field(factory=Blockers)
    cycles: tuple[OldCycle, ...] = ()
    outbox_lease: Any = None
