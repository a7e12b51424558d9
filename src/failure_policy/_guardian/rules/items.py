"""A subject's items, with their filing order and their standings."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from attrs import evolve, field, frozen

from ..._decisions.gate import Decision, Failed, Outcome, Passed, Standing, decide


@frozen(kw_only=True)
class Items:
    _stored = "rule names named filed passed failed"

    rule: str = ""  # none was stated
    names: tuple[str, ...] = ()  # in filing order
    named: bool = False  # even if there are none
    filed: Mapping[str, list[Any]] = field(factory=dict)
    passed: tuple[str, ...] = ()
    failed: Mapping[str, str] = field(factory=dict)

    def is_judged(self, item: str) -> bool:
        return item in self.failed or item in self.passed

    def standings(self) -> dict[str, Standing]:
        judged: dict[str, Standing] = dict.fromkeys(self.passed, Passed())
        judged.update((item, Failed(reason)) for item, reason in self.failed.items())
        return {item: judged.get(item) for item in self.names}

    def decision(self) -> Decision:
        """With no stated rule, every item must be judged, and then all must pass."""
        standings = self.standings()
        unjudged = () if self.rule else tuple(i for i, s in standings.items() if s is None)
        if unjudged or not self.named:
            return Decision(Outcome.UNDECIDED, waiting_on=unjudged)
        return decide(self.rule or "all_must_pass", standings.items())

    def with_standing(self, item: str, standing: Passed | Failed) -> Items:
        others = self.without_standings({item}) if self.is_judged(item) else self
        if isinstance(standing, Passed):
            return evolve(others, passed=(*others.passed, item))
        return evolve(others, failed={**others.failed, item: standing.reason})

    def without_standings(self, items: Collection[str]) -> Items:
        return evolve(
            self,
            passed=tuple(item for item in self.passed if item not in items),
            failed={item: why for item, why in self.failed.items() if item not in items},
        )
