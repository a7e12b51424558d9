"""What a round came to, as data and as a public summary."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from attrs import field, frozen

from .._decisions.exits import ExitStatus, retry_stamp
from .._decisions.gate import Decision, Failed, Passed, Standing
from .._model.values import Failure, Word
from .comment import comment


class Ending(Word):
    """How a round ended."""

    PUBLISHED = "published"  #: There is an outcome to post.
    WITHHELD = "withheld"  #: An unjudged item could change the outcome.
    ABORTED = "aborted"  #: Every provider is down.


@frozen
class Attempt:
    """One call. ``failure`` is None if it judged the item. ``error`` is what it raised."""

    item: str
    provider: str
    started: datetime
    failure: Failure | None
    error: Exception | None = field(default=None, repr=False, eq=False)


@frozen(kw_only=True)
class RoundResult:
    """What a round came to.

    :param ending: ``"published"``, ``"withheld"`` or ``"aborted"``.
    :param exit_status: What your program should exit with.
    :param last_line: What it should print last.
    :param decision: The gate's answer, if the round is published.
    :param judged: The rows to post. Empty unless the round is published; never holds a Failure.
    :param unjudged: The items to run again, each with the kind that stopped it, or ``"not_run"``
        if ``stop_when`` came before its first call.
    :param down: The providers that are down, each with the kind that took it down.
    :param attempts: Every call, in the order in which they ended.
    :param standings: However the round ended: each item's :class:`Passed`, :class:`Failed` or
        last :class:`Failure`, or None if it never ran. Give it to the next round as ``known``.
    :param providers: The round's providers.
    :param retry_at: When a provider is next worth trying for the unjudged items: its next probe
        or, with no stored breaker, its stated reset. None if there is no known time to wait for.
    """

    ending: Ending
    exit_status: ExitStatus
    last_line: str
    decision: Decision | None
    judged: Mapping[str, Passed | Failed]
    unjudged: Mapping[str, str]
    down: Mapping[str, str]
    attempts: tuple[Attempt, ...]
    standings: Mapping[str, Standing] = field(factory=dict)
    providers: tuple[str, ...] = ()
    retry_at: datetime | None = None

    @property
    def published(self) -> bool:
        """Whether to post."""
        return self.ending is Ending.PUBLISHED

    def summary(self) -> dict[str, Any]:
        """A row for each item and provider, ready for ``json.dumps`` and safe to show to anyone.

        It holds your names and fixed vocabulary only. Unless the round is published, an item that
        has a verdict is only said to be ``judged``.
        """
        on_item: dict[str, list[Attempt]] = {item: [] for item in self.standings}
        for attempt in self.attempts:
            on_item[attempt.item].append(attempt)
        return {
            "ending": str(self.ending),
            "exit_status": int(self.exit_status),
            "outcome": None if self.decision is None else str(self.decision.outcome),
            "retry_at": retry_stamp(self.retry_at),
            "items": [self._item_row(item, attempts) for item, attempts in on_item.items()],
            "providers": [self._provider_row(provider) for provider in self.providers],
        }

    def markdown(self) -> str:
        """The same summary, for a pull request comment or a job summary.

        It is at most 60,000 bytes. The rows that matter least are then counted, and not shown.
        """
        return comment(self.summary())

    def _item_row(self, item: str, attempts: list[Attempt]) -> dict[str, Any]:
        standing = "unjudged" if item in self.unjudged else "judged"
        if item in self.judged:
            standing = "passed" if isinstance(self.judged[item], Passed) else "failed"
        return {
            "item": item,
            "standing": standing,
            "cause": _kind_name(self.unjudged.get(item)),
            "provider": attempts[-1].provider if attempts else None,
            "attempts": len(attempts),
        }

    def _provider_row(self, provider: str) -> dict[str, Any]:
        attempts = [attempt for attempt in self.attempts if attempt.provider == provider]
        return {
            "provider": provider,
            "state": "down" if provider in self.down else "up",
            "cause": _kind_name(self.down.get(provider)),
            "attempts": len(attempts),
            "failures": sum(attempt.failure is not None for attempt in attempts),
        }


def _kind_name(kind: str | None) -> str | None:
    return None if kind is None else str(kind)
