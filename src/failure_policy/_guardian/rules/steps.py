"""A step's attempts.

    state              event                              new state
    ready              start                              running, unless held or turned away
    running            success                            done
    running            Pending                            pending
    running            failure, with an attempt left      ready
    running            failure, with none left            stopped, and blocked
    running            start (so the attempt was lost)    as for a failure of no known cause
    stopped, pending   a new cycle                        ready
    done               redo, or its files are gone        ready

An effect also obeys its own machine, which has the last word on whether it starts.
"""

from __future__ import annotations

from datetime import datetime

from attrs import evolve, frozen

from ..._decisions.attempts import (
    Action,
    Answer,
    Pending,
    Result,
    Tries,
    Wait,
    after,
    before,
    is_items_own,
)
from ..._decisions.gate import Failed, Passed
from ..._decisions.reports import Site
from ..._model.errors import Misuse
from ..._model.values import Failure, without_name
from . import holds, judging, notices, paying
from .change import Change, Context, block, note_waiting, stop
from .record import CONSUME, Files, Step, SubjectRecord, step_key

# Asking these again costs nothing, and an operator's remedy should work at once.
_ALWAYS_ASKED_AGAIN = ("allowance_exhausted", "human_review_hold")
_MOST_CYCLES_SKIPPED = 63
HAS_A_REPORT = "reported-elsewhere"  # the rule of a failure whose cause has a blocker of its own


@frozen(kw_only=True)
class Request:
    """A step, as the caller asks for it."""

    site: Site
    is_effect: bool = False
    once: bool = False
    idempotent: bool = False
    matches_help: bool = False
    by_caller: bool = False  # it makes the attempt, and records the result
    needs_a_charge: bool = False  # it starts the item's code
    files: Files | None = None
    again: bool = False  # even if it is done, unless it is an effect


def take_in(record: SubjectRecord, request: Request) -> SubjectRecord:
    if request.site.item:
        record.require_item(request.site.item)
    return paying.with_options(
        record,
        request.site,
        is_effect=request.is_effect,
        once=request.once,
        idempotent=request.idempotent,
    )


def start(
    context: Context, record: SubjectRecord, request: Request, not_before: datetime | None = None
) -> Change:
    """Count an attempt and answer RUN, or say why there is to be none."""
    record, site, key = take_in(record, request), request.site, step_key(request.site)
    step, effect = record.step(site), record.effect(site)
    if request.files:
        record = evolve(record, files={**record.files, key: request.files})
    if step.passed_over_in:
        record = record.with_step(step := evolve(step, passed_over_in=""))
    if effect and (answer := paying.why_not_start(context, record, effect)) is not None:
        return Change(record.with_done(site) if answer else record, answer)
    if key in record.done and not (effect or request.again):
        return Change(record)
    # A hold's own step may need the files that this one makes again.
    only_restores = bool(request.files) and key in record.done and not effect
    record = evolve(record, done=without_name(record.done, key))
    if request.needs_a_charge and (site.item not in record.charges or record.missing()):
        return Change(record, Answer(Action.STOP, note=notices.NOT_CHARGED))
    tries = step.tries_in(context.cycle)
    if tries.next is Action.RUN:
        return finish(context, record, Request(site=site), notices.LOST)
    if tries.next is Action.CORRECT and request.matches_help:
        return _stop_for_good(context, record, step, Failure("malformed_call"))
    turn = before(context.policy, tries, context.now, not_before=not_before)
    if isinstance(turn, Answer):
        return Change(record, turn)
    if isinstance(turn, Wait):
        return Change(record, wait=turn)
    if holds.holds_back(context, record, site) and not only_restores:
        held = Answer(Action.HELD, context.failure(record.hold.kind))
        return Change(note_waiting(context, record, site, record.hold.kind), held)
    if step.cycles_to_skip and not tries.attempts:
        return _skip(context, record, step)
    if tries.attempts and site.provider != step.site.provider and not context.policy.failover:
        raise Misuse("this policy never moves a failed step to another provider")
    if request.needs_a_charge:
        record = judging.without_a_charge(record, site.item)
    if effect:
        record = paying.start(context, record, effect)
    running = evolve(
        step, site=site, attempted=True, started=context.now, by_caller=request.by_caller
    )
    return Change(record.with_step(running.with_tries(turn)), Answer(Action.RUN))


def turn_away(context: Context, record: SubjectRecord, request: Request, why: Failure) -> Change:
    """In place of `start`, for a step whose provider is down."""
    change = stop(context, take_in(record, request), request.site, why)
    return change._replace(record=holds.count_stop(context, change.record, request.site, why))


