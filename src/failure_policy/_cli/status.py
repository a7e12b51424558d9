"""The commands that only read a store: status and history."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any
from unicodedata import east_asian_width

from .._decisions.exits import ExitStatus, stamp
from .._decisions.reports import Report, Site, place_of
from .._guardian.operator import LiveSubject, Overview, overview
from .._guardian.rules.commands import arguments, pasteable
from .._guardian.rules.notices import THEN_RUN
from .._guardian.rules.record import CONSUME, RUN
from .._model.redaction import printable
from ..blockers._machine import identity_in
from . import options as shared
from .answers import store_option
from .printing import emit, table_lines

Row = dict[str, Any]

_WIDTH = 80
_ADVICE = {
    "--happened": "Operator: find out whether each took effect. Type this, or --never-happened:",
    "--failed": "Operator: to decide an item by hand, try it. Then type this, or --passed:",
    "redo": "Operator: these steps are backing off. Once the cause is gone, type this:",
}


def status(options: Namespace) -> int:
    """Show what is blocked or unfinished, and what to type."""
    store = shared.store_of(options)
    seen = overview(store, all_allowances=options.all)
    blockers = list({report.id: report for report in seen.blockers}.values())
    since = {identity_in(report.id): report.since for report in blockers}
    typed = {
        name: list(_commands(name, subject, store_option(options)))
        for name, subject in seen.subjects.items()
    }
    subjects = [_subject(name, seen, since, typed[name]) for name in seen.subjects]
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
        _print_status(sections, [each for some in typed.values() for each in some], seen.damaged)
    stuck = any(map(_needs_an_operator, subjects))
    unhealthy = bool(blockers or seen.outages or seen.unsent or stuck or empty)
    return ExitStatus.of(blocked=bool(seen.damaged) or (options.health and unhealthy))


def _needs_an_operator(subject: Row) -> bool:
    expired = subject["time_left"] == "expired" and subject["state"] != "complete"
    return expired or subject["state"] in ("in doubt", "interrupted")


def _print_status(
    sections: Mapping[str, list[Row]], typed: list[tuple[str, list[str]]], damaged: Sequence[str]
) -> None:
    # A command would not survive being wrapped as prose, so each stands apart, below.
    blockers = [{**r, "change": r["change"].partition(THEN_RUN)[0]} for r in sections["blockers"]]
    _table(blockers, "blocked since kind change error")
    _table(sections["outages"])
    _table(sections["subjects"], "subject state at blocked_by since time_left")
    for topic, advice in _ADVICE.items():
        if lines := [_wrapped_command(words) for each, words in typed if each == topic]:
            print(f"\n{advice}", *lines, sep="\n")
    _table(sections["allowances"])
    for complaint in damaged:
        print(f"\n{_wrapped(f'Damaged: {complaint}')}")


def _blocker(report: Report) -> Row:
    site = report.site
    what = (report.scope, "/".join(place_of(site, report.scope)), site.discriminator)
    return {
        "blocked": " ".join(dict.fromkeys(filter(None, what))),
        "since": stamp(report.since),
        "kind": report.kind,
        "change": report.remedy,
        "error": report.error,
        "id": report.id,
        "subjects": report.subject_count,
    }


def _subject(
    name: str, seen: Overview, since: Mapping[str, datetime], typed: list[tuple[str, list[str]]]
) -> Row:
    record, outlook = subject = seen.subjects[name]
    waiting = (record.step(site) for site in (*outlook.in_doubt, *outlook.pending))
    times = [
        *(since.get(stop.identity) for stop in record.stops.current),
        *(step.pending_since or step.started for step in waiting),
    ]
    left = record.expires - seen.now if record.expires and outlook.verdict != "sent" else None
    return {
        "subject": name,
        "state": subject.state(seen.now),
        "at": ", ".join(_where_it_is(subject)),
        "blocked_by": ", ".join(dict.fromkeys(stop.kind for stop in record.stops.current)),
        "since": _when(min(filter(None, times), default=None)),
        "time_left": None if left is None else _duration(left),
        "seconds_left": None if left is None else round(left.total_seconds()),
        "in_doubt": list(map(_name, outlook.in_doubt)),
        "pending": list(map(_name, outlook.pending)),
        "commands": [" ".join(map(pasteable, words)) for _, words in typed],
    }


def _commands(
    name: str, subject: LiveSubject, store: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    """What an operator can type for a subject, each with the key of its advice."""
    record, outlook = subject
    for site in (effect.site for effect in record.effects.values() if not effect.may_start):
        if site in (*outlook.in_doubt, *outlook.pending):
            options = ["--happened", *store]
            yield (
                "--happened",
                arguments("resolve", name, site.step, item=site.item, options=options),
            )
    spent = (site.item for site, _, _ in outlook.stopped if site.step == CONSUME)
    for item in filter(outlook.gate.waiting_on.__contains__, spent):
        options = ["--failed", "REASON", *store]
        yield "--failed", arguments("resolve", name, RUN, item=item, options=options)
    for site in (step.site for step in record.steps.values() if step.cycles_to_skip):
        yield "redo", arguments("redo", name, site.step, item=site.item, options=store)


def _where_it_is(subject: LiveSubject) -> Iterator[str]:
    outlook = subject.outlook
    steps = [
        *(f"{_name(site)} (in doubt)" for site in outlook.in_doubt),
        *(f"{_name(site)} (pending)" for site in outlook.pending),
        *(_name(stopped.site) for stopped in outlook.stopped),
    ]
    yield from steps[:3]
    if len(steps) > 3:
        yield f"{len(steps) - 3} more"
    if outlook.standings:
        judged = sum(standing is not None for standing in outlook.standings.values())
        yield f"{judged} of {len(outlook.standings)} items judged"


def history(options: Namespace) -> int:
    """Show the last cycles and reports, or one subject's steps."""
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
        for e in seen.subjects[subject].record.history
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
    """A table if it fits the terminal, and otherwise a paragraph for each row."""
    if not rows:
        return
    names = columns.split() or list(rows[0])
    titles = [name.replace("_", " ") for name in names]
    cells = [["" if row[name] is None else str(row[name]) for name in names] for row in rows]
    lines = table_lines([title.upper() for title in titles], ([c or "-" for c in r] for r in cells))
    if all(len(line) <= _room(line) for line in lines):
        print("", *lines, sep="\n")
        return
    for row in cells:
        facts = (
            f"{title.capitalize()}: {cell}" for title, cell in zip(titles, row, strict=True) if cell
        )
        print("", *map(_wrapped, facts), sep="\n")


def _wrapped(text: str) -> str:
    line = printable(text)
    lines = textwrap.wrap(line, _room(line), subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(map(printable, lines))  # a new line could open with a CI command


def _room(line: str) -> int:
    """Some characters take two columns."""
    return _WIDTH // 2 if any(east_asian_width(letter) in "WF" for letter in set(line)) else _WIDTH


def _wrapped_command(words: list[str]) -> str:
    lines = [" "]
    for word in map(pasteable, words):
        if len(f"{lines[-1]} {word} \\") > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {word}"
    return " \\\n".join(lines)


def _name(site: Site) -> str:
    return "/".join(filter(None, (site.item, site.step)))


def _when(when: datetime | None) -> str | None:
    return stamp(when) if when else None


def _duration(left: timedelta) -> str:
    hours, minutes = divmod(int(left.total_seconds() // 60), 60)
    return "expired" if left <= timedelta(0) else f"{hours}h{minutes:02}m"
