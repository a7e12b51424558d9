"""What must hold before an item's code is started, and before an item is failed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from attrs import evolve

from ..._decisions.attempts import Action, Answer
from ..._decisions.gate import Failed, Passed
from ..._decisions.reports import Site
from ..._model.redaction import excerpt
from ..._model.values import Failure, with_name, without_name
from ...blockers import Hold, check_capability
from . import notices
from .change import Change, Context, block, note_waiting, stop
from .holds import is_held
from .record import CONSUME, Step, SubjectRecord, check_site, step_key

# Capabilities


def require(
    context: Context,
    record: SubjectRecord,
    site: Site,
    *,
    present: bool,
    installable: bool,
    error: str,
) -> Change:
    if present:
        return check_passed(context, record, site, notices.MISSING)
    needed, failure = site.discriminator in record.needs, Failure(notices.MISSING, detail=error)
    action = check_capability(needed=needed, present=False, installable=installable)
    if action is Action.STOP:
        return stop(context, record, site, failure)
    if action is Action.INSTALL:
        step = evolve(record.step(site), error=context.error_of(failure))
        step = step.with_answer(context.cycle, failure.kind, action)
        return Change(record.with_step(step), Answer(action))
    return Change(record, Answer(Action.DONE, note=notices.NOT_NEEDED))


def check_failed(context: Context, record: SubjectRecord, site: Site, failure: Failure) -> Change:
    """The check of a run, which stops that run: another item's check may pass."""
    check = record.step(check_site(site.subject, site.discriminator, site.host))
    check = evolve(check, error=context.error_of(failure))
    record = record.with_step(check.with_answer(context.cycle, failure.kind, Action.HELD))
    return Change(block(context, record, site, failure))


def check_passed(context: Context, record: SubjectRecord, site: Site, kind: str) -> Change:
    """A blocker of the same check on another host stays until the subject is complete."""
    key, capability = step_key(check_site("", site.discriminator)), site.discriminator
    if capability in record.needs:
        record = evolve(record, proven=with_name(record.proven, capability))
    if key in record.steps:
        record = evolve(record, steps={k: s for k, s in record.steps.items() if k != key})
    record = evolve(record, stops=record.stops.after_success(site, kind))
    return Change(record, succeeded=site, only_kind=kind)


# Allowances


def may_charge(context: Context, record: SubjectRecord, item: str) -> bool:
    """A hold allows only the start that it waits on. A skip or a missing capability allows none."""
    record.require_item(item)
    site, tried = record.hold.site, record.hold.last_cycle == context.cycle
    if site and is_held(context, record, item) and (site.item != item or tried):
        return False
    steps = [step for step in record.steps.values() if step.site.item == item]
    running = any(step.is_running_in(context.cycle) for step in steps)
    skipped = not running and any(step.cycles_to_skip for step in steps)
    return not (skipped or record.missing())


def charged(context: Context, record: SubjectRecord, site: Site, *, for_later: bool) -> Change:
    """A charge that is `for_later` lets one attempt start the item's code."""
    record = record.without_steps(lambda step: step_key(step.site) == step_key(site))
    return Change(evolve(record, charges=(*record.charges, site.item)) if for_later else record)


def without_a_charge(record: SubjectRecord, item: str) -> SubjectRecord:
    at = record.charges.index(item)
    return evolve(record, charges=record.charges[:at] + record.charges[at + 1 :])


# Standings


def judge(context: Context, record: SubjectRecord, site: Site, standing: Passed | Failed) -> Change:
    record.require_item(site.item)
    if record.fixed_items:
        is_the_same = type(record.fixed_items.standings().get(site.item)) is type(standing)
        refusal = Answer(Action.STOP, note=notices.STANDINGS_ARE_FIXED)
        return Change(record) if is_the_same else Change(record, refusal)
    if isinstance(standing, Failed) and (refused := refuse_to_fail(context, record, site)):
        return refused
    judged = with_standing(context, record, site.item, standing)
    outcome = "passed" if isinstance(standing, Passed) else "failed"
    return Change(record if judged == record else judged.with_entry(context.now, site, outcome))


