"""Take a subject for a worker, give it up, and keep the cycle's log true on every path."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

from attrs import evolve

from ..._decisions.reports import Site, identity_of
from ..._model.errors import LeaseError, Misuse, RecordError, StateError, StoreError
from ..._model.values import Failure
from ..._storage.shipped import ShippedStore
from ...blockers._machine import Blocked
from ..rules import ending, notices
from ..rules.change import Change, Context
from ..rules.describe import Description
from ..rules.record import PENDING, WORK, SubjectRecord, Tombstone
from .board import PREFIX as BLOCKERS
from .writer import NotBegun, Stored, SubjectKey, SubjectWriter, Transition


class Leases:
    def __init__(self, writer: SubjectWriter) -> None:
        self._writer = writer

    def take(self, subject: str, described: Description, *, ends_itself: bool) -> SubjectKey | None:
        """Returns None if the subject has settled.

        The log is told first, so that `finish` finds the lease whichever later write fails.
        """
        writer, key = self._writer, self._writer.key(subject)
        stored = self._unless_held(subject, key)
        if isinstance(stored, Tombstone):
            return None
        try:
            as_described = described.apply(stored)
        except ValueError as error:  # the cycle is not complete until the subject is begun
            writer.note_ending(subject, notices.unusable(error).kind)
            raise

        def begin(context: Context, record: SubjectRecord) -> Change:
            self._check_free(key, record, context.now)
            return Change(
                evolve(
                    as_described if record is stored else described.apply(record),
                    lease=writer.new_lease(context.now),
                    cycle=context.cycle,
                    charges=record.charges if record.cycle == context.cycle else (),
                    ends_itself=ends_itself,
                    ended=False,
                    ended_by="",
                )
            )

        writer.log.add_working(writer.owner, subject)
        try:
            self._commit_or_release(key, begin)
        except LeaseError:  # another worker was quicker
            writer.log.remove_working(writer.owner, subject)
            if isinstance(self._unless_held(subject, key), Tombstone):
                return None
            raise
        for other in self._others_that_began(stored):
            writer.log.remove_working(other, subject)
        return key

    def take_back(self, subject: str) -> None:
        """For `finish`: a subject whose lease was given up before its work had ended."""

        def retake(context: Context, record: SubjectRecord) -> Change:
            if record.lease or not self._writer.log.has_id(record.cycle):
                return Change(record)
            return Change(evolve(record, lease=self._writer.new_lease(context.now)))

        self._commit_or_release(self._writer.key(subject), retake)

    def lost(self, subject: str) -> None:
        """This worker no longer has the subject. One that took it over says how it went."""
        writer = self._writer
        if subject in writer.log.working(writer.owner):
            if not isinstance(writer.key(subject).read(), Tombstone):
                self._leave_pending(subject)
            writer.log.remove_working(writer.owner, subject)

    def refuse(self, subject: str, error: Exception, expires: datetime | None) -> None:
        """Block a subject that cannot be begun as it was described. It can still expire."""
        key, kind = self._writer.key(subject), str(notices.unusable(error).kind)

        def note(context: Context, record: SubjectRecord) -> Change:
            self._check_free(key, record, context.now)
            record = evolve(record, expires=expires or record.expires, ended=True, ended_by=kind)
            return ending.announce_expiry(context, record, subject)

        self.block_unusable(subject, error)
        with suppress(LeaseError, RecordError):
            self._writer.watch(key, self._writer.commit_without_lease(key, note).record)

    def block_unusable(self, subject: str, error: Exception) -> None:
        """Block a subject whose own record cannot be used."""
        writer, context, failure = self._writer, self._writer.context(), notices.unusable(error)
        report_unusable(writer, context, subject, failure)
        writer.note_ending(subject, failure.kind)
        writer.log.remove_working(writer.owner, subject)
        writer.driver.events.emit(
            type="ending", at=context.now, subject=subject, outcome="blocked", failure=failure
        )

    def remove(self, subject: str, *, damaged: bool) -> None:
        writer, key = self._writer, self._writer.key(subject)

        def check(record: SubjectRecord, now: datetime) -> None:
            self._check_free(key, record, now)
            if any(effect.is_in_doubt for effect in record.effects.values()):
                raise Misuse("a step of the subject is in doubt: resolve it first")

        def leave_blockers(context: Context, record: SubjectRecord) -> Change:
            check(record, context.now)
            if record.expires and record.expires <= context.now:
                record = ending.announce_expiry(context, record, subject).record
            return Change(record.without_stops(lambda _: True))

        def bury(stored: Stored) -> Stored:
            if isinstance(stored, Tombstone):
                return stored
            check(stored, now := writer.driver.clock())
            effects = (e.may_have_happened or e.happened_before for e in stored.effects.values())
            return Tombstone(now, had_no_effect=not (stored.may_be_paid or any(effects)))

        if damaged and key.replace_damaged(SubjectRecord(may_be_paid=True)):
            self._leave_every_blocker(subject)
        self._unless_held(subject, key)
        with suppress(NotBegun):  # it has settled already
            writer.commit_without_lease(key, leave_blockers)
        clear_unusable(writer, subject)
        writer.note_ending(subject, "")
        for owner in (writer.owner, *self._others_that_began(key.last_seen)):
            writer.log.remove_working(owner, subject)
        key.change(bury)

    def _commit_or_release(self, key: SubjectKey, take_lease: Transition) -> None:
        try:
            self._writer.commit_without_lease(key, take_lease)
        except (StoreError, RecordError):
            with suppress(StateError):
                self._writer.release(key)
            raise

    def _leave_every_blocker(self, subject: str) -> None:
        """What stopped it is lost with the record, so search, if the store can list its keys."""
        writer, store = self._writer, self._writer.store
        for key in store.keys(BLOCKERS) if isinstance(store, ShippedStore) else ():
            with suppress(RecordError):
                identity = key.removeprefix(BLOCKERS)
                if subject in writer.board.key(identity).read().subjects:
                    writer.board.leave(identity, subject, writer.moment(writer.context()))

    def _unless_held(self, subject: str, key: SubjectKey) -> Stored:
        try:
            stored = key.read()
        except RecordError as error:
            self.block_unusable(subject, error)
            raise
        if isinstance(stored, SubjectRecord) and stored.lease:
            try:
                self._check_free(key, stored, self._writer.driver.clock())
            except LeaseError:
                if not self._writer.log.includes(stored.lease.owner):
                    self._leave_pending(subject)
                raise
        return stored

    def _check_free(self, key: SubjectKey, record: SubjectRecord, now: datetime) -> None:
        if record.lease and record.lease.keeps_out(self._writer.owner, now):
            raise LeaseError(f"record {key.key!r}: another worker holds the lease")

    def _leave_pending(self, subject: str) -> None:
        self._writer.log.change(
            lambda state: state.with_subject_ended(subject, state.unfinished.get(subject, PENDING))
        )

    def _others_that_began(self, stored: Stored) -> list[str]:
        """The other workers of this cycle that may have left the subject unfinished."""
        log = self._writer.log
        if isinstance(stored, Tombstone):
            return []
        if stored.lease:
            owners = [stored.lease.owner] if log.includes(stored.lease.owner) else []
        else:
            cut_short = log.has_id(stored.cycle) and not stored.ended
            owners = list(log.read().workers) if cut_short else []
        return [owner for owner in owners if owner != self._writer.owner]


def report_unusable(writer: SubjectWriter, context: Context, subject: str, why: Failure) -> None:
    writer.board.block(Blocked(context.draft(Site(subject, WORK), why)), context.cycle)


def clear_unusable(writer: SubjectWriter, subject: str) -> None:
    """A damaged record cannot list its blocker, so each successful ending clears it."""
    identity = identity_of(Site(subject, WORK), notices.unusable(ValueError()))
    writer.board.leave(identity, subject, writer.moment(writer.context()))
