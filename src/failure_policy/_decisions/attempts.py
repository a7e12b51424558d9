"""Whether to run something again."""

from __future__ import annotations

from collections.abc import Sequence

from .._model.kinds import Kind
from .._model.policy import Policy
from .._model.values import Failure, Word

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
    malformed = sum(failure.kind == "malformed_call" for failure in failures)
    return after(
        policy,
        failures[-1].kind,
        attempts=len(failures) - malformed,
        malformed=malformed,
        repeatable=repeatable,
        matches_help=matches_help,
    )


def after(
    policy: Policy,
    kind: Kind,
    *,
    attempts: int,
    malformed: int,
    repeatable: bool,
    matches_help: bool,
) -> Action:
    """The same decision from counts, which include the failure just seen."""
    if kind == "malformed_call":
        return Action.STOP if matches_help or malformed > policy.corrections else Action.CORRECT
    if not repeatable:
        return Action.STOP if kind.names_cause and kind not in _MIDWAY else Action.IN_DOUBT
    confirm = kind.provider_down and policy.down_after > 1  # one 401 can be a token rotating
    again = attempts < MOST_ATTEMPTS and (confirm or not kind.names_cause)
    return Action.RETRY if again else Action.STOP
