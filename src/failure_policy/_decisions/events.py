"""What a round or a cycle tells its `on_event` hook."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from attrs import field, frozen

from .._model.values import Failure


@frozen(kw_only=True)
class Event:
    """One thing that happened in a round or a cycle.

    :param type: ``"attempt"``: a call has ended. ``"wait"``: a wait begins. ``"move"``: an item
        goes to another provider. ``"stop"``: a step is stopped without a call. ``"ending"``: a
        round, a Failover's call, or the work on a subject, has ended.
    :param round: The name of the round or cycle. Each call of a Failover has a random one.
    :param at: When it began.
    :param subject: In a cycle, the subject.
    :param item: The item, if there is one.
    :param step: In a cycle, the step.
    :param provider: The provider that was called, is waited for, or is moved to.
    :param seconds: How long it took. For a wait, how long it will take, or None if it lasts until
        another call answers.
    :param outcome: For an attempt: ``"passed"``, ``"failed"``, ``"done"``, ``"pending"`` or, with
        a failure, the :class:`Action` that follows. For an ending: the round's :class:`Ending` or
        ``"cancelled"``, a Failover's ``"done"``, ``"stop"`` or ``"cancelled"``, or a subject's
        ``"completed"``, ``"blocked"`` or ``"pending"``.
    :param failure: The attempt's failure, or the one behind a wait, move, stop or crash.
    :param value: The ``value`` of the :class:`Passed` or :class:`Failed` that you returned.
    :param error: What the call raised.
    """

    type: Literal["attempt", "wait", "move", "stop", "ending"]
    round: str
    at: datetime
    subject: str = ""
    item: str = ""
    step: str = ""
    provider: str = ""
    seconds: float | None = None
    outcome: str = ""
    failure: Failure | None = None
    value: Any = field(default=None, repr=False)
    error: Exception | None = field(default=None, repr=False, eq=False)
