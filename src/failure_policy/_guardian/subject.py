"""What a worker does with a subject while it holds the lease."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from attrs import evolve

from .._decisions.attempts import Action, Answer, Pending
from .._decisions.exits import ExitStatus
from .._decisions.gate import Decision, Failed, Passed, Standing
from .._decisions.reports import Site
from .._model.errors import Misuse
from .._model.redaction import escape
from .._model.values import Failure
from .._running.flows import Flow, run_flow, run_flow_async, sleep_async
from .._running.process import PathLike
from .._storage.protocol import new_token
from ..allowance import AllowanceLedger, Grant, checked_limit
from . import files
from .attempt import StoredStep, emit_stop, unless_wiped
from .results import StepResult, run_check
from .rules import describe, ending, holds, judging, notices, paying, steps
from .rules.change import Change, Context, stop
from .rules.next_call import SANDBOX
from .rules.outlook import Outlook, outlook
from .rules.record import CONSUME, JUDGE, RUN, VERDICT, Files, SubjectRecord, check_site
from .rules.steps import Request
from .sandbox import ItemRun
from .stored.leases import clear_unusable
from .stored.renewal import Renewal
from .stored.writer import SubjectKey, SubjectWriter

T = TypeVar("T")

_LARGEST_DATA = 2**20


class Subject:
    """A subject whose lease this worker holds. :class:`Cycle` makes it.

    Each method raises :class:`LeaseError` once another worker has taken the lease. Each one that
    ends in ``_async`` is the same as its twin, and also takes coroutine functions.
    """

    def __init__(
        self, name: str, writer: SubjectWriter, key: SubjectKey, ledger: AllowanceLedger
    ) -> None:
        self.name = name
        self._writer, self._key, self._ledger = writer, key, ledger
        self._read, self._commit = partial(writer.read, key), partial(writer.commit, key)
        self._renewal = Renewal(partial(writer.renew, key), writer.lease_length.total_seconds())

    # The three calls of a whole Guardian

    def run_item(
        self,
        item: str,
        run: Callable[[], StepResult],
        *,
        check: Callable[[], object],
        limit: int,
        host: str = SANDBOX,
    ) -> Answer:
        """Check the sandbox, charge one start, run an item's code, check again, and judge it.

        An item that is judged, or that cannot change the outcome, is skipped.

        :param run: Returns :class:`Passed`, :class:`Failed`, a :class:`Failure` or a
            :class:`ProcessResult`. Of that, exit 0 passes, and another exit or a timeout fails.
            Exits 125 to 127, SIGKILL and SIGTERM leave the item unjudged.
        :param check: Runs something harmless in the same sandbox. It returns None, a Failure or
            a ProcessResult.
        :param limit: How many starts the item may ever have.
        :param host: Names the sandbox. The check proves the capability of that name.
        """
        return run_flow(self._run_item(item, run, check, limit, host))

    async def run_item_async(
        self,
        item: str,
        run: Callable[[], Awaitable[StepResult] | StepResult],
        *,
        check: Callable[[], object],
        limit: int,
        host: str = SANDBOX,
    ) -> Answer:
        """See :meth:`run_item`."""
        return await run_flow_async(self._run_item(item, run, check, limit, host))

    def verdict(
        self,
        send: Callable[[Decision], StepResult],
        *,
        confirm: Callable[[], bool | None] | None = None,
        idempotent: bool = False,
    ) -> Answer:
        """Send the Verdict: only through an open gate, and once for the subject.

        :param send: Gets the gate's :class:`Decision`, and returns as a step does.
        :param confirm: Says whether the Verdict has gone out: True, False, or None for "cannot
            tell". Say False only if no earlier attempt can still take effect.
        :param idempotent: Sending it again is harmless, so a failure leaves no doubt.
        """
        return run_flow(self._verdict(send, confirm, idempotent, time.sleep))

    async def verdict_async(
        self,
        send: Callable[[Decision], Awaitable[StepResult] | StepResult],
        *,
        confirm: Callable[[], Awaitable[bool | None] | bool | None] | None = None,
        idempotent: bool = False,
    ) -> Answer:
        """See :meth:`verdict`."""
        return await run_flow_async(self._verdict(send, confirm, idempotent, sleep_async))

    def step(
        self,
        name: str,
        call: Callable[[], StepResult],
        *,
        item: str = "",
        provider: str = "",
        host: str = "",
        discriminator: str = "",
        makes: PathLike | None = None,
        saves: PathLike | None = None,
        matches_help: bool = False,
        once: bool = False,
        repeatable: bool = True,
        confirm: Callable[[], bool | None] | None = None,
    ) -> Answer:
        """Run a step under the retry rule, unless it is already done.

        :param name: Names the step. Each item has its own step of that name.
        :param call: Returns None when the step is complete, :class:`Passed` or :class:`Failed` to
            judge the item as well, :class:`Pending`, a :class:`Failure` or a
            :class:`ProcessResult`. What it raises is read as a Failure.
        :param item: With ``provider``, ``host`` and ``discriminator``, as for a :class:`Site`.
        :param makes: The step is done only while this path exists.
        :param saves: The step is done only while this file holds what the step left in it.
        :param matches_help: The call cannot be corrected, so a malformed one is a blocker.
        :param once: The step is an effect: it happens at most once for the subject.
        :param repeatable: False for an effect that happens at most once for each version.
        :param confirm: As for :meth:`verdict`. It also makes the step such an effect.
        """
        site = self._site(name, item, provider, host, discriminator)
        request = self._request(site, makes, saves, matches_help, once, repeatable, confirm)
        return run_flow(self._step(request, call, confirm, time.sleep))

    async def step_async(
        self,
        name: str,
        call: Callable[[], Awaitable[StepResult] | StepResult],
        *,
        item: str = "",
        provider: str = "",
        host: str = "",
        discriminator: str = "",
        makes: PathLike | None = None,
        saves: PathLike | None = None,
        matches_help: bool = False,
        once: bool = False,
        repeatable: bool = True,
        confirm: Callable[[], Awaitable[bool | None] | bool | None] | None = None,
    ) -> Answer:
        """See :meth:`step`."""
        site = self._site(name, item, provider, host, discriminator)
        request = self._request(site, makes, saves, matches_help, once, repeatable, confirm)
        return await run_flow_async(self._step(request, call, confirm, sleep_async))

    # The finer calls

    def start(
        self,
        name: str,
        *,
        item: str = "",
        provider: str = "",
        host: str = "",
        discriminator: str = "",
        makes: PathLike | None = None,
        matches_help: bool = False,
        once: bool = False,
        repeatable: bool = True,
        confirm: Callable[[], bool | None] | None = None,
        trusted: bool = True,
    ) -> Answer:
        """The first half of :meth:`step`. On ``RUN``, make the attempt and :meth:`record` it.

        :param trusted: False if the attempt starts the item's code. It then uses up one charge
            from :meth:`consume`, and does not start without one.
        """
        site = self._site(name, item, provider, host, discriminator)
        if not (trusted or item):
            raise Misuse("a step that is not trusted runs an item's code: name the item")
        request = self._request(site, makes, None, matches_help, once, repeatable, confirm)
        step = StoredStep(
            self._writer, self._key, evolve(request, by_caller=True, needs_a_charge=not trusted)
        )
        return run_flow(self._with_lease(step.start(confirm)))

    def record(
        self, name: str, result: StepResult, *, item: str = "", matches_help: bool = False
    ) -> Answer:
        """The second half. On ``RETRY`` or ``CORRECT``, :meth:`start` the step again."""
        request = Request(site=_only_one_verdict(self._site(name, item)), matches_help=matches_help)
        return StoredStep(self._writer, self._key, request).record(result)

    def keep_lease(self) -> AbstractContextManager[None]:
        """Renew the lease during a ``with`` block, such as between those two halves."""
        return self._renewal.during_a_call()

    def resolve(self, name: str, *, happened: bool, item: str = "") -> None:
        """Say what became of an effect that is in doubt or pending.

        :param happened: If it did not, it may run again in a cycle in which it has not yet run.
        """
        if not isinstance(happened, bool):  # None must not be taken for "it never happened"
            raise Misuse("happened= takes True or False")
        self._commit(partial(paying.resolve, site=self._site(name, item), happened=happened))

    def redo(self, name: str, *, item: str = "") -> None:
        """Make one completed step run again, or retry at once one that is backing off.

        A Verdict, a ``once`` step that has happened and an effect in doubt are a :class:`Misuse`.
        """
        self._commit(partial(steps.redo, site=self._site(name, item)))

    def require(
        self,
        capability: str,
        *,
        present: bool,
        installable: bool = False,
        host: str = "local",
        error: str = "",
    ) -> Answer:
        """Say whether the host has a capability. Its absence matters only if the subject needs it.

        Until a needed one is found present, no attempt is consumed, no item can be failed, and the
        gate stays shut.

        :param installable: You could install it, so the answer is ``INSTALL``.
        :param error: What the failed check printed, for the report.
        """
        site = check_site(self.name, self._writer.name(capability), self._writer.name(host))
        answer = self._commit(
            partial(
                judging.require, site=site, present=present, installable=installable, error=error
            )
        ).answer
        emit_stop(self._writer, site, answer)
        return answer

    def consume(self, item: str, *, limit: int, attempt_id: str | None = None) -> Grant:
        """Charge one start of an item's code, once its sandbox is proven. Run it only if granted.

        A spent allowance raises a blocker. A hold grants only the one start that it waits on.

        :param limit: How many starts the item may ever have.
        :param attempt_id: Names this start. By default every call is a new one.
        """
        return self._charge(item, limit, self._writer.name(attempt_id or ""), for_later=True)

    def judge(self, item: str, standing: Passed | Failed) -> Answer:
        """Record an item's own result.

        The answer is ``STOP``, and nothing is recorded, once the Verdict may have gone out. So it
        is for a :class:`Failed` while a step of the item is stopped or a capability is missing.
        """
        if not isinstance(standing, (Passed, Failed)):
            raise Misuse("judge an item with Passed or Failed; a Failure leaves it unjudged")
        site = self._site(JUDGE, item)

        def judge(context: Context, record: SubjectRecord) -> Change:
            if isinstance(standing, Failed) and (wiped := unless_wiped(record, site.item)):
                return Change(record, Answer(Action.STOP, wiped, note=wiped.detail))
            return judging.judge(context, record, site, standing)

        return self._commit(judge).answer

    def withdraw(self, item: str) -> None:
        """Take an item out, until it is named again. Nothing else does."""
        item = self._writer.name(item)
        self._commit(lambda _, record: Change(describe.withdraw(record, item)))

    def remember(self, **values: Any) -> None:
        """Keep JSON values of your own with this version of the subject. A secret is refused."""

        def add(_: Context, record: SubjectRecord) -> Change:
            text = json.dumps({**record.data, **values}, allow_nan=False)
            if len(text) > _LARGEST_DATA:
                raise Misuse("a subject's own data is at most 1 MiB of JSON")
            return Change(evolve(record, data=json.loads(text)))

        given = json.dumps(values, allow_nan=False)
        if any(json.dumps(secret)[1:-1] in given for secret in self._writer.secrets):
            raise Misuse("a value to remember holds one of the secrets")
        self._commit(add)

    def end(self, failure: Failure | Pending | None = None) -> ExitStatus:
        """Note how the subject stands, and give up the lease.

        :param failure: What stopped the work outside any step, or ``Pending()`` for a planned stop.
        """
        return self._end(failure)

    # Where it stands

    def gate(self) -> Decision:
        """Ask the gate. Its ``waiting_on`` lists the items that are worth running."""
        return self._read().gate()

    def outlook(self) -> Outlook:
        """What is done, what is owed, what stops it, and which call to make next."""
        record = self._read()
        seen = outlook(self._writer.driver.policy, record, files.wiped(record))
        site = evolve(seen.next.site, subject=self.name)
        return evolve(seen, next=seen.next._replace(site=site))

    @property
    def standings(self) -> Mapping[str, Standing]:
        """Each item in filing order, with None for one that is unjudged."""
        return self._read().judged_items.standings()

    @property
    def held(self) -> bool:
        """Whether only the step that failed may run."""
        record = self._read()
        return record.hold.holds(record.cycle, policy=self._writer.driver.policy)

    @property
    def data(self) -> Mapping[str, Any]:
        """A copy of what you have asked it to :meth:`remember`."""
        return json.loads(json.dumps(self._read().data))  # type: ignore[no-any-return]

    def _run_item(self, item: str, run: Any, check: Any, limit: int, host: str) -> Flow[Answer]:
        if not (callable(run) and callable(check) and item and host):
            raise Misuse("run_item takes an item, and functions to run it and to check the sandbox")
        site = self._site(RUN, item, host=host)
        charge = partial(self._charge, site.item, checked_limit(limit), "", for_later=False)
        return self._with_lease(ItemRun(self._writer, self._key, site, run, check, charge).flow())

    def _verdict(self, send: Any, confirm: Any, idempotent: bool, sleep: Any) -> Flow[Answer]:
        request = Request(site=self._site(VERDICT), is_effect=True, idempotent=idempotent)
        if not callable(send):
            raise Misuse("verdict takes a function, which gets the decision")
        return self._step(request, lambda: send(self.gate()), confirm, sleep)

    def _step(self, request: Request, call: Any, confirm: Any, sleep: Any) -> Flow[Answer]:
        step = StoredStep(self._writer, self._key, request)
        return self._with_lease(step.run(call, confirm, self._writer.sleep or sleep))

    def _with_lease(self, flow: Flow[T]) -> Flow[T]:
        with self.keep_lease():
            return (yield from flow)

    def _charge(self, item: str, limit: int, attempt_id: str, *, for_later: bool) -> Grant:
        site, writer = self._site(CONSUME, item), self._writer
        key, record = allowance_key(self.name, site.item), self._read()
        if not judging.may_charge(writer.context(record.cycle), record, site.item):
            return Grant(granted=False, used=self._ledger.used(key), limit=limit)
        grant = self._ledger.consume(key, attempt_id=attempt_id or new_token(), limit=limit)
        if grant.granted:
            self._commit(partial(judging.charged, site=site, for_later=for_later))
        elif not grant.repeat:
            spent = notices.allowance_used(evolve(site, step=RUN), grant.used, limit)
            emit_stop(writer, site, self._commit(partial(stop, site=site, failure=spent)).answer)
        return grant

    def _end(
        self,
        result: Failure | Pending | None,
        raised: Exception | None = None,
        *,
        by_finish: bool = False,
    ) -> ExitStatus:
        writer, now = self._writer, self._writer.driver.clock()
        failure = result if isinstance(result, Failure) else None
        try:
            end = partial(ending.end, subject=self.name, result=result, by_finish=by_finish)
            ended = self._commit(end).record
            if not failure:
                clear_unusable(writer, self.name)
            seen = outlook(writer.driver.policy, ended)
            if seen.exit_status:
                writer.watch(self._key, ended)
            writer.note_ending(self.name, seen.why_unfinished)
        finally:
            writer.release(self._key)
        writer.log.remove_working(writer.owner, self.name)
        facts = {"outcome": ending_of(seen.exit_status), "failure": failure, "error": raised}
        writer.driver.events.emit(type="ending", at=now, subject=self.name, **facts)
        return seen.exit_status

    def _probe(self, probe: Callable[[], Any]) -> Flow[bool]:
        """Run the probe if the subject is held, and say whether work may proceed."""
        writer, change = self._writer, self._commit(holds.start_probe)
        if change.answer.action is Action.RUN and (site := change.record.hold.site):
            permit = writer.breaker.admit(site.provider) if site.provider else None
            if permit or not site.provider:
                failure = yield from self._with_lease(run_check(writer.driver, probe))
                writer.breaker.record(permit, failure)
                change = self._commit(partial(holds.finish_probe, failure=failure))
        return not holds.stops_all_work(writer.driver.policy, change.record)

    def _request(
        self,
        site: Site,
        makes: PathLike | None,
        saves: PathLike | None,
        matches_help: bool,
        once: bool,
        repeatable: bool,
        confirm: object,
    ) -> Request:
        site = _only_one_verdict(site)
        paths = [
            self._writer.name(os.path.abspath(path)) if path else "" for path in (makes, saves)
        ]
        return Request(
            site=site,
            is_effect=once or not repeatable or confirm is not None,
            once=once,
            matches_help=matches_help,
            files=Files(site, paths[0], paths[1]) if any(paths) else None,
        )

    def _site(
        self, step: str, item: str = "", provider: str = "", host: str = "", discriminator: str = ""
    ) -> Site:
        step, item, provider, host, discriminator = map(
            self._writer.name, (step, item, provider, host, discriminator)
        )
        return Site(
            self.name, step, item=item, provider=provider, host=host, discriminator=discriminator
        )


def _only_one_verdict(site: Site) -> Site:
    return evolve(site, item="") if site.step == VERDICT else site


def allowance_key(subject: str, item: str) -> str:
    return f"{escape(subject)}/{escape(item)}"


def ending_of(status: ExitStatus) -> str:
    return "completed" if status is ExitStatus.OK else status.name.lower()
