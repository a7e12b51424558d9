"""Claude Code's JSON modes, whose shape other CLIs share.

`subtype` says "success" on API failures, so `is_error` decides.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from .._model.values import Evidence
from .claude_answer import answer_of
from .retries import EventRetries, Notice, Retries, seconds
from .streams import (
    Json,
    Stream,
    as_dict,
    as_list,
    as_status,
    as_text,
    final_event,
    first_event,
    head,
    last_events,
    parse,
    tail,
    text_of,
)
from .text import only_stderr
from .usage import Receipt, total

_CLOSING_EVENTS = 8
_MOST_ERROR_LINES = 6
# A run that ends for one of these reasons has the CLI's own message as its result.
_REQUEST_FAILED = ("api_error", "prompt_too_long", "image_error", "blocking_limit")
_KIND_OF_STOP = {
    "refusal": "safety_refusal",
    "max_tokens": "run_limit_reached",
    "model_context_window_exceeded": "request_too_large",
}
_RETRIED_WITHOUT_STATUS = {"overloaded": "overloaded", "rate_limit": "rate_limited"}


def document(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return _read(exit_code, in_document(stdout), stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return _read(exit_code, last_events(stdout), stderr)


def document_answer(stdout: Stream) -> str:
    last_first = iter(in_document(stdout))
    return answer_of(last_result(last_first), last_first)


def events_answer(stdout: Stream) -> str:
    return answer_of(last_result(last_events(stdout)), last_events(stdout, '"message"'))


def document_has_closed(stdout: Stream) -> bool:
    return _closes(next(iter(_whole_document(stdout) or [final_event(stdout)])))


def events_have_closed(stdout: Stream) -> bool:
    return _closes(final_event(stdout))


def document_receipt(stdout: Stream, stderr: Stream) -> Receipt:
    return _receipt(list(in_document(stdout)))


def events_receipt(stdout: Stream, stderr: Stream) -> Receipt:
    return _receipt([*last_events(stdout), first_event(stdout, "system")])


def retries() -> Retries:
    return EventRetries(b"api_retry", _notice, is_progress)


def in_document(stdout: Stream) -> Iterable[Json]:
    """The events of the json format, last first."""
    return _whole_document(stdout) or last_events(stdout)  # a warning may precede the document


def last_result(last_first: Iterable[Json]) -> Json:
    return next(filter(_is_result, last_first), {})


def finished(result: Json) -> bool:
    return _has_ending(result) and not _failed(result) and result.get("num_turns") != 0


def _whole_document(stdout: Stream) -> list[Json]:
    value = parse(stdout)
    if isinstance(value, dict):
        return [{"type": "result", **value}]
    return [as_dict(event) for event in reversed(as_list(value))]  # --verbose


def _is_result(event: Json) -> bool:
    # The Agent SDK's ResultMessage has no type.
    return event.get("type") == "result" or ("type" not in event and "num_turns" in event)


def _has_ending(result: Json) -> bool:
    return "result" in result or result.get("subtype") == "success" or _failed(result)


def _closes(event: Json) -> bool:
    return _is_result(event) and _has_ending(event) and not event.get("queued_turn_count")


def _receipt(last_first: list[Json]) -> Receipt:
    result = last_result(last_first)
    ids = (as_text(event.get("session_id")) for event in last_first)
    denials = map(as_dict, as_list(result.get("permission_denials")))
    denied = (as_text(denial.get("tool_name")) for denial in denials)
    return Receipt(
        total([result], "usage.input_tokens", "usage.output_tokens", "total_cost_usd"),
        next(filter(None, ids), None),
        tuple(dict.fromkeys(filter(None, denied))),
    )


def _notice(event: Json) -> Notice | None:
    if (event.get("type"), event.get("subtype")) != ("system", "api_retry"):
        return None
    status, error = as_status(event.get("error_status")), as_text(event.get("error"))
    hint, headers = None, {}
    if limit := as_dict(event.get("usage_limit")):
        hint, headers = "quota_exhausted", {"resets-at": str(limit.get("resets_at"))}
    elif event.get("no_response"):
        hint = "timed_out"
    elif not status:  # `error` is coarser than the status. With neither, no response came.
        hint = _RETRIED_WITHOUT_STATUS.get(error, "transport")
    evidence = Evidence(
        is_error=True, status=status, hint=hint, headers=headers, message=head(error)
    )
    return Notice(evidence, delay=seconds(event.get("retry_delay_ms")))


def is_progress(event: Json) -> bool:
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
        or as_text(result.get("stop_reason")) in _KIND_OF_STOP
        or result.get("terminal_reason") in ("aborted_streaming", "aborted_tools")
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


def _tool_wrote(text: str, result: Json, notices: list[Json]) -> bool:
    """Whether the envelope shows that a result's text is the CLI's own error."""
    messages = (as_dict(e.get("message")) for e in notices if e.get("type") == "assistant")
    shown = (
        as_status(result.get("api_error_status"))
        or result.get("api_error")
        or result.get("terminal_reason") in _REQUEST_FAILED
        or (result.get("is_error") and as_dict(result.get("usage")).get("output_tokens") == 0)
        or any(text_of(message.get("content")) == text for message in messages)
    )
    is_short = text.strip().count("\n") < _MOST_ERROR_LINES
    return bool(shown and is_short and result.get("is_error", True))


def _diagnose(result: Json, notices: list[Json], stderr: str) -> Evidence:
    """The evidence in a failed result."""
    status = as_status(result.get("api_error_status"))
    errors = [*as_list(result.get("errors"))[:_CLOSING_EVENTS], result.get("error")]
    text = tail(as_text(result.get("result")))
    codes = [result.get(name) for name in ("api_error", "api_error_type", "startup_failure_reason")]
    if not status and not text:  # the error of its closing message is coarser than either
        codes += [event.get("error") for event in notices if event.get("type") == "assistant"]
    codes += [result.get(name) for name in ("subtype", "terminal_reason", "stop_reason")]
    if _tool_wrote(text, result, notices):
        errors, text = [*errors, text], ""
    # Beside an error, the reason for stopping may be that of an earlier request.
    hint = None if status else _KIND_OF_STOP.get(as_text(result.get("stop_reason")))
    headers = {}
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
