"""Fill the list of unfinished subjects, which format 2 did not have."""

from __future__ import annotations

from contextlib import suppress

from attrs import evolve

from ..._model.errors import RecordError
from ..._storage.lists import StoredList
from ..._storage.shipped import ShippedStore
from ..rules.outlook import outlook
from ..rules.record import CYCLE, SubjectRecord
from ..stored import cycles
from ..stored.cycles import Cycles, CycleState
from ..stored.writer import PREFIX as SUBJECTS
from ..stored.writer import SubjectWriter


def list_unfinished(writer: SubjectWriter) -> None:
    store, deadline, now = writer.store, writer.deadline, writer.driver.clock()
    expiring = StoredList(store, "expiring", deadline)
    names = [entry.partition(" ")[2] for entry in expiring.read()]
    if isinstance(store, ShippedStore):
        names += [key.removeprefix(SUBJECTS) for key in store.keys(SUBJECTS)]
    # A store that cannot list its keys still names the subjects that recent cycles left.
    for number in range(cycles.KEYS):
        with suppress(RecordError):
            key = cycles.cycles_key(store, f"{cycles.PREFIX}{number:04}", deadline)
            for state in key.change(_upgraded).by_name.values():
                names += state.unfinished
    listed = {subject for _, subject in writer.unfinished.entries().values()}
    for name in dict.fromkeys(name for name in names if name not in listed and name != CYCLE):
        with suppress(RecordError):  # damage is reported where it stops work
            record = writer.key(name).read()
            if (
                isinstance(record, SubjectRecord)
                and outlook(writer.driver.policy, record).exit_status
            ):
                writer.unfinished.add(name, now)
    expiring.discard(set(expiring.read()))


def _upgraded(old: Cycles) -> Cycles:
    return Cycles({name: _with_causes(state) for name, state in old.by_name.items()})


def _with_causes(state: CycleState) -> CycleState:
    """A cycle could be blocked with no cause, which was called withheld."""

    def cause(why: str) -> str:
        return "no_verdict" if why == "WITHHELD" else why

    unfinished = {subject: cause(why) for subject, why in state.unfinished.items()}
    return evolve(state, unfinished=unfinished, overflowed=tuple(map(cause, state.overflowed)))
