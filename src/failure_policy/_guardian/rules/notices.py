"""What the library itself tells an operator, where no tool has printed an error."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from ..._decisions.attempts import Action
from ..._decisions.exits import stamp
from ..._decisions.reports import Site
from ..._model.kinds import Kind
from ..._model.values import Failure
from .commands import command
from .record import Step

DOUBT, NO_VERDICT, PENDING_TOO_LONG = "human_review_hold", "no_verdict", "pending_too_long"
MISSING, SANDBOX_FAILED = "missing_capability", "runtime_check_failed"
SANDBOX_KINDS = (SANDBOX_FAILED, "allowance_exhausted")  # what stops a run of an item's code

THEN_RUN = " Then run: "
NOT_NEEDED = "It is absent, but the subject did not list it as needed, so nothing is blocked."
GATE_IS_SHUT = "The gate is shut, so the Verdict did not go out."
ANOTHER_IS_UNSETTLED = "Another effect may have happened, so this one waits until that is settled."
STANDINGS_ARE_FIXED = "The Verdict may have gone out, so the standings are fixed."
NO_NEED_TO_RUN = "The item is judged or cannot change the outcome, so it was skipped."
OUTPUT_IS_GONE = "It happened earlier, but the file no longer holds its output."
NOT_CHARGED = "An item's code starts only on an unused charge, so it did not start."

LOST = Failure("unknown_error", detail="The attempt began and never reported.")
ABANDONED = {
    Action.RUN: LOST.detail,
    Action.RETRY: "The extra attempt was never made.",
    Action.CORRECT: "The call was never corrected.",
    Action.INSTALL: "It can be installed, but never was.",
}
ALREADY_HAPPENED = Failure(
    Kind("already_happened"),
    detail="Its confirmation says that it has happened, but the store knows of no attempt.",
    remedy="It was not repeated. Check that the confirmation is right, and that no store was lost.",
)


def how_to_resolve(site: Site) -> str:
    typed = command("resolve", site.subject, site.step, item=site.item, options=["--happened"])
    return f"Find out whether it took effect.{THEN_RUN}{typed} (or --never-happened)"


def how_to_decide(site: Site) -> str:
    options = ["--failed", "REASON"]
    typed = command("resolve", site.subject, site.step, item=site.item, options=options)
    return f"To decide the item by hand, try it yourself.{THEN_RUN}{typed} (or --passed)"


def in_doubt(step: Step) -> Failure:
    detail = "A step that is not safe to repeat began, and nothing shows whether it took effect."
    if not step.attempted:
        detail = "An earlier step may have been this subject's Verdict, so this one did not start."
    elif step.last.kind and step.last.next is not Action.RUN:
        detail += f" It ended with {step.last.kind}. {step.error}"
    return Failure(DOUBT, detail=detail, remedy=how_to_resolve(step.site))


def pending_too_long(site: Site, since: datetime, *, is_effect: bool) -> Failure:
    remedy = how_to_resolve(site) if is_effect else "Find out what it is waiting for."
    detail = f"It has been pending since {stamp(since)}."
    return Failure(Kind(PENDING_TOO_LONG), detail=detail, remedy=remedy)


def no_verdict(waiting_on: Sequence[str], *, items_named: bool) -> Failure:
    lacking, remedy = "sent the Verdict", "call verdict once the gate is open"
    if waiting_on:
        lacking, remedy = f"judged: {', '.join(waiting_on)}", "judge each item that the gate awaits"
    elif not items_named:
        lacking, remedy = "named the items", "name the items, even if there are none"
    detail = f"The work ended with no failure, but never {lacking}"
    return Failure(NO_VERDICT, detail=detail, remedy=f"Make the Guardian {remedy}.")


def never_checked() -> Failure:
    remedy = "Make the Guardian check it with require, or take it out of the subject's needs."
    return Failure(MISSING, detail="The subject needs it, but it was never checked.", remedy=remedy)


def sandbox_ended_it(site: Site, exit_code: int) -> Failure:
    return Failure(
        SANDBOX_FAILED,
        detail=f"The run ended with {exit_code}, as when a sandbox kills or cannot start it.",
        remedy=f"The check passes, so look at the sandbox's limits. {how_to_decide(site)}",
    )


def allowance_used(site: Site, used: int, limit: int) -> Failure:
    return Failure(
        "allowance_exhausted",
        detail=f"{used} of {limit} attempts are used.",
        remedy=f"Raise the limit if the item deserves another attempt. {how_to_decide(site)}",
    )


def files_are_gone(site: Site) -> Failure:
    return Failure(
        SANDBOX_FAILED,
        detail=f"What the step {site.step!r} made is gone, so no item could be judged.",
        remedy="Find what deletes it. If that step no longer runs, give the subject a new version.",
    )


def not_made(path: str) -> Failure:
    detail = f"The step succeeded, but did not make {path}"
    return Failure("invalid_configuration", detail=detail)


def expiring(expires: datetime, now: datetime, state: str) -> Failure:
    if now < expires:
        detail = f"It expires at {stamp(expires)}, and is still {state}."
        remedy = "Deal with it before then. To see how, run: failure-policy status"
        return Failure(Kind("expires_soon"), detail=detail, remedy=remedy)
    detail = f"It expired at {stamp(expires)}, while still {state}."
    return Failure(Kind("expired"), detail=detail, remedy="Settle it by hand, then remove it.")


def unusable(error: Exception) -> Failure:
    """For a subject whose record is damaged, or that could not be begun as it was described."""
    return Failure("invalid_configuration", detail=str(error))


def store_failed(error: str) -> Failure:
    remedy = "Make the store readable and writable. Work and reports wait until then."
    return Failure(Kind("store_failed", scope="host"), detail=error, remedy=remedy)
