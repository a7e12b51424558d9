"""A review round: the attempt loop and the gate, around the caller's own function."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any

from .._decisions.attempts import Answer, is_items_own
from .._decisions.exits import ExitStatus
from .._decisions.gate import Failed, Passed, Standing, gate
from .._model.errors import Misuse
from .._model.policy import REVIEW, Policy
from .._model.values import Failure, strings
from .._running.calls import require_sync
from .._running.events import Events, Hook
from .._running.flows import Flow, run_flow, run_flow_async
from .._running.loop import Driver, Run, Sleep
from .._running.memory import MemoryJournal
from .._running.providers import Providers
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock, utc_now
from .._storage.protocol import new_token
from ..breaker import Breaker, all_down_line
from .result import Attempt, Ending, RoundResult

Result = Passed | Failed | Failure
_JUDGED = (Passed, Failed)
_NOT_RUN = "not_run"


class Round:
    """One pass over a subject's items. Make a new one for each round.

    :param items: The names of the items, in the order in which to judge them.
    :param providers: In order of preference. A fallback model is one more provider.
    :param policy: By default the ``breaker``'s, or else ``REVIEW``.
    :param prefer: By item, a provider to try first.
    :param rule: With ``filed``, as for :func:`gate`.
    :param filed: By item, when it was filed.
    :param breaker: A :class:`StoredBreaker` to share with other workers.
    :param clock: Returns the time, with a zone.
    :param known: An earlier round's ``standings``. Items that it judged are not run again.
    :param stop_when: Gets the standings before each item. Once it returns true, no item is begun.
    :param on_event: Gets each :class:`Event`. What it raises is logged, and stops nothing.
    :param name: Names the round in its events. By default it is random.
    :param sleep: Waits for that many seconds. Under asyncio it may be a coroutine function.
    :param raise_bugs: Raise an exception that no reader recognises, in place of logging it.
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
        known: Mapping[str, Standing] | None = None,
        stop_when: Callable[[Mapping[str, Standing]], object] | None = None,
        on_event: Hook | None = None,
        name: str | None = None,
        sleep: Sleep | None = None,
        raise_bugs: bool = False,
    ) -> None:
        if isinstance(breaker, Breaker):
            raise Misuse("breaker= takes a StoredBreaker; without one, a round makes its own")
        policy = policy or (breaker.policy if breaker else REVIEW)
        self._names, self._prefer = tuple(dict.fromkeys(strings(providers))), dict(prefer or {})
        if not self._names:
            raise ValueError("name at least one provider")
        if strangers := set(self._prefer.values()).difference(self._names):
            raise ValueError(f"preferred provider {min(strangers)!r} is not among the providers")
        self._standings: dict[str, Standing] = dict.fromkeys(strings(items))
        for item, standing in (known or {}).items():
            if (item in self._standings or item in (filed or ())) and _is_verdict(standing):
                self._standings[item] = standing
        self._gate = partial(gate, rule, self._standings, filed=filed)
        self._gate()  # refuse a bad rule before any call is paid for
        self._driver = Driver(policy, clock, Events(name or new_token(), on_event))
        self._providers = Providers(self._names, policy, clock, breaker)
        self._stop_when, self._sleep, self._raise_bugs = stop_when, sleep, raise_bugs
        self._uses_store = breaker is not None
        self._attempts: list[Attempt] = []
        self._causes: dict[str, str] = {}  # by item, the kind that left it unjudged
        self._gave_up_on, self._stopped = "", False

    @property
    def attempts(self) -> tuple[Attempt, ...]:
        """Every attempt that has reported so far, also after a cancellation."""
        return tuple(self._attempts)

    @property
    def standings(self) -> Mapping[str, Standing]:
        """Each item's standing so far, also after a cancellation."""
        return dict(self._standings)

    def run(self, call: Callable[[str, str], Result], *, workers: int = 1) -> RoundResult:
        """Judge each item with ``call(item, provider)``.

        :param call: Returns :class:`Passed`, :class:`Failed` or a :class:`Failure`. An exception
            that it raises is read as a Failure; a cancellation passes through.
        :param workers: How many items are judged at once, each on a thread.
        """
        cancelled = threading.Event()
        with self._running(call, workers, self._sleep or cancelled.wait) as flows:
            if workers == 1:
                run_flow(flows[0])
            else:
                with ThreadPoolExecutor(workers) as pool:
                    try:
                        for worker in as_completed([pool.submit(run_flow, f) for f in flows]):
                            worker.result()
                    finally:
                        self._providers.cancel()
                        cancelled.set()
            return self._end()

    async def run_async(
        self, call: Callable[[str, str], Awaitable[Result]], *, workers: int = 1
    ) -> RoundResult:
        """The same for a coroutine function.

        :param workers: How many items are judged at once.
        """
        import asyncio  # already loaded wherever this runs

        with self._running(call, workers, self._sleep or asyncio.sleep) as flows:
            run = partial(run_flow_async, uses_store=self._uses_store)
            tasks = [asyncio.ensure_future(run(flow)) for flow in flows]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            return await asyncio.to_thread(self._end) if self._uses_store else self._end()

    @contextmanager
    def _running(
        self, call: Callable[[str, str], Any], workers: int, sleep: Sleep
    ) -> Iterator[list[Flow[None]]]:
        """A flow for each worker. They take their items from one queue."""
        if workers < 1:
            raise ValueError("workers must be at least 1")
        self._providers.resume()
        self._started = self._driver.clock()
        self._order = self._to_run()
        queue = enumerate(self._order)
        try:
            yield [self._work(queue, call, sleep) for _ in range(workers)]
        except BaseException:
            self._emit_ending("cancelled")
            raise

    def _to_run(self) -> list[str]:
        return [
            item
            for item, standing in self._standings.items()
            if not isinstance(standing, _JUDGED) and item not in self._causes
        ]

    def _work(
        self, queue: Iterator[tuple[int, str]], call: Callable[[str, str], Any], sleep: Sleep
    ) -> Flow[None]:
        for place, item in queue:
            if self._providers.cancelled or self._should_stop() or self._gave_up_on:
                return
            first = self._prefer.get(item, self._names[0])
            journal = _ItemJournal(self, item, (first, *self._names))
            answer = yield from self._driver.drive(journal, partial(call, item), sleep)
            if answer.failure and not self._providers.cancelled:
                self._causes[item] = answer.failure.kind
                if self._should_give_up(place):
                    self._gave_up_on = answer.failure.kind

    def _should_stop(self) -> bool:
        if self._stop_when and not self._stopped and require_sync(self._stop_when(self.standings)):
            self._stopped = True
        return self._stopped

    def _should_give_up(self, place: int) -> bool:
        """Count in the items' own order, since failures often end sooner than verdicts."""

        def counts(item: str) -> bool:
            # An item that found every provider down cost nothing, and a probe may come due.
            standing = self._standings[item]
            return isinstance(standing, Failure) and not is_items_own(standing.kind)

        most = self._driver.policy.give_up_after
        if not (most and counts(self._order[place])):
            return False
        sides = (self._order[place:], reversed(self._order[:place]))
        in_a_row = (item for side in sides for item in takewhile(self._causes.__contains__, side))
        return sum(map(counts, in_a_row)) >= most

    def _end(self) -> RoundResult:
        standings, decision = dict(self._standings), self._gate()
        judged = {item: s for item, s in standings.items() if isinstance(s, _JUDGED)}
        unjudged = {
            item: self._causes.get(item) or self._gave_up_on or _NOT_RUN
            for item in standings
            if item not in judged
        }
        stopped = bool(unjudged) and self._should_stop()
        outages, line = self._providers.outages(), ""
        # What the caller stopped for is published, even if an outage followed it.
        if self._causes and not (stopped and decision.decided):
            line = all_down_line(self._driver.policy, self._names, outages)
        published = decision.decided and not line
        ending = Ending.ABORTED if line else Ending.PUBLISHED if published else Ending.WITHHELD
        self._emit_ending(ending)
        return RoundResult(
            ending=ending,
            exit_status=ExitStatus.of(
                all_down=ending is Ending.ABORTED,
                blocked=bool(self._causes) or not (published or stopped),
                pending=not published,
            ),
            last_line=line or f"{ending}: {len(judged)} of {len(standings)} {_the_rest(unjudged)}",
            decision=decision if published else None,
            judged=judged if published else {},
            unjudged=unjudged,
            down={provider: outage.kind for provider, outage in outages.items()},
            attempts=self.attempts,
            standings=standings,
            providers=self._names,
        )

    def _emit_ending(self, outcome: str) -> None:
        seconds = (self._driver.clock() - self._started).total_seconds()
        emit = self._driver.events.emit
        emit(type="ending", at=self._started, seconds=seconds, outcome=str(outcome))


