"""Claude Code's JSON modes, whose shape other CLIs share.

`subtype` says "success" on API failures, so `is_error` decides.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from itertools import islice

from .._model.values import Evidence
from .retries import EventRetries, Notice, Retries, seconds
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
_RETRIED_WITHOUT_STATUS = {"overloaded": "overloaded", "rate_limit": "rate_limited"}


def document(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return _read(exit_code, in_document(stdout), stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return _read(exit_code, last_events(stdout), stderr)


def document_answer(stdout: Stream) -> str:
    return _answer(in_document(stdout))


def events_answer(stdout: Stream) -> str:
    return _answer(last_events(stdout))


def retries() -> Retries:
    return EventRetries(b"api_retry", _notice, _is_progress)


def in_document(stdout: Stream) -> Iterable[Json]:
    """The events of the json format, last first."""
    value = parse(stdout)
    if isinstance(value, dict):
        return [{"type": "result", **value}]
    if isinstance(value, list):  # --verbose
        return map(as_dict, reversed(value))
    return last_events(stdout)  # a warning may precede the document


def last_result(last_first: Iterable[Json]) -> Json:
    return next(filter(_is_result, last_first), {})


def finished(result: Json) -> bool:
    succeeded = "result" in result or result.get("subtype") == "success"
    return succeeded and not _failed(result) and result.get("num_turns") != 0


def _is_result(event: Json) -> bool:
    # The Agent SDK's ResultMessage has no type.
    return event.get("type") == "result" or ("type" not in event and "num_turns" in event)


def _answer(last_first: Iterable[Json]) -> str:
    result = last_result(last_first)
    if result.get("structured_output") is not None:  # --json-schema
        return json.dumps(result["structured_output"], ensure_ascii=False)
    return as_text(result.get("result"))


def _notice(event: Json) -> Notice | None:
    if (event.get("type"), event.get("subtype")) != ("system", "api_retry"):
        return None
    status, error = as_status(event.get("error_status")), as_text(event.get("error"))
    # `error` is coarser than the status. With neither, no response came.
    hint = None if status else _RETRIED_WITHOUT_STATUS.get(error, "transport")
    evidence = Evidence(is_error=True, status=status, hint=hint, message=head(error))
    return Notice(evidence, delay=seconds(event.get("retry_delay_ms")))


def _is_progress(event: Json) -> bool:
    return (
        event.get("type") in ("user", "stream_event", "tool_progress")
        or event.get("subtype") in ("thinking_tokens", "compact_boundary")
        or _from_model(event)
    )


def _read(exit_code: int, last_first: Iterable[Json], stderr: Stream) -> Evidence | None:
    result: Json = {}
    notices: list[Json] = []  # what the CLI itself said after the model's last turn
    for event in islice(last_first, 200):
        if _is_result(event) and not result:
            result = event
            if not _failed(result):
                return (
                    None if finished(result) and not exit_code else only_stderr(exit_code, stderr)
                )
        elif event.get("type") in ("user", "result") or _from_model(event):
            break
        elif len(notices) < _CLOSING_EVENTS:
            notices.append(event)
    return _diagnose(result or _unfinished(notices), notices, tail(stderr))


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


def _diagnose(result: Json, notices: list[Json], stderr: str) -> Evidence:
    """The evidence in a failed result."""
    status = as_status(result.get("api_error_status"))
    errors = [*as_list(result.get("errors"))[:_CLOSING_EVENTS], result.get("error")]
    text = tail(as_text(result.get("result")))
    codes = [result.get(name) for name in ("api_error", "api_error_type", "startup_failure_reason")]
    if not status and not text:  # the error of its closing message is coarser than either
        codes += [event.get("error") for event in notices if event.get("type") == "assistant"]
    codes += [result.get(name) for name in ("subtype", "terminal_reason", "stop_reason")]
    headers, hint = {}, None
    limit = next((as_dict(e["rate_limit_info"]) for e in notices if "rate_limit_info" in e), {})
    # A plain 429 is also "rejected", but has no reset; overage is rejected and carries on.
    spent = limit.get("status") == "rejected" and not limit.get("isUsingOverage")
    if spent and isinstance(limit.get("resetsAt"), int) and (status == 429 or not result):
        hint = "quota_exhausted"
        headers["resets-at"] = str(limit["resetsAt"])
    return Evidence(
        is_error=True,
        status=status,
        codes=map(as_text, codes),
        hint=hint,
        headers=headers,
        message=head("\n".join(filter(None, map(as_text, errors)))),
        stderr="" if status or result.get("terminal_reason") == "api_error" else stderr,
        result=text if result.get("is_error", True) else "",
    )
