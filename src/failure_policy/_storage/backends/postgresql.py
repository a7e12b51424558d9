"""PostgreSQL: one table, shared by every namespace and every role."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from hashlib import sha256
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import InsufficientPrivilege, QueryCanceled, UndefinedTable
from psycopg.sql import Identifier

from ..._model.errors import StoreError
from ..protocol import SERVER_SECONDS, key_bytes, key_text, new_token
from ..shipped import ShippedStore
from .connection import Connection
from .postgresql_table import create_table, find_schema

# A request is one message, which the server runs as one transaction, and these settings end with
# it. A pooler such as PgBouncer lends the same session to other applications in between.
_SETTINGS = f"""
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = '{SERVER_SECONDS}s';
    SET LOCAL row_security = off;  -- rows that a policy would hide are then an error
    SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off';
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
        settings = str(options.get("options", "")).lower()
        self._url_names_schema = "search_path" in settings and "$user" not in settings
        self._schema: str | None = None  # of the table, once it has been found

    def load(self, key: str) -> tuple[bytes, str] | None:
        query = f"SELECT data, token FROM {{table}} WHERE {_ROW}"
        rows = self._execute(query, *self._row(key))
        return rows[0] if rows else None

    def keys(self, prefix: str = "") -> list[str]:
        query = "SELECT key FROM {table} WHERE namespace = %s AND key >= %s AND key < %s"
        start = key_bytes(prefix)
        rows = self._execute(query, self._namespace, start, start + b"\xff")
        return sorted(key_text(key) for (key,) in rows)

    def now(self) -> datetime:
        # As a number, since a timestamp's text depends on the server's DateStyle.
        query = "SELECT extract(epoch FROM clock_timestamp())"
        [(seconds,)] = self._run(lambda connection: _request(connection, query))
        return datetime.fromtimestamp(float(seconds), timezone.utc)

    def close(self) -> None:
        self._connection.close()

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        values: tuple[object, ...]
        if data is None:
            query = f"DELETE FROM {{table}} WHERE {_ROW} AND token = %s"
            values = (*self._row(key), token)
        elif token is None:
            query = "INSERT INTO {table} VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"
            values = (*self._row(key), key_bytes(key), new_token(), data)
        else:
            query = f"UPDATE {{table}} SET token = %s, data = %s WHERE {_ROW} AND token = %s"
            values = (new_token(), data, *self._row(key), token)
        return bool(self._execute(f"{query} RETURNING 1", *values, create=token is None))

    def _row(self, key: str) -> tuple[str, bytes]:
        return self._namespace, sha256(key_bytes(key)).digest()

    def _execute(self, query: str, *values: object, create: bool = False) -> list[Any]:
        """The rows of a query on the table. There are none while there is no table."""

        def on_the_table(connection: psycopg.Connection[Any]) -> list[Any]:
            find = create_table if create else find_schema
            schema = self._schema or find(partial(_request, connection), self._url_names_schema)
            if not schema:
                return []
            self._schema = schema
            table = Identifier(schema.replace("%", "%%"), "failure_policy").as_string(connection)
            return _request(connection, query.format(table=table), values)

        return self._run(on_the_table)

    def _run(self, request: Callable[[psycopg.Connection[Any]], list[Any]]) -> list[Any]:
        try:
            if self._connection.is_open or self._schema:
                try:
                    with self._connection as connection:
                        return request(connection)
                except QueryCanceled:
                    raise
                except (psycopg.OperationalError, UndefinedTable):
                    # The server closed an idle connection, or the table was moved.
                    self._schema = None
            with self._connection as connection:
                return request(connection)
        except InsufficientPrivilege:
            raise StoreError(
                "PostgreSQL: this role lacks a right. It needs USAGE on the schema of the table "
                "failure_policy, and SELECT on all its rows; to write, also INSERT, UPDATE and "
                "DELETE; and to make the table, CREATE on the schema"
            ) from None
        except psycopg.Error as error:
            # The driver's words can quote a password that was mistaken for a host.
            raise StoreError(f"PostgreSQL: {type(error).__name__}") from None


def _connect(options: dict[str, Any]) -> psycopg.Connection[Any]:
    # Without an encoding, text in a SQL_ASCII database would come back as bytes.
    options = {**options, "client_encoding": "utf8"}
    # This cursor can send several statements in one message, and never prepares one.
    return psycopg.connect(autocommit=True, cursor_factory=psycopg.ClientCursor, **options)


def _request(
    connection: psycopg.Connection[Any], query: str, values: tuple[object, ...] = ()
) -> list[Any]:
    """The rows of the query's last statement."""
    # A frozen server enforces no timeout of its own, so shut the socket from this side.
    with socket.socket(fileno=socket.dup(connection.fileno())) as duplicate:
        timer = threading.Timer(SERVER_SECONDS + 0.5, _shut_down, [duplicate])
        timer.start()
        try:
            cursor = connection.execute(_SETTINGS + query, values)
        finally:
            timer.cancel()
    while cursor.nextset():
        pass
    return cursor.fetchall()


def _shut_down(duplicate: socket.socket) -> None:
    with suppress(OSError):
        duplicate.shutdown(socket.SHUT_RDWR)
