"""Take in what a caller says of a subject on beginning it. What it leaves out stays as it was."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any

from attrs import evolve

from .._decisions.gate import filing_order
from .._model.redaction import escape
from ..blockers import Hold
from .records import SubjectRecord, require_site, step_key


def with_version(record: SubjectRecord, version: str | None) -> SubjectRecord:
    """A new version starts afresh, but a doubt or a missing capability does not go away."""
    if version is None or version == record.version:
        return record
    checks = {step_key(require_site("", need)) for need in record.missing()}
    done = (*record.done_in_old_versions, *record.done_before_refiling, *record.done)
    return evolve(
        record.with_steps_afresh(lambda step: step_key(step.site) not in checks),
        version=version,
        passed=(),
        failed={},
        done=(),
        done_before_refiling=(),
        done_in_old_versions=tuple(dict.fromkeys(done)),
        hold=Hold(),
        data={},
    )


def with_items(
    record: SubjectRecord,
    items: Sequence[str] | None,
    filed: Mapping[str, Any] | None,
    rule: str | None,
) -> SubjectRecord:
    rule = rule or record.rule
    if items is None:
        if rule != record.rule:  # forgetting the items must not read as "no valid item"
            raise ValueError("name the items along with the rule, even if there are none")
        return record
    ordered = tuple(filing_order(rule, items, filed))
    times = {item: _spelled(when) for item, when in (filed or {}).items()}
    for item, when in times.items():
        if record.filed.get(item, when) != when:
            record = _filed_again(record, item)
    if withdrawn := set(record.items).difference(ordered):
        record = record.without_links(lambda link: link.item in withdrawn)
        record = record.with_steps_afresh(lambda step: step.site.item in withdrawn)
    return evolve(
        record, rule=rule, items=ordered, items_named=True, filed={**record.filed, **times}
    )


def with_needs(record: SubjectRecord, needs: tuple[str, ...] | None) -> SubjectRecord:
    if needs is None:
        return record
    dropped = (need for need in record.needs if need not in needs)
    return evolve(record.without_checks(dropped), needs=needs)


def _filed_again(record: SubjectRecord, item: str) -> SubjectRecord:
    """The item is judged afresh. Its allowance stays, and so does any doubt."""
    its_steps = f"{escape(item)}/"
    was_done = (key for key in record.done if key.startswith(its_steps))
    record = record.with_standing(item, None).with_steps_afresh(lambda s: s.site.item == item)
    return evolve(
        record,
        done=tuple(key for key in record.done if not key.startswith(its_steps)),
        done_before_refiling=tuple(dict.fromkeys((*record.done_before_refiling, *was_done))),
        hold=Hold() if record.hold.site and record.hold.site.item == item else record.hold,
    )


def _spelled(when: Any) -> str:
    """One spelling for each filing time, so that another zone or 1.0 for 1 is no new filing."""
    if isinstance(when, datetime) and when.tzinfo:
        return when.astimezone(timezone.utc).isoformat()
    return str(int(when) if isinstance(when, float) and when.is_integer() else when)