class _ItemJournal(MemoryJournal):
    """Keeps each result in the round, before anything else can go wrong."""

    def __init__(self, round_: Round, item: str, preferred: Iterable[str]) -> None:
        super().__init__(round_._driver, round_._providers, preferred)
        self._round, self._item = round_, item

    def where(self) -> dict[str, str]:
        return {"item": self._item}

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        if not isinstance(result, (Passed, Failed, Failure)):
            name = type(require_sync(result)).__name__
            raise TypeError(f"return Passed, Failed or a Failure, not {name}")
        failure = result if isinstance(result, Failure) else None
        self._round._standings[self._item] = result
        self._round._attempts.append(
            Attempt(self._item, run.provider, run.started, failure, raised)
        )
        if raised and failure and failure.is_bug and self._round._raise_bugs:
            raise raised
        return super().end_attempt(run, result, raised)


def _is_verdict(standing: object) -> bool:
    if not isinstance(standing, (Passed, Failed, Failure, type(None))):
        raise Misuse(f"known= holds Passed, Failed, a Failure or None, not {type(standing)}")
    return isinstance(standing, _JUDGED)


def _the_rest(unjudged: Mapping[str, str]) -> str:
    if causes := sorted(set(unjudged.values()) - {_NOT_RUN}):
        return f"items judged; the rest stopped by {', '.join(causes)}"
    return "items judged; stopped early, as asked" if unjudged else "items judged"
