"""Run an item's own code, and judge it only if the sandbox worked from start to end."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from attrs import define, evolve

from .._decisions.attempts import Action, Answer
from .._decisions.reports import Site
from .._model.values import Failure
from .._running.flows import Flow
from .._running.loop import Run
from ..allowance import Grant
from . import files
from .attempt import StoredStep, emit_stop, unless_wiped
from .results import call, from_items_code, run_check
from .rules import judging, notices
from .rules.change import Change, Context
from .rules.record import SubjectRecord
from .rules.steps import HAS_A_REPORT, Request, reopen
from .stored.writer import SubjectKey, SubjectWriter


@define
class ItemRun:
    writer: SubjectWriter
    key: SubjectKey
    site: Site
    run: Callable[[], Any]
    check: Callable[[], Any]
    charge: Callable[[], Grant]
    started: bool = False

    def flow(self) -> Flow[Answer]:
        answer = self.writer.commit(self.key, self._before).answer
        emit_stop(self.writer, self.site, answer)
        while answer.action in (Action.RUN, Action.RETRY):
            step = StoredStep(self.writer, self.key, Request(site=self.site, again=True))
            turn = step.begin_attempt(None)
            if isinstance(turn, Run):
                result, raised = yield from self._attempt()
                answer = self.writer.driver.end_attempt(step, turn, result, raised)
            else:
                answer = cast(Answer, turn)  # a fresh step has no delay to wait for
        return evolve(answer, ran=self.started)

    def _before(self, context: Context, record: SubjectRecord) -> Change:
        record.require_item(self.site.item)
        if self.site.item not in record.worth_running():
            return Change(record, Answer(Action.DONE, note=notices.NO_NEED_TO_RUN))
        gone = [key for key in files.wiped(record, self.site.item) if key not in record.effects]
        for key in gone:
            record = reopen(context, record, key)
        if gone:
            failure = notices.files_are_gone(record.files[gone[0]].site)
            return Change(record, Answer(Action.STOP, failure, note=failure.detail))
        return judging.before_running(context, record, self.site)

    def _attempt(self) -> Flow[tuple[Any, Exception | None]]:
        wiped = unless_wiped(self.writer.read(self.key), self.site.item)
        if failure := wiped or (yield from self._check()) or self._charge():
            return failure, None
        self.started = True
        returned, raised = yield from call(self.writer.driver, self.run)
        result = from_items_code(returned, self.site)
        if failure := (yield from self._check()):
            return failure, None
        return result, raised

    def _check(self) -> Flow[Failure | None]:
        """However its failure is worded, a dead sandbox is one blocker."""
        site, kind = evolve(self.site, discriminator=self.site.host), notices.SANDBOX_FAILED
        found = yield from run_check(self.writer.driver, self.check)
        if not found:
            self.writer.commit(self.key, partial(judging.check_passed, site=site, kind=kind))
            return None
        detail = found.detail or f"The sandbox's check failed, with {found.kind}."
        failed = partial(judging.check_failed, site=site, failure=Failure(kind, detail=detail))
        self.writer.commit(self.key, failed)
        return Failure(kind, rule=HAS_A_REPORT, detail=detail)

    def _charge(self) -> Failure | None:
        if self.charge():
            return None
        is_missing = self.writer.read(self.key).missing()
        return Failure(notices.MISSING if is_missing else "allowance_exhausted", rule=HAS_A_REPORT)