def refuse_to_fail(context: Context, record: SubjectRecord, site: Site) -> Change | None:
    """An item is not failed while anything of ours may be the reason. `site` is who asks."""
    if record.missing():
        return Change(record, Answer(Action.STOP, Failure(notices.MISSING)))
    checks = (
        step
        for step in record.steps.values()
        if step.is_check and step.was_asked_in(context.cycle) and site.host in ("", step.site.host)
    )
    # An attempt that this worker, or its caller, is still making may be the one that judges.
    needed = [
        step
        for step in _steps_before(record, site)
        if not step.is_running_in(context.cycle)
        or not (
            step.site in context.under_way or (step.by_caller and not _makes_files(record, step))
        )
    ]
    with_files = [step for step in needed if _makes_files(record, step)]
    return _refuse_if_stopped(context, record, (*needed, *checks)) or _wait_for(record, with_files)


def _steps_before(record: SubjectRecord, site: Site) -> Iterator[Step]:
    """The unfinished steps that an item needs: its others, and the subject's that make files."""
    for step in record.steps.values():
        is_the_items = step.site.item == site.item and step.site.step != site.step
        if is_the_items or (not step.site.item and _makes_files(record, step)):
            yield step


def _makes_files(record: SubjectRecord, step: Step) -> bool:
    files = record.files.get(step_key(step.site))
    return bool(files and (files.makes or files.digest))


def _refuse_if_stopped(
    context: Context, record: SubjectRecord, steps: Iterable[Step]
) -> Change | None:
    """A stopped step has failed or never reported, and has not succeeded since."""
    stopped = next((step for step in steps if step.last.kind), None)
    return _refuse_because(context, record, stopped) if stopped else None


def _wait_for(record: SubjectRecord, steps: Iterable[Step]) -> Change | None:
    is_pending = any(step.last.next is Action.PENDING for step in steps)
    note = "The item stays unjudged while a step that it needs is pending."
    return Change(record, Answer(Action.PENDING, note=note)) if is_pending else None


def _refuse_because(context: Context, record: SubjectRecord, step: Step) -> Change:
    failure = context.failure(step.last.kind, step.error)
    if not step.was_asked_in(context.cycle):  # it is still a cause, and must have its report
        record = note_waiting(context, record, step.site, failure.kind)
        if not record.stops.current:
            record = block(context, record, step.site, failure)
    note = f"The item stays unjudged until the step {step.site.step!r} succeeds."
    return Change(record, Answer(Action.STOP, failure, note=note))


def with_standing(
    context: Context, record: SubjectRecord, item: str, standing: Passed | Failed
) -> SubjectRecord:
    if isinstance(standing, Failed):
        standing = Failed(excerpt(standing.reason, context.secrets))
    if not record.items.is_judged(item):  # what kept it from being judged no longer matters
        site = record.hold.site
        doubts = (notices.DOUBT, notices.PENDING_TOO_LONG)
        record = evolve(
            record.without_stops(lambda stop: stop.item == item and stop.kind not in doubts),
            hold=Hold() if site and site.item == item else record.hold,
        )
    return evolve(
        record,
        items=record.items.with_standing(item, standing),
        charges=without_name(record.charges, item),
    )


def decide_by_hand(
    context: Context, record: SubjectRecord, site: Site, standing: Passed | Failed
) -> Change:
    """An operator's word stands in for the steps that could not judge the item."""
    record.require_item(site.item)
    if record.fixed_items:
        return Change(record, Answer(Action.STOP, note=notices.STANDINGS_ARE_FIXED))
    record = record.with_steps_afresh(lambda other: other.item == site.item)
    record = with_standing(context, record, site.item, standing)
    return Change(record.with_entry(context.now, site, "decided by hand"))


def before_running(context: Context, record: SubjectRecord, site: Site) -> Change:
    """Answer RUN, unless `run_item` must wait for another step."""
    needed: list[Step] = []
    lapsed: list[Step] = []
    for step in _steps_before(record, site):
        if step.site.step != CONSUME:
            (lapsed if _has_lapsed(context, record, step) else needed).append(step)
    record = record.without_steps(lambda step: step in lapsed)
    for step in needed:
        if not (step.was_asked_in(context.cycle) or step.passed_over_in):
            record = record.with_step(evolve(step, passed_over_in=context.cycle))
    refused = _refuse_if_stopped(context, record, (record.step(step.site) for step in needed))
    return refused or _wait_for(record, needed) or Change(record, Answer(Action.RUN))


def _has_lapsed(context: Context, record: SubjectRecord, step: Step) -> bool:
    """Whether it is an earlier way of running the item, or a step that is no longer asked for."""
    if record.effect(step.site) or _makes_files(record, step) or step.was_asked_in(context.cycle):
        return False
    return step.last.kind in notices.SANDBOX_KINDS or step.passed_over_in not in ("", context.cycle)
