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
from .next_call import FINISH, Next, next_call
from .record import PENDING, SEEMS_PAID, Step, SubjectRecord, step_key


class Stopped(NamedTuple):
    site: Site
    kind: str
    error: str


@frozen(kw_only=True)
class Outlook:
    """Where a subject stands, as of the last cycle that began it.

    :param rule: The gate's rule, or nothing if none was stated.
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

    rule: str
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
    verdict = _verdict(record)
    pending = _pending(record, is_decided=verdict == "sent")
    # `confirm` has said that the others did not happen, and will be asked again next cycle.
    doubts = [e for e in record.effects.values() if e.is_in_doubt and e.denied_in != record.cycle]
    is_waiting = bool(pending) or record.ended_by == PENDING
    cause = _cause(record, bool(doubts), is_owed=verdict == "owed" and not is_waiting)
    held = stops_all_work(policy, record)
    keys = (key.partition("/") for key in record.done if key not in wiped)
    unsettled = {step_key(site) for site in (*pending, *(effect.site for effect in doubts))}
    return Outlook(
        rule=record.judged_items.rule,
        gate=record.gate(),
        standings=record.judged_items.standings(),
        verdict=verdict,
        cause=cause,
        exit_status=ExitStatus.of(blocked=bool(cause), pending=is_waiting),
        held=held,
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
        next=FINISH if held else next_call(record, wiped, is_owed=verdict == "owed"),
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


def _pending(record: SubjectRecord, *, is_decided: bool) -> list[Site]:
    follow_ups = [
        step.site
        for key, step in record.steps.items()
        if step.last.next is Action.PENDING and key not in record.effects
        # After the Verdict, nothing waits for the job of an item that it did not need.
        if not (is_decided and step.site.item and not record.judged_items.is_judged(step.site.item))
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
