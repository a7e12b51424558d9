"""The blockers of a store, each under its own key, and the outbox that lists their reports.

A report is first written into its blocker's record and then listed in the outbox. Whoever touches
the blocker next finishes a listing that a crash cut short. An acknowledgement changes only the
blocker, and the outbox drops the id the next time that it is read.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from attrs import evolve, field, frozen

from ..._decisions.reports import Report, Site
from ..._model.errors import RecordError
from ..._storage.codec import FORMAT, from_data, unwrap
from ..._storage.lists import StoredList
from ..._storage.protocol import Store
from ..._storage.purge import occurrences
from ..._storage.records import Record
from ...blockers._machine import Blocked, Blocker, Moment, identity_in, is_cleared_by, is_shared
from ..formats.headers import check_header

PREFIX = "blocker/"


@frozen
class Header:
    """What the key `board` holds. Its format makes an older release refuse the whole store."""

    _record_type = "header"
    _stored = "shared is_current earlier?"

    # By identity, the blockers of providers and hosts that a success there would clear.
    shared: Mapping[str, Report] = field(factory=dict)
    is_current: bool = False  # whether today's format has been written there
    earlier: Any = None  # what an earlier format held there, until the store is migrated


def _read_header(data: object) -> Header:
    return (
        Header(earlier=check_header(data)) if unwrap(data)[0] < FORMAT else from_data(Header, data)
    )


class Board:
    def __init__(self, store: Store, deadline: float) -> None:
        self._store, self._deadline = store, deadline
        self.header = Record(store, "board", Header(), read=_read_header, deadline=deadline)
        self.outbox = StoredList(store, "outbox", deadline)

    def block(self, blocked: Blocked, cycle: str, *, after_crash: bool = False) -> str:
        """Returns the id of the occurrence that is open."""
        if blocked.skip_if_open and self._covers(blocked.skip_if_open):
            return ""

        def apply(blocker: Blocker) -> Blocker:
            if after_crash and blocker.has_outlived(blocked):
                return blocker
            if not blocker.report:  # it is new, or was purged
                highest = occurrences(self._store, self._deadline).read().highest
                blocker = Blocker(occurrences=highest)
            return blocker.block(blocked, cycle)

        blocker = self._change(blocked.report.id, apply)
        report = blocker.open
        if report and is_shared(report) and not blocker.others_pass:
            self._share(blocked.report.id, report)
        return report.id if report else ""

    def leave(self, identity: str, subject: str, moment: Moment) -> None:
        self._tidy(identity, self._change(identity, lambda b: b.leave(subject, moment)))

    def dismiss(self, identity: str, now: datetime) -> bool:
        was_open = self.key(identity).read().open is not None
        quietly = Moment(now, "", report_clearing=False)
        self._tidy(identity, self._change(identity, lambda blocker: blocker.clear(quietly)))
        return was_open

    def succeeded(self, site: Site, moment: Moment, only_kind: str | None) -> None:
        """Clear the blockers of the site's provider and host, as of the last `begin`."""
        for identity, report in self.header.last_seen.shared.items():
            if is_cleared_by(report, site, only_kind):
                self._record_success(identity, report.id, moment)

    def acknowledge(self, report_id: str) -> bool:
        """Returns whether such a report has ever been made."""
        identity, _, number = report_id.removesuffix("-cleared").partition("#")
        blocker = self.key(identity).change(lambda blocker: blocker.acknowledge(report_id))
        return number.isdecimal() and 0 < int(number) <= blocker.occurrences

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

    def _change(self, identity: str, change: Callable[[Blocker], Blocker]) -> Blocker:
        key = self.key(identity)
        blocker = key.change(change)
        if listed := blocker.unlisted:
            for report_id in listed:
                self.outbox.append(report_id)
            key.change(
                lambda b: evolve(b, unlisted=tuple(id_ for id_ in b.unlisted if id_ not in listed))
            )
        return blocker

    def _covers(self, identity: str) -> bool:
        blocker = self.key(identity).read()
        return bool(blocker.open and not blocker.others_pass)

    def _record_success(self, identity: str, report_id: str, moment: Moment) -> None:
        self._change(identity, lambda blocker: blocker.record_success(report_id, moment))
        self._unshare(identity, report_id)

    def _tidy(self, identity: str, blocker: Blocker) -> None:
        if blocker.report and blocker.cleared and identity in self.header.last_seen.shared:
            self._unshare(identity, blocker.report.id)

    def _share(self, identity: str, report: Report) -> None:
        self.header.change(lambda h: evolve(h, shared={**h.shared, identity: shared_entry(report)}))

    def _unshare(self, identity: str, report_id: str) -> None:
        """Only that occurrence: another worker may have just shared a later one."""

        def apply(header: Header) -> Header:
            shared = header.shared.items()
            return evolve(header, shared={i: r for i, r in shared if (i, r.id) != gone})

        gone = (identity, report_id)
        self.header.change(apply)


def shared_entry(report: Report) -> Report:
    """Every subject reads the header, so it holds no more of a report than is needed."""
    return evolve(report, error="", remedy="")
