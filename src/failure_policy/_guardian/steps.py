"""Steps under the retry rule.

An attempt is stored before it runs. Its result goes first to the board and then to the subject,
so a crash between the two writes may cost an attempt, but never a report.
"""

from __future__ import annotations

import logging
from collections.abc import Callable

from attrs import evolve, frozen

from .._decisions.attempts import Action, after
from .._decisions.blockers import Blockers, Hold
from .._decisions.breaker import Outage
from .._decisions.gate import Failed, Passed
from .._decisions.reports import Site, excerpt
from .._model.errors import LeaseError, Misuse
from .._model.kinds import Kind
from .._model.policy import stored_kind
from .._model.values import Failure
from .._storage.records import Record
from .records import Step, SubjectRecord, Tombstone, step_key
from .shift import Shift, log

CONSUME = "(consume)"

_LOST = Failure("unknown_error", detail="The attempt began and never reported.")
IN_DOUBT = Failure(
    "human_review_hold",
    detail="A step that is not safe to repeat began, and nothing shows whether it took effect.",
)
_ABANDONED = {
    Action.RUN: _LOST.detail,
    Action.RETRY: "The extra attempt was never made.",
    Action.CORRECT: "The call was never corrected.",
    Action.INSTALL: "It can be installed, but never was.",
}


@frozen
class Pending:
    """What a step returns while it waits for something to settle. It is no failure."""


Result = Passed | Failed | Pending | Failure | None


@frozen
class Answer:
    """What to do about a step, and why. It is true only once the step is done."""

    action: Action
    failure: Failure | None = None

    def __bool__(self) -> bool:
        return self.action is Action.DONE


