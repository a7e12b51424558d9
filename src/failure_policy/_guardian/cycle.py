"""A Guardian's cycle over a store: subjects, reports and the exit status."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from attrs import evolve

from .._decisions.exits import ExitStatus
from .._decisions.reports import Report, excerpt
from .._model.errors import LeaseError, Misuse, RecordError, StateError
from .._model.policy import GUARDIAN, Policy
from .._model.redaction import printable, secret_values
from .._model.values import Failure, strings
from .._running.calls import failure_from, is_cancellation, require_sync
from .._running.events import Events, logger
from .._running.loop import Driver
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock, utc_now
from .._storage.ledger import AllowanceLedger, StoredLedger
from .._storage.protocol import Store, new_token
from .._storage.records import DEADLINE, Record, clock_of
from .board import Board, CycleResult, conclude
from .journal import Journal, SubjectKey
from .records import PENDING, SubjectRecord, Tombstone
from .subject import Subject
from .transitions import Rules, describe

_MOST_ITEMS = 20_000


class Cycle:
    """One worker's pass over its subjects. All state is in the store, so a restart loses nothing.

    :param name: Names the cycle. Use the same name after a restart, and a new one for a new cycle.
    :param providers: The configured providers, beyond those that this cycle's steps name.
    :param secrets: Values to keep out of everything that is stored or reported.
    :param worker: A name that no other running worker has. With one, a restart in the same cycle
        takes its subjects back at once; without, it waits for their leases to lapse.
    :param lease: Seconds that a lease lasts after each write. Let it outlast your longest step.
    :param ledger: By default a :class:`StoredLedger` on the same store.
    :param clock: By default the store's, if it has one, and otherwise this machine's.
    :param deadline: Seconds that one write keeps trying against other writers.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        *,
        policy: Policy = GUARDIAN,
        providers: Iterable[str] = (),
        secrets: Iterable[str] = (),
        worker: str | None = None,
        lease: float | timedelta = 1200,
        ledger: AllowanceLedger | None = None,
        clock: Clock | None = None,
        deadline: float = DEADLINE,
    ) -> None:
        lease = lease if isinstance(lease, timedelta) else timedelta(seconds=lease)
        if not name or lease <= timedelta(0):
            raise ValueError("a cycle needs a name, and a lease longer than nothing")
        self._store, self._deadline, self._providers = store, deadline, strings(providers)
        self._name, self._ledger = name, ledger or StoredLedger(store, deadline=deadline)
        self._trouble = ""  # what went wrong and could not be stored
        self._journal = Journal(
            rules=Rules(policy, name),
            driver=Driver(policy, clock or clock_of(store, utc_now), Events(name, None)),
            sleep=time.sleep,
            owner=f"{worker or new_token()} in {name}",
            clock=clock or clock_of(store, utc_now),
            lease_length=lease,
            secrets=secret_values(secrets),
            board=Record(store, "board", Board(), deadline=deadline),
            fleet=StoredBreaker(store, policy, clock=clock, deadline=deadline)
            if policy.probes
            else None,
        )
        self._journal.check_names(name, worker or "", *self._providers)

    def work(
        self,
        subject: str,
        work: Callable[[Subject], object],
        *,
        version: str | None = None,
        items: Mapping[str, Any] | Iterable[str] | None = None,
        rule: str | None = None,
        needs: Iterable[str] | None = None,
        probe: Callable[[], Failure | None] | None = None,
    ) -> ExitStatus:
        """:meth:`begin` a subject, call ``work`` with it, and end it. Returns how it stands.

        Whatever goes wrong, or a Failure that ``work`` returns, blocks this subject alone and
        shows in :meth:`finish`. Only a cancellation is raised.
        """
        begun, ending = None, None
        try:
            try:
                begun = self.begin(subject, version=version, items=items, rule=rule, needs=needs)
                if begun and (probe is None or begun._probe(probe)):
                    ending = require_sync(work(begun))
            except StateError as error:
                if not (begun and isinstance(error, RecordError)):
                    raise
                return begun.end(_unusable(error))
            except Exception as error:
                return self._crashed(subject, begun, error)
            failure = ending if isinstance(ending, Failure) else None
            return begun.end(failure) if begun else ExitStatus.OK
        except LeaseError:
            with suppress(StateError):
                self._defer(subject)
                return ExitStatus.PENDING
            self._trouble = "the store failed"
        except StateError as error:
            self._trouble = str(error)
            logger.error("subject stopped: its state is out of reach")
        return ExitStatus.BLOCKED

    def begin(
        self,
        subject: str,
        *,
        version: str | None = None,
        items: Mapping[str, Any] | Iterable[str] | None = None,
        rule: str | None = None,
        needs: Iterable[str] | None = None,
        probe: Callable[[], Failure | None] | None = None,
    ) -> Subject | None:
        """Take a subject's lease. Returns None if the subject has settled.

        Each of ``version``, ``items``, ``rule`` and ``needs`` stays as it was if you leave it out.

        :param version: Under a new version, steps and standings start afresh. Allowances do not.
        :param items: By item, when it was filed. Only ``earliest_valid`` needs more than names.
        :param rule: As for :func:`gate`. A new subject has ``all_must_pass``.
        :param needs: The capabilities that the subject asks for.
        :param probe: A cheap check, which returns None or a Failure. It runs only while the
            subject is held, in place of the step that failed.
        :raises LeaseError: If another worker holds the subject.
        """
        journal = self._journal
        names = None if items is None else tuple(dict.fromkeys(strings(items)))
        filed = items if isinstance(items, Mapping) else None
        needed = None if needs is None else strings(needs)
        if names and len(names) > _MOST_ITEMS:
            raise ValueError(f"a subject has at most {_MOST_ITEMS:,} items, not {len(names):,}")
        journal.check_names(subject, version or "", *(names or ()), *(needed or ()))
        if "" in (subject, *(names or ())):
            raise ValueError("a subject and each of its items needs a name")

        def take(record: SubjectRecord) -> SubjectRecord:
            return evolve(
                describe(record, version, names, filed, rule, needed), lease=journal.new_lease()
            )

        def announce(board: Board) -> Board:
            working = {**board.log(self._name).working, subject: journal.owner}
            return board.with_cycle(self._name, working=working)

        record = self._record(subject)
        if not self._unless_held(subject, record, take):
            return None
        journal.board.change(announce)
        begun = Subject(subject, journal, record, self._ledger)
        if probe:
            begun._probe(probe)
        return begun

    def resume(self, subject: str) -> Subject:
        """A subject that this worker has begun in this cycle, perhaps in another process."""
        return Subject(subject, self._journal, self._record(subject), self._ledger)

    def remove(self, subject: str) -> None:
        """A subject has settled: clear its blockers and leave a tombstone. Its allowances stay."""
        self._journal.check_names(subject)
        record, cycle = self._record(subject), self._name
        self._unless_held(subject, record, lambda unchanged: unchanged)
        self._journal.board.change(
            lambda board: evolve(board, blockers=board.blockers.remove(subject)).with_subject_ended(
                cycle, subject, ""
            )
        )
        self._unless_held(subject, record, lambda _: Tombstone(self._journal.clock()))

    def outbox(self) -> tuple[Report, ...]:
        """The reports to send, oldest first. Empty while another worker is sending them."""

        def claim(board: Board) -> tuple[Board, tuple[Report, ...]]:
            taken = board.courier and board.courier.bars(self._journal.owner, self._journal.clock())
            if taken or not board.blockers.outbox:
                return board, ()
            return evolve(board, courier=self._journal.new_lease()), board.blockers.outbox

        return self._journal.board.update(claim)

    def acknowledge(self, report_id: str) -> None:
        """A report has been sent."""

        def apply(board: Board) -> Board:
            blockers = board.blockers.acknowledge(report_id)
            return evolve(
                board, blockers=blockers, courier=board.courier if blockers.outbox else None
            )

        self._journal.board.change(apply)

    def send_reports(self, channel: Callable[[Report], object]) -> None:
        """Hand each report to your channel. One that it raises on stays for the next cycle."""
        try:
            for report in self.outbox():
                try:
                    require_sync(channel(report))
                except Exception as error:
                    if is_cancellation(error):
                        raise
                    cause = error if isinstance(error, Misuse) else type(error).__name__
                    self._trouble = f"a report was not sent ({cause})"
                    logger.error("a report was not sent")
                else:
                    self.acknowledge(report.id)
        except StateError as error:
            self._trouble = str(error)

    def finish(self) -> CycleResult:
        """End the subjects that this worker still holds, and say how the cycle went."""
        journal = self._journal
        try:
            for subject, owner in journal.board.read().log(self._name).working.items():
                if owner == journal.owner:
                    self._end(subject)
            journal.board.change(
                lambda b: (
                    evolve(b, courier=None) if b.courier and b.courier.owner == journal.owner else b
                )
            )
            board = journal.board.read()
            outages = journal.outages(board)
            return conclude(
                board, self._name, journal.rules.policy, self._providers, outages, self._trouble
            )
        except StateError as error:
            return CycleResult(
                exit_status=ExitStatus.BLOCKED, last_line=printable(f"blocked: {error}")
            )

    def _record(self, subject: str) -> SubjectKey:
        key = f"subject/{subject}"
        return Record(self._store, key, SubjectRecord(), also=Tombstone, deadline=self._deadline)

    def _unless_held(
        self,
        subject: str,
        record: SubjectKey,
        change: Callable[[SubjectRecord], SubjectRecord | Tombstone],
    ) -> bool:
        """Change a subject that no other worker holds. False if it has settled."""

        def apply(value: SubjectRecord | Tombstone) -> tuple[SubjectRecord | Tombstone, bool]:
            if isinstance(value, Tombstone):
                return value, False
            if value.lease and value.lease.bars(self._journal.owner, self._journal.clock()):
                raise LeaseError(f"record {record.key!r}: another worker holds the lease")
            return change(value), True

        try:
            return record.update(apply)
        except LeaseError:
            self._defer(subject)
            raise
        except RecordError as error:
            self._give_up(subject, error)
            raise

    def _end(self, subject: str) -> None:
        try:
            self.resume(subject).end()
        except LeaseError:
            self._defer(subject)
        except RecordError as error:
            self._give_up(subject, error)

    def _defer(self, subject: str) -> None:
        """Another worker has the subject, so this cycle's work on it is not complete."""
        cycle, owner = self._name, self._journal.owner

        def apply(board: Board) -> Board:
            log_ = board.log(cycle)
            if log_.working.get(subject, owner) != owner:
                return board  # that worker is in this cycle too, and will say how it went
            return board.with_subject_ended(cycle, subject, log_.unfinished.get(subject, PENDING))

        self._journal.board.change(apply)

    def _crashed(self, subject: str, begun: Subject | None, error: Exception) -> ExitStatus:
        failure = failure_from(error, self._journal.rules.policy, self._journal.clock())
        if begun:
            return begun.end(failure)
        # Until work begins, only the library has run, so the message is its own.
        self._give_up(excerpt(str(subject), self._journal.secrets), error)
        return ExitStatus.BLOCKED

    def _give_up(self, subject: str, error: Exception) -> None:
        """Block a subject on the board alone, where its own record cannot be used."""
        failure = _unusable(error)
        self._journal.end_subject(subject, failure.kind, failure)


def _unusable(error: Exception) -> Failure:
    return Failure("invalid_configuration", detail=str(error))
