"""Bring a store from format 1 to format 2.

1. The old board is moved inside a new header. From then on the older release refuses the store.
2. Its contents are copied to their own keys. No copy replaces a record that is already there.
3. The header drops the old board.

Any worker that finds step 3 undone repeats step 2, so a migration is safe to kill and to race.
The other records have kept their shape, and change format when they are next written.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from functools import partial

from attrs import evolve

from .._decisions.reports import Report
from .._model.errors import RecordError
from .._storage.clock import Clock
from .._storage.protocol import Store
from .._storage.purge import reserve_occurrences
from .blocker import Blocker, identity_in
from .board import Board, Header, shared_entry
from .cycle_log import CycleLog, CycleState
from .format_1 import OldBoard, OldCycle
from .journal import subject_key
from .records import Link, SubjectRecord, Tombstone


def migrate(
    store: Store, board: Board, clock: Clock, deadline: float, *, create: bool = False
) -> None:
    """Read the header, after any migration. A store that has none gets one only with `create`."""
    header = board.header.change(partial(_with_header, create=create))
    if not (isinstance(header, Header) and (old := header.migrating)):
        return
    reserve_occurrences(store, old.blockers.occurrences, deadline)
    unsent: dict[str, list[Report]] = {}
    for report in old.blockers.outbox:
        unsent.setdefault(identity_in(report.id), []).append(report)
    now = clock()
    for identity in {**unsent, **old.blockers.open}:
        blocker = _blocker(old, identity, unsent.get(identity, []), now)
        if _create(board, identity, blocker).open == blocker.report:
            _link(store, identity, blocker, deadline)
    for report in old.blockers.outbox:
        board.outbox.append(report.id)
    for cycle in old.cycles:
        _copy_cycle(CycleLog(store, cycle.name, clock, deadline), cycle, now)
    board.header.change(lambda h: evolve(h, migrating=None) if isinstance(h, Header) else h)


def _with_header(stored: Header | OldBoard, *, create: bool) -> Header | OldBoard:
    if isinstance(stored, Header) or (stored == OldBoard() and not create):
        return stored
    shared = {
        identity: shared_entry(report)
        for identity, report in stored.blockers.open.items()
        if report.scope in ("provider", "host")
    }
    return Header(shared, migrating=None if stored == OldBoard() else stored)


def _blocker(old: OldBoard, identity: str, unsent: list[Report], now: datetime) -> Blocker:
    open_ = old.blockers.open.get(identity)
    report = open_ or unsent[-1]
    return Blocker(
        occurrences=old.blockers.occurrences,
        report=report,
        cleared=None if open_ else now,
        subjects=(report.site.subject,),
        unsent=tuple(r if r.id == report.id else evolve(r, cleared=now) for r in unsent),
    )


def _create(board: Board, identity: str, blocker: Blocker) -> Blocker:
    return board.key(identity).change(lambda present: present if present.report else blocker)


def _link(store: Store, identity: str, blocker: Blocker, deadline: float) -> None:
    """Tell the subject of its blocker, so that its success clears it."""
    assert blocker.report
    site = blocker.report.site
    link = Link(identity, site.item, site.step, blocker.report.kind)

    def add(record: SubjectRecord | Tombstone) -> SubjectRecord | Tombstone:
        if isinstance(record, Tombstone) or record == SubjectRecord() or link in record.links:
            return record
        return evolve(record, links=(*record.links, link))

    with suppress(RecordError):  # a damaged subject must not stop the others
        subject_key(store, site.subject, deadline).change(add)


def _copy_cycle(log: CycleLog, old: OldCycle, now: datetime) -> None:
    if log.read().began:
        return
    for subject, owner in old.working.items():
        log.add_working(owner, subject)
    state = CycleState(
        began=now,
        providers=old.providers,
        health=old.health,
        workers=tuple(dict.fromkeys(old.working.values())),
        unfinished=old.unfinished,
    )
    log.change(lambda present: present if present.began else state)
