"""Pick the reader for a tool and the format that the caller asked it for."""

from __future__ import annotations

from collections.abc import Callable

from attrs import evolve

from .._model.kinds import unknown
from .._model.values import Evidence
from . import claude, codex, gemini, opencode, pi, text
from .streams import Stream

# A reader returns None for a run that finished with an answer, whatever the exit code.
Reader = Callable[[int, Stream, Stream], "Evidence | None"]

READERS: dict[str, dict[str, Reader]] = {
    "claude": {"text": text.agent, "json": claude.document, "stream-json": claude.events},
    "codex": {"text": codex.transcript, "stream-json": codex.events},
    "gemini": {"text": gemini.prose, "json": gemini.document, "stream-json": gemini.events},
    "opencode": {"text": opencode.transcript, "stream-json": opencode.events},
    "pi": {"text": pi.prose, "stream-json": pi.events},
    "copilot": {"text": text.agent},
    "cursor": {"text": text.agent},
    "kiro": {"text": text.agent},
    "aider": {"text": text.agent},
    "command": {"text": text.command},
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
    :param timed_out: The caller ended the run at a deadline.
    :param trusted: Pass False wherever an item's own code ran. No text is then read or kept.
    :raises ValueError: For an unknown tool or format.
    """
    reader = find_reader(tool, format)
    if exit_code is None or timed_out or not trusted:
        return Evidence(is_error=exit_code is None, exit_code=exit_code, timed_out=timed_out)
    evidence = reader(exit_code, stdout or "", stderr or "")
    if evidence is None:
        return Evidence(exit_code=exit_code)
    return evolve(evidence, is_error=True, exit_code=exit_code)
