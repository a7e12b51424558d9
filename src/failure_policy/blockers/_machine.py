"""One blocker, and when it is reported. `Blockers` and a `Cycle` both run this machine.

    state                      event                                  effect
    clear                      a step is blocked                      open, and reported
    open                       a step is blocked                      its subject joins
    open                       the last subject leaves                clear
    open                       any success on its provider or host    clear
    clear                      the same step is blocked again         persistent, and reported
    persistent                 any success on its provider or host    stays open; `others_pass`
    persistent, `others_pass`  a call fails that it had not stopped   reported as a new occurrence
    cleared in this cycle      a step is blocked                      flapping, and reported
    the same, and flapping     a step is blocked                      open again, with no report

The last five rows keep successes from repeating a report in every cycle. A persistent blocker is
one that others' successes did not cure, such as one Submission that exhausts the runner. A flapping
one lets some work through in every cycle, as a provider's limit may.
"""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

from attrs import evolve, frozen

from .._decisions.reports import Report, Site, place_of

_NAMES_KEPT = 50


class Moment(NamedTuple):
    """When a blocker changes, and whether the operator wants to hear of its clearing."""

    now: datetime
    cycle: str
    report_clearing: bool


@frozen
class Blocked:
    """A step was stopped. The report's id is the blocker's identity, with no number yet."""

    _stored = """
        report again=same_step_as_before? joined=counted_in? turned_away? unless_open=skip_if_open?
        is_notice?
    """

    report: Report
    same_step_as_before: bool = False  # and nothing shows that the cause was gone in between
    counted_in: str = ""  # the id of the occurrence that already counts this subject
    turned_away: bool = False  # the step made no call, since its provider was down
    skip_if_open: str = ""  # the identity of another blocker that says enough while it is open
    is_notice: bool = False  # it is sent once, and never stands open


@frozen(kw_only=True)
class Blocker:
    _record_type = "blocker"
    _stored = """
        occurrences report cleared? cleared_in?
        subjects? more_subjects? persistent? others_pass? flapping? is_notice? unsent? unlisted?
    """

    occurrences: int = 0
    report: Report | None = None  # of the latest occurrence
    cleared: datetime | None = None
    cleared_in: str = ""  # the cycle
    subjects: tuple[str, ...] = ()
    more_subjects: int = 0  # beyond the names that are kept, so that the record stays small
    persistent: bool = False
    others_pass: bool = False
    flapping: bool = False
    is_notice: bool = False  # it never stands open
    unsent: tuple[Report, ...] = ()
    unlisted: tuple[str, ...] = ()  # ids of unsent reports that the outbox may not list yet

    @property
    def open(self) -> Report | None:
        return None if self.cleared else self.report

    def block(self, blocked: Blocked, cycle: str) -> Blocker:
        if blocked.is_notice:
            return self._notify(blocked.report)
        subject = blocked.report.site.subject
        cleared_just_now = bool(cycle) and self.cleared_in == cycle
        if self.cleared and cleared_just_now and self.flapping:
            return evolve(self, cleared=None, subjects=(subject,), more_subjects=0)
        returned = self.others_pass and not (blocked.same_step_as_before or blocked.turned_away)
        if not self.open or returned:
            return self._new_occurrence(blocked, flapping=cleared_just_now)
        if subject in self.subjects or blocked.counted_in == self.open.id:
            return self
        if len(self.subjects) < _NAMES_KEPT and not self.more_subjects:
            return evolve(self, subjects=(*self.subjects, subject))
        return evolve(self, more_subjects=self.more_subjects + 1)

    def has_outlived(self, blocked: Blocked) -> bool:
        """Whether it has cleared since then, so that passing that on late would report it twice."""
        return bool(self.cleared and self.cleared >= blocked.report.since)

    def _new_occurrence(self, blocked: Blocked, *, flapping: bool) -> Blocker:
        report = evolve(blocked.report, id=f"{blocked.report.id}#{self.occurrences + 1}")
        fresh = Blocker(
            occurrences=self.occurrences + 1,
            report=report,
            subjects=(report.site.subject,),
            persistent=blocked.same_step_as_before,
            flapping=flapping,
            unsent=self.outbox(),
            unlisted=self.unlisted,
        )
        return fresh._queue(report)

    def leave(self, subject: str, moment: Moment) -> Blocker:
        """What the blocker stopped of this subject has succeeded, or the subject is gone."""
        if not self.open:
            return self
        if subject in self.subjects:
            left = evolve(self, subjects=tuple(s for s in self.subjects if s != subject))
        else:
            left = evolve(self, more_subjects=max(self.more_subjects - 1, 0))
        return left if left.subjects or left.more_subjects else self.clear(moment)

    def record_success(self, report_id: str, moment: Moment) -> Blocker:
        """A step succeeded on the provider or host, after that report was made."""
        if not self.open or self.open.id != report_id:
            return self
        return evolve(self, others_pass=True) if self.persistent else self.clear(moment)

    def clear(self, moment: Moment) -> Blocker:
        """An unsent report now says that it has cleared. A sent one may be followed up."""
        if not (report := self.open):
            return self
        cleared = evolve(self, cleared=moment.now, cleared_in=moment.cycle)
        if (
            moment.report_clearing
            and not self.flapping
            and all(unsent.id != report.id for unsent in self.unsent)
        ):
            return cleared._queue(evolve(report, id=f"{report.id}-cleared", cleared=moment.now))
        return cleared

    def _notify(self, notice: Report) -> Blocker:
        if self.report:
            return self
        report = evolve(notice, id=f"{notice.id}#{self.occurrences + 1}")
        told = evolve(self, occurrences=self.occurrences + 1, cleared=notice.since)
        return evolve(told, report=report, is_notice=True)._queue(report)

    def acknowledge(self, report_id: str) -> Blocker:
        return evolve(self, unsent=tuple(r for r in self.unsent if r.id != report_id))

    def outbox(self) -> tuple[Report, ...]:
        """The unsent reports. That of the latest occurrence says how things stand now."""
        latest = self.report and self.report.id
        return tuple(self.described(r) if r.id == latest else r for r in self.unsent)

    def described(self, report: Report) -> Report:
        if self.is_notice:
            return report
        count = len(self.subjects) + self.more_subjects
        return evolve(report, subjects=self.subjects, subject_count=count, cleared=self.cleared)

    def _queue(self, report: Report) -> Blocker:
        return evolve(self, unsent=(*self.unsent, report), unlisted=(*self.unlisted, report.id))


def is_cleared_by(report: Report, site: Site, only_kind: str | None) -> bool:
    """Whether a success at a site shows that the blocker of a provider or host is gone."""
    discriminators = (site.discriminator,) if only_kind else (site.discriminator, "")
    return (
        is_shared(report)
        and place_of(report.site, report.scope) == place_of(site, report.scope)
        and report.site.discriminator in discriminators
        and only_kind in (None, report.kind)
    )


def is_shared(report: Report) -> bool:
    return report.scope in ("provider", "host")


def identity_in(report_id: str) -> str:
    """An identity is percent-encoded, so it holds no number sign of its own."""
    return report_id.partition("#")[0]
