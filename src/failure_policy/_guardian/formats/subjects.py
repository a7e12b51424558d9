"""A subject's record in formats 1 and 2, which is upgraded whenever it is read.

Those formats kept no record of an effect, but only a doubt and, in format 2, the steps that were
asked for with `once`. So a step that was done or attempted may have been a payment.
"""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from attrs import evolve, field, frozen

from ..._decisions.attempts import Action, Tries
from ..._decisions.gate import filing_place
from ..._decisions.reports import Site
from ..._storage.codec import reading, structure
from ...blockers import Hold
from ...blockers._machine import Blocked
from ...blockers._stops import Stop, Stops
from ...breaker import Permit
from ..rules.effects import Effect, State
from ..rules.items import Items
from ..rules.record import (
    INTERRUPTED,
    RUN,
    SEEMS_PAID,
    VERDICT,
    Entry,
    Lease,
    Step,
    SubjectRecord,
    step_key,
)

_HISTORY_KEPT = 20
_VERDICT = step_key(Site("", VERDICT))


@frozen(kw_only=True)
class OldStep:
    _stored = """
        site tries in_doubt permit started? pending_since? error? refusals? cycles_to_skip?
        tried_earlier?
    """

    site: Site
    tries: tuple[Tries, ...]
    in_doubt: bool
    permit: Permit | None
    started: datetime | None = None
    pending_since: datetime | None = None
    error: str = ""
    refusals: int = 0
    cycles_to_skip: int = 0
    tried_earlier: bool = False

    def upgraded(self) -> Step:
        counted = any(t.attempts or t.malformed or t.next is Action.PENDING for t in self.tries)
        return Step(
            self.site,
            self.tries,
            self.permit,
            attempted=bool(self.in_doubt or self.started or self.tried_earlier or counted),
            started=self.started,
            pending_since=self.pending_since,
            error=self.error,
            refusals=self.refusals,
            cycles_to_skip=self.cycles_to_skip,
        )


@frozen(kw_only=True)
class OldSubject:
    _stored = """
        version rule items needs lease passed failed done steps hold data
        items_named? filed? expires? done_before_refiling? done_in_old_versions? once?
        links? to_block? to_unblock? cycle? ends_itself? ended? unfinished? history?
    """

    version: str
    rule: str
    items: tuple[str, ...]
    needs: tuple[str, ...]
    lease: Lease | None
    passed: tuple[str, ...]
    failed: Mapping[str, str]
    done: tuple[str, ...]
    steps: Mapping[str, OldStep]
    hold: Hold
    data: Mapping[str, Any]
    items_named: bool = False
    filed: Mapping[str, str] = field(factory=dict)
    expires: datetime | None = None
    done_before_refiling: tuple[str, ...] = ()
    done_in_old_versions: tuple[str, ...] = ()
    once: tuple[str, ...] = ()
    links: tuple[Stop, ...] = ()
    to_block: tuple[Blocked, ...] = ()
    to_unblock: tuple[str, ...] = ()
    cycle: str = ""
    ends_itself: bool = False
    ended: bool = False
    unfinished: str = ""
    history: tuple[Entry, ...] = ()


def read_old_subject(members: object) -> SubjectRecord:
    with reading("subject"):
        return _upgraded(structure(members, OldSubject))


def _upgraded(old: OldSubject) -> SubjectRecord:
    steps = {key: step.upgraded() for key, step in old.steps.items()}
    met_it_too = (link.item for link in old.links if link.identity == old.hold.cause)
    others = (item for item in met_it_too if old.hold.site and item not in ("", old.hold.site.item))
    crashed = any(link.step == "(work)" for link in old.links) or old.unfinished == INTERRUPTED
    record = SubjectRecord(
        version=old.version,
        items=Items(
            rule=old.rule,
            names=old.items,
            # Format 1 did not note this, but it allowed another rule only along with the items.
            named=old.items_named or bool(old.items) or old.rule != "all_must_pass",
            filed=dict(_places(old.filed)),
            passed=old.passed,
            failed=old.failed,
        ),
        needs=old.needs,
        proven=old.needs if old.passed or old.failed else (),  # only a failed check was noted
        expires=old.expires,
        data=old.data,
        done=old.done,
        done_before_refiling=old.done_before_refiling,
        done_in_old_versions=old.done_in_old_versions,
        steps=steps,
        history=old.history,
        stops=Stops(old.links, old.to_block, old.to_unblock),
        hold=evolve(old.hold, others=tuple(dict.fromkeys(others))),
        lease=old.lease,
        cycle=old.cycle or _last_cycle(old, steps),
        ends_itself=old.ends_itself,
        ended=old.ended or not (old.cycle or old.lease),
        ended_by=old.unfinished if crashed and old.ended else "",
    )
    gate_is_open = record.items.decision().decided or not record.items.named
    effects = list(_effects(old, record))
    has_verdict = any(step_key(effect.site) == _VERDICT for effect in effects)
    for effect in effects:
        counts = bool(old.items) and gate_is_open and effect.may_have_happened and not has_verdict
        is_verdict = step_key(effect.site) == _VERDICT or counts
        once = effect.once or is_verdict
        record = record.with_effect(evolve(effect, is_verdict=is_verdict, once=once))
    if not _may_be_paid(old, record, gate_is_open):
        return record
    seems_paid = record.items.names and gate_is_open and record.ended and not record.ended_by
    return evolve(record, may_be_paid=True, ended_by=SEEMS_PAID if seems_paid else record.ended_by)


