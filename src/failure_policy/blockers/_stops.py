"""What stopped one subject's steps, and the changes of blockers that follow from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from attrs import evolve, frozen

from .._decisions.reports import Report, Site, place_of
from .._model.redaction import escape
from .._model.values import TURNED_AWAY, Failure, without_name
from ._machine import Blocked


@frozen
class Stop:
    """A blocker stopped this step, which has not succeeded since."""

    _stored = "identity item step kind joined=counted_in?"

    identity: str
    item: str
    step: str
    kind: str
    counted_in: str = ""  # the id of the occurrence that counts this subject

    def is_at(self, site: Site) -> bool:
        return (self.item, self.step) == (site.item, site.step)

    def is_about(self, site: Site) -> bool:
        """Whether its blocker is that of the site's own place, and of any discriminator there."""
        scope = self.identity.partition("/")[0]
        place = "/".join(map(escape, (scope, *place_of(site, scope), "")))
        ending = f"/{escape(site.discriminator)}" if site.discriminator else ""
        return self.identity.startswith(place) and self.identity.endswith(ending)


@frozen
class Stops:
    """Each change notes the blockers to raise or to leave, until they are passed on.

    So one write of this value decides everything, and a crash before `pass_on` loses nothing.
    """

    _stored = "current? to_block? to_leave?"

    current: tuple[Stop, ...] = ()
    to_block: tuple[Blocked, ...] = ()
    to_leave: tuple[str, ...] = ()

    def at(self, site: Site) -> list[Stop]:
        return [stop for stop in self.current if stop.is_at(site)]

    def add(self, draft: Report, failure: Failure, *, skip_if_open: str = "") -> Stops:
        """A failure stopped the step at the draft's site."""
        site, identity = draft.site, draft.id
        earlier = self.at(site)
        # A step that has since failed in another way shows that its provider was back up.
        uncured = earlier[-1:] if failure.kind.provider_down else earlier
        blocked = Blocked(
            draft,
            same_step_as_before=any(stop.identity == identity for stop in uncured),
            counted_in=next((s.counted_in for s in self.current if s.identity == identity), ""),
            turned_away=failure.rule == TURNED_AWAY,
            skip_if_open=skip_if_open,
        )
        stop = Stop(identity, site.item, site.step, str(failure.kind), blocked.counted_in)
        others = (s for s in self.current if not (s.is_at(site) and s.identity == identity))
        return Stops(
            self.current if earlier[-1:] == [stop] else (*others, stop),
            (*self.to_block, blocked),
            without_name(self.to_leave, identity),
        )

    def notify(self, draft: Report) -> Stops:
        return evolve(self, to_block=(*self.to_block, Blocked(draft, is_notice=True)))

    def after_success(self, site: Site, only_kind: str | None = None) -> Stops:
        """A narrow check shows only that one kind is gone, and only where it was made."""
        if only_kind is None:
            return self.without(lambda stop: stop.is_at(site))
        return self.without(lambda s: s.is_at(site) and s.kind == only_kind and s.is_about(site))

    def without(self, is_gone: Callable[[Stop], bool]) -> Stops:
        """The subject leaves a blocker once that stops none of its steps."""
        kept = tuple(stop for stop in self.current if not is_gone(stop))
        if len(kept) == len(self.current):
            return self
        left = {stop.identity for stop in self.current} - {stop.identity for stop in kept}
        return evolve(self, current=kept, to_leave=(*self.to_leave, *sorted(left)))

    def pass_on(
        self, block: Callable[[Blocked], str], leave: Callable[[str], object]
    ) -> dict[str, str]:
        """Change the blockers. `block` answers with the id of the occurrence that is open."""
        counted_in = {blocked.report.id: block(blocked) for blocked in self.to_block}
        for identity in self.to_leave:
            leave(identity)
        return counted_in

    def after_passing_on(self, passed: Stops, counted_in: Mapping[str, str]) -> Stops:
        """Another writer may have added to this value since `passed` was read."""
        return Stops(
            tuple(
                evolve(stop, counted_in=counted_in[stop.identity])
                if counted_in.get(stop.identity, stop.counted_in) != stop.counted_in
                else stop
                for stop in self.current
            ),
            tuple(blocked for blocked in self.to_block if blocked not in passed.to_block),
            tuple(identity for identity in self.to_leave if identity not in passed.to_leave),
        )
