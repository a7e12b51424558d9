"""Qwen Code. Its JSON modes have Claude Code's shape, and its log is like Gemini CLI's."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._model.values import Evidence
from . import claude
from .envelope import Envelope
from .gemini import without_tool_errors
from .retries import EventRetries, Notice, Retries, seconds
from .streams import Json, Stream, as_dict, as_text, last_events, strip_escapes, tail
from .text import agent, answered, only_stderr

# The advice that may follow the bracket is the same for a rate limit and a spent quota.
_API_ERROR = r"(?ms)^\[API Error: (.*?)\]$"


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    if answered(exit_code, stdout):
        return None
    log = _own_log(stderr)
    return _api_error(log) or agent(exit_code, stdout, log)


def document(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return _read(exit_code, claude.in_document(stdout), stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return _read(exit_code, last_events(stdout), stderr)


def retries() -> Retries:
    return EventRetries(b'"retry"', _notice, claude.is_progress)


def _notice(event: Json) -> Notice | None:
    if (event.get("type"), event.get("subtype")) != ("system", "retry"):
        return None
    evidence = Evidence(is_error=True, message="A request failed, and qwen does not say why.")
    return Notice(evidence, delay=seconds(as_dict(event.get("data")).get("delayMs")))


def _read(exit_code: int, last_first: Iterable[Json], stderr: Stream) -> Evidence | None:
    result = claude.last_result(last_first)
    if error := result.get("error"):
        envelope = Envelope(error)
        message = tail(as_text(as_dict(error).get("message")))
        return _api_error(message) or envelope.evidence(codes=[as_text(result.get("subtype"))])
    usage = as_dict(result.get("usage"))
    # Older releases report an API error as a success. With no tokens used, no model wrote it.
    no_tokens = usage.get("input_tokens") == usage.get("output_tokens") == 0
    if no_tokens and (evidence := _api_error(tail(as_text(result.get("result"))))):
        return evidence
    if claude.finished(result) and not exit_code:
        return None
    return only_stderr(exit_code, _own_log(stderr))


def _own_log(stderr: Stream) -> str:
    return without_tool_errors(strip_escapes(tail(stderr)))


def _api_error(text: str) -> Evidence | None:
    errors = re.findall(_API_ERROR, text)
    return Envelope(f"API Error: {errors[-1]}").evidence() if errors else None
