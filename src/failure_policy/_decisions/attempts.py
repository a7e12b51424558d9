"""The retry rule: what happens before an attempt, and what happens after it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from attrs import field, frozen

from .._model.kinds import BUILT_IN, Kind
from .._model.policy import Policy, stored_kind
from .._model.values import Failure, Word
from .gate import Failed, Passed

MOST_ATTEMPTS = 2
_JITTER = 0.1  # the most that a wait is lengthened by, as a share
_ITEMS_OWN = (
    "request_too_large safety_refusal run_limit_reached human_review_hold allowance_exhausted"
).split()


class Action(Word):
    """What to do next."""

    RUN = "run"  #: Make an attempt.
    RETRY = "retry"  #: Make the one extra attempt.
    CORRECT = "correct"  #: Correct the call, then make it again.
    INSTALL = "install"  #: Install what is missing, then check again.
    DONE = "done"  #: The step is complete.
    PENDING = "pending"  #: A follow-up has not settled. Look again next cycle.
    IN_DOUBT = "in_doubt"  #: An unrepeatable step may have happened. Find out, and say so.
    HELD = "held"  #: The subject is held, and this is not the step that it waits on.
    STOP = "stop"  #: The failure is the answer.


@frozen
class Pending:
    """What a step returns while it waits for something to settle. It is no failure."""


Result = Passed | Failed | Pending | Failure | None


@frozen
class Answer:
    """What to do about a step, and why. It is true only once the step is done.

    :param action: What to do.
    :param failure: What stopped the step, if something did.
    :param ran: Whether an attempt was made just now. A step that was already done is skipped.
    :param value: What a step outside any subject returned.
    :param note: A fixed sentence, where the action alone could mislead.
    """

    action: Action
    failure: Failure | None = None
    ran: bool = field(default=False, kw_only=True, eq=False)
    value: Any = field(default=None, kw_only=True, eq=False, repr=False)
    note: str = field(default="", kw_only=True, eq=False)

    def __bool__(self) -> bool:
        return self.action is Action.DONE


DONE = Answer(Action.DONE)


@frozen
class Tries:
    """The attempts of one step on one provider, in one round or cycle."""

    _stored = "cycle attempts malformed kind next"

    cycle: str = ""
    attempts: int = 0
    malformed: int = 0  # calls that were malformed, and so do not count as attempts
    kind: str = ""  # of the failure that the step has not recovered from
    next: Action = Action.RETRY  # RUN while an attempt has yet to report


class Wait(NamedTuple):
    """The provider asked not to be called yet."""

    until: datetime
    seconds: float


def is_items_own(kind: Kind) -> bool:
    """Whether the cause lies in the item, so that another provider would do no better."""
    if kind in _ITEMS_OWN:
        return not kind.provider_down
    return kind not in BUILT_IN and kind.names_cause and kind.scope == "step"


def may_pass(failure: Failure) -> bool:
    """Whether the same call may succeed next time. A 5xx may, whatever cause it quotes."""
    return not failure.kind.names_cause or (failure.status or 0) >= 500


def before(
    policy: Policy, tries: Tries, now: datetime, *, not_before: datetime | None = None
) -> Tries | Wait | Answer:
    """Count the attempt that is about to be made, or say why it is not to be made now."""
    if tries.next is Action.STOP:
        return Answer(Action.STOP, Failure(stored_kind(policy, tries.kind)))
    if not_before and now < not_before:
        return Wait(not_before, min((not_before - now).total_seconds(), policy.max_wait))
    # Until the attempt reports, it is one that failed for no known reason.
    return Tries(tries.cycle, tries.attempts + 1, tries.malformed, "unknown_error", Action.RUN)


def after(
    policy: Policy,
    tries: Tries,
    result: Result,
    *,
    repeatable: bool = True,
    matches_help: bool = False,
    last_attempt: bool = False,
) -> tuple[Tries, Answer]:
    """Take in the result of the attempt that `before` counted, and say what comes next."""
    attempts, malformed = tries.attempts, tries.malformed
    if not isinstance(result, Failure):
        answer = Answer(Action.PENDING) if isinstance(result, Pending) else DONE
        return Tries(tries.cycle, attempts - 1, malformed, "", answer.action), answer
    kind = result.kind
    if not (repeatable or result.refused):
        action = Action.IN_DOUBT
    elif kind == "malformed_call" and not may_pass(result):
        attempts, malformed = attempts - 1, malformed + 1
        action = Action.STOP if matches_help or malformed > policy.corrections else Action.CORRECT
    elif last_attempt or attempts >= MOST_ATTEMPTS or not (repeatable and result.retryable):
        action = Action.STOP
    else:
        to_confirm = kind.provider_down and policy.down_after > 1  # a token may be rotating
        action = Action.RETRY if to_confirm or may_pass(result) else Action.STOP
    return Tries(tries.cycle, attempts, malformed, kind, action), Answer(action, result)


def wait_until(policy: Policy, failure: Failure, now: datetime, jitter: float) -> datetime | None:
    """When to call again, if the failure states a short delay. `jitter` is from 0 to 1."""
    if not failure.resets_at or is_items_own(failure.kind):
        return None
    delay = (failure.resets_at.astimezone(now.tzinfo) - now).total_seconds()
    if not 0 < delay <= policy.max_wait:
        return None
    return now + timedelta(seconds=min(delay * (1 + _JITTER * jitter), policy.max_wait))


def next_action(
    policy: Policy,
    failures: Sequence[Failure],
    *,
    repeatable: bool = True,
    matches_help: bool = False,
) -> Action:
    """Answer ``RUN``, ``RETRY``, ``CORRECT``, ``IN_DOUBT`` or ``STOP``.

    :param failures: The failures of one step on one provider in this round or cycle, in order.
    :param repeatable: False for a step that is not safe to repeat. It is ``IN_DOUBT`` unless the
        failure proves that it was ``refused``.
    :param matches_help: The call agrees with the command's help, so there is nothing to correct.
    """
    if not failures:
        return Action.RUN
    malformed = sum(f.kind == "malformed_call" and not may_pass(f) for f in failures[:-1])
    tries = Tries(attempts=len(failures) - malformed, malformed=malformed)
    _, answer = after(policy, tries, failures[-1], repeatable=repeatable, matches_help=matches_help)
    return answer.action
