"""Read a JSON Lines log of attempts, plain or gzip, one line at a time."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from datetime import datetime, tzinfo
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

from attrs import evolve, field, frozen
from attrs.validators import ge, le

from .._classify.stages import classify
from .._model.policy import Policy, stored_kind
from .._model.values import Failure
from .._readers.http import read_http
from .._readers.process import read_process
from .._storage.validation import Name, errors_at, snake_case, strict_converter, structure

if TYPE_CHECKING:
    from cattrs import Converter

LONGEST_LINE = 64 * 2**20
_CUT_SHORT = "the last line is cut short, as a crash leaves it; delete that line"


def _lower(name: str) -> str:
    return name.strip().lower()


@frozen(kw_only=True)
class LoggedCall:
    """A line as `replay` needs it."""

    round: Name
    unit: Name
    provider: Name
    now: datetime  # when it started
    seconds: float = field(default=0, validator=[ge(0), le(30 * 86_400)])
    usable: bool
    failure: Failure | None = None


@frozen
class _Heading:
    id: Name | None = None
    now: datetime | None = None


@frozen
class _Classified:
    kind: str | None
    resets_at: datetime | None = None


@frozen(slots=False)
class _Response:
    status: int
    headers: dict[str, Any] = field(factory=dict)
    body: str = ""


@frozen(slots=False, kw_only=True)
class _ProcessOutput:
    tool: str = field(converter=_lower)
    exit_code: int | None
    stdout: str = ""
    stderr: str = ""
    format: str = field(default="text", converter=_lower)
    timed_out: bool = False
    trusted: bool = True


def read_calls(file: io.BufferedReader, policy: Policy) -> Iterator[LoggedCall]:
    """Each attempt, for `replay`."""
    for number, members in _lines(file):
        members.pop("failure", None)  # ignored like any other extra member
        with errors_at(f"line {number}"):
            call = structure(_converter(), members, LoggedCall)
            failure = _failure(members, policy, call.now, None)
        yield evolve(call, failure=failure) if failure else call


def read_failures(
    file: io.BufferedReader, policy: Policy, now: datetime, zone: tzinfo | None
) -> Iterator[tuple[int, str | None, Failure | None]]:
    """Each attempt's line number, id and failure. ``now`` is for lines that give no time."""
    for number, members in _lines(file):
        with errors_at(f"line {number}"):
            heading = structure(_converter(), members, _Heading)
            failure = _failure(members, policy, heading.now or now, zone)
        yield number, heading.id or None, failure


def _failure(
    members: dict[str, Any], policy: Policy, now: datetime, zone: tzinfo | None
) -> Failure | None:
    if "tool" not in members:
        return _named_failure(members, policy)
    if snake_case(str(members["tool"])) == "http":
        evidence = read_http(**vars(structure(_converter(), members, _Response)))
    else:
        if members.get("timed_out") is True:
            members["exit_code"] = None
        evidence = read_process(**vars(structure(_converter(), members, _ProcessOutput)))
    return classify(evidence, now=now, zone=zone, policy=policy)


def _named_failure(members: dict[str, Any], policy: Policy) -> Failure | None:
    """The failure of a line that gives a kind in place of raw output."""
    if "kind" not in members:
        raise ValueError('give "tool" with its output, or "kind", which is null for a success')
    line = structure(_converter(), members, _Classified)
    if line.kind is None or (name := snake_case(line.kind)) == "ok":  # as `classify` prints it
        return None
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):  # it may be raw output, so it is not shown
        raise ValueError("$.kind: must be a name such as rate_limited, or null")
    return Failure(stored_kind(policy, name), resets_at=line.resets_at)


@cache
def _converter() -> Converter:
    converter = strict_converter()
    converter.register_structure_hook(
        datetime, lambda text, _: instant(converter.structure(text, str))
    )
    return converter


def instant(text: str) -> datetime:
    """An ISO 8601 time with a zone, spelled as Python 3.10 wants it."""
    spelled = re.sub(r" ?(Z|UTC)$", "+00:00", text.strip().upper())
    spelled = re.sub(r"(?<=:\d\d)\.(\d+)", lambda digits: f".{digits[1]:0<6.6}", spelled)
    try:
        when = datetime.fromisoformat(re.sub(r" ?([+-]\d\d)(\d\d)$", r"\1:\2", spelled))
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time such as 2026-08-13T12:00:00Z") from None
    if when.tzinfo is None:
        raise ValueError(f"{text[:40]!r} has no time zone: add Z or an offset")
    if not 1970 <= when.year < 9000:
        raise ValueError(f"{text[:40]!r} is not in the years 1970 to 8999")
    return when


def _lines(file: io.BufferedReader) -> Iterator[tuple[int, dict[str, Any]]]:
    """The number and members of each line that is not blank."""
    source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    for number in count(1):
        try:
            if not (raw := source.readline(LONGEST_LINE + 1)):
                return
            members = _members(raw)
        except EOFError:
            raise ValueError(f"line {number}: the gzip file is cut short") from None
        except (RecursionError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"line {number}: cannot be read: {error}") from None
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        if members is not None:
            yield number, members


def _members(raw: bytes) -> dict[str, Any] | None:
    if len(raw) > LONGEST_LINE:
        raise ValueError(f"it is longer than {LONGEST_LINE // 2**20} MiB")
    try:
        if not (text := raw.decode("utf-8-sig").rstrip()):
            return None
        parsed = json.loads(text)
    except json.JSONDecodeError as error:
        if not raw.endswith(b"\n") and _stops_early(text, error):
            raise ValueError(f"not JSON: {_CUT_SHORT}") from None
        cause = f"{error.msg} at column {error.colno}; write one JSON object a line"
        raise ValueError(f"not JSON: {cause}") from None
    except UnicodeDecodeError as error:
        cut = error.reason == "unexpected end of data"
        raise ValueError(_CUT_SHORT if cut else "not UTF-8; save the file as UTF-8") from None
    if not isinstance(parsed, dict):
        raise ValueError("not a JSON object")
    members = {snake_case(name): value for name, value in parsed.items()}
    # A null counts as absent, except that a null kind says "no failure".
    return {name: value for name, value in members.items() if value is not None or name == "kind"}


def _stops_early(text: str, error: json.JSONDecodeError) -> bool:
    """Whether the text is the start of an object, and not a whole one with a mistake in it."""
    ran_out = error.pos == len(text) or error.msg.startswith("Unterminated")
    return text.startswith("{") and (ran_out or not text.endswith("}"))
