"""What every transition takes and returns, and how one raises a blocker."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from attrs import evolve, field, frozen

from ..._decisions.attempts import DONE, Action, Answer, Wait
from ..._decisions.reports import Report, Site, draft_report
from ..._model.policy import Policy, stored_kind
from ..._model.redaction import excerpt
from ..._model.values import Failure
from .record import SubjectRecord

_LONGEST_ERROR = 300  # a record keeps one for each step, and the report has more


@frozen
class Context:
    """The policy, cycle and moment of a transition."""

    policy: Policy
    cycle: str
    now: datetime
    secrets: tuple[str, ...] = field(default=(), repr=False)
    under_way: Collection[Site] = ()  # the steps whose functions this very worker is running

    def failure(self, kind: str, detail: str = "") -> Failure:
        return Failure(stored_kind(self.policy, kind), detail=detail)

    def draft(self, site: Site, failure: Failure) -> Report:
        return draft_report(site, failure, self.now, secrets=self.secrets, policy=self.policy)

    def error_of(self, failure: Failure) -> str:
        return excerpt(failure.detail, self.secrets)[:_LONGEST_ERROR]


class Change(NamedTuple):
    record: SubjectRecord
    answer: Answer = DONE
    wait: Wait | None = None  # in place of an attempt
    succeeded: Site | None = None  # which shows that its provider and host work
    only_kind: str | None = None  # a narrow check shows only that this kind is gone


def block(
    context: Context, record: SubjectRecord, site: Site, failure: Failure, *, skip_if_open: str = ""
) -> SubjectRecord:
    if failure.kind == "unknown_error" and not failure.remedy and record.effect(site):
        failure = evolve(failure, remedy="Remove its cause. Do not run it by hand.")
    draft = context.draft(site, failure)
    return evolve(record, stops=record.stops.add(draft, failure, skip_if_open=skip_if_open))


def notify(context: Context, record: SubjectRecord, site: Site, notice: Failure) -> SubjectRecord:
    return evolve(record, stops=record.stops.notify(context.draft(site, notice)))


def note_waiting(context: Context, record: SubjectRecord, site: Site, kind: str) -> SubjectRecord:
    """A step made no attempt because of `kind`, which is then a cause of this cycle."""
    step = record.step(site)
    if step.tries_in(context.cycle).next in (Action.RUN, Action.STOP):
        return record
    return record.with_step(step.with_answer(context.cycle, kind, Action.HELD))


def stop(context: Context, record: SubjectRecord, site: Site, failure: Failure) -> Change:
    """Block a step that made no attempt. It may ask again in this cycle."""
    record = note_waiting(context, record, site, failure.kind)
    record = record.with_step(evolve(record.step(site), site=site, error=context.error_of(failure)))
    record = block(context, record, site, failure).with_entry(context.now, site, failure.kind)
    return Change(record, Answer(Action.STOP, failure))
