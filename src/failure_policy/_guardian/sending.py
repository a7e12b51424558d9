"""Hand reports to the operator's channel, one worker at a time."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timezone

from attrs import evolve

from .._decisions.reports import Report, Site, draft_report
from .._model.errors import RecordError
from .._storage.protocol import Store
from .._storage.records import Record
from . import notices
from .journal import Journal
from .records import Lease

_FREE = Lease("", datetime(1970, 1, 1, tzinfo=timezone.utc))


class Sender:
    """Holds the outbox's lease while it has reports in hand, so that no two workers send one."""

    def __init__(self, store: Store, journal: Journal, deadline: float) -> None:
        self._journal = journal
        self._lease = Record(store, "outbox-lease", _FREE, deadline=deadline)
        self._in_hand: set[str] = set()

    def take(self, damaged: Callable[[RecordError], object]) -> tuple[Report, ...]:
        journal = self._journal

        def claim(lease: Lease) -> Lease:
            now = journal.driver.clock()
            return lease if lease.keeps_out(journal.owner, now) else journal.new_lease(now)

        # The reports are read under the lease, or another worker might just have sent them.
        claimed = journal.board.outbox.read() and self._lease.change(claim).owner == journal.owner
        reports = journal.board.unsent(damaged) if claimed else []
        self._in_hand = {report.id for report in reports}
        if not reports:
            self.release()
        return tuple(reports)

    def acknowledge(self, report_id: str) -> None:
        self._journal.board.acknowledge(report_id)
        if self._in_hand == {report_id}:
            self.release()
        self._in_hand.discard(report_id)

    def release(self) -> None:
        self._lease.change(lambda lease: _FREE if lease.owner == self._journal.owner else lease)


def store_report(error: str, now: datetime, secrets: tuple[str, ...]) -> Report:
    """Nothing can remember that this was sent, so it repeats, under one id for each day."""
    site = Site("", "", host="store")
    report = draft_report(site, notices.store_failed(error), now, secrets=secrets)
    return evolve(report, id=f"{report.id}#{now.astimezone(timezone.utc):%Y%m%d}")
