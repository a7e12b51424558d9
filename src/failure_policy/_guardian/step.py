"""One step of a subject, as the attempt loop sees it."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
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
from ..breaker import Outage, Permit, turned_away
from .journal import Journal, SubjectKey
from .records import SubjectRecord
from .transitions import Change, Request, Rules


class StoredStep:
    """Each attempt is stored before it runs."""

    def __init__(self, journal: Journal, key: SubjectKey, request: Request) -> None:
        self._journal, self._key, self._request = journal, key, request
        self._site = request.site
        self._permit: Permit | None = None
        self._not_before: datetime | None = None
        self._ran = False

    def run(
        self, call: Callable[[], Any], confirm: Callable[[], Any] | None, sleep: Sleep
    ) -> Flow[Answer]:
        if confirm and self._was_attempted():
            yield from self._confirm(confirm)
        answer = yield from self._journal.driver.drive(self, lambda _provider: call(), sleep)
        if confirm and self._ran and answer.action is Action.IN_DOUBT:
            found = yield from self._confirm(confirm)
            answer = found if found else evolve(answer, action=found.action)
        return evolve(answer, ran=self._ran)

    def start(self, confirm: Callable[[], Any] | None) -> Flow[Answer]:
        """Begin an attempt that the caller makes itself."""
        if confirm and self._was_attempted():
            yield from self._confirm(confirm)
        turn = self.begin_attempt(None)
        return turn if isinstance(turn, Answer) else Answer(Action.RUN)

    def record(self, result: Result) -> Answer:
        """End an attempt that an earlier call began, perhaps in another process."""
        step = self._journal.read(self._key).step(self._site)
        if step.tries_in(self._journal.log.name).next is not Action.RUN:
            raise Misuse("the step has no attempt under way in this cycle: start it first")
        self._permit, driver = step.permit, self._journal.driver
        run = Run(step.site.provider, step.started or driver.clock())
        return evolve(driver.end_attempt(self, run, result, None), ran=True)

    def where(self) -> dict[str, str]:
        return where(self._site)

    def begin_attempt(self, waited_until: datetime | None) -> Run | Paused | Answer:
        self._permit = None
        if waited_until:
            self._not_before = None
        change = self._journal.commit(self._key, self._start)
        if change.wait:
            return Paused(self._site.provider, change.wait)
        if change.answer.action is Action.RETRY:  # an earlier attempt was lost
            return self.begin_attempt(waited_until)
        if change.answer.action is Action.RUN and (
            started := change.record.step(self._site).started
        ):
            return Run(self._site.provider, started)
        emit_stop(self._journal, self._site, change.answer)
        return change.answer

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        if isinstance(raised, StateError):
            raise raised
        _check_result(result, self._site)
        self._ran, journal = True, self._journal
        failure = result if isinstance(result, Failure) else None

        def finish(rules: Rules, record: SubjectRecord) -> Change:
            if failure:
                self._not_before = wait_until(rules.policy, failure, rules.now, random())
            return rules.finish(record, self._request, result)

        # A lost failure would cost other subjects a call each, and a lost success a repeat.
        if failure:
            journal.breaker.record(self._permit, failure)
        answer = journal.commit(self._key, finish).answer
        if not failure:
            journal.breaker.record(self._permit, None)
        return answer

    def _start(self, rules: Rules, record: SubjectRecord) -> Change:
        site = self._site
        change = rules.start(record, self._request, self._not_before)
        if change.answer.action is not Action.RUN or not site.provider:
            return change
        permit = self._permit or admit(self._journal, site.provider)  # this may run again
        if isinstance(permit, Outage):
            return rules.stop(record, site, turned_away(rules.policy, permit), turned_away=True)
        self._permit = permit
        step = evolve(change.record.step(site), permit=permit)
        return change._replace(record=change.record.with_step(step))

    def _was_attempted(self) -> bool:
        return self._journal.read(self._key).step(self._site).was_attempted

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
        change = self._journal.commit(self._key, lambda r, s: r.confirm(s, self._site, found))
        return change.answer


def admit(journal: Journal, provider: str) -> Permit | Outage:
    while True:  # a fleet's provider may come back up between the two questions
        if answer := journal.breaker.admit(provider) or journal.breaker.outages.get(provider):
            return answer


def emit_stop(journal: Journal, site: Site, answer: Answer) -> None:
    """The event for a step that is stopped without a call."""
    if answer.action is Action.STOP:
        driver = journal.driver
        facts = {"provider": site.provider, "failure": answer.failure, **where(site)}
        driver.events.emit(type="stop", at=driver.clock(), **facts)


def where(site: Site) -> dict[str, str]:
    return {"subject": site.subject, "item": site.item, "step": site.step}


def _check_result(result: object, site: Site) -> None:
    """A stray False or CompletedProcess must not pass for success."""
    if not isinstance(require_sync(result), (Passed, Failed, Pending, Failure, type(None))):
        raise Misuse(
            f"a step returns None, Passed, Failed, Pending or a Failure, not {type(result)}"
        )
    if isinstance(result, (Passed, Failed)) and not site.item:
        raise Misuse("only a step on an item can judge it: pass item=")
