"""One blocker's record, and when it is reported.

    state                      event                                  effect
    clear                      a step is blocked                      open, and reported
    open                       a step is blocked                      its subject joins
    open                       the last subject leaves                clear
    open                       any success on its provider or host    clear
    clear                      the same step is blocked again         persistent, and reported
    persistent                 any success on its provider or host    stays open; `others_pass`
    persistent, `others_pass`  a call fails that it had not stopped   reported as a new occurrence

A persistent blocker is one that other subjects' successes did not cure, such as one Submission that
exhausts the runner. It is what keeps those successes from repeating a report every cycle.
"""

from __future__ import annotations

from datetime import datetime, timedelta

from attrs import evolve, frozen

from .._decisions.reports import Report

_NAMES_KEPT = 50
# A provider's limit can let some calls through in every cycle, and still be one outage.
_SAME_OUTAGE = timedelta(hours=2)


@frozen
class Blocked:
    """A step was stopped. The report's id is the blocker's identity, with no number yet."""

    _stored = "report again? joined? turned_away?"

    report: Report
    again: bool = False  # this blocker is also what last stopped this step
    joined: str = ""  # the id of the occurrence that already counts this subject
    turned_away: bool = False  # the step made no call, since its provider was down


@frozen(kw_only=True)
class Blocker:
    _record_type = "blocker"
    _stored = """
        occurrences report cleared? subjects? more_subjects? persistent? others_pass? last_met?
        is_notice? unsent? unlisted?
    """

    occurrences: int = 0
    report: Report | None = None  # of the latest occurrence
    cleared: datetime | None = None
    subjects: tuple[str, ...] = ()
    more_subjects: int = 0  # beyond the names that are kept, so that the record stays small
    persistent: bool = False
    others_pass: bool = False
    last_met: datetime | None = None  # while persistent
    is_notice: bool = False  # it never stands open, and `cleared` says how long to keep it
    unsent: tuple[Report, ...] = ()
    unlisted: tuple[str, ...] = ()  # ids of unsent reports that the outbox may not list yet

    @property
    def open(self) -> Report | None:
        return None if self.cleared else self.report

    def block(self, blocked: Blocked) -> Blocker:
        subject, now = blocked.report.site.subject, blocked.report.since
        if not (report := self.open) or self._has_returned(blocked):
            return self._new_occurrence(blocked)
        met = evolve(self, last_met=now) if self.persistent and not blocked.turned_away else self
        if subject in self.subjects or blocked.joined == report.id:
            return met
        if blocked.again:  # an earlier occurrence stopped it, and what cleared that was no cure
            met = evolve(met, persistent=True, last_met=now)
        if len(self.subjects) < _NAMES_KEPT and not self.more_subjects:
            return evolve(met, subjects=(*self.subjects, subject))
        return evolve(met, more_subjects=self.more_subjects + 1)

    def has_outlived(self, blocked: Blocked) -> bool:
        """Whether it has cleared since then, so that passing that on late would report it twice."""
        return bool(self.cleared and self.cleared >= blocked.report.since)

    def _has_returned(self, blocked: Blocked) -> bool:
        if not self.others_pass or blocked.again or blocked.turned_away:
            return False
        recent = self.last_met and abs(blocked.report.since - self.last_met) < _SAME_OUTAGE
        return not (recent and blocked.report.scope == "provider")

    def _new_occurrence(self, blocked: Blocked) -> Blocker:
        report = evolve(blocked.report, id=f"{blocked.report.id}#{self.occurrences + 1}")
        fresh = Blocker(
            occurrences=self.occurrences + 1,
            report=report,
            subjects=(report.site.subject,),
            persistent=blocked.again,
            last_met=report.since if blocked.again else None,
            unsent=self.outbox(),
            unlisted=self.unlisted,
        )
        return fresh._queue(report)

    def leave(self, subject: str, now: datetime, *, tell: bool) -> Blocker:
        """What the blocker stopped of this subject has succeeded, or the subject is gone."""
        if not self.open:
            return self
        if subject in self.subjects:
            left = evolve(self, subjects=tuple(s for s in self.subjects if s != subject))
        else:
            left = evolve(self, more_subjects=max(self.more_subjects - 1, 0))
        return left if left.subjects or left.more_subjects else self.clear(now, tell=tell)

    def place_works(self, report_id: str, now: datetime, *, tell: bool) -> Blocker:
        """A step succeeded on the provider or host, after that report was made."""
        if not self.open or self.open.id != report_id:
            return self
        return evolve(self, others_pass=True) if self.persistent else self.clear(now, tell=tell)

    def clear(self, now: datetime, *, tell: bool) -> Blocker:
        """An unsent report now says that it has cleared. With `tell`, a sent one is followed up."""
        if not (report := self.open):
            return self
        cleared = evolve(self, cleared=now)
        if tell and all(unsent.id != report.id for unsent in self.unsent):
            return cleared._queue(evolve(report, id=f"{report.id}-cleared", cleared=now))
        return cleared

    def notify(self, notice: Report, keep_until: datetime) -> Blocker:
        """Queue a report that is sent once and never stands open."""
        if self.report:
            return self
        report = evolve(notice, id=f"{notice.id}#{self.occurrences + 1}")
        told = evolve(self, occurrences=self.occurrences + 1, cleared=keep_until)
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


def identity_in(report_id: str) -> str:
    """An identity is percent-encoded, so it holds no number sign of its own."""
    return report_id.partition("#")[0]
