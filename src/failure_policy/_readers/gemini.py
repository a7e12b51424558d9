"""Gemini CLI. A safety block exits 0, and the JSON modes exit with the HTTP status modulo 256."""

from __future__ import annotations

import re
from itertools import takewhile

from attrs import evolve

from .._model.values import Evidence
from .envelope import Envelope
from .streams import (
    CUT,
    Json,
    Stream,
    as_dict,
    as_list,
    as_text,
    decode,
    final_event,
    first_event,
    head,
    last_event,
    last_events,
    parse,
    strip_escapes,
    tail,
)
from .text import answered, only_stderr
from .usage import Receipt, total

_CLOSING = "An unexpected critical error occurred:"
_NO_LOGIN = 41  # whatever went wrong on the way, such as a browser that did not open
_FATAL_EXITS = {
    42: "FatalInputError",
    44: "FatalSandboxError",
    52: "FatalConfigError",
    53: "FatalTurnLimitedError",
    55: "FatalUntrustedWorkspaceError",
}
# A tool's failure may quote anything, over any number of lines.
TOOL_FAILED = "Error executing tool "
_TOOL_ERROR = rf"(?ms)^{TOOL_FAILED}.*?(?=^(?:Error when talking to|\[ERROR\] |\[API Error: )|\Z)"
# It stops the model with one of these, and reports a success.
_STOPPED = r"Loop detected\b.*|Maximum session turns exceeded.*"
# The last request gave no answer. It exits 0, with what the model said earlier on stdout.
_UNANSWERED = (
    r"(?m)^\[ERROR\] ((?:(?:The model|Model) (?:response|returned|stream)|Invalid stream)\b.*)"
)


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    log = strip_escapes(tail(stderr))
    # A failed tool call could print these lines too.
    if not log.startswith(CUT) and TOOL_FAILED not in log:
        if stopped := _stopped(re.findall(r"(?m)^\[WARNING\] (.*)", log)):
            return stopped
        if unanswered := re.search(_UNANSWERED, log):
            return _from_error(exit_code, unanswered[1])
    return None if answered(exit_code, stdout) else _from_stderr(exit_code, stderr)


def document(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    value = _document(stdout)
    if value.get("error"):
        return _from_error(exit_code, value["error"])
    if "response" in value and not exit_code:
        warnings = as_list(value.get("warnings"))
        return _stopped(warnings) or (
            None if value["response"] else _prompt_dropped(value, warnings)
        )
    return _from_stderr(exit_code, stderr)


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    result, message = last_event(stdout, "result"), last_event(stdout, "error").get("message")
    if result.get("status") == "success" and not exit_code:
        return _stopped([message]) or (
            None if events_answer(stdout) else _prompt_dropped(result, message)
        )
    if result.get("status") == "error":
        return _from_error(exit_code, result.get("error") or message)
    return _from_stderr(exit_code, stderr)


def document_answer(stdout: Stream) -> str:
    return as_text(_document(stdout).get("response"))


def events_answer(stdout: Stream) -> str:
    """The model's last message, which comes in pieces. There is none if a tool call came last."""
    last_first = last_events(stdout, most=len(stdout))
    turns = (event for event in last_first if event.get("type") not in ("result", "error"))
    pieces = [as_text(piece.get("content")) for piece in takewhile(from_model, turns)]
    return "".join(reversed(pieces))


def document_has_closed(stdout: Stream) -> bool:
    return not _document(stdout).keys().isdisjoint(("response", "error"))


def events_have_closed(stdout: Stream) -> bool:
    last = final_event(stdout)
    return last.get("type") == "result" and last.get("status") in ("success", "error")


def document_receipt(stdout: Stream, stderr: Stream) -> Receipt:
    value = _document(stdout) or _closing_document(strip_escapes(tail(stderr)))
    models = as_dict(as_dict(value.get("stats")).get("models")).values()
    return Receipt(
        total(models, "tokens.prompt", "tokens.candidates"),
        as_text(value.get("session_id")) or None,
    )


def events_receipt(stdout: Stream, stderr: Stream) -> Receipt:
    return Receipt(
        total([last_event(stdout, "result")], "stats.input_tokens", "stats.output_tokens"),
        as_text(first_event(stdout, "init").get("session_id")) or None,
    )


def without_tool_errors(log: str) -> str:
    return re.sub(_TOOL_ERROR, "", log)


def _stopped(warnings: list[object]) -> Evidence | None:
    for warning in map(as_text, warnings):
        if found := re.match(_STOPPED, warning):
            return Evidence(hint="run_limit_reached", message=head(found[0]))
    return None


def _prompt_dropped(result: Json, warned: object) -> Evidence | None:
    """A prompt that would overflow the model's window is dropped without a word."""
    called_no_model = as_dict(result.get("stats")).get("models") == {}
    return Evidence(hint="request_too_large") if called_no_model and not warned else None


def from_model(event: Json) -> bool:
    return event.get("type") == "message" and event.get("role") != "user"


def _document(stdout: Stream) -> Json:
    # Start-up notices may precede the document.
    return as_dict(parse(stdout)) or _closing_document(decode(stdout))


def _from_stderr(exit_code: int, stderr: Stream) -> Evidence:
    log = strip_escapes(tail(stderr))
    if error := _closing_document(log).get("error"):
        return _from_error(exit_code, error)
    _, closed, message = f"\n{log}".rpartition(f"\n{_CLOSING}")
    if closed and "[object Object]" not in message:
        return _from_error(exit_code, message)
    evidence = only_stderr(exit_code, without_tool_errors(log))
    return _with_exit_code(evidence, exit_code)


def _closing_document(text: str) -> dict[str, object]:
    starts = [match.end() - 1 for match in re.finditer(r"(?m)^(?:\[ERROR\] )?\{", text)]
    return as_dict(parse(text[starts[-1] :])) if starts else {}


def _from_error(exit_code: int, error: object) -> Evidence:
    envelope = Envelope(error)
    status = envelope.status or (exit_code + 256 if 144 <= exit_code <= 255 else None)
    return _with_exit_code(envelope.evidence(status=status), exit_code)


def _with_exit_code(evidence: Evidence, exit_code: int) -> Evidence:
    if exit_code == _NO_LOGIN:
        return evolve(evidence, hint="not_authenticated")
    return evolve(evidence, codes=(*evidence.codes, _FATAL_EXITS.get(exit_code)))
