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

from .._decisions.attempts import Tries, after, before
from .._model.policy import Policy
from .._model.values import Failure
from ..breaker import Breaker, Permit, all_down
from .log import LoggedCall

_NO_VERDICT = Failure("no_verdict")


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
    needless_retries: int = 0  # calls that the breaker let through and the retry rule would not
    failures: defaultdict[str, Counter[str]] = Factory(lambda: defaultdict(Counter))

    def count_call(self, call: LoggedCall, permit: Permit | None) -> None:
        self.calls += 1
        if call.failure and call.failure.kind != _NO_VERDICT.kind:
            self.failing_calls += 1
            self.failing_calls_skipped += permit is None
        else:
            self.good_calls_deferred += permit is None
        if failure := _failure_of(call):
            self.failures[call.provider][str(failure.kind)] += 1

    def count_round(self, *, aborted: bool, all_passed: bool) -> None:
        self.rounds += 1
        self.aborted += aborted
        self.withheld += not aborted and not all_passed
        self.published += not aborted and all_passed

    def count_retries(self, policy: Policy, made: Iterable[LoggedCall]) -> None:
        """Put one round's calls through the retry rule."""
        history: defaultdict[tuple[str, str], Tries] = defaultdict(Tries)
        for call in made:
            tries = before(policy, history[call.unit, call.provider], call.now)
            if isinstance(tries, Tries):
                history[call.unit, call.provider], _ = after(policy, tries, _failure_of(call))
            else:
                self.needless_retries += 1


def _failure_of(call: LoggedCall) -> Failure | None:
    return call.failure or (None if call.usable else _NO_VERDICT)


def replay(calls: Iterable[LoggedCall], policy: Policy) -> Summary:
    rounds = (list(group) for _, group in groupby(calls, key=lambda call: call.round))
    return (_in_event_time if policy.probes else _round_by_round)(rounds, policy)


def _round_by_round(rounds: Iterable[list[LoggedCall]], policy: Policy) -> Summary:
    """A new breaker for each round."""
    summary = Summary()
    for calls in rounds:
        breaker, now, made = Breaker(policy), calls[0].now, []
        for call in calls:
            breaker, permit = breaker.admit(call.provider, now)
            breaker = breaker.record(permit, call.failure, now)
            summary.count_call(call, permit)
            if permit:
                made.append(call)
        summary.count_retries(policy, made)
        summary.count_round(
            aborted=all_down({call.provider for call in calls}, breaker.outages),
            all_passed=_all_passed(calls, calls),
        )
    return summary


def _in_event_time(rounds: Iterable[list[LoggedCall]], policy: Policy) -> Summary:
    """One breaker throughout. A call asks for a permit when it starts and reports when it ends."""
    summary, breaker = Summary(), Breaker(policy)
    running: list[tuple[datetime, int, Permit, Failure | None]] = []
    begun: defaultdict[int, tuple[list[LoggedCall], list[LoggedCall]]] = defaultdict(
        lambda: ([], [])
    )
    for order, (number, size, call) in enumerate(_by_start(rounds)):
        while running and running[0][0] <= call.now:
            end, _, held, failure = heapq.heappop(running)
            breaker = breaker.record(held, failure, end)
        breaker, permit = breaker.admit(call.provider, call.now)
        summary.count_call(call, permit)
        calls, made = begun[number]
        calls.append(call)
        if permit:
            made.append(call)
            end = call.now + timedelta(seconds=call.seconds)
            heapq.heappush(running, (end, order, permit, call.failure))
        if len(calls) == size:
            del begun[number]
            passed = _all_passed(calls, made)
            down = all_down({call.provider for call in calls}, breaker.outages)
            summary.count_retries(policy, made)
            summary.count_round(aborted=down and not passed, all_passed=passed)
    return summary


def _all_passed(recorded: list[LoggedCall], made: list[LoggedCall]) -> bool:
    return {call.unit for call in recorded} == {call.unit for call in made if call.usable}


def _by_start(rounds: Iterable[list[LoggedCall]]) -> Iterator[tuple[int, int, LoggedCall]]:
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


def _without_text(call: LoggedCall) -> LoggedCall:
    failure = call.failure and Failure(call.failure.kind, resets_at=call.failure.resets_at)
    return evolve(call, failure=failure)
