"""Take in what a caller says of a subject on beginning it. What it leaves out stays as it was."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from attrs import evolve, frozen

from ..._decisions.gate import RULES, filing_order, filing_place
from ..._model.errors import Misuse
from ..._model.kinds import unknown
from ..._model.redaction import escape
from ..._model.values import without_name
from .record import SubjectRecord

MOST_ITEMS = 20_000


@frozen(kw_only=True)
class Description:
    version: str | None = None
    items: Mapping[str, Any] | None = None  # when each was filed, or None
    rule: str | None = None
    needs: tuple[str, ...] | None = None
    expires: datetime | None = None

    def apply(self, record: SubjectRecord) -> SubjectRecord:
        if self.version not in (None, record.version):
            record = _with_version(record, self.version or "")
        if self.items is not None or self.rule not in (None, record.items.rule):
            record = _with_items(record, self.items, self.rule or record.items.rule)
        if self.needs is not None:
            record = _with_needs(record, self.needs)
        return evolve(record, expires=self.expires or record.expires)


def withdraw(record: SubjectRecord, item: str) -> SubjectRecord:
    if item not in record.items.names:
        return record
    record = record.with_steps_afresh(lambda site: site.item == item)
    unsettled = {e.site.step for e in record.effects.values() if e.is_unsettled}
    record = record.without_stops(lambda stop: stop.item == item and stop.step not in unsettled)
    return evolve(record, items=evolve(record.items, names=without_name(record.items.names, item)))


def _with_version(record: SubjectRecord, version: str) -> SubjectRecord:
    """A new version starts afresh, but no effect or missing capability is forgotten."""
    done = (*record.done_in_old_versions, *record.done_before_refiling, *record.done)
    checks = {step.site for step in record.steps.values() if step.is_check}
    return evolve(
        record.with_steps_afresh(lambda site: site not in checks),
        version=version,
        items=evolve(record.items, passed=(), failed={}),
        done=(),
        done_before_refiling=(),
        done_in_old_versions=tuple(dict.fromkeys(done)),
        effects={
            k: e.under_a_new_version(record.version, version) for k, e in record.effects.items()
        },
        data={},
    )


def _with_items(record: SubjectRecord, named: Mapping[str, Any] | None, rule: str) -> SubjectRecord:
    """Naming items adds them: a listing that comes back short must not open the gate."""
    if rule and rule not in RULES:
        raise unknown("rule", rule, RULES)
    known = record.items
    names = tuple(dict.fromkeys((*known.names, *(named or ()))))
    if len(names) > MOST_ITEMS:
        raise Misuse(f"a subject has at most {MOST_ITEMS:,} items, not {len(names):,}")
    given = {item: filing_place(when) for item, when in (named or {}).items() if when is not None}
    filed = {**known.filed, **given}
    if rule == "earliest_valid" or all(name in filed for name in names):
        places = {name: filed[name] for name in names if name in filed}
        names = tuple(filing_order(rule or "best_of", names, places))
    if refiled := {item for item, place in given.items() if known.filed.get(item, place) != place}:
        record = _filed_again(record, refiled)
    if refiled or len(names) > len(known.names):
        record = _with_outdated_files(record)
    is_named = known.named or named is not None
    items = evolve(record.items, rule=rule, names=names, named=is_named, filed=filed)
    return evolve(record, items=items)


def _with_outdated_files(record: SubjectRecord) -> SubjectRecord:
    """What was fetched for the whole subject lacks an item that has been filed since."""
    files = {
        key: evolve(files, outdated=True)
        for key, files in record.files.items()
        if files.makes and not files.site.item and key in record.done and key not in record.effects
    }
    return evolve(record, files={**record.files, **files})


def _with_needs(record: SubjectRecord, needs: tuple[str, ...]) -> SubjectRecord:
    dropped = set(record.needs).difference(needs)
    record = record.without_steps(lambda s: s.is_check and s.site.discriminator in dropped)
    return evolve(record, needs=needs)


def _filed_again(record: SubjectRecord, items: Collection[str]) -> SubjectRecord:
    """The items are judged afresh. Their allowances stay, and so do their effects."""
    prefixes = {escape(item) for item in items}
    was_done = dict.fromkeys(key for key in record.done if key.partition("/")[0] in prefixes)
    return evolve(
        record.with_steps_afresh(lambda site: site.item in items),
        items=record.items.without_standings(items),
        done=tuple(key for key in record.done if key not in was_done),
        done_before_refiling=tuple(dict.fromkeys((*record.done_before_refiling, *was_done))),
    )
