"""The commands with which an operator changes a store. None needs a cycle."""

from __future__ import annotations

from argparse import Namespace
from datetime import timedelta

from .._decisions.exits import ExitStatus
from .._decisions.reports import Site
from .._guardian.cycle import Cycle
from .._guardian.operator import OPERATOR, Operator
from .._model.errors import LeaseError
from .._storage.breaker import StoredBreaker
from .._storage.purge import purge as purge_store
from . import options as shared
from .answers import in_a_cycle, say


def resolve(options: Namespace) -> int:
    """Settle a step in doubt, or decide an item by hand.

    --happened and --never-happened are for a Verdict or payment that is in doubt or pending.
    --passed and --failed are for an item whose runs the sandbox keeps ending.
    """
    operator = Operator(shared.store_of(options), shared.policy_of(options))
    site = Site(options.subject, options.step, item=options.item)
    if not (options.happened or options.never_happened):
        if answer := operator.decide(site, shared.standing_of(options)):
            return say("resolved", "The next cycle goes on from there.")
        return say(answer.action, answer.note, ExitStatus.BLOCKED)
    try:
        operator.resolve(site, happened=options.happened)
    except LeaseError:
        sentence = "The step may still be running. Look again once its worker's cycle has ended."
        return say("busy", sentence, ExitStatus.PENDING)
    then = "It will not run again." if options.happened else "The next cycle runs it again."
    return say("resolved", then)


def redo(options: Namespace) -> int:
    """Make a completed step run again, or one that is backing off.

    A Verdict, or a step that was run with --once, is refused.
    """
    operator = Operator(shared.store_of(options), shared.policy_of(options))
    if operator.redo(Site(options.subject, options.step, item=options.item)):
        return say("redo", "The step runs again the next time that it is asked for.")
    return say("not_done", "No completed step has that name, so nothing changed.")


def dismiss(options: Namespace) -> int:
    """Close a blocker that no longer matters.

    If it stops work again, it is reported anew.
    """
    if Operator(shared.store_of(options)).dismiss(options.id):
        return say("dismissed", "The blocker is closed.")
    return say("not_open", "No open blocker has that id. See history for the ids.")


def remove(options: Namespace) -> int:
    """Remove a subject that has settled.

    Its blockers clear, and its allowances stay. It is refused while a step is in doubt.
    """
    options.cycle = options.cycle or OPERATOR
    return _remove(options)


@in_a_cycle
def _remove(cycle: Cycle, options: Namespace) -> int:
    if cycle.remove(options.subject, damaged=options.damaged):
        return say("removed", "Nothing more is needed for this subject.")
    return say("busy", "Another worker has the subject, so nothing changed.", ExitStatus.PENDING)


def reset(options: Namespace) -> int:
    """Put a provider back up, without waiting for a probe."""
    breaker = StoredBreaker(shared.store_of(options))
    was_down = breaker.status(options.provider) is not None
    breaker.reset(options.provider)
    if was_down:
        return say("reset", "Workers will call the provider again.")
    return say("not_down", "No provider of that name was down. See status for the names.")


def purge(options: Namespace) -> int:
    """Delete the records of settled subjects and cleared blockers.

    Allowances stay, and so does the mark of a subject that may have been paid.
    """
    if not 0 <= options.older_than <= 36_500:
        raise ValueError("--older-than takes a number of days from 0 to 36,500")
    subjects = purge_store(shared.store_of(options), timedelta(days=options.older_than))
    return say("purged", "Nothing more is needed.", subjects=subjects)
