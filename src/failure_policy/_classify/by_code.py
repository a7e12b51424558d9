"""What a vendor's error codes mean. Each function takes them innermost first."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from functools import cache

from .._model.values import Rule
from . import vocabulary
from .rules import GENERIC_CODES, SPECIFIC_CODES, WRAPPER_CODES

_LABELLED_CODE = (
    r"((?i:code|type|reason)[\"']?[:=] ?[\"']?|\[)?"
    r"(?<![\w/-])([A-Za-z]+(?:_[A-Za-z]+)+|[A-Z]\w+(?:Error|Exception)|E[A-Z2]{3,}|-32\d\d\d"
    r"|(?<=Error: \[)[a-z]+(?=\]))"
    r"(?![\w/]|\.\w)"
)
_PLAIN_NAME = r"[a-z]+_(?!error)[a-z]+"


def specific(codes: Iterable[str]) -> Rule | None:
    return _listed(codes, "specific")


def generic(codes: Iterable[str]) -> Rule | None:
    return _listed(codes, "generic")


def wrapper(codes: Iterable[str]) -> Rule | None:
    return _listed(codes, "wrapper")


def pair_of_words(codes: Iterable[str], kinds: Container[str]) -> Rule | None:
    """A subject and a state inside a code that is not listed."""
    return next(filter(None, (vocabulary.read_code(c, kinds) for c in _unlisted(codes))), None)


def single_word(codes: Iterable[str]) -> Rule | None:
    """A single word that shows the kind, inside a code that is not listed."""
    return next(filter(None, map(vocabulary.read_one_word, _unlisted(codes))), None)


def quoted_in(text: str) -> list[str]:
    """Last first. Two plain words such as ``rate_limit`` could be any program's variable."""
    if "_" not in text and "E" not in text and "-32" not in text:
        return []
    return [
        code
        for label, code in reversed(re.findall(_LABELLED_CODE, text))
        if label or code == text or not re.fullmatch(_PLAIN_NAME, code) or specific([code])
    ]


def fold(code: str) -> str:
    return code.lower().replace("_", "").replace("-", "")


def _unlisted(codes: Iterable[str]) -> list[str]:
    table = _table()
    return [code for code in codes if code != "error" and fold(code) not in table]


def _listed(codes: Iterable[str], rank: str) -> Rule | None:
    table = _table()
    for code in codes:
        if (entry := table.get(fold(code))) and entry[0] == rank:
            return entry[1]
    return None


@cache
def _table() -> dict[str, tuple[str, Rule]]:
    ranks = {"specific": SPECIFIC_CODES, "generic": GENERIC_CODES, "wrapper": WRAPPER_CODES}
    return {
        fold(code): (rank, Rule(f"code:{code}", kind))
        for rank, listed in ranks.items()
        for kind, codes in listed.items()
        for code in codes.split()
    }
