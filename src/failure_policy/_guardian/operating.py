"""What an operator can see of a store, and change in it, with no cycle."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TypeVar
from urllib.parse import unquote

from attrs import Factory, define

from .._decisions.attempts import Action
from .._decisions.reports import Report, Site
from .._model.errors import LeaseError, Misuse, RecordError
from .._storage import ledger
from .._storage.backends.memory import MemoryStore
from .._storage.breaker import StoredBreaker
from .._storage.clock import utc_now
from .._storage.records import DEADLINE, Record, clock_of
from .._storage.shipped import ShippedStore
from ..breaker import Outage
from . import board, cycle_log, journal
from .blocker import Blocker, identity_in
from .cycle import Cycle
from .cycle_log import Cycles, CycleState
from .cycle_step import CYCLE
from .format_1 import OldBoard
from .journal import NotBegun, Transition, subject_key
from .migration import migrate
from .records import SubjectRecord
from .transitions import Change, Rules

T = TypeVar("T")

OPERATOR = "(operator)"  # the name of the cycle, where an operator's command has none


@define
class Overview:
    """A damaged record is listed, and hides no other."""

    now: datetime
    blockers: list[Report] = Factory(list)
    past_reports: list[Report] = Factory(list)
    unsent: int = 0
    outages: dict[str, Outage] = Factory(dict)
    subjects: dict[str, SubjectRecord] = Factory(dict)
    allowances: dict[str, int] = Factory(dict)
    cycles: dict[str, CycleState] = Factory(dict)
    damaged: list[str] = Factory(list)


def overview(store: ShippedStore, *, all_allowances: bool = False) -> Overview:
    """It only reads, so a store in format 1 is migrated in a copy."""
    seen = Overview(clock_of(store, utc_now)())

    def read(reader: Callable[[], T]) -> T | None:
        try:
            return reader()
        except RecordError as error:
            seen.damaged.append(str(error))
            return None

    def each(prefix: str, reader: Callable[[str], T]) -> Iterator[tuple[str, T]]:
        for name in (key.removeprefix(prefix) for key in store.keys(prefix)):
            if (value := read(partial(reader, name))) is not None:
                yield name, value

    header = read(board.header_key(store, DEADLINE).read)
    has_cycles = header != OldBoard()
    if header and has_cycles and (isinstance(header, OldBoard) or header.migrating):
        store = _migrated_copy(store, seen)
    blockers = board.Board(store, DEADLINE)
    for _, blocker in each(board.PREFIX, lambda identity: blockers.key(identity).read()):
        _add_blocker(seen, blocker)
    seen.outages = read(lambda: StoredBreaker(store).outages) or {}
    for name, record in each(
        journal.PREFIX, lambda name: subject_key(store, name, DEADLINE).read()
    ):
        if isinstance(record, SubjectRecord) and name != CYCLE:
            seen.subjects[name] = record
    for name, used in each(ledger.PREFIX, ledger.StoredLedger(store).used):
        is_live = unquote(name.partition("/")[0]) in seen.subjects
        if is_live or all_allowances or not has_cycles:
            seen.allowances[name] = used
    for _, cycles in each(cycle_log.PREFIX, partial(_cycles, store)):
        seen.cycles.update(cycles.by_name)
    seen.cycles.pop(OPERATOR, None)
    seen.blockers.sort(key=lambda report: report.since)
    return seen


def _add_blocker(seen: Overview, blocker: Blocker) -> None:
    seen.unsent += len(blocker.unsent)
    if blocker.report:
        reports = seen.blockers if blocker.open else seen.past_reports
        reports.append(blocker.described(blocker.report))


def _cycles(store: ShippedStore, name: str) -> Cycles:
    return Record(store, cycle_log.PREFIX + name, Cycles()).read()


def _migrated_copy(store: ShippedStore, seen: Overview) -> ShippedStore:
    copy = MemoryStore()
    for key in store.keys(""):
        try:
            if loaded := store.load(key):
                copy.swap(key, None, loaded[0])
        except RecordError as error:
            seen.damaged.append(f"record {key!r}: {error}")
    migrate(copy, board.Board(copy, DEADLINE), lambda: seen.now, DEADLINE)
    return copy


def resolve(cycle: Cycle, site: Site, *, happened: bool) -> None:
    def transition(rules: Rules, record: SubjectRecord) -> Change:
        step, lease = record.step(site), record.lease
        running = step.last.next is Action.RUN and step.last.cycle == record.cycle
        if running and not happened and lease and lease.is_live(rules.now):
            raise LeaseError("the step may still be running: wait for its worker's lease to lapse")
        return rules.resolve(record, site, happened=happened)

    _edit(cycle, site.subject, transition)


def redo(cycle: Cycle, site: Site) -> bool:
    """Returns whether there was anything to do again."""
    return not _edit(cycle, site.subject, partial(Rules.redo, site=site)).answer


def dismiss(cycle: Cycle, report_id: str) -> bool:
    """Returns whether the blocker was open."""
    cycle._open_store()
    return cycle._journal.board.dismiss(identity_in(report_id), cycle._journal.driver.clock())


def _edit(cycle: Cycle, subject: str, transition: Transition) -> Change:
    key = cycle._leases.key(subject)
    if key.read() != SubjectRecord():
        cycle._open_store()
        with suppress(NotBegun):
            return cycle._journal.commit_without_lease(key, transition)
    raise Misuse("no live subject has that name: see status")
