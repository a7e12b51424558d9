"""The vocabulary: what was observed, how it is read, and what it means."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone
from enum import Enum
from functools import cache
from typing import Any, Literal

from attrs import field, frozen
from attrs.converters import optional

from .errors import Misuse
from .kinds import BUILT_IN, Kind, KindName, as_kind

Origin = Literal["response", "exception", "agent", "command"]

TURNED_AWAY = "provider-down"  # the rule of a failure for which no call was made
# SIGKILL, SIGALRM and SIGTERM, as subprocess and as a shell report them: how deadlines end runs.
KILLED_EXITS = (-9, -14, -15, 137, 142, 143)
_LONGEST_LINE = 300  # of a failure's detail, where it is printed


class Word(str, Enum):
    """An enum whose members print, and compare, as their values."""

    def __str__(self) -> str:
        return str.__str__(self)


def strings(values: Iterable[str]) -> tuple[str, ...]:
    """A tuple of strings. A lone string is one value, not its letters."""
    return (values,) if isinstance(values, str) else tuple(values)


def with_name(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return names if name in names else (*names, name)


def without_name(names: tuple[str, ...], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if other != name)


def utc(when: datetime) -> datetime:
    """A caller's time, in UTC. Python ignores daylight saving when both times share a zone."""
    if type(when) is datetime and when.tzinfo is timezone.utc:
        return when
    if not isinstance(when, datetime) or when.utcoffset() is None:
        raise Misuse("a time needs a time zone, such as datetime.now(timezone.utc)")
    try:
        return when.astimezone(timezone.utc)
    except OverflowError:  # within hours of the first or last time that Python can hold
        return when.replace(tzinfo=timezone.utc)


def plain(name: str) -> str:
    """A caller's name, as a plain string. An enum's member would print as something else."""
    if type(name) is str:
        return name
    if not isinstance(name, str):
        raise Misuse(f"a name is a string, not {type(name).__name__}")
    return str.__str__(name)


def _text(value: object) -> str:
    """Parsed fields are often absent, or of another type than their vendor documents."""
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return "" if value is None else str(value)


def _status(value: int | str | None) -> int | None:
    return (
        int(value)
        if isinstance(value, int)
        or (isinstance(value, str) and value.isdecimal() and len(value) < 10)
        else None
    )


def _codes(values: Iterable[object] | None) -> tuple[str, ...]:
    return tuple(filter(None, map(_text, [values] if isinstance(values, str) else values or ())))


def _hint(kind: Kind | str | None) -> Kind | None:
    return as_kind(kind) if kind else None


def _kind_or_name(kind: Kind | str) -> Kind:
    return as_kind(kind) if isinstance(kind, Kind) or kind in BUILT_IN else KindName(kind)


def lower_headers(headers: Any) -> dict[str, str]:
    """Any client's header object as a plain dict."""
    pairs = headers.items() if hasattr(headers, "items") else ()
    return {_text(name).lower(): _text(value) for name, value in pairs}


@frozen(kw_only=True)
class Evidence:
    """What one attempt left behind, with its text sorted by who wrote it.

    The readers build it. Build it yourself from fields that you have already parsed.
    No text shows in its ``repr``.

    :param is_error: The tool's own error flag or terminal error event.
    :param exit_code: A process's exit code, as ``subprocess`` gives it.
    :param timed_out: The caller ended the attempt at a deadline. A message, status, code or hint
        beside it is the reason why the run had stalled.
    :param status: The HTTP status, where one is known.
    :param codes: The vendor's error codes, innermost first.
    :param headers: The response's headers.
    :param message: The tool's own final diagnosis.
    :param stderr: The tool's own log, which is read from the end.
    :param result: Text that may be the tool's or a model's. Only anchored wordings read it.
    :param hint: The kind that the form of the output shows, such as a blocking stop reason. One
        that names its cause outranks the text. Any other counts only if the text says nothing.
    :param origin: What was read: an HTTP ``"response"``, an ``"exception"``, or the output of an
        ``"agent"`` CLI or of any other ``"command"``.
    """

    is_error: bool = False
    exit_code: int | None = None
    timed_out: bool = False
    status: int | None = field(default=None, converter=_status)
    codes: tuple[str, ...] = field(default=(), converter=_codes, repr=False)
    headers: Mapping[str, str] = field(factory=dict, converter=lower_headers, repr=False)
    message: str = field(default="", converter=_text, repr=False)
    stderr: str = field(default="", converter=_text, repr=False)
    result: str = field(default="", converter=_text, repr=False)
    hint: Kind | None = field(default=None, converter=_hint)
    origin: Origin | None = field(default=None, eq=False, repr=False)

    @property
    def failed(self) -> bool:
        """Whether there is a structured failure signal. Without one, no text is read."""
        # A redirect that was not followed did nothing. A 304 answers a conditional request.
        unanswered = (self.status or 0) >= 300 and self.status != 304
        return bool(self.is_error or self.exit_code or self.timed_out or unanswered)


