"""Report each blocker once, and stop repeating work that one cause keeps stopping."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime

from attrs import evolve, field, frozen

from ._decisions.attempts import Action
from ._decisions.reports import Report, Site, draft_report, identity_of, place_of
from ._model.policy import GUARDIAN, Policy
from ._model.values import Failure, utc


@frozen
class Blockers:
    """The open blockers, and the reports that are still to be acknowledged.

    Store the new value before you send its ``outbox``, and acknowledge after you send.
    A crash then repeats a report and never loses one.

    :param open: By identity, the report of each blocker that has not cleared.
    :param occurrences: How many reports there have been. It numbers the next one, so that no id
        is used twice and nothing need be kept of a blocker that has cleared.
    """

    _record_type = "blockers"
    _stored = "open outbox occurrences"

    open: Mapping[str, Report] = field(factory=dict)
    outbox: tuple[Report, ...] = ()
    occurrences: int = 0

    def block(
        self,
        site: Site,
        failure: Failure,
        now: datetime,
        *,
        secrets: Iterable[str] = (),
        policy: Policy = GUARDIAN,
    ) -> Blockers:
        """A step has stopped for good in this cycle. Queue a report, unless the blocker is open."""
        now = utc(now)
        draft = draft_report(site, failure, now, secrets=secrets, policy=policy)
        if draft.id in self.open:
            return self
        report = evolve(draft, id=f"{draft.id}#{self.occurrences + 1}")
        return Blockers(
            {**self.open, draft.id: report}, (*self.outbox, report), self.occurrences + 1
        )

    def clear(self, site: Site, *, kind: str | None = None) -> Blockers:
        """A step succeeded: clear its own blockers, and those of its provider and host.

        :param kind: For a narrow check: clear only this kind, under this very discriminator.
        """
        return self._without(lambda report: is_cleared_by(report, site, kind))

    def remove(self, subject: str, item: str | None = None) -> Blockers:
        """Clear the blockers of a subject that is gone, or of one of its items."""
        return self._without(
            lambda report: (
                report.scope in ("item", "subject")
                and report.site.subject == subject
                and item in (None, report.site.item)
            )
        )

    def acknowledge(self, report_id: str) -> Blockers:
        """A report has been sent."""
        outbox = tuple(report for report in self.outbox if report.id != report_id)
        return self if len(outbox) == len(self.outbox) else evolve(self, outbox=outbox)

    def _without(self, cleared: Callable[[Report], bool]) -> Blockers:
        kept = {identity: report for identity, report in self.open.items() if not cleared(report)}
        return self if len(kept) == len(self.open) else evolve(self, open=kept)


def is_cleared_by(report: Report, site: Site, only_kind: str | None) -> bool:
    """Whether a success at a site shows that a blocker is gone."""
    discriminators = (site.discriminator,) if only_kind else (site.discriminator, "")
    return (
        place_of(report.site, report.scope) == place_of(site, report.scope)
        and (report.scope != "subject" or not site.item)
        and report.site.discriminator in discriminators
        and only_kind in (None, report.kind)
    )


@frozen
class Hold:
    """How many cycles in a row one cause has stopped a subject, and at which step.

    Keep one for each subject. Replace it with ``Hold()`` when that step or your probe passes.
    """

    _record_type = "hold"
    _stored = "site cause kind cycles last_cycle"

    site: Site | None = None
    cause: str = ""
    kind: str = ""
    cycles: int = 0
    last_cycle: str = ""

    def stopped(self, site: Site, failure: Failure, cycle: str) -> Hold:
        """A step has stopped for good. The first stop in each cycle is the one that counts."""
        if cycle == self.last_cycle:
            return self
        cause = identity_of(site, evolve(failure, missing=""))
        return Hold(site, cause, failure.kind, self.cycles + 1 if cause == self.cause else 1, cycle)

    def holds(self, cycle: str, *, item: str | None = None, policy: Policy = GUARDIAN) -> bool:
        """Whether this cycle may run only a probe or, with none, only the failed step, once.

        :param item: Ask about one item's steps, or with ``""`` about the subject's own. A cause
            that is one item's alone holds no others.
        """
        if self.site and self.cause.startswith("item/") and item not in (None, self.site.item):
            return False
        return self.cycles - (cycle == self.last_cycle) >= policy.hold_after


def check_capability(*, needed: bool, present: bool, installable: bool = False) -> Action:
    """Whether a missing capability is a real blocker: ``DONE``, ``INSTALL`` or ``STOP``.

    :param needed: Whether the subject asked for it.
    """
    if present or not needed:
        return Action.DONE
    return Action.INSTALL if installable else Action.STOP
