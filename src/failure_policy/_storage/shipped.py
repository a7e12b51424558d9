"""What the stores that come with the library do, besides load and swap."""

from __future__ import annotations

from abc import ABC, abstractmethod

from .purge import purge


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
        return purge(self)

    def close(self) -> None:  # noqa: B027 (some stores hold nothing open)
        """Release any connection. The store opens a new one if it is used again."""

    @abstractmethod
    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        """Swap; None for the data deletes the key."""
