"""A Guardian's rules, as pure transitions of a subject's record.

Each takes the record and returns a `Change`. The blockers to raise or to leave are written into the
record itself, so one write decides everything. `journal.py` commits it. A step moves like this:

    state                   event                              new state
    ready                   start                              running, unless held or turned away
    running                 success                            done
    running                 Pending                            pending
    running                 failure, with an attempt left      ready
    running                 failure, with none left            stopped, and blocked
    running                 start (so the attempt was lost)    as for a failure of no known cause
    running, unrepeatable   failure that proves nothing        in doubt
    stopped, pending        a new cycle                        ready, unless it is unrepeatable
    in doubt, pending       it is found to have happened       done
    in doubt, pending       it is found not to have happened   ready, in a cycle that is new to it
    done                    redo                               ready
"""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import NamedTuple

from attrs import evolve, field, frozen

from .._decisions.attempts import (
    DONE,
    Action,
    Answer,
    Pending,
    Result,
    Wait,
    after,
    before,
    is_items_own,
)
from .._decisions.gate import Failed, Passed
from .._decisions.reports import Site, draft_report, excerpt, identity_of
from .._model.errors import Misuse
from .._model.policy import Policy, stored_kind
from .._model.values import Failure, with_name, without_name
from ..blockers import Hold, check_capability
from . import notices
from .blocker import Blocked
from .records import (
    INTERRUPTED,
    PENDING,
    WITHHELD,
    Link,
    Step,
    SubjectRecord,
    step_key,
)

# Steps that the library names, for what happens outside the caller's own.
CONSUME, JUDGE, WORK = "(consume)", "(judge)", "(work)"

_MISSING = Failure("missing_capability")
# Asking these again costs nothing, and an operator's remedy should work at once.
_ALWAYS_ASKED_AGAIN = ("allowance_exhausted", "human_review_hold")
_MOST_CYCLES_SKIPPED = 63
_ANOTHER_ITEM_EVERY = 4  # cycles of a hold
_NO_STEP_FAILED = ("", PENDING, WITHHELD, notices.NEVER_JUDGED)
_FOLLOW_UP_PATIENCE = 3  # a follow-up may be pending this many times longer than a payment


class Change(NamedTuple):
    record: SubjectRecord
    answer: Answer = DONE
    wait: Wait | None = None  # in place of an attempt
    succeeded: Site | None = None  # which shows that its provider and host work
    only_kind: str | None = None  # a narrow check shows only that this kind is gone


@frozen
class Request:
    """A step, as the caller asks for it."""

    site: Site
    repeatable: bool = True
    once: bool = False
    matches_help: bool = False

    def is_done_in(self, record: SubjectRecord) -> bool:
        key = step_key(self.site)
        return (
            key in record.done
            or (not self.repeatable and key in record.done_before_refiling)
            or (self.once and key in record.done_in_old_versions)
        )


