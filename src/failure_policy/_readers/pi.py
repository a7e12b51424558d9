"""pi. Its JSON mode exits 0 on every provider failure, so the last assistant message decides."""

from __future__ import annotations

from .._model.values import Evidence
from .envelope import Envelope
from .retries import EventRetries, Notice, Retries, seconds
from .streams import Json, Stream, as_dict, as_text, last_events, text_of
from .text import answered, only_stderr

_PROGRESS = ("message_update", "tool_execution_start")


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return None if answered(exit_code, stdout) else only_stderr(exit_code, stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    last = _last_message(stdout)
    if last.get("stopReason") in ("error", "aborted"):
        return Envelope(last.get("errorMessage")).evidence(
            codes=[as_text(last.get("rawStopReason"))]
        )
    if last.get("stopReason") in ("stop", "length") and not exit_code:
        return None
    return only_stderr(exit_code, stderr)


def answer(stdout: Stream) -> str:
    return text_of(_last_message(stdout).get("content"))


def retries() -> Retries:
    return EventRetries(b"auto_retry_start", _notice, lambda event: event.get("type") in _PROGRESS)


def _last_message(stdout: Stream) -> Json:
    ended = (e for e in last_events(stdout, '"message_end"') if e.get("type") == "message_end")
    messages = (as_dict(event.get("message")) for event in ended)
    return next((message for message in messages if message.get("role") == "assistant"), {})


def _notice(event: Json) -> Notice | None:
    if event.get("type") != "auto_retry_start":
        return None
    evidence = Envelope(event.get("errorMessage")).evidence()
    return Notice(evidence, delay=seconds(event.get("delayMs")))
