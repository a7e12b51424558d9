"""opencode. Its text mode echoes every tool's output on stderr."""

from __future__ import annotations

import re
from itertools import takewhile

from .._model.values import Evidence
from .envelope import Envelope
from .http import plan_window
from .streams import (
    CUT,
    Json,
    Stream,
    all_events,
    as_dict,
    as_text,
    final_event,
    join_blocks,
    last_event,
    last_events,
    strip_escapes,
    tail,
)
from .text import answered, only_stderr
from .usage import Receipt, total

_RED_ERROR = "\x1b[91m\x1b[1mError: "
_END_OF_ECHO = "\n\x1b[0m\n"
_REJECTED = "The user rejected permission"
# A call that needs a person's approval ends the run, with exit 0 and no answer.
_AUTO_REJECTED = r"(?m)^! +(permission requested: .*; auto-rejecting)"
_ENDS_REJECTED = rf"{_AUTO_REJECTED}(?:\n✗ .*|\nError: {_REJECTED}.*)*\Z"
_KIND_OF_REASON = {"content-filter": "safety_refusal", "length": "run_limit_reached"}
_NOT_THE_LAST_STEP = ("tool-calls", "error")


def transcript(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    raw = tail(stderr).replace("\r\n", "\n")
    log = strip_escapes(raw).strip()
    if not raw.endswith(_END_OF_ECHO) and (rejected := re.search(_ENDS_REJECTED, log)):
        return _denied(rejected)
    if answered(exit_code, stdout):
        return None
    if not log.startswith(CUT) and not re.search(r"(?m)^[$→←✱%⚙✗|] ", log):
        return only_stderr(exit_code, log)
    # Among echoes, the real error is the one that closes the log.
    if "\x1b" in raw:
        _, found, message = raw.rpartition(f"\n{_RED_ERROR}")
        closes = _END_OF_ECHO not in f"{message}\n"
    else:
        _, found, message = log.rpartition("\nError: ")
        closes = "\n" not in message and exit_code != 0
    return Envelope(strip_escapes(message)).evidence() if found and closes else Evidence()


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    closing = (
        e for e in last_events(stdout) if e.get("type") in ("error", "step_start", "step_finish")
    )
    last = next(closing, {})
    if kind := _KIND_OF_REASON.get(as_text(_part(last).get("reason"))):
        return Evidence(hint=kind)
    if _is_last_step(last) and not exit_code:
        return None
    if error := last_event(stdout, "error"):
        envelope = Envelope(error.get("error"))
        return envelope.evidence(hint=plan_window(envelope.status, envelope.headers))
    rejected = None if exit_code else re.search(_AUTO_REJECTED, strip_escapes(tail(stderr)))
    return _denied(rejected) if rejected else only_stderr(exit_code, stderr)


def answer(stdout: Stream) -> str:
    """The text of the last step. There is none if a tool call came last."""
    kinds = ("text", "tool_use", "step_start")
    last_first = (event for event in last_events(stdout) if event.get("type") in kinds)
    texts = takewhile(lambda event: event["type"] == "text", last_first)
    return join_blocks(reversed([as_text(_part(event).get("text")) for event in texts]))


def has_closed(stdout: Stream) -> bool:
    last = final_event(stdout)
    return last.get("type") == "error" or _is_last_step(last)


def receipt(stdout: Stream, stderr: Stream) -> Receipt:
    steps = all_events(stdout, "step_finish", '"part"')
    last_first = list(last_events(stdout))
    ids = (as_text(event.get("sessionID")) for event in last_first)
    denied = (as_text(part.get("tool")) for part in map(_part, last_first) if _was_rejected(part))
    return Receipt(
        total(map(_part, steps), "tokens.input", "tokens.output", "cost"),
        next(filter(None, ids), None),
        tuple(dict.fromkeys(filter(None, denied))),
    )


def _denied(notice: re.Match[str]) -> Evidence:
    return Evidence(hint="permission_denied", message=notice[1])


def _is_last_step(event: Json) -> bool:
    reason = _part(event).get("reason")
    return event.get("type") == "step_finish" and reason not in _NOT_THE_LAST_STEP


def _was_rejected(part: Json) -> bool:
    return as_text(as_dict(part.get("state")).get("error")).startswith(_REJECTED)


def _part(event: Json) -> Json:
    return as_dict(event.get("part"))
