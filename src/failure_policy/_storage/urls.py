"""Open a store by URL. A URL may hold a password, so no message repeats one."""

from __future__ import annotations

import re
from urllib.parse import unquote

from .protocol import ShippedStore

_FORMS = "memory://, sqlite:///FILE, file://FOLDER, redis://HOST or postgresql://HOST/DATABASE"
_EXTRAS = {"filelock": "file", "redis": "redis", "psycopg": "postgresql"}


def open_store(url: str) -> ShippedStore:
    """Open ``memory://``, ``sqlite:///state.db``, ``file://folder``, ``redis://`` or ``postgresql://``.

    Nothing is read or created until the first use.

    :raises ValueError: For a URL of another form.
    :raises ImportError: If the store needs an extra that is not installed. It names the extra.
    """
    try:
        return _open(url)
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        extra = f"failure-policy[{_EXTRAS[error.name]}]"
        raise ImportError(f"this store needs {error.name}: install the extra {extra}") from None


def _open(url: str) -> ShippedStore:
    scheme, marked, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if marked and scheme == "memory":
        from .backends.memory import MemoryStore

        return MemoryStore()
    if scheme == "sqlite" and rest.startswith("/") and rest[1:] not in ("", ":memory:"):
        from .backends.sqlite import SqliteStore

        return SqliteStore(unquote(rest[1:]))
    if scheme == "file" and rest:
        from .backends.folder import FolderStore

        return FolderStore(re.sub(r"^/(?=[A-Za-z]:/)", "", unquote(rest)))  # as in file:///C:/state
    if marked and scheme in ("redis", "rediss"):
        from .backends.redis import RedisStore

        return RedisStore(*_namespaced(f"{scheme}://{rest}"))
    if marked and scheme in ("postgresql", "postgres"):
        from .backends.postgresql import PostgresStore

        return PostgresStore(*_namespaced(f"{scheme}://{rest}"))
    raise ValueError(f"a store's URL is one of {_FORMS}")


def _namespaced(url: str) -> tuple[str, str]:
    """The URL as the driver wants it, and the namespace that it named."""
    address, _, query = url.partition("?")
    options = [option for option in query.split("&") if option]
    named = [option for option in options if option.startswith("namespace=")]
    namespace = named[-1].partition("=")[2] if named else "failure-policy"
    if not re.fullmatch(r"[\w.-]+", namespace, re.ASCII):
        raise ValueError("a namespace has only letters, digits, '.', '_' and '-'")
    others = "&".join(option for option in options if option not in named)
    return f"{address}?{others}" if others else address, namespace
