"""A Guardian's cycle over a store: subjects, reports and the exit status."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from attrs import evolve

from .._decisions.attempts import Action, Answer
from .._decisions.exits import ExitStatus
from .._decisions.reports import Report, Site, excerpt
from .._model.errors import LeaseError, Misuse, RecordError, StateError, StoreError
from .._model.policy import GUARDIAN, Policy
from .._model.redaction import printable, secret_values
from .._model.values import Failure, strings, with_name, without_name
from .._running.calls import describe, is_cancellation, require_sync
from .._running.events import Events, Hook, logger
from .._running.flows import Flow, run_flow, run_flow_async, sleep_async
from .._running.loop import Driver, Sleep
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock, utc_now
from .._storage.ledger import StoredLedger
from .._storage.protocol import Store, new_token
from .._storage.records import DEADLINE, clock_of
from ..allowance import AllowanceLedger
from . import describing
from .board import Board
from .crashes import Crashes
from .cycle_log import CycleBreaker, CycleLog, CycleState
from .cycle_step import CYCLE, run_cycle_step
from .journal import Journal
from .leases import Leases
from .migration import migrate
from .notices import store_failed
from .records import INTERRUPTED, PENDING, SubjectRecord
from .result import CycleResult, conclude
from .sending import Sender, store_report
from .subject import Subject, ending_of, unusable

_MOST_ITEMS = 20_000
_NO_RECORD = "no cycle of this name began, or it is too old to be remembered"
_INTERRUPTIONS = ("KeyboardInterrupt", "SystemExit", "CancelledError")

Items = Mapping[str, Any] | Iterable[str] | None


class Cycle:
    """One worker's pass over its subjects. All state is in the store, so a restart loses nothing.

    :param store: From :func:`open_store`, or your own.
    :param name: Names the cycle. Use the same name after a restart, and a new one for a new cycle.
    :param policy: The rules for retries, holds and reports.
    :param providers: The configured providers, beyond those that this cycle's steps name.
    :param secrets: Values to keep out of everything that is stored or reported.
    :param worker: A name that no other running worker has. With one, a restart in the same cycle
        takes its subjects back at once; without, it waits for their leases to lapse.
    :param lease: Seconds that a lease lasts after each write. Let it outlast your longest step.
    :param ledger: By default a :class:`StoredLedger` on the same store.
    :param clock: By default the store's, if it has one, and otherwise this machine's.
    :param deadline: Seconds that one write keeps trying against other writers.
    :param on_event: Gets each :class:`Event`. What it raises is logged, and stops nothing.
    :param sleep: Waits for that many seconds, under a policy that waits.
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
        on_event: Hook | None = None,
        sleep: Sleep | None = None,
    ) -> None:
        lease = lease if isinstance(lease, timedelta) else timedelta(seconds=lease)
        if not name or lease <= timedelta(0):
            raise ValueError("a cycle needs a name, and a lease longer than nothing")
        self._own_clock = clock or utc_now  # for when the store's is out of reach
        clock = clock or clock_of(store, utc_now)
        log = CycleLog(store, name, clock, deadline)
        fleet = None
        if policy.probes:
            fleet = StoredBreaker(store, policy, clock=clock, deadline=deadline)
        self._journal = journal = Journal(
            driver=Driver(policy, clock, Events(name, on_event)),
            sleep=sleep,
            owner=log.owner(worker or new_token()),
            lease_length=lease,
            secrets=secret_values(secrets),
            board=Board(store, deadline, name, tell_clearing=policy.report_clearing),
            log=log,
            breaker=CycleBreaker(log, policy, clock, fleet),
        )
        self._providers = strings(providers)
        journal.check_names(name, worker or "", *self._providers)
        self._leases = Leases(store, journal, deadline)
        self._crashes = Crashes(store, journal, deadline)
        self._sender = Sender(store, journal, deadline)
        self._ledger = ledger or StoredLedger(store, deadline=deadline)
        self._open_store = partial(migrate, store, journal.board, clock, deadline)
        self._has_begun = self._has_joined = False
        self._cut_short: set[str] = set()  # subjects that a failure of the store stopped
        self._trouble = self._store_error = ""  # what went wrong and could not be stored

    def work(
        self,
        subject: str,
        work: Callable[[Subject], object],
        *,
        version: str | None = None,
        items: Items = None,
        rule: str | None = None,
        needs: Iterable[str] | None = None,
        probe: Callable[[], Failure | None] | None = None,
        expires: datetime | None = None,
    ) -> ExitStatus:
        """:meth:`begin` a subject, call ``work`` with it, and end it. Returns how it stands.

        Whatever goes wrong, or a Failure that ``work`` returns, blocks this subject alone and
        shows in :meth:`finish`. Only a cancellation is raised.
        """
        take = partial(self._take, subject, version, items, rule, needs, expires, ends_itself=True)
        return run_flow(self._work(subject, take, work, probe, expires))

    async def work_async(
        self,
        subject: str,
        work: Callable[[Subject], Awaitable[object]],
        *,
        version: str | None = None,
        items: Items = None,
        rule: str | None = None,
        needs: Iterable[str] | None = None,
        probe: Callable[[], Awaitable[Failure | None] | Failure | None] | None = None,
        expires: datetime | None = None,
    ) -> ExitStatus:
        """The same for a coroutine function, which runs its steps with ``step_async``."""
        take = partial(self._take, subject, version, items, rule, needs, expires, ends_itself=True)
        return await run_flow_async(self._work(subject, take, work, probe, expires))

    def begin(
        self,
        subject: str,
        *,
        version: str | None = None,
        items: Items = None,
        rule: str | None = None,
        needs: Iterable[str] | None = None,
        probe: Callable[[], Failure | None] | None = None,
        expires: datetime | None = None,
    ) -> Subject | None:
        """Take a subject's lease. Returns None if the subject has settled.

        Whatever you leave out, the probe aside, stays as it was.

        :param version: Under a new version, steps and standings start afresh. Allowances do not.
        :param items: By item, when it was filed. Only ``earliest_valid`` needs more than names.
            An item whose filing time changes is judged again.
        :param rule: As for :func:`gate`. A new subject has ``all_must_pass``.
        :param needs: The capabilities that the subject asks for.
        :param probe: A cheap check, which returns None or a Failure. It runs only while the
            subject is held, in place of the step that failed.
        :param expires: If the subject is unfinished six hours before this time, or at it, the
            operator is told.
        :raises LeaseError: If another worker holds the subject.
        """
        begun = self._take(subject, version, items, rule, needs, expires)
        if begun and probe:
            run_flow(begun._probe(probe))
        return begun

    def resume(self, subject: str) -> Subject:
        """A subject that this worker has begun in this cycle, perhaps in another process."""
        self._open_store()
        return Subject(subject, self._journal, self._leases.key(subject), self._ledger)

    def step(
        self, name: str, call: Callable[[], Any], *, provider: str = "", host: str = ""
    ) -> Answer:
        """Run a step outside any subject, such as listing the subjects, under the retry rule.

        It runs whenever you ask, and what stops it is a blocker like any other.

        :param call: Returns a :class:`Failure`, or any value, which becomes the answer's ``value``.
        """
        sleep = self._journal.sleep or time.sleep
        return run_flow(self._step(name, call, provider, host, sleep))

    async def step_async(
        self, name: str, call: Callable[[], Any], *, provider: str = "", host: str = ""
    ) -> Answer:
        """The same as :meth:`step`, where ``call`` may be a coroutine function."""
        sleep = self._journal.sleep or sleep_async
        return await run_flow_async(self._step(name, call, provider, host, sleep))

    def remove(self, subject: str, *, damaged: bool = False) -> None:
        """A subject has settled: clear its blockers and leave a tombstone. Its allowances stay.

        :param damaged: Remove it even if its record cannot be read.
        """
        self._journal.check_names(subject)
        self._begin_cycle()
        self._leases.remove(subject, damaged=damaged)

    def outbox(self) -> tuple[Report, ...]:
        """The reports to send, oldest first. Empty while another worker is sending them."""
        self._begin_cycle()
        self._crashes.report()
        self._leases.expiries.announce()
        return self._sender.take(self._store_failed)

    def acknowledge(self, report_id: str) -> None:
        """A report has been sent."""
        if not self._has_begun:
            self._open_store()
        self._sender.acknowledge(report_id)

    def send_reports(self, channel: Callable[[Report], object]) -> None:
        """Hand each report to your channel. One that it raises on stays for the next cycle.

        If the store has failed in this cycle, the channel is told that too.
        """
        try:
            for report in self.outbox():
                if self._send(channel, report):
                    self.acknowledge(report.id)
        except StateError as error:
            self._store_failed(error)
        if self._store_error and self._send(channel, self._store_report()):
            self._store_error = ""

    def finish(self) -> CycleResult:
        """End the subjects that this worker still holds, and say how the cycle went."""
        try:
            result = self._finish()
        except StateError as error:
            self._store_failed(error)
            result = CycleResult(
                exit_status=ExitStatus.BLOCKED, last_line=printable(f"blocked: {error}")
            )
        outcome = ending_of(result.exit_status)
        self._journal.driver.events.emit(type="ending", at=self._own_clock(), outcome=outcome)
        return result

    def _begin_cycle(self, *, as_worker: bool = False) -> None:
        def enter(state: CycleState) -> CycleState:
            if as_worker:
                state = evolve(state, workers=with_name(state.workers, journal.owner))
            # If the log has dropped this very cycle, starting it anew would forget its failures.
            if state.began or self._has_begun:
                return state
            return evolve(state, began=journal.driver.clock())

        journal, joins = self._journal, as_worker and not self._has_joined
        self._open_store(create=True)
        journal.log.change(enter)
        self._has_begun = True
        if joins:
            self._crashes.join()
            self._has_joined = True

    def _take(
        self,
        subject: str,
        version: str | None,
        items: Items,
        rule: str | None,
        needs: Iterable[str] | None,
        expires: datetime | None,
        *,
        ends_itself: bool = False,
    ) -> Subject | None:
        self._begin_cycle(as_worker=True)
        names = None if items is None else tuple(dict.fromkeys(strings(items)))
        filed = items if isinstance(items, Mapping) else None
        needed = None if needs is None else strings(needs)
        if names and len(names) > _MOST_ITEMS:
            raise ValueError(f"a subject has at most {_MOST_ITEMS:,} items, not {len(names):,}")
        self._journal.check_names(subject, version or "", *(names or ()), *(needed or ()))
        if "" in (subject, *(names or ())):
            raise ValueError("a subject and each of its items needs a name")
        if expires is not None and not (isinstance(expires, datetime) and expires.tzinfo):
            raise ValueError("expires= takes a datetime with a time zone")

        def described(record: SubjectRecord) -> SubjectRecord:
            record = describing.with_version(record, version)
            record = describing.with_items(record, names, filed, rule)
            record = describing.with_needs(record, needed)
            return evolve(record, expires=expires or record.expires, ends_itself=ends_itself)

        key = self._leases.take(subject, described)
        return Subject(subject, self._journal, key, self._ledger) if key else None

    def _work(
        self,
        subject: str,
        take: Callable[[], Subject | None],
        work: Callable[[Subject], object],
        probe: Callable[[], Any] | None,
        expires: datetime | None,
    ) -> Flow[ExitStatus]:
        begun = None
        self._cut_short.discard(subject)
        try:
            try:
                begun = take()
            except StateError:
                raise
            except Exception as error:  # only the library has run, so the message is its own
                self._leases.refuse(excerpt(str(subject), self._journal.secrets), error, expires)
                return ExitStatus.BLOCKED
            return (yield from self._run(begun, work, probe)) if begun else ExitStatus.OK
        except LeaseError:
            try:
                self._leases.lost(subject)
            except StateError as error:
                self._store_failed(error)
            return ExitStatus.PENDING
        except StateError as error:
            self._store_failed(error, subject)
            if isinstance(error, StoreError):
                self._cut_short.add(subject)
            self._release(begun)
            return ExitStatus.BLOCKED
        except BaseException as error:
            if type(error).__name__ in _INTERRUPTIONS:
                self._release(begun)
            raise

    def _run(
        self, subject: Subject, work: Callable[[Subject], object], probe: Callable[[], Any] | None
    ) -> Flow[ExitStatus]:
        returned, raised = None, None
        try:
            if probe is None or (yield from subject._probe(probe)):
                returned = require_sync((yield partial(work, subject)))
        except RecordError as error:
            returned = unusable(error)
        except StateError:
            raise
        except Exception as error:
            raised = error
        result = self._journal.driver.read_result(returned, raised)
        return subject._end(result if isinstance(result, Failure) else None, raised)

    def _step(
        self, name: str, call: Callable[[], Any], provider: str, host: str, sleep: Sleep
    ) -> Flow[Answer]:
        self._journal.check_names(name, provider, host)
        # The same name on another provider or host is another step.
        step = " on ".join(filter(None, (name, provider, host)))
        site = Site(CYCLE, step, provider=provider, host=host)
        try:
            self._begin_cycle()
            key = self._leases.key(CYCLE)
            return (yield from run_cycle_step(self._journal, key, site, call, sleep))
        except StateError as error:
            self._store_failed(error)
            return Answer(Action.STOP, store_failed(str(error)))

    def _finish(self) -> CycleResult:
        journal = self._journal
        self._open_store()
        for subject in self._cut_short:
            journal.note_ending(excerpt(subject, journal.secrets), INTERRUPTED)
        for subject in journal.log.working(journal.owner):
            try:
                self._leases.take_back(subject)
                self.resume(subject)._end(None, by_finish=True)
            except LeaseError:
                self._leases.lost(subject)
            except RecordError as error:
                self._leases.block_unusable(subject, error)
        self._sender.release()
        self._leases.expiries.announce()
        self._has_joined = False
        unsent, state = len(journal.board.unsent(self._store_failed)), journal.log.read()
        others_work = any(journal.log.working(owner) for owner in state.workers)
        result = conclude(
            journal.driver.policy,
            {*state.reasons, PENDING} if others_work else state.reasons,
            sorted({*self._providers, *state.providers}),
            journal.breaker.outages,
            unsent=unsent,
            trouble=self._trouble or ("" if state.began else _NO_RECORD),
        )
        if state.began:
            journal.log.change(
                lambda latest: evolve(
                    latest,
                    workers=without_name(latest.workers, journal.owner),
                    exit_status=int(result.exit_status),
                    last_line=result.last_line,
                )
            )
        return result

    def _release(self, subject: Subject | None) -> None:
        """Let another worker in at once. `finish` still ends the subject, if it can."""
        if subject:
            with suppress(StateError):
                self._journal.release(subject._key)

    def _send(self, channel: Callable[[Report], object], report: Report) -> bool:
        try:
            require_sync(channel(report))
        except Exception as error:
            if is_cancellation(error):
                raise
            cause = error if isinstance(error, Misuse) else describe(error)
            self._trouble = f"a report was not sent ({cause})"
            logger.error("a report was not sent: the channel raised %s", describe(error))
            return False
        return True

    def _store_failed(self, error: StateError, subject: str | None = None) -> None:
        self._trouble = str(error)
        # A subject's own damaged record has a blocker, which is reported only once.
        has_blocker = isinstance(error, RecordError) and repr(f"subject/{subject}") in str(error)
        if not has_blocker:
            self._store_error = str(error)
        logger.error("state is out of reach: %s", type(error).__name__)

    def _store_report(self) -> Report:
        return store_report(self._store_error, self._own_clock(), self._journal.secrets)
