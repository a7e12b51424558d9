"""Delete the records that nothing needs any more, from a store that can list and delete."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Any

from attrs import frozen

from .._model.errors import RecordError
from .clock import utc_now
from .codec import FORMAT
from .protocol import Maintainable, Store
from .records import DEADLINE, Record, clock_of


@frozen
class Occurrences:
    """The highest number of a report whose blocker has no record, so that no id is used twice."""

    _record_type = "occurrences"
    _stored = "highest"

    highest: int = 0


def occurrences(store: Store, deadline: float = DEADLINE) -> Record[Occurrences]:
    return Record(store, "occurrences", Occurrences(), deadline=deadline)


def reserve_occurrences(store: Store, highest: int, deadline: float = DEADLINE) -> None:
    occurrences(store, deadline).change(lambda old: Occurrences(max(old.highest, highest)))


def purge(store: Maintainable, older_than: timedelta | None = None) -> int:
    """Delete what has settled or cleared. Returns the number of tombstones.

    A tombstone stays unless it says that its subject had no effect, which could then be repeated.
    """
    now = clock_of(store, utc_now)()
    before = now - older_than if older_than else datetime.max.replace(tzinfo=timezone.utc)
    for key, token, blocker in _ended(store, "blocker/", "blocker", "cleared", before):
        if not blocker.get("unsent") and type(blocker.get("occurrences")) is int:
            reserve_occurrences(store, blocker["occurrences"])
            store._replace(key, token, None)
    tombstones = _ended(store, "subject/", "tombstone", "settled", before)
    return sum(
        store._replace(key, token, None)
        for key, token, tombstone in tombstones
        if tombstone.get("had_no_effect") is True
    )


def _ended(
    store: Maintainable, prefix: str, type_: str, member: str, before: datetime
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The records of a type whose `member` is an earlier time. Damaged ones are left alone."""
    for key in store.keys(prefix):
        ended = False
        with suppress(RecordError, ValueError, TypeError, LookupError, RecursionError):
            data, token = store.load(key) or (b"{}", "")
            record = json.loads(data)
            readable = record["type"] == type_ and 1 <= record["format"] <= FORMAT
            ended = readable and datetime.fromisoformat(record["value"][member]) < before
        if ended:
            yield key, token, record["value"]
