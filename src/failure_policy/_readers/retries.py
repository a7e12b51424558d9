"""Follow a CLI's own retry notices, and its progress, through output that comes in chunks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from attrs import frozen

from .._model.values import Evidence
from .streams import Json, Stream, as_dict, decode, parse, strip_escapes

_LONGEST_LINE = 65_536  # the rest of a longer line is dropped


@frozen
class Notice:
    """A CLI's report that a request failed and that it will try again.

    :param delay: The seconds that it says it will wait first.
    :param first: It says that the request before this one went through.
    :param longest_wait: The most seconds before it has tried again. Given only where the format
        does not show progress, since a later silence may then be work.
    """

    evidence: Evidence
    delay: float = 0
    first: bool = False
    longest_wait: float = float("inf")


class Lines:
    """Join chunks into lines, in bounded memory."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, chunk: bytes, *, wanted: bool = True, marker: bytes = b"") -> list[bytes]:
        """The lines that the chunk ends, if they are wanted or one of them holds the marker."""
        text = self._unfinished + chunk
        end = text.rfind(b"\n")
        self._unfinished = text[end + 1 : end + 1 + _LONGEST_LINE]
        if end < 0 or not (wanted or (marker and marker in text)):
            return []
        return [line[:_LONGEST_LINE] for line in text[:end].split(b"\n")]


class Retries:
    """The state of one run. This base class serves the formats that show no notices."""

    notice: Notice | None = None  # the last one, until the tool makes progress

    def feed(self, stdout: bytes, stderr: bytes) -> Iterator[None]:
        """Update `notice`, and pause wherever it may be acted on: never inside a line."""
        return iter(())

    def at_end(self, stdout: Stream, stderr: Stream) -> Notice | None:
        """The notice that a run was ended on.

        The order of the two streams is lost, so progress on stdout answers any notice on stderr.
        """
        for chunk in _chunks(stderr):
            list(self.feed(b"", chunk))
        for chunk in _chunks(stdout):
            list(self.feed(chunk, b""))
        return self.notice


class EventRetries(Retries):
    """Notices among JSON Lines events. Only lines near a notice are parsed."""

    def __init__(
        self,
        marker: bytes,
        read_notice: Callable[[Json], Notice | None],
        is_progress: Callable[[Json], bool],
    ) -> None:
        self._marker, self._read_notice, self._is_progress = marker, read_notice, is_progress
        self._lines = Lines()

    def feed(self, stdout: bytes, stderr: bytes) -> Iterator[None]:
        if not stdout:
            yield
            return
        for line in self._lines.feed(stdout, wanted=bool(self.notice), marker=self._marker):
            if self.notice or self._marker in line:
                event = read_event(line)
                if notice := self._read_notice(event):
                    self.notice = notice
                elif self._is_progress(event):
                    self.notice = None
                yield


def read_event(line: bytes) -> Json:
    """The event on a line. Of one that was too long to keep, only its type."""
    if event := as_dict(parse(strip_escapes(decode(line)))):
        return event
    opening = re.match(rb'\{"type": ?"([\w.]+)"', line)
    return {"type": opening[1].decode()} if opening else {}


def seconds(milliseconds: object) -> float:
    """A stated delay, or 0 for anything that is no number of milliseconds."""
    if isinstance(milliseconds, (int, float)) and 0 < milliseconds < 1e12:
        return milliseconds / 1000
    return 0


def _chunks(stream: Stream) -> Iterator[bytes]:
    for start in range(0, len(stream), _LONGEST_LINE):
        chunk = stream[start : start + _LONGEST_LINE]
        yield chunk.encode(errors="replace") if isinstance(chunk, str) else chunk
