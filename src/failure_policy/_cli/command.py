"""The command after `--`: its attempts, and where their output goes."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from .._model.values import Failure
from .._running.call_errors import COULD_NOT_START, STREAM_FAILED, stream_failed
from .._running.process import CommandSpec, ProcessResult, RunningCommand
from .printing import complain
from .streams import same_file

_OWN_STREAMS = (1, 2)


class Command:
    """Runs once for each attempt, and remembers how the last one went.

    :param save: The path of a file for "stdout" or "stderr", which each attempt replaces.
    :param pass_on: Whether `pass_on` will be called. Untrusted output then waits in a temporary
        file, and is otherwise dropped.
    """

    def __init__(self, call: CommandSpec, *, save: Mapping[str, str], pass_on: bool) -> None:
        for path in save.values():
            _check_writable(Path(path))
        self._call, self._save = call, save
        self.tool = call.tool
        self._will_pass_on = pass_on
        self._output: Mapping[str, IO[bytes]] = {}
        self._failure: Failure | None = None
        self._line_is_open = False

    def attempt(self) -> ProcessResult:
        finish = self._finish_trusted if self._call.trusted else self._finish_untrusted
        try:
            with ExitStack() as stack:
                files = {
                    stream: stack.enter_context(_open(path)) for stream, path in self._save.items()
                }
                result = finish(RunningCommand(self._call), files)
        except (OSError, MemoryError) as error:
            failure = stream_failed(error, "save its output", self._call.policy)
            result = ProcessResult(failure=failure, tool=self.tool, trusted=self._call.trusted)
        self._failure = result.failure
        return result

    def _finish_trusted(self, run: RunningCommand, files: Mapping[str, IO[bytes]]) -> ProcessResult:
        self._output = run.kept
        result = run.finish()
        _empty(files)  # only now, since the command may read the same file
        for stream, file in files.items():
            file.write(getattr(result, stream))
        return result

    def _finish_untrusted(
        self, run: RunningCommand, files: Mapping[str, IO[bytes]]
    ) -> ProcessResult:
        if self._will_pass_on:
            files = self._output = {stream: TemporaryFile() for stream in run.kept}  # noqa: SIM115
        _empty(files)

        def write(stream: str, chunk: bytes) -> None:
            if stream in files:
                files[stream].write(chunk)
                files[stream].flush()

        return run.finish(write)

    def pass_on(self) -> None:
        """Write the last attempt's output to this process's own stdout and stderr."""
        for stream, file in sorted(self._output.items()):  # stderr first
            target = getattr(sys, stream).buffer
            # This raises only if the disk or memory ran out, and that failed the attempt.
            with suppress(OSError, ValueError), file:
                file.seek(0)
                while chunk := file.read(65_536):
                    target.write(chunk)
                    if stream == "stderr":
                        self._line_is_open = not chunk.endswith(b"\n")
            target.flush()
        failure = self._failure
        if failure and failure.rule in (COULD_NOT_START, STREAM_FAILED):  # nothing else says why
            self.say(failure.detail)

    def say(self, line: str) -> None:
        """Add a line of our own to stderr, after the output that was passed on."""
        if self._line_is_open:
            print(file=sys.stderr)
            self._line_is_open = False
        complain(line)


def is_kept(path: str | None) -> bool:
    """Whether output that is saved there can be read back, unlike that sent to a pipe or device."""
    if not path or any(same_file(descriptor, path) for descriptor in _OWN_STREAMS):
        return False
    return os.path.isfile(path) or not os.path.exists(path)


def replace_contents(path: str, data: bytes) -> None:
    """Write a file as an attempt's output is saved."""
    _check_writable(Path(path))
    with _open(path) as file:
        _empty({path: file})
        file.write(data)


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


def _open(path: str) -> IO[bytes]:
    """Appending lets both streams share one file, and empties nothing yet."""
    for descriptor in _OWN_STREAMS:  # /dev/stderr may be a log that holds earlier lines
        if same_file(descriptor, path):
            return os.fdopen(descriptor, "wb", closefd=False)
    return Path(path).open("ab")


def _empty(files: Mapping[str, IO[bytes]]) -> None:
    """Empty the ordinary files among them."""
    for file in files.values():
        if file.fileno() not in _OWN_STREAMS and stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            file.truncate(0)
