"""Find what a killed worker left behind, even in a subject that nobody begins again.

Each worker that begins a subject joins a list, and is dropped from it once it has finished.
"""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import timedelta

from .._model.errors import LeaseError, RecordError
from .._storage.lists import StoredList
from .._storage.protocol import Store
from .cycle_log import CycleLog
from .journal import Journal, NotBegun, subject_key
from .records import SubjectRecord
from .transitions import Change, Rules

_WATCHED_FOR = timedelta(days=1)


class Crashes:
    def __init__(self, store: Store, journal: Journal, deadline: float) -> None:
        self._store, self._journal, self._deadline = store, journal, deadline
        self._workers = StoredList(store, "workers", deadline)
        self._own_entry = json.dumps([journal.log.name, journal.owner])

    def join(self) -> None:
        if self._own_entry not in self._workers.read():
            self._workers.append(self._own_entry)

    def report(self) -> None:
        over = set()
        for entry in set(self._workers.read()) - {self._own_entry}:
            with suppress(RecordError, ValueError):  # damage is reported where it stops work
                if self._look_after(*json.loads(entry)):
                    over.add(entry)
        self._workers.discard(over)

    def _look_after(self, cycle: str, owner: str) -> bool:
        """Returns whether that worker need no longer be watched."""
        clock = self._journal.driver.clock
        log = CycleLog(self._store, cycle, clock, self._deadline)
        state = log.read()
        if owner not in state.workers:
            return True
        all_seen_to = True
        for subject in log.working(owner):
            all_seen_to &= self._see_to(subject)
        return all_seen_to and not (state.changed and clock() - state.changed < _WATCHED_FOR)

    def _see_to(self, subject: str) -> bool:
        """Committing passes on any blocker that was left. False if it is too soon to tell."""
        journal, seen_to = self._journal, True

        def abandoned(rules: Rules, record: SubjectRecord) -> Change:
            nonlocal seen_to
            if record.lease and record.lease.is_live(rules.now):
                raise LeaseError("its worker may still be alive")
            # Leave time for the next cycle to settle a doubt with `confirm`.
            if record.lease and record.lease.is_live(rules.now - journal.lease_length):
                seen_to = False
                return Change(record)
            return rules.report_doubts(record)

        try:
            journal.commit_without_lease(
                subject_key(self._store, subject, self._deadline), abandoned
            )
        except NotBegun:
            return True
        except LeaseError:
            return False
        return seen_to
