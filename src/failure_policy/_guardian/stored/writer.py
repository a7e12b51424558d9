"""Commit a subject's transitions to the store.

A transition is one write to the subject's record, which then says which blockers to raise or to
leave. The writer passes those on and strikes them off. After a crash, the subject's next commit
passes them on again, so no report is lost or gets a second id.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from attrs import evolve, field, frozen

from ..._decisions.reports import Site
from ..._model.errors import LeaseError, Misuse
from ..._model.redaction import excerpt, secret_values, secrets_in
from ..._model.values import plain
from ..._running.loop import Driver, Sleep
from ..._storage.codec import FORMAT, from_data, unwrap
from ..._storage.lists import StoredList
from ..._storage.protocol import Store, new_token
from ..._storage.records import DEADLINE, Record
from ...blockers._machine import Blocked, Moment
from ..rules import ending
from ..rules.change import Change, Context
from ..rules.record import Lease, SubjectRecord, Tombstone
from .board import Board
from .cycles import CycleBreaker, CycleLog

PREFIX = "subject/"
LEASE = timedelta(minutes=20)
_LONGEST_NAME = 1000

Stored = SubjectRecord | Tombstone
SubjectKey = Record[Stored]
Transition = Callable[[Context, SubjectRecord], Change]


class NotBegun(LeaseError):
    """No worker holds the subject: this one has not begun it, or has already ended it."""


def subject_key(store: Store, subject: str, deadline: float) -> SubjectKey:
    empty: Stored = SubjectRecord()
    return Record(store, PREFIX + subject, empty, read=_read_subject, deadline=deadline)


def _read_subject(data: object) -> Stored:
    format, stored_type, members = unwrap(data)
    if stored_type == "subject" and format < FORMAT:
        from ..formats.subjects import read_old_subject  # few stores need it

        return read_old_subject(members)
    return (
        from_data(Tombstone, data) if stored_type == "tombstone" else from_data(SubjectRecord, data)
    )


class Unfinished:
    """The subjects that may still owe something, each with when it is next due for a look."""

    def __init__(self, store: Store, deadline: float) -> None:
        self._list = StoredList(store, "unfinished", deadline)

    def add(self, subject: str, due: datetime) -> None:
        self._list.append(f"{due.isoformat()} {subject}")

    def entries(self) -> dict[str, tuple[str, str]]:
        """By entry, its time and its subject. Times in UTC sort as their spellings do."""
        return {entry: entry.partition(" ")[::2] for entry in self._list.read()}

    def discard(self, entries: set[str]) -> None:
        self._list.discard(entries)


@frozen(kw_only=True)
class SubjectWriter:
    """One worker's writes in one cycle."""

    store: Store
    deadline: float
    driver: Driver
    sleep: Sleep | None
    owner: str
    lease_length: timedelta
    secrets: tuple[str, ...] = field(repr=False)
    board: Board
    unfinished: Unfinished
    log: CycleLog
    breaker: CycleBreaker
    under_way: set[Site] = field(factory=set)

    @classmethod
    def open(
        cls,
        store: Store,
        driver: Driver,
        cycle: str,
        *,
        worker: str = "",
        lease: timedelta = LEASE,
        secrets: Iterable[str] = (),
        deadline: float = DEADLINE,
        sleep: Sleep | None = None,
    ) -> SubjectWriter:
        log = CycleLog(store, cycle, driver.clock, deadline)
        return cls(
            store=store,
            deadline=deadline,
            driver=driver,
            sleep=sleep,
            owner=log.owner(worker or new_token()),
            lease_length=lease,
            secrets=(*secret_values(secrets), *secrets_in(os.environ)),
            board=Board(store, deadline),
            unfinished=Unfinished(store, deadline),
            log=log,
            breaker=CycleBreaker(log, driver.policy, driver.clock),
        )

    def key(self, subject: str) -> SubjectKey:
        return subject_key(self.store, subject, self.deadline)

    def context(self, cycle: str = "") -> Context:
        policy, now = self.driver.policy, self.driver.clock()
        return Context(policy, cycle or self.log.id, now, self.secrets, self.under_way)

    def moment(self, context: Context) -> Moment:
        return Moment(context.now, context.cycle, context.policy.report_clearing)

    def new_lease(self, now: datetime) -> Lease:
        return Lease(self.owner, now + self.lease_length, renewed=now)

    def read(self, key: SubjectKey) -> SubjectRecord:
        return self._leased(key, key.read())

    def commit(self, key: SubjectKey, transition: Transition) -> Change:
        """Apply a transition and renew the lease, unless this worker does not hold it."""

        def fenced(context: Context, stored: Stored) -> Change:
            record = self._leased(key, stored)
            change = transition(evolve(context, cycle=record.cycle), record)
            if change.record == stored:
                return change
            return change._replace(record=evolve(change.record, lease=self.new_lease(context.now)))

        return self._commit(key, fenced)

    def commit_without_lease(self, key: SubjectKey, transition: Transition) -> Change:
        """For taking the lease, for the sweep, and for an operator's edits."""

        def unless_settled(context: Context, stored: Stored) -> Change:
            if isinstance(stored, Tombstone):
                raise NotBegun(f"record {key.key!r}: the subject has settled")
            return transition(context, stored)

        return self._commit(key, unless_settled)

    def watch(self, key: SubjectKey, record: SubjectRecord) -> None:
        """List a subject that is unfinished, so that it is not forgotten once nobody begins it."""
        context = self.context(record.cycle)
        due, listed = ending.next_review(context, record), record.watched_until
        if due and not (listed and context.now < listed <= due):
            self.unfinished.add(key.key.removeprefix(PREFIX), due)
            key.change(lambda s: s if isinstance(s, Tombstone) else evolve(s, watched_until=due))

    def renew(self, key: SubjectKey) -> None:
        self._change_lease(key, self.new_lease(self.driver.clock()))

    def release(self, key: SubjectKey) -> None:
        self._change_lease(key, None)

    def note_ending(self, subject: str, why: str) -> None:
        """Tell the cycle's log how a subject stands. `why` is empty if its work is complete."""
        self.log.change(lambda state: state.with_subject_ended(subject, why))

    def name(self, name: str) -> str:
        """Names are stored and shown as they are, so they are kept short and free of secrets."""
        name = plain(name)
        if len(name) > _LONGEST_NAME:
            raise Misuse(f"a name has at most {_LONGEST_NAME:,} characters")
        if any(secret in name for secret in self.secrets):
            raise Misuse("a name holds one of the secrets")
        return name

    def label(self, subject: str) -> str:
        """What to call a subject in a report, even if its name was refused."""
        try:
            return self.name(subject) or "(no name)"
        except Misuse:
            return excerpt(str(subject), self.secrets)

    def _change_lease(self, key: SubjectKey, lease: Lease | None) -> None:
        def apply(stored: Stored) -> Stored:
            if isinstance(stored, Tombstone) or not stored.lease:
                return stored
            return evolve(stored, lease=lease) if stored.lease.owner == self.owner else stored

        key.change(apply)

    def _commit(self, key: SubjectKey, transition: Callable[[Context, Stored], Change]) -> Change:
        context = self.context()

        def apply(stored: Stored) -> tuple[Stored, tuple[Change, tuple[Blocked, ...]]]:
            change = transition(context, stored)
            left_over = () if isinstance(stored, Tombstone) else stored.stops.to_block
            return change.record, (change, left_over)

        change, left_over = key.update(apply)
        record = change.record
        if record.lease and record.lease.owner == self.owner:
            context = evolve(context, cycle=record.cycle)
        if record.stops.to_block or record.stops.to_leave:
            self._pass_on(key, record, self.moment(context), left_over)
        if change.succeeded:
            self.board.succeeded(change.succeeded, self.moment(context), change.only_kind)
        return change

    def _pass_on(
        self, key: SubjectKey, record: SubjectRecord, moment: Moment, left_over: tuple[Blocked, ...]
    ) -> None:
        """`left_over` are the blockers that an earlier commit may already have passed on."""
        counted_in = record.stops.pass_on(
            lambda new: self.board.block(new, moment.cycle, after_crash=new in left_over),
            lambda identity: self.board.leave(identity, key.key.removeprefix(PREFIX), moment),
        )

        def strike_off(stored: Stored) -> Stored:
            if isinstance(stored, Tombstone):
                return stored
            return evolve(stored, stops=stored.stops.after_passing_on(record.stops, counted_in))

        key.change(strike_off)

    def _leased(self, key: SubjectKey, stored: Stored) -> SubjectRecord:
        lease = None if isinstance(stored, Tombstone) else stored.lease
        if isinstance(stored, SubjectRecord) and lease and lease.owner == self.owner:
            return stored
        if lease and lease.is_live(self.driver.clock()):
            raise LeaseError(f"record {key.key!r}: another worker holds the lease")
        raise NotBegun(f"record {key.key!r}: this worker does not hold the lease")
