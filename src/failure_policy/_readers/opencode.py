"""opencode. Its text mode echoes every tool's output on stderr."""

from __future__ import annotations

import re

from .._model.values import Evidence
from .envelope import Envelope
from .http import plan_window
from .streams import CUT, Stream, as_dict, as_text, last_event, last_events, plain, tail
from .text import answered, only_stderr

_RED_ERROR = "\x1b[91m\x1b[1mError: "
_END_OF_ECHO = "\n\x1b[0m\n"


def transcript(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    if answered(exit_code, stdout):
        return None
    raw = tail(stderr).replace("\r\n", "\n")
    log = plain(raw).strip()
    if not log.startswith(CUT) and not re.search(r"(?m)^[$→←✱%⚙✗|] ", log):
        return only_stderr(exit_code, log)
    # Among echoes, the real error is the one that closes the log.
    if "\x1b" in raw:
        _, found, message = raw.rpartition(f"\n{_RED_ERROR}")
        closes = _END_OF_ECHO not in f"{message}\n"
    else:
        _, found, message = log.rpartition("\nError: ")
        closes = "\n" not in message and exit_code != 0
    return Envelope(plain(message)).evidence() if found and closes else Evidence()


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    closing = (
        e for e in last_events(stdout) if e.get("type") in ("error", "step_start", "step_finish")
    )
    last = next(closing, {})
    reason = as_dict(last.get("part")).get("reason")
    if reason == "content-filter":
        return Evidence(hint="safety_refusal")
    if (
        last.get("type") == "step_finish"
        and reason not in ("tool-calls", "error")
        and not exit_code
    ):
        return None
    if error := last_event(stdout, "error"):
        envelope = Envelope(error.get("error"))
        return envelope.evidence(hint=plan_window(envelope.status, envelope.headers))
    return only_stderr(exit_code, stderr)


def answer(stdout: Stream) -> str:
    return as_text(as_dict(last_event(stdout, "text").get("part")).get("text"))
