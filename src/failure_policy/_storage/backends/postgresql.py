"""PostgreSQL: one table, shared by every namespace."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress
from datetime import datetime
from functools import partial
from hashlib import sha256
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..._model.errors import StoreError
from ..protocol import SERVER_SECONDS, ShippedStore, key_bytes, key_text, new_token
from .connection import Connection

# Rows are found by a digest, since an index cannot hold a very long key.
_SET_UP = f"""
    SET statement_timeout = '{SERVER_SECONDS}s';
    DO $$ BEGIN IF to_regclass('failure_policy') IS NULL THEN
        PERFORM pg_advisory_xact_lock(hashtext('failure_policy'));
        CREATE TABLE IF NOT EXISTS failure_policy (
            namespace text, digest bytea, key bytea NOT NULL,
            token text NOT NULL, data bytea NOT NULL,
            PRIMARY KEY (namespace, digest));
    END IF; END $$
"""
_ROW = "namespace = %s AND digest = %s"


class PostgresStore(ShippedStore):
    def __init__(self, url: str, namespace: str) -> None:
        try:
            conninfo_to_dict(url)
        except psycopg.Error:
            raise ValueError("not a PostgreSQL URL; percent-encode any password") from None
        self._namespace = namespace
        self._connection = Connection(partial(_connect, url))

    def load(self, key: str) -> tuple[bytes, str] | None:
        rows = self._execute(
            f"SELECT data, token FROM failure_policy WHERE {_ROW}", *self._row(key)
        )
        return rows[0] if rows else None

    def keys(self, prefix: str = "") -> list[str]:
        query = "SELECT key FROM failure_policy WHERE namespace = %s AND key >= %s AND key < %s"
        start = key_bytes(prefix)
        rows = self._execute(query, self._namespace, start, start + b"\xff")
        return sorted(key_text(key) for (key,) in rows)

    def now(self) -> datetime:
        now: datetime = self._execute("SELECT clock_timestamp()")[0][0]
        return now

    def close(self) -> None:
        self._connection.close()

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        values: tuple[object, ...]
        if data is None:
            query = f"DELETE FROM failure_policy WHERE {_ROW} AND token = %s"
            values = (*self._row(key), token)
        elif token is None:
            query = "INSERT INTO failure_policy VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"
            values = (*self._row(key), key_bytes(key), new_token(), data)
        else:
            query = f"UPDATE failure_policy SET token = %s, data = %s WHERE {_ROW} AND token = %s"
            values = (new_token(), data, *self._row(key), token)
        return bool(self._execute(f"{query} RETURNING 1", *values))

    def _row(self, key: str) -> tuple[str, bytes]:
        return self._namespace, sha256(key_bytes(key)).digest()

    def _execute(self, query: str, *values: object) -> list[Any]:
        try:
            with self._connection as connection:
                return _bounded(connection, query, values).fetchall()
        except psycopg.Error as error:
            # The driver's words can quote a password that was mistaken for a host.
            raise StoreError(f"PostgreSQL: {type(error).__name__}") from None


def _connect(url: str) -> psycopg.Connection[Any]:
    # Without an encoding, text in a SQL_ASCII database would come back as bytes.
    connection = psycopg.connect(
        url, autocommit=True, connect_timeout=SERVER_SECONDS, client_encoding="utf8"
    )
    try:
        _bounded(connection, _SET_UP, None)
    except BaseException:
        connection.close()
        raise
    return connection


def _bounded(
    connection: psycopg.Connection[Any], query: str, values: tuple[object, ...] | None
) -> psycopg.Cursor[Any]:
    """A frozen server enforces no timeout of its own, so cut the line from this side."""
    with socket.socket(fileno=socket.dup(connection.fileno())) as line:
        timer = threading.Timer(SERVER_SECONDS + 0.5, _cut, [line])
        timer.start()
        try:
            return connection.execute(query, values)
        finally:
            timer.cancel()


def _cut(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
