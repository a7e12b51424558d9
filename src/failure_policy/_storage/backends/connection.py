"""One database connection that threads take turns at, and that never crosses a fork."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Closable)


class Connection(Generic[C]):
    """As a context manager it lends the connection, opening it first if need be."""

    def __init__(self, connect: Callable[[], C]) -> None:
        self._connect = connect
        self._open: list[C] = []
        self._lock = threading.Lock()
        weakref.finalize(self, _close, self._open)
        with _forking:
            _every.add(self)

    @property
    def is_open(self) -> bool:
        return bool(self._open)

    def __enter__(self) -> C:
        self._lock.acquire()
        try:
            if not self._open:
                self._open.append(self._connect())
        except BaseException:
            self._lock.release()
            raise
        return self._open[0]

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type:  # it may be broken, or in the middle of something
                _close(self._open)
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            _close(self._open)


def _close(connections: list[C]) -> None:
    while connections:
        connections.pop().close()


# A child must not even inherit a connection: SQLite would believe that it held its parent's locks.
_every: weakref.WeakSet[Connection[Any]] = weakref.WeakSet()
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    for connection in _every:
        connection._lock.acquire()
        _close(connection._open)


def _after_fork() -> None:
    for connection in _every:
        connection._lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
