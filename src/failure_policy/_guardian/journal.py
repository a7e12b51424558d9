"""Commit a subject's transitions to the store.

A transition is one write to the subject's record, which then says which blockers to raise or to
leave. The journal passes those on and strikes them off. After a crash, the subject's next commit
passes them on again, so no report is lost or gets a second id.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta

from attrs import evolve, field, frozen

from .._model.errors import LeaseError, Misuse
from .._running.loop import Driver, Sleep
from .._storage.protocol import Store
from .._storage.records import Record
from .blocker import Blocked
from .board import Board
from .cycle_log import CycleBreaker, CycleLog
from .records import Lease, SubjectRecord, Tombstone
from .transitions import Change, Rules

PREFIX = "subject/"
_LONGEST_NAME = 1000

Stored = SubjectRecord | Tombstone
SubjectKey = Record[Stored]
Transition = Callable[[Rules, SubjectRecord], Change]


class NotBegun(LeaseError):
    """No worker holds the subject: this one has not begun it, or has already ended it."""


def subject_key(store: Store, subject: str, deadline: float) -> SubjectKey:
    return Record(store, PREFIX + subject, SubjectRecord(), also=Tombstone, deadline=deadline)


@frozen(kw_only=True)
class Journal:
    """One worker's writes in one cycle."""

    driver: Driver
    sleep: Sleep | None
    owner: str
    lease_length: timedelta
    secrets: tuple[str, ...] = field(repr=False)
    board: Board
    log: CycleLog
    breaker: CycleBreaker

    def rules(self) -> Rules:
        return Rules(self.driver.policy, self.log.name, self.driver.clock(), self.secrets)

    def new_lease(self, now: datetime) -> Lease:
        return Lease(self.owner, now + self.lease_length, renewed=now)

    def read(self, key: SubjectKey) -> SubjectRecord:
        return self._leased(key, key.read())

    def commit(self, key: SubjectKey, transition: Transition) -> Change:
        """Apply a transition and renew the lease, unless this worker does not hold it."""

        def fenced(rules: Rules, stored: Stored) -> Change:
            change = transition(rules, self._leased(key, stored))
            if change.record == stored:
                return change
            return change._replace(record=evolve(change.record, lease=self.new_lease(rules.now)))

        return self._commit(key, fenced)

    def commit_without_lease(self, key: SubjectKey, transition: Transition) -> Change:
        """For taking the lease, and for an operator's edits."""

        def unless_settled(rules: Rules, stored: Stored) -> Change:
            if isinstance(stored, Tombstone):
                raise NotBegun(f"record {key.key!r}: the subject has settled")
            return transition(rules, stored)

        return self._commit(key, unless_settled)

    def release(self, key: SubjectKey) -> None:
        def apply(stored: Stored) -> Stored:
            if isinstance(stored, Tombstone) or not stored.lease:
                return stored
            return evolve(stored, lease=None) if stored.lease.owner == self.owner else stored

        key.change(apply)

    def note_ending(self, subject: str, why: str) -> None:
        """Tell the cycle's log how a subject stands. `why` is empty if its work is complete."""
        self.log.change(lambda state: state.with_subject_ended(subject, why))

    def check_names(self, *names: str) -> None:
        """Names are stored and shown as they are, so they are kept short and free of secrets."""
        for name in names:
            if not isinstance(name, str):
                raise Misuse(f"a name is a string, not {type(name).__name__}")
            if len(name) > _LONGEST_NAME:
                raise Misuse(f"a name has at most {_LONGEST_NAME:,} characters")
            if any(secret in name for secret in self.secrets):
                raise Misuse("a name holds one of the secrets")

    def _commit(self, key: SubjectKey, transition: Callable[[Rules, Stored], Change]) -> Change:
        rules = self.rules()

        def apply(stored: Stored) -> tuple[Stored, tuple[Change, tuple[Blocked, ...]]]:
            change = transition(rules, stored)
            left_over = () if isinstance(stored, Tombstone) else stored.to_block
            return change.record, (change, left_over)

        change, left_over = key.update(apply)
        if change.record.to_block or change.record.to_unblock:
            self._pass_on(key, change.record, rules.now, left_over)
        if change.succeeded:
            self.board.succeeded(change.succeeded, rules.now, change.only_kind)
        return change

    def _pass_on(
        self, key: SubjectKey, record: SubjectRecord, now: datetime, left_over: tuple[Blocked, ...]
    ) -> None:
        """`left_over` are the blockers that an earlier commit may already have passed on."""
        joined = {
            blocked.report.id: self.board.block(blocked, after_crash=blocked in left_over)
            for blocked in record.to_block
        }
        for identity in record.to_unblock:
            self.board.leave(identity, key.key.removeprefix(PREFIX), now)

        def strike_off(stored: Stored) -> Stored:
            if isinstance(stored, Tombstone):
                return stored
            links = (
                evolve(link, joined=joined[link.identity]) if link.identity in joined else link
                for link in stored.links
            )
            return evolve(
                stored,
                links=tuple(links),
                to_block=tuple(b for b in stored.to_block if b not in record.to_block),
                to_unblock=tuple(i for i in stored.to_unblock if i not in record.to_unblock),
            )

        key.change(strike_off)

    def _leased(self, key: SubjectKey, stored: Stored) -> SubjectRecord:
        lease = None if isinstance(stored, Tombstone) else stored.lease
        if isinstance(stored, SubjectRecord) and lease and lease.owner == self.owner:
            return stored
        if lease and lease.is_live(self.driver.clock()):
            raise LeaseError(f"record {key.key!r}: another worker holds the lease")
        raise NotBegun(f"record {key.key!r}: this worker does not hold the lease")
