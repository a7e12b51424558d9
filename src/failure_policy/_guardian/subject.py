"""What a worker does with a subject while it holds the lease."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve

from .._decisions.allowance import Grant
from .._decisions.attempts import Action
from .._decisions.blockers import Hold, check_capability
from .._decisions.exits import ExitStatus
from .._decisions.gate import Decision, Failed, Passed, Standing
from .._decisions.reports import Site
from .._model.errors import Misuse, StateError
from .._model.redaction import escape
from .._model.values import Failure
from .._running.calls import blocking, failure_from
from .._storage.protocol import new_token
from .board import Board
from .records import PENDING, Step
from .shift import Shift, log
from .steps import CONSUME, IN_DOUBT, Answer, Pending, Result, Steps

WORK = "(work)"
_LARGEST_DATA = 2**20


class Subject:
    """A subject whose lease this worker holds. :class:`Cycle` makes it.

    Each method raises :class:`LeaseError` once another worker has taken the lease.
    """

    def __init__(self, name: str, shift: Shift, steps: Steps) -> None:
        self.name = name
        self._shift, self._steps = shift, steps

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
        while True:
            answer = self._steps.start(site, repeatable=repeatable, matches_help=matches_help)
            if answer.action is Action.RUN:
                result = _checked(self._call(call), item)
                answer = self._steps.report(site, result, matches_help=matches_help)
            if answer.action is not Action.RETRY:
                return answer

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
        return self._steps.start(site, repeatable=repeatable, matches_help=matches_help)

    def record(
        self, name: str, result: Result, *, item: str = "", matches_help: bool = False
    ) -> Answer:
        """The second half. On ``RETRY`` or ``CORRECT``, :meth:`start` the step again."""
        site = self._site(name, item)
        if not self._steps.running(site):
            raise Misuse("the step has no attempt under way in this cycle: start it first")
        return self._steps.report(site, _checked(result, item), matches_help=matches_help)

    def resolve(self, name: str, *, happened: bool, item: str = "") -> None:
        """Say what became of an unrepeatable step that is in doubt or pending.

        If it never happened, it may run again in a cycle in which it has not yet run.
        """
        step = self._steps.read().step(self._site(name, item))
        if not step.in_doubt:
            raise Misuse("the step is not in doubt")
        # Finding out is no success of the provider or host, so only the step's blockers clear.
        own = evolve(step.site, provider="", host="")
        self._shift.tell(lambda blockers: blockers.clear(own))
        if happened:
            self._steps.write(lambda record: record.completing(own))
        else:
            last = step.tries[-1]
            last = evolve(last, kind=last.kind or "unknown_error", next=Action.STOP)
            over = Step(step.site, step.tries).noting(last)
            self._steps.write(lambda record: record.with_step(over))

    def require(
        self, capability: str, *, present: bool, installable: bool = False, host: str = "local"
    ) -> Answer:
        """Say whether the host has a capability. Its absence blocks only a subject in need."""
        site = self._site(f"(require {capability})", host=host, discriminator=capability)
        needed = capability in self._steps.read().needs
        action = check_capability(needed=needed, present=present, installable=installable)
        if action is Action.STOP:
            return self._steps.stop(site, Failure("missing_capability"), holds=False)
        if action is Action.INSTALL:
            cycle = self._shift.cycle
            self._steps.write(lambda r: r.answering(site, cycle, "missing_capability", action))
        elif present:
            self._passes(site, "missing_capability")
        return Answer(action)

    def consume(self, item: str, *, limit: int, attempt_id: str | None = None) -> Grant:
        """Charge one start of an item's code, once its sandbox is proven. Run it only if granted.

        A spent allowance raises a blocker. A hold grants only the one start that it waits on.

        :param attempt_id: Names this start. By default every call is a new one.
        """
        site, key = self._item_site(CONSUME, item), f"{escape(self.name)}/{escape(item)}"
        self._shift.check_names(attempt_id or "")
        record = self._steps.read()
        hold = record.hold
        if (
            self._steps.held(record, item)
            and hold.site
            and (hold.site.item != item or hold.last_cycle == self._shift.cycle)
        ):
            return Grant(granted=False, used=self._shift.ledger.used(key), limit=limit)
        grant = self._shift.ledger.consume(key, attempt_id=attempt_id or new_token(), limit=limit)
        if grant.granted:
            self._passes(site, "allowance_exhausted")
        elif not grant.repeat:
            spent = Failure(
                "allowance_exhausted", detail=f"{grant.used} of {limit} attempts are used."
            )
            self._steps.stop(site, spent, holds=False)
        return grant

    def judge(self, item: str, standing: Passed | Failed) -> None:
        """Record an item's own result."""
        if not isinstance(standing, (Passed, Failed)):
            raise Misuse("judge an item with Passed or Failed; a Failure leaves it unjudged")
        self._steps.judge(self._item_site("", item), standing)

    def gate(self) -> Decision:
        """Ask the gate. Its ``waiting_on`` lists the items that are worth running."""
        return self._steps.read().decision()

    @property
    def standings(self) -> Mapping[str, Standing]:
        """Each item in filing order, with None for one that is unjudged."""
        return self._steps.read().standings()

    @property
    def held(self) -> bool:
        """Whether only the step that failed may run."""
        return self._steps.held(self._steps.read())

    @property
    def data(self) -> Mapping[str, Any]:
        """A copy of what you have asked it to :meth:`remember`."""
        return json.loads(json.dumps(self._steps.read().data))  # type: ignore[no-any-return]

    def remember(self, **values: Any) -> None:
        """Keep JSON values of your own with this version of the subject. They are not redacted."""
        text = json.dumps({**self._steps.read().data, **values}, allow_nan=False)
        if len(text) > _LARGEST_DATA:
            raise Misuse("a subject's own data is at most 1 MiB of JSON")
        new = {name: value for name, value in json.loads(text).items() if name in values}
        self._steps.write(lambda record: evolve(record, data={**record.data, **new}))

    def end(self, failure: Failure | None = None) -> ExitStatus:
        """Note how the subject stands, and give up the lease.

        :param failure: What stopped the work outside any step, if something did.
        """
        record, shift = self._steps.read(), self._shift
        doubts = record.doubts()
        # A hold that nothing renewed waits on a step that the caller no longer runs.
        hold = record.hold if record.hold.last_cycle == shift.cycle else Hold()
        kinds = (
            failure and failure.kind,
            doubts and IN_DOUBT.kind,
            self._steps.held(record) and record.hold.kind,
            record.unfinished(shift.cycle),
        )
        why = str(next(filter(None, kinds), ""))
        for site in doubts:
            shift.tell(shift.blocking(site, IN_DOUBT))
        if not failure:  # otherwise that is why they were abandoned
            self._steps.block_abandoned(record)
        leave(shift, self.name, why, failure)
        self._steps.write(lambda record: evolve(record, lease=None, hold=hold))
        return ExitStatus.of(blocked=why not in ("", PENDING), pending=bool(why))

    def _call(self, call: Callable[[], Result]) -> Result:
        try:
            return call()
        except StateError:
            raise
        except Exception as error:
            return failure_from(error, self._shift.policy, self._shift.clock())

    def _probe(self, probe: Callable[[], Failure | None]) -> bool:
        """Run the probe if the subject is held, and say whether work may proceed."""

        def call() -> Failure | None:
            result = blocking(self._call(probe))
            if result is not None and not isinstance(result, Failure):
                raise Misuse("a probe returns None or a Failure")
            return result

        self._steps.probe(call)
        return not self.held

    def _passes(self, site: Site, kind: str) -> None:
        """A check passed. That says nothing of the host's other blockers."""
        self._shift.tell(lambda blockers: blockers.clear(site, kind=kind))
        self._steps.write(lambda record: record.without_step(site))

    def _site(
        self, step: str, item: str = "", provider: str = "", host: str = "", discriminator: str = ""
    ) -> Site:
        self._shift.check_names(step, item, provider, host, discriminator)
        if item:
            self._require_item(item)
        return Site(
            self.name, step, item=item, provider=provider, host=host, discriminator=discriminator
        )

    def _item_site(self, step: str, item: str) -> Site:
        """A site that must be on an item, so an empty name is refused too."""
        self._shift.check_names(step, item)
        self._require_item(item)
        return Site(self.name, step, item=item)

    def _require_item(self, item: str) -> None:
        if item not in self._steps.read().items:
            raise Misuse(f"{item!r} is not among the items that the subject began with")


def leave(shift: Shift, subject: str, why: str, failure: Failure | None) -> None:
    """Put on the board how work on a subject ended."""
    site = Site(subject, WORK)
    change = shift.blocking(site, failure) if failure else lambda blockers: blockers.clear(site)

    def apply(board: Board) -> Board:
        return evolve(board, blockers=change(board.blockers)).leaving(shift.cycle, subject, why)

    shift.board.change(apply)
    if failure:
        log(logging.ERROR, "subject stopped", site, failure.kind)


def _checked(result: Result, item: str) -> Result:
    """A stray False or CompletedProcess must not pass for success."""
    if blocking(result) is not None and not isinstance(result, (Passed, Failed, Pending, Failure)):
        raise Misuse(
            f"a step returns None, Passed, Failed, Pending or a Failure, not {type(result)}"
        )
    if isinstance(result, (Passed, Failed)) and not item:
        raise Misuse("only a step on an item can judge it: pass item=")
    return result
