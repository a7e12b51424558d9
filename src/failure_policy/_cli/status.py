"""The commands that only read a store: status and history."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from .._decisions.exits import ExitStatus, stamp
from .._decisions.reports import Report, place_of
from .._guardian.blocker import identity_in
from .._guardian.notices import command
from .._guardian.operating import Overview, overview
from .._guardian.records import INTERRUPTED, Step, SubjectRecord
from .._model.redaction import printable
from . import options as shared
from .answers import store_option
from .printing import emit, table

Row = dict[str, Any]

_ADVICE = {
    "resolve": "Find out whether each step took effect. Then type this, or use --never-happened:",
    "redo": "These steps were refused, and are backing off. Once the cause is gone, type this:",
}


def add_verbs(verbs: Any) -> None:
    parser = shared.add_verb(verbs, status, "status", "--store sqlite:///state.db")
    parser.add_argument(
        "--check", action="store_true", help="exit 4 if anything needs an operator, or is unsent"
    )
    parser.add_argument("--all", action="store_true", help="include settled subjects' allowances")
    _add_shared(parser)
    parser = shared.add_verb(verbs, history, "history", "bounty-7 --store sqlite:///state.db")
    parser.add_argument("subject", nargs="?", metavar="SUBJECT", help="show this subject's steps")
    parser.add_argument("--last", type=int, default=20, metavar="N", help="rows of each sort; 20")
    _add_shared(parser)


def _add_shared(parser: shared.Parser) -> None:
    shared.add_store(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def status(options: Namespace) -> int:
    """Show what is blocked, where each live subject stands, and what to type."""
    store = shared.store_of(options)
    seen = overview(store, all_allowances=options.all)
    blockers = list({report.id: report for report in seen.blockers}.values())
    subjects = [_subject(name, seen, store_option(options)) for name in seen.subjects]
    sections = {
        "blockers": [_blocker(report) for report in blockers],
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
        "subjects": subjects,
        "allowances": [{"allowance": key, "used": used} for key, used in seen.allowances.items()],
    }
    empty = not (any(sections.values()) or seen.damaged or store.keys())
    if options.json:
        emit(**sections, unsent=seen.unsent, damaged=seen.damaged)
    else:
        blocked = f"Open blockers: {len(blockers)}" if blockers else "No blocker is open"
        print(f"{blocked}. Unsent reports: {seen.unsent}.")
        if empty:
            print("The store holds no records. If it should, check its URL.")
        _print_status(sections, seen.damaged)
    stuck = any(map(_needs_an_operator, subjects))
    unhealthy = bool(blockers or seen.outages or seen.unsent or stuck or empty)
    return ExitStatus.of(blocked=bool(seen.damaged) or (options.check and unhealthy))


def _needs_an_operator(subject: Row) -> bool:
    expired = subject["time_left"] == "expired" and subject["state"] != "complete"
    return expired or subject["state"] in ("in doubt", "interrupted")


def _print_status(sections: Mapping[str, list[Row]], damaged: Sequence[str]) -> None:
    _table(sections["blockers"], "blocked since kind change error")
    _table(sections["outages"])
    _table(sections["subjects"], "subject state at blocked_by since time_left")
    commands = [typed for subject in sections["subjects"] for typed in subject["commands"]]
    for verb, advice in _ADVICE.items():
        if lines := [printable(typed) for typed in commands if typed.split()[1] == verb]:
            print(f"\n{advice}", *lines, sep="\n  ")
    _table(sections["allowances"])
    for complaint in damaged:
        print(f"\nDamaged: {printable(complaint)}")


def _blocker(report: Report) -> Row:
    site = report.site
    what = (report.scope, "/".join(place_of(site, report.scope)), site.discriminator)
    return {
        "blocked": " ".join(filter(None, what)),
        "since": stamp(report.since),
        "kind": report.kind,
        "change": report.remedy,
        "error": report.error,
        "id": report.id,
        "subjects": report.subject_count,
    }


def _subject(name: str, seen: Overview, store: Sequence[str]) -> Row:
    record, now = seen.subjects[name], seen.now
    doubts, pending = record.doubts(), record.pending()
    linked = {link.identity for link in record.links}
    times = [
        *(report.since for report in seen.blockers if identity_in(report.id) in linked),
        *(step.pending_since or step.started for step in (*doubts, *pending)),
    ]
    left = record.expires - now if record.expires else None
    return {
        "subject": name,
        "state": _state(record, now),
        "at": ", ".join(_where_it_is(record)),
        "blocked_by": ", ".join(dict.fromkeys(link.kind for link in record.links)),
        "since": _when(min(filter(None, times), default=None)),
        "time_left": None if left is None else _duration(left),
        "seconds_left": None if left is None else round(left.total_seconds()),
        "in_doubt": [_name(step) for step in doubts],
        "pending": [_name(step) for step in pending],
        "commands": list(_commands(record, store)),
    }


def _commands(record: SubjectRecord, store: Sequence[str]) -> Iterator[str]:
    for step in record.steps.values():
        names, item = (step.site.subject, step.site.step), step.site.item
        if step.in_doubt:
            yield command("resolve", *names, item=item, options=["--happened", *store])
        elif step.cycles_to_skip:
            yield command("redo", *names, item=item, options=store)


def _state(record: SubjectRecord, now: datetime) -> str:
    working = record.lease and record.lease.is_live(now)
    states = {
        "in doubt": record.doubts() and (record.ended or not working),
        "blocked": record.links,
        "working": working,
        "interrupted": record.lease or record.unfinished == INTERRUPTED,
        "pending": record.pending(),
        "undecided": not record.decision().decided,
    }
    return next((state for state, holds in states.items() if holds), "complete")


def _where_it_is(record: SubjectRecord) -> Iterator[str]:
    steps = [step for step in record.steps.values() if step.tries]
    for step in steps[:3]:
        yield _name(step) + (" (pending)" if step.pending else " (in doubt)" * step.in_doubt)
    if len(steps) > 3:
        yield f"{len(steps) - 3} more"
    if record.items:
        judged = sum(standing is not None for standing in record.standings().values())
        yield f"{judged} of {len(record.items)} items judged"


def history(options: Namespace) -> int:
    """Show the last cycles and reports or, for one subject, what its steps last did."""
    if options.last < 1:
        raise ValueError("--last takes a number above 0")
    seen = overview(shared.store_of(options))
    sections = _steps(seen, options.subject) if options.subject else _cycles_and_reports(seen)
    sections = {name: rows[-options.last :] for name, rows in sections.items()}
    if options.json:
        emit(**sections, damaged=seen.damaged)
    elif any(sections.values()):
        for rows in sections.values():
            _table(rows)
    else:
        print("Nothing is recorded.")
    return ExitStatus.of(blocked=bool(seen.damaged))


def _steps(seen: Overview, subject: str) -> dict[str, list[Row]]:
    if subject not in seen.subjects:
        raise ValueError("no live subject has that name: see status")
    rows = [
        {"at": stamp(e.at), "item": e.item, "step": e.step, "outcome": e.outcome, "times": e.times}
        for e in seen.subjects[subject].history
    ]
    return {"steps": rows}


def _cycles_and_reports(seen: Overview) -> dict[str, list[Row]]:
    cycles = [
        {
            "began": _when(state.began),
            "cycle": name,
            "exit_status": state.exit_status,
            "last_line": state.last_line or "not finished",
        }
        for name, state in sorted(seen.cycles.items(), key=lambda c: c[1].began or seen.now)
    ]
    reports = [
        {"since": stamp(report.since), "report": report.id, "cleared": _when(report.cleared)}
        for report in sorted((*seen.blockers, *seen.past_reports), key=lambda r: r.since)
    ]
    return {"cycles": cycles, "reports": reports}


def _table(rows: list[Row], columns: str = "") -> None:
    if rows:
        names = columns.split() or list(rows[0])
        print()
        table(
            [name.upper().replace("_", " ") for name in names],
            (["-" if row[name] in (None, "") else row[name] for name in names] for row in rows),
        )


def _name(step: Step) -> str:
    return "/".join(filter(None, (step.site.item, step.site.step)))


def _when(when: datetime | None) -> str | None:
    return stamp(when) if when else None


def _duration(left: timedelta) -> str:
    hours, minutes = divmod(int(left.total_seconds() // 60), 60)
    return "expired" if left <= timedelta(0) else f"{hours}h{minutes:02}m"
