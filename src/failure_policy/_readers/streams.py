"""Bounded views of raw output. A stream may be huge, so it is never copied or decoded whole."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

Stream = str | bytes
Json = dict[str, Any]

TAIL = 16_384
CUT = "…"  # opens text whose start is missing, so that no anchored wording matches there
_MOST_LINES = 200
_ANSI = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,2000}(?:\x07|\x1b\\))"


def decode(stream: Stream) -> str:
    return stream if isinstance(stream, str) else stream.decode("utf-8-sig", "replace")


def strip_escapes(text: str) -> str:
    """Text without terminal escapes or carriage returns."""
    if "\x1b" in text:
        text = re.sub(_ANSI, "", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def tail(stream: Stream) -> str:
    """The end of a stream. A word that the cut splits is dropped: it may be half a secret."""
    if len(stream) <= TAIL:
        return decode(stream)
    return CUT + re.sub(r"^\S*", "", decode(stream[-TAIL:]))


def head(stream: Stream) -> str:
    """The start of a stream, likewise."""
    if len(stream) <= TAIL:
        return decode(stream)
    return decode(stream[:TAIL]).rpartition(" ")[0]


def blank(stream: Stream) -> bool:
    return not stream or stream.isspace() or not strip_escapes(tail(stream)).strip()


def parse(stream: Stream) -> object:
    """The JSON value in a stream, or None."""
    try:
        return json.loads(decode(stream).removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def last_lines(stream: Stream, containing: str, most: int = _MOST_LINES) -> Iterator[str]:
    """The lines that hold a marker, last first. Only a line feed ends a line."""
    raw: Any = stream  # str and bytes share these methods
    marker, newline = (containing, "\n") if isinstance(raw, str) else (containing.encode(), b"\n")
    stop = len(raw)
    for _ in range(most):
        found = raw.rfind(marker, 0, stop) if stop >= 0 else -1
        if found < 0:
            return
        start, end = raw.rfind(newline, 0, found) + 1, raw.find(newline, found)
        yield decode(raw[start:end] if end >= 0 else raw[start:])
        stop = start - 1


def last_events(stream: Stream, containing: str = "{", most: int = _MOST_LINES) -> Iterator[Json]:
    """The JSON Lines events that hold a marker, last first."""
    for line in last_lines(stream, containing, most):
        if isinstance(event := parse(strip_escapes(line)), dict):
            yield event


def last_event(stream: Stream, type_: str) -> Json:
    """The last event of a type, or an empty one."""
    events = last_events(stream, f'"{type_}"')
    return next((event for event in events if event.get("type") == type_), {})


def final_event(stream: Stream) -> Json:
    """The event that nothing but white space follows, or an empty one."""
    line = next((line for line in last_lines(stream, "") if strip_escapes(line).strip()), "")
    return as_dict(parse(strip_escapes(line)))


def first_event(stream: Stream, type_: str) -> Json:
    """The event of a type with which a tool opens its stream, or an empty one."""
    return last_event(stream[:TAIL], type_)


def all_events(stream: Stream, type_: str, containing: str) -> Iterator[Json]:
    """Every event of a type that holds a marker, in order. No other line is parsed."""
    raw: Any = stream
    name, marker, newline = (
        text if isinstance(raw, str) else text.encode() for text in (type_, containing, "\n")
    )
    end = 0
    while (found := raw.find(name, end)) >= 0:
        start, end = raw.rfind(newline, 0, found) + 1, raw.find(newline, found)
        end = len(raw) if end < 0 else end
        if raw.find(marker, start, end) >= 0:
            event = as_dict(parse(strip_escapes(decode(raw[start:end]))))
            if event.get("type") == type_:
                yield event


# Any member of foreign JSON may have any type.


def as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def text_of(content: object) -> str:
    """A message's content, which is text or a list of blocks."""
    blocks = map(as_dict, as_list(content))
    return as_text(content) or join_blocks(as_text(block.get("text")) for block in blocks)


def join_blocks(texts: Iterable[str]) -> str:
    """Blocks of one answer. Two that would run together go on lines of their own."""
    parts: list[str] = []
    for text in filter(None, texts):
        if parts and not (parts[-1][-1].isspace() or text[0].isspace()):
            parts.append("\n")
        parts.append(text)
    return "".join(parts)


def as_status(value: object) -> int | None:
    """An HTTP error status, from a number or its digits."""
    if isinstance(value, str) and len(value) == 3 and value.isdecimal():
        value = int(value)
    return int(value) if isinstance(value, int) and 400 <= value <= 599 else None
