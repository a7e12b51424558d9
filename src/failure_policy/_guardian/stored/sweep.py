"""Review the subjects that nobody begins again, since a listing dropped them or a worker died.

Only those that are due are read, so a sweep costs little however many subjects are unfinished.
"""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import timedelta

from attrs import evolve

from ..._model.errors import RecordError
from ..._storage.lists import StoredList
from ..rules import ending, notices
from ..rules.change import Change, Context
from ..rules.outlook import outlook
from ..rules.record import INTERRUPTED, SubjectRecord
from .cycles import CycleLog
from .leases import report_unusable
from .writer import NotBegun, SubjectWriter

_WORKER_WATCHED_FOR = timedelta(days=1)
_STUCK_AFTER = timedelta(hours=1)


class Sweep:
    def __init__(self, writer: SubjectWriter) -> None:
        self._writer = writer
        self._workers = StoredList(writer.store, "workers", writer.deadline)
        self._own_entry = json.dumps([writer.log.name, writer.owner])

    def join(self) -> None:
        if self._own_entry not in self._workers.read():
            self._workers.append(self._own_entry)

    def check_workers(self) -> list[str]:
        """Returns the subjects that other workers have begun and not ended."""
        over: set[str] = set()
        left: list[str] = []
        for entry in self._workers.read():
            with suppress(RecordError, ValueError):  # damage is reported where it stops work
                if entry != self._own_entry:
                    subjects, is_over = self._check_worker(*json.loads(entry))
                    left += subjects
                    over |= {entry} if is_over else set()
        self._workers.discard(over)
        return left

    def review_due(self) -> None:
        if not (entries := self._writer.unfinished.entries()):
            return
        now = self._writer.driver.clock().isoformat()
        due = {entry: subject for entry, (time, subject) in entries.items() if time <= now}
        for subject in dict.fromkeys(due.values()):
            self._review(subject, is_overdue=True)
        self._writer.unfinished.discard(set(due))

    def unfinished(self) -> list[str]:
        """A damaged record may owe anything."""
        begun = (*self.check_workers(), *self._writer.log.working(self._writer.owner))
        listed = (subject for _, subject in self._writer.unfinished.entries().values())
        names = []
        for name in dict.fromkeys((*listed, *begun)):
            with suppress(RecordError):
                record = self._writer.key(name).read()
                if not isinstance(record, SubjectRecord) or self._is_complete(record):
                    continue
            names.append(name)
        return names

    def _is_complete(self, record: SubjectRecord) -> bool:
        was_cut_short = record.cycle and not record.ended
        seen = outlook(self._writer.driver.policy, record)
        return not (was_cut_short or ending.owes_something(record, seen))

    def _check_worker(self, cycle: str, owner: str) -> tuple[tuple[str, ...], bool]:
        """Its subjects, and whether that worker need no longer be watched."""
        writer, now = self._writer, self._writer.driver.clock()
        log = CycleLog(writer.store, cycle, writer.driver.clock, writer.deadline)
        state = log.read()
        if owner not in state.workers:
            return (), True
        may_be_stuck = now - (state.began or now) >= _STUCK_AFTER
        subjects = log.working(owner)
        checked = [self._review(subject, is_overdue=may_be_stuck) for subject in subjects]
        is_old = not state.changed or now - state.changed >= _WORKER_WATCHED_FOR
        return subjects, all(checked) and is_old

    def _review(self, subject: str, *, is_overdue: bool) -> bool:
        """Committing also passes on any blocker that was left. False if its worker may be alive."""
        writer, key, is_free = self._writer, self._writer.key(subject), True

        def review(context: Context, record: SubjectRecord) -> Change:
            nonlocal is_free
            context, lease = evolve(context, cycle=record.cycle), record.lease
            # Leave time for the next cycle to settle a doubt with `confirm`.
            times = (context.now, context.now - writer.lease_length)
            is_free = not (lease and any(map(lease.is_live, times)))
            if not is_free and is_overdue:
                return ending.announce_expiry(context, record, subject)
            if not is_free:
                return Change(record)
            if record.cycle and not record.ended:
                record = evolve(record, ended_by=record.ended_by or INTERRUPTED)
            return ending.review(context, record, subject)

        try:
            record = writer.commit_without_lease(key, review).record
        except NotBegun:
            return True
        except RecordError as error:
            report_unusable(writer, writer.context(), subject, notices.unusable(error))
            return True
        if is_free or is_overdue:
            writer.watch(key, record)
        return is_free
