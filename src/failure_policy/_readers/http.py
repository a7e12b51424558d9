"""HTTP responses, including failures inside a 200 or at the end of an event stream."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby, islice

from attrs import evolve

from .._model.values import Evidence, lower_headers
from .documents import cut_short, failure_in, failure_in_batch, missing_answer
from .envelope import Envelope
from .streams import Json, Stream, as_dict, as_status, decode, head, last_events, last_lines, parse

_CLOSING_EVENTS = 6  # usage and end markers may follow the error or the stop reason
_LARGEST_ERROR = 1_000_000


def read_http(
    *, status: int, headers: Mapping[str, str] | None = None, body: str | bytes | Json | None = ""
) -> Evidence:
    """Read one HTTP response. A success status can still hold an error, a block or no answer.

    A redirect that was not followed is a failure, and so is a model's stream that just stops.

    :param status: The response's status code.
    :param headers: Its headers, from any client and in any letter case.
    :param body: A document, parsed or not, or a whole event stream.
    """
    named = lower_headers(headers)
    body = json.dumps(body, default=str) if isinstance(body, (dict, list)) else body or ""
    if error_status := as_status(status):
        value = parse(body) if len(body) <= _LARGEST_ERROR else None
        # Azure can send a filtered completion under a 400.
        if isinstance(value, dict) and "choices" in value and (inside := failure_in(value)):
            return evolve(inside, status=error_status, headers=named)
        return read_error(error_status, named, _prose(body) if value is None else value)
    response = Evidence(status=status, origin="response")
    if response.failed:
        return evolve(response, message="The response is a redirect, which was not followed.")
    # A page or a file that was fetched is content, whatever it looks like.
    is_content = named.get("content-type", "").startswith(("text/html", "text/plain"))
    if not is_content and (inside := _failure_inside(body)):
        return evolve(inside, headers={**inside.headers, **named})
    return response


def read_error(status: int | None, headers: Mapping[str, str], error: object) -> Evidence:
    """The evidence in an error that is already parsed. Header names are in lower case."""
    envelope = Envelope(error)
    aws_code = headers.get("x-amzn-errortype")
    return envelope.evidence(
        status=status,
        codes=[aws_code.partition(":")[0]] if aws_code else (),
        headers=headers,
        hint=plan_window(status, headers),
        origin="response",
    )


def plan_window(status: int | None, headers: Mapping[str, str]) -> str | None:
    """Anthropic's spent plan is a generic 429 that only these headers tell apart."""
    spent = status == 429 and any(
        value == "rejected"
        and name.startswith("anthropic-ratelimit-unified")
        and "overage" not in name
        for name, value in headers.items()
    )
    return "quota_exhausted" if spent else None


def _prose(body: Stream) -> str:
    """An error page says what happened in its title; the rest lists what might have."""
    text = head(body)
    title = re.search(r"(?is)<title>([^<]*)</title>", text)
    return title[1] if title else text


def _failure_inside(body: Stream) -> Evidence | None:
    opening = decode(body[:256]).lstrip("\ufeff \t\r\n")
    if opening.startswith(("data:", "event:", "error:", "id:", "retry:", ":")):
        return _failure_at_end(_events(body))
    if not opening.startswith(("{", "[")):
        return None
    value = parse(body)
    if isinstance(value, dict):
        return failure_in(value) or missing_answer(value)
    if not isinstance(value, list):
        return _failure_at_end(islice(last_events(body), 1))  # JSON Lines
    if value and "jsonrpc" in as_dict(value[0]):
        return failure_in_batch(value)
    return _failure_at_end(map(as_dict, reversed(value)))


def _failure_at_end(last_first: Iterator[Json]) -> Evidence | None:
    closing = list(islice(last_first, _CLOSING_EVENTS))
    return next(filter(None, map(failure_in, closing)), None) or cut_short(closing)


def _events(body: Stream) -> Iterator[Json]:
    for is_event, lines in groupby(last_lines(body, ""), key=lambda line: bool(line.strip())):
        if is_event:
            block = [line.lstrip("\ufeff") for line in lines][::-1]
            fields = [line.partition(":") for line in block]
            data = [value.strip() for name, _, value in fields if name == "data"]
            if any((name, value.strip()) == ("event", "error") for name, _, value in fields):
                yield {"error": "\n".join(data) or "error"}
            elif errors := [value for name, _, value in fields if name == "error"]:  # llama.cpp
                yield {"error": errors}
            elif data[-1:] == ["[DONE]"]:
                yield {"done": True}
                yield from (as_dict(parse(value)) for value in reversed(data))
            elif whole := as_dict(parse("\n".join(data or block))):  # Gemini can end on bare JSON
                yield whole
            else:  # the stream was saved without its blank lines
                yield from (as_dict(parse(value)) for value in reversed(data))
