"""HTTP responses, including failures inside a 200 or at the end of an event stream."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby, islice

from .._model.values import Evidence, lower_headers
from .envelope import Envelope
from .streams import (
    Json,
    Stream,
    as_dict,
    as_list,
    as_status,
    as_text,
    decode,
    head,
    last_lines,
    parse,
)

_CLOSING_EVENTS = 6  # an error or a stop reason ends a stream, but for usage and goodbyes
_LARGEST_ERROR = 1_000_000
_BLOCKED = frozenset(
    "refusal content_filter content_filtered guardrail_intervened sensitive safety recitation "
    "blocklist prohibited_content spii image_safety image_prohibited_content model_armor".split()
)


def read_http(
    *, status: int, headers: Mapping[str, str] | None = None, body: str | bytes | Json | None = ""
) -> Evidence:
    """Read one HTTP response. ``body`` is a document, parsed or not, or a whole event stream."""
    named = lower_headers(headers)
    body = json.dumps(body, default=str) if isinstance(body, (dict, list)) else body or ""
    if error_status := as_status(status):
        value = parse(body) if len(body) <= _LARGEST_ERROR else None
        if "choices" in as_dict(value):  # Azure can send a filtered completion under a 400
            value = _error_inside(as_dict(value)) or value
        return read_error(error_status, named, _prose(body) if value is None else value)
    # A page or a file that was fetched is content, whatever it looks like.
    if not named.get("content-type", "").startswith(("text/html", "text/plain")):
        for document in islice(_documents(body), _CLOSING_EVENTS):
            if error := _error_inside(document):
                return read_error(None, named, error)
    return Evidence(status=status)


def read_error(status: int | None, headers: Mapping[str, str], error: object) -> Evidence:
    """The evidence in an error that is already parsed. Header names are in lower case."""
    aws_code = headers.get("x-amzn-errortype", "").partition(":")[0]
    return Envelope(error).evidence(
        status=status, codes=[aws_code], headers=headers, hint=plan_window(status, headers)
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


def _documents(body: Stream) -> Iterator[Json]:
    """The JSON documents in a successful body, last first."""
    opening = decode(body[:256]).lstrip("\ufeff \t\r\n")
    if opening.startswith(("data:", "event:", "id:", "retry:", ":")):
        yield from _events(body)
    elif opening.startswith(("{", "[")):
        value = parse(body) or parse(next(last_lines(body, "{"), ""))  # or JSON Lines
        yield from map(as_dict, reversed(value) if isinstance(value, list) else [value])


def _events(body: Stream) -> Iterator[Json]:
    for is_event, lines in groupby(last_lines(body, ""), key=lambda line: bool(line.strip())):
        if is_event:
            fields = [line.lstrip("\ufeff").partition(":") for line in lines][::-1]
            data = [value.strip() for name, _, value in fields if name == "data"]
            if any((name, value.strip()) == ("event", "error") for name, _, value in fields):
                yield {"error": "\n".join(data) or "error"}
            elif whole := as_dict(parse("\n".join(data))):
                yield whole
            else:  # the stream was saved without its blank lines
                yield from (as_dict(parse(value)) for value in reversed(data))


def _error_inside(document: Json) -> object:
    """The error member or blocking stop reason of a response with a success status."""
    if "error" in (document.get("type"), document.get("object")):
        return document
    document = as_dict(document.get("response")) or document  # OpenAI's Responses events
    if as_dict(document.get("base_resp")).get("status_code"):
        return document["base_resp"]
    if errors := [
        error for error in as_list(document.get("errors"))[:8] if as_dict(error).get("message")
    ]:
        return errors
    if as_dict(document.get("promptFeedback")).get("blockReason"):
        return {"code": "content_filter"}
    choices = as_list(document.get("choices") or document.get("candidates"))[:8]
    for part in map(as_dict, (document, document.get("delta"), *choices)):
        if part.get("error"):
            return {"error": part["error"]}
        stops = ("stop_reason", "stopReason", "finish_reason", "finishReason")
        reasons = {as_text(part.get(name)).lower() for name in stops}
        reasons.add(as_text(as_dict(part.get("incomplete_details")).get("reason")))
        if reasons & _BLOCKED or as_dict(part.get("message")).get("refusal"):
            return {"code": "content_filter"}
        if "error" in reasons:
            return {"code": "error"}
    return None
