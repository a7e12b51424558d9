"""Bring a store from format 1 to format 2.

1. The old board is moved inside a new header. From then on the older release refuses the store.
2. Its contents are copied to their own keys. No copy replaces a record that is already there.
3. The header drops the old board.

Any worker that finds step 3 undone repeats step 2, so a migration is safe to kill and to race.
The other records have kept their shape, and change format when they are next written.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial

from attrs import evolve

from .._decisions.reports import Report, Site
from .._model.errors import RecordError
from .._storage.clock import Clock
from .._storage.protocol import Store
from .._storage.purge import reserve_occurrences
from ..blockers import is_cleared_by
from .blocker import Blocker, identity_in
from .board import Board, Header, shared_entry
from .cycle_log import CycleLog, CycleState
from .format_1 import OldBoard, OldCycle
from .journal import Stored, subject_key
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
    for waiting in old.blockers.outbox:
        unsent.setdefault(identity_in(waiting.id), []).append(waiting)
    now, records = clock(), _known_subjects(store, old, deadline)
    for identity in {**unsent, **old.blockers.open}:
        report = old.blockers.open.get(identity)
        sites = _stopped_by(report, records) if report else []
        blocker = _blocker(old, report, sites, unsent.get(identity, []), now)
        stored = board.key(identity).change(partial(_unless_present, blocker))
        if report and stored.open == report:  # or a quicker worker has cleared it already
            for site in sites:
                link = Link(identity, site.item, site.step, report.kind, report.id)
                _link(store, site.subject, link, deadline)
    for waiting in old.blockers.outbox:
        board.outbox.append(waiting.id)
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


def _known_subjects(store: Store, old: OldBoard, deadline: float) -> dict[str, Stored]:
    """A store cannot list its subjects, but the board names those that were lately unfinished."""
    names = [report.site.subject for report in old.blockers.open.values()]
    names += [name for cycle in old.cycles for name in (*cycle.unfinished, *cycle.working)]
    records = {}
    for name in dict.fromkeys(names):
        with suppress(RecordError):  # a damaged subject must not stop the others
            records[name] = subject_key(store, name, deadline).read()
    return records


def _stopped_by(report: Report, records: Mapping[str, Stored]) -> list[Site]:
    """Format 1 noted only the first step that a blocker stopped."""
    sites = [] if isinstance(records.get(report.site.subject), Tombstone) else [report.site]
    for record in records.values() if report.scope in ("provider", "host") else ():
        steps = () if isinstance(record, Tombstone) else record.steps.values()
        sites += [s.site for s in steps if is_cleared_by(report, s.site, s.last.kind or "none")]
    return list(dict.fromkeys(sites))


def _blocker(
    old: OldBoard, open_: Report | None, sites: list[Site], unsent: list[Report], now: datetime
) -> Blocker:
    report = open_ or unsent[-1]
    return Blocker(
        occurrences=old.blockers.occurrences,
        report=report,
        cleared=None if sites else now,
        subjects=tuple(dict.fromkeys(site.subject for site in sites)),
        unsent=tuple(r if r.id == report.id else evolve(r, cleared=now) for r in unsent),
    )


def _unless_present(blocker: Blocker, present: Blocker) -> Blocker:
    return present if present.report else blocker


def _link(store: Store, subject: str, link: Link, deadline: float) -> None:
    """Tell the subject of its blocker, so that its success clears it."""

    def add(record: Stored) -> Stored:
        if isinstance(record, Tombstone) or record == SubjectRecord() or link in record.links:
            return record
        return evolve(record, links=(*record.links, link))

    with suppress(RecordError):
        subject_key(store, subject, deadline).change(add)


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
