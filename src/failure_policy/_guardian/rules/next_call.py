"""The call that a subject needs next.

Each call that is named leaves a mark in this cycle, so none is named for ever. No step is named
that could pay, or start an item's code.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

from ..._decisions.attempts import Action
from ..._decisions.reports import Site
from .notices import SANDBOX_KINDS
from .record import RUN, VERDICT, Files, Step, SubjectRecord, check_site, step_key

SANDBOX = "sandbox"


class Next(NamedTuple):
    call: Literal["step", "require", "run_item", "verdict", "finish"]
    site: Site = Site("", "")
    makes: str = ""
    saves: str = ""
    idempotent: bool = False


FINISH = Next("finish")


def next_call(record: SubjectRecord, wiped: Collection[str], *, is_owed: bool) -> Next:
    steps = record.steps.values()
    own = [s for s in steps if s.tries and not (s.site.item or s.is_check or record.effect(s.site))]
    for step in sorted(own, key=lambda step: not record.hold.waits_on(step.site)):
        if _can_be_tried(step, record.cycle):
            return _wiped_step(record, wiped, is_owed) or _step(record, step.site)
        if is_owed:  # what follows may need what this step has not done
            return FINISH
    if not is_owed:
        return FINISH
    waiting_on = record.worth_running()
    return (
        _wiped_step(record, wiped, bool(waiting_on))
        or _check(record, waiting_on)
        or _item(record, waiting_on)
        or _verdict(record)
        or FINISH
    )


def _can_be_tried(step: Step, cycle: str) -> bool:
    action = step.tries_in(cycle).next  # which is RETRY too if it has not been asked yet
    was_killed = action is Action.RUN and not step.by_caller
    return was_killed or action in (Action.RETRY, Action.CORRECT)


def _step(record: SubjectRecord, site: Site) -> Next:
    files = record.files.get(step_key(site), Files(site))
    return Next("step", site, files.makes, files.saves)


def _wiped_step(record: SubjectRecord, wiped: Collection[str], is_needed: bool) -> Next | None:
    for site in (record.files[key].site for key in wiped if is_needed):
        if not (record.effect(site) or record.items.is_judged(site.item)):
            return _step(record, site)
    return None


def _check(record: SubjectRecord, waiting_on: tuple[str, ...]) -> Next | None:
    if any(step.is_check and step.was_asked_in(record.cycle) for step in record.steps.values()):
        return FINISH
    for need in record.missing() if record.items.names and not record.fixed_items else ():
        if need != SANDBOX or not waiting_on:  # or `run_item` checks it
            return Next("require", record.step(check_site("", need, "local")).site)
    return None


def _item(record: SubjectRecord, waiting_on: tuple[str, ...]) -> Next | None:
    by_item: dict[str, list[Step]] = {}
    for step in record.steps.values():
        if step.tries:
            by_item.setdefault(step.site.item, []).append(step)
    for item in waiting_on:
        run, steps = record.step(Site("", RUN, item=item, host=SANDBOX)), by_item.get(item, [])
        for step in steps:
            if _only_prepares(record, step) and _can_be_tried(step, record.cycle):
                return _step(record, step.site)
        if not (record.effect(run.site) or any(_ends_the_turn(s, record.cycle) for s in steps)):
            return Next("run_item", run.site)
    return None


def _only_prepares(record: SubjectRecord, step: Step) -> bool:
    """Whether an item's step is known to be neither a payment nor a start of its code."""
    may_start_code = step.by_caller or step.site.step == RUN or step.last.kind in SANDBOX_KINDS
    was_reached = step.attempted or step.site.provider
    makes_files = step_key(step.site) in record.files and not step.by_caller
    return not record.effect(step.site) and (
        makes_files or bool(was_reached and not may_start_code)
    )


def _ends_the_turn(step: Step, cycle: str) -> bool:
    """Whether `run_item` would do nothing more in this cycle, because of this step."""
    if step.site.step == RUN:
        return step.tries_in(cycle).next not in (Action.RETRY, Action.RUN)
    return step.was_asked_in(cycle) or step.last.next is Action.PENDING


def _verdict(record: SubjectRecord) -> Next | None:
    site = Site("", VERDICT)
    effect = record.effect(site)
    others = (other for other in record.effects.values() if other is not effect)
    if not record.gate() or any(other.holds_the_others for other in others):
        return None
    if not _can_be_tried(record.step(site), record.cycle) or (effect and not effect.may_start):
        return None
    return Next("verdict", site, idempotent=bool(effect and effect.idempotent))
