"""The record that all subjects share: blockers, the outbox, and how recent cycles went."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, field, frozen

from .._decisions.blockers import Blockers
from .._decisions.breaker import Health, Outage
from .._decisions.exits import ExitStatus, all_down_line
from .._model.policy import Policy
from .._model.redaction import printable
from .records import PENDING, WITHHELD, Lease

_CYCLES_KEPT = 8


@frozen
class CycleLog:
    name: str
    providers: tuple[str, ...] = ()  # those that its steps named
    health: Mapping[str, Health] = field(factory=dict)  # the state of its breaker
    working: Mapping[str, str] = field(factory=dict)  # subject -> the worker that began it
    unfinished: Mapping[str, str] = field(factory=dict)  # subject -> why

    def condensed(self) -> CycleLog:
        """One subject for each reason is enough to give the same exit status again."""
        examples = {why: subject for subject, why in self.unfinished.items()}
        return evolve(self, unfinished={subject: why for why, subject in examples.items()})


@frozen
class Board:
    blockers: Blockers = field(factory=Blockers)
    cycles: tuple[CycleLog, ...] = ()
    courier: Lease | None = None  # on the outbox, so that two workers do not both send it

    def log(self, cycle: str) -> CycleLog:
        return next((log for log in self.cycles if log.name == cycle), CycleLog(cycle))

    def with_cycle(self, cycle: str, **changes: Any) -> Board:
        old = self.log(cycle)
        new = evolve(old, **changes)
        if new == old:
            return self
        if any(log is old for log in self.cycles):
            return evolve(self, cycles=tuple(new if log is old else log for log in self.cycles))
        return evolve(self, cycles=(*(log.condensed() for log in self.cycles), new)[-_CYCLES_KEPT:])

    def with_subject_ended(self, cycle: str, subject: str, why: str) -> Board:
        """Work on a subject has ended. `why` says what is unfinished, if anything is."""
        log = self.log(cycle)
        working, unfinished = dict(log.working), {**log.unfinished, subject: why}
        working.pop(subject, None)
        if not why:
            del unfinished[subject]
        return self.with_cycle(cycle, working=working, unfinished=unfinished)


@frozen(kw_only=True)
class CycleResult:
    """How a cycle ended.

    :param causes: The kinds that stopped work and were not recovered from.
    :param unsent: How many reports still wait in the outbox.
    """

    exit_status: ExitStatus
    last_line: str
    causes: tuple[str, ...] = ()
    unsent: int = 0


def conclude(
    board: Board,
    cycle: str,
    policy: Policy,
    configured: Iterable[str],
    outages: Mapping[str, Outage],
    trouble: str,
) -> CycleResult:
    """`trouble` is what went wrong and could not be put on the board."""
    log, unsent = board.log(cycle), len(board.blockers.outbox)
    reasons = set(log.unfinished.values())
    causes = tuple(sorted(reasons - {WITHHELD, PENDING}))
    providers = sorted({*configured, *log.providers})
    line = all_down_line(policy, providers, outages) if causes else ""
    status = ExitStatus.of(
        all_down=bool(line),
        blocked=bool(causes or trouble) or WITHHELD in reasons,
        pending=bool(reasons or log.working or unsent),
    )
    if status is ExitStatus.BLOCKED:
        named = ", ".join(filter(None, (*causes, trouble)))
        line = f"blocked: {named or 'an unjudged item could change an outcome'}"
    elif status is ExitStatus.PENDING:
        waiting = "a subject has yet to settle, or another worker has it"
        line = f"pending: {'reports are unsent' if unsent else waiting}"
    elif status is ExitStatus.OK:
        line = "completed"
    return CycleResult(exit_status=status, last_line=printable(line), causes=causes, unsent=unsent)
