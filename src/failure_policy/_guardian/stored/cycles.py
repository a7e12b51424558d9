"""What is stored of a cycle: its breaker, who is working on what, and what is unfinished.

A store cannot delete, so a key for every name would grow for ever. Instead a name is hashed to one
of 1,024 keys, which it seldom shares, and each write drops the entries there that have grown old.
Each worker lists its subjects under a name of its own, so that healthy workers do not contend.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import cast

from attrs import evolve, field, frozen

from ..._model.policy import Policy
from ..._model.values import Failure, with_name, without_name
from ..._storage.clock import Clock
from ..._storage.protocol import Store, key_bytes
from ..._storage.records import Record
from ...breaker import Breaker, Health, Outage, Permit

PREFIX = "cycle/"
KEPT_FOR = timedelta(days=14)
KEYS = 1024
_SUBJECTS_KEPT = 20  # for each reason
_AGAIN = ", again at "
_NEW_AFTER_FINISH = timedelta(hours=1)
_NEW_WITH_NO_FINISH = timedelta(days=1)


@frozen(kw_only=True)
class CycleState:
    """A cycle's entry. A worker's entry uses only `working`."""

    _stored = """
        changed began? providers? health? workers? working? unfinished? overflowed?
        exit_status? last_line? finished? id?
    """

    changed: datetime | None = None
    began: datetime | None = None
    finished: datetime | None = None  # for the first time
    id: str = ""  # where the name has been used before
    providers: tuple[str, ...] = ()  # those that its steps named
    health: Mapping[str, Health] = field(factory=dict)  # the state of its breaker
    workers: tuple[str, ...] = ()  # that have begun a subject, and have not finished
    working: tuple[str, ...] = ()
    unfinished: Mapping[str, str] = field(factory=dict)  # subject -> why
    overflowed: tuple[str, ...] = ()  # reasons that have more subjects than are kept
    exit_status: int | None = None  # of the last finish
    last_line: str = ""

    @property
    def reasons(self) -> set[str]:
        return {*self.unfinished.values(), *self.overflowed}

    def is_over(self, now: datetime) -> bool:
        """Whether its name now means a new cycle, so that one name cannot stop work for ever."""
        if self.finished:
            return abs(now - self.finished) >= _NEW_AFTER_FINISH
        return abs(now - (self.began or now)) >= _NEW_WITH_NO_FINISH

    def with_subject_ended(self, subject: str, why: str) -> CycleState:
        others = {name: reason for name, reason in self.unfinished.items() if name != subject}
        if not why:
            return evolve(self, unfinished=others)
        if list(others.values()).count(why) < _SUBJECTS_KEPT:
            return evolve(self, unfinished={**others, subject: why})
        return evolve(self, unfinished=others, overflowed=with_name(self.overflowed, why))


@frozen
class Cycles:
    _record_type = "cycles"
    _stored = "by_name"

    by_name: Mapping[str, CycleState] = field(factory=dict)


class CycleLog:
    def __init__(self, store: Store, name: str, clock: Clock, deadline: float) -> None:
        self._store, self.name, self._clock, self._deadline = store, name, clock, deadline
        self._key = self._key_for(PREFIX, name)
        self.id = name  # what attempts are counted under

    def read(self) -> CycleState:
        return self._key.read().by_name.get(self.name, CycleState())

    def change(self, change: Callable[[CycleState], CycleState]) -> CycleState:
        return self._change(self._key, self.name, change)

    def enter(self, *, may_renew: bool, may_create: bool, owner: str = "") -> None:
        """Note that the cycle has begun, and that `owner` takes part in it."""

        def apply(state: CycleState) -> CycleState:
            if may_renew and state.is_over(now := self._clock()):
                again = f"{self.name}{_AGAIN}{now.isoformat()}"
                state = CycleState(
                    changed=state.changed, began=now, id=again, workers=state.workers
                )
            elif may_create and not state.began:
                state = evolve(state, began=self._clock())
            return evolve(state, workers=with_name(state.workers, owner)) if owner else state

        self.id = self.change(apply).id or self.name

    def has_id(self, cycle: str) -> bool:
        return cycle == self.name or cycle.startswith(self.name + _AGAIN)

    def owner(self, worker: str) -> str:
        """A lease belongs to one worker in one cycle."""
        return f"{worker} in {self.name}"

    def includes(self, owner: str) -> bool:
        return owner.endswith(self.owner(""))

    def working(self, owner: str) -> tuple[str, ...]:
        return self._worker_key(owner).read().by_name.get(owner, CycleState()).working

    def add_working(self, owner: str, subject: str) -> None:
        self._change_working(owner, lambda working: with_name(working, subject))

    def remove_working(self, owner: str, subject: str) -> None:
        self._change_working(owner, lambda working: without_name(working, subject))

    def _change_working(
        self, owner: str, change: Callable[[tuple[str, ...]], tuple[str, ...]]
    ) -> None:
        self._change(self._worker_key(owner), owner, lambda s: evolve(s, working=change(s.working)))

    def _change(
        self, key: Record[Cycles], name: str, change: Callable[[CycleState], CycleState]
    ) -> CycleState:
        def apply(cycles: Cycles) -> tuple[Cycles, CycleState]:
            old = cycles.by_name.get(name, CycleState())
            if (new := change(old)) == old:
                return cycles, old
            now = self._clock()
            kept = {
                other: state
                for other, state in cycles.by_name.items()
                if other != name and now - (state.changed or now) < KEPT_FOR
            }
            if new != CycleState(changed=new.changed):
                kept[name] = evolve(new, changed=now)
            return Cycles(kept), new

        return key.update(apply)

    def _worker_key(self, owner: str) -> Record[Cycles]:
        return self._key_for("worker/", owner.removesuffix(self.owner("")))

    def _key_for(self, prefix: str, name: str) -> Record[Cycles]:
        key = f"{prefix}{zlib.crc32(key_bytes(name)) % KEYS:04}"
        return cycles_key(self._store, key, self._deadline)


class CycleBreaker:
    """The breaker that a cycle's workers share. It lasts one cycle, so it never probes."""

    def __init__(self, log: CycleLog, policy: Policy, clock: Clock) -> None:
        self._log, self._clock = log, clock
        self._policy = evolve(policy, probes=False) if policy.probes else policy

    def admit(self, provider: str) -> Permit | None:
        answer = self.admit_or_refuse(provider)
        return answer if isinstance(answer, Permit) else None

    def admit_or_refuse(self, provider: str) -> Permit | Failure:
        state = self._log.change(lambda s: evolve(s, providers=with_name(s.providers, provider)))
        breaker = Breaker(self._policy, state.health)
        return breaker.failure(provider) or cast(Permit, breaker.admit(provider, self._clock())[1])

    def record(self, permit: Permit | None, failure: Failure | None) -> None:
        def apply(state: CycleState) -> CycleState:
            breaker = Breaker(self._policy, state.health).record(permit, failure, self._clock())
            return evolve(state, health=breaker._health)

        can_have_a_streak = self._policy.down_after > 1 or self._policy.unknown_after > 1
        if permit and (failure or can_have_a_streak):
            self._log.change(apply)

    @property
    def outages(self) -> dict[str, Outage]:
        return Breaker(self._policy, self._log.read().health).outages


def cycles_key(store: Store, key: str, deadline: float) -> Record[Cycles]:
    return Record(store, key, Cycles(), deadline=deadline)
