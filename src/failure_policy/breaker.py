"""The per-provider breaker.

A provider is up, with a streak of counted failures, or down. Every counted failure advances its
*generation*, and a permit carries the generation that it was given in. A failure under an older
permit overlapped one that is already counted, so it is not counted again.

    state  event                                  effect
    any    malformed call, or the caller's bug    none
    up     counted failure, current permit        streak + 1; down at the policy's threshold
    up     success, or another kind of failure    streak = 0
    down   admit when a probe is due              a probe; the next is due after a lease
    down   a probe's success                      up
    down   any other success                      a probe is due at once
    down   a probe's counted failure              the next probe waits for a longer cooldown

Only a policy with `probes` has the last four rows. The provider-down kinds are always counted. A
policy with `unknown_after` also counts any other failure that the provider may have caused.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from math import inf

from attrs import evolve, field, frozen

from ._decisions.attempts import is_items_own
from ._decisions.exits import stamp
from ._model.kinds import Kind
from ._model.policy import Policy, stored_kind
from ._model.redaction import printable
from ._model.values import TURNED_AWAY, Failure, plain, strings, utc

__all__ = ["Breaker", "Outage", "Permit"]


@frozen
class Permit:
    """Permission to call a provider once. Hand it back with the result."""

    _record_type = "permit"
    _stored = "provider generation probe"

    provider: str
    generation: int = 0
    probe: bool = False


@frozen(kw_only=True)
class Outage:
    """Why a provider is down, and until when.

    :param until: When the next probe is allowed. None means the end of the round or cycle.
    :param resets_at: What the provider last said.
    """

    _stored = "kind since until resets_at"

    kind: str
    since: datetime
    until: datetime | None = None
    resets_at: datetime | None = None


def turned_away(policy: Policy, outage: Outage) -> Failure:
    """What stops a step whose provider is down. It blocks the provider, whatever its kind."""
    kind = stored_kind(policy, outage.kind)
    kind = Kind(kind, **{**vars(kind), "scope": "provider"})
    return Failure(kind, rule=TURNED_AWAY, resets_at=outage.resets_at)


def all_down(providers: Collection[str], outages: Container[str]) -> bool:
    return bool(providers) and all(provider in outages for provider in providers)


def all_down_line(policy: Policy, providers: Sequence[str], outages: Mapping[str, Outage]) -> str:
    """If every provider is down, name each cause in the words that driving workers match."""
    if not all_down(providers, outages):
        return ""
    causes = []
    for provider in providers:
        outage = outages[provider]
        resets = f", resets {stamp(outage.resets_at)}" if outage.resets_at else ""
        causes.append(f"{provider}: {stored_kind(policy, outage.kind).phrase}{resets}")
    return printable(f"aborted: every provider is down ({'; '.join(causes)})")


def blames_provider(failure: Failure) -> bool:
    """Whether the provider is likely to fail the next item too."""
    kind = failure.kind
    if failure.is_bug or kind == "malformed_call":
        return False
    return kind.provider_down or not (kind == "no_verdict" or is_items_own(kind))


def next_probe(policy: Policy, failure: Failure, since: datetime, now: datetime) -> datetime:
    """When to try again a provider that has been failing `since` then."""
    reset = failure.resets_at if failure.resets_at and now < failure.resets_at else None
    least = policy.cooldown_named if failure.kind.names_cause else policy.cooldown_unnamed
    grown = (now - since).total_seconds() * policy.cooldown_share
    until = now + timedelta(seconds=min(max(least, grown), _longest_cooldown(policy, reset)))
    # Stated resets are often too late, so one never suspends probing.
    return min(until, reset or until)


def _longest_cooldown(policy: Policy, reset: datetime | None) -> float:
    return policy.cooldown_max * (3 if reset else 1)


@frozen(kw_only=True)
class Health:
    _stored = "generation streak streak_is_named outage before_streak?"

    generation: int = 0
    streak: int = 0  # counted failures in a row: all of provider-down kinds, or all of others
    streak_is_named: bool = False
    outage: Outage | None = None
    before_streak: int = 0  # counted failures that led up to the streak, with no break


_FRESH = Health()
_CLOCKS_DIFFER_BY = 120  # seconds


@frozen
class Breaker:
    """Which providers are down. Each method that changes it returns a new one."""

    _record_type = "breaker"

    policy: Policy = field(repr=False)
    _health: Mapping[str, Health] = field(factory=dict)

    def admit(self, provider: str, now: datetime) -> tuple[Breaker, Permit | None]:
        """Ask to make an attempt. The permit is None while the provider is down."""
        provider, now = plain(provider), utc(now)
        health = self._health.get(provider, _FRESH)
        if health.outage is None:
            return self, Permit(provider, health.generation)
        if not self._probe_due(health.outage, now):
            return self, None
        lease = now + timedelta(seconds=self.policy.probe_lease)
        leased = evolve(health, outage=evolve(health.outage, until=lease))
        return self._with(provider, leased), Permit(provider, health.generation, probe=True)

    def record(self, permit: Permit | None, failure: Failure | None, now: datetime) -> Breaker:
        """Report an attempt; ``failure`` is None on success. No permit means no change."""
        if permit is None or (failure and (failure.kind == "malformed_call" or failure.is_bug)):
            return self
        health, now = self._health.get(permit.provider, _FRESH), utc(now)
        if health.outage is None:
            changed = self._while_up(health, permit, failure, now)
        elif self.policy.probes:
            changed = self._while_down(health, health.outage, permit, failure, now)
        else:
            changed = health
        return self if changed is health else self._with(permit.provider, changed)

    def status(self, provider: str) -> Outage | None:
        """Why a provider is down, or None while it is up."""
        return self._health.get(provider, _FRESH).outage

    def failure(self, provider: str) -> Failure | None:
        """What to report for a step that a down provider turned away. None while it is up."""
        outage = self.status(provider)
        return turned_away(self.policy, outage) if outage else None

    @property
    def outages(self) -> dict[str, Outage]:
        """Every provider that is down."""
        return {name: health.outage for name, health in self._health.items() if health.outage}

    def all_down(self, providers: Iterable[str], now: datetime) -> bool:
        """Whether none of these providers would get a permit. An empty list is a ValueError."""
        if not (providers := strings(providers)):
            raise ValueError("name at least one provider")
        now = utc(now)
        closed = [name for name, outage in self.outages.items() if not self._probe_due(outage, now)]
        return all_down(providers, closed)

    def reset(self, provider: str) -> Breaker:
        """Put a provider back up, for an operator who has removed the cause."""
        if provider not in self._health:
            return self
        return self._with(provider, Health(generation=self._health[provider].generation + 1))

    def _while_up(
        self, health: Health, permit: Permit, failure: Failure | None, now: datetime
    ) -> Health:
        if failure is None or not self._counts(failure):
            return evolve(health, streak=0, before_streak=0) if health.streak else health
        if permit.generation != health.generation:
            return health
        named = failure.kind.provider_down
        streak = 1 + (health.streak if health.streak_is_named == named else 0)
        in_a_row = 1 + health.before_streak + health.streak
        threshold = self.policy.down_after if named else self.policy.unknown_after
        # Failures of both sorts also count together, or alternating ones would never trip it.
        down = streak >= threshold or in_a_row >= max(threshold, self.policy.unknown_after or inf)
        return Health(
            generation=health.generation + 1,
            streak=streak,
            streak_is_named=named,
            outage=self._outage(failure, now, now) if down else None,
            before_streak=in_a_row - streak,
        )

    def _while_down(
        self, health: Health, outage: Outage, permit: Permit, failure: Failure | None, now: datetime
    ) -> Health:
        due = outage.until or now
        if failure is None:
            if permit.probe:
                return Health(generation=health.generation + 1)
            return evolve(health, outage=evolve(outage, until=now)) if now < due else health
        if not (permit.probe and permit.generation == health.generation and self._counts(failure)):
            return health
        later = self._outage(failure, outage.since, now)
        later = evolve(later, until=max(later.until or due, due))  # no reset shortens a lease
        return evolve(health, generation=health.generation + 1, outage=later)

    def _counts(self, failure: Failure) -> bool:
        return failure.kind.provider_down or (
            self.policy.unknown_after > 0 and blames_provider(failure)
        )

    def _outage(self, failure: Failure, since: datetime, now: datetime) -> Outage:
        until = next_probe(self.policy, failure, since, now) if self.policy.probes else None
        return Outage(kind=failure.kind, since=since, until=until, resets_at=failure.resets_at)

    def _probe_due(self, outage: Outage, now: datetime) -> bool:
        policy, wait = self.policy, ((outage.until or outage.since) - now).total_seconds()
        # No wait is this long, unless it was set by a clock that has since been put right.
        longest = max(_longest_cooldown(policy, outage.resets_at), policy.probe_lease)
        return policy.probes and not 0 < wait <= longest + _CLOCKS_DIFFER_BY

    def _with(self, provider: str, health: Health) -> Breaker:
        return Breaker(self.policy, {**self._health, provider: health})
