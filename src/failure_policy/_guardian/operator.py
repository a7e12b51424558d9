"""What an operator can see of a store, and change in it, with no cycle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypeVar

from attrs import Factory, define, evolve

from .._decisions.attempts import Answer
from .._decisions.gate import Failed, Passed
from .._decisions.reports import Report, Site
from .._model.errors import LeaseError, Misuse, RecordError
from .._model.policy import GUARDIAN, Policy
from .._model.redaction import escape
from .._running.events import Events
from .._running.loop import Driver
from .._storage import ledger
from .._storage.backends.memory import MemoryStore
from .._storage.breaker import StoredBreaker
from .._storage.clock import utc_now
from .._storage.protocol import Store
from .._storage.records import DEADLINE, clock_of
from .._storage.shipped import ShippedStore
from ..blockers._machine import identity_in
from ..breaker import Outage
from .formats.migration import open_current
from .rules import judging, paying, steps
from .rules.change import Change, Context
from .rules.outlook import Outlook, outlook
from .rules.record import CYCLE, INTERRUPTED, PENDING, SubjectRecord
from .stored import board, cycles
from .stored.cycles import CycleState
from .stored.writer import PREFIX as SUBJECTS
from .stored.writer import NotBegun, SubjectWriter, Transition

T = TypeVar("T")

OPERATOR = "(operator)"  # the name of the cycle, where an operator's command has none


class LiveSubject(NamedTuple):
    record: SubjectRecord
    outlook: Outlook

    def state(self, now: datetime) -> str:
        record, seen = self
        working = record.lease and record.lease.is_live(now)
        states = {
            "in doubt": seen.in_doubt and (record.ended or not working),
            "blocked": record.stops.current,
            "working": working,
            "interrupted": record.lease or seen.cause == INTERRUPTED,
            "pending": seen.exit_status and not seen.cause,
            "undecided": seen.verdict == "owed" and not seen.gate,
            "verdict owed": seen.verdict == "owed",
            "stopped": seen.cause,
        }
        return next((state for state, applies in states.items() if applies), "complete")


@define
class Overview:
    """A damaged record is listed, and hides no other."""

    now: datetime
    blockers: list[Report] = Factory(list)
    past_reports: list[Report] = Factory(list)
    unsent: int = 0
    outages: dict[str, Outage] = Factory(dict)
    subjects: dict[str, LiveSubject] = Factory(dict)
    allowances: dict[str, int] = Factory(dict)
    cycles: dict[str, CycleState] = Factory(dict)
    damaged: list[str] = Factory(list)

    def read(self, reader: Callable[[], T]) -> T | None:
        try:
            return reader()
        except RecordError as error:
            self.damaged.append(str(error))
            return None

    def each(self, names: Iterable[str], reader: Callable[[str], T]) -> Iterator[tuple[str, T]]:
        for name in names:
            if (value := self.read(partial(reader, name))) is not None:
                yield name, value


def overview(store: ShippedStore, *, all_allowances: bool = False) -> Overview:
    """It only reads, so a store in an earlier format is migrated in a copy."""
    seen = Overview(clock_of(store, utc_now)())
    header = seen.read(_writer(store).board.header.read)
    has_cycles = header != board.Header()
    if header and header.earlier:
        store = _migrated_copy(store, seen)
    writer = _writer(store)

    def under(prefix: str) -> list[str]:
        return [key.removeprefix(prefix) for key in store.keys(prefix)]

    for _, blocker in seen.each(under(board.PREFIX), lambda name: writer.board.key(name).read()):
        seen.unsent += len(blocker.unsent)
        if blocker.report:
            reports = seen.blockers if blocker.open else seen.past_reports
            reports.append(blocker.described(blocker.report))
    seen.blockers.sort(key=lambda report: report.since)
    seen.outages = seen.read(lambda: StoredBreaker(store).outages) or {}
    for name, record in seen.each(under(SUBJECTS), lambda name: writer.key(name).read()):
        if isinstance(record, SubjectRecord) and name != CYCLE:
            seen.subjects[name] = LiveSubject(record, outlook(GUARDIAN, record))
    live, allowances = set(map(escape, seen.subjects)), under(ledger.PREFIX)
    if has_cycles and not all_allowances:
        allowances = [name for name in allowances if name.partition("/")[0] in live]
    seen.allowances = dict(seen.each(allowances, ledger.StoredLedger(store).used))
    for _, some in seen.each(
        store.keys(cycles.PREFIX), lambda key: cycles.cycles_key(store, key, DEADLINE).read()
    ):
        seen.cycles.update(some.by_name)
    seen.cycles.pop(OPERATOR, None)
    return seen


def _migrated_copy(store: ShippedStore, seen: Overview) -> ShippedStore:
    copy = MemoryStore()
    for key in store.keys(""):
        try:
            if loaded := store.load(key):
                copy.swap(key, None, loaded[0])
        except RecordError as error:
            seen.damaged.append(f"record {key!r}: {error}")
    open_current(_writer(copy))
    return copy


class Operator:
    """Changes a store while its workers keep running."""

    def __init__(self, store: Store, policy: Policy = GUARDIAN) -> None:
        self._writer = _writer(store, policy)

    def resolve(self, site: Site, *, happened: bool) -> None:
        def resolve(context: Context, record: SubjectRecord) -> Change:
            running = record.step(site).is_running_in(record.cycle)
            if running and not happened and record.lease and record.lease.is_live(context.now):
                raise LeaseError("the step may still be running: wait for its worker to end")
            resolved = paying.resolve(context, record, site, happened=happened).record
            # What follows the step is still owed, even if no listing names the subject again.
            ended_by = resolved.ended_by or (PENDING if resolved.ended else "")
            return Change(evolve(resolved, ended_by=ended_by))

        self._edit(site.subject, resolve)

    def decide(self, site: Site, standing: Passed | Failed) -> Answer:
        """Judge an item by hand, whatever stopped its steps."""
        return self._edit(
            site.subject, partial(judging.decide_by_hand, site=site, standing=standing)
        )

    def redo(self, site: Site) -> bool:
        """Returns whether there was anything to do again."""
        return not self._edit(site.subject, partial(steps.redo, site=site))

    def dismiss(self, report_id: str) -> bool:
        """Returns whether the blocker was open."""
        open_current(self._writer)
        return self._writer.board.dismiss(identity_in(report_id), self._writer.driver.clock())

    def _edit(self, subject: str, transition: Transition) -> Answer:
        def in_its_last_cycle(context: Context, record: SubjectRecord) -> Change:
            return transition(evolve(context, cycle=record.cycle), record)

        key = self._writer.key(subject)
        if key.read() != SubjectRecord():
            open_current(self._writer)
            with suppress(NotBegun):
                return self._writer.commit_without_lease(key, in_its_last_cycle).answer
        raise Misuse("no live subject has that name: see status")


def _writer(store: Store, policy: Policy = GUARDIAN) -> SubjectWriter:
    driver = Driver(policy, clock_of(store, utc_now), Events(OPERATOR, None))
    return SubjectWriter.open(store, driver, OPERATOR)