class Steps:
    """The steps of one subject, for the worker that holds its lease."""

    def __init__(self, shift: Shift, record: Record[SubjectRecord | Tombstone]) -> None:
        self._shift, self._record = shift, record

    def read(self) -> SubjectRecord:
        return self._own(self._record.read())

    def write(self, change: Callable[[SubjectRecord], SubjectRecord]) -> None:
        """Change the record and renew the lease, unless another worker has taken it."""

        def fenced(record: SubjectRecord | Tombstone) -> SubjectRecord | Tombstone:
            changed = change(self._own(record))
            if changed == record or changed.lease is None:
                return changed
            return evolve(changed, lease=self._shift.new_lease())

        self._record.change(fenced)

    def start(self, site: Site, *, repeatable: bool, matches_help: bool) -> Answer:
        """Store an attempt and answer RUN, or say why there is to be none."""
        record = self.read()
        seen = record.step(site)
        tries = seen.tries_in(self._shift.cycle)
        if step_key(site) in record.done:
            return Answer(Action.DONE)
        if seen.in_doubt:
            return Answer(Action.PENDING if seen.pending else Action.IN_DOUBT)
        if tries.next is Action.RUN:
            self._fail(record, evolve(seen, permit=None), _LOST, matches_help=False)
            return self.start(site, repeatable=repeatable, matches_help=matches_help)
        if tries.next is Action.CORRECT and matches_help:
            return self.stop(site, Failure("malformed_call"), final=True)
        if tries.next is Action.STOP:
            return Answer(Action.STOP, Failure(self._kind(tries.kind)))
        if self.held(record, site.item) and (
            not record.waits_on(site) or record.hold.last_cycle == tries.cycle
        ):
            return Answer(Action.HELD, Failure(self._kind(record.hold.kind)))
        if (
            tries.attempts
            and site.provider != seen.site.provider
            and not self._shift.policy.failover
        ):
            raise Misuse("this policy never moves a failed step to another provider")
        permit = self._shift.admit(site.provider) if site.provider else None
        if isinstance(permit, Outage):
            kind = self._kind(permit.kind)
            of_provider = Kind(kind, **{**vars(kind), "scope": "provider"})
            return self.stop(site, Failure(of_provider, resets_at=permit.resets_at))
        running = evolve(tries, attempts=tries.attempts + 1, kind=_LOST.kind, next=Action.RUN)

        def begin(record: SubjectRecord) -> SubjectRecord:
            if record.step(site) != seen or step_key(site) in record.done:
                raise LeaseError("another process under this worker's name is running the step")
            return record.with_step(Step(site, seen.tries, not repeatable, permit).noting(running))

        self.write(begin)
        return Answer(Action.RUN)

    def running(self, site: Site) -> bool:
        return self.read().step(site).tries_in(self._shift.cycle).next is Action.RUN

    def report(self, site: Site, result: Result, *, matches_help: bool) -> Answer:
        """Store the result of the attempt that is running."""
        record = self.read()
        step = record.step(site)
        if isinstance(result, Failure):
            return self._fail(record, step, result, matches_help=matches_help)
        if not isinstance(result, Pending):
            self.complete(step, result)
            return Answer(Action.DONE)
        self._shift.tell(lambda blockers: blockers.clear(step.site), step.permit)
        tries = step.tries_in(self._shift.cycle)
        waiting = evolve(tries, attempts=tries.attempts - 1, kind="", next=Action.PENDING)
        self.write(lambda r: r.releasing(site).with_step(evolve(step, permit=None).noting(waiting)))
        return Answer(Action.PENDING)

    def complete(self, step: Step, standing: Passed | Failed | None = None) -> None:
        site = step.site
        self._shift.tell(lambda blockers: blockers.clear(site), step.permit)
        if standing:
            self.judge(site, standing, lambda record: record.completing(site))
        else:
            self.write(lambda record: record.completing(site))
        log(logging.INFO, "step done", site)

    def judge(
        self,
        site: Site,
        standing: Passed | Failed,
        also: Callable[[SubjectRecord], SubjectRecord] = lambda record: record,
    ) -> None:
        if isinstance(standing, Failed):
            standing = Failed(excerpt(standing.reason, self._shift.secrets))
        record = self.read()
        if site.item not in record.passed and site.item not in record.failed:
            self._shift.tell(lambda blockers: blockers.remove(site.subject, site.item))
        self.write(lambda record: also(record.judging(site.item, standing)))

    def stop(
        self, site: Site, failure: Failure, *, final: bool = False, holds: bool = True
    ) -> Answer:
        """Block a step that made no attempt. Unless that is final, it may ask again."""
        self._shift.tell(self._blocking(site, failure))
        action = Action.STOP if final else Action.HELD

        def note(record: SubjectRecord) -> SubjectRecord:
            record = record.answering(site, self._shift.cycle, failure.kind, action)
            return self._stopped(record, site, failure) if holds else record

        self.write(note)
        log(logging.WARNING, "step stopped", site, failure.kind)
        return Answer(Action.STOP, failure)

    def block_abandoned(self, record: SubjectRecord) -> None:
        """Work is ending, so a step that still waits on the caller will get no further."""
        for site, tries in record.unrecovered(self._shift.cycle):
            if (detail := _ABANDONED.get(tries.next)) and not record.step(site).in_doubt:
                self._shift.tell(
                    self._blocking(site, Failure(self._kind(tries.kind), detail=detail))
                )

    def probe(self, call: Callable[[], Failure | None]) -> None:
        """Run a held subject's probe, once a cycle. A pass lifts the hold, but no blocker."""
        record, cycle = self.read(), self._shift.cycle
        hold = record.hold
        if not (hold.site and self.held(record)) or hold.last_cycle == cycle:
            return
        tried = evolve(hold, cycles=hold.cycles + 1, last_cycle=cycle)
        self.write(lambda record: evolve(record, hold=tried))
        permit = self._shift.admit(hold.site.provider) if hold.site.provider else None
        if not isinstance(permit, Outage):
            failure = call()
            self._shift.tell(permit=permit, failure=failure)
            if failure is None:
                self.write(lambda record: evolve(record, hold=Hold()))

    def _fail(
        self, record: SubjectRecord, step: Step, failure: Failure, *, matches_help: bool
    ) -> Answer:
        site, kind = step.site, failure.kind
        tries = step.tries_in(self._shift.cycle)
        if kind == "malformed_call":
            tries = evolve(tries, attempts=tries.attempts - 1, malformed=tries.malformed + 1)
        action = after(
            self._shift.policy,
            kind,
            attempts=tries.attempts,
            malformed=tries.malformed,
            repeatable=not step.in_doubt,
            matches_help=matches_help,
        )
        if action is Action.RETRY and self.held(record, site.item):
            action = Action.STOP
        stops, in_doubt = action is Action.STOP, action is Action.IN_DOUBT
        blocks = stops or (in_doubt and kind.names_cause)  # the doubt itself is reported at the end
        self._shift.tell(self._blocking(site, failure) if blocks else None, step.permit, failure)
        ended = Step(site, step.tries, in_doubt).noting(evolve(tries, kind=kind, next=action))
        self.write(lambda r: (self._stopped(r, site, failure) if stops else r).with_step(ended))
        log(
            logging.WARNING if stops or in_doubt else logging.INFO,
            f"attempt failed, answered {action}",
            site,
            kind,
        )
        return Answer(action, failure)

    def _blocking(self, site: Site, failure: Failure) -> Callable[[Blockers], Blockers]:
        if failure.kind == "allowance_exhausted":  # one blocker, whichever step ran into it
            site = Site(site.subject, CONSUME, item=site.item)
        return self._shift.blocking(site, failure)

    def _stopped(self, record: SubjectRecord, site: Site, failure: Failure) -> SubjectRecord:
        return evolve(record, hold=record.hold.stopped(site, failure, self._shift.cycle))

    def held(self, record: SubjectRecord, item: str | None = None) -> bool:
        return record.hold.holds(self._shift.cycle, item=item, policy=self._shift.policy)

    def _kind(self, name: str) -> Kind:
        return stored_kind(self._shift.policy, name)

    def _own(self, record: SubjectRecord | Tombstone) -> SubjectRecord:
        if (
            isinstance(record, Tombstone)
            or not record.lease
            or record.lease.owner != self._shift.owner
        ):
            raise LeaseError(f"record {self._record.key!r}: this worker does not hold the lease")
        return record
