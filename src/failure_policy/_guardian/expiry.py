"""Tell the operator of a subject that is about to expire unfinished, and of one that has.

The subjects that can expire are listed with their times, so they are watched even when the caller
no longer lists them, and only those that are nearly due are read.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timezone

from attrs import evolve

from .._decisions.exits import stamp
from .._decisions.reports import Site, draft_report
from .._model.errors import RecordError
from .._storage.lists import StoredList
from .._storage.protocol import Store
from . import notices
from .journal import Journal, subject_key
from .records import SubjectRecord
from .transitions import Rules


class Expiries:
    def __init__(self, store: Store, journal: Journal, deadline: float) -> None:
        self._store, self._journal, self._deadline = store, journal, deadline
        self._list = StoredList(store, "expiring", deadline)

    def watch(self, subject: str, expires: datetime) -> None:
        self._list.append(f"{expires.astimezone(timezone.utc).isoformat()} {subject}")

    def announce(self) -> None:
        if not (entries := self._list.read()):
            return
        rules, over = self._journal.rules(), set()
        for entry in entries:
            time, _, subject = entry.partition(" ")
            with suppress(ValueError):  # an entry that was edited by hand
                expires = datetime.fromisoformat(time)
                due = rules.now >= expires - notices.EXPIRY_WARNING
                if due and self.announce_one(rules, subject, expires):
                    over.add(entry)
        self._list.discard(over)

    def announce_one(self, rules: Rules, subject: str, expires: datetime) -> bool:
        """Returns whether there is nothing left to watch."""
        why, in_other_hands = "", False
        try:
            record = subject_key(self._store, subject, self._deadline).read()
        except RecordError:
            why = "a damaged record"
        else:
            if isinstance(record, SubjectRecord) and record.expires == expires:
                lease = record.lease
                in_other_hands = bool(lease and lease.keeps_out(self._journal.owner, rules.now))
                why = record.unfinished if in_other_hands else self._unfinished(rules, record)
        if why:
            site = Site(subject, "(expiry)", discriminator=stamp(expires))
            notice = draft_report(site, notices.expiring(expires, rules.now, why), rules.now)
            self._journal.board.notify(notice, keep_until=expires)
        return rules.now >= expires and bool(why or not in_other_hands)

    def _unfinished(self, rules: Rules, record: SubjectRecord) -> str:
        if record.ended:
            return record.unfinished
        why = evolve(rules, cycle=record.cycle).unfinished(record)
        still_working = record.lease and record.lease.owner == self._journal.owner
        return why or ("" if still_working else notices.LOST.kind)
