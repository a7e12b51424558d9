"""An effect: a Verdict, or a step that must not happen twice.

    state               event                                       new state
    never happened      it starts                                   in doubt
    in doubt            the call succeeds                           happened
    in doubt            the call returns Pending                    pending
    in doubt            the call is `refused`                       never happened
    in doubt            any other failure, or no report             in doubt
    any                 `confirm` says True                         happened
    in doubt, pending   `confirm` says False, in a later cycle      never happened
    in doubt, pending   someone resolves it                         happened, or never happened
    happened            a new version or `redo`, unless it is once  never happened, for now

It starts only from "never happened". No status, text or kind leads there. The one exception is an
idempotent Verdict, which may start again until it has happened.
"""

from __future__ import annotations

from attrs import evolve, frozen

from ..._decisions.attempts import Pending, Result
from ..._decisions.reports import Site
from ..._model.values import Failure, Word, with_name


class State(Word):
    NEVER_HAPPENED = "never_happened"
    IN_DOUBT = "in_doubt"
    PENDING = "pending"
    HAPPENED = "happened"


@frozen
class Effect:
    _stored = """
        site state once? idempotent? is_verdict? started_in? denied_in? is_a_repeat?
        happened_before? versions?
    """

    site: Site
    state: State = State.NEVER_HAPPENED
    once: bool = False
    idempotent: bool = False
    is_verdict: bool = False
    started_in: str = ""  # the cycle of its last start
    denied_in: str = ""  # that same cycle, if `confirm` said False while it could still land
    happened_before: bool = False  # before a new version or a `redo`
    versions: tuple[str, ...] = ()  # the earlier versions under which it happened
    is_a_repeat: bool = False  # its last start followed one that may have happened

    @property
    def has_happened(self) -> bool:
        return self.state is State.HAPPENED

    @property
    def may_have_happened(self) -> bool:
        return self.state is not State.NEVER_HAPPENED

    @property
    def is_unsettled(self) -> bool:
        return self.state in (State.IN_DOUBT, State.PENDING)

    @property
    def is_in_doubt(self) -> bool:
        """Whether someone must find out what became of it."""
        return self.state is State.IN_DOUBT and not self.idempotent

    @property
    def holds_the_others(self) -> bool:
        """Whether another effect could be this one again, under another name."""
        return self.is_in_doubt or (self.is_verdict and self.is_unsettled)

    @property
    def may_start(self) -> bool:
        return not self.may_have_happened or (self.idempotent and self.is_unsettled)

    def given(self, *, once: bool, idempotent: bool) -> Effect:
        """It keeps the strictest options that it was ever given."""
        effect = evolve(self, once=self.once or once, idempotent=self.idempotent and idempotent)
        return effect.resolved(happened=True) if effect.once and self.happened_before else effect

    def started(self, cycle: str) -> Effect:
        started = evolve(self, state=State.IN_DOUBT, started_in=cycle, denied_in="")
        return evolve(started, is_a_repeat=self.may_have_happened)

    def ended(self, result: Result) -> Effect:
        if self.has_happened or not isinstance(result, (Failure, Pending)):
            return self.resolved(happened=True)
        if isinstance(result, Pending):
            return evolve(self, state=State.PENDING)
        # A refusal says nothing of an idempotent Verdict's earlier calls.
        if result.refused and not self.is_a_repeat:
            return self.resolved(happened=False)
        return evolve(self, state=State.IN_DOUBT)

    def confirmed(self, happened: bool | None, cycle: str) -> Effect:
        if happened:
            return self.resolved(happened=True)
        if not self.is_unsettled:
            return self
        if happened is False and cycle != self.started_in:
            return self.resolved(happened=False)
        return evolve(self, denied_in=cycle if happened is False else "")

    def resolved(self, *, happened: bool) -> Effect:
        return evolve(self, state=State.HAPPENED if happened else State.NEVER_HAPPENED)

    def under_a_new_version(self, old: str, new: str) -> Effect:
        effect = evolve(self, versions=with_name(self.versions, old)) if self.has_happened else self
        if new in effect.versions and not effect.is_unsettled:
            return effect.resolved(happened=True)
        return effect.rearmed()

    def rearmed(self) -> Effect:
        if self.once or not self.has_happened:
            return self
        return evolve(self, state=State.NEVER_HAPPENED, happened_before=True)
