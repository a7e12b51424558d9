"""Redis: a hash for each key, swapped by a script."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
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
_INFO = "return redis.call('INFO', 'persistence') .. redis.call('INFO', 'memory')"
_TIME = "return redis.call('TIME')"


class RedisStore(ShippedStore):
    def __init__(self, url: str, namespace: str, *, may_forget: bool) -> None:
        self._prefix = f"{namespace}:".encode()
        self._address = RedisAddress.from_url(url)
        self._may_forget = may_forget
        self._client: Any = None

    def load(self, key: str) -> tuple[bytes, str] | None:
        with self._connected() as client:
            data, token = client.hmget(self._prefix + key_bytes(key), ["data", "token"])
        if data is None and token is None:
            return None
        return data or b"", (token or b"").decode()

    def keys(self, prefix: str = "") -> list[str]:
        pattern = re.sub(rb"[\\*?\[]", rb"\\\g<0>", self._prefix + key_bytes(prefix)) + b"*"
        with self._connected() as client:
            names = set(client.scan_iter(match=pattern, count=1000))
        return sorted(key_text(name.removeprefix(self._prefix)) for name in names)

    def now(self) -> datetime:
        with self._connected() as client:
            # A user who only reads may have no right to run a script.
            is_cluster = isinstance(client, redis.RedisCluster)
            time = client.eval(_TIME, 1, self._prefix) if is_cluster else client.time()
        seconds, microseconds = map(int, time)
        return datetime.fromtimestamp(seconds + microseconds / 1e6, timezone.utc)

    def close(self) -> None:
        if client := self._client:
            disconnect(client)

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        name, new = self._prefix + key_bytes(key), () if data is None else (new_token(), data)
        with self._connected() as client:
            # A breaker that forgets only learns again. Settings can change, so every write asks.
            if key != "breaker" and not self._may_forget:
                _refuse_if_forgetful(client, name)
            return bool(client.eval(_SWAP, 1, name, token or "", *new))

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if not (client := self._client):
                client = self._client = self._address.connect()
            yield client
        except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
            self.close()  # after a failover, the open connections lead to a replica
            if isinstance(error, redis.exceptions.RedisClusterException):
                self._client = None  # every node may have moved, so start again from the URL
            # The driver's words can quote a password that was mistaken for a host or a command.
            raise StoreError(f"Redis: {type(error).__name__}") from None


def _refuse_if_forgetful(client: Any, name: bytes) -> None:
    """A charge that is lost is granted again. Only allkeys policies evict keys with no expiry."""
    try:
        info = client.eval(_INFO, 1, name)
    except redis.ResponseError as error:
        if not re.search(r"(?i)can't run|no permissions|unknown|not allowed", str(error)):
            raise
        changes = ["let its user run INFO and EVAL, so that its settings can be checked"]
    else:
        changes = [] if b"aof_enabled:1" in info else ["set appendonly to yes"]
        if b"maxmemory_policy:allkeys" in info:
            changes.append("set maxmemory-policy to noeviction")
    if changes:
        raise StoreError(
            f"Redis may forget what is written: {' and '.join(changes)}. "
            "To accept that risk, add the option may_forget=true to the store's URL"
        )
