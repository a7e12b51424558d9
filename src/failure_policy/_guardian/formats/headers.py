"""What the key `board` held in formats 1 and 2."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import field, frozen

from ..._decisions.reports import Report
from ..._model.errors import RecordError
from ..._storage.codec import reading, structure, unwrap
from ..._storage.old_blockers import OldBlockers
from ...breaker import Health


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
    """Format 1 kept all blockers, the outbox and the recent cycles in one record."""

    _stored = "blockers cycles"

    blockers: OldBlockers
    cycles: tuple[OldCycle, ...]


@frozen
class OldHeader:
    """Format 2. It holds format 1's board for as long as that is being migrated."""

    _stored = "shared migrating=board?"

    shared: Mapping[str, Report] = field(factory=dict)
    board: OldBoard | None = None


def read_header(data: object) -> OldHeader:
    _, stored_type, members = unwrap(data)
    if stored_type not in ("board", "header"):
        raise RecordError("it is not of the type 'header'")
    with reading("header"):
        if stored_type == "board":
            return OldHeader(board=structure(members, OldBoard))
        return structure(members, OldHeader)


def check_header(data: object) -> object:
    """Damage is found before anything is written."""
    read_header(data)
    return data