@frozen
class Rule:
    """A family of messages that all mean one kind.

    :param name: What :attr:`Failure.rule` says when this rule matched.
    :param kind: A kind, or the name of one that is built in or that the policy defines.
    :param pattern: A regular expression, matched in any letter case: anywhere in a tool's own
        diagnosis, but only at the start of a line in result text.
    :param example: A short message that the pattern matches.
    :param codes: Vendor error codes that mean the same.
    :param remedy: What an operator must change, where the kind's own remedy would mislead.
    """

    name: str
    kind: Kind = field(converter=_kind_or_name)
    pattern: str = ""
    example: str = ""
    codes: tuple[str, ...] = field(default=(), converter=strings, kw_only=True)
    remedy: str = field(default="", kw_only=True)


@cache
def compiled_pattern(pattern: str) -> re.Pattern[str]:
    """The cache in `re` holds only 512, so a larger policy would be compiled at each use."""
    return re.compile(pattern, re.IGNORECASE)


def check_rule(rule: Rule) -> None:
    """Raise ValueError if the rule matches nothing, everything, or not its own example."""
    if not rule.pattern:
        if not rule.codes:
            raise ValueError("needs a pattern or codes")
        return
    try:
        pattern = compiled_pattern(rule.pattern)
    except Exception as error:  # also OverflowError and RecursionError
        raise ValueError(f"the pattern is not a regular expression: {error}") from None
    if pattern.search(""):
        raise ValueError("the pattern matches empty text, so it would match every failure")
    if rule.example and not pattern.search(rule.example):
        raise ValueError("the pattern does not match its example")


@frozen
class Failure:
    """An operational failure. It is never a judgement of an item.

    :func:`classify` returns one. Declare your own as ``Failure("no_verdict")``.
    Its ``str`` is one line, with the start of the detail as :func:`redact` leaves it.

    :param kind: A kind, or the name of a built-in one.
    :param rule: The name of the rule that matched.
    :param status: The HTTP status, where one is known.
    :param resets_at: When the limit lifts, if the output determines it.
    :param detail: The tool's own diagnosis. It is **not redacted** until it enters a report,
        so it is left out of ``repr`` and of stored data.
    :param remedy: The matching rule's own remedy. Empty means the kind's.
    :param retryable: False if the response asked not to be retried (``x-should-retry: false``).
    :param missing: The name of the program or module that is missing, if the tool gave one.
    :param is_bug: Whether it is a mistake in your own code, which no breaker counts.
    :param refused: Your word that the call was turned away before it did anything. The library says
        so only of a program that did not start: no status, text or kind proves it.
    """

    _record_type = "failure"
    _stored = """
        kind rule status? resets_at? detail remedy retryable missing is_bug refused
    """

    kind: Kind = field(converter=as_kind)
    rule: str = field(default="declared", kw_only=True)
    status: int | None = field(default=None, kw_only=True)
    resets_at: datetime | None = field(default=None, converter=optional(utc), kw_only=True)
    detail: str = field(default="", converter=_text, kw_only=True, repr=False, eq=False)
    remedy: str = field(default="", kw_only=True, repr=False, eq=False)
    retryable: bool = field(default=True, kw_only=True, repr=False, eq=False)
    missing: str = field(default="", kw_only=True, repr=False, eq=False)
    is_bug: bool = field(default=False, kw_only=True, repr=False, eq=False)
    refused: bool = field(default=False, kw_only=True, repr=False, eq=False)

    def __str__(self) -> str:
        from .redaction import excerpt, printable  # it imports this module, and is slow to load

        facts = [f"status {self.status}"] if self.status else []
        if self.resets_at:
            facts.append(f"resets {self.resets_at:%Y-%m-%dT%H:%M:%SZ}")
        opening = f"{self.kind} ({', '.join(facts)})" if facts else str(self.kind)
        detail = " ".join(excerpt(self.detail, length=_LONGEST_LINE).split())
        return printable(f"{opening}: {detail}" if detail else opening)