@frozen
class Rules:
    """The transitions, under one policy, in one cycle and at one moment."""

    policy: Policy
    cycle: str
    now: datetime
    secrets: tuple[str, ...] = field(default=(), repr=False)

    # Attempts

    def start(
        self, record: SubjectRecord, request: Request, not_before: datetime | None = None
    ) -> Change:
        """Count an attempt and answer RUN, or say why there is to be none."""
        site, step = request.site, record.step(request.site)
        tries = step.tries_in(self.cycle)
        if site.item:
            record.require_item(site.item)
        if request.once:
            record = evolve(record, once=with_name(record.once, step_key(site)))
        if request.is_done_in(record) and not step.in_doubt:
            return Change(record.with_done(site))
        if step.in_doubt and tries.next is not Action.STOP:
            return Change(record, Answer(Action.PENDING if step.pending else Action.IN_DOUBT))
        if tries.next is Action.RUN:
            return self.finish(record, Request(site), notices.LOST)
        if tries.next is Action.CORRECT and request.matches_help:
            return self.stop(record, site, Failure("malformed_call"), final=True)
        turn = before(self.policy, tries, self.now, not_before=not_before)
        if isinstance(turn, Answer):
            return Change(record, turn)
        if isinstance(turn, Wait):
            return Change(record, wait=turn)
        if self._held(record, site.item) and (
            not record.waits_on(site) or record.hold.last_cycle == self.cycle
        ):
            record = evolve(record, held_back=with_name(record.held_back, step_key(site)))
            return Change(record, Answer(Action.HELD, self._failure(record.hold.kind)))
        if step.cycles_to_skip and not step.was_asked_in(self.cycle):
            return self._skip(record, step)
        if tries.attempts and site.provider != step.site.provider and not self.policy.failover:
            raise Misuse("this policy never moves a failed step to another provider")
        running = evolve(step, site=site, in_doubt=not request.repeatable, started=self.now)
        return Change(record.with_step(running.with_tries(turn)), Answer(Action.RUN))

    def finish(self, record: SubjectRecord, request: Request, result: Result) -> Change:
        """Take in the result of the attempt that is running."""
        step = evolve(record.step(request.site), permit=None)
        site, tries = step.site, step.tries_in(self.cycle)
        if tries.next is not Action.RUN:
            if step_key(site) in record.done and not request.repeatable:
                return Change(record)  # an operator found meanwhile that it had happened
            raise Misuse("the step has no attempt under way in this cycle: start it first")
        # Neither of these is to be believed while the item's code could not be started.
        blames_item = isinstance(result, Failed) or _is(result, "allowance_exhausted")
        result = _MISSING if blames_item and record.missing() else result
        tries, answer = after(
            self.policy,
            tries,
            result,
            repeatable=not step.in_doubt,
            matches_help=request.matches_help,
            last_attempt=self._held(record, site.item),
        )
        step = step.with_tries(tries)
        if isinstance(result, Failure):
            return Change(self._failed(record, step, result, answer.action), answer)
        if isinstance(result, Pending):
            record = record.with_step(step).without_hold_on(site)
            record = record.without_links(
                lambda link: link.is_at(site) and link.kind != notices.PENDING_TOO_LONG
            )
        else:
            record = record.with_done(site)
            record = self._judged(record, site.item, result) if result else record
        return Change(record.with_entry(self.now, site, answer.action), answer, succeeded=site)

    def stop(
        self,
        record: SubjectRecord,
        site: Site,
        failure: Failure,
        *,
        final: bool = False,
        holds: bool = True,
        turned_away: bool = False,
    ) -> Change:
        """Block a step that made no attempt. Unless that is final, it may ask again."""
        action = Action.STOP if final else Action.HELD
        record = record.with_step(record.step(site).with_answer(self.cycle, failure.kind, action))
        record = self.block(record, site, failure, turned_away=turned_away)
        record = record.with_entry(self.now, site, failure.kind)
        return Change(
            self._stopped(record, site, failure) if holds else record, Answer(Action.STOP, failure)
        )

    def _failed(
        self, record: SubjectRecord, step: Step, failure: Failure, action: Action
    ) -> SubjectRecord:
        in_doubt, kind = action is Action.IN_DOUBT, failure.kind
        # An item's own cause is asked again ever more rarely: in cycles 1, 2, 3, 5, 9, 17...
        refused = action is Action.STOP and is_items_own(kind) and kind not in _ALWAYS_ASKED_AGAIN
        refusals = step.refusals + 1 if refused else 0
        step = evolve(
            step,
            in_doubt=in_doubt,
            error=excerpt(failure.detail, self.secrets) if in_doubt else "",
            refusals=refusals,
            cycles_to_skip=min(2 ** max(refusals - 2, 0) - 1, _MOST_CYCLES_SKIPPED),
        )
        record = record.with_step(step).with_entry(self.now, step.site, kind)
        if failure is _MISSING:  # the failed check has its own blocker
            return record
        if action is Action.STOP:
            return self._stopped(self.block(record, step.site, failure), step.site, failure)
        # The doubt itself is reported when the work ends, unless it is settled by then.
        return self.block(record, step.site, failure) if in_doubt and kind.names_cause else record

    def _skip(self, record: SubjectRecord, step: Step) -> Change:
        failure = self._failure(step.last.kind)
        step = evolve(step, cycles_to_skip=step.cycles_to_skip - 1)
        record = record.with_step(step.with_answer(self.cycle, failure.kind, Action.STOP))
        return Change(self._stopped(record, step.site, failure), Answer(Action.STOP, failure))

    # Doubts and repairs

    def resolve(self, record: SubjectRecord, site: Site, *, happened: bool) -> Change:
        """The caller or the operator says what became of an unrepeatable step."""
        step = record.step(site)
        if not step.in_doubt:
            raise Misuse("the step is not in doubt")
        record = record.with_entry(self.now, site, "happened" if happened else "never happened")
        if happened:
            return Change(record.with_done(site))
        record = record.with_step(_never_happened(step))
        doubts = (notices.DOUBT, notices.PENDING_TOO_LONG)
        return Change(record.without_links(lambda link: link.is_at(site) and link.kind in doubts))

    def confirm(self, record: SubjectRecord, site: Site, happened: bool | None) -> Change:
        """The world says whether an earlier attempt took effect."""
        step = record.step(site)
        if happened:
            return Change(record.with_entry(self.now, site, "happened").with_done(site))
        if happened is None or not step.in_doubt:
            return Change(record, Answer(Action.IN_DOUBT))
        if not step.was_asked_in(self.cycle):
            # Its blockers and its age stay, since a repeat that goes the same way is no news.
            ready = evolve(_never_happened(step), pending_since=step.pending_since)
            record = record.with_entry(self.now, site, "never happened").with_step(ready)
            return Change(record, Answer(Action.RUN))
        if step.pending:
            return Change(record, Answer(Action.PENDING))
        # It may yet land. So it only stops for now, and the next cycle asks again before a repeat.
        failure = evolve(self._failure(step.tries_in(self.cycle).kind), detail=step.error)
        return self.stop(record, step.site, failure, final=True, holds=False)

    def redo(self, record: SubjectRecord, site: Site) -> Change:
        step, key = record.step(site), step_key(site)
        if site.item:
            record.require_item(site.item)
        if step.in_doubt:
            raise Misuse("the step is in doubt: resolve it first")
        if key in record.once and key in (*record.done, *record.done_in_old_versions):
            raise Misuse("the step is done once for the subject, so it cannot be done again")
        if step.cycles_to_skip:
            record = record.with_step(evolve(step, refusals=0, cycles_to_skip=0))
        redone = evolve(
            record,
            done=without_name(record.done, key),
            done_before_refiling=without_name(record.done_before_refiling, key),
            done_in_old_versions=without_name(record.done_in_old_versions, key),
        )
        if redone == record and not step.cycles_to_skip:
            return Change(record)
        return Change(redone.with_entry(self.now, site, "redo"), Answer(Action.RUN))

    # Capabilities, allowances and judgements

    def require(
        self, record: SubjectRecord, site: Site, *, present: bool, installable: bool, error: str
    ) -> Change:
        needed = site.discriminator in record.needs
        action = check_capability(needed=needed, present=present, installable=installable)
        if action is Action.STOP:
            return self.stop(record, site, evolve(_MISSING, detail=error), holds=False)
        if action is Action.INSTALL:
            step = evolve(record.step(site), error=excerpt(error, self.secrets))
            record = record.with_step(step.with_answer(self.cycle, _MISSING.kind, action))
            return Change(record, Answer(action))
        if present:
            return self.pass_check(record, site, _MISSING.kind)
        return Change(record, Answer(Action.DONE, note=notices.NOT_NEEDED))

    def pass_check(self, record: SubjectRecord, site: Site, kind: str) -> Change:
        record = record.without_steps(lambda step: step_key(step.site) == step_key(site))
        identity = identity_of(site, Failure(kind))  # not that of the same check on another host
        record = record.without_links(lambda link: link.identity == identity)
        return Change(record, succeeded=site, only_kind=kind)

    def may_consume(self, record: SubjectRecord, item: str) -> bool:
        """A hold allows only the start that it waits on. A skip or a missing capability, none."""
        record.require_item(item)
        site, tried = record.hold.site, record.hold.last_cycle == self.cycle
        if site and self._held(record, item) and (site.item != item or tried):
            return False
        steps = [step for step in record.steps.values() if step.site.item == item]
        running = any(step.tries_in(self.cycle).next is Action.RUN for step in steps)
        skipped = not running and any(step.cycles_to_skip for step in steps)
        return not (skipped or record.missing())

    def judge(self, record: SubjectRecord, site: Site, standing: Passed | Failed) -> Change:
        record.require_item(site.item)
        if isinstance(standing, Failed) and record.missing():
            return Change(record, Answer(Action.STOP, _MISSING))
        judged = self._judged(record, site.item, standing)
        outcome = "passed" if isinstance(standing, Passed) else "failed"
        return Change(record if judged == record else judged.with_entry(self.now, site, outcome))

    def _judged(self, record: SubjectRecord, item: str, standing: Passed | Failed) -> SubjectRecord:
        if item not in record.passed and item not in record.failed:
            record = record.without_links(lambda link: link.item == item)
        if isinstance(standing, Failed):
            standing = Failed(excerpt(standing.reason, self.secrets))
        return record.with_standing(item, standing)

    # Holds

    def start_probe(self, record: SubjectRecord) -> Change:
        """Answer RUN if the subject is held and this cycle has yet to try it."""
        hold = record.hold
        if not (hold.site and self._held(record)) or hold.last_cycle == self.cycle:
            return Change(record)
        tried = evolve(hold, cycles=hold.cycles + 1, last_cycle=self.cycle)
        return Change(evolve(record, hold=tried), Answer(Action.RUN))

    def finish_probe(self, record: SubjectRecord, failure: Failure | None) -> Change:
        """A pass lifts the hold. Only a real success clears the blocker."""
        if failure is None:
            return Change(evolve(record, hold=Hold()))
        hold = record.hold
        if hold.site:
            # A probe often fails in other words for the same cause, which has its report already.
            is_news = failure.kind == hold.kind or (
                failure.kind.provider_down and hold.site.provider
            )
            record = self.block(
                record, hold.site, failure, unless_open="" if is_news else hold.cause
            )
        return Change(record)

    def stops_all_work(self, record: SubjectRecord) -> bool:
        """After a failed probe. A hold that is one item's own stops only that item."""
        return self._held(record, "")

    def _held(self, record: SubjectRecord, item: str | None = None) -> bool:
        hold = record.hold
        if not hold.holds(self.cycle, item=item, policy=self.policy):
            return False
        if item is None or not hold.site or hold.site.item in ("", item):
            return True
        if not item:  # once the gate has decided, no item's trouble holds up the Verdict
            return not record.decision().decided
        # What stops one item on a host may be its own doing, so another is held only if it met it.
        return any(link.item == item and link.kind == hold.kind for link in record.links)

    def _stopped(self, record: SubjectRecord, site: Site, failure: Failure) -> SubjectRecord:
        return evolve(record, hold=record.hold.stopped(site, failure, self.cycle))

    # The end of a subject's work

    def unfinished(self, record: SubjectRecord) -> str:
        """Why the subject's work is not complete: a kind, WITHHELD or PENDING. Empty if it is."""
        if self._doubts(record):
            return notices.DOUBT
        if self._held(record):
            return record.hold.kind
        if kind := next((tries.kind for _, tries in record.unrecovered(self.cycle)), ""):
            return kind
        if record.missing():
            return _MISSING.kind
        if any(key not in record.done for key in record.held_back):
            return WITHHELD  # the hold lifted after their turn, so they run in the next cycle
        if not record.decision().decided:
            return WITHHELD if record.pending() else notices.NEVER_JUDGED
        return PENDING if record.pending() else ""

    def end(
        self, record: SubjectRecord, subject: str, crash: Failure | None, *, by_finish: bool = False
    ) -> Change:
        """Block whatever was left waiting, since nothing more will be done in this cycle."""
        if record.ended:
            return Change(record)
        why = crash.kind if crash else self.unfinished(record)
        if by_finish and record.ends_itself and why in _NO_STEP_FAILED:
            why = INTERRUPTED
        record = self.report_doubts(record).record
        for step in record.pending():
            record = self._watch_pending(record, step)
        work, judge = Site(subject, WORK), Site(subject, JUDGE)
        if crash:  # report the crash, not each unfinished step
            record = self.block(record, work, crash).with_entry(self.now, work, crash.kind)
        else:
            record = self._block_abandoned(record.without_links(lambda link: link.is_at(work)))
        decision = record.decision()
        if decision.decided:
            record = record.without_links(lambda link: link.is_at(judge))
        elif why == notices.NEVER_JUDGED and not (crash or any(record.unrecovered(self.cycle))):
            record = self.block(record, judge, notices.never_judged(decision.waiting_on))
        if why == _MISSING.kind and not any(record.unrecovered(self.cycle)):
            record = self._without_idle_checks(record)
        return Change(evolve(record, hold=self._next_hold(record), ended=True, unfinished=str(why)))

    def report_doubts(self, record: SubjectRecord) -> Change:
        for step in self._doubts(record):
            record = self.block(record, step.site, notices.in_doubt(step))
        return Change(record)

    def _without_idle_checks(self, record: SubjectRecord) -> SubjectRecord:
        """With no item left to run, the caller will never repeat the check that failed."""
        if not evolve(record, needs=()).decision().decided:
            return record
        return record.without_checks(record.missing())

    def _next_hold(self, record: SubjectRecord) -> Hold:
        hold = record.hold
        if hold.last_cycle != self.cycle:  # it waits on a step that the caller no longer runs
            return Hold()
        if not (hold.cause.startswith("host/") and hold.site and hold.site.item):
            return hold
        # The host may be unable to run just one item, so now and then another tries in its place.
        steps = [s for s in record.steps.values() if s.site.item and s.last.kind == hold.kind]
        if hold.cycles % _ANOTHER_ITEM_EVERY == 0:
            steps.sort(key=lambda step: step.started or self.now)
        return evolve(hold, site=steps[0].site) if steps else hold

    def _block_abandoned(self, record: SubjectRecord) -> SubjectRecord:
        for step, tries in list(record.unrecovered(self.cycle)):
            if (detail := notices.ABANDONED.get(tries.next)) and not step.in_doubt:
                failure = evolve(self._failure(tries.kind), detail=f"{detail} {step.error}")
                record = self.block(record, step.site, failure)
        return record

    def _watch_pending(self, record: SubjectRecord, step: Step) -> SubjectRecord:
        if step.pending_since is None:
            return record.with_step(evolve(step, pending_since=self.now))
        most = self.policy.max_pending * (1 if step.in_doubt else _FOLLOW_UP_PATIENCE)
        expiry_is_told = record.expires and self.now >= record.expires - notices.EXPIRY_WARNING
        if self.now - step.pending_since < timedelta(seconds=most) or expiry_is_told:
            return record
        return self.block(record, step.site, notices.pending_too_long(step, step.pending_since))

    def _doubts(self, record: SubjectRecord) -> list[Step]:
        """Less those that `confirm` has just answered, and will be asked about again."""
        return [s for s in record.doubts() if s.tries_in(self.cycle).next is not Action.STOP]

    # Blockers

    def block(
        self,
        record: SubjectRecord,
        site: Site,
        failure: Failure,
        *,
        turned_away: bool = False,
        unless_open: str = "",
    ) -> SubjectRecord:
        if failure.kind == "allowance_exhausted":  # one blocker, whichever step ran into it
            site = Site(site.subject, CONSUME, item=site.item)
        report = draft_report(site, failure, self.now, secrets=self.secrets, policy=self.policy)
        its_own = [link for link in record.links if link.is_at(site)]
        # A step that has since failed in another way shows that its provider was back up.
        uncured = its_own[-1:] if failure.kind.provider_down else its_own
        again = any(link.identity == report.id for link in uncured)
        joined = next((link.joined for link in record.links if link.identity == report.id), "")
        link = Link(report.id, site.item, site.step, str(failure.kind), joined)
        others = (
            old for old in record.links if not (old.is_at(site) and old.identity == report.id)
        )
        return evolve(
            record,
            links=record.links if its_own[-1:] == [link] else (*others, link),
            to_block=(*record.to_block, Blocked(report, again, joined, turned_away, unless_open)),
            to_unblock=without_name(record.to_unblock, link.identity),
        )

    def finish_cycle_step(self, record: SubjectRecord, site: Site, answer: Answer) -> Change:
        """A step outside any subject keeps nothing but its links to blockers."""
        if answer.failure:
            return Change(self.block(record, site, answer.failure, turned_away=not answer.ran))
        return Change(record.without_links(lambda link: link.is_at(site)), succeeded=site)

    def _failure(self, kind: str) -> Failure:
        return Failure(stored_kind(self.policy, kind))


def _never_happened(step: Step) -> Step:
    last = evolve(step.last, kind=step.last.kind or notices.LOST.kind, next=Action.STOP)
    return Step(step.site, step.tries, started=step.started).with_tries(last)


def _is(result: Result, kind: str) -> bool:
    return isinstance(result, Failure) and result.kind == kind
