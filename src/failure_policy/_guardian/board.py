"""The blockers of a store, each under its own key, and the outbox that lists their reports.

A report is first written into its blocker's record and then listed in the outbox. Whoever touches
the blocker next finishes a listing that a crash cut short. An acknowledgement changes only the
blocker, and the outbox drops the id the next time that it is read.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from urllib.parse import unquote

from attrs import evolve, field, frozen

from .._decisions.reports import Report, Site
from .._model.errors import RecordError
from .._storage.lists import StoredList
from .._storage.protocol import Store
from .._storage.purge import occurrences
from .._storage.records import Record
from ..blockers import is_cleared_by
from .blocker import Blocked, Blocker, Moment, identity_in
from .format_1 import OldBoard

PREFIX = "blocker/"


@frozen
class Header:
    """What the key `board` holds. Its format makes an older release refuse the whole store."""

    _record_type = "header"
    _stored = "shared migrating?"

    # By identity, the blockers of providers and hosts that a success there would clear.
    shared: Mapping[str, Report] = field(factory=dict)
    migrating: OldBoard | None = None


def header_key(store: Store, deadline: float) -> Record[Header | OldBoard]:
    """A store with no board is like an empty one in format 1: it too must be given a header."""
    return Record(store, "board", OldBoard(), also=Header, deadline=deadline)


class Board:
    def __init__(
        self, store: Store, deadline: float, cycle: str = "", *, tell_clearing: bool = False
    ) -> None:
        self._store, self._deadline = store, deadline
        self._cycle, self._tell = cycle, tell_clearing
        self.header = header_key(store, deadline)
        self.outbox = StoredList(store, "outbox", deadline)

    def block(self, blocked: Blocked, *, after_crash: bool = False) -> str:
        """Returns the id of the occurrence that is open."""

        if blocked.unless_open and self._covers(blocked.unless_open):
            return ""

        def apply(blocker: Blocker) -> Blocker:
            if after_crash and blocker.has_outlived(blocked):
                return blocker
            if not blocker.report:
                blocker = self._unused(blocked.report)
            return blocker.block(blocked, self._cycle)

        blocker = self._change(blocked.report.id, apply)
        report = blocker.open
        if report and report.scope in ("provider", "host") and not blocker.others_pass:
            self._share(blocked.report.id, report)
        return report.id if report else ""

    def notify(self, notice: Report, keep_until: datetime) -> None:
        self._change(
            notice.id,
            lambda b: (b if b.report else self._unused(notice)).notify(notice, keep_until),
        )

    def leave(self, identity: str, subject: str, now: datetime) -> None:
        self._tidy(identity, self._change(identity, lambda b: b.leave(subject, self._at(now))))

    def dismiss(self, identity: str, now: datetime) -> bool:
        was_open = self.key(identity).read().open is not None
        self._tidy(identity, self._change(identity, lambda b: b.clear(Moment(now, "", tell=False))))
        return was_open

    def succeeded(self, site: Site, now: datetime, only_kind: str | None) -> None:
        """Clear the blockers of the site's provider and host, as of the last `begin`."""
        for identity, report in self._shared().items():
            if is_cleared_by(report, site, only_kind):
                self._place_works(identity, report.id, now)

    def acknowledge(self, report_id: str) -> None:
        self.key(identity_in(report_id)).change(lambda blocker: blocker.acknowledge(report_id))

    def unsent(self, damaged: Callable[[RecordError], object]) -> list[Report]:
        """The reports to send, oldest first. A damaged blocker holds up no other."""
        reports, sent = [], set()
        for report_id in self.outbox.read():
            try:
                unsent = self.key(identity_in(report_id)).read().outbox()
            except RecordError as error:
                damaged(error)
                continue
            if found := [report for report in unsent if report.id == report_id]:
                reports += found
            else:
                sent.add(report_id)
        self.outbox.discard(sent)
        return reports

    def key(self, identity: str) -> Record[Blocker]:
        return Record(self._store, PREFIX + identity, Blocker(), deadline=self._deadline)

    def _list_reports(self, key: Record[Blocker], blocker: Blocker) -> None:
        if listed := blocker.unlisted:
            for report_id in listed:
                self.outbox.append(report_id)
            key.change(
                lambda b: evolve(b, unlisted=tuple(id_ for id_ in b.unlisted if id_ not in listed))
            )

    def _change(self, identity: str, change: Callable[[Blocker], Blocker]) -> Blocker:
        key = self.key(identity)
        blocker = key.change(change)
        self._list_reports(key, blocker)
        return blocker

    def _unused(self, draft: Report) -> Blocker:
        """The record for an identity that has none."""
        blocker = Blocker(occurrences=occurrences(self._store, self._deadline).read().highest)
        if draft.kind == "missing_capability" and not draft.site.discriminator:
            # Format 1 left the program out of the identity, and its report must not be sent again.
            without_program, _, program = draft.id.rpartition("/")
            old = self.key(without_program).read().open
            named = rf"(?<![\w.-]){re.escape(unquote(program))}(?![\w-])|^FileNotFoundError \("
            if old and re.search(named, old.error):
                return evolve(blocker, report=old)
        return blocker

    def _covers(self, identity: str) -> bool:
        blocker = self.key(identity).read()
        return bool(blocker.open and not blocker.others_pass)

    def _place_works(self, identity: str, report_id: str, now: datetime) -> None:
        self._change(identity, lambda b: b.place_works(report_id, self._at(now)))
        self._unshare(identity, report_id)

    def _tidy(self, identity: str, blocker: Blocker) -> None:
        if blocker.report and blocker.cleared and identity in self._shared():
            self._unshare(identity, blocker.report.id)

    def _at(self, now: datetime) -> Moment:
        return Moment(now, self._cycle, self._tell)

    def _shared(self) -> Mapping[str, Report]:
        header = self.header.last_seen
        return header.shared if isinstance(header, Header) else {}

    def _share(self, identity: str, report: Report) -> None:
        self._change_shared(lambda shared: {**shared, identity: shared_entry(report)})

    def _unshare(self, identity: str, report_id: str) -> None:
        """Only that occurrence: another worker may have just shared a later one."""
        gone = (identity, report_id)
        self._change_shared(lambda shared: {i: r for i, r in shared.items() if (i, r.id) != gone})

    def _change_shared(self, change: Callable[[Mapping[str, Report]], dict[str, Report]]) -> None:
        self.header.change(
            lambda h: evolve(h, shared=change(h.shared)) if isinstance(h, Header) else h
        )


def shared_entry(report: Report) -> Report:
    """Every subject reads the header, so it holds no more of a report than is needed."""
    return evolve(report, error="", remedy="")
