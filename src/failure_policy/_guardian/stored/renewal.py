"""Keep a lease alive for as long as the caller's function runs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..._model.errors import StateError
from ..._running.events import logger

_RENEWALS_PER_LEASE = 3


class Renewal:
    """One thread renews the lease while any call is under way. It dies with the worker."""

    def __init__(self, renew: Callable[[], None], lease_seconds: float) -> None:
        self._renew, self._seconds = renew, lease_seconds / _RENEWALS_PER_LEASE
        self._lock, self._calls, self._over = threading.Lock(), 0, threading.Event()

    @contextmanager
    def during_a_call(self) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._over = threading.Event()
                threading.Thread(target=self._keep_alive, args=[self._over], daemon=True).start()
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._over.set()

    def _keep_alive(self, over: threading.Event) -> None:
        while not over.wait(self._seconds):
            try:
                self._renew()
            except StateError as error:  # the next try may still be in time
                logger.warning("a lease was not renewed: %s", error)
