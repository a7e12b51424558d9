"""Codex. Its text mode echoes the prompt, the model and every tool's output on stderr."""

from __future__ import annotations

import re

from .._model.values import Evidence
from .envelope import Envelope
from .streams import CUT, Stream, as_text, blank, last_events, plain, tail
from .text import answered, only_stderr

_ECHO = r"(?m)^(?:user|codex|exec|thinking)$"
_MODEL_ECHO = r"(?m)^(?:codex|exec|thinking)$"
_TOOL_LOG = r"(?m)^\S+Z +(?:ERROR|WARN) \S*(?:mcp|tools|exec).*"


def transcript(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    if answered(exit_code, stdout):
        return None
    if blank(stderr):  # nothing ran, so stdout is no echo of a turn
        return only_stderr(exit_code, "", result=tail(stdout))
    log = re.sub(r"\ntokens used:?\s[\d,. ]+$", "", plain(tail(stderr)).rstrip())
    cut = log.startswith(CUT)
    if not cut and not re.search(_ECHO, log):
        return _own_log(exit_code, log)
    # Among echoes, the real error is the one that closes the log, printed twice.
    *earlier, last = (block.strip() for block in re.split(r"(?m)^(?:ERROR|Error): ", log))
    twice = len(earlier) > 1 and earlier[-1] == last
    before_any_turn = earlier and "\n" not in last and not cut and not re.search(_MODEL_ECHO, log)
    return Envelope(last).evidence() if twice or before_any_turn else Evidence()


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    for event in last_events(stdout, '"turn.'):
        if event.get("type") == "turn.failed":
            return Envelope(event.get("error")).evidence()
        if event.get("type") == "turn.completed" and not exit_code:
            return None
        if event.get("type") in ("turn.completed", "turn.started"):
            break
    last = next(last_events(stdout), {})
    message = as_text(last.get("message"))
    if last.get("type") == "error" and not message.startswith("Reconnecting"):
        return Envelope(message).evidence()
    return _own_log(exit_code, plain(tail(stderr)))


def _own_log(exit_code: int, log: str) -> Evidence:
    return only_stderr(exit_code, re.sub(_TOOL_LOG, "", log))
