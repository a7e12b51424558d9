"""Let several accounts use one SQLite file.

While the file is open, SQLite keeps a log (``-wal``) and its index (``-shm``) beside it. Whoever
opens it first makes them, even to read, and an account that cannot write them is locked out.
"""

from __future__ import annotations

import os
import sqlite3
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_SHARED_LOCK = (510, 0x40000002)  # the length and start of what SQLite's own readers lock
# Closing a file ends all of a process's locks on it, so its threads take turns.
_one_reader = threading.Lock()

if sys.platform != "win32":
    import fcntl

    os.register_at_fork(
        before=_one_reader.acquire,
        after_in_parent=_one_reader.release,
        after_in_child=_one_reader.release,
    )


def may_only_read(path: str) -> bool:
    """Whether this account cannot write an existing file, or cannot make its log."""
    if sys.platform == "win32" or not os.path.exists(path):
        return False
    places = (path, os.path.dirname(os.path.realpath(path)))
    return not all(os.access(place, os.W_OK, effective_ids=True) for place in places)


def read_only(path: str, read: Callable[[sqlite3.Connection], T]) -> T:
    """Read the file, and make nothing beside it. The error says "locked" if a retry may work."""
    path = os.path.realpath(path)
    with _one_reader, open(path, "rb") as file:
        try:  # under this lock, no writer deletes the log
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, *_SHARED_LOCK)
        except (BlockingIOError, PermissionError):
            raise sqlite3.OperationalError("database is locked") from None
        had_log = _has_log(path)
        # With no log the file holds everything, and "immutable" stops SQLite from making one.
        options = "mode=ro&readonly_shm=1" if had_log else "immutable=1"
        uri = f"{Path(path).as_uri()}?{options}"
        with closing(sqlite3.connect(uri, uri=True, timeout=0)) as connection:
            try:
                return read(connection)
            except sqlite3.OperationalError as error:
                if "readonly" in str(error):  # a writer is rebuilding the index
                    raise sqlite3.OperationalError("database is locked") from None
                raise
            finally:
                if not had_log and _has_log(path):  # a writer came, so the read may be torn
                    raise sqlite3.OperationalError("database is locked")


def share_log(path: str) -> None:
    """SQLite gives the log the file's permissions, but not the group that they are meant for."""
    if sys.platform != "win32":
        for suffix in ("-wal", "-shm"):
            with suppress(OSError):  # it is absent or another's, or this account is no member
                log = os.path.realpath(path) + suffix
                os.chown(log, -1, os.stat(path).st_gid, follow_symlinks=False)


def _has_log(path: str) -> bool:
    try:
        return os.stat(f"{path}-wal").st_size > 0
    except FileNotFoundError:
        return False
