"""The retry rule: what happens before an attempt, and what happens after it."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import frozen

from .._model.policy import Policy, stored_kind
from .._model.values import Failure, Word
from .gate import Failed, Passed

MOST_ATTEMPTS = 2
# These name a cause, but can strike a step that is half done. The other named causes refuse it.
_MIDWAY = ("resource_exhausted", "missing_capability", "invalid_configuration", "run_limit_reached")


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
    """What to do about a step, and why. It is true only once the step is done."""

    action: Action
    failure: Failure | None = None

    def __bool__(self) -> bool:
        return self.action is Action.DONE


@frozen
class Tries:
    """The attempts of one step on one provider, in one round or cycle."""

    cycle: str = ""
    attempts: int = 0
    malformed: int = 0  # calls that were malformed, and so do not count as attempts
    kind: str = ""  # of the failure that the step has not recovered from
    next: Action = Action.RETRY  # RUN while an attempt has yet to report


def before(policy: Policy, tries: Tries) -> Tries | Answer:
    """Count the attempt that is about to be made, or answer why there is to be none."""
    if tries.next is Action.STOP:
        return Answer(Action.STOP, Failure(stored_kind(policy, tries.kind)))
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
        action = Action.PENDING if isinstance(result, Pending) else Action.DONE
        return Tries(tries.cycle, attempts - 1, malformed, "", action), Answer(action)
    kind = result.kind
    if kind == "malformed_call":
        attempts, malformed = attempts - 1, malformed + 1
        action = Action.STOP if matches_help or malformed > policy.corrections else Action.CORRECT
    elif not repeatable:
        action = Action.STOP if kind.names_cause and kind not in _MIDWAY else Action.IN_DOUBT
    elif last_attempt or attempts >= MOST_ATTEMPTS or not result.retryable:
        action = Action.STOP
    else:
        to_confirm = kind.provider_down and policy.down_after > 1  # a token may be rotating
        action = Action.RETRY if to_confirm or not kind.names_cause else Action.STOP
    return Tries(tries.cycle, attempts, malformed, kind, action), Answer(action, result)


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
        failure shows that it was refused.
    :param matches_help: The call agrees with the command's help, so there is nothing to correct.
    """
    if not failures:
        return Action.RUN
    malformed = sum(failure.kind == "malformed_call" for failure in failures[:-1])
    tries = Tries(attempts=len(failures) - malformed, malformed=malformed)
    _, answer = after(policy, tries, failures[-1], repeatable=repeatable, matches_help=matches_help)
    return answer.action
