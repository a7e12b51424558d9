"""Check parsed JSON or TOML against a class. cattrs is imported on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NewType, TypeVar, get_origin

from .._model.kinds import unknown

if TYPE_CHECKING:
    from cattrs import Converter

T = TypeVar("T")
Name = NewType("Name", str)  # a string that a file may spell as a whole number

_SCALARS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


def strict_converter(**options: Any) -> Converter:
    """A converter that refuses a value of another type, where cattrs would read "no" as True."""
    from cattrs import Converter, cols

    def array_reader(cls: Any) -> Callable[[Any, Any], Any]:
        read = cols.list_structure_factory(list[cls.__args__[0]], converter)
        list_or_tuple = cls.__origin__

        def checked(values: Any, _: object) -> Any:
            if not isinstance(values, list):  # cattrs would take a string's letters
                raise ValueError("must be an array")
            return list_or_tuple(read(values, cls))

        return checked

    converter = Converter(**options)
    converter.register_structure_hook_factory(_is_array, array_reader)
    for scalar in _SCALARS:
        converter.register_structure_hook(scalar, partial(_scalar, scalar))
    converter.register_structure_hook(Name, _name)
    return converter


def structure(converter: Converter, data: object, cls: type[T]) -> T:
    """Build ``cls``, or raise a ValueError with the path and cause of the first few mistakes."""
    try:
        return converter.structure(data, cls)
    except Exception as error:
        from cattrs import transform_error

        mistakes = (text.rpartition(" @ ") for text in transform_error(error, "$", _cause)[:3])
        raise ValueError("; ".join(f"{path}: {cause}" for cause, _, path in mistakes)) from None


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Say in a ValueError where the mistake is."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def snake_case(spelled: str) -> str:
    return spelled.strip().lower().replace("-", "_")


def _is_array(cls: Any) -> bool:
    return get_origin(cls) in (list, tuple)


def _scalar(scalar: type, value: Any, cls: type) -> Any:
    if type(value) is scalar or (scalar in (int, float) and _is_whole(value)):
        return cls(value)
    raise ValueError(f"must be {_SCALARS[scalar]}")


def _name(value: Any, _: object) -> Any:
    return str(int(value)) if _is_whole(value) else _scalar(str, value, str)


def _is_whole(value: object) -> bool:
    """A data frame exports 1 as 1.0."""
    return type(value) is int or (type(value) is float and value.is_integer())


def _cause(error: Any, _: object) -> str:
    if hasattr(error, "extra_fields"):
        return str(unknown("key", min(error.extra_fields), error.cl.__annotations__))
    if isinstance(error, (AttributeError, TypeError)):  # how cattrs fails on what is not a mapping
        return "must hold keys and values"
    return "is missing" if isinstance(error, KeyError) else str(error)
