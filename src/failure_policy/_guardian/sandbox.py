"""Run an item's own code, and judge it only if the sandbox worked from start to end."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import evolve, frozen

from .._decisions.attempts import Action, Answer
from .._decisions.reports import Site
from .._model.values import Failure
from .._running.flows import Flow
from .._running.loop import Run
from ..allowance import Grant
from .attempt import StoredStep, emit_stop, unless_wiped
from .results import call, from_items_code, run_check
from .rules import judging, notices
from .rules.change import Change, Context, stop
from .rules.record import SubjectRecord, check_site
from .rules.steps import HAS_A_REPORT, Request
from .stored.writer import SubjectKey, SubjectWriter


@frozen
class ItemRun:
    writer: SubjectWriter
    key: SubjectKey
    site: Site
    run: Callable[[], Any]
    check: Callable[[], Any]
    charge: Callable[[], Grant]

    def flow(self) -> Flow[Answer]:
        answer = self.writer.commit(self.key, self._before).answer
        if answer.action is not Action.RETRY:
            emit_stop(self.writer, self.site, answer)
        while answer.action is Action.RETRY:
            step = StoredStep(self.writer, self.key, Request(site=self.site, again=True))
            turn = step.begin_attempt(None)
            if not isinstance(turn, Run):
                return evolve(turn, ran=answer.ran) if isinstance(turn, Answer) else answer
            result, raised = yield from self._attempt()
            answer = evolve(self.writer.driver.end_attempt(step, turn, result, raised), ran=True)
        return answer

    def _before(self, context: Context, record: SubjectRecord) -> Change:
        skipped = judging.before_running(context, record, self.site)
        return skipped or Change(record, Answer(Action.RETRY))

    def _attempt(self) -> Flow[tuple[Any, Exception | None]]:
        wiped = unless_wiped(self.writer.read(self.key), self.site.item)
        if failure := wiped or (yield from self._check()) or self._charge():
            return failure, None
        returned, raised = yield from call(self.writer.driver, self.run)
        result = from_items_code(returned, self.site)
        if failure := (yield from self._check()):
            return failure, None
        return result, raised

    def _check(self) -> Flow[Failure | None]:
        """However its failure is worded, a dead sandbox is one blocker."""
        host, kind = self.site.host, notices.SANDBOX_FAILED
        site = check_site(self.site.subject, host, host)
        found = yield from run_check(self.writer.driver, self.check)
        if not found:
            self.writer.commit(self.key, partial(judging.check_passed, site=site, kind=kind))
            return None
        detail = found.detail or f"The sandbox's check failed, with {found.kind}."
        self.writer.commit(self.key, partial(stop, site=site, failure=Failure(kind, detail=detail)))
        return Failure(kind, rule=HAS_A_REPORT, detail=detail)

    def _charge(self) -> Failure | None:
        if self.charge():
            return None
        is_missing = self.writer.read(self.key).missing()
        return Failure(notices.MISSING if is_missing else "allowance_exhausted", rule=HAS_A_REPORT)
