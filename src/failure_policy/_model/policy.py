"""A policy is a value: thresholds, plus the caller's own kinds and wordings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, field, frozen
from attrs.validators import ge, gt

from .kinds import BUILT_IN, Kind, KindName, unknown
from .values import Rule, check_rule


@frozen(kw_only=True)
class Policy:
    """Every threshold and wording that a decision depends on. Start from a preset and extend it.

    :param down_after: Provider-down failures in a row that take a provider down. Above 1,
        such a failure gets one confirming attempt.
    :param unknown_after: Failures in a row, whatever their cause, that take a provider down; 0
        means never. An item's own causes, a malformed call and ``no_verdict`` do not count.
    :param corrections: How often a malformed call is answered "correct the call".
    :param failover: Whether an item that one provider could not judge moves to the next.
    :param give_up_after: Items in a row that no provider could judge before a round gives up; 0
        means never.
    :param max_wait: The longest stated delay that is waited, in seconds; 0 means that none is.
    :param result_lines: The most non-blank lines of result text that are read.
    :param patience: The least time, in seconds, that a running CLI may spend retrying before it
        is given up.
    :param hold_after: Cycles stopped by one cause before a subject is held.
    :param max_pending: Seconds that an unrepeatable step may be pending before it is reported. A
        follow-up may be pending three times as long.
    :param report_clearing: Whether a report that was sent is followed by a notice when it clears.
    :param probes: Whether a down provider is ever tried again.
    :param probe_lease: Seconds between two probes, at the least.
    :param cooldown_share: The share of an outage's age to wait before the next probe.
    :param cooldown_named: The least such wait, in seconds, when the cause is named.
    :param cooldown_unnamed: The least when it is not.
    :param cooldown_max: The most. It is tripled while a stated reset is still ahead.
    :param kinds: Your own kinds, and the built-in ones that you have reworded.
    :param rules: Your own wordings.
    """

    down_after: int = field(default=2, validator=ge(1))
    unknown_after: int = field(default=0, validator=ge(0))
    corrections: int = field(default=0, validator=ge(0))
    failover: bool = True
    give_up_after: int = field(default=3, validator=ge(0))
    max_wait: float = field(default=60, validator=ge(0))
    result_lines: int = field(default=6, validator=ge(0))
    patience: float = field(default=60, validator=gt(0))
    hold_after: int = field(default=2, validator=ge(1))
    max_pending: float = field(default=86_400, validator=gt(0))
    report_clearing: bool = False
    probes: bool = False
    probe_lease: float = field(default=10, validator=gt(0))
    cooldown_share: float = field(default=0.1, validator=ge(0))
    cooldown_named: float = field(default=60, validator=ge(0))
    cooldown_unnamed: float = field(default=10, validator=ge(0))
    cooldown_max: float = field(default=300, validator=ge(0))
    kinds: tuple[Kind, ...] = ()
    rules: tuple[Rule, ...] = ()

    def kind(self, name: str) -> Kind:
        """The kind of that name, as this policy defines it."""
        known = {**BUILT_IN, **{str(kind): kind for kind in self.kinds}}
        if name in known:
            return known[name]
        if isinstance(name, Kind) and not isinstance(name, KindName):
            return name
        raise unknown("kind", name, known)

    def extend(
        self,
        *,
        kinds: Iterable[Kind] = (),
        rules: Iterable[Rule] = (),
        remedies: Mapping[str, str] | None = None,
        phrases: Mapping[str, str] | None = None,
        **thresholds: Any,
    ) -> Policy:
        """A new policy with these additions. New rules are tried before all others.

        ``remedies`` and ``phrases`` reword kinds by name. Any other keyword sets a threshold.
        """
        rules = tuple(rules)
        new = (
            rule.kind
            for rule in rules
            if not isinstance(rule.kind, KindName) and rule.kind not in (*BUILT_IN, *self.kinds)
        )
        policy = evolve(self, kinds=(*self.kinds, *new, *kinds), **thresholds)
        policy = evolve(policy, rules=(*map(policy._checked, rules), *self.rules))
        for trait, wordings in (("remedy", remedies), ("phrase", phrases)):
            for name, words in (wordings or {}).items():
                reworded = Kind(name, **{**vars(policy.kind(name)), trait: words})
                policy = evolve(policy, kinds=(*policy.kinds, reworded))
        return policy

    def _checked(self, rule: Rule) -> Rule:
        """The rule with its kind looked up, or a ValueError that names the rule."""
        try:
            check_rule(rule)
            return evolve(rule, kind=self.kind(rule.kind))
        except ValueError as error:
            raise ValueError(f"rule {rule.name!r}: {error}") from None


REVIEW = Policy()
GUARDIAN = Policy(down_after=1, corrections=3, failover=False, give_up_after=0, max_wait=0)
FLEET = Policy(unknown_after=4, probes=True)

PRESETS = {"review": REVIEW, "guardian": GUARDIAN, "fleet": FLEET}


def stored_kind(policy: Policy, name: str) -> Kind:
    """A kind that stored state names. It may be one that only its writer knows."""
    try:
        return policy.kind(name)
    except ValueError:
        return Kind(name)
