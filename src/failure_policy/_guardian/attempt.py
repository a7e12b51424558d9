"""One step of a subject, as the attempt loop sees it. Each attempt is stored before it runs."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from functools import partial
from random import random
from typing import Any

from attrs import evolve

from .._decisions.attempts import Action, Answer, Pending, Result, wait_until
from .._decisions.gate import Failed, Passed
from .._decisions.reports import Site
from .._model.errors import Misuse, StateError
from .._model.values import Failure
from .._running.calls import describe, is_cancellation, require_sync
from .._running.events import logger
from .._running.flows import Flow
from .._running.loop import Paused, Run, Sleep
from .._running.process import ProcessResult
from ..breaker import Permit
from . import files
from .rules import notices, paying, steps
from .rules.change import Change, Context
from .rules.record import Files, SubjectRecord, step_key
from .rules.steps import Request
from .stored.writer import SubjectKey, SubjectWriter


class StoredStep:
    def __init__(self, writer: SubjectWriter, key: SubjectKey, request: Request) -> None:
        self._writer, self._key, self._request = writer, key, request
        self._site = request.site
        self._permit: Permit | None = None
        self._not_before: datetime | None = None
        self._ran = False

    def run(
        self, call: Callable[[], Any], confirm: Callable[[], Any] | None, sleep: Sleep
    ) -> Flow[Answer]:
        under_way = self._writer.under_way
        if self._site in under_way:  # another task or thread has it, so its attempt is not lost
            return Answer(Action.PENDING)
        under_way.add(self._site)
        try:
            if confirm and self._is_worth_confirming():
                yield from self._confirm(confirm)
            answer = yield from self._writer.driver.drive(self, lambda _provider: call(), sleep)
        finally:
            under_way.discard(self._site)
        if confirm and self._ran and answer.action is Action.IN_DOUBT:
            found = yield from self._confirm(confirm)
            answer = found if found else evolve(answer, action=found.action)
        return evolve(answer, ran=self._ran)

    def start(self, confirm: Callable[[], Any] | None) -> Flow[Answer]:
        """Begin an attempt that the caller makes itself."""
        if confirm and self._is_worth_confirming():
            yield from self._confirm(confirm)
        turn = self.begin_attempt(None)
        return turn if isinstance(turn, Answer) else Answer(Action.RUN)

    def record(self, result: Any) -> Answer:
        """End an attempt that an earlier call began, perhaps in another process."""
        record = self._writer.read(self._key)
        step, driver = record.step(self._site), self._writer.driver
        if not step.is_running_in(record.cycle):
            raise Misuse("the step has no attempt under way in this cycle: start it first")
        self._permit = step.permit
        run = Run(step.site.provider, step.started or driver.clock())
        return evolve(driver.end_attempt(self, run, result, None), ran=True)

    def where(self) -> dict[str, str]:
        return where(self._site)

    def begin_attempt(self, waited_until: datetime | None) -> Run | Paused | Answer:
        self._permit = None
        if waited_until:
            self._not_before = None
        change = self._writer.commit(self._key, self._start)
        if change.wait:
            return Paused(self._site.provider, change.wait)
        if change.answer.action is Action.RETRY:  # an earlier attempt was lost
            return self.begin_attempt(waited_until)
        started = change.record.step(self._site).started
        if change.answer.action is Action.RUN and started:
            return Run(self._site.provider, started)
        emit_stop(self._writer, self._site, change.answer)
        return change.answer

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        if isinstance(raised, StateError):
            raise raised
        result = None if isinstance(result, ProcessResult) else result  # it succeeded
        _check_result(result, self._site)
        self._ran, writer = True, self._writer
        failure = result if isinstance(result, Failure) else None
        # A lost failure would cost other subjects a call each, and a lost success a repeat.
        if failure:
            writer.breaker.record(self._permit, failure)
        answer = writer.commit(self._key, partial(self._finish, result=result)).answer
        if not failure:
            writer.breaker.record(self._permit, None)
        return answer

    def _start(self, context: Context, record: SubjectRecord) -> Change:
        site, request = self._site, self._request
        if (left := record.files.get(step_key(site))) or request.files:
            wanted = files.merged(request.files or Files(site), left)
            request = evolve(request, files=wanted, again=request.again or files.are_gone(wanted))
        change = steps.start(context, record, request, self._not_before)
        if change.answer and request.again and request.files and files.were_replaced(request.files):
            return change._replace(answer=Answer(Action.DONE, note=notices.OUTPUT_IS_GONE))
        if change.answer.action is not Action.RUN or not site.provider:
            return change
        permit = self._permit or self._writer.breaker.admit_or_refuse(site.provider)
        if isinstance(permit, Failure):
            return steps.turn_away(context, record, request, permit)
        self._permit = permit  # this function may run again
        step = evolve(change.record.step(site), permit=permit)
        return change._replace(record=change.record.with_step(step))

    def _finish(self, context: Context, record: SubjectRecord, result: Result) -> Change:
        request, left = self._request, record.files.get(step_key(self._site))
        if isinstance(result, Failed) and not record.effect(self._site):
            result = unless_wiped(record, self._site.item) or result
        if left and not isinstance(result, (Failure, Pending)):
            if files.is_missing(left.makes) and not record.effect(self._site):
                result = result if isinstance(result, Failed) else notices.not_made(left.makes)
            request = evolve(
                request, files=evolve(left, digest=files.digest(left.saves), outdated=False)
            )
        if isinstance(result, Failure):
            self._not_before = wait_until(context.policy, result, context.now, random())
        return steps.finish(context, record, request, result)

    def _is_worth_confirming(self) -> bool:
        """Whether the effect is unsettled, or would start."""

        def take_in(context: Context, record: SubjectRecord) -> Change:
            record = steps.take_in(record, self._request)
            effect = record.effect(self._site)
            if effect and effect.is_unsettled:
                return Change(record, Answer(Action.RUN))
            return Change(record, steps.start(context, record, self._request).answer)

        return self._writer.commit(self._key, take_in).answer.action is Action.RUN

    def _confirm(self, confirm: Callable[[], Any]) -> Flow[Answer]:
        try:
            found = yield confirm
        except Exception as error:
            if is_cancellation(error) or isinstance(error, StateError):
                raise
            logger.warning("confirm could not tell: it raised %s", describe(error))
            found = None
        # A stray value must not be taken for "it never happened".
        if not isinstance(require_sync(found), (bool, type(None))):
            raise Misuse(f"confirm returns True, False or None, not {type(found)}")
        confirmed = partial(paying.confirm, site=self._site, happened=found)
        return self._writer.commit(self._key, confirmed).answer


def unless_wiped(record: SubjectRecord, item: str) -> Failure | None:
    """An item is not run or failed without the files that the steps before it made."""
    gone = files.wiped(record, item, saved_too=False)
    return notices.files_are_gone(record.files[gone[0]].site) if gone else None


def emit_stop(writer: SubjectWriter, site: Site, answer: Answer) -> None:
    """The event for a step that is stopped without a call."""
    if answer.action is Action.STOP:
        facts = {"provider": site.provider, "failure": answer.failure, **where(site)}
        writer.driver.events.emit(type="stop", at=writer.driver.clock(), **facts)


def where(site: Site) -> dict[str, str]:
    return {"subject": site.subject, "item": site.item, "step": site.step}


def _check_result(result: object, site: Site) -> None:
    """A stray False or CompletedProcess must not pass for success."""
    if not isinstance(require_sync(result), (Passed, Failed, Pending, Failure, type(None))):
        returns = "None, Passed, Failed, Pending, a Failure or a ProcessResult"
        raise Misuse(f"a step returns {returns}, not {type(result)}")
    if isinstance(result, (Passed, Failed)) and not site.item:
        raise Misuse("only a step on an item can judge it: pass item=")
