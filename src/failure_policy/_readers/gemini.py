"""Gemini CLI. A safety block exits 0, and the JSON modes exit with the HTTP status modulo 256."""

from __future__ import annotations

import re

from attrs import evolve

from .._model.values import Evidence
from .envelope import Envelope
from .streams import Stream, as_dict, last_event, parse, plain, tail
from .text import answered, only_stderr

_CLOSING = "An unexpected critical error occurred:"
_FATAL_EXITS = {
    41: "FatalAuthenticationError",
    42: "FatalInputError",
    44: "FatalSandboxError",
    52: "FatalConfigError",
    53: "FatalTurnLimitedError",
    55: "FatalUntrustedWorkspaceError",
}
# A tool's failure may quote anything, over any number of lines.
_TOOL_ERROR = r"(?ms)^Error executing tool .*?(?=^(?:Error when talking to|\[ERROR\] )|\Z)"


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return None if answered(exit_code, stdout) else _from_stderr(exit_code, stderr)


def document(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    # Start-up notices may precede the document.
    value = as_dict(parse(stdout)) or _closing_document(tail(stdout))
    if value.get("error"):
        return _from_error(exit_code, value["error"])
    if "response" in value and not exit_code:
        return None
    return _from_stderr(exit_code, stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    result = last_event(stdout, "result")
    if result.get("status") == "success" and not exit_code:
        return None
    if result.get("status") == "error":
        error = result.get("error") or last_event(stdout, "error").get("message")
        return _from_error(exit_code, error)
    return _from_stderr(exit_code, stderr)


def _from_stderr(exit_code: int, stderr: Stream) -> Evidence:
    log = plain(tail(stderr))
    if error := _closing_document(log).get("error"):
        return _from_error(exit_code, error)
    _, closed, message = f"\n{log}".rpartition(f"\n{_CLOSING}")
    if closed and "[object Object]" not in message:
        return _from_error(exit_code, message)
    evidence = only_stderr(exit_code, re.sub(_TOOL_ERROR, "", log))
    return evolve(evidence, codes=_FATAL_EXITS.get(exit_code, ()))


def _closing_document(text: str) -> dict[str, object]:
    starts = [match.end() - 1 for match in re.finditer(r"(?m)^(?:\[ERROR\] )?\{", text)]
    return as_dict(parse(text[starts[-1] :])) if starts else {}


def _from_error(exit_code: int, error: object) -> Evidence:
    envelope = Envelope(error)
    status = envelope.status or (exit_code + 256 if 144 <= exit_code <= 255 else None)
    codes = [_FATAL_EXITS[exit_code]] if exit_code in _FATAL_EXITS else []
    return envelope.evidence(status=status, codes=codes)
