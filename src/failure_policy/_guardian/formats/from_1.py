"""Copy what format 1's board held to keys of their own. No copy replaces a record that is there."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial

from attrs import evolve

from ..._decisions.reports import Report, Site
from ..._model.errors import RecordError
from ..._storage.purge import reserve_occurrences
from ...blockers._machine import Blocker, is_cleared_by, is_shared
from ...blockers._stops import Stop
from ..rules.record import SubjectRecord, Tombstone
from ..stored.board import shared_entry
from ..stored.cycles import CycleLog, CycleState
from ..stored.writer import Stored, SubjectKey, SubjectWriter
from .headers import OldBoard, OldCycle


def shared_blockers(old: OldBoard) -> dict[str, Report]:
    entries = old.blockers.entries(format=1)
    return {e.identity: shared_entry(e.open) for e in entries if e.open and is_shared(e.open)}


def copy_board(writer: SubjectWriter, old: OldBoard) -> None:
    reserve_occurrences(writer.store, old.blockers.occurrences, writer.deadline)
    now, records = writer.driver.clock(), _known_subjects(writer, old)
    for entry in old.blockers.entries(format=1):
        sites = _stopped_by(entry.open, records) if entry.open else []
        blocker = evolve(entry.as_blocker(sites, now), occurrences=old.blockers.occurrences)
        stored = writer.board.key(entry.identity).change(partial(_unless_present, blocker))
        if entry.open and stored.open == entry.open:  # or a quicker worker has cleared it already
            for site in sites:
                _add_stop(writer.key(site.subject), entry.stop_at(site, entry.open))
    for waiting in old.blockers.outbox:
        writer.board.outbox.append(waiting.id)
    for cycle in old.cycles:
        log = CycleLog(writer.store, cycle.name, writer.driver.clock, writer.deadline)
        _copy_cycle(log, cycle, now)


def _known_subjects(writer: SubjectWriter, old: OldBoard) -> dict[str, Stored]:
    """A store cannot list its subjects, but the board names those that were lately unfinished."""
    names = [report.site.subject for report in old.blockers.open.values()]
    names += [name for cycle in old.cycles for name in (*cycle.unfinished, *cycle.working)]
    records = {}
    for name in dict.fromkeys(names):
        with suppress(RecordError):  # a damaged subject must not stop the others
            records[name] = writer.key(name).read()
    return records


def _stopped_by(report: Report, records: Mapping[str, Stored]) -> list[Site]:
    """Format 1 noted only the first step that a blocker stopped."""
    sites = [] if isinstance(records.get(report.site.subject), Tombstone) else [report.site]
    for record in records.values():
        steps = () if isinstance(record, Tombstone) else record.steps.values()
        sites += [s.site for s in steps if is_cleared_by(report, s.site, s.last.kind or "none")]
    return list(dict.fromkeys(sites))


def _unless_present(blocker: Blocker, present: Blocker) -> Blocker:
    return present if present.report else blocker


def _add_stop(key: SubjectKey, stop: Stop) -> None:
    """Tell the subject of its blocker, so that its success clears it."""

    def add(record: Stored) -> Stored:
        if isinstance(record, Tombstone) or record == SubjectRecord():
            return record
        current = tuple(dict.fromkeys((*record.stops.current, stop)))
        return evolve(record, stops=evolve(record.stops, current=current))

    with suppress(RecordError):
        key.change(add)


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
