"""The TOML policy file. Every complaint gives the path to its key."""

from __future__ import annotations

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any, cast, get_type_hints

from ._model.kinds import BUILT_IN, Kind, unknown
from ._model.policy import PRESETS, Policy
from ._model.values import Rule, check_rule
from ._storage.validation import Name, errors_at, snake_case, strict_converter, structure

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LARGEST_FILE = 2**20
_LARGEST_THRESHOLD = 365 * 86_400


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read a TOML file that extends a preset.

    :param path: The file, in UTF-8 and at most 1 MiB.
    :raises ValueError: For a mistake in the file. It names the file, the key and the cause.
    :raises OSError: If the file cannot be read.
    """
    with Path(path).open("rb") as file:
        raw = file.read(_LARGEST_FILE + 1)
    with errors_at(os.fspath(path)):
        if len(raw) > _LARGEST_FILE:
            raise ValueError("a policy file is at most 1 MiB")
        try:
            document = _with_snake_case_keys(tomllib.loads(raw.decode("utf-8-sig")), "$")
        except UnicodeDecodeError:
            raise ValueError("not UTF-8; save the file as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ValueError(f"not TOML: {error}") from None
        return _policy(structure(strict_converter(forbid_extra_keys=True), document, _schema()))


def _schema() -> Any:
    """What a file may hold. Its tables follow the fields of Policy, Kind and Rule."""
    from typing_extensions import Required, TypedDict

    table = partial(cast(Any, TypedDict), "Table", total=False)
    thresholds = {k: t for k, t in get_type_hints(Policy).items() if k not in ("kinds", "rules")}
    kind = table(get_type_hints(Kind) | {"scope": str})
    as_written = {"name": Required[str], "kind": Required[str], "codes": list[Name]}
    rule = table(get_type_hints(Rule) | as_written)
    sections = {
        "extends": Required[str],
        "thresholds": table(thresholds),
        "kinds": dict[str, kind],  # type: ignore[valid-type]
        "rules": list[rule],  # type: ignore[valid-type]
        "remedies": dict[str, str],
        "phrases": dict[str, str],
    }
    return table(sections)


def _policy(document: dict[str, Any]) -> Policy:
    with errors_at("$.extends"):
        if (preset := snake_case(document["extends"])) not in PRESETS:
            raise unknown("preset", preset, PRESETS)
    policy = PRESETS[preset]
    for name, value in document.get("thresholds", {}).items():
        with errors_at(f"$.thresholds.{name}"):
            if not 0 <= value <= _LARGEST_THRESHOLD:
                raise ValueError(f"must be from 0 to {_LARGEST_THRESHOLD}")
            policy = policy.extend(**{name: value})
    for name, traits in document.get("kinds", {}).items():
        with errors_at(f"$.kinds[{name!r}]"):
            if name in BUILT_IN:
                raise ValueError("this kind is built in; reword it under [remedies] or [phrases]")
            traits["scope"] = snake_case(traits.get("scope", "step"))
            policy = policy.extend(kinds=[Kind(name, **traits)])
    rules = []
    for index, members in enumerate(document.get("rules", [])):
        with errors_at(f"$.rules[{index}]"):
            rules.append(Rule(**{**members, "kind": policy.kind(snake_case(members["kind"]))}))
            check_rule(rules[-1])
    for section in ("remedies", "phrases"):
        with errors_at(f"$.{section}"):
            policy = policy.extend(**{section: document.get(section, {})})
    return policy.extend(rules=rules)


def _with_snake_case_keys(value: Any, path: str) -> Any:
    if isinstance(value, list):
        return [_with_snake_case_keys(item, f"{path}[{n}]") for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    table = {}
    for spelled, member in value.items():
        if (key := snake_case(spelled)) in table:
            raise ValueError(f"{path}: {key!r} is set twice")
        table[key] = _with_snake_case_keys(member, f"{path}.{key}")
    return table
