"""A review round: retry, breaker and gate around the caller's own function."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from .._decisions.exits import ExitStatus, all_down_line
from .._decisions.gate import Decision, Failed, Passed, Standing, gate
from .._model.policy import REVIEW, Policy
from .._model.values import Failure, Word, strings
from .._running.calls import require_sync
from .._running.flows import Flow, run_flow, run_flow_async
from .._running.loop import Run, drive
from .._running.memory import LocalBreaker, MemoryJournal
from .._storage.clock import Clock, utc_now

if TYPE_CHECKING:
    from .._storage.breaker import StoredBreaker

Result = Passed | Failed | Failure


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
    :param judged: The rows to post. Empty unless the round is published; never holds a Failure.
    :param unjudged: The items to run again, each with the kind that stopped it.
    :param down: The providers that are down, each with the kind that took it down.
    """

    ending: Ending
    exit_status: ExitStatus
    last_line: str
    decision: Decision | None
    judged: Mapping[str, Passed | Failed]
    unjudged: Mapping[str, str]
    down: Mapping[str, str]
    attempts: tuple[Attempt, ...]


class Round:
    """One pass over a subject's items. Make a new one for each round.

    :param providers: In order of preference.
    :param prefer: By item, a provider to try first.
    :param rule: With ``filed``, as for :func:`gate`.
    :param breaker: A :class:`StoredBreaker` to share with other workers. Its policy is the
        default for ``policy``; without one the default is ``REVIEW``.
    """

    def __init__(
        self,
        items: Iterable[str],
        providers: Iterable[str],
        *,
        policy: Policy | None = None,
        prefer: Mapping[str, str] | None = None,
        rule: str = "all_must_pass",
        filed: Mapping[str, Any] | None = None,
        breaker: StoredBreaker | None = None,
        clock: Clock = utc_now,
    ) -> None:
        self._policy = policy or (breaker.policy if breaker else REVIEW)
        self._providers = tuple(dict.fromkeys(strings(providers)))
        self._prefer = dict(prefer or {})
        self._standings: dict[str, Standing] = dict.fromkeys(strings(items))
        self._rule, self._filed, self._clock = rule, filed, clock
        self._breaker = breaker or LocalBreaker(self._policy, clock)
        self._attempts: list[Attempt] = []
        self._stopped_by: dict[str, str] = {}
        if not self._providers:
            raise ValueError("name at least one provider")
        if strangers := set(self._prefer.values()).difference(self._providers):
            raise ValueError(f"preferred provider {min(strangers)!r} is not among the providers")
        gate(rule, self._standings, filed=filed)  # refuse a bad rule before any call is paid for

    @property
    def attempts(self) -> tuple[Attempt, ...]:
        """Every attempt that has reported so far, also after a cancellation."""
        return tuple(self._attempts)

    def run(self, call: Callable[[str, str], Result], *, workers: int = 1) -> RoundResult:
        """Judge each item with ``call(item, provider)``, on that many threads.

        ``call`` returns :class:`Passed`, :class:`Failed` or a :class:`Failure`. An exception that
        it raises is read as a Failure; a cancellation passes through and records nothing.
        """
        cancelled = threading.Event()

        def guarded(item: str, provider: str) -> Result:
            if cancelled.is_set():
                raise CancelledError
            return call(item, provider)

        def judge(item: str) -> None:
            run_flow(self._judge(item, guarded))

        if workers == 1:
            for item in self._standings:
                judge(item)
        else:
            with ThreadPoolExecutor(workers) as pool:
                try:
                    list(pool.map(judge, self._standings))
                finally:
                    cancelled.set()
        return self._result()

    async def run_async(
        self, call: Callable[[str, str], Awaitable[Result]], *, workers: int = 1
    ) -> RoundResult:
        """The same for a coroutine function, with that many items at once."""
        import asyncio  # already loaded wherever this runs

        if workers < 1:
            raise ValueError("workers must be at least 1")
        items = iter(self._standings)

        async def work() -> None:
            for item in items:
                await run_flow_async(self._judge(item, call))

        tasks = [asyncio.ensure_future(work()) for _ in range(workers)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return await asyncio.to_thread(self._result)

    def _judge(self, item: str, call: Callable[[str, str], Any]) -> Flow[None]:
        if isinstance(self._standings[item], (Passed, Failed)):
            return
        providers = (self._prefer.get(item, self._providers[0]), *self._providers)
        journal = MemoryJournal(
            self._policy, providers, self._breaker, self._clock, partial(self._keep, item)
        )
        answer = yield from drive(journal, partial(call, item))
        if answer.failure:
            self._stopped_by[item] = answer.failure.kind

    def _keep(self, item: str, run: Run, result: object, error: Exception | None) -> None:
        if not isinstance(result, (Passed, Failed, Failure)):
            name = type(require_sync(result)).__name__
            raise TypeError(f"return Passed, Failed or a Failure, not {name}")
        failure = result if isinstance(result, Failure) else None
        self._standings[item] = result
        self._attempts.append(Attempt(item, run.provider, run.started, failure, error))

    def _result(self) -> RoundResult:
        judged = {i: s for i, s in self._standings.items() if isinstance(s, (Passed, Failed))}
        unjudged = {
            item: self._stopped_by.get(item, "unknown_error")
            for item, standing in self._standings.items()
            if not isinstance(standing, (Passed, Failed))
        }
        outages = {p: o for p, o in self._breaker.outages.items() if p in self._providers}
        decision = gate(self._rule, self._standings, filed=self._filed)
        count = f"{len(judged)} of {len(self._standings)} items judged"
        if unjudged:
            count += f"; the rest stopped by {', '.join(sorted(set(unjudged.values())))}"
        if unjudged and (line := all_down_line(self._policy, self._providers, outages)):
            ending = Ending.ABORTED
        else:
            ending = Ending.PUBLISHED if decision.decided else Ending.WITHHELD
            line = f"{ending}: {count}"
        published = ending is Ending.PUBLISHED
        return RoundResult(
            ending=ending,
            exit_status=ExitStatus.of(all_down=ending is Ending.ABORTED, blocked=bool(unjudged)),
            last_line=line,
            decision=decision if published else None,
            judged=judged if published else {},
            unjudged=unjudged,
            down={provider: outage.kind for provider, outage in outages.items()},
            attempts=self.attempts,
        )
