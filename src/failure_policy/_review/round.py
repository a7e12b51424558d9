"""A review round: the attempt loop and the gate, around the caller's own function."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

from .._decisions.attempts import Answer, Wait, is_items_own
from .._decisions.exits import ExitStatus
from .._decisions.gate import Failed, Passed, Standing, gate
from .._model.policy import REVIEW, Policy
from .._model.values import Failure, plain
from .._running.calls import require_sync
from .._running.events import Events, Hook
from .._running.flows import Flow, run_flow, run_flow_async
from .._running.loop import Driver, Paused, Run, Sleep
from .._running.memory import MemoryAttemptLog
from .._running.providers import Providers, policy_for, provider_names
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock, checked_clock, utc_now
from .._storage.protocol import new_token
from ..breaker import all_down_line
from .arguments import first_standings, own_providers
from .result import Attempt, Ending, RoundResult

T = TypeVar("T")
Result = Passed | Failed | Failure
_JUDGED = (Passed, Failed)
_NOT_RUN = "not_run"


class _Stopped(BaseException):
    """`stop_when` said to stop. Like a cancellation, it is not read as a call's failure."""


class Round:
    """One pass over a subject's items. Make a new one for each round.

    :param items: The names of the items, at least one, in the order in which to judge them.
    :param providers: In order of preference. A fallback model is one more provider.
    :param policy: By default the ``breaker``'s, or else ``REVIEW``.
    :param prefer: By item, a provider to try first.
    :param only: By item, the only providers that may judge it, in order.
    :param rule: With ``filed``, as for :func:`gate`.
    :param filed: By item, when it was filed.
    :param breaker: A :class:`StoredBreaker` to share with other workers.
    :param clock: Returns the time, with a zone.
    :param known: An earlier round's ``standings``. Items that it judged are not run again. One
        that it failed must be in this round too.
    :param stop_when: Gets the standings before each call. Once it returns true, no call begins.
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
        only: Mapping[str, Iterable[str]] | None = None,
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
        policy, clock = policy_for(policy, breaker, REVIEW), checked_clock(clock)
        filed = None if filed is None else _by_name(filed)
        self._names = provider_names(providers)
        self._standings = first_standings(items, _by_name(known), filed or {})
        self._own_providers = own_providers(
            self._names, self._standings, _by_name(prefer), _by_name(only)
        )
        self._gate = partial(gate, rule, self._standings, filed=filed)
        self._gate()  # refuse a bad rule before any call is paid for
        self._driver = Driver(policy, clock, Events(plain(name or new_token()), on_event))
        self._providers = Providers(self._names, policy, clock, breaker)
        self._stop_when, self._sleep, self._raise_bugs = stop_when, sleep, raise_bugs
        self._uses_store = breaker is not None
        self._attempts: list[Attempt] = []
        self._causes: dict[str, str] = {}  # by item, the kind that left it unjudged
        self._given_up: dict[str, str] = {}  # by provider, the kind that it was given up for
        self._to_retry: dict[str, Failure | None] = {}  # by provider that an unjudged item needs
        self._stopped = False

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
        if self._stop_when:
            call = partial(self._unless_stopped, call)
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
        new_log = _StoppableItemLog if self._stop_when else _ItemLog
        for place, item in queue:
            if self._providers.cancelled or self._stopped:
                return
            providers = self._providers_of(item)
            if self._given_up and all(name in self._given_up for name in providers):
                self._causes[item] = self._given_up[providers[0]]
                continue
            log = new_log(self, item, providers)
            try:
                answer = yield from self._driver.drive(log, partial(call, item), sleep)
            except _Stopped:
                log.drop_attempt(began=False)
                return
            if answer.failure and not self._providers.cancelled:
                self._causes[item] = answer.failure.kind
                for name, failure in log.worth_trying_later().items():
                    self._to_retry[name] = failure or self._to_retry.get(name)
                self._given_up.update(dict.fromkeys(self._to_give_up(place), answer.failure.kind))

    def _providers_of(self, item: str) -> tuple[str, ...]:
        return self._own_providers.get(item, self._names)

    def _ask_whether_to_stop(self) -> None:
        if self._stop_when and not self._stopped and require_sync(self._stop_when(self.standings)):
            self._stopped = True
        if self._stopped:
            raise _Stopped

    def _unless_stopped(self, call: Callable[[str, str], Any], item: str, provider: str) -> Any:
        if self._stopped:  # by another worker, since this one asked
            raise _Stopped
        return call(item, provider)

    def _to_give_up(self, place: int) -> list[str]:
        """The providers that could not judge several items in a row, around the one at `place`.

        It counts in the items' own order, since failures often end sooner than verdicts.
        """

        def counts(item: str) -> bool:
            # An item that found every provider down cost nothing, and a probe may come due.
            standing = self._standings[item]
            return isinstance(standing, Failure) and not is_items_own(standing.kind)

        most = self._driver.policy.give_up_after
        if not (most and counts(self._order[place])):
            return []
        sides = (self._order[place:], reversed(self._order[:place]))
        in_a_row = (item for side in sides for item in takewhile(self._causes.__contains__, side))
        lost = Counter(
            name for item in filter(counts, in_a_row) for name in self._providers_of(item)
        )
        return [name for name, items in lost.items() if items >= most]

    def _end(self) -> RoundResult:
        standings, decision = dict(self._standings), self._gate()
        judged = {item: s for item, s in standings.items() if isinstance(s, _JUDGED)}
        unjudged = {
            item: self._causes.get(item) or (s.kind if isinstance(s, Failure) else _NOT_RUN)
            for item, s in standings.items()
            if item not in judged
        }
        stopped, outages, line = self._stopped, self._providers.outages(), ""
        # What the caller stopped for is published, even if an outage followed it.
        if self._causes and not (stopped and decision.decided):
            line = all_down_line(self._driver.policy, self._names, outages)
        published = decision.decided and not line
        ending = Ending.ABORTED if line else Ending.PUBLISHED if published else Ending.WITHHELD
        # A stop may also have come between a failure and its retry.
        unrecovered = any(cause != _NOT_RUN for cause in unjudged.values())
        self._emit_ending(ending)
        return RoundResult(
            ending=ending,
            exit_status=ExitStatus.of(
                all_down=ending is Ending.ABORTED,
                blocked=unrecovered if published else bool(self._causes) or not stopped,
                pending=not published,
            ),
            last_line=line or f"{ending}: {_progress(len(standings), unjudged)}",
            decision=decision if published else None,
            judged=judged if published else {},
            unjudged=unjudged,
            down={provider: outage.kind for provider, outage in outages.items()},
            attempts=self.attempts,
            standings=standings,
            providers=self._names,
            retry_at=self._providers.retry_at(self._to_retry),
        )

    def _emit_ending(self, outcome: str) -> None:
        seconds = (self._driver.clock() - self._started).total_seconds()
        emit = self._driver.events.emit
        emit(type="ending", at=self._started, seconds=seconds, outcome=str(outcome))


class _ItemLog(MemoryAttemptLog):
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


class _StoppableItemLog(_ItemLog):
    """Asks `stop_when` whenever a call, or the wait for one, is about to begin."""

    def begin_attempt(self, waited_until: datetime | None) -> Run | Paused | Answer:
        turn = super().begin_attempt(waited_until)
        if isinstance(turn, Run) or (isinstance(turn, Paused) and isinstance(turn.on, Wait)):
            self._round._ask_whether_to_stop()
        return turn


def _by_name(values: Mapping[str, T] | None) -> dict[str, T]:
    return {plain(name): value for name, value in (values or {}).items()}


def _progress(items: int, unjudged: Mapping[str, str]) -> str:
    judged = f"{items - len(unjudged)} of {items} items judged"
    if causes := sorted(set(unjudged.values()) - {_NOT_RUN}):
        return f"{judged}; the rest stopped by {', '.join(causes)}"
    return f"{judged}; stopped early, as asked" if unjudged else judged
