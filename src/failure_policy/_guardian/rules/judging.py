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
from .record import CONSUME, Step, SubjectRecord, step_key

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


def check_passed(context: Context, record: SubjectRecord, site: Site, kind: str) -> Change:
    """A blocker of the same check on another host stays until the subject is complete."""
    key, capability = step_key(site), site.discriminator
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
    if step := _first_stopped(context, _steps_before(record, site)) or next(checks, None):
        return refuse_because(context, record, step)
    return None


def _steps_before(record: SubjectRecord, site: Site) -> Iterator[Step]:
    """The unfinished steps that an item needs: its others, and the subject's that make files."""
    for key, step in record.steps.items():
        makes_files = not step.site.item and key in record.files and record.files[key].makes
        if makes_files or (step.site.item == site.item and step.site.step != site.step):
            yield step


def _first_stopped(context: Context, steps: Iterable[Step]) -> Step | None:
    """One that has failed, and has not succeeded since."""
    return next((s for s in steps if s.last.kind and not s.is_running_in(context.cycle)), None)


def refuse_because(context: Context, record: SubjectRecord, step: Step) -> Change:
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


def before_running(context: Context, record: SubjectRecord, site: Site) -> Change | None:
    """Why `run_item` leaves an item alone, if it does."""
    record.require_item(site.item)
    if record.fixed_items or site.item not in record.items.decision().waiting_on:
        return Change(record, Answer(Action.DONE, note=notices.NO_NEED_TO_RUN))
    steps = [step for step in _steps_before(record, site) if step.site.step != CONSUME]
    if step := _first_stopped(context, steps):
        return refuse_because(context, record, step)
    if any(step.last.next is Action.PENDING for step in steps):
        return Change(record, Answer(Action.PENDING))
    return None
