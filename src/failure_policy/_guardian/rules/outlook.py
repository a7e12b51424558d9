"""Where a subject stands, and what to do next. All of it is derived from the record."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple
from urllib.parse import unquote

from attrs import frozen

from ..._decisions.attempts import Action
from ..._decisions.exits import ExitStatus
from ..._decisions.gate import Decision, Standing
from ..._decisions.reports import Site
from ..._model.policy import Policy
from . import notices
from .effects import State
from .holds import stops_all_work
from .record import (
    PENDING,
    RUN,
    SEEMS_PAID,
    VERDICT,
    Files,
    Step,
    SubjectRecord,
    check_site,
    step_key,
)

SANDBOX = "sandbox"


class Next(NamedTuple):
    """A call that is safe to make, whatever has happened."""

    call: Literal["step", "require", "run_item", "verdict", "finish"]
    site: Site = Site("", "")
    makes: str = ""
    saves: str = ""
    idempotent: bool = False


class Stopped(NamedTuple):
    site: Site
    kind: str
    error: str


@frozen(kw_only=True)
class Outlook:
    """Where a subject stands, as of the last cycle that began it.

    :param gate: The gate's decision.
    :param standings: Each item in filing order, with None for one that is unjudged.
    :param verdict: ``"owed"``, ``"sent"``, or ``"none"`` for a subject that needs none.
    :param cause: The kind that blocks the subject, if one does.
    :param exit_status: How the subject would end now: complete, blocked or pending.
    :param held: Whether a hold leaves nothing to run in this cycle.
    :param missing: The needed capabilities that are not proven.
    :param done: The item and name of each step that is done.
    :param pending: The steps that wait for something to settle.
    :param in_doubt: The effects of which someone must find out whether they happened.
    :param stopped: The ``site``, ``kind`` and ``error`` of each other step whose last try failed.
    :param next: The ``call`` to make next, and its ``site``. Making these calls leads to
        ``"finish"``.
    """

    gate: Decision
    standings: Mapping[str, Standing]
    verdict: Literal["owed", "sent", "none"]
    cause: str
    exit_status: ExitStatus
    held: bool
    missing: tuple[str, ...]
    done: tuple[tuple[str, str], ...]
    pending: tuple[Site, ...]
    in_doubt: tuple[Site, ...]
    stopped: tuple[Stopped, ...]
    next: Next

    @property
    def why_unfinished(self) -> str:
        """The cause, ``"PENDING"``, or nothing."""
        return self.cause or (PENDING if self.exit_status else "")


def outlook(policy: Policy, record: SubjectRecord, wiped: Collection[str] = ()) -> Outlook:
    """`wiped` has the keys of the steps whose files are gone."""
    verdict, pending = _verdict(record), _pending(record)
    # `confirm` has said that the others did not happen, and will be asked again next cycle.
    doubts = [e for e in record.effects.values() if e.is_in_doubt and e.denied_in != record.cycle]
    is_waiting = bool(pending) or record.ended_by == PENDING
    cause = _cause(record, bool(doubts), is_owed=verdict == "owed" and not is_waiting)
    keys = (key.partition("/") for key in record.done if key not in wiped)
    unsettled = {step_key(site) for site in (*pending, *(effect.site for effect in doubts))}
    return Outlook(
        gate=record.gate(),
        standings=record.judged_items.standings(),
        verdict=verdict,
        cause=cause,
        exit_status=ExitStatus.of(blocked=bool(cause), pending=is_waiting),
        held=stops_all_work(policy, record),
        missing=tuple(record.missing()),
        done=tuple((unquote(item), unquote(step)) for item, _, step in keys),
        pending=tuple(pending),
        in_doubt=tuple(effect.site for effect in doubts),
        stopped=tuple(
            Stopped(step.site, step.last.kind, step.error)
            for key, step in record.steps.items()
            if step.last.kind and key not in unsettled and not step.is_running_in(record.cycle)
            if not (step.last.next is Action.RUN and record.items.is_judged(step.site.item))
        ),
        next=Next("finish") if stops_all_work(policy, record) else _next(record, wiped),
    )


def unrecovered(record: SubjectRecord) -> Iterator[Step]:
    """The steps that failed in this cycle, or never reported on an item that is unjudged."""
    for step in record.steps.values():
        was_overtaken = step.is_running_in(record.cycle) and record.items.is_judged(step.site.item)
        if step.tries_in(record.cycle).kind and not was_overtaken:
            yield step


def _verdict(record: SubjectRecord) -> Literal["owed", "sent", "none"]:
    if any(verdict.has_happened for verdict in record.verdicts):
        return "sent"
    if record.verdicts:
        return "owed"
    if record.ended_by == SEEMS_PAID:  # until it is begun again, when `verdict` asks
        return "sent"
    return "owed" if record.items.names else "none"


def _pending(record: SubjectRecord) -> list[Site]:
    follow_ups = [
        step.site
        for key, step in record.steps.items()
        if step.last.next is Action.PENDING and key not in record.effects
    ]
    effects = [
        effect.site
        for effect in record.effects.values()
        if effect.state is State.PENDING
        or (effect.is_in_doubt and effect.denied_in == record.cycle)
    ]
    return follow_ups + effects


def _cause(record: SubjectRecord, has_a_doubt: bool, *, is_owed: bool) -> str:
    if record.ended_by not in ("", PENDING, SEEMS_PAID):
        return record.ended_by
    if has_a_doubt:
        return notices.DOUBT
    if step := next(unrecovered(record), None):
        return step.tries_in(record.cycle).kind
    if not is_owed:
        return ""
    return notices.MISSING if record.missing() else notices.NO_VERDICT


def _next(record: SubjectRecord, wiped: Collection[str]) -> Next:
    """Each call that this names leaves a mark in this cycle, so none is named for ever."""
    cycle, owed = record.cycle, _verdict(record) == "owed"
    own = [
        step
        for key, step in record.steps.items()
        if step.tries and not (step.site.item or step.is_check or key in record.effects)
    ]
    for step in sorted(own, key=lambda step: not record.hold.waits_on(step.site)):
        if step.tries_in(cycle).next in (Action.RETRY, Action.CORRECT):  # or not asked yet
            return _step(record, step.site)
        if owed:  # an item's run may need what this step has not done
            return Next("finish")
    if not owed:
        return Next("finish")
    for key in wiped:
        if key in record.done:
            return _step(record, record.files[key].site)
    if any(step.is_check and step.was_asked_in(cycle) for step in record.steps.values()):
        return Next("finish")
    waiting_on = () if record.fixed_items else record.items.decision().waiting_on
    for need in record.missing() if not record.fixed_items and record.items.names else ():
        if need != SANDBOX or not waiting_on:
            site = check_site("", need, "local")
            return Next("require", record.step(site).site)
    return _next_item(record, waiting_on) or _next_verdict(record) or Next("finish")


def _step(record: SubjectRecord, site: Site) -> Next:
    files = record.files.get(step_key(site), Files(site))
    return Next("step", site, files.makes, files.saves)


def _next_item(record: SubjectRecord, waiting_on: tuple[str, ...]) -> Next | None:
    had_their_turn = {
        step.site.item for step in record.steps.values() if _is_over_for_now(step, record.cycle)
    }
    for item in waiting_on:
        if item not in had_their_turn:
            return Next("run_item", record.step(Site("", RUN, item=item, host=SANDBOX)).site)
    return None


def _is_over_for_now(step: Step, cycle: str) -> bool:
    if step.last.next is Action.PENDING and step.site.step != RUN:
        return True
    has_a_retry = step.site.step == RUN and step.last.next is Action.RETRY
    return step.was_asked_in(cycle) and not (step.is_running_in(cycle) or has_a_retry)


def _next_verdict(record: SubjectRecord) -> Next | None:
    site = Site("", VERDICT)
    effect, tries = record.effect(site), record.step(site).tries_in(record.cycle)
    others = (other for other in record.effects.values() if other is not effect)
    is_in_the_way = any(other.is_in_doubt or other.is_verdict for other in others)
    if not record.gate() or is_in_the_way or tries.next not in (Action.RETRY, Action.CORRECT):
        return None
    if effect and not effect.may_start:
        return None
    return Next("verdict", site, idempotent=bool(effect and effect.idempotent))
