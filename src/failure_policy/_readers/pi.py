"""pi. Its JSON mode exits 0 on every provider failure, so the last assistant message decides."""

from __future__ import annotations

from .._model.values import Evidence
from .envelope import Envelope
from .streams import Stream, as_dict, as_text, last_events
from .text import answered, only_stderr


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return None if answered(exit_code, stdout) else only_stderr(exit_code, stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    ended = (e for e in last_events(stdout, '"message_end"') if e.get("type") == "message_end")
    messages = (as_dict(event.get("message")) for event in ended)
    last = next((message for message in messages if message.get("role") == "assistant"), {})
    if last.get("stopReason") in ("error", "aborted"):
        return Envelope(last.get("errorMessage")).evidence(
            codes=[as_text(last.get("rawStopReason"))]
        )
    if last.get("stopReason") in ("stop", "length") and not exit_code:
        return None
    return only_stderr(exit_code, stderr)
