"""One worker's part in one cycle: what its subjects share."""

from __future__ import annotations

import logging
from collections.abc import Callable
from datetime import timedelta

from attrs import evolve, field, frozen

from .._decisions.blockers import Blockers
from .._decisions.breaker import Breaker, Outage, Permit
from .._decisions.reports import Site
from .._model.errors import Misuse
from .._model.policy import Policy
from .._model.redaction import printable
from .._model.values import Failure
from .._storage.breaker import StoredBreaker
from .._storage.clock import Clock
from .._storage.ledger import AllowanceLedger
from .._storage.records import Record
from .board import Board
from .records import Lease

_LONGEST_NAME = 1000

_logger = logging.getLogger("failure_policy")
_logger.addHandler(logging.NullHandler())


@frozen(kw_only=True)
class Shift:
    cycle: str
    owner: str
    policy: Policy
    clock: Clock
    lease_length: timedelta
    secrets: tuple[str, ...] = field(repr=False)
    board: Record[Board]
    ledger: AllowanceLedger
    fleet: StoredBreaker | None  # without one, the cycle has its own breaker on the board

    def new_lease(self) -> Lease:
        return Lease(self.owner, self.clock() + self.lease_length)

    def check_names(self, *names: str) -> None:
        """Names are stored and shown as they are, so they are kept short and free of secrets."""
        for name in names:
            if not isinstance(name, str):
                raise Misuse(f"a name is a string, not {type(name).__name__}")
            if len(name) > _LONGEST_NAME:
                raise Misuse(f"a name has at most {_LONGEST_NAME:,} characters")
            if any(secret in name for secret in self.secrets):
                raise Misuse("a name holds one of the secrets")

    def admit(self, provider: str) -> Permit | Outage:
        def note(board: Board) -> tuple[Board, Permit | Outage]:
            providers = tuple(dict.fromkeys((*board.log(self.cycle).providers, provider)))
            breaker = self._breaker(board)
            answer = breaker.admit(provider, self.clock())[1] or breaker.outages[provider]
            return board.logging(self.cycle, providers=providers), answer

        answer = self.board.update(note)
        while self.fleet:  # it may come back up between the two questions
            if shared := self.fleet.admit(provider) or self.fleet.status(provider):
                return shared
        return answer

    def outages(self, board: Board) -> dict[str, Outage]:
        return (self.fleet or self._breaker(board)).outages

    def tell(
        self,
        change: Callable[[Blockers], Blockers] | None = None,
        permit: Permit | None = None,
        failure: Failure | None = None,
    ) -> None:
        """Change the blockers and tell the breaker. Do it before the subject's own write."""

        def apply(board: Board) -> Board:
            board = evolve(board, blockers=change(board.blockers)) if change else board
            if self.fleet or not permit:
                return board
            breaker = self._breaker(board).record(permit, failure, self.clock())
            return board.logging(self.cycle, health=breaker._health)

        self.board.change(apply)
        if self.fleet and permit:
            self.fleet.record(permit, failure)

    def blocking(self, site: Site, failure: Failure) -> Callable[[Blockers], Blockers]:
        now = self.clock()
        return lambda b: b.block(site, failure, now, secrets=self.secrets, policy=self.policy)

    def _breaker(self, board: Board) -> Breaker:
        return Breaker(self.policy, board.log(self.cycle).health)


def log(level: int, event: str, site: Site, kind: str = "") -> None:
    """The public view: the message has fixed vocabulary only, and names go in fields."""
    names = {"subject": site.subject, "item": site.item, "step": site.step}
    fields = {name: printable(value) for name, value in names.items()}
    _logger.log(level, f"{event}: {kind}" if kind else event, extra={"kind": str(kind), **fields})
