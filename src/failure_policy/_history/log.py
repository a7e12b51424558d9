"""Read a JSON Lines log of attempts, plain or gzip, one line at a time."""

from __future__ import annotations

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import IO, Any, TypeVar

from .._classify.stages import classify
from .._model.policy import Policy
from .._model.values import Failure
from .._readers.http import read_http
from .._readers.process import read_process

T = TypeVar("T")

LONGEST_LINE = 64 * 2**20
_REQUIRED: Any = object()
_TYPE_NAMES = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


class Line:
    """One attempt. Every complaint names the line and the member."""

    def __init__(self, number: int, members: Mapping[str, Any]) -> None:
        self.number = number
        self._members = {name.strip().lower(): value for name, value in members.items()}

    def error(self, cause: object) -> ValueError:
        return ValueError(f"line {self.number}: {cause}")

    def get(self, name: str, type_: type[T], default: T = _REQUIRED) -> T:
        value: Any = self._members.get(name)
        if value is None:
            if default is _REQUIRED:
                raise self.error(f'"{name}" is missing')
            return default
        if type_ is int and type(value) is float and value.is_integer():
            value = int(value)  # as a data frame exports it
        if type(value) is not type_ and (type_, type(value)) != (float, int):
            raise self.error(f'"{name}" must be {_TYPE_NAMES.get(type_, "an object")}')
        return value  # type: ignore[no-any-return]

    def label(self, name: str, default: str = _REQUIRED) -> str:
        """A name, which a log may spell as a number."""
        value = self._members.get(name)
        return str(value) if type(value) is int else self.get(name, str, default)

    def when(self, default: datetime = _REQUIRED) -> datetime:
        if default is not _REQUIRED and self._members.get("now") is None:
            return default
        text = self.get("now", str)
        try:
            return instant(text)
        except ValueError as error:
            raise self.error(f'"now": {error}') from None

    def failure(self, policy: Policy, now: datetime, zone: tzinfo | None) -> Failure | None:
        tool = self.get("tool", str).strip().lower()
        if tool == "http":
            evidence = read_http(
                status=self.get("status", int),
                headers=self.get("headers", dict, {}),
                body=self.get("body", str, ""),
            )
            return classify(evidence, now=now, zone=zone, policy=policy)
        timed_out = self.get("timed_out", bool, False)
        fields: dict[str, Any] = {
            "exit_code": None if timed_out else self.get("exit_code", int),
            "stdout": self.get("stdout", str, ""),
            "stderr": self.get("stderr", str, ""),
            "format": self.get("format", str, "text").strip().lower(),
            "trusted": self.get("trusted", bool, True),
        }
        try:
            evidence = read_process(tool, timed_out=timed_out, **fields)
        except ValueError as error:
            raise self.error(error) from None
        return classify(evidence, now=now, zone=zone, policy=policy)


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


def read_lines(file: io.BufferedReader) -> Iterator[Line]:
    source: IO[bytes] | gzip.GzipFile = file
    if file.peek(2).startswith(b"\x1f\x8b"):
        source = gzip.GzipFile(fileobj=file)
    number = 0
    while True:
        number += 1
        try:
            raw = source.readline(LONGEST_LINE + 1)
            if len(raw) > LONGEST_LINE:
                raise ValueError(f"it is longer than {LONGEST_LINE // 2**20} MiB")
            text = raw.decode("utf-8-sig")
            members = json.loads(text) if text.strip() else None
        except json.JSONDecodeError as error:
            cause = f"{error.msg} at column {error.colno}; write one JSON object a line"
            raise ValueError(f"line {number}: not JSON: {cause}") from None
        except UnicodeDecodeError:
            raise ValueError(f"line {number}: not UTF-8; save the file as UTF-8") from None
        except (ValueError, RecursionError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"line {number}: cannot be read: {error}") from None
        if not raw:
            return
        if isinstance(members, dict):
            yield Line(number, members)
        elif text.strip():
            raise ValueError(f"line {number}: not a JSON object")
