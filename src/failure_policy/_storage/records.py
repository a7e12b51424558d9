"""The update loop: load, change, swap, and again if another writer came first."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, Generic, TypeVar

from .._model.errors import RecordError, StateError, StoreError
from .._model.policy import Policy
from .._model.values import utc
from .codec import from_data, to_data
from .protocol import Store, new_token

T = TypeVar("T")
R = TypeVar("R")

DEADLINE = 10.0
_MOST_ERRORS = 3
_ENCODER = json.JSONEncoder(check_circular=False)  # plain data has no circles


class Record(Generic[T]):
    """One key of a store, seen as a state value.

    `empty` stands for a key that is absent. `read` is for a key that may hold another type or an
    earlier shape.
    """

    def __init__(
        self,
        store: Store,
        key: str,
        empty: T,
        *,
        read: Callable[[object], T] | None = None,
        policy: Policy | None = None,
        deadline: float = DEADLINE,
    ) -> None:
        self._store, self.key, self._empty = store, key, empty
        self._read, self._policy, self._deadline = read, policy, deadline
        self._known: tuple[bytes | None, T] = (None, empty)  # spares decoding the same bytes again

    @property
    def last_seen(self) -> T:
        return self._known[1]

    def read(self) -> T:
        return self.update(lambda value: (value, value))

    def change(self, change: Callable[[T], T]) -> T:
        """Store the changed value, and return it."""
        return self.update(lambda value: (changed := change(value), changed))

    def replace_damaged(self, value: T) -> bool:
        """For an operator who accepts losing what it held. Returns whether it was damaged."""
        data, token = self._guarded(self._store.load, self.key) or (None, None)
        try:
            self._decode(data)
        except RecordError:
            self._guarded(self._store.swap, self.key, token, json.dumps(to_data(value)).encode())
            return True
        return False

    def update(self, change: Callable[[T], tuple[T, R]]) -> R:
        """Store the changed value, unless it is the same, and return what `change` answered.

        `change` may run several times. A swap that raised or said False may yet have committed:
        that is recognised here if nothing was written since, and must be harmless otherwise.
        """
        give_up = time.monotonic() + self._deadline
        tried: dict[bytes, R] = {}
        errors, pause = 0, 0.0
        while True:
            try:
                data, token = self._guarded(self._store.load, self.key) or (None, None)
                if tried and data in tried:
                    return tried[data]
                value = self._decode(data)
                changed, answer = change(value)
                if changed is value or changed == value:
                    return answer
                # The write's own id tells it from an equal one by another worker.
                new = _ENCODER.encode({**to_data(changed), "write": new_token()}).encode()
                tried[new] = answer
                if self._guarded(self._store.swap, self.key, token, new):
                    self._known = (new, changed)
                    return answer
            except StoreError:
                errors += 1
                if errors == _MOST_ERRORS or time.monotonic() >= give_up:
                    raise
                continue
            if time.monotonic() >= give_up:
                raise StoreError(
                    f"record {self.key!r}: other writers kept winning until the deadline"
                )
            time.sleep(random.uniform(0, pause))
            pause = min(2 * pause + 0.001, 0.05)

    def _guarded(self, method: Callable[..., Any], *arguments: object) -> Any:
        try:
            answer = method(*arguments)
        except StateError as error:
            raise type(error)(f"record {self.key!r}: {error}") from None
        except Exception as error:
            # A foreign driver's message may hold its password.
            raise StoreError(
                f"record {self.key!r}: the store raised {type(error).__name__}"
            ) from None
        if hasattr(answer, "__await__"):  # it is true, though nothing was done
            getattr(answer, "close", bool)()
            raise StoreError(f"record {self.key!r}: a store's methods block, and are not async")
        return answer

    def _decode(self, data: bytes | None) -> T:
        if data is None:
            return self._empty
        known, value = self._known
        if data == known:
            return value
        try:
            read = self._read or partial(from_data, type(self._empty), policy=self._policy)
            value = read(json.loads(bytes(data)))
        except (ValueError, RecursionError):
            raise RecordError(f"record {self.key!r}: it is corrupt: it is not JSON") from None
        except RecordError as error:
            raise RecordError(f"record {self.key!r}: {error}") from None
        self._known = (data, value)
        return value


def clock_of(store: Store, fallback: Callable[[], datetime]) -> Callable[[], datetime]:
    """The store's clock if it has one, so that workers whose own clocks differ still agree."""
    store_clock = getattr(store, "now", None)
    return partial(_ask_time, store_clock) if store_clock else fallback


def _ask_time(store_clock: Callable[[], datetime]) -> datetime:
    """Like any request, it may find that the server has closed an idle connection."""
    for _ in range(_MOST_ERRORS):
        try:
            return utc(store_clock())
        except Exception as error:
            # A foreign driver's message may hold its password.
            cause = str(error) if isinstance(error, StateError) else type(error).__name__
    raise StoreError(f"the store's clock failed: {cause}")
