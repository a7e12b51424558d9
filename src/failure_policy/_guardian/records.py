"""A subject's record: its lease, steps, standings and hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from attrs import evolve, field, frozen

from .._decisions.attempts import Action, Tries
from .._decisions.blockers import Hold
from .._decisions.breaker import Permit
from .._decisions.gate import Decision, Failed, Passed, Standing, gate
from .._decisions.reports import Site
from .._model.errors import Misuse
from .._model.redaction import escape

_CYCLES_KEPT = 4  # cycles overlap when one overruns


@frozen
class Lease:
    owner: str
    until: datetime

    def bars(self, owner: str, now: datetime) -> bool:
        return self.owner != owner and now < self.until


@frozen
class Step:
    """A step that has begun and is not complete."""

    site: Site
    tries: tuple[Tries, ...] = ()
    in_doubt: bool = False  # true of an unrepeatable step from the moment that it begins
    permit: Permit | None = None

    @property
    def pending(self) -> bool:
        return bool(self.tries) and self.tries[-1].next is Action.PENDING

    def tries_in(self, cycle: str) -> Tries:
        return next((tries for tries in self.tries if tries.cycle == cycle), Tries(cycle))

    def with_tries(self, tries: Tries) -> Step:
        earlier = (other for other in self.tries if other.cycle != tries.cycle)
        return evolve(self, tries=(*earlier, tries)[-_CYCLES_KEPT:])


@frozen
class Tombstone:
    """What replaces the record of a subject that has settled."""

    settled: datetime


@frozen(kw_only=True)
class SubjectRecord:
    version: str = ""
    rule: str = "all_must_pass"
    items: tuple[str, ...] = field(default=(), repr=False)  # in filing order
    needs: tuple[str, ...] = ()
    lease: Lease | None = None
    passed: tuple[str, ...] = field(default=(), repr=False)
    failed: Mapping[str, str] = field(factory=dict, repr=False)
    done: tuple[str, ...] = field(default=(), repr=False)
    steps: Mapping[str, Step] = field(factory=dict, repr=False)
    hold: Hold = field(factory=Hold)
    data: Mapping[str, Any] = field(factory=dict, repr=False)

    def for_version(self, version: str) -> SubjectRecord:
        """A new version starts afresh, except that what may have happened stays in doubt."""
        if version == self.version:
            return self
        in_doubt = {key: step for key, step in self.steps.items() if step.in_doubt}
        return SubjectRecord(
            version=version, rule=self.rule, items=self.items, needs=self.needs, steps=in_doubt
        )

    def require_item(self, item: str) -> None:
        if item and item not in self.items:
            raise Misuse(f"{item!r} is not among the items that the subject began with")

    def step(self, site: Site) -> Step:
        return self.steps.get(step_key(site)) or Step(site)

    def with_step(self, step: Step) -> SubjectRecord:
        return evolve(self, steps={**self.steps, step_key(step.site): step})

    def with_answer(self, site: Site, cycle: str, kind: str, action: Action) -> SubjectRecord:
        """Note what a step was told, where it made no attempt."""
        step = self.step(site)
        return self.with_step(step.with_tries(evolve(step.tries_in(cycle), kind=kind, next=action)))

    def without_step(self, site: Site) -> SubjectRecord:
        gone = step_key(site)
        return evolve(self, steps={key: step for key, step in self.steps.items() if key != gone})

    def with_done(self, site: Site) -> SubjectRecord:
        key = step_key(site)
        done = self.done if key in self.done else (*self.done, key)
        return evolve(self.without_step(site).without_hold_on(site), done=done)

    def without_hold_on(self, site: Site) -> SubjectRecord:
        """The step worked, so a hold that waited on it is over."""
        return evolve(self, hold=Hold()) if self.waits_on(site) else self

    def waits_on(self, site: Site) -> bool:
        return self.hold.site is not None and step_key(self.hold.site) == step_key(site)

    def with_standing(self, item: str, standing: Passed | Failed) -> SubjectRecord:
        if isinstance(standing, Failed):
            passed = tuple(other for other in self.passed if other != item)
            return evolve(self, passed=passed, failed={**self.failed, item: standing.reason})
        failed = {other: reason for other, reason in self.failed.items() if other != item}
        passed = self.passed if item in self.passed else (*self.passed, item)
        return evolve(self, passed=passed, failed=failed)

    def standings(self) -> dict[str, Standing]:
        judged: dict[str, Standing] = dict.fromkeys(self.passed, Passed())
        judged.update((item, Failed(reason)) for item, reason in self.failed.items())
        return {item: judged.get(item) for item in self.items}

    def decision(self) -> Decision:
        filed = {item: place for place, item in enumerate(self.items)}
        return gate(self.rule, self.standings(), filed=filed)

    def doubts(self) -> list[Site]:
        """The unrepeatable steps of which nothing shows whether they took effect."""
        return [step.site for step in self.steps.values() if step.in_doubt and not step.pending]

    def unrecovered(self, cycle: str) -> Iterator[tuple[Site, Tries]]:
        """The steps that failed in this cycle, or never reported on an item that is unjudged."""
        judged = {*self.passed, *self.failed}
        for step in self.steps.values():
            tries = step.tries_in(cycle)
            if tries.kind and not (tries.next is Action.RUN and step.site.item in judged):
                yield step.site, tries

    def unfinished(self, cycle: str) -> str:
        """Why the subject's work is not complete: a kind, WITHHELD or PENDING. Empty if it is."""
        if kind := next((tries.kind for _, tries in self.unrecovered(cycle)), ""):
            return kind
        if not self.decision().decided:
            return WITHHELD
        return PENDING if any(step.pending for step in self.steps.values()) else ""


# In capitals, so that no kind can have these names.
WITHHELD, PENDING = "WITHHELD", "PENDING"


def step_key(site: Site) -> str:
    return f"{escape(site.item)}/{escape(site.step)}"
