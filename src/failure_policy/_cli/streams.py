"""Standard streams that may be closed, full or non-blocking."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any


class Output(io.FileIO):
    """Remembers its first failed write and drops the rest, so that a command can finish."""

    error: OSError | None = None
    keep_going = True  # otherwise the first failed write also raises

    def write(self, data: Any, /) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
                if not self.keep_going:
                    raise
        return len(data)


@contextmanager
def standard_streams() -> Iterator[Output]:
    """Put an `Output` under sys.stdout and sys.stderr, and yield the one under sys.stdout."""
    for descriptor in (0, 1, 2):
        _prepare(descriptor)
    if sys.stdin is None:  # reading it is an error, not an empty input
        sys.stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)))
    stdout, stderr = Output(1, "w", closefd=False), Output(2, "w", closefd=False)
    with ExitStack() as stack:
        # A program that calls `main` with its own streams in place keeps them.
        if sys.stdout is sys.__stdout__:
            stack.enter_context(redirect_stdout(stack.enter_context(_text(stdout, sys.stdout))))
        if sys.stderr is sys.__stderr__:
            stack.enter_context(redirect_stderr(stack.enter_context(_text(stderr, sys.stderr))))
        try:
            yield stdout
        finally:
            stdout.keep_going = True


def same_file(descriptor: int, path: str) -> bool:
    opened = os.fstat(descriptor)
    # Windows gives every pipe and device the number 0.
    return opened.st_ino != 0 and os.path.exists(path) and os.path.samestat(opened, os.stat(path))


def _prepare(descriptor: int) -> None:
    try:
        os.fstat(descriptor)
    except OSError:  # closed: the next file to be opened, such as a store, would take its place
        os.open(os.devnull, os.O_WRONLY)
    with suppress(OSError, AttributeError):  # Node.js leaves its pipes non-blocking
        os.set_blocking(descriptor, True)


def _text(output: Output, original: Any) -> io.TextIOWrapper:
    return io.TextIOWrapper(
        io.BufferedWriter(output),
        encoding=original.encoding if original else "utf-8",
        errors="backslashreplace",
        line_buffering=bool(original and (original.line_buffering or original.write_through)),
    )
