"""State values to and from versioned plain data."""

from __future__ import annotations

from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from .._decisions.breaker import Breaker, Health
from .._model.errors import RecordError
from .._model.policy import Policy
from .._model.values import require_aware

if TYPE_CHECKING:
    from cattrs import Converter

T = TypeVar("T")

FORMAT = 1
# Stored names, by class name. They belong to the format, so they outlive any renaming.
_TYPES = {
    "Allowance": "allowance",
    "Blockers": "blockers",
    "Board": "board",
    "Breaker": "breaker",
    "Hold": "hold",
    "Permit": "permit",
    "Report": "report",
    "SubjectRecord": "subject",
    "Tombstone": "tombstone",
}


def to_data(value: object) -> dict[str, Any]:
    """A state value as plain data, ready for ``json.dumps``.

    It takes a :class:`Breaker` (without its policy), :class:`Permit`, :class:`Blockers`,
    :class:`Report`, :class:`Hold` or :class:`Allowance`.
    """
    return {"format": FORMAT, "type": type_name(type(value)), "value": _plain(value)}


def from_data(cls: type[T], data: object, *, policy: Policy | None = None) -> T:
    """The value that :func:`to_data` described. A :class:`Breaker` needs its ``policy`` again.

    :raises RecordError: If the data is damaged, of another type, or in a newer format.
    """
    name = type_name(cls)
    if cls is Breaker and policy is None:
        raise TypeError("a breaker's policy is not stored: pass policy=")
    if not isinstance(data, dict) or type(data.get("format")) is not int or data["format"] < 1:
        raise RecordError("it is corrupt: it has no format version")
    if data["format"] > FORMAT:
        raise RecordError(f"it is in format {data['format']}: upgrade failure-policy to read it")
    if data.get("type") != name:
        raise RecordError(f"it is not of the type {name!r}")
    try:
        if policy and cls is Breaker:
            value: Any = Breaker(policy, _converter().structure(data["value"], dict[str, Health]))
        else:
            value = _converter().structure(data["value"], cls)
        # cattrs fills in defaults and coerces types, which would read damage as an empty record.
        intact = _plain(value) == data["value"]
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        intact = False
    if not intact:
        raise RecordError(f"it is corrupt: its members are not those of the type {name!r}")
    return value  # type: ignore[no-any-return]


def type_name(cls: type) -> str:
    if cls.__name__ not in _TYPES or not cls.__module__.startswith("failure_policy."):
        raise TypeError(f"{cls.__name__} is not a state value")
    return _TYPES[cls.__name__]


def _plain(value: object) -> Any:
    if isinstance(value, Breaker):
        return _converter().unstructure(value._health, dict[str, Health])
    return _converter().unstructure(value)


@cache
def _converter() -> Converter:
    from cattrs import Converter

    converter = Converter(
        detailed_validation=False, use_alias=True, unstruct_collection_overrides={tuple: list}
    )
    converter.register_unstructure_hook(datetime, datetime.isoformat)
    converter.register_structure_hook(datetime, _aware)
    converter.register_unstructure_hook(str, str)  # a Kind becomes its name
    return converter


def _aware(text: str, _: object) -> datetime:
    when = datetime.fromisoformat(text)
    require_aware(when)
    return when
