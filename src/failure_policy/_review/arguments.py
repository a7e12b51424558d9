"""Check what a round is given, before any call is paid for."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from .._decisions.gate import Failed, Passed, Standing
from .._model.errors import Misuse
from .._model.values import Failure, plain, strings
from .._running.providers import provider_names


def first_standings(
    items: Iterable[str], known: Mapping[str, Standing], filed: Container[str]
) -> dict[str, Standing]:
    """Each item, with the verdict that an earlier round gave it."""
    standings: dict[str, Standing] = dict.fromkeys(map(plain, strings(items)))
    for item, standing in known.items():
        if not isinstance(standing, (Passed, Failed, Failure, type(None))):
            raise Misuse(f"known= holds Passed, Failed, a Failure or None, not {type(standing)}")
        if item in standings or item in filed:
            if isinstance(standing, (Passed, Failed)):
                standings[item] = standing
        elif isinstance(standing, Failed):
            raise ValueError(
                f"known= holds an objection to {item!r}, which is not among the items:"
                " add it to them, or take it out of known="
            )
    if not standings:
        raise ValueError("name at least one item: a round of none could approve nothing")
    return standings


def own_providers(
    providers: tuple[str, ...],
    items: Container[str],
    prefer: Mapping[str, str],
    only: Mapping[str, Iterable[str]],
) -> dict[str, tuple[str, ...]]:
    """The providers of each item that does not take the round's, in order."""
    preferred = {item: (plain(first), *providers) for item, first in prefer.items()}
    held = {item: provider_names(names) for item, names in only.items()}
    named = {name for names in (*preferred.values(), *held.values()) for name in names}
    if unknown := named.difference(providers):
        raise ValueError(f"provider {min(unknown)!r} is not among the round's providers")
    for item in held:
        if item not in items:  # a misspelt name would leave the real item free to move
            raise ValueError(f"only= names {item!r}, which is not among the items")
    return {item: provider_names(names) for item, names in preferred.items()} | held
