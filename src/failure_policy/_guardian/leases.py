"""Take a subject for a worker, give it up, and keep the cycle's log true on every path."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from attrs import evolve

from .._decisions.reports import Site, draft_report
from .._model.errors import LeaseError, RecordError, StateError, StoreError
from .._storage.protocol import Store
from .._storage.shipped import ShippedStore
from .blocker import Blocked
from .board import PREFIX as BLOCKERS
from .expiry import Expiries
from .journal import Journal, NotBegun, Stored, SubjectKey, Transition, subject_key
from .records import PENDING, SubjectRecord, Tombstone
from .subject import unusable, unusable_identity
from .transitions import WORK, Change, Rules

Describe = Callable[[SubjectRecord], SubjectRecord]


class Leases:
    def __init__(self, store: Store, journal: Journal, deadline: float) -> None:
        self._store, self._journal, self._deadline = store, journal, deadline
        self.expiries = Expiries(store, journal, deadline)

    def key(self, subject: str) -> SubjectKey:
        return subject_key(self._store, subject, self._deadline)

    def take(self, subject: str, describe: Describe) -> SubjectKey | None:
        """Returns None if the subject has settled.

        The log is told first, so that `finish` finds the lease whichever later write fails.
        """
        journal, key = self._journal, self.key(subject)
        stored = self._unless_held(subject, key)
        if isinstance(stored, Tombstone):
            return None
        expires = describe(stored).expires  # and refuse a bad description before any write
        if expires and expires != stored.expires:
            self.expiries.watch(subject, expires)

        def begin(rules: Rules, record: SubjectRecord) -> Change:
            self._check_free(key, record, rules.now)
            lease = journal.new_lease(rules.now)
            record = record if record.cycle == rules.cycle else evolve(record, held_back=())
            return Change(evolve(describe(record), lease=lease, cycle=rules.cycle, ended=False))

        journal.log.add_working(journal.owner, subject)
        try:
            self._commit_or_release(key, begin)
        except LeaseError:  # another worker was quicker
            journal.log.remove_working(journal.owner, subject)
            if isinstance(self._unless_held(subject, key), Tombstone):
                return None
            raise
        for other in self._others_that_began(stored):
            journal.log.remove_working(other, subject)
        return key

    def take_back(self, subject: str) -> None:
        """For `finish`: a subject whose lease was given up before its work had ended."""

        def retake(rules: Rules, record: SubjectRecord) -> Change:
            if record.lease or record.cycle != rules.cycle:
                return Change(record)
            return Change(evolve(record, lease=self._journal.new_lease(rules.now)))

        self._commit_or_release(self.key(subject), retake)

    def lost(self, subject: str) -> None:
        """This worker no longer has the subject. One that took it over says how it went."""
        journal = self._journal
        if subject in journal.log.working(journal.owner):
            self._leave_pending(subject)
            journal.log.remove_working(journal.owner, subject)

    def refuse(self, subject: str, error: Exception, expires: object) -> None:
        """Block a subject that cannot be begun as it was described. It can still expire."""

        def note(rules: Rules, record: SubjectRecord) -> Change:
            self._check_free(self.key(subject), record, rules.now)
            if isinstance(expires, datetime) and expires.tzinfo and expires != record.expires:
                self.expiries.watch(subject, expires)
                record = evolve(record, expires=expires)
            why = str(unusable(error).kind)
            return Change(evolve(record, ended=True, unfinished=why) if record.expires else record)

        self.block_unusable(subject, error)
        with suppress(LeaseError, RecordError):
            self._journal.commit_without_lease(self.key(subject), note)

    def block_unusable(self, subject: str, error: Exception) -> None:
        """Block a subject whose own record cannot be used."""
        journal, rules = self._journal, self._journal.rules()
        failure, site = unusable(error), Site(subject, WORK)
        report = draft_report(site, failure, rules.now, secrets=rules.secrets, policy=rules.policy)
        journal.board.block(Blocked(report))
        journal.note_ending(subject, failure.kind)
        journal.log.remove_working(journal.owner, subject)
        journal.driver.events.emit(
            type="ending", at=rules.now, subject=subject, outcome="blocked", failure=failure
        )

    def remove(self, subject: str, *, damaged: bool) -> None:
        journal, key, now = self._journal, self.key(subject), self._journal.driver.clock()

        def unlink(rules: Rules, record: SubjectRecord) -> Change:
            self._check_free(key, record, rules.now)
            return Change(record.without_links(lambda _: True))

        def bury(stored: Stored) -> Stored:
            if isinstance(stored, Tombstone):
                return stored
            self._check_free(key, stored, now)
            return Tombstone(now)

        if damaged and key.replace_damaged(SubjectRecord()):
            self._leave_every_blocker(subject, now)
        stored = self._unless_held(subject, key)
        if isinstance(stored, SubjectRecord) and stored.expires and stored.expires <= now:
            self.expiries.announce_one(journal.rules(), subject, stored.expires)
        with suppress(NotBegun):  # it has settled already
            journal.commit_without_lease(key, unlink)
        journal.board.leave(unusable_identity(subject), subject, now)
        journal.note_ending(subject, "")
        for owner in (journal.owner, *self._others_that_began(key.last_seen)):
            journal.log.remove_working(owner, subject)
        key.change(bury)

    def _commit_or_release(self, key: SubjectKey, take_lease: Transition) -> None:
        try:
            self._journal.commit_without_lease(key, take_lease)
        except (StoreError, RecordError):
            with suppress(StateError):
                self._journal.release(key)
            raise

    def _leave_every_blocker(self, subject: str, now: datetime) -> None:
        """The links are lost with the record, so search, if the store can list its keys."""
        board = self._journal.board
        for key in self._store.keys(BLOCKERS) if isinstance(self._store, ShippedStore) else ():
            with suppress(RecordError):
                identity = key.removeprefix(BLOCKERS)
                if subject in board.key(identity).read().subjects:
                    board.leave(identity, subject, now)

    def _unless_held(self, subject: str, key: SubjectKey) -> Stored:
        try:
            stored = key.read()
        except RecordError as error:
            self.block_unusable(subject, error)
            raise
        if isinstance(stored, SubjectRecord) and stored.lease:
            try:
                self._check_free(key, stored, self._journal.driver.clock())
            except LeaseError:
                if not self._journal.log.includes(stored.lease.owner):
                    self._leave_pending(subject)
                raise
        return stored

    def _check_free(self, key: SubjectKey, record: SubjectRecord, now: datetime) -> None:
        if record.lease and record.lease.keeps_out(self._journal.owner, now):
            raise LeaseError(f"record {key.key!r}: another worker holds the lease")

    def _leave_pending(self, subject: str) -> None:
        self._journal.log.change(
            lambda state: state.with_subject_ended(subject, state.unfinished.get(subject, PENDING))
        )

    def _others_that_began(self, stored: Stored) -> list[str]:
        """The other workers of this cycle that may have left the subject unfinished."""
        journal = self._journal
        if isinstance(stored, Tombstone):
            return []
        if stored.lease:
            owners = [stored.lease.owner] if journal.log.includes(stored.lease.owner) else []
        else:
            cut_short = stored.cycle == journal.log.name and not stored.ended
            owners = list(journal.log.read().workers) if cut_short else []
        return [owner for owner in owners if owner != journal.owner]
