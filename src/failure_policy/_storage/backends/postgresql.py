"""PostgreSQL: one table, shared by every namespace."""

from __future__ import annotations

import socket
import threading
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from hashlib import sha256
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import UndefinedTable

from ..._model.errors import StoreError
from ..protocol import SERVER_SECONDS, key_bytes, key_text, new_token
from ..shipped import ShippedStore
from .connection import Connection

# A request is one message, which the server runs as one transaction, and these settings end with
# it. A pooler such as PgBouncer lends the same session to other applications in between.
_SETTINGS = f"""
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = '{SERVER_SECONDS}s';
"""
# Rows are found by a digest, since an index cannot hold a very long key.
_CREATE_TABLE = """
    SELECT pg_advisory_xact_lock(hashtext('failure_policy'));
    CREATE TABLE IF NOT EXISTS failure_policy (
        namespace text, digest bytea, key bytea NOT NULL,
        token text NOT NULL, data bytea NOT NULL,
        PRIMARY KEY (namespace, digest));
"""
_ROW = "namespace = %s AND digest = %s"


class PostgresStore(ShippedStore):
    def __init__(self, url: str, namespace: str) -> None:
        try:
            options = {"connect_timeout": SERVER_SECONDS, **conninfo_to_dict(url)}
        except (psycopg.Error, ValueError):
            raise ValueError(
                "not a PostgreSQL URL: check its options, and percent-encode any password"
            ) from None
        self._namespace = namespace
        self._connection = Connection(partial(_connect, options))

    def load(self, key: str) -> tuple[bytes, str] | None:
        query = f"SELECT data, token FROM failure_policy WHERE {_ROW}"
        rows = self._execute(query, *self._row(key))
        return rows[0] if rows else None

    def keys(self, prefix: str = "") -> list[str]:
        query = "SELECT key FROM failure_policy WHERE namespace = %s AND key >= %s AND key < %s"
        start = key_bytes(prefix)
        rows = self._execute(query, self._namespace, start, start + b"\xff")
        return sorted(key_text(key) for (key,) in rows)

    def now(self) -> datetime:
        # As a number, since a timestamp's text depends on the server's DateStyle.
        [(seconds,)] = self._execute("SELECT extract(epoch FROM clock_timestamp())")
        return datetime.fromtimestamp(float(seconds), timezone.utc)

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
        return bool(self._execute(f"{query} RETURNING 1", *values, create_table=token is None))

    def _row(self, key: str) -> tuple[str, bytes]:
        return self._namespace, sha256(key_bytes(key)).digest()

    def _execute(self, query: str, *values: object, create_table: bool = False) -> list[Any]:
        try:
            with self._connection as connection:
                try:
                    return _request(connection, query, values)
                except UndefinedTable:
                    if not create_table:
                        return []
                    return _request(connection, _CREATE_TABLE + query, values)
        except psycopg.Error as error:
            # The driver's words can quote a password that was mistaken for a host.
            raise StoreError(f"PostgreSQL: {type(error).__name__}") from None


def _connect(options: dict[str, Any]) -> psycopg.Connection[Any]:
    # Without an encoding, text in a SQL_ASCII database would come back as bytes.
    options = {**options, "client_encoding": "utf8"}
    # This cursor can send several statements in one message, and never prepares one.
    return psycopg.connect(autocommit=True, cursor_factory=psycopg.ClientCursor, **options)


def _request(
    connection: psycopg.Connection[Any], query: str, values: tuple[object, ...]
) -> list[Any]:
    """The rows of the query's last statement."""
    # A frozen server enforces no timeout of its own, so cut the line from this side.
    with socket.socket(fileno=socket.dup(connection.fileno())) as line:
        timer = threading.Timer(SERVER_SECONDS + 0.5, _cut, [line])
        timer.start()
        try:
            cursor = connection.execute(_SETTINGS + query, values)
        finally:
            timer.cancel()
    while cursor.nextset():
        pass
    return cursor.fetchall()


def _cut(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
