"""State values to and from versioned plain data.

A stored class spells out its members in `_stored`, so that renaming an attribute changes no format:

    _stored = "name  old_name=new_attribute  added_later?"

A member with a question mark is optional. It is left out while it has its default, and adding one
needs no new format. Any other member that is absent is damage. A class that can be a whole record
also has a `_record_type`.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import fields

from .._model.errors import RecordError
from .._model.policy import Policy
from .._model.values import utc
from ..breaker import Breaker, Health
from .validation import strict_converter

if TYPE_CHECKING:
    from cattrs import Converter

T = TypeVar("T")

FORMAT = 2


def to_data(value: object) -> dict[str, Any]:
    """A state value as plain data, ready for ``json.dumps``.

    :param value: A :class:`Breaker` (less its policy), :class:`Permit`, :class:`Blockers`,
        :class:`Report`, :class:`Hold` or :class:`Allowance`.
    """
    name = type_name(type(value))
    if isinstance(value, Breaker):
        plain = _converter().unstructure(value._health, dict[str, Health])
    else:
        plain = _converter().unstructure(value)
    return {"format": FORMAT, "type": name, "value": plain}


def from_data(cls: type[T], data: object, *, policy: Policy | None = None) -> T:
    """The value that :func:`to_data` described, in this release or an earlier one.

    :param cls: The value's class.
    :param data: What :func:`to_data` returned.
    :param policy: A :class:`Breaker` needs its policy again.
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
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise RecordError(
            f"it is corrupt: its members are not those of the type {name!r}"
        ) from None
    return value  # type: ignore[no-any-return]


def type_name(cls: type) -> str:
    name: str | None = getattr(cls, "_record_type", None)
    if name is None:
        raise TypeError(f"{cls.__name__} is not a state value")
    return name


@cache
def _converter() -> Converter:
    from cattrs import gen, override

    converter = strict_converter(
        detailed_validation=False, unstruct_collection_overrides={tuple: list}
    )

    def overrides(cls: Any) -> dict[str, Any]:
        stored = {
            attribute: override(rename=name, omit_if_default=optional)
            for name, attribute, optional in _members(cls)
        }
        if stored.keys() != {field.name for field in fields(cls)}:
            raise RuntimeError(f"{cls.__name__}._stored does not match its attributes")
        return stored

    def reader(cls: Any) -> Callable[[Any, Any], Any]:
        read = gen.make_dict_structure_fn(cls, converter, **overrides(cls))
        required = {name for name, _, optional in _members(cls) if not optional}

        def checked(data: Any, _: object) -> Any:
            if not required <= data.keys():  # a default would read damage as an empty record
                raise ValueError("a member is missing")
            return read(data, cls)

        return checked

    def is_stored(cls: Any) -> bool:
        return hasattr(cls, "_stored")

    converter.register_structure_hook_factory(is_stored, reader)
    converter.register_unstructure_hook_factory(
        is_stored, lambda cls: gen.make_dict_unstructure_fn(cls, converter, **overrides(cls))
    )
    converter.register_unstructure_hook(datetime, datetime.isoformat)
    converter.register_structure_hook(datetime, _aware)
    converter.register_unstructure_hook(str, str)  # a Kind becomes its name
    return converter


def _members(cls: Any) -> list[tuple[str, str, bool]]:
    """Each member's stored name, its attribute, and whether it is optional."""
    members = []
    for word in cls._stored.split():
        name, _, attribute = word.removesuffix("?").partition("=")
        members.append((name, attribute or name, word.endswith("?")))
    return members


def _aware(text: str, _: object) -> datetime:
    return utc(datetime.fromisoformat(text))
