"""Cline. An aborted run exits 0, so its `run_result` decides."""

from __future__ import annotations

import re

from .._model.values import Evidence
from .envelope import Envelope
from .streams import (
    Stream,
    as_dict,
    as_text,
    decode,
    final_event,
    last_event,
    last_events,
    strip_escapes,
)
from .text import only_stderr
from .usage import Receipt, total

# The model may finish by calling a tool, whose receipt then holds the answer.
_SUBMITTED = r"\ASubmission recorded(?: \(\w+\))?: "
_OWN_LIMITS = ("max_iterations", "mistake_limit")


def prose_answer(stdout: Stream) -> str:
    log = strip_escapes(decode(stdout))
    return log.rpartition("\n[submit_and_exit] ")[0].strip() or log


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    reason = last_event(stdout, "run_result").get("finishReason")
    if reason == "completed" and not exit_code:
        return None
    if reason in _OWN_LIMITS:
        return Evidence(hint="run_limit_reached")
    if aborted := last_event(stdout, "run_aborted"):
        hint = "timed_out" if aborted.get("reason") == "timeout" else None
        return Envelope(aborted.get("message")).evidence(hint=hint)
    if reason == "error":  # the result's own text may be the model's
        for event in last_events(stdout, '"error"'):
            inner = as_dict(event.get("event"))
            if inner.get("type") == "error" and not inner.get("recoverable"):
                return Envelope(inner.get("error")).evidence()
    return only_stderr(exit_code, stderr)


def events_answer(stdout: Stream) -> str:
    return re.sub(_SUBMITTED, "", as_text(last_event(stdout, "run_result").get("text")))


def has_closed(stdout: Stream) -> bool:
    return final_event(stdout).get("type") == "run_result"


def receipt(stdout: Stream, stderr: Stream) -> Receipt:
    result = last_event(stdout, "run_result")
    used = result.get("aggregateUsage") or result.get("usage")  # the first counts its subagents
    return Receipt(total([used], "inputTokens", "outputTokens", "totalCost"))
