"""Commit a subject's transitions to the store.

Blockers are written before the subject. A crash between the two may cost an attempt, but never a
report.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from attrs import evolve, field, frozen

from .._decisions.attempts import Answer
from .._decisions.blockers import Blockers
from .._decisions.breaker import Breaker, Outage, Permit
from .._decisions.reports import Site
from .._model.errors import LeaseError, Misuse
from .._model.values import Failure
from .._running.loop import Driver, Sleep
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock
from .._storage.records import Record
from .board import Board
from .records import Lease, SubjectRecord, Tombstone
from .transitions import WORK, Change, Rules

SubjectKey = Record[SubjectRecord | Tombstone]

_LONGEST_NAME = 1000


@frozen(kw_only=True)
class Journal:
    """One worker's writes in one cycle."""

    rules: Rules
    driver: Driver
    sleep: Sleep
    owner: str
    clock: Clock
    lease_length: timedelta
    secrets: tuple[str, ...] = field(repr=False)
    board: Record[Board]
    fleet: StoredBreaker | None  # without one, the cycle has its own breaker on the board

    def read(self, key: SubjectKey) -> SubjectRecord:
        return self._leased(key, key.read())

    def commit(self, key: SubjectKey, transition: Callable[[SubjectRecord], Change]) -> Answer:
        """Apply a transition and renew the lease, unless another worker has taken it."""

        def apply(stored: SubjectRecord | Tombstone) -> tuple[SubjectRecord, Answer]:
            change = transition(self._leased(key, stored))
            known = self.board.last_seen.blockers
            if change.blocks or (known.open and (change.clears or change.judged)):
                self.board.change(partial(self._with_blockers, change, key.key))
            if change.record == stored or change.record.lease is None:
                return change.record, change.answer
            return evolve(change.record, lease=self.new_lease()), change.answer

        return key.update(apply)

    def end_subject(self, subject: str, why: str, crash: Failure | None) -> None:
        """Put on the board how work on a subject ended."""
        site = Site(subject, WORK)

        def apply(board: Board) -> Board:
            old = board.blockers
            blockers = self._block(old, site, crash) if crash else old.clear(site)
            return evolve(board, blockers=blockers).with_subject_ended(
                self.rules.cycle, subject, why
            )

        self.board.change(apply)

    def admit(self, provider: str) -> Permit | Outage:
        def apply(board: Board) -> tuple[Board, Permit | Outage]:
            cycle, breaker = self.rules.cycle, self._breaker(board)
            providers = tuple(dict.fromkeys((*board.log(cycle).providers, provider)))
            answer = breaker.admit(provider, self.clock())[1] or breaker.outages[provider]
            return board.with_cycle(cycle, providers=providers), answer

        answer = self.board.update(apply)
        while self.fleet:  # it may come back up between the two questions
            if shared := self.fleet.admit(provider) or self.fleet.status(provider):
                return shared
        return answer

    def record_attempt(self, permit: Permit | None, failure: Failure | None) -> None:
        def apply(board: Board) -> Board:
            breaker = self._breaker(board).record(permit, failure, self.clock())
            return board.with_cycle(self.rules.cycle, health=breaker._health)

        if permit and self.fleet:
            self.fleet.record(permit, failure)
        elif permit and (failure or self.rules.policy.down_after > 1):  # or no streak can be open
            self.board.change(apply)

    def outages(self, board: Board) -> dict[str, Outage]:
        return (self.fleet or self._breaker(board)).outages

    def new_lease(self) -> Lease:
        return Lease(self.owner, self.clock() + self.lease_length)

    def check_names(self, *names: str) -> None:
        """Names are stored and shown as they are, so they are kept short and free of secrets."""
        for name in names:
            if not isinstance(name, str):
                raise Misuse(f"a name is a string, not {type(name).__name__}")
            if len(name) > _LONGEST_NAME:
                raise Misuse(f"a name has at most {_LONGEST_NAME:,} characters")
            if any(secret in name for secret in self.secrets):
                raise Misuse("a name holds one of the secrets")

    def _with_blockers(self, change: Change, key: str, board: Board) -> Board:
        blockers = board.blockers
        for site, failure in change.blocks:
            blockers = self._block(blockers, site, failure)
        if change.clears:
            blockers = blockers.clear(change.clears, kind=change.only_kind)
        if change.judged:
            blockers = blockers.remove(key.removeprefix("subject/"), change.judged)
        return evolve(board, blockers=blockers)

    def _block(self, blockers: Blockers, site: Site, failure: Failure) -> Blockers:
        now, policy = self.clock(), self.rules.policy
        return blockers.block(site, failure, now, secrets=self.secrets, policy=policy)

    def _breaker(self, board: Board) -> Breaker:
        return Breaker(self.rules.policy, board.log(self.rules.cycle).health)

    def _leased(self, key: SubjectKey, record: SubjectRecord | Tombstone) -> SubjectRecord:
        if isinstance(record, Tombstone) or not record.lease or record.lease.owner != self.owner:
            raise LeaseError(f"record {key.key!r}: this worker does not hold the lease")
        return record
