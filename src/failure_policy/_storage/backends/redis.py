"""Redis: a hash for each key, swapped by a script."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from typing import Any

import redis

from ..._model.errors import StoreError
from ..protocol import key_bytes, key_text, new_token
from ..shipped import ShippedStore
from .redis_clients import RedisAddress, disconnect

_SWAP = """
    if (redis.call('HGET', KEYS[1], 'token') or '') ~= ARGV[1] then return 0 end
    if ARGV[2] then redis.call('HSET', KEYS[1], 'token', ARGV[2], 'data', ARGV[3])
    else redis.call('DEL', KEYS[1]) end
    return 1
"""
# These are scripts so that a cluster sends them to the node that holds a given key.
_TIME = "return redis.call('TIME')"
_MEMORY_INFO = "return redis.call('INFO', 'memory')"


class RedisStore(ShippedStore):
    def __init__(self, url: str, namespace: str) -> None:
        self._prefix = f"{namespace}:".encode()
        self._address = RedisAddress.from_url(url)
        self._client: Any = None

    def load(self, key: str) -> tuple[bytes, str] | None:
        name = self._prefix + key_bytes(key)
        with self._connected() as client:
            data, token = client.hmget(name, ["data", "token"])
            if data is None and token is None:
                _refuse_eviction(client, name)  # the policy can change while the server runs
                return None
        return data or b"", (token or b"").decode()

    def keys(self, prefix: str = "") -> list[str]:
        with self._connected() as client:
            names = set(client.scan_iter(match=self._prefix + b"*", count=1000))
        keys = (key_text(name.removeprefix(self._prefix)) for name in names)
        return sorted(key for key in keys if key.startswith(prefix))

    def now(self) -> datetime:
        with self._connected() as client:
            seconds, microseconds = map(int, client.eval(_TIME, 1, self._prefix))
        return datetime.fromtimestamp(seconds + microseconds / 1e6, timezone.utc)

    def close(self) -> None:
        if client := self._client:
            disconnect(client)

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        new = () if data is None else (new_token(), data)
        with self._connected() as client:
            return bool(client.eval(_SWAP, 1, self._prefix + key_bytes(key), token or "", *new))

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if not (client := self._client):
                client = self._address.connect()
                _refuse_eviction(client, self._prefix)
                self._client = client
            yield client
        except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
            self.close()  # after a failover, the open connections lead to a replica
            if isinstance(error, redis.exceptions.RedisClusterException):
                self._client = None  # every node may have moved, so start again from the URL
            # The driver's words can quote a password that was mistaken for a host or a command.
            raise StoreError(f"Redis: {type(error).__name__}") from None


def _refuse_eviction(client: Any, name: bytes) -> None:
    """An evicted allowance would be granted again. The volatile policies spare keys like ours."""
    with suppress(redis.ResponseError):  # this user may not read the policy
        if b"maxmemory_policy:allkeys" in client.eval(_MEMORY_INFO, 1, name):
            raise StoreError(
                "Redis may evict records: set its maxmemory-policy to noeviction, not allkeys-*"
            )
