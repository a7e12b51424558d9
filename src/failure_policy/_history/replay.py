"""What a policy would have done to a log of attempts. Only the recorded calls are replayed."""

from __future__ import annotations

import heapq
import pickle
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from itertools import groupby

from attrs import Factory, define, evolve

from .._decisions.breaker import Breaker, Permit
from .._model.policy import Policy
from .._model.values import Failure
from .log import Call


@define
class Summary:
    rounds: int = 0
    aborted: int = 0
    withheld: int = 0
    published: int = 0
    calls: int = 0
    failing_calls: int = 0
    failing_calls_skipped: int = 0
    good_calls_deferred: int = 0
    failures: defaultdict[str, Counter[str]] = Factory(lambda: defaultdict(Counter))

    def count_call(self, call: Call, permit: Permit | None) -> None:
        self.calls += 1
        if call.failure:
            self.failing_calls += 1
            self.failing_calls_skipped += permit is None
        else:
            self.good_calls_deferred += permit is None
        if call.failure or not call.usable:
            self.failures[call.provider][
                str(call.failure.kind) if call.failure else "no_verdict"
            ] += 1

    def count_round(self, *, all_down: bool, all_passed: bool) -> None:
        self.rounds += 1
        self.aborted += all_down
        self.withheld += not all_down and not all_passed
        self.published += not all_down and all_passed


def replay(calls: Iterable[Call], policy: Policy) -> Summary:
    rounds = (list(group) for _, group in groupby(calls, key=lambda call: call.round))
    return (_in_event_time if policy.probes else _round_by_round)(rounds, policy)


def _round_by_round(rounds: Iterable[list[Call]], policy: Policy) -> Summary:
    """A new breaker for each round."""
    summary = Summary()
    for calls in rounds:
        breaker, now = Breaker(policy), calls[0].now
        for call in calls:
            breaker, permit = breaker.admit(call.provider, now)
            breaker = breaker.record(permit, call.failure, now)
            summary.count_call(call, permit)
        summary.count_round(
            all_down=breaker.all_down({call.provider for call in calls}, now),
            all_passed={call.unit for call in calls}
            == {call.unit for call in calls if call.usable},
        )
    return summary


def _in_event_time(rounds: Iterable[list[Call]], policy: Policy) -> Summary:
    """One breaker throughout. A call asks for a permit when it starts and reports when it ends."""
    summary, breaker = Summary(), Breaker(policy)
    running: list[tuple[datetime, int, Permit, Failure | None]] = []
    begun: defaultdict[int, list[tuple[Call, bool]]] = defaultdict(list)
    for order, (number, size, call) in enumerate(_by_start(rounds)):
        while running and running[0][0] <= call.now:
            end, _, held, failure = heapq.heappop(running)
            breaker = breaker.record(held, failure, end)
        breaker, permit = breaker.admit(call.provider, call.now)
        if permit:
            end = call.now + timedelta(seconds=call.seconds)
            heapq.heappush(running, (end, order, permit, call.failure))
        summary.count_call(call, permit)
        begun[number].append((call, call.usable and permit is not None))
        if len(begun[number]) == size:
            calls = begun.pop(number)
            all_passed = {c.unit for c, _ in calls} == {c.unit for c, passed in calls if passed}
            all_down = all(breaker.status(c.provider) for c, _ in calls)
            summary.count_round(all_down=all_down and not all_passed, all_passed=all_passed)
    return summary


def _by_start(rounds: Iterable[list[Call]]) -> Iterator[tuple[int, int, Call]]:
    """Each call with its round's number and size. Rounds overlap, so they are sorted on disk."""
    rows = (
        (call.now.timestamp(), pickle.dumps((number, len(calls), _without_text(call))))
        for number, calls in enumerate(rounds)
        for call in calls
    )
    with closing(sqlite3.connect("")) as scratch:  # a private temporary file
        scratch.execute("CREATE TABLE calls (start REAL, call BLOB)")
        scratch.executemany("INSERT INTO calls VALUES (?, ?)", rows)
        for (row,) in scratch.execute("SELECT call FROM calls ORDER BY start, rowid"):
            yield pickle.loads(row)


def _without_text(call: Call) -> Call:
    failure = call.failure and Failure(call.failure.kind, resets_at=call.failure.resets_at)
    return evolve(call, failure=failure)
