"""The one attempt loop. A round, the `run` command and a Guardian's step all go through it."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Protocol

from .._decisions.attempts import Action, Answer
from .flows import Flow


class Run(NamedTuple):
    """Make an attempt now."""

    provider: str
    started: datetime


class Journal(Protocol):
    """Keeps the attempts of one step, in memory or in a store, and applies the retry rule."""

    def begin_attempt(self) -> Run | Answer:
        """Record that an attempt begins, or answer why there is to be none."""

    def end_attempt(self, run: Run, returned: Any, raised: Exception | None) -> Answer:
        """Record what the attempt returned or raised. RETRY asks for another attempt."""


def drive(journal: Journal, call: Callable[[str], Any]) -> Flow[Answer]:
    """Call `call(provider)` until the journal has an answer."""
    while True:
        run = journal.begin_attempt()
        if isinstance(run, Answer):
            return run
        returned, raised = None, None
        try:
            returned = yield partial(call, run.provider)
        except Exception as error:
            raised = error
        answer = journal.end_attempt(run, returned, raised)
        if answer.action is not Action.RETRY:
            return answer
