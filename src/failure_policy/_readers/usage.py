"""What a run used, in the tool's own figures."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import field, frozen

from .streams import as_dict

_MOST = 10**15  # also keeps out NaN, and a number that no float can hold


@frozen
class Usage:
    """What a run used, in the tool's own figures. Each is None where the tool gives none.

    :param input_tokens: Tokens sent. Only codex, gemini and qwen count cached ones among them.
    :param output_tokens: Tokens received.
    :param cost_usd: The tool's own estimate. The library holds no prices.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@frozen
class Receipt:
    """What a tool says of a run, however it ended."""

    usage: Usage = field(factory=Usage)
    session_id: str | None = None
    denied_tools: tuple[str, ...] = ()


def total(records: Iterable[object], sent: str, received: str, cost: str = "") -> Usage:
    """Add up some records. Each figure is named by its path, such as `usage.cost.total`."""
    records = list(records)
    return Usage(
        _tokens(_sum(records, sent)), _tokens(_sum(records, received)), _sum(records, cost)
    )


def _sum(records: list[object], path: str) -> float | None:
    for name in path.split("."):
        records = [as_dict(record).get(name) for record in records]
    numbers = [n for n in records if isinstance(n, (int, float)) and not isinstance(n, bool)]
    figures = [number for number in numbers if 0 <= number < _MOST]
    return float(sum(figures)) if path and figures else None


def _tokens(count: float | None) -> int | None:
    return None if count is None else int(count)
