"""How a cycle ended."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from attrs import frozen

from ..._decisions.exits import ExitStatus
from ..._model.policy import Policy
from ..._model.redaction import printable
from ...breaker import Outage, all_down_line
from .record import PENDING


@frozen(kw_only=True)
class CycleResult:
    """How a cycle ended.

    :param exit_status: What your program should exit with.
    :param last_line: What it should print last.
    :param causes: The kinds that stopped work and were not recovered from.
    :param unsent: How many reports still wait in the outbox.
    """

    exit_status: ExitStatus
    last_line: str
    causes: tuple[str, ...] = ()
    unsent: int = 0


def conclude(
    policy: Policy,
    reasons: Collection[str],
    providers: Sequence[str],
    outages: Mapping[str, Outage],
    *,
    unsent: int,
    trouble: str,
) -> CycleResult:
    """`reasons` say why subjects are unfinished. `trouble` is what could not be stored."""
    causes = tuple(sorted(set(reasons) - {PENDING}))
    line = all_down_line(policy, providers, outages) if causes else ""
    status = ExitStatus.of(
        all_down=bool(line),
        blocked=bool(causes or trouble),
        pending=bool(reasons or unsent),
    )
    if status is ExitStatus.BLOCKED:
        line = f"blocked: {', '.join(filter(None, (*causes, trouble)))}"
    elif status is ExitStatus.PENDING:
        waiting = "a subject has yet to settle, or another worker has it"
        line = f"pending: {'reports are unsent' if unsent else waiting}"
    elif status is ExitStatus.OK:
        line = "completed"
    return CycleResult(exit_status=status, last_line=printable(line), causes=causes, unsent=unsent)
