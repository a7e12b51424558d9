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
from typing import NamedTuple

from attrs import Factory, define

from .._decisions.breaker import Breaker, Permit
from .._model.policy import Policy
from .._model.values import Failure
from .log import Line

_LONGEST_CALL = 30 * 86_400


class _Call(NamedTuple):
    round: str
    item: str
    provider: str
    start: datetime
    seconds: float
    usable: bool
    failure: Failure | None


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

    def count_call(self, call: _Call, permit: Permit | None) -> None:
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


def replay(lines: Iterable[Line], policy: Policy) -> Summary:
    calls = (_call(line, policy) for line in lines)
    rounds = (list(group) for _, group in groupby(calls, key=lambda call: call.round))
    return (_in_event_time if policy.probes else _round_by_round)(rounds, policy)


def _call(line: Line, policy: Policy) -> _Call:
    start, seconds = line.when(), line.get("seconds", float, 0)
    if not 0 <= seconds <= _LONGEST_CALL:
        raise line.error(f'"seconds" must be from 0 to {_LONGEST_CALL}')
    round_, item, provider = map(line.label, ("round", "unit", "provider"))
    failure = line.failure(policy, start, None)
    return _Call(round_, item, provider, start, seconds, line.get("usable", bool), failure)


def _round_by_round(rounds: Iterable[list[_Call]], policy: Policy) -> Summary:
    """A new breaker for each round."""
    summary = Summary()
    for calls in rounds:
        breaker, now = Breaker(policy), calls[0].start
        for call in calls:
            breaker, permit = breaker.admit(call.provider, now)
            breaker = breaker.record(permit, call.failure, now)
            summary.count_call(call, permit)
        summary.count_round(
            all_down=breaker.all_down({call.provider for call in calls}, now),
            all_passed={call.item for call in calls}
            == {call.item for call in calls if call.usable},
        )
    return summary


def _in_event_time(rounds: Iterable[list[_Call]], policy: Policy) -> Summary:
    """One breaker throughout. A call asks for a permit when it starts and reports when it ends."""
    summary, breaker = Summary(), Breaker(policy)
    running: list[tuple[datetime, int, Permit, Failure | None]] = []
    begun: defaultdict[int, list[tuple[_Call, bool]]] = defaultdict(list)
    for order, (number, size, call) in enumerate(_by_start(rounds)):
        while running and running[0][0] <= call.start:
            end, _, held, failure = heapq.heappop(running)
            breaker = breaker.record(held, failure, end)
        breaker, permit = breaker.admit(call.provider, call.start)
        if permit:
            end = call.start + timedelta(seconds=call.seconds)
            heapq.heappush(running, (end, order, permit, call.failure))
        summary.count_call(call, permit)
        begun[number].append((call, call.usable and permit is not None))
        if len(begun[number]) == size:
            calls = begun.pop(number)
            all_passed = {c.item for c, _ in calls} == {c.item for c, passed in calls if passed}
            all_down = all(breaker.status(c.provider) for c, _ in calls)
            summary.count_round(all_down=all_down and not all_passed, all_passed=all_passed)
    return summary


def _by_start(rounds: Iterable[list[_Call]]) -> Iterator[tuple[int, int, _Call]]:
    """Each call with its round's number and size. Rounds overlap, so they are sorted on disk."""
    rows = (
        (call.start.timestamp(), pickle.dumps((number, len(calls), _without_text(call))))
        for number, calls in enumerate(rounds)
        for call in calls
    )
    with closing(sqlite3.connect("")) as scratch:  # a private temporary file
        scratch.execute("CREATE TABLE calls (start REAL, call BLOB)")
        scratch.executemany("INSERT INTO calls VALUES (?, ?)", rows)
        for (row,) in scratch.execute("SELECT call FROM calls ORDER BY start, rowid"):
            yield pickle.loads(row)


def _without_text(call: _Call) -> _Call:
    failure = call.failure and Failure(call.failure.kind, resets_at=call.failure.resets_at)
    return call._replace(failure=failure)
