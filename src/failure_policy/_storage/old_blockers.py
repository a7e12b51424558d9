"""`Blockers` as formats 1 and 2 stored it: a report for each open blocker, and an outbox."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from attrs import evolve, field, frozen

from .._decisions.reports import Report, Site
from .._model.redaction import escape
from ..blockers import Blockers
from ..blockers._machine import Blocker, identity_in, is_shared
from ..blockers._stops import Stop, Stops


class OldEntry(NamedTuple):
    identity: str
    open: Report | None
    unsent: tuple[Report, ...]

    def as_blocker(self, sites: list[Site], now: datetime) -> Blocker:
        """`sites` are the steps that it still stops."""
        report = self.open or self.unsent[-1]
        return Blocker(
            report=report,
            cleared=None if sites else now,
            subjects=tuple(dict.fromkeys(site.subject for site in sites)),
            unsent=tuple(r if r.id == report.id else evolve(r, cleared=now) for r in self.unsent),
        )

    def stop_at(self, site: Site, report: Report) -> Stop:
        return Stop(self.identity, site.item, site.step, report.kind, report.id)


@frozen
class OldBlockers:
    _stored = "open outbox occurrences"

    open: Mapping[str, Report] = field(factory=dict)
    outbox: tuple[Report, ...] = ()
    occurrences: int = 0

    def entries(self, format: int) -> Iterator[OldEntry]:
        from .._classify.missing import missing_name

        unsent: dict[str, tuple[Report, ...]] = {}
        for waiting in self.outbox:
            identity = identity_in(waiting.id)
            unsent[identity] = (*unsent.get(identity, ()), waiting)
        for identity in {**self.open, **unsent}:
            report = self.open.get(identity)
            yield OldEntry(identity, report, unsent.get(identity, ()))
            # Format 1 left the program out of the identity. Its report must not be sent again.
            is_missing = format == 1 and report and report.kind == "missing_capability"
            program = missing_name(report.error) if report and is_missing else ""
            if report and program and not report.site.discriminator:
                yield OldEntry(f"{identity}/{escape(program)}", report, ())

    def upgraded(self, format: int) -> Blockers:
        """Only the first step that each blocker stopped was noted.

        Others may be behind that of a provider or host, so removing this one must not clear it.
        """
        if not (reports := (*self.open.values(), *self.outbox)):
            return Blockers(occurrences=self.occurrences)
        latest = max(report.since for report in reports)
        blockers: dict[str, Blocker] = {}
        stops: dict[str, Stops] = {}
        for entry in self.entries(format):
            report = entry.open
            blockers[entry.identity] = entry.as_blocker([report.site] if report else [], latest)
            if report and not is_shared(report):
                known = stops.get(report.site.subject, Stops()).current
                stops[report.site.subject] = Stops((*known, entry.stop_at(report.site, report)))
        return Blockers(blockers, stops, self.occurrences)
