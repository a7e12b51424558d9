"""Commands for an operator: status and reset."""

from __future__ import annotations

from argparse import Namespace
from datetime import datetime
from typing import Any

from .._decisions.exits import ExitStatus, stamp
from .._decisions.reports import Report, place_of
from .._guardian.overview import overview
from .._model.redaction import printable
from .._storage.breaker import StoredBreaker
from . import options as shared
from .printing import emit, table


def add_verbs(verbs: Any) -> None:
    parser = shared.add_verb(verbs, status, "status", "--store sqlite:///state.db")
    shared.add_store(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser = shared.add_verb(verbs, reset, "reset", "claude --store sqlite:///state.db")
    parser.add_argument("provider", metavar="PROVIDER")
    shared.add_store(parser)


def status(options: Namespace) -> int:
    """Show what is blocked, since when, why, what to change, and which allowances are used."""
    store = shared.store_of(options)
    seen = overview(store)
    sections: dict[str, list[dict[str, object]]] = {
        "blockers": [
            {
                "blocked": _what(r),
                "since": stamp(r.since),
                "kind": r.kind,
                "change": r.remedy,
                "error": r.error,
            }
            for r in seen.blockers
        ],
        "outages": [
            {
                "down": provider,
                "since": stamp(outage.since),
                "kind": outage.kind,
                "next_probe": _when(outage.until),
                "resets_at": _when(outage.resets_at),
            }
            for provider, outage in seen.outages.items()
        ],
        "allowances": [{"allowance": key, "used": used} for key, used in seen.allowances.items()],
    }
    if options.json:
        emit(**sections, unsent=seen.unsent, damaged=seen.damaged)
    else:
        blocked = f"Open blockers: {len(seen.blockers)}" if seen.blockers else "No blocker is open"
        print(f"{blocked}. Unsent reports: {seen.unsent}.")
        if not (any(sections.values()) or seen.damaged or store.keys()):
            print("The store holds no records. If it should, check its URL.")
        for rows in filter(None, sections.values()):
            print()
            header = [name.upper().replace("_", " ") for name in rows[0]]
            table(header, ([value or "-" for value in row.values()] for row in rows))
        for complaint in seen.damaged:
            print(f"\nDamaged: {printable(complaint)}")
    return ExitStatus.of(blocked=bool(seen.damaged))


def reset(options: Namespace) -> int:
    """Put a provider back up in a fleet's breaker, without waiting for a probe."""
    breaker = StoredBreaker(shared.store_of(options))
    was_down = breaker.status(options.provider) is not None
    breaker.reset(options.provider)
    if was_down:
        emit(decision="reset", next="Workers will call the provider again.")
    else:
        emit(
            decision="not_down", next="No provider of that name was down. See status for the names."
        )
    return 0


def _what(report: Report) -> str:
    site = report.site
    return " ".join(
        filter(None, (report.scope, "/".join(place_of(site, report.scope)), site.discriminator))
    )


def _when(when: datetime | None) -> str | None:
    return stamp(when) if when else None
