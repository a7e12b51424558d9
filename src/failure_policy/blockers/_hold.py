"""Stop repeating work that one cause keeps stopping."""

from __future__ import annotations

from attrs import evolve, frozen

from .._decisions.reports import Site, identity_of
from .._model.policy import GUARDIAN, Policy
from .._model.values import Failure, plain, with_name, without_name

_ANOTHER_ITEM_EVERY = 4  # cycles


@frozen
class Hold:
    """How many cycles in a row one cause has stopped a subject, and at which step.

    Keep one for each subject. Replace it with ``Hold()`` when your probe passes.

    :param site: The step that it waits on.
    :param others: The other items that the same cause stopped.
    """

    _record_type = "hold"
    _stored = "site cause kind cycles last_cycle others?"

    site: Site | None = None
    cause: str = ""
    kind: str = ""
    cycles: int = 0
    last_cycle: str = ""
    others: tuple[str, ...] = ()

    def stopped(self, site: Site, failure: Failure, cycle: str) -> Hold:
        """A step has stopped for good. The first stop in each cycle is the one that counts."""
        cycle, cause = plain(cycle), identity_of(site, evolve(failure, missing=""))
        if not self.site or cause != self.cause:
            return self if cycle == self.last_cycle else Hold(site, cause, failure.kind, 1, cycle)
        if cycle == self.last_cycle:
            return self._with_other(site.item)
        others = without_name(self.others, site.item)
        longer = Hold(site, cause, failure.kind, self.cycles + 1, cycle, others)
        return longer._with_other(self.site.item)

    def passed(self, site: Site) -> Hold:
        """A step has succeeded. If it is the one that the hold waits on, the hold lifts."""
        if self.waits_on(site):
            return Hold()
        if site.item in self.others:
            return evolve(self, others=without_name(self.others, site.item))
        return self

    def waits_on(self, site: Site) -> bool:
        """Whether this is the step that failed, which a held subject runs once in each cycle."""
        return self.site is not None and (self.site.item, self.site.step) == (site.item, site.step)

    def holds(self, cycle: str, *, item: str | None = None, policy: Policy = GUARDIAN) -> bool:
        """Whether this cycle may run only a probe or, with none, only the failed step, once.

        :param item: Ask about one item's steps, or with ``""`` about the subject's own. What
            stopped an item may be its own doing, so that holds only the items that met the same
            cause. In every fourth cycle, one of those gets a try as well.
        """
        earlier_cycles = self.cycles - (cycle == self.last_cycle)
        if earlier_cycles < policy.hold_after:
            return False
        if item is None or not self.site or self.site.item in ("", item):
            return True
        if item not in self.others:
            return False
        turn, cycles_past = divmod(earlier_cycles, _ANOTHER_ITEM_EVERY)
        return bool(cycles_past) or item != self.others[turn % len(self.others)]

    def _with_other(self, item: str) -> Hold:
        if not self.site or item in ("", self.site.item):
            return self
        return evolve(self, others=with_name(self.others, item))
