"""Codex. Its text mode echoes the prompt, the model and every tool's output on stderr."""

from __future__ import annotations

import re
from itertools import takewhile

from .._model.values import Evidence
from .envelope import Envelope
from .retries import EventRetries, Notice, Retries
from .streams import (
    CUT,
    Json,
    Stream,
    as_dict,
    as_text,
    blank,
    final_event,
    first_event,
    head,
    join_blocks,
    last_event,
    last_events,
    strip_escapes,
    tail,
)
from .text import answered, only_stderr
from .usage import Receipt, total

_ECHO = r"(?m)^(?:user|codex|exec|thinking)$"
_MODEL_ECHO = r"(?m)^(?:codex|exec|thinking)$"
_RETRY = r"(?s)Reconnecting\.\.\. ?(?:\d+/\d+ ?)?(?P<cause>.*)"
_NO_TOOL_CALL = ("reasoning", "todo_list", "error")
_TOOL_LOG = r"(?m)^\S+Z +(?:ERROR|WARN) \S*(?:mcp|tools|exec).*"


def transcript(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    if answered(exit_code, stdout):
        return Evidence(hint="no_verdict") if _ends_on_a_call(stdout, stderr) else None
    if blank(stderr):  # nothing ran, so stdout is no echo of a turn
        return only_stderr(exit_code, "", result=tail(stdout))
    log = re.sub(r"\ntokens used:?\s[\d,. ]+$", "", strip_escapes(tail(stderr)).rstrip())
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
            error = event.get("error")
            said = _evidence_in(as_dict(error)) or _last_error(stdout)
            return said or _evidence_in(error) or Evidence()
        if event.get("type") == "turn.completed" and not exit_code:
            return None
        if event.get("type") in ("turn.completed", "turn.started"):
            break
    last = next(last_events(stdout), {})
    message = as_text(last.get("message"))
    if last.get("type") == "error" and not message.startswith("Reconnecting"):
        return Envelope(message).evidence()
    return _own_log(exit_code, strip_escapes(tail(stderr)))


def answer(stdout: Stream) -> str:
    """The model's last messages, unless it called a tool after them."""
    texts: list[str] = []
    unmatched: list[object] = []  # calls that ended after those messages, and may have begun before
    gathering = True
    for event in last_events(stdout, '"item.'):
        item = as_dict(event.get("item"))
        type_, began = item.get("type", "agent_message"), event.get("type") == "item.started"
        if type_ == "agent_message":
            if gathering and event.get("type") == "item.completed" and item.get("text"):
                texts.append(as_text(item["text"]))
        elif type_ in _NO_TOOL_CALL:
            continue
        elif texts:
            gathering = False
            unmatched = [id_ for id_ in unmatched if not (began and id_ == item.get("id"))]
            if not unmatched:
                break
        elif began or not item.get("id"):
            return ""
        else:
            unmatched.append(item["id"])
    return "" if unmatched else join_blocks(reversed(texts))


def has_closed(stdout: Stream) -> bool:
    return final_event(stdout).get("type") in ("turn.completed", "turn.failed")


def events_receipt(stdout: Stream, stderr: Stream) -> Receipt:
    completed = last_event(stdout, "turn.completed")
    return Receipt(
        total([completed], "usage.input_tokens", "usage.output_tokens"),
        as_text(first_event(stdout, "thread.started").get("thread_id")) or None,
    )


def transcript_receipt(stdout: Stream, stderr: Stream) -> Receipt:
    header = re.split(_ECHO, strip_escapes(head(stderr)))[0]
    found = re.search(r"(?m)^session id: (\S+)$", header)
    return Receipt(session_id=found[1] if found else None)


def retries() -> Retries:
    return EventRetries(b"Reconnecting", _notice, _is_progress)


def _ends_on_a_call(stdout: Stream, stderr: Stream) -> bool:
    """Whether the log shows a command, and no message, after the words that stdout holds."""
    log, words = strip_escapes(tail(stderr)), strip_escapes(tail(stdout)).strip()
    _, found, rest = log.rpartition(f"\ncodex\n{words}\n")
    return bool(found) and rest.startswith("exec\n") and "\ncodex\n" not in rest


def _evidence_in(error: object) -> Evidence | None:
    envelope = Envelope(error)
    return envelope.evidence() if envelope.message or envelope.status or envelope.codes else None


def _last_error(stdout: Stream) -> Evidence | None:
    """The last error since the turn made progress, for a closing event that says nothing."""
    for event in takewhile(lambda event: not _is_progress(event), last_events(stdout)):
        if event.get("type") == "error" and (evidence := _evidence_in(event.get("message"))):
            return evidence
    return None


def _notice(event: Json) -> Notice | None:
    found = re.match(_RETRY, as_text(event.get("message")))
    if event.get("type") != "error" or not found:
        return None
    cause = found["cause"].removeprefix("(").removesuffix(")")
    return Notice(Envelope(cause).evidence(hint="transport"))


def _is_progress(event: Json) -> bool:
    type_ = as_text(event.get("type"))
    if type_.startswith("item."):
        return as_dict(event.get("item")).get("type") != "error"
    return type_ == "turn.completed"


def _own_log(exit_code: int, log: str) -> Evidence:
    return only_stderr(exit_code, re.sub(_TOOL_LOG, "", log))
