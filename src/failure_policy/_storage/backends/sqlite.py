"""The embedded default: one table in one file."""

from __future__ import annotations

import os
import random
import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ..._model.errors import StoreError
from ..protocol import key_bytes, key_text, new_token
from ..shipped import ShippedStore
from . import LOCK_SECONDS
from .connection import Connection
from .sqlite_accounts import may_only_read, read_only, share_log

T = TypeVar("T")

_FIND_TABLE = "SELECT 1 FROM sqlite_master WHERE name = 'failure_policy'"
# Keys stay BLOBs, since an earlier release would take a row with a text key for an absent one.
# The view shows them as text to an operator. Its triggers change the token, so that a worker
# that loaded a record before a repair cannot write over the repair.
_SET_UP = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA fullfsync = ON",  # on macOS, a plain fsync leaves the data in the drive's cache
    """CREATE TABLE IF NOT EXISTS failure_policy
    (key BLOB PRIMARY KEY, token TEXT NOT NULL, data BLOB NOT NULL)""",
    """CREATE VIEW IF NOT EXISTS failure_policy_records AS
    -- Find and repair records here. The table's keys are BLOBs, which never equal text.
    SELECT CAST(key AS TEXT) AS key, CAST(data AS TEXT) AS data FROM failure_policy""",
    """CREATE TRIGGER IF NOT EXISTS failure_policy_insert
    INSTEAD OF INSERT ON failure_policy_records BEGIN
        INSERT INTO failure_policy
        VALUES (CAST(new.key AS BLOB), hex(randomblob(12)), CAST(new.data AS BLOB));
    END""",
    """CREATE TRIGGER IF NOT EXISTS failure_policy_update
    INSTEAD OF UPDATE ON failure_policy_records BEGIN
        UPDATE failure_policy SET
        key = CAST(new.key AS BLOB), token = hex(randomblob(12)), data = CAST(new.data AS BLOB)
        WHERE key = CAST(old.key AS BLOB);
    END""",
    """CREATE TRIGGER IF NOT EXISTS failure_policy_delete
    INSTEAD OF DELETE ON failure_policy_records BEGIN
        DELETE FROM failure_policy WHERE key = CAST(old.key AS BLOB);
    END""",
)


class SqliteStore(ShippedStore):
    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)
        self._connection = Connection(partial(_connect, self._path))

    def load(self, key: str) -> tuple[bytes, str] | None:
        # A repair by hand may have left text in the data column.
        query = "SELECT CAST(data AS BLOB), token FROM failure_policy WHERE key = ?"
        rows = self._read(query, key_bytes(key))
        return rows[0] if rows else None

    def keys(self, prefix: str = "") -> list[str]:
        start = key_bytes(prefix)
        query = "SELECT key FROM failure_policy WHERE key >= ? AND key < ?"
        return sorted(key_text(key) for (key,) in self._read(query, start, start + b"\xff"))

    def close(self) -> None:
        self._connection.close()

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        values: tuple[object, ...]
        if data is None:
            query = "DELETE FROM failure_policy WHERE key = ? AND token = ?"
            values = (key_bytes(key), token)
        elif token is None:
            query = "INSERT OR IGNORE INTO failure_policy VALUES (?, ?, ?)"
            values = (key_bytes(key), new_token(), data)
        else:
            query = "UPDATE failure_policy SET token = ?, data = ? WHERE key = ? AND token = ?"
            values = (new_token(), data, key_bytes(key), token)
        return self._run(lambda database: database.write(query, values)) == 1

    def _read(self, query: str, *values: object) -> list[Any]:
        if not self._connection.is_open and self._is_absent():  # connecting would create it
            return []
        return self._run(lambda database: database.read(query, values))

    def _is_absent(self) -> bool:
        try:
            os.stat(self._path)
        except FileNotFoundError:
            if os.path.isdir(os.path.dirname(self._path)):
                return True
            raise StoreError(f"{self._path!r}: its folder does not exist") from None
        except OSError as error:
            raise StoreError(str(error)) from None
        return False

    def _run(self, request: Callable[[_Database | _ReadOnlyDatabase], T]) -> T:
        try:
            with self._connection as database:
                return _when_unlocked(partial(request, database))
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self._path!r}: {error}") from None


def _connect(path: str) -> _Database | _ReadOnlyDatabase:
    return _ReadOnlyDatabase(path) if may_only_read(path) else _Database(path)


class _Database:
    """A connection that changes nothing in the file until its first write."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._sqlite = sqlite3.connect(
            path, timeout=0, isolation_level=None, check_same_thread=False
        )
        self._has_table = self._is_set_up = False

    def read(self, query: str, values: tuple[object, ...]) -> list[Any]:
        if not self._has_table:
            self._has_table = _has_table(self._sqlite)
            share_log(self._path)
        return self._sqlite.execute(query, values).fetchall() if self._has_table else []

    def write(self, query: str, values: tuple[object, ...]) -> int:
        if not self._is_set_up:
            for statement in _SET_UP:
                self._sqlite.execute(statement)
            share_log(self._path)
            self._is_set_up = True
        return self._sqlite.execute(query, values).rowcount

    def close(self) -> None:
        self._sqlite.close()


class _ReadOnlyDatabase:
    """For an account that may not write, such as a monitor's. It holds nothing between reads."""

    def __init__(self, path: str) -> None:
        self._path = path

    def read(self, query: str, values: tuple[object, ...]) -> list[Any]:
        def rows(connection: sqlite3.Connection) -> list[Any]:
            return connection.execute(query, values).fetchall() if _has_table(connection) else []

        return read_only(self._path, rows)

    def write(self, query: str, values: tuple[object, ...]) -> int:
        raise PermissionError("this account may not write both the file and its folder")

    def close(self) -> None:
        pass


def _has_table(connection: sqlite3.Connection) -> bool:
    # The error "no such table" proves nothing: a locked file can cause it too.
    return bool(connection.execute(_FIND_TABLE).fetchall())


def _when_unlocked(request: Callable[[], T]) -> T:
    """Ask at a steady rate until the file's lock is free.

    SQLite's own wait asks ever more rarely, so newcomers keep passing whoever has waited
    longest. It also does not cover the switch to WAL.
    """
    give_up = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            return request()
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() >= give_up:
                raise
        time.sleep(random.uniform(0, 0.02))
