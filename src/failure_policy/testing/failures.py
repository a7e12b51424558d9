"""Ready-made failures."""

from __future__ import annotations

from .._classify.rules import ALL, STATUSES
from .._model.kinds import Kind
from .._model.values import Failure


def failure(kind: Kind | str) -> Failure:
    """A failure of that kind, with a status and a message such as a real one has."""
    return Failure(
        kind,
        rule="testing",
        status=next((status for status, named in STATUSES.items() if named == kind), None),
        detail=next((rule.example for rule in ALL if rule.kind == kind), ""),
    )
