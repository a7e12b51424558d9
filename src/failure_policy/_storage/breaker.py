"""One breaker that workers share through a store."""

from __future__ import annotations

from .._model.policy import FLEET, Policy
from .._model.values import Failure
from ..breaker import Breaker, Outage, Permit
from .clock import Clock, utc_now
from .protocol import Store
from .records import DEADLINE, Record, clock_of


class StoredBreaker:
    """A :class:`Breaker` that outlives the process. A healthy call reads it and writes nothing.

    :param policy: One that probes; otherwise a provider would stay down for good.
    :param clock: By default the store's, if it has one, and otherwise this machine's.
    :param deadline: Seconds to keep trying against other writers.
    """

    def __init__(
        self,
        store: Store,
        policy: Policy = FLEET,
        *,
        clock: Clock | None = None,
        deadline: float = DEADLINE,
    ) -> None:
        if not policy.probes:
            raise ValueError("a stored breaker needs a policy that probes, such as fleet")
        self.policy = policy
        self._clock = clock or clock_of(store, utc_now)
        self._record = Record(store, "breaker", Breaker(policy), policy=policy, deadline=deadline)

    def admit(self, provider: str) -> Permit | None:
        """Ask to make an attempt. The permit is None while the provider is down."""
        return self._record.update(lambda breaker: breaker.admit(provider, self._clock()))

    def record(self, permit: Permit | None, failure: Failure | None) -> None:
        """Report an attempt; ``failure`` is None on success."""
        self._record.change(lambda breaker: breaker.record(permit, failure, self._clock()))

    def status(self, provider: str) -> Outage | None:
        """Why a provider is down, or None while it is up."""
        return self._record.read().status(provider)

    def failure(self, provider: str) -> Failure | None:
        """What to report for a step that a down provider turned away. None while it is up."""
        return self._record.read().failure(provider)

    @property
    def outages(self) -> dict[str, Outage]:
        """Every provider that is down."""
        return self._record.read().outages

    def reset(self, provider: str) -> None:
        """Put a provider back up, for an operator who has removed the cause."""
        self._record.change(lambda breaker: breaker.reset(provider))
