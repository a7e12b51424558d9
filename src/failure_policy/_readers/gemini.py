"""Gemini CLI. A safety block exits 0, and the JSON modes exit with the HTTP status modulo 256."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile

from attrs import evolve

from .._model.values import Evidence
from .envelope import Envelope
from .retries import Lines, Notice, Retries, read_event, seconds
from .streams import (
    CUT,
    Json,
    Stream,
    as_dict,
    as_list,
    as_status,
    as_text,
    decode,
    head,
    last_event,
    last_events,
    parse,
    plain,
    tail,
)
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
_TOOL_FAILED = "Error executing tool "
_TOOL_ERROR = rf"(?ms)^{_TOOL_FAILED}.*?(?=^(?:Error when talking to|\[ERROR\] |\[API Error: )|\Z)"
# It stops the model with one of these, and reports a success.
_STOPPED = r"Loop detected\b.*|Maximum session turns exceeded.*"
_ATTEMPT = r"(?s)Attempt (\d{1,3}) failed(?: with (?:status )?(\d{3}))?"
_RETRYING = r"Retrying (?:with backoff|after (?:explicit delay of )?(\d{1,12})(?:\.\d+)? ?ms)\.\.\."
_LONGEST_NOTICE = 8000


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    log = plain(tail(stderr))
    # A failed tool call could print the warning too.
    if not log.startswith(CUT) and _TOOL_FAILED not in log:
        warnings = re.findall(r"(?m)^\[WARNING\] (.*)", log)
        if stopped := _stopped(warnings):
            return stopped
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
    """The model's last message, which comes in pieces."""
    last_first = last_events(stdout, most=len(stdout))
    pieces = takewhile(_from_model, dropwhile(lambda event: not _from_model(event), last_first))
    return "".join(reversed([as_text(piece.get("content")) for piece in pieces]))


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


def _from_model(event: Json) -> bool:
    return event.get("type") == "message" and event.get("role") != "user"


def _document(stdout: Stream) -> Json:
    # Start-up notices may precede the document.
    return as_dict(parse(stdout)) or _closing_document(decode(stdout))


def _from_stderr(exit_code: int, stderr: Stream) -> Evidence:
    log = plain(tail(stderr))
    if error := _closing_document(log).get("error"):
        return _from_error(exit_code, error)
    _, closed, message = f"\n{log}".rpartition(f"\n{_CLOSING}")
    if closed and "[object Object]" not in message:
        return _from_error(exit_code, message)
    evidence = only_stderr(exit_code, without_tool_errors(log))
    return evolve(evidence, codes=_FATAL_EXITS.get(exit_code, ()))


def _closing_document(text: str) -> dict[str, object]:
    starts = [match.end() - 1 for match in re.finditer(r"(?m)^(?:\[ERROR\] )?\{", text)]
    return as_dict(parse(text[starts[-1] :])) if starts else {}


def _from_error(exit_code: int, error: object) -> Evidence:
    envelope = Envelope(error)
    status = envelope.status or (exit_code + 256 if 144 <= exit_code <= 255 else None)
    codes = [_FATAL_EXITS[exit_code]] if exit_code in _FATAL_EXITS else []
    return envelope.evidence(status=status, codes=codes)


class LogRetries(Retries):
    """Notices on stderr, each of one or more lines. Only stream-json shows all progress."""

    def __init__(self, *, events: bool = False) -> None:
        self._events = events
        self._stdout, self._stderr = Lines(), Lines()
        self._unfinished = ""
        self._tool_wrote = False

    def feed(self, stdout: bytes, stderr: bytes) -> Iterator[None]:
        if not stdout and not stderr:
            yield
        for line in self._stderr.feed(stderr):
            self._read_log(plain(decode(line)))
            yield
        if stdout and not self._events:
            self.notice = None
            yield
        elif stdout:
            for line in self._stdout.feed(stdout, wanted=bool(self.notice)):
                event = read_event(line)
                if _from_model(event) or event.get("type") in ("tool_use", "tool_result"):
                    self.notice = None
                yield

    def _read_log(self, line: str) -> None:
        # Nothing marks where a tool's failure ends, so no later line is known to be the CLI's.
        if self._tool_wrote or _TOOL_FAILED in line:
            self._tool_wrote, self.notice = True, None
            return
        text = line if re.match(_ATTEMPT, line) else f"{self._unfinished}\n{line}"
        attempt, retrying = re.match(_ATTEMPT, text), re.search(_RETRYING, line)
        self._unfinished = text[:_LONGEST_NOTICE] if attempt and not retrying else ""
        if attempt and retrying:
            number, delay = int(attempt[1]), seconds(int(retrying[1] or 0))
            # Its backoff doubles from 5 s to 30 s, with up to 30% of jitter.
            wait = delay or 1.3 * min(5 * 2 ** (number - 1), 30)
            cause = re.sub(_RETRYING, "", text[attempt.end() :]).lstrip(":. ")
            self.notice = Notice(
                Envelope(cause).evidence(status=as_status(attempt[2])),
                delay=delay,
                first=number == 1,
                longest_wait=float("inf") if self._events else wait,
            )
