"""A subject's record: its lease, steps, standings, hold and blockers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from attrs import evolve, field, frozen

from .._decisions.attempts import Action, Tries
from .._decisions.gate import Decision, Failed, Outcome, Passed, Standing, gate
from .._decisions.reports import Site
from .._model.errors import Misuse
from .._model.redaction import escape
from ..blockers import Hold
from ..breaker import Permit
from .blocker import Blocked

# Why a subject's work is not complete, where that is no kind. No kind has a name in capitals.
WITHHELD, PENDING = "WITHHELD", "PENDING"
INTERRUPTED = "interrupted"  # a cause, but no blocker: the next cycle goes on from there

_CYCLES_KEPT = 4  # cycles overlap when one overruns
_HISTORY_KEPT = 20
_CLOCKS_DIFFER_BY = timedelta(minutes=5)


@frozen
class Lease:
    _record_type = "lease"
    _stored = "owner until renewed?"

    owner: str
    until: datetime
    renewed: datetime | None = None

    def is_live(self, now: datetime) -> bool:
        """A lease from the future was written by a clock that has since been put right."""
        return (self.renewed or now) - _CLOCKS_DIFFER_BY <= now < self.until

    def keeps_out(self, owner: str, now: datetime) -> bool:
        return self.owner != owner and self.is_live(now)


@frozen
class Step:
    """A step that has begun and is not complete."""

    _stored = """
        site tries in_doubt permit started? pending_since? error? refusals? cycles_to_skip?
        tried_earlier?
    """

    site: Site
    tries: tuple[Tries, ...] = ()
    in_doubt: bool = False  # true of an unrepeatable step from the moment that it begins
    permit: Permit | None = None
    started: datetime | None = None  # its last attempt
    pending_since: datetime | None = None
    error: str = field(default="", repr=False)  # redacted; what left it in doubt
    refusals: int = 0  # cycles in a row in which the item's own cause stopped it
    cycles_to_skip: int = 0
    tried_earlier: bool = False  # under an earlier version or filing

    @property
    def was_attempted(self) -> bool:
        counted = any(tries.attempts for tries in self.tries)  # format 1 has nothing else
        return bool(self.in_doubt or self.started or self.tried_earlier or counted)

    @property
    def last(self) -> Tries:
        return self.tries[-1] if self.tries else Tries()

    @property
    def pending(self) -> bool:
        return self.last.next is Action.PENDING

    def was_asked_in(self, cycle: str) -> bool:
        return any(tries.cycle == cycle for tries in self.tries)

    def tries_in(self, cycle: str) -> Tries:
        return next((tries for tries in self.tries if tries.cycle == cycle), Tries(cycle))

    def with_tries(self, tries: Tries) -> Step:
        earlier = (other for other in self.tries if other.cycle != tries.cycle)
        return evolve(self, tries=(*earlier, tries)[-_CYCLES_KEPT:])

    def with_answer(self, cycle: str, kind: str, action: Action) -> Step:
        """Note what the step was told, where it made no attempt."""
        return self.with_tries(evolve(self.tries_in(cycle), kind=kind, next=action))


@frozen
class Link:
    """A blocker that stopped one of the subject's steps, which has not succeeded since."""

    _stored = "identity item step kind joined?"

    identity: str
    item: str
    step: str
    kind: str
    joined: str = ""  # the id of the occurrence that counts this subject

    def is_at(self, site: Site) -> bool:
        return (self.item, self.step) == (site.item, site.step)


@frozen
class Entry:
    """One line of a subject's history. `times` counts the same thing happening again."""

    _stored = "at item step outcome times"

    at: datetime
    item: str
    step: str
    outcome: str
    times: int = 1


@frozen
class Tombstone:
    """What replaces the record of a subject that has settled."""

    _record_type = "tombstone"
    _stored = "settled"

    settled: datetime


