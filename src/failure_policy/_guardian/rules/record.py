"""A subject's record: the facts that are stored of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from attrs import evolve, field, frozen

from ..._decisions.attempts import Action, Tries
from ..._decisions.gate import Decision, Outcome
from ..._decisions.reports import Site
from ..._model.errors import Misuse
from ..._model.redaction import escape
from ...blockers import Hold
from ...blockers._stops import Stop, Stops
from ...breaker import Permit
from .effects import Effect
from .items import Items

VERDICT, RUN = "verdict", "run"  # the steps of `verdict` and `run_item`
# Steps that stand for what happens outside the caller's own.
CONSUME, JUDGE, WORK, CHECK = "(consume)", "(judge)", "(work)", "(require "
CYCLE = "(cycle)"  # the subject of the steps outside any other

PENDING = "PENDING"  # why work is not complete, where that is no kind: no kind has capitals
SEEMS_PAID = "SEEMS_PAID"  # the work ended, and one of its steps may have been the Verdict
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
    """A step that has been asked for and is not complete."""

    _stored = """
        site tries permit attempted? started? pending_since? error? refusals? cycles_to_skip?
        by_caller? passed_over_in?
    """

    site: Site
    tries: tuple[Tries, ...] = ()
    permit: Permit | None = None
    attempted: bool = False  # under any version or filing
    started: datetime | None = None  # its last attempt
    pending_since: datetime | None = None
    error: str = field(default="", repr=False)  # of its last failure, redacted
    refusals: int = 0  # cycles in a row in which the item's own cause stopped it
    cycles_to_skip: int = 0
    by_caller: bool = False  # `start` began its last attempt, so the caller makes and records it
    passed_over_in: str = ""  # the first cycle since it was last asked for that ran its item anyway

    @property
    def last(self) -> Tries:
        return self.tries[-1] if self.tries else Tries()

    @property
    def is_check(self) -> bool:
        """Whether it stands for a check of a capability, which failed."""
        return self.site.step.startswith(CHECK)

    def was_asked_in(self, cycle: str) -> bool:
        return any(tries.cycle == cycle for tries in self.tries)

    def is_running_in(self, cycle: str) -> bool:
        return self.tries_in(cycle).next is Action.RUN

    def tries_in(self, cycle: str) -> Tries:
        return next((tries for tries in self.tries if tries.cycle == cycle), Tries(cycle))

    def with_tries(self, tries: Tries) -> Step:
        earlier = (other for other in self.tries if other.cycle != tries.cycle)
        return evolve(self, tries=(*earlier, tries)[-_CYCLES_KEPT:])

    def with_answer(self, cycle: str, kind: str, action: Action) -> Step:
        """Note what the step was told, where it made no attempt."""
        return self.with_tries(evolve(self.tries_in(cycle), kind=kind, next=action))


@frozen
class Files:
    """What a step leaves on disk. It is done only while they last."""

    _stored = "site makes? saves? digest? outdated?"

    site: Site
    makes: str = ""  # a path that must exist
    saves: str = ""  # a file that must have this digest
    digest: str = ""
    outdated: bool = False  # an item has been filed since they were made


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
    _stored = "settled had_no_effect?"

    settled: datetime
    had_no_effect: bool = False  # only then may it be purged


@frozen(kw_only=True, repr=False)
class SubjectRecord:
    _record_type = "subject"
    _stored = """
        version items needs data done steps effects hold stops lease
        expires? fixed_items? proven? charges? files? done_before_refiling? done_in_old_versions?
        may_be_paid? history? announced? watched_until? cycle? ends_itself? ended? ended_by?
    """

    # What the caller said of the subject.
    version: str = ""
    items: Items = field(factory=Items)
    needs: tuple[str, ...] = ()
    expires: datetime | None = None
    data: Mapping[str, Any] = field(factory=dict)

    # How far its work has come. Steps are known by `step_key`.
    done: tuple[str, ...] = ()
    done_before_refiling: tuple[str, ...] = ()
    done_in_old_versions: tuple[str, ...] = ()
    steps: Mapping[str, Step] = field(factory=dict)
    files: Mapping[str, Files] = field(factory=dict)
    effects: Mapping[str, Effect] = field(factory=dict)
    fixed_items: Items | None = None  # as they stood when a Verdict began that may have gone out
    may_be_paid: bool = False  # by a step of which the record does not say that it was an effect
    proven: tuple[str, ...] = ()  # the needed capabilities whose check has ever passed
    history: tuple[Entry, ...] = ()

    # What stopped it, and what the operator knows.
    stops: Stops = field(factory=Stops)
    hold: Hold = field(factory=Hold)
    announced: Mapping[str, datetime] = field(factory=dict)  # by notice, the expiry that it gave
    watched_until: datetime | None = None  # when the list of unfinished subjects next has it due

    # The last cycle that worked on it.
    lease: Lease | None = None
    cycle: str = ""
    charges: tuple[str, ...] = ()  # an item for each start that was charged and is still unused
    ends_itself: bool = False  # `work` began it, so anything else that ends it cuts it short
    ended: bool = False
    ended_by: str = ""  # a kind, INTERRUPTED or PENDING if the work stopped short, or SEEMS_PAID

    def require_item(self, item: str) -> None:
        if item not in self.items.names and item not in self.judged_items.names:
            raise Misuse(f"{item!r} is not among the items that the subject began with")

    def step(self, site: Site) -> Step:
        return self.steps.get(step_key(site)) or Step(site)

    def effect(self, site: Site) -> Effect | None:
        return self.effects.get(step_key(site))

    @property
    def judged_items(self) -> Items:
        """The items as the caller sees them, and as the Verdict counts them."""
        return self.fixed_items or self.items

    @property
    def verdicts(self) -> list[Effect]:
        return [effect for effect in self.effects.values() if effect.is_verdict]

    def gate(self) -> Decision:
        decision = self.judged_items.decision()
        if decision.decided and not self.fixed_items and self.items.names and self.missing():
            return Decision(Outcome.UNDECIDED)
        return decision

    def worth_running(self) -> tuple[str, ...]:
        """The unjudged items that could still change the outcome."""
        return () if self.fixed_items else self.items.decision().waiting_on

    def missing(self) -> list[str]:
        """The needed capabilities that were never checked, or whose last check failed."""
        return [
            need
            for need in self.needs
            if need not in self.proven or step_key(check_site("", need)) in self.steps
        ]

    def with_step(self, step: Step) -> SubjectRecord:
        return evolve(self, steps={**self.steps, step_key(step.site): step})

    def with_effect(self, effect: Effect) -> SubjectRecord:
        """Standings are fixed for as long as a Verdict may have gone out."""
        effects = {**self.effects, step_key(effect.site): effect}
        is_out = any(each.is_verdict and each.may_have_happened for each in effects.values())
        return evolve(self, effects=effects, fixed_items=self.judged_items if is_out else None)

    def with_done(self, site: Site) -> SubjectRecord:
        key = step_key(site)
        return evolve(
            self,
            done=self.done if key in self.done else (*self.done, key),
            steps={other: step for other, step in self.steps.items() if other != key},
            hold=self.hold.passed(site),
            stops=self.stops.after_success(site),
        )

    def without_steps(self, is_gone: Callable[[Step], bool]) -> SubjectRecord:
        """Forget these steps, with the blockers and any hold that stopped them."""
        gone = {(s.site.item, s.site.step) for s in self.steps.values() if is_gone(s)}
        if not gone:
            return self
        site = self.hold.site
        return evolve(
            self.without_stops(lambda stop: (stop.item, stop.step) in gone),
            steps={key: step for key, step in self.steps.items() if not is_gone(step)},
            hold=Hold() if site and (site.item, site.step) in gone else self.hold,
        )

    def with_steps_afresh(self, which: Callable[[Site], bool]) -> SubjectRecord:
        """The fact of an attempt stays, and so does all of an effect that is unsettled."""
        steps = {}
        for key, step in self.steps.items():
            if not which(step.site) or (key in self.effects and self.effects[key].is_unsettled):
                steps[key] = step
            elif step.attempted:
                steps[key] = Step(step.site, attempted=True)
        site = self.hold.site
        return evolve(
            self,
            steps=steps,
            files={key: files for key, files in self.files.items() if not which(files.site)},
            hold=Hold() if site and which(site) else self.hold,
        )

    def without_stops(self, is_gone: Callable[[Stop], bool]) -> SubjectRecord:
        stops = self.stops.without(is_gone)
        return self if stops is self.stops else evolve(self, stops=stops)

    def with_entry(self, at: datetime, site: Site, outcome: str) -> SubjectRecord:
        entry, history = Entry(at, site.item, site.step, outcome), list(self.history)
        earlier = [other for other in history if (other.item, other.step) == (site.item, site.step)]
        if earlier and earlier[-1].outcome == outcome:
            history.remove(earlier[-1])
            entry = evolve(entry, times=earlier[-1].times + 1)
        return evolve(self, history=(*history, entry)[-_HISTORY_KEPT:])


def step_key(site: Site) -> str:
    return f"{escape(site.item)}/{escape(site.step)}"


def check_site(subject: str, capability: str, host: str = "") -> Site:
    return Site(subject, f"{CHECK}{capability})", host=host, discriminator=capability)


def is_named_verdict(site: Site) -> bool:
    return (site.item, site.step) == ("", VERDICT)
