"""State values to and from versioned plain data.

A stored class spells out its members in `_stored`, so that renaming an attribute changes no format:

    _stored = "name  old_name=new_attribute  added_later?"

A member with a question mark is optional. It is left out while it has its default, and adding one
needs no new format. Any other member that is absent is damage. A class that can be a whole record
also has a `_record_type`.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve, fields

from .._decisions.gate import Failed, Passed
from .._model.errors import Misuse, RecordError
from .._model.kinds import BUILT_IN, Kind, as_kind
from .._model.policy import Policy
from .._model.redaction import excerpt, redact
from .._model.values import Failure, utc
from ..blockers import Blockers
from ..breaker import Breaker, Health
from .old_blockers import OldBlockers
from .validation import strict_converter

if TYPE_CHECKING:
    from cattrs import Converter

T = TypeVar("T")

FORMAT = 3


def to_data(value: object) -> dict[str, Any]:
    """A state value as plain data, ready for ``json.dumps``.

    :param value: A :class:`Breaker` (less its policy), :class:`Permit`, :class:`Blockers`,
        :class:`Report`, :class:`Hold` or :class:`Allowance`. A :class:`Failure`, whose text is
        redacted. A :class:`Passed` or :class:`Failed`, whose ``value`` must be fit for JSON.
    """
    name = type_name(type(value))
    if isinstance(value, Failure):
        texts = {"remedy": redact(value.remedy), "missing": redact(value.missing)}
        value = evolve(value, detail=excerpt(value.detail, ()), **texts)  # type: ignore[arg-type]
    elif isinstance(value, (Passed, Failed)):
        value = evolve(value, value=_as_json(value.value))
    if isinstance(value, Breaker):
        plain = _converter().unstructure(value._health, dict[str, Health])
    else:
        plain = _writer_of(type(value))(value)  # type: ignore[arg-type]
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
    format, stored_type, plain = unwrap(data)
    if stored_type != name:
        raise RecordError(f"it is not of the type {name!r}")
    value: Any
    with reading(name):
        if policy and cls is Breaker:
            value = Breaker(policy, structure(plain, dict[str, Health]))
        elif cls is Blockers and format < FORMAT:
            value = structure(plain, OldBlockers).upgraded(format)
        else:
            value = structure(plain, cls)
    return value  # type: ignore[no-any-return]


def unwrap(data: object) -> tuple[int, object, Any]:
    """A record's format, type and members."""
    if not isinstance(data, dict) or type(data.get("format")) is not int or data["format"] < 1:
        raise RecordError("it is corrupt: it has no format version")
    if data["format"] > FORMAT:
        raise RecordError(f"it is in format {data['format']}: upgrade failure-policy to read it")
    return data["format"], data.get("type"), data.get("value")


def structure(plain: object, cls: type[T]) -> T:
    return _converter().structure(plain, cls)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Whatever is wrong with a record's members, it is damage."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise RecordError(
            f"it is corrupt: its members are not those of the type {name!r}"
        ) from None


def type_name(cls: type) -> str:
    name: str | None = getattr(cls, "_record_type", None)
    if name is None:
        raise TypeError(f"{cls.__name__} is not a state value")
    return name


@cache
def _writer_of(cls: type) -> Callable[[Any], Any]:
    return _converter().get_unstructure_hook(cls)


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

    # Each is made on first use, since a command meets only a few of the classes.
    def reader(cls: Any) -> Callable[[Any, Any], Any]:
        make = cache(lambda: gen.make_dict_structure_fn(cls, converter, **overrides(cls)))
        required = {name for name, _, optional in _members(cls) if not optional}

        def checked(data: Any, _: object) -> Any:
            if not required <= data.keys():  # a default would read damage as an empty record
                raise ValueError("a member is missing")
            return make()(data, cls)

        return checked

    def is_stored(cls: Any) -> bool:
        return hasattr(cls, "_stored")

    converter.register_structure_hook_factory(is_stored, reader)
    converter.register_unstructure_hook_factory(
        is_stored, lambda cls: gen.make_dict_unstructure_fn(cls, converter, **overrides(cls))
    )
    converter.register_unstructure_hook(datetime, datetime.isoformat)
    converter.register_structure_hook(datetime, _aware)
    converter.register_unstructure_hook(str, str)  # a Kind in a str member becomes its name
    converter.register_unstructure_hook(Kind, _kind_as_data)
    converter.register_structure_hook(Kind, _kind_from_data)
    return converter


def _members(cls: Any) -> list[tuple[str, str, bool]]:
    """Each member's stored name, its attribute, and whether it is optional."""
    members = []
    for word in cls._stored.split():
        name, _, attribute = word.removesuffix("?").partition("=")
        members.append((name, attribute or name, word.endswith("?")))
    return members


def _as_json(value: object) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        raise Misuse(f"a standing's value must be fit for JSON, unlike {type(value)}") from None


def _kind_as_data(kind: Kind) -> object:
    """A caller's own kind brings its traits, since no registry knows them."""
    return str(kind) if BUILT_IN.get(kind) is kind else {"name": str(kind), **vars(kind)}


def _kind_from_data(data: Any, _: object) -> Kind:
    return as_kind(data) if isinstance(data, str) else Kind(**data)


def _aware(text: str, _: object) -> datetime:
    return utc(datetime.fromisoformat(text))
