"""Pick the reader for a tool and the format that the caller asked it for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from attrs import evolve, frozen

from .._model.kinds import unknown
from .._model.values import Evidence
from . import aider, claude, cline, codex, copilot, gemini, opencode, pi, qwen, text
from .retries import Retries
from .streams import Stream, blank, decode

# How deadlines end runs: timeout(1), then SIGKILL, SIGALRM and SIGTERM, direct or through a shell.
_ENDED = (None, 124, -9, -14, -15, 137, 142, 143)


@frozen
class Reader:
    """How to read one format of one tool.

    :param failure: Takes the exit code, stdout and stderr. None means that the run finished.
    :param answer: Takes the model's answer out of stdout.
    :param retries: Makes what follows the retry notices of one run.
    """

    failure: Callable[[int, Stream, Stream], Evidence | None]
    answer: Callable[[Stream], str] = decode
    retries: Callable[[], Retries] = Retries


_LIKE_CLAUDE = {
    "text": Reader(text.agent),
    "json": Reader(claude.document, claude.document_answer),
    "stream-json": Reader(claude.events, claude.events_answer),
}

READERS: dict[str, dict[str, Reader]] = {
    "claude": {
        **_LIKE_CLAUDE,
        "stream-json": Reader(claude.events, claude.events_answer, claude.retries),
    },
    "codex": {
        "text": Reader(codex.transcript),
        "stream-json": Reader(codex.events, codex.answer, codex.retries),
    },
    "gemini": {
        "text": Reader(gemini.prose, decode, gemini.LogRetries),
        "json": Reader(gemini.document, gemini.document_answer, gemini.LogRetries),
        "stream-json": Reader(
            gemini.events, gemini.events_answer, partial(gemini.LogRetries, events=True)
        ),
    },
    "opencode": {
        "text": Reader(opencode.transcript),
        "stream-json": Reader(opencode.events, opencode.answer),
    },
    "pi": {"text": Reader(pi.prose), "stream-json": Reader(pi.events, pi.answer, pi.retries)},
    "aider": {"text": Reader(aider.transcript, aider.answer)},
    "cline": {
        "text": Reader(text.agent, cline.prose_answer),
        "stream-json": Reader(cline.events, cline.events_answer),
    },
    "copilot": {
        "text": Reader(copilot.prose, copilot.prose_answer),
        "stream-json": Reader(copilot.events, copilot.events_answer, copilot.retries),
    },
    "qwen": {
        "text": Reader(qwen.prose),
        "json": Reader(qwen.document, claude.document_answer),
        "stream-json": Reader(qwen.events, claude.events_answer),
    },
    "cursor": _LIKE_CLAUDE,
    "droid": {"text": _LIKE_CLAUDE["text"], "json": _LIKE_CLAUDE["json"]},
    "kiro": {"text": Reader(text.agent)},
    "agent": {"text": Reader(text.agent)},
    "command": {"text": Reader(text.command)},
}


def find_reader(tool: str, format: str) -> Reader:
    if tool not in READERS:
        raise unknown("tool", tool, READERS)
    formats = READERS[tool]
    if format == "json" and format not in formats and "stream-json" in formats:
        format = "stream-json"  # these tools call their JSON Lines mode "json"
    if format not in formats:
        raise unknown(f"{tool} format", format, formats)
    return formats[format]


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
    if (timed_out or exit_code in _ENDED) and (notice := reader.retries().at_end(stdout, stderr)):
        evidence, timed_out = notice.evidence, True
    elif timed_out or exit_code is None:
        return Evidence(is_error=exit_code is None, exit_code=exit_code, timed_out=timed_out)
    elif failure := reader.failure(exit_code, stdout, stderr):
        evidence = failure
    elif format != "text" and blank(reader.answer(stdout)):
        # An empty answer is none, so the run is read as if it had printed nothing.
        evidence = reader.failure(exit_code, "", stderr) or Evidence()
    else:
        return Evidence(exit_code=exit_code)
    return evolve(
        evidence,
        is_error=True,
        exit_code=exit_code,
        timed_out=timed_out,
        origin="command" if tool == "command" else "agent",
    )


def read_answer(tool: str, format: str, stdout: Stream) -> str:
    """The model's answer in a successful run, out of its envelope. Empty if there is none."""
    return find_reader(tool, format).answer(stdout)
