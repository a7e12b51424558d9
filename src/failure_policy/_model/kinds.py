"""The kinds of failure, and what each one implies."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NoReturn

from .errors import Misuse

Reach = Literal["step", "provider", "host"]


class Kind(str):
    """A kind of failure: a string that also carries what the policy needs to know.

    :param names_cause: Whether the failure is its own answer, so a retry is pointless.
    :param provider_down: Whether it counts toward taking a provider down.
    :param scope: What it blocks: one ``"step"``, or all that uses a ``"provider"`` or ``"host"``.
    :param remedy: What an operator must change.
    :param phrase: How the last line of an aborted round words it.
    """

    names_cause: bool
    provider_down: bool
    scope: Reach
    remedy: str
    phrase: str

    def __new__(
        cls,
        name: str,
        *,
        names_cause: bool = True,
        provider_down: bool = False,
        scope: Reach = "step",
        remedy: str = "Read the error and remove its cause.",
        phrase: str = "",
    ) -> Kind:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise ValueError(f"a kind's name is in lower_snake_case, not {name!r}")
        if scope not in ("step", "provider", "host"):
            raise ValueError(f"unknown scope {scope!r}; known: step, provider, host")
        if provider_down and not names_cause:
            raise ValueError("a kind that takes a provider down must name its cause")
        kind = super().__new__(cls, name)
        vars(kind).update(
            names_cause=names_cause,
            provider_down=provider_down,
            scope="provider" if provider_down else scope,
            remedy=remedy,
            phrase=phrase or name.replace("_", " "),
        )
        return kind

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Kind is frozen")


class KindName(Kind):
    """Stands for a caller's kind in a rule, until a policy looks the name up."""


# Drivers match the three phrases of the provider-down kinds: they are part of the interface.
KINDS = (
    Kind(
        "not_authenticated",
        provider_down=True,
        phrase="authentication failed",
        remedy="Sign in again, or replace the key or token.",
    ),
    Kind(
        "quota_exhausted",
        provider_down=True,
        phrase="subscription window or credit exhausted",
        remedy="Wait for the reset, add credit, or raise the plan's limit.",
    ),
    Kind(
        "rate_limited",
        provider_down=True,
        phrase="rate limit reached",
        remedy="Make fewer calls at once, or ask for a higher rate limit.",
    ),
    Kind("permission_denied", remedy="Give the account access, or use one that has it."),
    Kind("model_unavailable", scope="provider", remedy="Choose a model that the account can use."),
    Kind("request_too_large", remedy="Send less, or choose a model with a larger context."),
    Kind("safety_refusal", remedy="Have a person look at the item: the model will not."),
    Kind("run_limit_reached", remedy="Raise the run's limit on turns, tokens or cost."),
    Kind("missing_capability", scope="host", remedy="Provide the missing program or device."),
    Kind("invalid_configuration", scope="host", remedy="Correct the setting that the error names."),
    Kind("resource_exhausted", scope="host", remedy="Free or add disk, memory or file handles."),
    Kind(
        "runtime_check_failed",
        scope="host",
        remedy="Repair the runtime until the unchanged check passes.",
    ),
    Kind("human_review_hold", remedy="Have a person decide, and record the decision."),
    Kind("allowance_exhausted", remedy="Raise the limit if the item deserves another attempt."),
    Kind("malformed_call", remedy="Compare the call with the help of the installed version."),
    Kind("timed_out", names_cause=False, remedy="If it persists, allow the step more time."),
    Kind(
        "transport",
        names_cause=False,
        scope="provider",
        remedy="If it persists, check the network, proxy and DNS.",
    ),
    Kind(
        "overloaded",
        names_cause=False,
        scope="provider",
        remedy="Wait for the provider to recover, or choose another model.",
    ),
    Kind("server_error", names_cause=False, remedy="If it persists, check the provider's status."),
    Kind(
        "unknown_error",
        names_cause=False,
        phrase="repeated failures with no stated cause",
        remedy="Run the step by hand and read its output.",
    ),
    Kind("no_verdict", names_cause=False, remedy="Check that the prompt asks for a usable answer."),
)

BUILT_IN = {str(kind): kind for kind in KINDS}


def as_kind(kind: Kind | str) -> Kind:
    """Accept a Kind, or the name of a built-in one."""
    if isinstance(kind, Kind):
        return kind
    if kind not in BUILT_IN:
        raise unknown("kind", kind, BUILT_IN)
    return BUILT_IN[kind]


def unknown(what: str, name: object, known: Iterable[str]) -> Misuse:
    """The error for a name outside a fixed vocabulary."""
    # Anything but a word may be an error's text, passed by mistake, and a report may show this.
    shown = f" {name!r}" if re.fullmatch(r"[\w.-]{0,40}", str(name)) else ""
    return Misuse(f"unknown {what}{shown}; known: {', '.join(known)}")
