"""pi. Its JSON mode exits 0 on every provider failure, so the last assistant message decides."""

from __future__ import annotations

import json

from .._model.values import Evidence
from .envelope import Envelope
from .retries import EventRetries, Notice, Retries, seconds
from .streams import (
    Json,
    Stream,
    all_events,
    as_dict,
    as_list,
    as_text,
    final_event,
    first_event,
    last_event,
    last_events,
    text_of,
)
from .text import answered, only_stderr
from .usage import Receipt, total

_PROGRESS = ("message_update", "tool_execution_start")


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return None if answered(exit_code, stdout) else only_stderr(exit_code, stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    last = _last_message(stdout)
    if last.get("stopReason") in ("error", "aborted"):
        return Envelope(last.get("errorMessage")).evidence(
            codes=[as_text(last.get("rawStopReason"))]
        )
    if last.get("stopReason") == "length":
        return Evidence(hint="run_limit_reached")
    if (last.get("stopReason") == "stop" or _terminating_call(stdout, last)) and not exit_code:
        return None
    return only_stderr(exit_code, stderr)


def answer(stdout: Stream) -> str:
    last = _last_message(stdout)
    if arguments := _terminating_call(stdout, last).get("arguments"):
        return json.dumps(arguments, ensure_ascii=False)
    return text_of(last.get("content"))


def has_closed(stdout: Stream) -> bool:
    last = final_event(stdout)
    unfinished = last.get("willRetry") or last.get("aborted")
    return last.get("type") in ("agent_end", "agent_settled") and not unfinished


def receipt(stdout: Stream, stderr: Stream) -> Receipt:
    messages = (as_dict(e.get("message")) for e in all_events(stdout, "message_end", '"usage"'))
    used = (message.get("usage") for message in messages if message.get("role") == "assistant")
    return Receipt(
        total(used, "input", "output", "cost.total"),
        as_text(first_event(stdout, "session").get("id")) or None,
    )


def retries() -> Retries:
    return EventRetries(b"auto_retry_start", _notice, lambda event: event.get("type") in _PROGRESS)


def _last_message(stdout: Stream) -> Json:
    ended = (e for e in last_events(stdout, '"message_end"') if e.get("type") == "message_end")
    messages = (as_dict(event.get("message")) for event in ended)
    return next((message for message in messages if message.get("role") == "assistant"), {})


def _terminating_call(stdout: Stream, message: Json) -> Json:
    """The call in the last message whose tool ended the run: pi's way to give structured output."""
    if message.get("stopReason") != "toolUse":
        return {}
    ended = last_event(stdout, "tool_execution_end")
    if ended.get("isError") or as_dict(ended.get("result")).get("terminate") is not True:
        return {}
    blocks = map(as_dict, as_list(message.get("content")))
    calls = (block for block in blocks if block.get("type") == "toolCall")
    return next((call for call in calls if call.get("id") == ended.get("toolCallId")), {})


def _notice(event: Json) -> Notice | None:
    if event.get("type") != "auto_retry_start":
        return None
    evidence = Envelope(event.get("errorMessage")).evidence()
    return Notice(evidence, delay=seconds(event.get("delayMs")))
