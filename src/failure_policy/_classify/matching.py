"""Which rule one diagnosis meets. The specific beats the general."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache

from .._model.kinds import KINDS
from .._model.values import Rule
from . import rules as tables
from . import vocabulary
from .rules.index import Index
from .statuses import MAY_HIDE, status_in, status_rule

KNOWN = Index(tables.KNOWN)
LOOSE = Index(tables.LOOSE)
WRAPPERS = Index(tables.WRAPPERS)
TRAILERS = Index(tables.TRAILERS)
PROSE = Index(tables.PROSE)

_OUTAGES = frozenset(kind for kind in KINDS if kind.provider_down)
_LIMITS = ("quota_exhausted", "rate_limited")
_NO_OUTAGE = frozenset(KINDS) - _OUTAGES - {"unknown_error"}
_ANY = _NO_OUTAGE | _OUTAGES

_CODE_WORD = (
    r"((?i:code|type|reason)[\"']?[:=] ?[\"']?|\[)?"
    r"(?<![\w/-])([A-Za-z]+(?:_[A-Za-z]+)+|[A-Z]\w+(?:Error|Exception)|E[A-Z2]{3,}|-32\d\d\d)"
    r"(?![\w/]|\.\w)"
)


def built_in_rule(
    codes: Sequence[str], text: str, status: int | None, *, from_service: bool
) -> Rule | None:
    """Try the stages in order. ``from_service`` is False for a command's own words."""
    # 1. A vendor's code that means one thing.
    if rule := by_specific_code(codes):
        return rule

    # 2. A known message, or such a code quoted in the text.
    wording = normal(text)
    if rule := KNOWN.search(wording):
        return rule
    quoted = _quoted_codes(text) if "_" in text or "E" in text or "-32" in text else []
    if rule := by_specific_code(quoted):
        return rule

    # 3. The status, or a cause that it can hide.
    if status is None or status in (500, 502):  # a gateway sends these for its upstream's error
        status = status_in(text) or status
    if rule := status_rule(status):
        return _behind(rule, codes, wording) or rule

    # 4. With no status to go by: loose phrases, the words in a code, generic codes.
    rule = LOOSE.search(wording) or _by_words(codes, _ANY if from_service else _NO_OUTAGE)
    if rule:
        return rule
    if rule := by_generic_code((*codes, *quoted)) or (_by_word(codes) if from_service else None):
        return _behind(rule, codes, wording) or rule

    # 5. The vocabulary, which alone never names an outage. Even it beats a wrapper's words.
    return (
        vocabulary.read_text(wording, _NO_OUTAGE, from_service=from_service or bool(status))
        or WRAPPERS.search(wording)
        or by_wrapper_code((*codes, *quoted))
    )


def _behind(general: Rule, codes: Sequence[str], wording: str) -> Rule | None:
    """The cause behind a status or a generic code, among those that do not contradict it."""
    kinds = MAY_HIDE.get(general.kind)
    if not kinds:
        return None
    # AWS throttles with a 400 and Google with a 403: a code may name an outage under these.
    misleading = general.kind in ("malformed_call", "permission_denied", "server_error")
    coded = (kinds | _OUTAGES) if misleading else kinds
    generic = by_generic_code(codes)
    return (
        _by_words(codes, coded)
        or (generic if generic and generic.kind in _LIMITS and generic.kind in coded else None)
        or LOOSE.search(wording, kinds)
        or vocabulary.read_text(wording, kinds, from_service=True)
    )


def _quoted_codes(text: str) -> list[str]:
    """Last first. Two plain words such as ``rate_limit`` could be any program's variable."""
    return [
        code
        for label, code in reversed(re.findall(_CODE_WORD, text))
        if label or not code.islower() or code.count("_") > 1 or by_specific_code([code])
    ]


def normal(text: str) -> str:
    """Text as the built-in patterns expect it."""
    return " ".join(text.lower().split()).replace("\u2019", "'")


def own_rule(rules: Sequence[Rule], codes: Sequence[str], text: str) -> Rule | None:
    """The first of the caller's rules that matches."""
    folded = set(map(_fold, codes))
    for rule in rules:
        if folded.intersection(map(_fold, rule.codes)):
            return rule
        if _finds(re.search, rule, text):
            return rule
    return None


def closes_with_error(line: str) -> bool:
    return bool(re.match(tables.CLOSING_ERROR, normal(line)))


def opens_as_tool(rules: Sequence[Rule], text: str, *, alone: bool) -> bool:
    """Whether result text starts as a CLI's own message does, or with a caller's wording."""
    wording = normal(text)
    return bool(
        re.match(tables.OPENERS, wording)
        or PROSE.match(wording)
        or (alone and re.match(tables.LONE_OPENERS, wording))
        or any(_finds(re.match, rule, text) for rule in rules)
    )


def _finds(find: Callable[[str, str, int], object], rule: Rule, text: str) -> bool:
    forms = (text, normal(text)) if rule.pattern else ()
    return any(find(rule.pattern, form, re.IGNORECASE) for form in forms)


def by_specific_code(codes: Iterable[str]) -> Rule | None:
    return _listed(codes, "specific")


def by_generic_code(codes: Iterable[str]) -> Rule | None:
    return _listed(codes, "generic")


def by_wrapper_code(codes: Iterable[str]) -> Rule | None:
    return _listed(codes, "wrapper")


def _by_words(codes: Iterable[str], kinds: Container[str]) -> Rule | None:
    return next(filter(None, (vocabulary.read_code(c, kinds) for c in _unlisted(codes))), None)


def _by_word(codes: Iterable[str]) -> Rule | None:
    return next(filter(None, map(vocabulary.telling_word, _unlisted(codes))), None)


def _unlisted(codes: Iterable[str]) -> list[str]:
    table = _code_table()
    return [code for code in codes if code != "error" and _fold(code) not in table]


def _listed(codes: Iterable[str], rank: str) -> Rule | None:
    table = _code_table()
    for code in codes:
        if (entry := table.get(_fold(code))) and entry[0] == rank:
            return entry[1]
    return None


def _fold(code: str) -> str:
    return code.lower().replace("_", "").replace("-", "")


@cache
def _code_table() -> dict[str, tuple[str, Rule]]:
    ranks = {
        "specific": tables.SPECIFIC_CODES,
        "generic": tables.GENERIC_CODES,
        "wrapper": tables.WRAPPER_CODES,
    }
    return {
        _fold(code): (rank, Rule(f"code:{code}", kind))
        for rank, listed in ranks.items()
        for kind, codes in listed.items()
        for code in codes.split()
    }
