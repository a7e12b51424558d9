"""How a subject's hold applies to its steps, and the probe that lifts it."""

from __future__ import annotations

from attrs import evolve

from ..._decisions.attempts import Action, Answer
from ..._decisions.reports import Site
from ..._model.policy import Policy
from ..._model.values import Failure
from ...blockers import Hold
from .change import Change, Context, block, note_waiting
from .record import SubjectRecord


def is_held(context: Context, record: SubjectRecord, item: str | None = None) -> bool:
    return record.hold.holds(context.cycle, item=item, policy=context.policy)


def holds_back(context: Context, record: SubjectRecord, site: Site) -> bool:
    """Only the step that the hold waits on may run, and only once in a cycle."""
    has_its_try = record.hold.waits_on(site) and record.hold.last_cycle != context.cycle
    return is_held(context, record, site.item) and not has_its_try


def count_stop(
    context: Context, record: SubjectRecord, site: Site, failure: Failure
) -> SubjectRecord:
    return evolve(record, hold=record.hold.stopped(site, failure, context.cycle))


def start_probe(context: Context, record: SubjectRecord) -> Change:
    """Answer RUN if the subject is held and this cycle has yet to try it."""
    hold = record.hold
    if not (hold.site and is_held(context, record)) or hold.last_cycle == context.cycle:
        return Change(record)
    tried = evolve(hold, cycles=hold.cycles + 1, last_cycle=context.cycle)
    record = note_waiting(context, evolve(record, hold=tried), hold.site, hold.kind)
    return Change(record, Answer(Action.RUN))


def finish_probe(context: Context, record: SubjectRecord, failure: Failure | None) -> Change:
    """A pass lifts the hold. Only a real success clears the blocker."""
    hold = record.hold
    if not hold.site:
        return Change(record)
    if failure is None:  # so its step is no cause of this cycle, unless it fails again
        step = record.step(hold.site)
        tries = tuple(tries for tries in step.tries if tries.cycle != context.cycle)
        return Change(evolve(record.with_step(evolve(step, tries=tries)), hold=Hold()))
    # A probe often fails in other words for the same cause, which has its report already.
    is_news = failure.kind == hold.kind or (failure.kind.provider_down and hold.site.provider)
    skip_if_open = "" if is_news else hold.cause
    return Change(block(context, record, hold.site, failure, skip_if_open=skip_if_open))


def stops_all_work(policy: Policy, record: SubjectRecord) -> bool:
    """Whether this cycle has tried the hold, and nothing else of the subject is worth running."""
    hold = record.hold
    if not hold.site or hold.last_cycle != record.cycle:
        return False
    # A hold on one item does not delay the others, or a Verdict once the gate is open.
    spares_the_rest = hold.site.item and (hold.cause.startswith("item/") or record.gate())
    return hold.holds(record.cycle, policy=policy) and not spares_the_rest