def finish(context: Context, record: SubjectRecord, request: Request, result: Result) -> Change:
    """Take in the result of the attempt that is running."""
    step, effect = evolve(record.step(request.site), permit=None), record.effect(request.site)
    site, tries = step.site, step.tries_in(context.cycle)
    if effect:  # even if someone has resolved it meanwhile
        effect = effect.ended(result)
        record = record.with_effect(effect)
        result = None if effect.has_happened and isinstance(result, (Failure, Pending)) else result
    elif tries.next is not Action.RUN:
        raise Misuse("the step has no attempt under way in this cycle: start it first")
    tries, answer = after(
        context.policy,
        tries,
        result,
        repeatable=not effect or effect.idempotent,
        matches_help=request.matches_help,
        last_attempt=holds.is_held(context, record, site.item),
    )
    step = step.with_tries(tries)
    if isinstance(result, Failure):
        return Change(_failed(context, record, step, result, answer.action), answer)
    if isinstance(result, Pending):
        record = evolve(record.with_step(step), hold=record.hold.passed(site))
        record = record.without_stops(
            lambda stop: stop.is_at(site) and stop.kind != notices.PENDING_TOO_LONG
        )
    elif isinstance(result, Failed) and (no := judging.refuse_to_fail(context, record, site)):
        return no._replace(record=_not_believed(no.record, step), succeeded=site)
    else:
        record = _done(context, record, request, result)
    return Change(record.with_entry(context.now, site, answer.action), answer, succeeded=site)


def redo(context: Context, record: SubjectRecord, site: Site) -> Change:
    step, key, effect = record.step(site), step_key(site), record.effect(site)
    if site.item:
        record.require_item(site.item)
    if effect and not effect.may_start and effect.is_unsettled:
        raise Misuse("the step is in doubt: resolve it first")
    if effect and effect.once and effect.has_happened:
        raise Misuse("the step is done once for the subject, so it cannot be done again")
    redone = evolve(record, done=without_name(record.done, key))
    if effect:
        redone = redone.with_effect(effect.rearmed())
    elif key in record.done or key in record.done_before_refiling:
        redone = evolve(
            redone,
            done_before_refiling=without_name(record.done_before_refiling, key),
            done_in_old_versions=tuple(dict.fromkeys((*record.done_in_old_versions, key))),
        )
    if step.cycles_to_skip:
        redone = redone.with_step(evolve(step, refusals=0, cycles_to_skip=0))
    if redone == record:
        return Change(record)
    return Change(redone.with_entry(context.now, site, "redo"), Answer(Action.RUN))


def reopen(context: Context, record: SubjectRecord, key: str) -> SubjectRecord:
    """A step's files are gone. It is ready to run, and is reported if the work ends first."""
    site = record.files[key].site
    failure = notices.files_are_gone(site)
    step = Step(site, attempted=True, error=failure.detail)
    record = record.with_step(step.with_answer(context.cycle, failure.kind, Action.RETRY))
    return evolve(record, done=without_name(record.done, key))


def _done(
    context: Context, record: SubjectRecord, request: Request, standing: Passed | Failed | None
) -> SubjectRecord:
    site = request.site
    record = record.with_done(site)
    if request.files:
        record = evolve(record, files={**record.files, step_key(site): request.files})
    return judging.with_standing(context, record, site.item, standing) if standing else record


def _not_believed(record: SubjectRecord, step: Step) -> SubjectRecord:
    """The step worked, so it is not stopped. It is asked again, since its Failed was refused."""
    if record.effect(step.site):
        return record.with_done(step.site)
    step = step.with_tries(Tries(step.last.cycle, step.last.attempts, next=Action.HELD))
    stops, hold = record.stops.after_success(step.site), record.hold.passed(step.site)
    return evolve(record.with_step(step), stops=stops, hold=hold)


def _failed(
    context: Context, record: SubjectRecord, step: Step, failure: Failure, action: Action
) -> SubjectRecord:
    site, kind = step.site, failure.kind
    # An item's own cause is asked again ever more rarely: in cycles 1, 2, 3, 5, 9, 17...
    refused = action is Action.STOP and is_items_own(kind) and kind not in _ALWAYS_ASKED_AGAIN
    refusals = step.refusals + 1 if refused else 0
    step = evolve(
        step,
        error=context.error_of(failure),
        refusals=refusals,
        cycles_to_skip=min(2 ** max(refusals - 2, 0) - 1, _MOST_CYCLES_SKIPPED),
    )
    if kind == "allowance_exhausted" and record.missing():  # `consume` refused, for that reason
        step = step.with_answer(context.cycle, notices.MISSING, Action.STOP)
        return record.with_step(step)
    record = record.with_step(step).with_entry(context.now, site, kind)
    was_reported = kind == "allowance_exhausted" and record.stops.at(evolve(site, step=CONSUME))
    if was_reported or failure.rule == HAS_A_REPORT:
        return record
    if action is Action.STOP:
        return holds.count_stop(context, block(context, record, site, failure), site, failure)
    # The doubt itself is reported when the work ends, unless it is settled by then.
    names_a_cause = action is Action.IN_DOUBT and kind.names_cause
    return block(context, record, site, failure) if names_a_cause else record


def _stop_for_good(context: Context, record: SubjectRecord, step: Step, failure: Failure) -> Change:
    step = step.with_answer(context.cycle, failure.kind, Action.STOP)
    record = _failed(context, record, step, evolve(failure, detail=step.error), Action.STOP)
    return Change(record, Answer(Action.STOP, failure))


def _skip(context: Context, record: SubjectRecord, step: Step) -> Change:
    failure = context.failure(step.last.kind)
    step = evolve(step, cycles_to_skip=step.cycles_to_skip - 1)
    record = record.with_step(step.with_answer(context.cycle, failure.kind, Action.STOP))
    return Change(
        holds.count_stop(context, record, step.site, failure), Answer(Action.STOP, failure)
    )
