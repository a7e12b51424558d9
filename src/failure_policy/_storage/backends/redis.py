"""Redis: a hash for each key, swapped by a script."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..._model.errors import StoreError
from ..protocol import SERVER_SECONDS, ShippedStore, key_bytes, key_text, new_token

_SWAP = """
    if (redis.call('HGET', KEYS[1], 'token') or '') ~= ARGV[1] then return 0 end
    if ARGV[2] then redis.call('HSET', KEYS[1], 'token', ARGV[2], 'data', ARGV[3])
    else redis.call('DEL', KEYS[1]) end
    return 1
"""


class RedisStore(ShippedStore):
    def __init__(self, url: str, namespace: str) -> None:
        self._prefix = f"{namespace}:".encode()
        try:
            self._client = redis.Redis.from_url(
                url,
                socket_timeout=SERVER_SECONDS,
                socket_connect_timeout=SERVER_SECONDS,
                retry=Retry(NoBackoff(), 0),  # the update loop decides what to repeat
            )
        except ValueError:
            raise ValueError("not a Redis URL; percent-encode any password") from None

    def load(self, key: str) -> tuple[bytes, str] | None:
        data, token = self._call("HMGET", self._prefix + key_bytes(key), "data", "token")
        return None if data is None and token is None else (data or b"", (token or b"").decode())

    def keys(self, prefix: str = "") -> list[str]:
        keys: set[str] = set()
        cursor = None
        while cursor != 0:
            cursor, names = self._call(
                "SCAN", cursor or 0, "MATCH", self._prefix + b"*", "COUNT", 1000
            )
            keys.update(key_text(name.removeprefix(self._prefix)) for name in names)
        return sorted(key for key in keys if key.startswith(prefix))

    def now(self) -> datetime:
        seconds, microseconds = self._call("TIME")
        return datetime.fromtimestamp(seconds + microseconds / 1e6, timezone.utc)

    def close(self) -> None:
        self._client.close()

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        new = () if data is None else (new_token(), data)
        return bool(self._call("EVAL", _SWAP, 1, self._prefix + key_bytes(key), token or "", *new))

    def _call(self, *command: object) -> Any:
        try:
            return self._client.execute_command(*command)  # type: ignore[no-untyped-call]
        except redis.RedisError as error:
            # The driver's words can quote a password that was mistaken for a host or a command.
            raise StoreError(f"Redis: {type(error).__name__}") from None
