"""A Guardian's cycle over a store: subjects, reports and the exit status."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from attrs import evolve

from .._decisions.attempts import Action, Answer, Pending
from .._decisions.exits import ExitStatus
from .._decisions.reports import Report, Site
from .._model.errors import LeaseError, Misuse, RecordError, StateError, StoreError
from .._model.policy import GUARDIAN, Policy
from .._model.redaction import printable
from .._model.values import Failure, plain, strings, utc, without_name
from .._running.calls import describe, is_cancellation, require_sync
from .._running.events import Events, Hook, logger
from .._running.flows import Flow, run_flow, run_flow_async, sleep_async
from .._running.loop import Sleep
from .._running.process import ProcessResult
from .._storage.clock import Clock, checked_clock, utc_now
from .._storage.ledger import StoredLedger
from .._storage.protocol import Store
from .._storage.records import DEADLINE, clock_of
from ..allowance import AllowanceLedger
from .cycle_step import run_cycle_step
from .formats.migration import open_current
from .results import StepDriver
from .rules.describe import Description
from .rules.notices import store_failed, unusable
from .rules.record import CYCLE, INTERRUPTED, PENDING
from .rules.result import CycleResult, conclude
from .stored.leases import Leases
from .stored.outbox import Outbox, store_report
from .stored.sweep import Sweep
from .stored.writer import SubjectWriter
from .subject import Subject, ending_of

_NO_RECORD = "no cycle of this name began, or it is too old to be remembered"
_INTERRUPTIONS = ("KeyboardInterrupt", "SystemExit", "CancelledError")

Items = Mapping[str, Any] | Iterable[str] | None


class Cycle:
    """One worker's pass over its subjects. All state is in the store, so a restart loses nothing.

    :param store: From :func:`open_store`, or your own.
    :param name: Names the cycle. Use the same name after a restart, and a new one for a new cycle.
        A name that is used again an hour after its cycle finished also begins a new one.
    :param policy: The rules for retries, holds and reports.
    :param providers: The configured providers, beyond those that this cycle's steps name.
    :param secrets: Values to keep out of everything that is stored or reported, beyond those
        that the environment holds under a secret's name.
    :param worker: A name that no other running worker has. With one, a restart in the same cycle
        takes its subjects back at once; without, it waits for their leases to lapse.
    :param lease: Seconds that a lease outlasts its worker. It is renewed while your calls run.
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
        self._own_clock = checked_clock(clock or utc_now)  # for when the store's is out of reach
        now = self._own_clock if clock else clock_of(store, utc_now)
        driver = StepDriver(policy, now, Events(plain(name), on_event))
        self._writer = writer = SubjectWriter.open(
            store,
            driver,
            plain(name),
            worker=plain(worker or ""),
            lease=lease,
            secrets=secrets,
            deadline=deadline,
            sleep=sleep,
        )
        for given in (name, worker or ""):
            writer.name(given)
        self._providers = tuple(map(writer.name, strings(providers)))
        self._leases, self._sweep, self._outbox = Leases(writer), Sweep(writer), Outbox(writer)
        self._ledger = ledger or StoredLedger(store, deadline=deadline)
        self._has_begun = self._has_worked = self._has_joined = False
        self._cut_short: set[str] = set()  # subjects that a failure of the store stopped
        self._trouble = self._store_error = ""  # what went wrong and could not be stored
        self._not_sent: dict[str, str] = {}  # by report, what the channel did

    def work(
        self,
        subject: str,
        work: Callable[[Subject], object],
        *,
        version: str | None = None,
        items: Items = None,
        rule: str | None = None,
        needs: Iterable[str] | None = None,
        probe: Callable[[], object] | None = None,
        expires: datetime | None = None,
    ) -> ExitStatus:
        """:meth:`begin` a subject, call ``work`` with it, and end it. Returns how it stands.

        Whatever goes wrong, or a Failure that ``work`` returns, blocks this subject alone and
        shows in :meth:`finish`. Only a cancellation is raised. For a planned stop, ``work`` returns
        ``Pending()``.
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
        probe: Callable[[], object] | None = None,
        expires: datetime | None = None,
    ) -> ExitStatus:
        """The same for a coroutine function, which uses the subject's ``_async`` methods."""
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
        probe: Callable[[], object] | None = None,
        expires: datetime | None = None,
    ) -> Subject | None:
        """Take a subject's lease. Returns None if the subject has settled.

        Whatever you leave out, the probe aside, stays as it was.

        :param version: Under a new version, steps and standings start afresh. Allowances do not.
        :param items: By item, when it was filed. Only ``earliest_valid`` needs more than names.
            They are added to those that it has. One whose filing time changes is judged again.
        :param rule: As for :func:`gate`. With none, every item must be judged, and must pass.
        :param needs: The capabilities that the subject asks for.
        :param probe: A cheap check, which returns None, a Failure or a ProcessResult. It runs only
            while the subject is held, in place of the step that failed.
        :param expires: If the subject is unfinished six hours before this time, or at it, the
            operator is told, unless its Verdict has gone out.
        :raises LeaseError: If another worker holds the subject.
        """
        begun = self._take(subject, version, items, rule, needs, expires)
        if begun and probe:
            run_flow(begun._probe(probe))
        return begun

    def resume(self, subject: str) -> Subject:
        """A subject that this worker has begun in this cycle, perhaps in another process."""
        open_current(self._writer)
        return Subject(plain(subject), self._writer, self._writer.key(subject), self._ledger)

    def unfinished(self) -> tuple[str, ...]:
        """The subjects that still owe something, even those that your listing has dropped."""
        try:
            open_current(self._writer)
            return tuple(self._sweep.unfinished())
        except StateError as error:  # it shows in `finish`, and the operator is told
            self._store_failed(error)
            return ()

    def step(
        self, name: str, call: Callable[[], Any], *, provider: str = "", host: str = ""
    ) -> Answer:
        """Run a step outside any subject, such as listing the subjects, under the retry rule.

        It runs whenever you ask, and what stops it is a blocker like any other.

        :param call: Returns a :class:`Failure`, or any value, which becomes the answer's ``value``.
            A :class:`ProcessResult` that failed is its failure.
        """
        sleep = self._writer.sleep or time.sleep
        return run_flow(self._step(name, call, provider, host, sleep))

    async def step_async(
        self, name: str, call: Callable[[], Any], *, provider: str = "", host: str = ""
    ) -> Answer:
        """The same as :meth:`step`, where ``call`` may be a coroutine function."""
        sleep = self._writer.sleep or sleep_async
        return await run_flow_async(self._step(name, call, provider, host, sleep))

    def remove(self, subject: str, *, damaged: bool = False) -> bool:
        """A subject has settled: clear its blockers and leave a tombstone. Its allowances stay.

        Returns False, and changes nothing, while another worker has the subject.

        :param damaged: Remove it even if its record cannot be read.
        :raises Misuse: While one of its effects is in doubt.
        """
        subject = self._writer.name(subject)
        self._begin_cycle()
        try:
            self._leases.remove(subject, damaged=damaged)
        except LeaseError:
            return False
        return True

    def outbox(self) -> tuple[Report, ...]:
        """The reports to send, oldest first. Empty while another worker is sending them."""
        self._begin_cycle()
        self._sweep.check_workers()
        self._sweep.review_due()
        return self._outbox.take(self._store_failed)

    def acknowledge(self, report_id: str) -> bool:
        """A report has been sent. Returns False if no report has that id."""
        if not self._has_begun:
            open_current(self._writer)
        self._not_sent.pop(report_id, None)
        return self._outbox.acknowledge(report_id)

    def send_reports(self, channel: Callable[[Report], object]) -> None:
        """Hand each report to your channel. If the store has failed, it is told that too.

        A report stays for the next cycle if the channel raises, or returns False, a Failure or a
        ProcessResult that failed.
        """
        try:
            for report in self.outbox():
                if self._send(channel, report):
                    self.acknowledge(report.id)
        except StateError as error:
            self._store_failed(error)
        if self.store_report and self._send(channel, self.store_report):
            self._store_error = ""

    @property
    def store_report(self) -> Report | None:
        """The report to send if the store has failed in this cycle. No outbox can hold it."""
        if not self._store_error:
            return None
        return store_report(self._store_error, self._own_clock(), self._writer.secrets)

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
        self._writer.driver.events.emit(type="ending", at=self._own_clock(), outcome=outcome)
        return result

    def _begin_cycle(self, *, to_work: bool = False, as_worker: bool = False) -> None:
        writer, is_new_work = self._writer, to_work and not self._has_worked
        open_current(writer, create=True)
        # If the log has dropped this very cycle, starting it anew would forget its failures.
        may_create = is_new_work or not self._has_begun
        owner = writer.owner if as_worker else ""
        writer.log.enter(may_renew=is_new_work, may_create=may_create, owner=owner)
        self._has_begun, self._has_worked = True, self._has_worked or to_work
        if as_worker and not self._has_joined:
            self._sweep.join()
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
        self._begin_cycle(to_work=True, as_worker=True)
        name = self._writer.name
        filed = items if isinstance(items, Mapping) else dict.fromkeys(strings(items or ()))
        described = Description(
            version=None if version is None else name(version),
            items=None if items is None else {name(item): when for item, when in filed.items()},
            rule=name(rule) if rule else None,
            needs=None if needs is None else tuple(map(name, strings(needs))),
            expires=None if expires is None else utc(expires),
        )
        if not (subject := name(subject)) or "" in filed:
            raise Misuse("a subject and each of its items needs a name")
        key = self._leases.take(subject, described, ends_itself=ends_itself)
        return Subject(subject, self._writer, key, self._ledger) if key else None

    def _work(
        self,
        subject: str,
        take: Callable[[], Subject | None],
        work: Callable[[Subject], object],
        probe: Callable[[], Any] | None,
        expires: datetime | None,
    ) -> Flow[ExitStatus]:
        begun, subject = None, self._writer.label(subject)
        self._cut_short.discard(subject)
        try:
            try:
                begun = take()
            except StateError:
                raise
            except Exception as error:  # only the library has run, so the message is its own
                is_a_time = isinstance(expires, datetime) and expires.utcoffset() is not None
                self._leases.refuse(subject, error, utc(expires) if expires and is_a_time else None)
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
            with subject.keep_lease():
                if probe is None or (yield from subject._probe(probe)):
                    returned = require_sync((yield partial(work, subject)))
        except RecordError as error:
            returned = unusable(error)
        except StateError:
            raise
        except Exception as error:
            raised = error
        result = self._writer.driver.read_result(returned, raised)
        return subject._end(result if isinstance(result, (Failure, Pending)) else None, raised)

    def _step(
        self, name: str, call: Callable[[], Any], provider: str, host: str, sleep: Sleep
    ) -> Flow[Answer]:
        name, provider, host = map(self._writer.name, (name, provider, host))
        # The same name on another provider or host is another step.
        step = " on ".join(filter(None, (name, provider, host)))
        site = Site(CYCLE, step, provider=provider, host=host)
        try:
            self._begin_cycle(to_work=True)
            return (yield from run_cycle_step(self._writer, site, call, sleep))
        except StateError as error:
            self._store_failed(error)
            return Answer(Action.STOP, store_failed(str(error)))

    def _finish(self) -> CycleResult:
        writer = self._writer
        open_current(writer)
        for subject in self._cut_short:
            writer.note_ending(subject, INTERRUPTED)
        for subject in writer.log.working(writer.owner):
            try:
                self._leases.take_back(subject)
                self.resume(subject)._end(None, by_finish=True)
            except LeaseError:
                self._leases.lost(subject)
            except RecordError as error:
                self._leases.block_unusable(subject, error)
        self._outbox.release()
        self._sweep.review_due()
        self._has_joined = self._has_worked = False
        unsent, state = writer.board.unsent(self._store_failed), writer.log.read()
        not_sent = (self._not_sent[report.id] for report in unsent if report.id in self._not_sent)
        others_work = any(writer.log.working(owner) for owner in state.workers)
        result = conclude(
            writer.driver.policy,
            {*state.reasons, PENDING} if others_work else state.reasons,
            sorted({*self._providers, *state.providers}),
            writer.breaker.outages,
            unsent=len(unsent),
            trouble=self._trouble or next(not_sent, "") or ("" if state.began else _NO_RECORD),
        )
        if state.began:
            writer.log.change(
                lambda latest: evolve(
                    latest,
                    workers=without_name(latest.workers, writer.owner),
                    finished=latest.finished or writer.driver.clock(),
                    exit_status=int(result.exit_status),
                    last_line=result.last_line,
                )
            )
        return result

    def _release(self, subject: Subject | None) -> None:
        """Let another worker in at once. `finish` still ends the subject, if it can."""
        if subject:
            with suppress(StateError):
                self._writer.release(subject._key)

    def _send(self, channel: Callable[[Report], object], report: Report) -> bool:
        try:
            answer = require_sync(channel(report))
        except Exception as error:
            if is_cancellation(error):
                raise
            why = str(error) if isinstance(error, Misuse) else describe(error)
        else:
            failure = answer.failure if isinstance(answer, ProcessResult) else answer
            if not (failure is False or isinstance(failure, Failure)):
                return True
            why = failure.kind if failure else "the channel returned False"
        self._not_sent[report.id] = f"a report was not sent ({why})"
        logger.error("a report was not sent: %s", why)
        return False

    def _store_failed(self, error: StateError, subject: str | None = None) -> None:
        self._trouble = str(error)
        # A subject's own damaged record has a blocker, which is reported only once.
        has_blocker = isinstance(error, RecordError) and repr(f"subject/{subject}") in str(error)
        if not has_blocker:
            self._store_error = str(error)
        logger.error("state is out of reach: %s", type(error).__name__)
