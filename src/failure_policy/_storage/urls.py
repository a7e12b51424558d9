"""Open a store by URL. A server's URL may hold a password, so no message repeats one."""

from __future__ import annotations

import os
import re
from urllib.parse import unquote

from .shipped import ShippedStore

_FORMS = (
    "memory://, sqlite:///RELATIVE/FILE, sqlite:////ABSOLUTE/FILE, file://./RELATIVE/FOLDER, "
    "file:///ABSOLUTE/FOLDER, redis://HOST, unix:///REDIS/SOCKET, redis+sentinel://HOSTS/SERVICE, "
    "redis+cluster://HOSTS or postgresql://HOST/DATABASE"
)
_EXTRAS = {"filelock": "file", "redis": "redis", "psycopg": "postgresql"}


def open_store(url: str) -> ShippedStore:
    """Open ``memory://``, ``sqlite:///state.db``, ``file://./state``, ``redis://`` or ``postgresql://``.

    Nothing is read until the first use, and nothing is created until the first write.

    :param url: Where the store is. Redis also takes ``rediss://``, ``unix://``,
        ``redis+sentinel://`` and ``redis+cluster://``.
    :raises ValueError: For a URL of another form, or one that could mean two places.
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

        return SqliteStore(_local_path(rest[1:]))
    if scheme == "file" and rest:
        from .backends.folder import FolderStore

        return FolderStore(_folder(rest))
    if marked and re.fullmatch(r"unix|rediss?(\+sentinel|\+cluster)?", scheme):
        from .backends.redis import RedisStore

        rest, may_forget = _take_option(rest, "may_forget", default="false")
        if may_forget.lower() not in ("true", "false"):
            raise ValueError("in a store's URL, may_forget is true or false")
        address, namespace = _split_namespace(f"{scheme}://{rest}")
        return RedisStore(address, namespace, may_forget=may_forget.lower() == "true")
    if marked and scheme in ("postgresql", "postgres"):
        from .backends.postgresql import PostgresStore

        return PostgresStore(*_split_namespace(f"{scheme}://{rest}"))
    raise ValueError(f"a store's URL is one of {_FORMS}")


def _folder(text: str) -> str:
    """What follows file:// is a host to other programs, so only what cannot be one is a folder."""
    first, _, rest = text.partition("/")
    if first.lower() == "localhost" and rest:
        return _unless_old_store_exists(unquote(text), _folder(f"/{rest}"))
    if re.match(r"/?[A-Za-z]:[/\\]", text):  # as in file:///C:/state
        return _local_path(text.removeprefix("/"))
    is_share = text.startswith("//") and os.name != "nt"  # as in file:////nas/state
    if is_share or not re.fullmatch(r"(?s)[/.~$].*|[^/\\:@]+", text):
        path = "FOLDER" if "@" in text else text.lstrip("/")  # it may hold a password
        raise ValueError(
            f"this URL could name a host: write {f'file://./{path}'!r} for a relative folder, "
            f"or {f'file:///{path}'!r} for an absolute one. Mount a folder of another host first"
        )
    return _local_path(text)


def _local_path(text: str) -> str:
    path = unquote(text)
    if "\0" in path:
        raise ValueError("the path in a store's URL cannot hold a NUL character")
    if re.search(r"[?#]", text):
        raise ValueError("a path takes no options and no fragment: write '?' as %3F and '#' as %23")
    if re.search(r"\$[\w{(]", text):
        raise ValueError(
            "a path has a variable that nothing expanded: write its value, or '$' as %24"
        )
    if re.match(r"[A-Za-z]:[/\\]", text) and os.name != "nt":
        raise ValueError("a path names a drive, which only Windows has")
    if home := re.match(r"/?(~[^/]*(?=/)|~$)", text):
        expanded = os.path.expanduser(home[1])
        if expanded == home[1]:
            raise ValueError("the URL names a home folder that is not known")
        return _unless_old_store_exists(path, expanded + unquote(text[home.end() :]))
    return path


def _unless_old_store_exists(literal: str, meant: str) -> str:
    """An earlier release took the URL literally. Leaving its store behind would lose charges."""
    if os.path.exists(literal):
        raise ValueError(
            f"this URL means {meant!r}, but {os.path.abspath(literal)!r} exists and may hold "
            "its records: move that there, or name it by its absolute path"
        )
    return meant


def _split_namespace(url: str) -> tuple[str, str]:
    """The URL as the driver wants it, and the namespace that it named."""
    url, namespace = _take_option(url, "namespace", default="failure-policy")
    if not re.fullmatch(r"[\w.-]+", namespace, re.ASCII):
        raise ValueError("a namespace has only letters, digits, '.', '_' and '-'")
    return url, namespace


def _take_option(url: str, name: str, *, default: str) -> tuple[str, str]:
    """The URL without an option that no driver knows, and the option's value."""
    address, _, query = url.partition("?")
    options = [option for option in query.split("&") if option]
    named = [option for option in options if option.lower().startswith(f"{name}=")]
    others = "&".join(option for option in options if option not in named)
    value = named[-1].partition("=")[2] if named else default
    return f"{address}?{others}" if others else address, value
