"""What a worker does with a subject while it holds the lease."""

from __future__ import annotations

import json
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from attrs import evolve

from .._decisions.attempts import Action, Answer, Result
from .._decisions.exits import ExitStatus
from .._decisions.gate import Decision, Failed, Passed, Standing
from .._decisions.reports import Site, identity_of
from .._model.errors import Misuse, StateError
from .._model.redaction import escape
from .._model.values import Failure
from .._running.calls import require_sync
from .._running.flows import Flow, run_flow, run_flow_async, sleep_async
from .._storage.protocol import new_token
from ..allowance import AllowanceLedger, Grant
from ..breaker import Outage
from .journal import Journal, SubjectKey
from .records import PENDING, SubjectRecord, require_site
from .step import StoredStep, admit, emit_stop
from .transitions import CONSUME, JUDGE, WORK, Change, Request, Rules

_LARGEST_DATA = 2**20


class Subject:
    """A subject whose lease this worker holds. :class:`Cycle` makes it.

    Each method raises :class:`LeaseError` once another worker has taken the lease.
    """

    def __init__(
        self, name: str, journal: Journal, key: SubjectKey, ledger: AllowanceLedger
    ) -> None:
        self.name = name
        self._journal, self._key, self._ledger = journal, key, ledger
        self._read, self._commit = partial(journal.read, key), partial(journal.commit, key)

    def step(
        self,
        name: str,
        call: Callable[[], Result],
        *,
        item: str = "",
        provider: str = "",
        host: str = "",
        discriminator: str = "",
        repeatable: bool = True,
        matches_help: bool = False,
        once: bool = False,
        confirm: Callable[[], bool | None] | None = None,
    ) -> Answer:
        """Run a step under the retry rule, unless it is already done.

        :param name: Names the step. Each item has its own step of that name.
        :param call: Returns None when the step is complete, :class:`Passed` or :class:`Failed` to
            judge the item as well, :class:`Pending`, or a :class:`Failure`. What it raises is read
            as a Failure.
        :param item: With ``provider``, ``host`` and ``discriminator``, as for a :class:`Site`.
        :param repeatable: False for a step that must not happen twice, such as a payment.
        :param matches_help: The call cannot be corrected, so a malformed one is a blocker.
        :param once: The step is unrepeatable, and stays done under a new version of the subject.
        :param confirm: The step is unrepeatable, and this says whether an earlier attempt took
            effect: True, False, or None for "cannot tell". Say False only if it no longer can.
        """
        site = self._site(name, item, provider, host, discriminator)
        step = self._step(site, repeatable, once, matches_help, confirm)
        return run_flow(step.run(call, confirm, self._journal.sleep or time.sleep))

    async def step_async(
        self,
        name: str,
        call: Callable[[], Awaitable[Result] | Result],
        *,
        item: str = "",
        provider: str = "",
        host: str = "",
        discriminator: str = "",
        repeatable: bool = True,
        matches_help: bool = False,
        once: bool = False,
        confirm: Callable[[], Awaitable[bool | None] | bool | None] | None = None,
    ) -> Answer:
        """The same as :meth:`step`, where ``call`` and ``confirm`` may be coroutine functions."""
        site = self._site(name, item, provider, host, discriminator)
        step = self._step(site, repeatable, once, matches_help, confirm)
        return await run_flow_async(step.run(call, confirm, self._journal.sleep or sleep_async))

    def start(
        self,
        name: str,
        *,
        item: str = "",
        provider: str = "",
        host: str = "",
        discriminator: str = "",
        repeatable: bool = True,
        matches_help: bool = False,
        once: bool = False,
        confirm: Callable[[], bool | None] | None = None,
    ) -> Answer:
        """The first half of :meth:`step`. On ``RUN``, make the attempt and :meth:`record` it."""
        site = self._site(name, item, provider, host, discriminator)
        step = self._step(site, repeatable, once, matches_help, confirm)
        return run_flow(step.start(confirm))

    def record(
        self, name: str, result: Result, *, item: str = "", matches_help: bool = False
    ) -> Answer:
        """The second half. On ``RETRY`` or ``CORRECT``, :meth:`start` the step again."""
        return self._step(self._site(name, item), matches_help=matches_help).record(result)

    def resolve(self, name: str, *, happened: bool, item: str = "") -> None:
        """Say what became of an unrepeatable step that is in doubt or pending.

        :param happened: If it did not, it may run again in a cycle in which it has not yet run.
        """
        self._commit(partial(Rules.resolve, site=self._site(name, item), happened=happened))

    def redo(self, name: str, *, item: str = "") -> None:
        """Make one completed step run again, such as a fetch whose files were wiped.

        It also retries at once a step that is backing off after refusals. A step that is in doubt,
        or that was done with ``once``, is refused with a :class:`Misuse`.
        """
        self._commit(partial(Rules.redo, site=self._site(name, item)))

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
        self._journal.check_names(capability, host)
        site = require_site(self.name, capability, host)
        answer = self._commit(
            partial(Rules.require, site=site, present=present, installable=installable, error=error)
        ).answer
        emit_stop(self._journal, site, answer)
        return answer

    def consume(self, item: str, *, limit: int, attempt_id: str | None = None) -> Grant:
        """Charge one start of an item's code, once its sandbox is proven. Run it only if granted.

        A spent allowance raises a blocker. A hold grants only the one start that it waits on.

        :param limit: How many starts the item may ever have.
        :param attempt_id: Names this start. By default every call is a new one.
        """
        site, key = self._site(CONSUME, item), allowance_key(self.name, item)
        self._journal.check_names(attempt_id or "")
        if not self._journal.rules().may_consume(self._read(), item):
            return Grant(granted=False, used=self._ledger.used(key), limit=limit)
        grant = self._ledger.consume(key, attempt_id=attempt_id or new_token(), limit=limit)
        spent = Failure("allowance_exhausted", detail=f"{grant.used} of {limit} attempts are used.")
        if grant.granted:
            self._commit(partial(Rules.pass_check, site=site, kind=spent.kind))
        elif not grant.repeat:
            stopped = self._commit(partial(Rules.stop, site=site, failure=spent, holds=False))
            emit_stop(self._journal, site, stopped.answer)
        return grant

    def judge(self, item: str, standing: Passed | Failed) -> Answer:
        """Record an item's own result.

        While a needed capability is missing, a :class:`Failed` is not recorded, and the answer is
        ``STOP``.
        """
        if not isinstance(standing, (Passed, Failed)):
            raise Misuse("judge an item with Passed or Failed; a Failure leaves it unjudged")
        site = self._site(JUDGE, item)
        return self._commit(partial(Rules.judge, site=site, standing=standing)).answer

    def gate(self) -> Decision:
        """Ask the gate. Its ``waiting_on`` lists the items that are worth running."""
        return self._read().decision()

    @property
    def standings(self) -> Mapping[str, Standing]:
        """Each item in filing order, with None for one that is unjudged."""
        return self._read().standings()

    @property
    def held(self) -> bool:
        """Whether only the step that failed may run."""
        return self._read().hold.holds(self._journal.log.name, policy=self._journal.driver.policy)

    @property
    def data(self) -> Mapping[str, Any]:
        """A copy of what you have asked it to :meth:`remember`."""
        return json.loads(json.dumps(self._read().data))  # type: ignore[no-any-return]

    def remember(self, **values: Any) -> None:
        """Keep JSON values of your own with this version of the subject. They are not redacted."""

        def add(_: Rules, record: SubjectRecord) -> Change:
            text = json.dumps({**record.data, **values}, allow_nan=False)
            if len(text) > _LARGEST_DATA:
                raise Misuse("a subject's own data is at most 1 MiB of JSON")
            return Change(evolve(record, data=json.loads(text)))

        self._commit(add)

    def end(self, failure: Failure | None = None) -> ExitStatus:
        """Note how the subject stands, and give up the lease.

        :param failure: What stopped the work outside any step, if something did.
        """
        return self._end(failure)

    def _end(
        self, failure: Failure | None, raised: Exception | None = None, *, by_finish: bool = False
    ) -> ExitStatus:
        journal, now = self._journal, self._journal.driver.clock()
        try:
            ended = self._commit(
                partial(Rules.end, subject=self.name, crash=failure, by_finish=by_finish)
            ).record
            if not failure:
                journal.board.leave(unusable_identity(self.name), self.name, now)
            journal.note_ending(self.name, why := ended.unfinished)
        finally:
            journal.release(self._key)
        journal.log.remove_working(journal.owner, self.name)
        status = ExitStatus.of(blocked=why not in ("", PENDING), pending=bool(why))
        journal.driver.events.emit(
            type="ending",
            at=now,
            subject=self.name,
            outcome=ending_of(status),
            failure=failure,
            error=raised,
        )
        return status

    def _probe(self, probe: Callable[[], Any]) -> Flow[bool]:
        """Run the probe if the subject is held, and say whether work may proceed."""
        change = self._commit(Rules.start_probe)
        if change.answer.action is Action.RUN and (site := change.record.hold.site):
            yield from self._run_probe(probe, site.provider)
        return not self._is_stopped()

    def _is_stopped(self) -> bool:
        return self._journal.rules().stops_all_work(self._read())

    def _run_probe(self, probe: Callable[[], Any], provider: str) -> Flow[None]:
        journal = self._journal
        permit = admit(journal, provider) if provider else None
        if isinstance(permit, Outage):
            return
        try:
            failure = journal.driver.read_result((yield probe), None)
        except StateError:
            raise
        except Exception as error:
            failure = journal.driver.read_result(None, error)
        if not isinstance(require_sync(failure), (Failure, type(None))):
            raise Misuse("a probe returns None or a Failure")
        journal.breaker.record(permit, failure)
        self._commit(partial(Rules.finish_probe, failure=failure))

    def _step(
        self,
        site: Site,
        repeatable: bool = True,
        once: bool = False,
        matches_help: bool = False,
        confirm: Callable[[], Any] | None = None,
    ) -> StoredStep:
        request = Request(site, repeatable and not once and confirm is None, once, matches_help)
        return StoredStep(self._journal, self._key, request)

    def _site(
        self, step: str, item: str = "", provider: str = "", host: str = "", discriminator: str = ""
    ) -> Site:
        self._journal.check_names(step, item, provider, host, discriminator)
        return Site(
            self.name, step, item=item, provider=provider, host=host, discriminator=discriminator
        )


def allowance_key(subject: str, item: str) -> str:
    return f"{escape(subject)}/{escape(item)}"


def unusable(error: Exception) -> Failure:
    """For a subject whose record is damaged, or that could not be begun as it was described."""
    return Failure("invalid_configuration", detail=str(error))


def unusable_identity(subject: str) -> str:
    """No record can link to this blocker, so every subject that ends well asks to leave it."""
    return identity_of(Site(subject, WORK), unusable(ValueError()))


def ending_of(status: ExitStatus) -> str:
    return "completed" if status is ExitStatus.OK else status.name.lower()
