"""What a store must do."""

from __future__ import annotations

import os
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


class Maintainable(Store, Protocol):
    """A store that can also list and delete its keys."""

    def keys(self, prefix: str = "") -> list[str]: ...

    def _replace(self, key: str, token: Any, data: bytes | None) -> bool: ...


def new_token() -> str:
    """Random, so that no token is ever valid twice."""
    return os.urandom(12).hex()


def key_bytes(key: str) -> bytes:
    return key.encode("utf-8", "surrogatepass")


def key_text(key: bytes) -> str:
    return key.decode("utf-8", "surrogatepass")
