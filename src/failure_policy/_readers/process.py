"""Pick the reader for a tool and the format that the caller asked it for."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from attrs import evolve, frozen

from .._model.kinds import unknown
from .._model.values import KILLED_EXITS, Evidence
from . import aider, claude, cline, codex, copilot, gemini, opencode, pi, qwen, text
from .gemini_retries import LogRetries
from .retries import Retries
from .streams import Stream, blank, decode
from .usage import Receipt

_ENDED_EARLY = (None, 124, *KILLED_EXITS)  # 124 is timeout(1)'s
_LAST_TURNS = 1_000_000  # characters

# How the JSON formats show a tool call, or more than one turn. Quoted text has its quotes escaped.
_TOOL_CALL = (
    r'"(?:tool_use|toolCall|command_execution|file_change|mcp_tool_call|tool\.execution_start)"'
    r'|"num_turns": ?(?:[2-9]|\d\d)'
)


@frozen
class Reader:
    """How to read one format of one tool.

    :param failure: Takes the exit code, stdout and stderr. None means that the run finished.
    :param answer: Takes the model's answer out of stdout.
    :param has_closed: Whether stdout ends with the tool's own closing event.
    :param receipt: Takes what the run used out of stdout and stderr.
    :param retries: Makes what follows the retry notices of one run.
    """

    failure: Callable[[int, Stream, Stream], Evidence | None]
    answer: Callable[[Stream], str] = decode
    has_closed: Callable[[Stream], bool] = lambda stdout: False
    receipt: Callable[[Stream, Stream], Receipt] = lambda stdout, stderr: Receipt()
    retries: Callable[[], Retries] = Retries


_TEXT = Reader(text.agent)
_CLAUDE_DOCUMENT = Reader(
    claude.document, claude.document_answer, claude.document_has_closed, claude.document_receipt
)
_CLAUDE_EVENTS = Reader(
    claude.events, claude.events_answer, claude.events_have_closed, claude.events_receipt
)

READERS: dict[str, dict[str, Reader]] = {
    "claude": {
        "text": _TEXT,
        "json": _CLAUDE_DOCUMENT,
        "stream-json": evolve(_CLAUDE_EVENTS, retries=claude.retries),
    },
    "codex": {
        "text": Reader(codex.transcript, receipt=codex.transcript_receipt),
        "stream-json": Reader(
            codex.events, codex.answer, codex.has_closed, codex.events_receipt, codex.retries
        ),
    },
    "gemini": {
        "text": Reader(gemini.prose, retries=LogRetries),
        "json": Reader(
            gemini.document,
            gemini.document_answer,
            gemini.document_has_closed,
            gemini.document_receipt,
            LogRetries,
        ),
        "stream-json": Reader(
            gemini.events,
            gemini.events_answer,
            gemini.events_have_closed,
            gemini.events_receipt,
            partial(LogRetries, events=True),
        ),
    },
    "opencode": {
        "text": Reader(opencode.transcript),
        "stream-json": Reader(
            opencode.events, opencode.answer, opencode.has_closed, opencode.receipt
        ),
    },
    "pi": {
        "text": Reader(pi.prose),
        "stream-json": Reader(pi.events, pi.answer, pi.has_closed, pi.receipt, pi.retries),
    },
    "aider": {"text": Reader(aider.transcript, aider.answer)},
    "cline": {
        "text": Reader(text.agent, cline.prose_answer),
        "stream-json": Reader(cline.events, cline.events_answer, cline.has_closed, cline.receipt),
    },
    "copilot": {
        "text": Reader(copilot.prose, copilot.prose_answer),
        "stream-json": Reader(
            copilot.events,
            copilot.events_answer,
            copilot.has_closed,
            copilot.receipt,
            copilot.retries,
        ),
    },
    "qwen": {
        "text": Reader(qwen.prose),
        "json": evolve(_CLAUDE_DOCUMENT, failure=qwen.document),
        "stream-json": evolve(_CLAUDE_EVENTS, failure=qwen.events, retries=qwen.retries),
    },
    "cursor": {"text": _TEXT, "json": _CLAUDE_DOCUMENT, "stream-json": _CLAUDE_EVENTS},
    "droid": {"text": _TEXT, "json": _CLAUDE_DOCUMENT},
    "kiro": {"text": _TEXT},
    "agent": {"text": _TEXT},
    "command": {"text": Reader(text.command)},
}


def format_names(tool: str) -> dict[str, str]:
    """Each name that a tool's formats go by, with the format's name in `READERS`."""
    if tool not in READERS:
        raise unknown("tool", tool, READERS)
    names = {name: name for name in READERS[tool]}
    if "stream-json" in names:
        names.setdefault("json", "stream-json")  # some tools call their JSON Lines mode "json"
    return names


def find_reader(tool: str, format: str) -> Reader:
    if not (name := format_names(tool).get(format)):
        raise unknown(f"{tool} format", format, READERS[tool])
    return READERS[tool][name]


def read_process(
    tool: str,
    *,
    exit_code: int | None,
    stdout: str | bytes | None = "",
    stderr: str | bytes | None = "",
    format: str = "text",
    timed_out: bool = False,
    trusted: bool = True,
) -> Evidence:
    """Read one run of an agent CLI, or of any other program.

    :param tool: ``"claude"``, ``"codex"``, ``"gemini"``, ``"opencode"``, ``"pi"``, ``"aider"``,
        ``"cline"``, ``"copilot"``, ``"qwen"``, ``"cursor"``, ``"droid"`` or ``"kiro"``;
        ``"agent"`` for any other agent CLI; ``"command"`` for any other program. An agent that
        gave no answer has failed, whatever its exit code. A command may succeed in silence.
        Output that ends with the tool's own closing event is judged by that event alone.
    :param exit_code: As ``subprocess`` gives it. None means that the process never exited.
    :param stdout: All that it wrote there.
    :param stderr: Likewise. Keep the two apart: the tool's own errors are told by their stream.
    :param format: The format that the tool was asked for: ``"text"``, ``"json"`` or
        ``"stream-json"``. It is never guessed, since a model can print a forged envelope.
    :param timed_out: The caller ended the run at a deadline. If the tool was then retrying a
        request, that request's error is the cause.
    :param trusted: Pass False wherever an item's own code ran. No text is then read or kept.
    :raises ValueError: For an unknown tool or format.
    """
    reader = find_reader(tool, format)
    if not trusted:
        return Evidence(is_error=exit_code is None, exit_code=exit_code, timed_out=timed_out)
    stdout, stderr = stdout or "", stderr or ""
    ended = timed_out or exit_code in _ENDED_EARLY
    closing = None
    if (exit_code != 0 or timed_out) and reader.has_closed(stdout):
        closing = _failure(reader, format, 0, stdout, stderr)
        if closing is None:  # whatever became of the process afterwards
            return Evidence()
    notice = reader.retries().at_end(stdout, stderr) if ended else None
    evidence: Evidence | None
    # A tool that is ended while it retries may close by saying only that it was cancelled.
    if notice and not (closing and closing.status):
        evidence, timed_out = notice.evidence, True
    elif closing and (ended or (exit_code or 0) < 0):
        evidence, exit_code, timed_out = closing, None, ended
    elif timed_out or exit_code is None:
        return Evidence(is_error=exit_code is None, exit_code=exit_code, timed_out=timed_out)
    else:
        evidence = _failure(reader, format, exit_code, stdout, stderr)
    if evidence is None:
        return Evidence(exit_code=exit_code)
    return evolve(
        evidence,
        is_error=True,
        exit_code=exit_code,
        timed_out=timed_out,
        origin="command" if tool == "command" else "agent",
    )


def _failure(
    reader: Reader, format: str, exit_code: int, stdout: Stream, stderr: Stream
) -> Evidence | None:
    """Why a run gave no finished answer, or None if it gave one."""
    evidence = reader.failure(exit_code, stdout, stderr)
    if format == "text" or exit_code:
        return evidence
    if evidence is None:
        if not blank(reader.answer(stdout)):
            return None
        # An empty answer is none, so the run is read as if it had printed nothing.
        evidence = reader.failure(exit_code, "", stderr) or Evidence()
    says_why = evidence.hint or evidence.message or evidence.result or evidence.status
    if not (says_why or evidence.codes) and _model_worked(reader, stdout):
        return evolve(evidence, hint="no_verdict")
    return evidence


def _model_worked(reader: Reader, stdout: Stream) -> bool:
    used = reader.receipt(stdout, "").usage.output_tokens
    return bool(used or re.search(_TOOL_CALL, decode(stdout[-_LAST_TURNS:])))
