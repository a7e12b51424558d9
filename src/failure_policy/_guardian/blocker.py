"""One blocker's record, and when it is reported.

    state                      event                                  effect
    clear                      a step is blocked                      open, and reported
    open                       a step is blocked                      its subject joins
    open                       the last subject leaves                clear
    open                       any success on its provider or host    clear
    clear                      the same step is blocked again         persistent, and reported
    persistent                 any success on its provider or host    stays open; `others_pass`
    persistent, `others_pass`  a step that had been passing fails     reported as a new occurrence

A persistent blocker is one that other subjects' successes did not cure, such as one Submission that
exhausts the runner. It is what keeps those successes from repeating a report every cycle.
"""

from __future__ import annotations

from datetime import datetime

from attrs import evolve, frozen

from .._decisions.reports import Report

_NAMES_KEPT = 50


@frozen
class Blocked:
    """A step was stopped. The report's id is the blocker's identity, with no number yet."""

    _stored = "report again? new_subject? turned_away?"

    report: Report
    again: bool = False  # this blocker stopped this step before, and it has not succeeded since
    new_subject: bool = False  # none of the subject's steps was linked to this blocker
    turned_away: bool = False  # the step made no call, since its provider was down


@frozen(kw_only=True)
class Blocker:
    _record_type = "blocker"
    _stored = """
        occurrences report cleared? subjects? more_subjects? persistent? others_pass?
        unsent? unlisted?
    """

    occurrences: int = 0
    report: Report | None = None  # of the latest occurrence
    cleared: datetime | None = None
    subjects: tuple[str, ...] = ()
    more_subjects: int = 0  # beyond the names that are kept, so that the record stays small
    persistent: bool = False
    others_pass: bool = False
    unsent: tuple[Report, ...] = ()
    unlisted: tuple[str, ...] = ()  # ids of unsent reports that the outbox may not list yet

    @property
    def open(self) -> Report | None:
        return None if self.cleared else self.report

    def block(self, blocked: Blocked) -> Blocker:
        subject = blocked.report.site.subject
        returned = self.others_pass and not (blocked.again or blocked.turned_away)
        if not self.open or returned:
            number = self.occurrences + 1
            report = evolve(blocked.report, id=f"{blocked.report.id}#{number}")
            fresh = Blocker(
                occurrences=number,
                report=report,
                subjects=(subject,),
                persistent=blocked.again,
                unsent=self.outbox(),
                unlisted=self.unlisted,
            )
            return fresh._queue(report)
        if subject in self.subjects:
            return self
        if len(self.subjects) < _NAMES_KEPT and not self.more_subjects:
            return evolve(self, subjects=(*self.subjects, subject))
        return evolve(self, more_subjects=self.more_subjects + blocked.new_subject)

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
        return evolve(told, report=notice)._queue(report)

    def acknowledge(self, report_id: str) -> Blocker:
        return evolve(self, unsent=tuple(r for r in self.unsent if r.id != report_id))

    def outbox(self) -> tuple[Report, ...]:
        """The unsent reports. That of the latest occurrence says how things stand now."""
        latest = self.report and self.report.id
        return tuple(self.described(r) if r.id == latest else r for r in self.unsent)

    def described(self, report: Report) -> Report:
        count = len(self.subjects) + self.more_subjects
        return evolve(report, subjects=self.subjects, subject_count=count, cleared=self.cleared)

    def _queue(self, report: Report) -> Blocker:
        return evolve(self, unsent=(*self.unsent, report), unlisted=(*self.unlisted, report.id))


def identity_in(report_id: str) -> str:
    """An identity is percent-encoded, so it holds no number sign of its own."""
    return report_id.partition("#")[0]
