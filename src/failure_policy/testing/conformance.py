"""Check that a store or a ledger of your own keeps the promises that the library relies on."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._storage.protocol import Store, new_token
from ..allowance import AllowanceLedger

T = TypeVar("T")

_RACERS, _RACES = 4, 20
_ODD_KEYS = ("../x", "a/b", "a%2Fb", "Key", "key", "key ", "ключ", "*?[x]", "'; --", "a\nb")


def check_store(
    open_store: Callable[[], Store], *, delete: Callable[[str], object] | None = None
) -> None:
    """Raise AssertionError, naming the broken promise, unless a store conforms.

    It leaves its keys behind, under ``conformance/``. It cannot test durability.

    :param open_store: Returns a handle on the same data each time. Several threads call it.
    :param delete: Deletes a key, if anything ever does. Tokens are then checked across that too.
    """
    store, prefix = open_store(), f"conformance/{new_token()}/"
    _check_tokens(store, open_store(), prefix + "tokens", delete)
    keys = [prefix + key for key in (*_ODD_KEYS, "k" * 5000 + "1", "k" * 5000 + "2")]
    values = [b'{"n": %d}' % n for n in range(len(keys) - 1)] + [b'"%s"' % (b"x" * 2**20)]
    for key, value in zip(keys, values, strict=True):
        _expect(store.swap(key, None, value), "keys that differ at all are different keys")
    for key, value in zip(keys, values, strict=True):
        _expect(_load_written(store, key)[0] == value, "bytes come back as they were written")
    _check_races(open_store, prefix + "race")
    if now := getattr(store, "now", None):
        _expect(now().utcoffset() is not None, "now() returns a time with a time zone")


def _check_tokens(
    store: Store, other: Store, key: str, delete: Callable[[str], object] | None
) -> None:
    _expect(store.load(key) is None, "a key that was never written loads as None")
    _expect(store.swap(key, None, b"1"), "the token None creates a key")
    data, first = _load_written(other, key)
    _expect(data == b"1", "another handle sees a write")
    _expect(first is not None, "a key's token is never None")
    _expect(not other.swap(key, None, b"2"), "the token None does not overwrite a key")
    _expect(other.swap(key, first, b"2"), "the token that was loaded holds")
    _expect(not store.swap(key, first, b"3"), "a stale token is refused, or updates are lost")
    _expect(_load_written(store, key)[0] == b"2", "a refused swap changes nothing")
    _expect(store.swap(key, _load_written(store, key)[1], b"1"), "the token that was loaded holds")
    _expect(not store.swap(key, first, b"3"), "a token stays stale when the old bytes return")
    _expect(not store.swap(f"{key}/absent", first, b"3"), "a token does not create a key")
    if delete:
        delete(key)
        _expect(store.swap(key, None, b"1"), "a deleted key can be made anew")
        _expect(not store.swap(key, first, b"3"), "a token stays stale when a key is made anew")


def _check_races(open_store: Callable[[], Store], key: str) -> None:
    def race(racer: int, together: Callable[[], object]) -> int:
        store, wins = open_store(), 0
        for lap in range(_RACES):
            _, token = store.load(key) or (None, None)
            together()
            wins += bool(store.swap(key, token, b"[%d, %d]" % (lap, racer)))
            together()
        return wins

    _expect(sum(_at_once(race)) == _RACES, "one of several racing swaps wins, or updates are lost")


def check_ledger(open_ledger: Callable[[], AllowanceLedger]) -> None:
    """Raise AssertionError, naming the broken promise, unless a ledger conforms.

    :param open_ledger: Returns an :class:`~failure_policy.AllowanceLedger` on the same data each
        time. Several threads call it.
    """
    ledger, key = open_ledger(), f"conformance/{new_token()}"
    _expect(ledger.used(key) == 0, "a new key has used nothing")
    _expect(ledger.consume(key, attempt_id="a", limit=2).granted, "an attempt is granted")
    _expect(open_ledger().used(key) == 1, "another handle sees a charge")
    repeat = open_ledger().consume(key, attempt_id="a", limit=2)
    _expect(repeat.repeat and not repeat.granted, "a repeated id is a repeat, and is not granted")
    _expect(ledger.consume(key, attempt_id="b", limit=2).granted, "a repeat charges nothing")
    _expect(not ledger.consume(key, attempt_id="c", limit=2).granted, "the limit holds")
    _expect(ledger.used(key) == 2, "a refusal charges nothing")
    _expect(ledger.consume(key, attempt_id="c", limit=3).granted, "a higher limit grants more")
    _expect(ledger.consume(key.upper(), attempt_id="a", limit=1).granted, "keys count apart")

    def race(racer: int, together: Callable[[], object]) -> int:
        own, wins = open_ledger(), 0
        for lap in range(_RACES):
            together()
            wins += own.consume(f"{key}/{lap}", attempt_id=str(racer), limit=1).granted
        return wins

    _expect(sum(_at_once(race)) == _RACES, "the limit holds among racing callers")


def _at_once(race: Callable[[int, Callable[[], object]], T]) -> list[T]:
    barrier = threading.Barrier(_RACERS, timeout=60)

    def run(racer: int) -> T | None:
        try:
            return race(racer, barrier.wait)
        except threading.BrokenBarrierError:
            return None  # another racer raised, and that is the error to show
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(_RACERS) as pool:
        return [result for result in pool.map(run, range(_RACERS)) if result is not None]


def _load_written(store: Store, key: str) -> tuple[bytes, object]:
    loaded = store.load(key)
    if loaded is None:
        raise AssertionError("broken promise: a key that was written can be loaded")
    _expect(not isinstance(loaded[0], str), "load returns bytes, not text")
    return loaded


def _expect(kept: object, promise: str) -> None:
    if not kept:
        raise AssertionError(f"broken promise: {promise}")
