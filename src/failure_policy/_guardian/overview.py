"""What an operator wants to know of a store. A damaged record is listed, and hides no other."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from attrs import Factory, define

from .._decisions.breaker import Outage
from .._decisions.reports import Report
from .._model.errors import RecordError
from .._storage.breaker import StoredBreaker
from .._storage.ledger import PREFIX, StoredLedger
from .._storage.protocol import ShippedStore
from .._storage.records import Record
from .board import Board

T = TypeVar("T")


@define
class Overview:
    blockers: list[Report] = Factory(list)
    unsent: int = 0
    outages: dict[str, Outage] = Factory(dict)
    allowances: dict[str, int] = Factory(dict)
    damaged: list[str] = Factory(list)


def overview(store: ShippedStore) -> Overview:
    seen = Overview()

    def read(reader: Callable[[], T], otherwise: T) -> T:
        try:
            return reader()
        except RecordError as error:
            seen.damaged.append(str(error))
            return otherwise

    blockers = read(Record(store, "board", Board()).read, Board()).blockers
    seen.blockers, seen.unsent = list(blockers.open.values()), len(blockers.outbox)
    seen.outages = read(lambda: StoredBreaker(store).outages, {})
    for key in store.keys(PREFIX):
        name = key.removeprefix(PREFIX)
        if used := read(partial(StoredLedger(store).used, name), 0):
            seen.allowances[name] = used
    return seen
