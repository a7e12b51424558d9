"""What a worker does with a subject while it holds the lease."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from attrs import evolve

from .._decisions.allowance import Grant
from .._decisions.attempts import Action, Answer, Pending, Result
from .._decisions.blockers import Hold
from .._decisions.breaker import Outage, Permit, turned_away
from .._decisions.exits import ExitStatus
from .._decisions.gate import Decision, Failed, Passed, Standing
from .._decisions.reports import Site, excerpt
from .._model.errors import Misuse, StateError
from .._model.redaction import escape
from .._model.values import Failure
from .._running.calls import failure_from, require_sync
from .._running.flows import run_flow
from .._running.loop import Paused, Run
from .._storage.ledger import AllowanceLedger
from .._storage.protocol import new_token
from .journal import Journal, SubjectKey
from .records import PENDING, SubjectRecord
from .transitions import CONSUME, Change, with_permit

_LARGEST_DATA = 2**20


class Subject:
    """A subject whose lease this worker holds. :class:`Cycle` makes it.

    Each method raises :class:`LeaseError` once another worker has taken the lease.
    """

    def __init__(
        self, name: str, journal: Journal, key: SubjectKey, ledger: AllowanceLedger
    ) -> None:
        self.name = name
        self._journal, self._key, self._ledger, self._rules = journal, key, ledger, journal.rules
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
    ) -> Answer:
        """Run a step under the retry rule, unless it is already done.

        ``call`` returns None when the step is complete, :class:`Passed` or :class:`Failed` to judge
        the item as well, :class:`Pending`, or a :class:`Failure`. What it raises is read as one.
        ``item``, ``provider``, ``host`` and ``discriminator`` are those of a :class:`Site`.

        :param repeatable: False for a step that must not happen twice.
        :param matches_help: The call cannot be corrected, so a malformed one is a blocker.
        """
        site = self._site(name, item, provider, host, discriminator)
        step = _StoredStep(self._journal, self._key, site, repeatable, matches_help)
        return run_flow(self._journal.driver.drive(step, lambda _: call(), self._journal.sleep))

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
    ) -> Answer:
        """The first half of :meth:`step`. On ``RUN``, make the attempt and :meth:`record` it."""
        site = self._site(name, item, provider, host, discriminator)
        run = _StoredStep(self._journal, self._key, site, repeatable, matches_help).begin_attempt(
            None
        )
        return run if isinstance(run, Answer) else Answer(Action.RUN)

    def record(
        self, name: str, result: Result, *, item: str = "", matches_help: bool = False
    ) -> Answer:
        """The second half. On ``RETRY`` or ``CORRECT``, :meth:`start` the step again."""
        site = self._site(name, item)
        step = _StoredStep(self._journal, self._key, site, True, matches_help)
        stored = self._read().step(site)
        step.permit, run = stored.permit, Run(stored.site.provider, self._journal.clock())
        return self._journal.driver.end_attempt(step, run, result, None)

    def resolve(self, name: str, *, happened: bool, item: str = "") -> None:
        """Say what became of an unrepeatable step that is in doubt or pending.

        If it never happened, it may run again in a cycle in which it has not yet run.
        """
        self._commit(partial(self._rules.resolve, site=self._site(name, item), happened=happened))

    def require(
        self, capability: str, *, present: bool, installable: bool = False, host: str = "local"
    ) -> Answer:
        """Say whether the host has a capability. Its absence blocks only a subject in need."""
        site = self._site(f"(require {capability})", host=host, discriminator=capability)
        return self._commit(
            partial(self._rules.require, site=site, present=present, installable=installable)
        )

    def consume(self, item: str, *, limit: int, attempt_id: str | None = None) -> Grant:
        """Charge one start of an item's code, once its sandbox is proven. Run it only if granted.

        A spent allowance raises a blocker. A hold grants only the one start that it waits on.

        :param attempt_id: Names this start. By default every call is a new one.
        """
        site, key = self._site(CONSUME, item), f"{escape(self.name)}/{escape(item)}"
        self._journal.check_names(attempt_id or "")
        if not self._rules.may_consume(self._read_with(item), item):
            return Grant(granted=False, used=self._ledger.used(key), limit=limit)
        grant = self._ledger.consume(key, attempt_id=attempt_id or new_token(), limit=limit)
        spent = Failure("allowance_exhausted", detail=f"{grant.used} of {limit} attempts are used.")
        if grant.granted:
            self._commit(partial(self._rules.pass_check, site=site, kind=spent.kind))
        elif not grant.repeat:
            self._commit(partial(self._rules.stop, site=site, failure=spent, holds=False))
        return grant

    def judge(self, item: str, standing: Passed | Failed) -> None:
        """Record an item's own result."""
        if not isinstance(standing, (Passed, Failed)):
            raise Misuse("judge an item with Passed or Failed; a Failure leaves it unjudged")
        self._journal.check_names(item)
        self._read_with(item)
        standing = _redacted(standing, self._journal)
        self._commit(partial(self._rules.judge, item=item, standing=standing))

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
        return self._rules.held(self._read())

    @property
    def data(self) -> Mapping[str, Any]:
        """A copy of what you have asked it to :meth:`remember`."""
        return json.loads(json.dumps(self._read().data))  # type: ignore[no-any-return]

    def remember(self, **values: Any) -> None:
        """Keep JSON values of your own with this version of the subject. They are not redacted."""
        text = json.dumps({**self._read().data, **values}, allow_nan=False)
        if len(text) > _LARGEST_DATA:
            raise Misuse("a subject's own data is at most 1 MiB of JSON")
        new = {name: value for name, value in json.loads(text).items() if name in values}
        self._commit(lambda record: Change(evolve(record, data={**record.data, **new})))

    def end(self, failure: Failure | None = None) -> ExitStatus:
        """Note how the subject stands, and give up the lease.

        :param failure: What stopped the work outside any step, if something did.
        """
        why = str(self._rules.unfinished(self._read(), failure))
        self._journal.end_subject(self.name, why, failure)
        self._commit(partial(self._rules.end, crash=failure))
        return ExitStatus.of(blocked=why not in ("", PENDING), pending=bool(why))

    def _probe(self, probe: Callable[[], Failure | None]) -> bool:
        """Run the probe if the subject is held, and say whether work may proceed."""
        if self._commit(self._rules.start_probe).action is not Action.RUN:
            return not self.held
        site = self._read().hold.site
        permit = self._journal.admit(site.provider) if site and site.provider else None
        if isinstance(permit, Outage):
            return False
        try:
            failure = probe()
        except Exception as error:
            failure = _failure_from(error, self._journal)
        if require_sync(failure) is not None and not isinstance(failure, Failure):
            raise Misuse("a probe returns None or a Failure")
        self._journal.record_attempt(permit, failure)
        if failure is None:  # that lifts the hold, but clears no blocker
            self._commit(lambda record: Change(evolve(record, hold=Hold())))
        return failure is None

    def _site(
        self, step: str, item: str = "", provider: str = "", host: str = "", discriminator: str = ""
    ) -> Site:
        self._journal.check_names(step, item, provider, host, discriminator)
        return Site(
            self.name, step, item=item, provider=provider, host=host, discriminator=discriminator
        )

    def _read_with(self, item: str) -> SubjectRecord:
        """The record, which must have this item."""
        record = self._read()
        record.require_item(item or "(no name)")
        return record