def _effects(old: OldSubject, record: SubjectRecord) -> Iterator[Effect]:
    """Whatever the record shows to be a payment. One that was called refused is in doubt."""
    done = {*old.done, *old.done_before_refiling, *old.done_in_old_versions}
    outcomes = {_key_of(entry): entry.outcome for entry in old.history}
    doubts = (key for key, step in old.steps.items() if step.in_doubt)
    verdict = [_VERDICT] if _VERDICT in done or _VERDICT in old.steps else []
    for key in dict.fromkeys((*old.once, *doubts, *verdict)):
        item, _, name = map(unquote, key.partition("/"))
        step = record.step(Site("", name, item=item))
        is_open, once = key in old.steps and old.steps[key].in_doubt, key in old.once
        # With no sign of a strict option, the Verdict's next call says whether it is idempotent.
        effect = Effect(step.site, once=once, idempotent=not (once or is_open))
        effect = evolve(effect, started_in=step.last.cycle)
        if key in done and not is_open:
            yield effect.resolved(happened=True)
        elif step.last.next is Action.PENDING:
            yield evolve(effect, state=State.PENDING)
        elif is_open or (step.attempted and outcomes.get(key) != "never happened"):
            yield evolve(effect, state=State.IN_DOUBT)
        else:
            yield effect


def _may_be_paid(old: OldSubject, record: SubjectRecord, gate_is_open: bool) -> bool:
    """Whether a step of another name may have been the Verdict."""
    if any(verdict.may_have_happened for verdict in record.verdicts) or _VERDICT in record.effects:
        return False
    if any(effect.may_have_happened for effect in record.effects.values()):
        return True
    attempted = (key for key, step in record.steps.items() if step.attempted)
    redone = (_key_of(entry) for entry in old.history if entry.outcome == "redo")
    keys = {*old.done, *old.done_before_refiling, *attempted, *redone}
    if not gate_is_open:  # it may have been, before an item was added or filed again
        keys = keys - _before_any_item(old) if _has_judged(old) else set()
    keys.update(old.done_in_old_versions)
    return any(key.startswith("/") or not key.endswith(f"/{RUN}") for key in keys)


def _has_judged(old: OldSubject) -> bool:
    judgements = (entry for entry in old.history if entry.outcome in ("passed", "failed"))
    return bool(old.passed or old.failed or old.done_before_refiling or any(judgements))


def _before_any_item(old: OldSubject) -> set[str]:
    """The subject's steps that are known to have run only before its first item did."""
    order = [_key_of(entry) for entry in old.history] or list(old.done)
    first = next((place for place, key in enumerate(order) if not key.startswith("/")), 0)
    return set() if len(old.history) >= _HISTORY_KEPT else {*order[:first]} - {*order[first:]}


def _key_of(entry: Entry) -> str:
    return step_key(Site("", entry.step, item=entry.item))


def _places(filed: Mapping[str, str]) -> Iterator[tuple[str, list[Any]]]:
    """A time that cannot be read back is left out, and the next listing gives it again."""
    for item, spelled in filed.items():
        with suppress(ValueError, SyntaxError):
            is_time = "T" in spelled and spelled[0].isdecimal()
            yield item, filing_place((datetime.fromisoformat if is_time else literal_eval)(spelled))


def _last_cycle(old: OldSubject, steps: Mapping[str, Step]) -> str:
    """Format 1 named it only in the lease and in each step."""
    if old.lease:
        return old.lease.owner.partition(" in ")[2]
    return next((step.last.cycle for step in reversed(list(steps.values())) if step.tries), "")
