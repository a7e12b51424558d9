"""Claude Code's JSON modes. `subtype` says "success" on API failures, so `is_error` decides."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from .._model.values import Evidence
from .streams import (
    Json,
    Stream,
    as_dict,
    as_list,
    as_status,
    as_text,
    head,
    last_events,
    parse,
    tail,
)
from .text import only_stderr

_CLOSING_EVENTS = 8


def document(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    value = parse(stdout)
    if isinstance(value, dict):
        return _read(exit_code, [{"type": "result", **value}], stderr)
    if isinstance(value, list):  # --verbose
        return _read(exit_code, map(as_dict, reversed(value)), stderr)
    return events(exit_code, stdout, stderr)  # a warning may precede the document


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return _read(exit_code, last_events(stdout), stderr)


def _read(exit_code: int, last_first: Iterable[Json], stderr: Stream) -> Evidence | None:
    result: Json = {}
    notices: list[Json] = []  # what the CLI itself said after the model's last turn
    for event in islice(last_first, 200):
        if event.get("type") == "result" and not result:
            result = event
            if not _failed(result):
                finished = "result" in result or result.get("subtype") == "success"
                return None if finished and not exit_code else only_stderr(exit_code, stderr)
        elif event.get("type") in ("user", "result") or _from_model(event):
            break
        elif len(notices) < _CLOSING_EVENTS:
            notices.append(event)
    return diagnose(result or _unfinished(notices), notices, tail(stderr))


def _failed(result: Json) -> bool:
    return bool(
        result.get("is_error")
        or as_status(result.get("api_error_status"))
        or result.get("stop_reason") == "refusal"
        or as_text(result.get("subtype")).startswith("error")
    )


def _from_model(event: Json) -> bool:
    return event.get("type") == "assistant" and not event.get("error")


def _unfinished(notices: list[Json]) -> Json:
    """Stand in for a missing result with the CLI's own closing message, if it printed one."""
    for event in notices:
        if event.get("type") == "assistant":
            blocks = as_list(as_dict(event.get("message")).get("content"))
            return {**event, "result": as_dict(blocks[0]).get("text") if blocks else ""}
    return {}


def diagnose(result: Json, notices: list[Json], stderr: str) -> Evidence:
    """The evidence in a failed result."""
    names = ("api_error", "api_error_type", "subtype", "terminal_reason", "stop_reason")
    codes = [as_text(result.get(name)) for name in names]
    status = as_status(result.get("api_error_status"))
    headers, hint = {}, None
    limit = next((as_dict(e["rate_limit_info"]) for e in notices if "rate_limit_info" in e), {})
    # A plain 429 is also "rejected", but has no reset; overage is rejected and carries on.
    spent = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
    if spent and isinstance(limit.get("resetsAt"), int) and (status == 429 or not result):
        hint = "quota_exhausted"
        headers["resets-at"] = str(limit["resetsAt"])
    errors = "\n".join(map(as_text, as_list(result.get("errors"))[:_CLOSING_EVENTS]))
    text = tail(as_text(result.get("result")))
    return Evidence(
        is_error=True,
        status=status,
        codes=codes,
        hint=hint,
        headers=headers,
        message=head(errors),
        stderr="" if status or result.get("terminal_reason") == "api_error" else stderr,
        result=text if result.get("is_error", True) else "",
    )
