"""The TOML policy file. Every complaint names its key."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import fields

from ._model.kinds import BUILT_IN, Kind, unknown
from ._model.policy import PRESETS, Policy
from ._model.values import Rule, check_rule

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LARGEST = 2**20
_MOST = 365 * 86_400  # of any threshold
_TOP = {
    "extends": str,
    "thresholds": dict,
    "kinds": dict,
    "rules": list,
    "remedies": dict,
    "phrases": dict,
}
_KIND = {"names_cause": bool, "provider_down": bool, "scope": str, "remedy": str, "phrase": str}
_RULE = {"name": str, "kind": str, "pattern": str, "example": str, "codes": list}
_NUMBERS = {"int": int, "float": float, "bool": bool}
_THRESHOLDS = {f.name: _NUMBERS[str(f.type)] for f in fields(Policy) if str(f.type) in _NUMBERS}
_TYPE_NAMES = {
    str: "a string in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
    list: "an array",
}


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read a TOML file that extends a preset.

    :raises ValueError: For a mistake in the file. It names the file, the key and the cause.
    :raises OSError: If the file cannot be read.
    """
    with Path(path).open("rb") as file:
        raw = file.read(_LARGEST + 1)
    with _at(os.fspath(path)):
        if len(raw) > _LARGEST:
            raise ValueError("a policy file is at most 1 MiB")
        try:
            document = tomllib.loads(raw.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError("not UTF-8; save the file as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ValueError(f"not TOML: {error}") from None
        return _policy(_table(document, _TOP, required=("extends",)))


def _policy(document: dict[str, Any]) -> Policy:
    with _at("extends"):
        if (preset := _word(document["extends"])) not in PRESETS:
            raise unknown("preset", preset, PRESETS)
    policy = PRESETS[preset]
    with _at("thresholds"):
        for name, value in _table(document.get("thresholds", {}), _THRESHOLDS).items():
            if not 0 <= value <= _MOST:
                raise ValueError(f"{name}: must be from 0 to {_MOST}")
            policy = policy.extend(**{name: value})
    for name, traits in document.get("kinds", {}).items():
        with _at(f"kinds.{name}"):
            if _word(name) in BUILT_IN:
                raise ValueError("this kind is built in; reword it under [remedies] or [phrases]")
            traits = _table(traits, _KIND)
            traits["scope"] = _word(traits.get("scope", "step"))
            policy = policy.extend(kinds=[Kind(_word(name), **traits)])
    rules = []
    for number, members in enumerate(document.get("rules", []), 1):
        with _at(f"rules[{number}]"):
            rules.append(_rule(_table(members, _RULE, required=("name", "kind")), policy))
    for section in ("remedies", "phrases"):
        wordings = document.get(section, {})
        with _at(section):
            reworded: dict[str, Any] = {
                section: _table(wordings, dict.fromkeys(map(_word, wordings), str))
            }
            policy = policy.extend(**reworded)
    return policy.extend(rules=rules)


def _rule(members: dict[str, Any], policy: Policy) -> Rule:
    with _at("kind"):
        members["kind"] = policy.kind(_word(members["kind"]))
    if not all(type(code) in (str, int) for code in members.get("codes", [])):
        raise ValueError("codes: must be strings or whole numbers")
    rule = Rule(**{**members, "codes": map(str, members.get("codes", []))})
    check_rule(rule)
    return rule


def _table(
    table: object, types: Mapping[str, type], required: tuple[str, ...] = ()
) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError("must be a table")
    checked = {}
    for spelled, value in table.items():
        name = _word(spelled)
        if name not in types:
            raise unknown("key", spelled, types)
        if name in checked:
            raise ValueError(f"{name}: is set twice")
        if type(value) is not types[name] and (types[name], type(value)) != (float, int):
            raise ValueError(f"{name}: must be {_TYPE_NAMES[types[name]]}")
        checked[name] = value
    if missing := [name for name in required if name not in checked]:
        raise ValueError(f"{missing[0]}: is missing")
    return checked


def _word(spelled: str) -> str:
    return spelled.strip().lower().replace("-", "_")


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
