"""The command after `--`: its attempts, and where their output goes."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from attrs import evolve

from .._decisions.exits import ExitStatus
from .._model.values import Failure
from .._running.call_errors import COULD_NOT_START, STREAM_FAILED, stream_failed
from .._running.process import Call, ProcessResult
from .printing import complain

_STREAMS = ("stderr", "stdout")


def says_pending(tool: str, exit_code: int | None) -> bool:
    """A plain command says so with the status that this library uses for it."""
    return tool == "command" and exit_code == ExitStatus.PENDING


class Command:
    """Runs once for each attempt, and remembers how the last one went.

    :param save: The path of a file for "stdout" or "stderr", which each attempt replaces.
    :param pass_on: Whether `pass_on` will be called. Untrusted output then waits in a temporary
        file, and is otherwise dropped.
    """

    def __init__(self, call: Call, *, save: Mapping[str, str], pass_on: bool) -> None:
        for path in save.values():
            _check_writable(Path(path))
        self._call, self._save = call, save
        self._spools: dict[str, IO[bytes]] = {}
        self._will_pass_on = pass_on
        self._last = ProcessResult(failure=None)
        self._line_is_open = False

    @property
    def exit_code(self) -> int | None:
        return self._last.exit_code

    @property
    def stdout(self) -> bytes:
        return self._last.stdout

    @property
    def stderr(self) -> bytes:
        return self._last.stderr

    @property
    def pending(self) -> bool:
        return self._call.trusted and says_pending(self._call.tool, self.exit_code)

    def attempt(self) -> Failure | None:
        self._last = ProcessResult(failure=None)
        try:
            with ExitStack() as stack:
                self._run(self._open_saves(stack))
        except OSError as error:
            failure = stream_failed(error, "save its output", self._call.policy)
            self._last = evolve(self._last, failure=failure, exit_code=None)
        return self._last.failure

    def _open_saves(self, stack: ExitStack) -> dict[str, IO[bytes]]:
        # Appending lets both streams share one file, and empties nothing yet.
        return {
            stream: stack.enter_context(Path(path).open("ab"))
            for stream, path in self._save.items()
        }

    def _run(self, files: dict[str, IO[bytes]]) -> None:
        if self._call.trusted:  # saved only afterwards, since the command may read the same file
            self._last = self._call.run()
            _empty(files)
            for stream, file in files.items():
                file.write(getattr(self._last, stream))
            return
        if self._will_pass_on:
            files = self._spools = {stream: TemporaryFile() for stream in _STREAMS}  # noqa: SIM115
        _empty(files)

        def write(stream: str, chunk: bytes) -> None:
            if stream in files:
                files[stream].write(chunk)
                files[stream].flush()

        self._last = self._call.run(write)

    def pass_on(self) -> None:
        """Write the last attempt's output to this process's own stdout and stderr."""
        for stream in _STREAMS:
            target = getattr(sys, stream).buffer
            spool = self._spools.pop(stream, None)
            # Only a spool that could not be written raises here, and that failed the attempt.
            with suppress(OSError), spool or io.BytesIO(getattr(self, stream)) as source:
                source.seek(0)
                while chunk := source.read(65_536):
                    target.write(chunk)
                    if stream == "stderr":
                        self._line_is_open = not chunk.endswith(b"\n")
            target.flush()
        failure = self._last.failure
        if failure and failure.rule in (COULD_NOT_START, STREAM_FAILED):  # nothing else says why
            self.say(failure.detail)

    def say(self, line: str) -> None:
        """Add a line of our own to stderr, after the output that was passed on."""
        if self._line_is_open:
            print(file=sys.stderr)
            self._line_is_open = False
        complain(line)


def _check_writable(path: Path) -> None:
    """Refuse a path that could not be written, without creating or changing anything."""
    if path.is_dir():
        raise ValueError(f"cannot save output to {path}: it is a folder")
    if not path.exists():
        if not (folder := path.resolve().parent).is_dir():
            raise ValueError(f"cannot save output to {path}: there is no folder {folder}")
        writable = os.access(folder, os.W_OK | os.X_OK)
    else:
        writable = os.access(path, os.W_OK)
    if not writable:
        raise ValueError(f"cannot save output to {path}: permission denied")


def _empty(files: Mapping[str, IO[bytes]]) -> None:
    for file in files.values():
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # a device or a pipe cannot be emptied
            file.truncate(0)
