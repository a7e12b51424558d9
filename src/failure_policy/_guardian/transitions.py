"""A Guardian's rules, as pure transitions of a subject's record.

Each transition takes the record and returns a `Change`: the new record, the answer for the caller,
and the steps to block or to clear. `journal.py` commits it. A step moves like this:

    state             event                          new state
    any               start, when done               done
    ready             start                          running, unless held or its provider is down
    running           success                        done
    running           Pending                        pending
    running           failure, with an attempt left  ready
    running           failure, with none left        stopped for this cycle, and blocked
    running           start again (it was lost)      as for a failure of no known cause
    running, unrepeatable   any unproven failure     in doubt
    in doubt          resolve                        done, or stopped for this cycle
    stopped, pending  a new cycle                    ready
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from attrs import evolve, frozen

from .._decisions.attempts import Action, Answer, Pending, Result, Tries, after, before
from .._decisions.blockers import Hold, check_capability
from .._decisions.breaker import Permit
from .._decisions.gate import Failed, Passed, filing_order
from .._decisions.reports import Site
from .._model.errors import Misuse
from .._model.policy import Policy, stored_kind
from .._model.values import Failure
from .records import Step, SubjectRecord, step_key

CONSUME = "(consume)"
WORK = "(work)"

LOST = Failure("unknown_error", detail="The attempt began and never reported.")
_IN_DOUBT = Failure(
    "human_review_hold",
    detail="A step that is not safe to repeat began, and nothing shows whether it took effect.",
)
_ABANDONED = {
    Action.RUN: LOST.detail,
    Action.RETRY: "The extra attempt was never made.",
    Action.CORRECT: "The call was never corrected.",
    Action.INSTALL: "It can be installed, but never was.",
}


class Change(NamedTuple):
    record: SubjectRecord
    answer: Answer = Answer(Action.DONE)
    blocks: tuple[tuple[Site, Failure], ...] = ()
    clears: Site | None = None  # a step that succeeded
    only_kind: str | None = None  # a narrow check clears only this kind
    judged: str = ""  # an item whose blockers no longer matter


def describe(
    record: SubjectRecord,
    version: str | None,
    items: Iterable[str] | None,
    filed: Mapping[str, Any] | None,
    rule: str | None,
    needs: tuple[str, ...] | None,
) -> SubjectRecord:
    """Take in what the caller says of a subject. Whatever it leaves out stays as it was."""
    if version is not None:
        record = record.for_version(version)
    rule = rule or record.rule
    if items is not None:
        record = evolve(record, items=tuple(filing_order(rule, items, filed)))
    elif rule != record.rule:  # forgetting the items must not read as "no valid item"
        raise ValueError("name the items along with the rule, even if there are none")
    return evolve(record, rule=rule, needs=record.needs if needs is None else needs)


@frozen
class Rules:
    """The transitions, under one policy and in one cycle."""

    policy: Policy
    cycle: str

    def start(
        self,
        record: SubjectRecord,
        site: Site,
        now: datetime,
        *,
        repeatable: bool,
        matches_help: bool,
    ) -> Change:
        """Count an attempt and answer RUN, or say why there is to be none."""
        record.require_item(site.item)
        step = record.step(site)
        tries = step.tries_in(self.cycle)
        if step_key(site) in record.done:
            return Change(record)
        if step.in_doubt:
            return Change(record, Answer(Action.PENDING if step.pending else Action.IN_DOUBT))
        if tries.next is Action.RUN:
            return self.finish(record, site, LOST, matches_help=False)
        if tries.next is Action.CORRECT and matches_help:
            return self.stop(record, site, Failure("malformed_call"), final=True)
        counted = before(self.policy, tries, now)
        if isinstance(counted, Answer):
            return Change(record, counted)
        assert isinstance(counted, Tries)
        if self.held(record, site.item) and (
            not record.waits_on(site) or record.hold.last_cycle == self.cycle
        ):
            return Change(record, Answer(Action.HELD, self._failure(record.hold.kind)))
        if tries.attempts and site.provider != step.site.provider and not self.policy.failover:
            raise Misuse("this policy never moves a failed step to another provider")
        running = Step(site, step.tries, in_doubt=not repeatable).with_tries(counted)
        return Change(record.with_step(running), Answer(Action.RUN))

    def finish(
        self, record: SubjectRecord, site: Site, result: Result, *, matches_help: bool
    ) -> Change:
        """Take in the result of the attempt that is running."""
        step = evolve(record.step(site), permit=None)
        site, tries = step.site, step.tries_in(self.cycle)
        if tries.next is not Action.RUN:
            raise Misuse("the step has no attempt under way in this cycle: start it first")
        tries, answer = after(
            self.policy,
            tries,
            result,
            repeatable=not step.in_doubt,
            matches_help=matches_help,
            last_attempt=self.held(record, site.item),
        )
        step = step.with_tries(tries)
        if isinstance(result, Pending):
            return Change(record.without_hold_on(site).with_step(step), answer, clears=site)
        if not isinstance(result, Failure):
            record = record.with_done(site)
            change = self.judge(record, site.item, result) if result else Change(record)
            return change._replace(clears=site)
        in_doubt = answer.action is Action.IN_DOUBT
        record = record.with_step(evolve(step, in_doubt=in_doubt))
        if answer.action is Action.STOP:
            record = evolve(record, hold=record.hold.stopped(site, result, self.cycle))
        elif not (in_doubt and result.kind.names_cause):  # the doubt itself is reported at the end
            return Change(record, answer)
        return Change(record, answer, blocks=(_block(site, result),))

    def stop(
        self,
        record: SubjectRecord,
        site: Site,
        failure: Failure,
        *,
        final: bool = False,
        holds: bool = True,
    ) -> Change:
        """Block a step that made no attempt. Unless that is final, it may ask again."""
        action = Action.STOP if final else Action.HELD
        record = record.with_answer(site, self.cycle, failure.kind, action)
        if holds:
            record = evolve(record, hold=record.hold.stopped(site, failure, self.cycle))
        return Change(record, Answer(Action.STOP, failure), blocks=(_block(site, failure),))

    def resolve(self, record: SubjectRecord, site: Site, *, happened: bool) -> Change:
        step = record.step(site)
        if not step.in_doubt:
            raise Misuse("the step is not in doubt")
        # Finding out is no success of the provider or host, so only the step's blockers clear.
        own = evolve(step.site, provider="", host="")
        if happened:
            return Change(record.with_done(own), clears=own)
        last = evolve(step.tries[-1], kind=step.tries[-1].kind or LOST.kind, next=Action.STOP)
        return Change(record.with_step(Step(step.site, step.tries).with_tries(last)), clears=own)

    def require(
        self, record: SubjectRecord, site: Site, *, present: bool, installable: bool
    ) -> Change:
        needed, kind = site.discriminator in record.needs, "missing_capability"
        action = check_capability(needed=needed, present=present, installable=installable)
        if action is Action.STOP:
            return self.stop(record, site, Failure(kind), holds=False)
        if action is Action.INSTALL:
            return Change(record.with_answer(site, self.cycle, kind, action), Answer(action))
        return self.pass_check(record, site, kind) if present else Change(record)

    def pass_check(self, record: SubjectRecord, site: Site, kind: str) -> Change:
        """A check passed. That says nothing of the host's other blockers."""
        return Change(record.without_step(site), clears=site, only_kind=kind)

    def may_consume(self, record: SubjectRecord, item: str) -> bool:
        """A hold allows only the one start that it waits on."""
        site, tried = record.hold.site, record.hold.last_cycle == self.cycle
        return not (site and self.held(record, item)) or (site.item == item and not tried)

    def judge(self, record: SubjectRecord, item: str, standing: Passed | Failed) -> Change:
        first = item not in record.passed and item not in record.failed
        return Change(record.with_standing(item, standing), judged=item if first else "")

    def start_probe(self, record: SubjectRecord) -> Change:
        """Answer RUN if the subject is held and this cycle has yet to try it."""
        hold = record.hold
        if not (hold.site and self.held(record)) or hold.last_cycle == self.cycle:
            return Change(record)
        tried = evolve(hold, cycles=hold.cycles + 1, last_cycle=self.cycle)
        return Change(evolve(record, hold=tried), Answer(Action.RUN))

    def unfinished(self, record: SubjectRecord, crash: Failure | None) -> str:
        """Why the subject's work is not complete. Empty if it is."""
        if crash or record.doubts():
            return (crash or _IN_DOUBT).kind
        return record.hold.kind if self.held(record) else record.unfinished(self.cycle)

    def end(self, record: SubjectRecord, crash: Failure | None) -> Change:
        """Block each step that was left waiting on the caller, and give up the lease."""
        blocks = [(site, _IN_DOUBT) for site in record.doubts()]
        # If the work crashed, report the crash, not each unfinished step.
        for site, tries in () if crash else record.unrecovered(self.cycle):
            if (detail := _ABANDONED.get(tries.next)) and not record.step(site).in_doubt:
                blocks.append(_block(site, evolve(self._failure(tries.kind), detail=detail)))
        # A hold that nothing renewed waits on a step that the caller no longer runs.
        hold = record.hold if record.hold.last_cycle == self.cycle else Hold()
        return Change(evolve(record, lease=None, hold=hold), blocks=tuple(blocks))

    def held(self, record: SubjectRecord, item: str | None = None) -> bool:
        return record.hold.holds(self.cycle, item=item, policy=self.policy)

    def _failure(self, kind: str) -> Failure:
        return Failure(stored_kind(self.policy, kind))


def with_permit(change: Change, site: Site, permit: Permit) -> Change:
    step = evolve(change.record.step(site), permit=permit)
    return change._replace(record=change.record.with_step(step))


def _block(site: Site, failure: Failure) -> tuple[Site, Failure]:
    if failure.kind == "allowance_exhausted":  # one blocker, whichever step ran into it
        site = Site(site.subject, CONSUME, item=site.item)
    return site, failure