class _StoredStep:
    """One step, as the attempt loop sees it."""

    def __init__(
        self, journal: Journal, key: SubjectKey, site: Site, repeatable: bool, matches_help: bool
    ) -> None:
        self._journal, self._key, self._site = journal, key, site
        self._repeatable, self._matches_help = repeatable, matches_help
        self.permit: Permit | None = None

    def where(self) -> dict[str, str]:
        return {"subject": self._site.subject, "item": self._site.item, "step": self._site.step}

    def begin_attempt(self, waited_until: datetime | None) -> Run | Paused | Answer:
        answer = self._journal.commit(self._key, self._start)
        if answer.action is Action.RETRY:  # an earlier attempt was lost
            return self.begin_attempt(waited_until)
        if answer.action is Action.RUN:
            return Run(self._site.provider, self._journal.clock())
        return answer

    def end_attempt(self, run: Run, returned: Any, raised: Exception | None) -> Answer:
        journal, site = self._journal, self._site
        if isinstance(raised, StateError):
            raise raised
        result = _checked(returned, site.item)
        if isinstance(result, Failed):
            result = _redacted(result, journal)
        journal.record_attempt(self.permit, result if isinstance(result, Failure) else None)
        finish = partial(journal.rules.finish, site=site, result=result)
        return journal.commit(self._key, partial(finish, matches_help=self._matches_help))

    def _start(self, record: SubjectRecord) -> Change:
        rules, site = self._journal.rules, self._site
        change = rules.start(
            record,
            site,
            self._journal.clock(),
            repeatable=self._repeatable,
            matches_help=self._matches_help,
        )
        if change.answer.action is not Action.RUN or not site.provider:
            return change
        permit = self._journal.admit(site.provider)
        if isinstance(permit, Outage):
            return rules.stop(record, site, turned_away(rules.policy, permit))
        self.permit = permit
        return with_permit(change, site, permit)


def _failure_from(error: Exception, journal: Journal) -> Failure:
    if isinstance(error, StateError):
        raise error
    return failure_from(error, journal.rules.policy, journal.clock())


def _redacted(standing: Passed | Failed, journal: Journal) -> Passed | Failed:
    if isinstance(standing, Passed):
        return standing
    return Failed(excerpt(standing.reason, journal.secrets))


def _checked(result: Result, item: str) -> Result:
    """A stray False or CompletedProcess must not pass for success."""
    if not isinstance(require_sync(result), (Passed, Failed, Pending, Failure, type(None))):
        raise Misuse(
            f"a step returns None, Passed, Failed, Pending or a Failure, not {type(result)}"
        )
    if isinstance(result, (Passed, Failed)) and not item:
        raise Misuse("only a step on an item can judge it: pass item=")
    return result
