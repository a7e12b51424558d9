"""What the library itself tells an operator, where no tool has printed an error."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from datetime import datetime, timedelta

from .._decisions.attempts import Action
from .._decisions.exits import stamp
from .._decisions.reports import Site
from .._model.kinds import Kind
from .._model.values import Failure
from .records import PENDING, WITHHELD, Step

EXPIRY_WARNING = timedelta(hours=6)

DOUBT, NEVER_JUDGED, PENDING_TOO_LONG = "human_review_hold", "no_verdict", "pending_too_long"
NOT_NEEDED = "It is absent, but the subject did not list it as needed, so nothing is blocked."
LOST = Failure("unknown_error", detail="The attempt began and never reported.")
ABANDONED = {
    Action.RUN: LOST.detail,
    Action.RETRY: "The extra attempt was never made.",
    Action.CORRECT: "The call was never corrected.",
    Action.INSTALL: "It can be installed, but never was.",
}


def command(verb: str, *names: str, item: str = "", options: Sequence[str] = ()) -> str:
    """A command line that can be typed as it is."""
    # A name that starts with a dash would be read as an option.
    named = [f"--item={item}"] if item.startswith("-") else ["--item", item] if item else []
    if any(name.startswith("-") for name in names) and "--" not in options:
        return shlex.join(["failure-policy", verb, *named, *options, "--", *names])
    return shlex.join(["failure-policy", verb, *names, *named, *options])


def how_to_resolve(site: Site) -> str:
    typed = command("resolve", site.subject, site.step, item=site.item, options=["--happened"])
    return f"Find out whether it took effect. Then run: {typed} (or --never-happened)"


def in_doubt(step: Step) -> Failure:
    detail = "A step that is not safe to repeat began, and nothing shows whether it took effect."
    if step.last.next is not Action.RUN:
        detail += f" It ended with {step.last.kind}. {step.error}"
    return Failure(DOUBT, detail=detail, remedy=how_to_resolve(step.site))


def pending_too_long(step: Step, since: datetime) -> Failure:
    remedy = how_to_resolve(step.site) if step.in_doubt else "Find out what it is waiting for."
    detail = f"It has been pending since {stamp(since)}."
    return Failure(Kind(PENDING_TOO_LONG), detail=detail, remedy=remedy)


def never_judged(items: Sequence[str]) -> Failure:
    return Failure(
        NEVER_JUDGED,
        detail=f"The work ended with no failure, but never judged: {', '.join(items)}",
        remedy="Make the Guardian judge every item that the gate waits on.",
    )


def expiring(expires: datetime, now: datetime, why: str) -> Failure:
    state = {PENDING: "pending", WITHHELD: "pending", DOUBT: "in doubt or held for a person"}
    still = state.get(why, f"blocked by {why}")
    if now < expires:
        detail = f"It expires at {stamp(expires)}, and is still {still}."
        remedy = "Deal with it before then. To see how, run: failure-policy status"
        return Failure(Kind("expires_soon"), detail=detail, remedy=remedy)
    detail = f"It expired at {stamp(expires)}, while still {still}."
    return Failure(Kind("expired"), detail=detail, remedy="Settle it by hand, then remove it.")


def store_failed(error: str) -> Failure:
    remedy = "Make the store readable and writable. Work and reports wait until then."
    return Failure(Kind("store_failed", scope="host"), detail=error, remedy=remedy)
