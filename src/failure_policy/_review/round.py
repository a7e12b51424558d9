"""A review round: retry, breaker and gate around the caller's own function."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from .._decisions.attempts import Action, next_action
from .._decisions.breaker import Permit
from .._decisions.exits import ExitStatus, all_down_line
from .._decisions.gate import Decision, Failed, Passed, Standing, gate
from .._model.policy import REVIEW, Policy
from .._model.values import Failure, Word, strings
from .._running.calls import LocalBreaker, blocking, failure_from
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
        self._attempts_of: dict[str, list[Attempt]] = {item: [] for item in strings(items)}
        self._standings: dict[str, Standing] = dict.fromkeys(self._attempts_of)
        self._rule, self._filed, self._clock = rule, filed, clock
        self._breaker = breaker or LocalBreaker(self._policy, clock)
        self._attempts: list[Attempt] = []
        self._turned_away: dict[str, str] = {}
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

        def judge(item: str) -> None:
            while not cancelled.is_set() and (permit := self._admit(item)):
                started = self._clock()
                try:
                    result: Result | Exception = call(item, permit.provider)
                except Exception as error:
                    result = error
                self._record(item, permit, started, result)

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
                # A stored breaker does I/O, which must not hold up the event loop.
                while permit := await asyncio.to_thread(self._admit, item):
                    started = self._clock()
                    try:
                        begun = call(item, permit.provider)
                        result: Result | Exception = (
                            await begun if isinstance(begun, Awaitable) else begun
                        )
                    except Exception as error:
                        result = error
                    await asyncio.to_thread(self._record, item, permit, started, result)

        tasks = [asyncio.ensure_future(work()) for _ in range(workers)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
        return await asyncio.to_thread(self._result)

    def _admit(self, item: str) -> Permit | None:
        """A permit for the item's next attempt, or None if it gets no more."""
        if isinstance(self._standings[item], (Passed, Failed)):
            return None
        for provider in dict.fromkeys(
            (self._prefer.get(item, self._providers[0]), *self._providers)
        ):
            tried = self._attempts_of[item]
            failures = [a.failure for a in tried if a.provider == provider and a.failure]
            if next_action(self._policy, failures) in (Action.RUN, Action.RETRY):
                if permit := self._breaker.admit(provider):
                    return permit
                if outage := self._breaker.status(provider):
                    self._turned_away[item] = outage.kind
            elif not (failures[-1].kind.provider_down or self._breaker.status(provider)):
                return None  # the failure is the item's answer; another provider is no retry
            if failures and not self._policy.failover:
                return None
        return None

    def _record(
        self, item: str, permit: Permit, started: datetime, result: Result | Exception
    ) -> None:
        error = result if isinstance(result, Exception) else None
        standing = failure_from(error, self._policy, self._clock()) if error else blocking(result)
        if not isinstance(standing, (Passed, Failed, Failure)):
            raise TypeError(f"return Passed, Failed or a Failure, not {type(standing).__name__}")
        failure = standing if isinstance(standing, Failure) else None
        attempt = Attempt(item, permit.provider, started, failure, error)
        self._standings[item] = standing
        self._attempts_of[item].append(attempt)
        self._attempts.append(attempt)
        self._breaker.record(permit, failure)

    def _result(self) -> RoundResult:
        judged = {i: s for i, s in self._standings.items() if isinstance(s, (Passed, Failed))}
        unjudged = {
            item: standing.kind if standing else self._turned_away.get(item, "unknown_error")
            for item, standing in self._standings.items()
            if not isinstance(standing, (Passed, Failed))
        }
        outages = {p: outage for p in self._providers if (outage := self._breaker.status(p))}
        decision = gate(self._rule, self._standings, filed=self._filed)
        count = f"{len(judged)} of {len(self._standings)} items judged"
        if unjudged:
            count += f"; the rest stopped by {', '.join(sorted(set(unjudged.values())))}"
        if unjudged and len(outages) == len(self._providers):
            ending, line = Ending.ABORTED, all_down_line(self._policy, outages)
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
