"""An item's standing, and the gate that keeps an operational failure from deciding a subject."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from itertools import pairwise
from math import isfinite
from numbers import Number
from typing import Any, cast

from attrs import field, frozen

from .._model.errors import Misuse
from .._model.kinds import Kind, unknown
from .._model.values import Failure, Word, utc

RULES = ("earliest_valid", "best_of", "all_must_pass")


@frozen
class Passed:
    """The item passed. ``value`` is yours, such as the review. A cycle never stores it."""

    _record_type = "passed"
    _stored = "value?"

    value: Any = field(default=None, repr=False)


@frozen
class Failed:
    """The item failed on its own merits, for a reason that you state."""

    _record_type = "failed"
    _stored = "reason value?"

    reason: str = field(repr=False)
    value: Any = field(default=None, repr=False)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.reason, str) or isinstance(self.reason, Kind):
            raise Misuse("a reason is your own words; a Failure only leaves an item unjudged")
        if not self.reason.strip():
            raise Misuse("a failed item needs a reason")


# An item with a Failure, or with no result at all, is unjudged.
Standing = Passed | Failed | Failure | None


class Outcome(Word):
    """What the gate concludes about a subject."""

    UNDECIDED = "undecided"  #: An unjudged item could still change the outcome.
    PASSED = "passed"  #: There is a valid item or, under all_must_pass, every item passed.
    FAILED = "failed"  #: Under all_must_pass, an item failed.
    NO_VALID_ITEM = "no_valid_item"  #: Every item was judged, and none passed.


@frozen
class Decision:
    """The gate's answer. It is true once the subject is ``decided``, whichever way.

    :param outcome: ``"undecided"``, ``"passed"``, ``"failed"`` or ``"no_valid_item"``.
    :param winners: The earliest valid item or, under the other rules, all that passed.
    :param waiting_on: The unjudged items that matter, in filing order where there is one.
    """

    outcome: Outcome
    winners: tuple[str, ...] = ()
    waiting_on: tuple[str, ...] = ()

    @property
    def decided(self) -> bool:
        return self.outcome is not Outcome.UNDECIDED

    def __bool__(self) -> bool:
        return self.decided


def gate(
    rule: str, standings: Mapping[str, Standing], *, filed: Mapping[str, Any] | None = None
) -> Decision:
    """Decide a subject, unless its unjudged items could change the outcome.

    :param rule: ``"earliest_valid"``, ``"best_of"`` or ``"all_must_pass"``.
    :param standings: By item: :class:`Passed`, :class:`Failed`, or for an unjudged item a
        :class:`Failure` or None.
    :param filed: By item: when it was filed, as distinct numbers or times. ``earliest_valid``
        needs it. An item that is filed but has no standing is unjudged.
    """
    in_order = filing_order(rule, standings, filed)
    return decide(rule, ((item, standings.get(item)) for item in in_order))


def decide(rule: str, in_filing_order: Iterable[tuple[str, Standing]]) -> Decision:
    passed: list[str] = []
    failed, unjudged = False, []
    for item, standing in in_filing_order:
        if isinstance(standing, Passed):
            passed.append(item)
            if rule == "earliest_valid":
                break
        elif isinstance(standing, Failed):
            failed = True
        elif standing is None or isinstance(standing, Failure):
            unjudged.append(item)
        else:
            raise TypeError(
                f"a standing is Passed, Failed, a Failure or None, not {type(standing)}"
            )
    if failed and rule == "all_must_pass":
        return Decision(Outcome.FAILED)
    if unjudged:
        return Decision(Outcome.UNDECIDED, waiting_on=tuple(unjudged))
    if passed:
        return Decision(Outcome.PASSED, winners=tuple(passed))
    return Decision(Outcome.NO_VALID_ITEM)


def filing_order(rule: str, items: Iterable[str], filed: Mapping[str, Any] | None) -> list[str]:
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    if filed is None:
        if rule == "earliest_valid":
            raise ValueError("earliest_valid needs the filing order: say when each item was filed")
        return list(items)
    if missing := [item for item in items if item not in filed]:
        raise ValueError(f"item {missing[0]!r} has no place in the filing order")
    places = {item: filing_place(when) for item, when in filed.items()}
    in_order = sorted(places, key=places.__getitem__)
    for one, other in pairwise(in_order) if rule == "earliest_valid" else ():
        if places[one] == places[other]:
            raise ValueError(
                f"{one!r} and {other!r} share a place in the filing order: break the tie"
            )
    return in_order


def filing_place(when: Any) -> list[Any]:
    """A filing time as a sort key that JSON can hold. Equal times give equal keys."""
    if isinstance(when, (tuple, list)) and when:  # what follows the first part breaks a tie
        first, *rest = when
        parts = ([part] if isinstance(part, str) else filing_place(part) for part in rest)
        return sum(parts, filing_place(first))
    if isinstance(when, datetime):
        when = utc(when).timestamp()
    elif isinstance(when, date):
        when = when.toordinal()
    # As strings, "10" would come before "9".
    if not isinstance(when, Number) or not isfinite(number := cast(float, when)):
        raise ValueError("give the filing order as numbers or times")
    return [int(number) if number == int(number) else float(number)]
