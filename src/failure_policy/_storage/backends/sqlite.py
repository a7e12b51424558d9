"""The embedded default: one table in one file."""

from __future__ import annotations

import os
import sqlite3
import time
from functools import partial
from typing import Any

from ..._model.errors import StoreError
from ..protocol import ShippedStore, key_bytes, key_text, new_token
from .connection import Connection

_BUSY_SECONDS = 5
_TABLE = """
    CREATE TABLE IF NOT EXISTS failure_policy
    (key BLOB PRIMARY KEY, token TEXT NOT NULL, data BLOB NOT NULL)
"""


class SqliteStore(ShippedStore):
    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)
        self._connection = Connection(partial(_connect, self._path))

    def load(self, key: str) -> tuple[bytes, str] | None:
        rows, _ = self._execute(
            "SELECT data, token FROM failure_policy WHERE key = ?", key_bytes(key)
        )
        return rows[0] if rows else None

    def keys(self, prefix: str = "") -> list[str]:
        start = key_bytes(prefix)
        query = "SELECT key FROM failure_policy WHERE key >= ? AND key < ?"
        return sorted(key_text(key) for (key,) in self._execute(query, start, start + b"\xff")[0])

    def close(self) -> None:
        self._connection.close()

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        name = key_bytes(key)
        if data is None:
            done = self._execute(
                "DELETE FROM failure_policy WHERE key = ? AND token = ?", name, token
            )
        elif token is None:
            query = "INSERT OR IGNORE INTO failure_policy VALUES (?, ?, ?)"
            done = self._execute(query, name, new_token(), data)
        else:
            query = "UPDATE failure_policy SET token = ?, data = ? WHERE key = ? AND token = ?"
            done = self._execute(query, new_token(), data, name, token)
        return done[1] == 1

    def _execute(self, query: str, *values: object) -> tuple[list[Any], int]:
        try:
            with self._connection as connection:
                cursor = connection.execute(query, values)
                return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise StoreError(f"{self._path!r}: {error}") from None


def _connect(path: str) -> sqlite3.Connection:
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        connection = sqlite3.connect(
            path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute(_TABLE)
        except sqlite3.Error as error:
            connection.close()
            # The switch to WAL ignores the busy timeout when several processes open a new file.
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
        else:
            return connection
