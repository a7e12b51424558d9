"""Pick the reader for a tool and the format that the caller asked it for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from attrs import evolve, frozen

from .._model.kinds import unknown
from .._model.values import Evidence
from . import claude, codex, gemini, opencode, pi, text
from .retries import Retries
from .streams import Stream, decode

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


READERS: dict[str, dict[str, Reader]] = {
    "claude": {
        "text": Reader(text.agent),
        "json": Reader(claude.document, claude.document_answer),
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
    "copilot": {"text": Reader(text.agent)},
    "cursor": {"text": Reader(text.agent)},
    "kiro": {"text": Reader(text.agent)},
    "aider": {"text": Reader(text.agent)},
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
    """Read one run of an agent CLI, or of any other program as the tool ``"command"``.

    :param exit_code: As ``subprocess`` gives it. None means that the process never exited.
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
    evidence = _read(reader, exit_code, stdout or "", stderr or "", timed_out)
    if evidence is None:
        return Evidence(exit_code=exit_code)
    return evolve(evidence, exit_code=exit_code, origin="command" if tool == "command" else "agent")


def _read(
    reader: Reader, exit_code: int | None, stdout: Stream, stderr: Stream, timed_out: bool
) -> Evidence | None:
    if (timed_out or exit_code in _ENDED) and (notice := reader.retries().at_end(stdout, stderr)):
        return evolve(notice.evidence, timed_out=True)
    if timed_out or exit_code is None:
        return Evidence(is_error=exit_code is None, timed_out=timed_out)
    evidence = reader.failure(exit_code, stdout, stderr)
    return evidence and evolve(evidence, is_error=True)


def read_answer(tool: str, format: str, stdout: Stream) -> str:
    """The model's answer in a successful run, out of its envelope. Empty if there is none."""
    return find_reader(tool, format).answer(stdout)
