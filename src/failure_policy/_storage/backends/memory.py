"""A store for tests: it lasts as long as the object."""

from __future__ import annotations

import threading

from ..protocol import new_token
from ..shipped import ShippedStore


class MemoryStore(ShippedStore):
    def __init__(self) -> None:
        self._records: dict[str, tuple[bytes, str]] = {}
        self._lock = threading.Lock()

    def load(self, key: str) -> tuple[bytes, str] | None:
        return self._records.get(key)

    def keys(self, prefix: str = "") -> list[str]:
        with self._lock:
            return sorted(key for key in self._records if key.startswith(prefix))

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        with self._lock:
            if self._records.get(key, (b"", None))[1] != token:
                return False
            if data is None:
                del self._records[key]
            else:
                self._records[key] = (data, new_token())
            return True
