"""What a caller says of a subject on beginning it. Whatever it leaves out stays as stored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, frozen

from .._decisions.gate import filing_order
from .._model.values import strings
from .records import SubjectRecord

MOST_ITEMS = 20_000


@frozen
class Terms:
    version: str | None
    items: tuple[str, ...] | None
    filed: Mapping[str, Any] | None
    rule: str | None
    needs: tuple[str, ...] | None

    @classmethod
    def of(
        cls,
        version: str | None,
        items: Mapping[str, Any] | Iterable[str] | None,
        rule: str | None,
        needs: Iterable[str] | None,
    ) -> Terms:
        names = None if items is None else tuple(dict.fromkeys(strings(items)))
        if names and len(names) > MOST_ITEMS:
            raise ValueError(f"a subject has at most {MOST_ITEMS:,} items, not {len(names):,}")
        if names and "" in names:
            raise ValueError("an item needs a name")
        filed = items if isinstance(items, Mapping) else None
        return cls(version, names, filed, rule, None if needs is None else strings(needs))

    @property
    def names(self) -> tuple[str, ...]:
        return (self.version or "", *(self.items or ()), *(self.needs or ()))

    def apply(self, record: SubjectRecord) -> SubjectRecord:
        if self.version is not None:
            record = record.for_version(self.version)
        rule = self.rule or record.rule
        if self.items is not None:
            record = evolve(record, items=tuple(filing_order(rule, self.items, self.filed)))
        elif rule != record.rule:  # forgetting the items must not read as "no valid item"
            raise ValueError("name the items along with the rule, even if there are none")
        return evolve(record, rule=rule, needs=record.needs if self.needs is None else self.needs)
