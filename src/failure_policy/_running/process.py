"""Run a command once for each attempt: the same stdin every time, and no process left behind."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import tzinfo
from tempfile import TemporaryFile
from typing import IO

from attrs import define, field

from .._classify.stages import classify
from .._decisions.exits import ExitStatus
from .._model.policy import Policy
from .._model.values import Failure
from .._readers.process import read_process
from .._storage.clock import utc_now
from .calls import failure_from

_GRACE_SECONDS = 2


def says_pending(tool: str, exit_code: int | None) -> bool:
    """A plain command says so with the status that this library uses for it."""
    return tool == "command" and exit_code == ExitStatus.PENDING


class Input:
    """A file descriptor, read only as fast as a command takes it, since it may never end."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._chunks: list[bytes] = []
        self._lock = threading.Lock()

    def feed(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            position = 0
            while chunk := self._chunk(position):
                view = memoryview(chunk)
                while view:
                    view = view[pipe.write(view) :]
                position += 1

    def _chunk(self, position: int) -> bytes:
        if position == len(self._chunks):
            with self._lock:  # an earlier attempt's feeder may still be waiting in `read`
                if position == len(self._chunks):
                    source = self._descriptor
                    self._chunks.append(b"" if os.isatty(source) else os.read(source, 65_536))
        return self._chunks[position]


@define
class Command:
    """An argument list, how to read its output, and the output of its last attempt."""

    arguments: Sequence[str] = field(repr=False)
    tool: str
    format: str
    policy: Policy
    timeout: float | None
    trusted: bool
    zone: tzinfo | None
    _stdin: Input = field(repr=False)
    exit_code: int | None = None
    stdout: bytes = field(default=b"", repr=False)
    stderr: bytes = field(default=b"", repr=False)

    @property
    def pending(self) -> bool:
        return self.trusted and says_pending(self.tool, self.exit_code)

    def attempt(self) -> Failure | None:
        self.exit_code, self.stdout, self.stderr = None, b"", b""
        try:
            self._run()
        except OSError as error:
            failure = failure_from(error, self.policy, utc_now())
            return Failure(
                failure.kind, rule=failure.rule, detail=f"{self.arguments[0]}: {error.strerror}"
            )
        evidence = read_process(
            self.tool,
            exit_code=self.exit_code,
            stdout=self.stdout,
            stderr=self.stderr,
            format=self.format,
            timed_out=self.exit_code is None,
            trusted=self.trusted,
        )
        return classify(evidence, now=utc_now(), zone=self.zone, policy=self.policy)

    def _run(self) -> None:
        # Files, not pipes: a grandchild that keeps a pipe open would hang the read.
        with TemporaryFile() as stdout, TemporaryFile() as stderr:
            process = None
            try:
                with _signals_deferred():  # until there is a process to end
                    process = subprocess.Popen(
                        self.arguments,
                        bufsize=0,
                        stdin=subprocess.PIPE,
                        stdout=stdout,
                        stderr=stderr,
                        start_new_session=True,
                    )
                threading.Thread(target=self._stdin.feed, args=[process.stdin], daemon=True).start()
                with suppress(subprocess.TimeoutExpired):
                    self.exit_code = process.wait(self.timeout)
            finally:
                if process and self.exit_code is None:
                    _end_group(process)
            stdout.seek(0)
            stderr.seek(0)
            self.stdout, self.stderr = stdout.read(), stderr.read()


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Handle SIGINT and SIGTERM only afterwards. A signal mask would be inherited by the child."""
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _end_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE_SECONDS)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
