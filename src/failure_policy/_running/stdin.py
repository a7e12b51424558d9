"""A command's input: the same for every attempt, and either whole or an error."""

from __future__ import annotations

import errno
import threading
from contextlib import suppress
from typing import IO


class Input:
    """A file that is read only as fast as a command takes it, since it may never end."""

    def __init__(self, source: IO[bytes]) -> None:
        self.error: OSError | MemoryError | None = None
        self._source = source
        self._chunks: list[bytes] = []
        self._lock = threading.Lock()

    def feed(self, pipe: IO[bytes], command_ended: threading.Event) -> None:
        """Write all of it to a command's unbuffered stdin, and close that."""
        with suppress(OSError), pipe:  # a command may close its stdin early
            position = 0
            while chunk := self._chunk(position):
                view = memoryview(chunk)
                while view:
                    view = view[pipe.write(view) :]
                position += 1
            if self.error:  # closing the pipe would tell the command that its input is complete
                command_ended.wait()

    def _chunk(self, position: int) -> bytes:
        if already_read := self._chunks[position : position + 1]:
            return already_read[0]
        with self._lock:  # an earlier attempt's feeder may still be waiting in `read`
            try:
                if position == len(self._chunks) and not self.error:
                    self._chunks.append(self._read())
            except (OSError, MemoryError) as error:
                self.error = error
                self._chunks.clear()  # no attempt can use them, and memory may have run out
            return b"" if self.error else self._chunks[position]

    def _read(self) -> bytes:
        chunk = self._source.read(65_536)
        if chunk is None:
            raise BlockingIOError(errno.EAGAIN, "it is in non-blocking mode")
        return chunk
