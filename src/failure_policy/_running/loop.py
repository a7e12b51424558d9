"""The one attempt loop. A round, the `run` command and a Guardian's step all go through it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Protocol

from attrs import define, evolve

from .._decisions.attempts import Action, Answer, Result, Wait
from .._decisions.gate import Failed, Passed
from .._model.errors import StateError
from .._model.policy import Policy
from .._model.values import Failure
from .._storage.clock import Clock
from .calls import failure_from
from .events import Events
from .flows import Flow

Sleep = Callable[[float], Any]


class Run(NamedTuple):
    """Make an attempt now."""

    provider: str
    started: datetime


class Paused(NamedTuple):
    """Ask again after a stated delay, or once another call has answered."""

    provider: str
    on: Wait | Future[None]


class AttemptLog(Protocol):
    """Keeps the attempts of one step, in memory or in a store, and applies the retry rule."""

    def where(self) -> dict[str, str]:
        """The subject, item and step, for events."""

    def begin_attempt(self, waited_until: datetime | None) -> Run | Paused | Answer:
        """Record that an attempt begins, or say why it does not."""

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        """Record an attempt's result. RETRY asks for another attempt, on whichever provider."""


@define
class Driver:
    """What all the attempts of one round or cycle share."""

    policy: Policy
    clock: Clock
    events: Events

    def drive(self, log: AttemptLog, call: Callable[[str], Any], sleep: Sleep) -> Flow[Answer]:
        """Call `call(provider)` until the log has an answer."""
        failure, provider, waited_until = None, None, None
        while True:
            turn = log.begin_attempt(waited_until)
            if isinstance(turn, Answer):
                return turn
            if isinstance(turn, Paused):
                seconds = turn.on.seconds if isinstance(turn.on, Wait) else None
                self._emit(log, "wait", turn.provider, failure=failure, seconds=seconds)
                if isinstance(turn.on, Wait):
                    yield partial(sleep, turn.on.seconds)
                    waited_until = turn.on.until  # even if the clock says otherwise
                else:
                    yield turn.on
                continue
            if provider not in (None, turn.provider):
                self._emit(log, "move", turn.provider, failure=failure)
            provider, returned, raised = turn.provider, None, None
            try:
                returned = yield partial(call, provider)
            except Exception as error:
                raised = error
            answer = self.end_attempt(log, turn, returned, raised)
            if answer.action is not Action.RETRY:
                return answer
            failure = answer.failure

    def end_attempt(
        self, log: AttemptLog, run: Run, returned: Any, raised: Exception | None
    ) -> Answer:
        result = self.read_result(returned, raised)
        outcome = "stop"
        try:
            answer = log.end_attempt(run, result, raised)
            outcome = answer.action
            return answer
        finally:  # a call that was paid for gets its event, even if it could not be recorded
            if isinstance(result, Failure) or self.events.all_wanted:
                self._emit_attempt(log, run, result, outcome, raised)

    def read_result(self, returned: Any, raised: Exception | None) -> Any:
        """What a call returned or raised, with any kind as the policy defines it."""
        if raised is not None:
            return failure_from(raised, self.policy, self.clock())
        if isinstance(returned, Failure) and returned.kind in self.policy.kinds:
            return evolve(returned, kind=self.policy.kind(returned.kind))
        return returned

    def _emit_attempt(
        self, log: AttemptLog, run: Run, result: Result, outcome: str, raised: Exception | None
    ) -> None:
        try:
            seconds = (self.clock() - run.started).total_seconds()
        except StateError:  # the clock is the store's, and the store is gone
            seconds = None
        value = None
        if isinstance(result, (Passed, Failed)):
            outcome, value = "passed" if isinstance(result, Passed) else "failed", result.value
        self.events.emit(
            type="attempt",
            at=run.started,
            provider=run.provider,
            seconds=seconds,
            outcome=str(outcome),
            failure=result if isinstance(result, Failure) else None,
            value=value,
            error=raised,
            **log.where(),
        )

    def _emit(self, log: AttemptLog, type_: str, provider: str, **facts: Any) -> None:
        self.events.emit(type=type_, at=self.clock(), provider=provider, **facts, **log.where())
