"""What a store must do, and what the shipped ones do besides."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import Any, Protocol

SERVER_SECONDS = 2  # for one request to a server


class Store(Protocol):
    """Two methods are all that the library needs. Both may raise.

    A store may also have ``now()``, which returns an aware time. Workers then use that clock
    in place of their own.
    """

    def load(self, key: str) -> tuple[bytes, Any] | None:
        """The key's bytes with an opaque token, or None if there is no such key."""

    def swap(self, key: str, token: Any, data: bytes) -> bool:
        """Durably write the bytes if the token still holds, as one atomic step.

        The token None holds only while there is no such key. No token may hold again after a
        later write, even if the key is deleted and made anew.
        """


class ShippedStore(ABC):
    """What :func:`open_store` returns: a :class:`Store` that an operator can also maintain."""

    @abstractmethod
    def load(self, key: str) -> tuple[bytes, str] | None: ...

    def swap(self, key: str, token: str | None, data: bytes) -> bool:
        return self._replace(key, token, data)

    @abstractmethod
    def keys(self, prefix: str = "") -> list[str]:
        """The keys that start with a prefix, sorted."""

    def purge(self) -> int:
        """Delete settled subjects and cleared blockers, and return how many subjects there were."""
        from .purge import purge  # which itself uses a store

        return purge(self)

    def close(self) -> None:  # noqa: B027 (some stores hold nothing open)
        """Release any connection. The store opens a new one if it is used again."""

    @abstractmethod
    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        """Swap; None for the data deletes the key."""


def new_token() -> str:
    """Random, so that no token is ever valid twice."""
    return os.urandom(12).hex()


def key_bytes(key: str) -> bytes:
    return key.encode("utf-8", "surrogatepass")


def key_text(key: bytes) -> str:
    return key.decode("utf-8", "surrogatepass")
