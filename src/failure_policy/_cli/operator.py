"""The commands with which an operator changes a store. None needs a cycle."""

from __future__ import annotations

from argparse import Namespace
from datetime import timedelta
from typing import Any

from .._decisions.exits import ExitStatus
from .._decisions.reports import Site
from .._guardian import operating
from .._guardian.cycle import Cycle
from .._model.errors import LeaseError
from .._storage.breaker import StoredBreaker
from .._storage.purge import purge as purge_store
from . import options as shared
from .answers import say


def add_verbs(verbs: Any) -> None:
    parser = _add(verbs, resolve, "bounty-7 pay --happened")
    _which_step(parser)
    found = parser.add_mutually_exclusive_group(required=True)
    found.add_argument("--happened", action="store_true", help="it took effect")
    found.add_argument("--never-happened", action="store_true", help="it did not, and now cannot")
    _which_step(_add(verbs, redo, "bounty-7 fetch"))
    parser = _add(verbs, dismiss, "'host/local/missing_capability/gpu#1'")
    parser.add_argument("id", metavar="ID", help="the id in its report, or in history")
    _add(verbs, reset, "claude").add_argument("provider", metavar="PROVIDER")
    parser = _add(verbs, purge, "--older-than 30")
    parser.add_argument(
        "--older-than", type=int, default=0, metavar="DAYS", help="keep what is more recent"
    )


def _add(verbs: Any, run: Any, example: str) -> shared.Parser:
    parser = shared.add_verb(verbs, run, run.__name__, f"{example} --store sqlite:///state.db")
    shared.add_store(parser)
    if run in (resolve, redo):
        shared.add_policy(parser, "guardian")
    return parser


def _which_step(parser: shared.Parser) -> None:
    parser.add_argument("subject", metavar="SUBJECT")
    parser.add_argument("step", metavar="STEP")
    parser.add_argument("--item", default="", help="the item that the step is on")


def _cycle(options: Namespace) -> Cycle:
    return Cycle(shared.store_of(options), operating.OPERATOR, policy=shared.policy_of(options))


def resolve(options: Namespace) -> int:
    """Say what became of an unrepeatable step that is in doubt or pending."""
    site = Site(options.subject, options.step, item=options.item)
    try:
        operating.resolve(_cycle(options), site, happened=options.happened)
    except LeaseError:
        sentence = "The step may still be running. Look again once its worker's lease has lapsed."
        return say("busy", sentence, ExitStatus.PENDING)
    then = "It will not run again." if options.happened else "The next cycle runs it again."
    return say("resolved", then)


def redo(options: Namespace) -> int:
    """Make one completed step run again, or retry a step that is backing off after refusals.

    That includes an unrepeatable step, unless it was run with --once.
    """
    if operating.redo(_cycle(options), Site(options.subject, options.step, item=options.item)):
        return say("redo", "The step runs again the next time that it is asked for.")
    return say("not_done", "No completed step has that name, so nothing changed.")


def dismiss(options: Namespace) -> int:
    """Close a blocker that no longer matters. If it stops work again, it is reported anew."""
    if operating.dismiss(Cycle(shared.store_of(options), operating.OPERATOR), options.id):
        return say("dismissed", "The blocker is closed.")
    return say("not_open", "No open blocker has that id. See history for the ids.")


def reset(options: Namespace) -> int:
    """Put a provider back up in a fleet's breaker, without waiting for a probe."""
    breaker = StoredBreaker(shared.store_of(options))
    was_down = breaker.status(options.provider) is not None
    breaker.reset(options.provider)
    if was_down:
        return say("reset", "Workers will call the provider again.")
    return say("not_down", "No provider of that name was down. See status for the names.")


def purge(options: Namespace) -> int:
    """Delete the records of settled subjects and cleared blockers. Allowances stay.

    A purged subject can be begun again from nothing, so purge only what you no longer list.
    """
    if not 0 <= options.older_than <= 36_500:
        raise ValueError("--older-than takes a number of days from 0 to 36,500")
    subjects = purge_store(shared.store_of(options), timedelta(days=options.older_than))
    return say("purged", "Nothing more is needed.", subjects=subjects)
