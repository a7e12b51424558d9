"""Report each blocker once, and stop repeating work that one cause keeps stopping."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime, timezone

from attrs import evolve, field, frozen

from .._decisions.attempts import Action
from .._decisions.reports import Report, Site, draft_report
from .._model.policy import GUARDIAN, Policy
from .._model.values import Failure, plain, utc
from ._hold import Hold
from ._machine import Blocked, Blocker, Moment, identity_in, is_cleared_by
from ._stops import Stops

__all__ = ["Blockers", "Hold", "Report", "Site", "check_capability"]

_BEFORE_ANY_REPORT = datetime(1970, 1, 1, tzinfo=timezone.utc)


@frozen
class Blockers:
    """The open blockers, and the reports that are still to be acknowledged.

    Store the new value before you send its ``outbox``, and acknowledge after you send.
    A crash then repeats a report and never loses one.

    Give each method the name of your ``cycle``, and a limit that lets some calls through in
    every cycle is not reported in every cycle.
    """

    _record_type = "blockers"
    _stored = "blockers=_by_identity subjects=_stops occurrences"

    _by_identity: Mapping[str, Blocker] = field(factory=dict)
    _stops: Mapping[str, Stops] = field(factory=dict)  # by subject
    occurrences: int = 0  # numbers the next report, so that a cleared blocker can be forgotten

    @property
    def open(self) -> Mapping[str, Report]:
        """By identity, the report of each blocker that has not cleared."""
        reports = (each.described(each.open) for each in self._by_identity.values() if each.open)
        return {identity_in(report.id): report for report in reports}

    @property
    def outbox(self) -> tuple[Report, ...]:
        """The reports to send, oldest first."""
        unsent = (report for each in self._by_identity.values() for report in each.outbox())
        return tuple(sorted(unsent, key=_number))

    def block(
        self,
        site: Site,
        failure: Failure,
        now: datetime,
        *,
        cycle: str = "",
        secrets: Iterable[str] = (),
        policy: Policy = GUARDIAN,
    ) -> Blockers:
        """A step has stopped for good in this cycle. Queue a report, unless the blocker is open."""
        moment = self._moment(now, cycle, policy)
        draft = draft_report(site, failure, moment.now, secrets=secrets, policy=policy)
        return self._apply(site.subject, self._of(site.subject).add(draft, failure), moment)

    def clear(
        self,
        site: Site,
        now: datetime | None = None,
        *,
        kind: str | None = None,
        cycle: str = "",
        policy: Policy = GUARDIAN,
    ) -> Blockers:
        """A step succeeded: clear its own blockers, and those of its provider and host.

        :param now: For a late report to say when it cleared. By default, the latest report's time.
        :param kind: For a narrow check: clear only this kind, under this very discriminator.
        """
        moment = self._moment(now, cycle, policy)
        left = self._apply(site.subject, self._of(site.subject).after_success(site, kind), moment)
        cleared = {
            identity: blocker.record_success(blocker.open.id, moment)
            for identity, blocker in left._by_identity.items()
            if blocker.open and is_cleared_by(blocker.open, site, kind)
        }
        return left._with(cleared, moment.cycle)

    def remove(
        self,
        subject: str,
        item: str | None = None,
        *,
        now: datetime | None = None,
        cycle: str = "",
        policy: Policy = GUARDIAN,
    ) -> Blockers:
        """A subject, or one of its items, is gone. A blocker that stopped nothing else clears."""
        stops = self._of(subject).without(lambda stop: item in (None, stop.item))
        return self._apply(plain(subject), stops, self._moment(now, cycle, policy))

    def acknowledge(self, report_id: str) -> Blockers:
        """A report has been sent."""
        identity = identity_in(report_id)
        if identity not in self._by_identity:
            return self
        blocker = self._by_identity[identity]
        return self._with({identity: blocker.acknowledge(report_id)}, cycle=None)

    def _of(self, subject: str) -> Stops:
        return self._stops.get(subject, Stops())

    def _moment(self, now: datetime | None, cycle: str, policy: Policy) -> Moment:
        if now is None:
            times = (each.report.since for each in self._by_identity.values() if each.report)
            now = max(times, default=_BEFORE_ANY_REPORT)
        return Moment(utc(now), plain(cycle), policy.report_clearing)

    def _apply(self, subject: str, stops: Stops, moment: Moment) -> Blockers:
        changed: dict[str, Blocker] = {}

        def block(blocked: Blocked) -> str:
            known = self._by_identity.get(blocked.report.id, Blocker())
            blocker = evolve(known, occurrences=self.occurrences).block(blocked, moment.cycle)
            changed[blocked.report.id] = blocker
            return blocker.open.id if blocker.open else ""

        def leave(identity: str) -> None:
            if identity in self._by_identity:
                changed[identity] = self._by_identity[identity].leave(subject, moment)

        stops = stops.after_passing_on(stops, stops.pass_on(block, leave))
        return self._with(changed, moment.cycle)._with_stops(subject, stops)

    def _with(self, changed: Mapping[str, Blocker], cycle: str | None) -> Blockers:
        """A blocker that has cleared is kept only while it is unsent, or may return this cycle."""
        numbers = (blocker.occurrences for blocker in changed.values())
        # The value has one counter for all its blockers, and no separate list of unsent reports.
        changed = {name: evolve(b, occurrences=0, unlisted=()) for name, b in changed.items()}
        kept = {
            identity: each
            for identity, each in {**self._by_identity, **changed}.items()
            if each.open or each.unsent or (each.cleared_in and cycle in (None, each.cleared_in))
        }
        return Blockers(kept, self._stops, max((self.occurrences, *numbers)))

    def _with_stops(self, subject: str, stops: Stops) -> Blockers:
        every = {**self._stops, subject: stops}
        return evolve(self, stops={name: each for name, each in every.items() if each.current})


def check_capability(*, needed: bool, present: bool, installable: bool = False) -> Action:
    """Whether a missing capability is a real blocker: ``DONE``, ``INSTALL`` or ``STOP``.

    :param needed: Whether the subject asked for it.
    """
    if present or not needed:
        return Action.DONE
    return Action.INSTALL if installable else Action.STOP


def _number(report: Report) -> int:
    return int(report.id.partition("#")[2].removesuffix("-cleared"))
