"""Open a store by URL. A server's URL may hold a password, so no message repeats one."""

from __future__ import annotations

import os
import re
from urllib.parse import unquote

from .shipped import ShippedStore

_FORMS = (
    "memory://, sqlite:///RELATIVE/FILE, sqlite:////ABSOLUTE/FILE, file://FOLDER, redis://HOST, "
    "unix:///REDIS/SOCKET, redis+sentinel://HOSTS/SERVICE, redis+cluster://HOSTS "
    "or postgresql://HOST/DATABASE"
)
_EXTRAS = {"filelock": "file", "redis": "redis", "psycopg": "postgresql"}


def open_store(url: str) -> ShippedStore:
    """Open ``memory://``, ``sqlite:///state.db``, ``file://folder``, ``redis://`` or ``postgresql://``.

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

        return RedisStore(*_split_namespace(f"{scheme}://{rest}"))
    if marked and scheme in ("postgresql", "postgres"):
        from .backends.postgresql import PostgresStore

        return PostgresStore(*_split_namespace(f"{scheme}://{rest}"))
    raise ValueError(f"a store's URL is one of {_FORMS}")


def _folder(text: str) -> str:
    """Here a relative folder may follow file://, where other programs expect a host."""
    first, _, rest = text.partition("/")
    if first.lower() == "localhost" and rest:
        return _instead_of(unquote(text), _folder(f"/{rest}"))
    if rest and not os.path.isdir(unquote(first) or "/") and _may_mean_another_place(first, rest):
        raise ValueError(
            "this URL could name a host or an absolute path: write file:///ABSOLUTE/FOLDER "
            "or file://./RELATIVE/FOLDER. A folder on another host must be mounted"
        )
    return _local_path(re.sub(r"^/(?=[A-Za-z]:/)", "", text))  # as in file:///C:/state


def _may_mean_another_place(first: str, rest: str) -> bool:
    if first.startswith("~"):
        return False
    second, _, more = rest.partition("/")
    looks_like_a_host = re.search(r"\w\.\w|[:@]", first)  # file://nas.example/state
    precedes_an_absolute_path = more and os.path.isdir(f"/{second}")  # file://nas/srv/state
    lacks_a_slash = os.path.isdir(f"/{first}/{second}")  # file://var/lib/state
    return bool(looks_like_a_host or precedes_an_absolute_path or lacks_a_slash)


def _local_path(text: str) -> str:
    path = unquote(text)
    if "\0" in path:
        raise ValueError("the path in a store's URL cannot hold a NUL character")
    for pattern, complaint in (
        (r".*[?#][^/]*", "takes no options and no fragment: write '?' as %3F and '#' as %23"),
        (r"/?\$[\w{(][^/]*", "has a variable that nothing expanded: write the path itself"),
        (r"[A-Za-z]:(?=[/\\])", "names a drive that does not exist"),
    ):
        # If something of that very name exists, that is what was meant.
        if (doubtful := re.match(pattern, text)) and not os.path.exists(unquote(doubtful[0])):
            raise ValueError(f"the URL of a file or folder {complaint}")
    if home := re.match(r"/?(~[^/]*(?=/)|~$)", text):
        expanded = os.path.expanduser(home[1])
        if expanded == home[1]:
            raise ValueError("the URL names a home folder that is not known")
        return _instead_of(path, expanded + unquote(text[home.end() :]))
    return path


def _instead_of(literal: str, meant: str) -> str:
    """An earlier release took the URL literally. Leaving its store behind would lose charges."""
    if os.path.exists(literal):
        raise ValueError(
            f"this URL means {meant!r}, but {os.path.abspath(literal)!r} exists and may hold "
            "its records: move that there, or name it by its absolute path"
        )
    return meant


def _split_namespace(url: str) -> tuple[str, str]:
    """The URL as the driver wants it, and the namespace that it named."""
    address, _, query = url.partition("?")
    options = [option for option in query.split("&") if option]
    named = [option for option in options if option.lower().startswith("namespace=")]
    namespace = named[-1].partition("=")[2] if named else "failure-policy"
    if not re.fullmatch(r"[\w.-]+", namespace, re.ASCII):
        raise ValueError("a namespace has only letters, digits, '.', '_' and '-'")
    others = "&".join(option for option in options if option not in named)
    return f"{address}?{others}" if others else address, namespace
