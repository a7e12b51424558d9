"""A round's summary as Markdown that fits a comment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._model.markup import inert

Row = Mapping[str, Any]

# GitHub takes 65,536 characters. These leave the caller room for a few words of its own.
_ITEM_BYTES, _PROVIDER_BYTES = 54_000, 5_000
_LONGEST_CELL = 200


def comment(summary: Mapping[str, Any]) -> str:
    outcome, items, providers = summary["outcome"], summary["items"], summary["providers"]

    def item_rank(row: Row) -> tuple[bool, ...]:
        """What decided the outcome, then what a failure stopped, then what never ran."""
        standing = row["standing"]
        return standing != outcome, standing != "unjudged", row["attempts"] == 0

    def provider_rank(row: Row) -> tuple[bool, ...]:
        return row["state"] == "up", row["failures"] == 0, row["attempts"] == 0

    parts = [
        f"**Round {summary['ending']}" + (f": {outcome}**" if outcome else "**"),
        _table(items, item_rank, _ITEM_BYTES, counted_by="standing"),
        _table(providers, provider_rank, _PROVIDER_BYTES, counted_by="state"),
    ]
    if any(row["standing"] == "unjudged" for row in items):
        parts.append("An unjudged item is no judgement of the work.")
    if summary["retry_at"]:
        parts.append(f"A provider is next worth trying at {summary['retry_at']}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(
    rows: list[Row], rank: Callable[[Row], tuple[bool, ...]], room: int, *, counted_by: str
) -> str:
    """The best-ranked rows that fit, in their own order, and a count of the rest."""
    if not rows:
        return ""
    shown: dict[int, str] = {}
    for place in sorted(range(len(rows)), key=lambda place: rank(rows[place])):
        line = _line(map(_cell, rows[place], rows[place].values()))
        if (room := room - len(line.encode()) - 1) < 0:
            break
        shown[place] = line
    lines = [_line(map(str.capitalize, rows[0])), _line("---" for _ in rows[0])]
    lines += [shown[place] for place in sorted(shown)]
    if rest := Counter(row[counted_by] for place, row in enumerate(rows) if place not in shown):
        counts = ", ".join(f"{count:,} {word}" for word, count in rest.items())
        lines += ["", f"Not shown: {counts}."]
    return "\n".join(lines)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(column: str, value: object) -> str:
    text = "" if value is None else str(value)
    if len(text) > _LONGEST_CELL:  # paths often differ only at the end
        text = f"{text[: _LONGEST_CELL // 2]}…{text[-_LONGEST_CELL // 2 :]}"
    return inert(text) if column in ("item", "provider") else text
