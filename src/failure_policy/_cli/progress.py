"""Show on a terminal how far a long log has been read."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO, TypeVar

T = TypeVar("T")

_EVERY = 10_000


def with_progress(lines: Iterable[T], file: IO[bytes]) -> Iterator[T]:
    """Pass the lines on. A short log, or a stderr that is no terminal, shows nothing."""
    if not sys.stderr.isatty():
        yield from lines
        return
    size = os.fstat(file.fileno()).st_size if file.seekable() else 0
    shown = ""
    try:
        for count, line in enumerate(lines, 1):
            if count % _EVERY == 0:
                shown = f"{count:,} attempts read" + (
                    f" ({file.tell() / size:.0%})" if size else ""
                )
                print(f"\r{shown}", end="", file=sys.stderr, flush=True)
            yield line
    finally:
        if shown:
            print(f"\r{' ' * len(shown)}\r", end="", file=sys.stderr, flush=True)
