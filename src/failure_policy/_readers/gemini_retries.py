"""Gemini CLI's retry notices, which it logs on stderr in every format."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .envelope import Envelope
from .gemini import TOOL_FAILED, from_model
from .retries import Lines, Notice, Retries, read_event, seconds
from .streams import as_status, decode, strip_escapes

_ATTEMPT = r"(?s)Attempt (\d{1,3}) failed(?: with (?:status )?(\d{3}))?"
_RETRYING = r"Retrying (?:with backoff|after (?:explicit delay of )?(\d{1,12})(?:\.\d+)? ?ms)\.\.\."
_LONGEST_NOTICE = 8000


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
            self._read_log(strip_escapes(decode(line)))
            yield
        if stdout and not self._events:
            self.notice = None
            yield
        elif stdout:
            for line in self._stdout.feed(stdout, wanted=bool(self.notice)):
                event = read_event(line)
                if from_model(event) or event.get("type") in ("tool_use", "tool_result"):
                    self.notice = None
                yield

    def _read_log(self, line: str) -> None:
        # Nothing marks where a tool's failure ends, so no later line is known to be the CLI's.
        if self._tool_wrote or TOOL_FAILED in line:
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
