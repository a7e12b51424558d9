"""Hand reports to the operator's channel, one worker at a time."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timezone

from attrs import evolve

from ..._decisions.reports import Report, Site, draft_report, identity_of
from ..._model.errors import RecordError
from ..._storage.records import Record
from ...blockers._machine import identity_in
from ..rules import notices
from ..rules.record import Lease
from .writer import SubjectWriter

_FREE = Lease("", datetime(1970, 1, 1, tzinfo=timezone.utc))
_STORE = Site("", "", host="store")


class Outbox:
    """Holds the outbox's lease while it has reports in hand, so that no two workers send one."""

    def __init__(self, writer: SubjectWriter) -> None:
        self._writer = writer
        self._lease = Record(writer.store, "outbox-lease", _FREE, deadline=writer.deadline)
        self._in_hand: set[str] = set()

    def take(self, damaged: Callable[[RecordError], object]) -> tuple[Report, ...]:
        writer = self._writer

        def claim(lease: Lease) -> Lease:
            now = writer.driver.clock()
            return lease if lease.keeps_out(writer.owner, now) else writer.new_lease(now)

        # The reports are read under the lease, or another worker might just have sent them.
        claimed = writer.board.outbox.read() and self._lease.change(claim).owner == writer.owner
        reports = writer.board.unsent(damaged) if claimed else []
        self._in_hand = {report.id for report in reports}
        if not reports:
            self.release()
        return tuple(reports)

    def acknowledge(self, report_id: str) -> bool:
        is_known = self._writer.board.acknowledge(report_id) or report_id in self._in_hand
        if self._in_hand == {report_id}:
            self.release()
        self._in_hand.discard(report_id)
        return is_known or identity_in(report_id) == identity_of(_STORE, notices.store_failed(""))

    def release(self) -> None:
        self._lease.change(lambda lease: _FREE if lease.owner == self._writer.owner else lease)


def store_report(error: str, now: datetime, secrets: tuple[str, ...]) -> Report:
    """Nothing can remember that this was sent, so it repeats, under one id for each day."""
    report = draft_report(_STORE, notices.store_failed(error), now, secrets=secrets)
    return evolve(report, id=f"{report.id}#{now:%Y%m%d}")
