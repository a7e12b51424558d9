"""How a subject's effects stand to its gate, to its other steps and to one another."""

from __future__ import annotations

from attrs import evolve

from ..._decisions.attempts import Action, Answer
from ..._decisions.reports import Site
from ..._model.errors import Misuse
from . import notices
from .change import Change, Context, block, notify
from .effects import Effect, State
from .record import VERDICT, SubjectRecord, is_named_verdict, step_key


def with_options(
    record: SubjectRecord, site: Site, *, is_effect: bool, once: bool, idempotent: bool
) -> SubjectRecord:
    """Take in how a step was asked for. One that has ever been an effect stays one."""
    effect, is_verdict = record.effect(site), is_named_verdict(site)
    if not (effect or is_effect or is_verdict):
        return record
    effect = effect or _from_ordinary_step(record, site, idempotent=idempotent)
    effect = effect.given(once=once or effect.is_verdict, idempotent=idempotent)
    if effect.may_start:
        effect = evolve(effect, site=site)
    if effect.is_verdict and effect.may_start:
        return _doubt_if_paid_by_another(record, effect)
    return record.with_effect(effect)


def _from_ordinary_step(record: SubjectRecord, site: Site, *, idempotent: bool) -> Effect:
    """What the step did before it was called an effect counts too."""
    key, step = step_key(site), record.step(site)
    effect = Effect(site, idempotent=idempotent, happened_before=key in record.done_in_old_versions)
    if key in record.done or key in record.done_before_refiling:
        effect = effect.resolved(happened=True)
    elif step.attempted:
        state = State.PENDING if step.last.next is Action.PENDING else State.IN_DOUBT
        effect = evolve(effect, state=state, started_in=step.last.cycle)
    is_verdict = is_named_verdict(site) or (effect.may_have_happened and _is_due(record))
    return evolve(effect, is_verdict=is_verdict)


def _doubt_if_paid_by_another(record: SubjectRecord, effect: Effect) -> SubjectRecord:
    """Only the caller knows whether two names mean one payment. This one takes over the doubt."""
    paid = [other for other in record.verdicts if other.has_happened]
    if not (paid or (record.may_be_paid and is_named_verdict(effect.site))):
        return record.with_effect(effect)
    started_in = paid[0].started_in if paid else ""
    effect = evolve(effect, state=State.IN_DOUBT, idempotent=False, started_in=started_in)
    record = evolve(record.with_effect(effect), may_be_paid=False)
    record = record.with_step(record.step(effect.site))
    for other in paid:
        record = record.with_effect(evolve(other, is_verdict=False))
    return record


def _is_due(record: SubjectRecord) -> bool:
    """Whether the Verdict is owed and the gate is open."""
    is_owed = bool(record.items.names or record.verdicts)
    is_sent = any(verdict.has_happened for verdict in record.verdicts)
    return is_owed and not is_sent and bool(record.gate())


def why_not_start(context: Context, record: SubjectRecord, effect: Effect) -> Answer | None:
    if not effect.may_start:
        return answer_for(context, record, effect)
    if effect.is_verdict and not record.gate():
        return Answer(Action.HELD, note=notices.GATE_IS_SHUT)
    for other in record.effects.values():
        if other.holds_the_others and step_key(other.site) != step_key(effect.site):
            action = Action.PENDING if other.state is State.PENDING else Action.HELD
            return Answer(action, note=notices.ANOTHER_IS_UNSETTLED)
    return None


def answer_for(context: Context, record: SubjectRecord, effect: Effect) -> Answer:
    if effect.has_happened:
        return Answer(Action.DONE)
    if effect.is_in_doubt and effect.denied_in != context.cycle:
        return Answer(Action.IN_DOUBT)
    kind = record.step(effect.site).tries_in(context.cycle).kind
    return Answer(Action.STOP, context.failure(kind)) if kind else Answer(Action.PENDING)


def start(context: Context, record: SubjectRecord, effect: Effect) -> SubjectRecord:
    if _is_due(record):  # whatever its name
        effect = evolve(effect, is_verdict=True, once=True)
    elif not record.items.named:  # no gate tells this from the Verdict of items named later
        record = evolve(record, may_be_paid=True)
    return record.with_effect(effect.started(context.cycle))


def confirm(context: Context, record: SubjectRecord, site: Site, happened: bool | None) -> Change:
    """The world says whether the effect has happened."""
    before, step = record.effects[step_key(site)], record.step(site)
    effect = before.confirmed(happened, context.cycle)
    if effect.has_happened:
        if not (step.attempted or before.may_have_happened or before.happened_before):
            record = notify(context, record, site, notices.ALREADY_HAPPENED)
        return Change(_happened(context, record, effect))
    gate, record = record.gate(), record.with_effect(effect)
    if before.may_have_happened and not effect.may_have_happened:
        # Its blockers and its age stay, since a repeat that goes the same way is no news.
        record = _never_happened(context, record, site)
        if record.gate() and record.gate() != gate:  # the caller holds a decision that is stale
            stale = record.step(site).with_answer(context.cycle, notices.LOST.kind, Action.STOP)
            record = record.with_step(stale)
    elif effect.denied_in and effect.is_in_doubt and (kind := step.tries_in(context.cycle).kind):
        # It may yet land. So it only stops for now, and the next cycle asks again before a repeat.
        record = block(context, record, step.site, context.failure(kind, step.error))
    return Change(record, answer_for(context, record, effect))


def resolve(context: Context, record: SubjectRecord, site: Site, *, happened: bool) -> Change:
    """The caller or the operator says what became of an effect."""
    if site.step == VERDICT and not record.effect(site):
        site = evolve(site, item="")
    effect = record.effect(site)
    if not (effect and effect.is_unsettled):
        raise Misuse("the step is not in doubt")
    if happened:
        return Change(_happened(context, record, effect.resolved(happened=True)))
    record = _never_happened(context, record.with_effect(effect.resolved(happened=False)), site)
    record = record.with_step(evolve(record.step(site), pending_since=None))
    doubts = (notices.DOUBT, notices.PENDING_TOO_LONG)
    return Change(record.without_stops(lambda stop: stop.is_at(site) and stop.kind in doubts))


def _happened(context: Context, record: SubjectRecord, effect: Effect) -> SubjectRecord:
    if _is_due(record) and not record.effects[step_key(effect.site)].may_have_happened:
        effect = evolve(effect, is_verdict=True, once=True)
    record = record.with_effect(effect).with_done(effect.site)
    return record.with_entry(context.now, effect.site, "happened")


def _never_happened(context: Context, record: SubjectRecord, site: Site) -> SubjectRecord:
    """It may run again, but not in the cycle in which it last ran."""
    step = record.step(site)
    if step.tries:
        last = evolve(step.last, kind=step.last.kind or notices.LOST.kind, next=Action.STOP)
        record = record.with_step(step.with_tries(last))
    return record.with_entry(context.now, site, "never happened")