@frozen(kw_only=True, repr=False)
class SubjectRecord:
    _record_type = "subject"
    _stored = """
        version rule items needs lease passed failed done steps hold data
        items_named? filed? expires? done_before_refiling? done_in_old_versions? once?
        links? to_block? to_unblock? cycle? held_back? ends_itself? ended? unfinished? history?
    """

    # What the caller said of the subject.
    version: str = ""
    rule: str = "all_must_pass"
    items: tuple[str, ...] = ()  # in filing order
    items_named: bool = False
    filed: Mapping[str, str] = field(factory=dict)
    needs: tuple[str, ...] = ()
    expires: datetime | None = None
    data: Mapping[str, Any] = field(factory=dict)

    # How far its work has come. Steps are known by `step_key`.
    passed: tuple[str, ...] = ()
    failed: Mapping[str, str] = field(factory=dict)
    done: tuple[str, ...] = ()
    done_before_refiling: tuple[str, ...] = ()
    done_in_old_versions: tuple[str, ...] = ()
    once: tuple[str, ...] = ()  # those that were asked for with `once`
    steps: Mapping[str, Step] = field(factory=dict)
    hold: Hold = field(factory=Hold)
    history: tuple[Entry, ...] = ()

    # Its blockers, and the changes to them that the journal has yet to pass on.
    links: tuple[Link, ...] = ()
    to_block: tuple[Blocked, ...] = ()
    to_unblock: tuple[str, ...] = ()

    # The last cycle that worked on it.
    lease: Lease | None = None
    cycle: str = ""
    held_back: tuple[str, ...] = ()  # the steps that a hold kept from running
    ends_itself: bool = False  # `work` began it, so anything else that ends it cuts it short
    ended: bool = False
    unfinished: str = ""  # when work last ended: a kind, WITHHELD, PENDING or nothing

    def require_item(self, item: str) -> None:
        if item not in self.items:
            raise Misuse(f"{item!r} is not among the items that the subject began with")

    def step(self, site: Site) -> Step:
        return self.steps.get(step_key(site)) or Step(site)

    def standings(self) -> dict[str, Standing]:
        judged: dict[str, Standing] = dict.fromkeys(self.passed, Passed())
        judged.update((item, Failed(reason)) for item, reason in self.failed.items())
        return {item: judged.get(item) for item in self.items}

    def decision(self) -> Decision:
        filed = {item: place for place, item in enumerate(self.items)}
        decision = gate(self.rule, self.standings(), filed=filed)
        return Decision(Outcome.UNDECIDED) if decision.decided and self.missing() else decision

    def missing(self) -> list[str]:
        """The needed capabilities whose last check failed."""
        return [need for need in self.needs if step_key(require_site("", need)) in self.steps]

    def doubts(self) -> list[Step]:
        """The unrepeatable steps of which nothing shows whether they took effect."""
        return [step for step in self.steps.values() if step.in_doubt and not step.pending]

    def pending(self) -> list[Step]:
        return [step for step in self.steps.values() if step.pending]

    def unrecovered(self, cycle: str) -> Iterator[tuple[Step, Tries]]:
        """The steps that failed in this cycle, or never reported on an item that is unjudged."""
        judged = {*self.passed, *self.failed}
        for step in self.steps.values():
            tries = step.tries_in(cycle)
            if tries.kind and not (tries.next is Action.RUN and step.site.item in judged):
                yield step, tries

    def waits_on(self, site: Site) -> bool:
        return self.hold.site is not None and step_key(self.hold.site) == step_key(site)

    def with_step(self, step: Step) -> SubjectRecord:
        return evolve(self, steps={**self.steps, step_key(step.site): step})

    def without_steps(self, gone: Callable[[Step], bool]) -> SubjectRecord:
        return evolve(self, steps={key: s for key, s in self.steps.items() if not gone(s)})

    def without_checks(self, capabilities: Iterable[str]) -> SubjectRecord:
        """Forget the failed checks of these capabilities, and leave their blockers."""
        checks = {require_site("", capability).step for capability in capabilities}
        record = self.without_steps(lambda step: step.site.step in checks)
        return record.without_links(lambda link: link.step in checks)

    def with_steps_afresh(self, which: Callable[[Step], bool]) -> SubjectRecord:
        """A doubt stays, and so does the fact of an attempt, for `confirm` to be asked about."""
        steps = {}
        for key, step in self.steps.items():
            if step.in_doubt or not which(step):
                steps[key] = step
            elif step.was_attempted:
                steps[key] = Step(step.site, tried_earlier=True)
        return evolve(self, steps=steps)

    def with_done(self, site: Site) -> SubjectRecord:
        key = step_key(site)
        done = self.done if key in self.done else (*self.done, key)
        steps = {other: step for other, step in self.steps.items() if other != key}
        record = evolve(self, done=done, steps=steps).without_hold_on(site)
        return record.without_links(lambda link: link.is_at(site))

    def without_hold_on(self, site: Site) -> SubjectRecord:
        return evolve(self, hold=Hold()) if self.waits_on(site) else self

    def with_standing(self, item: str, standing: Passed | Failed | None) -> SubjectRecord:
        passed, failed = dict.fromkeys(self.passed), dict(self.failed)
        if isinstance(standing, Passed):
            passed[item] = None
        else:
            passed.pop(item, None)
        if isinstance(standing, Failed):
            failed[item] = standing.reason
        else:
            failed.pop(item, None)
        return evolve(self, passed=tuple(passed), failed=failed)

    def without_links(self, gone: Callable[[Link], bool]) -> SubjectRecord:
        """The subject leaves a blocker once none of its steps is linked to it."""
        kept = tuple(link for link in self.links if not gone(link))
        if len(kept) == len(self.links):
            return self
        left = {link.identity for link in self.links} - {link.identity for link in kept}
        return evolve(self, links=kept, to_unblock=(*self.to_unblock, *sorted(left)))

    def with_entry(self, at: datetime, site: Site, outcome: str) -> SubjectRecord:
        entry, history = Entry(at, site.item, site.step, outcome), list(self.history)
        earlier = [other for other in history if (other.item, other.step) == (site.item, site.step)]
        if earlier and earlier[-1].outcome == outcome:
            history.remove(earlier[-1])
            entry = evolve(entry, times=earlier[-1].times + 1)
        return evolve(self, history=(*history, entry)[-_HISTORY_KEPT:])


def step_key(site: Site) -> str:
    return f"{escape(site.item)}/{escape(site.step)}"


def require_site(subject: str, capability: str, host: str = "") -> Site:
    return Site(subject, f"(require {capability})", host=host, discriminator=capability)
