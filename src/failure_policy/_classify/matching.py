"""Which rule one diagnosis meets. The specific beats the general."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._model.kinds import KINDS
from .._model.values import Rule, compiled_pattern
from .._readers.streams import as_status
from . import by_code, vocabulary
from . import rules as tables
from .origins import rejects_a_value
from .rules.index import Index
from .statuses import MAY_HIDE, status_in, status_rule

KNOWN = Index(tables.KNOWN)
LOOSE = Index(tables.LOOSE)
WRAPPERS = Index(tables.WRAPPERS)
TRAILERS = Index(tables.TRAILERS)
PROSE = Index(tables.PROSE)

_OUTAGES = frozenset(kind for kind in KINDS if kind.provider_down)
# A generic code of one of these kinds says more than a status that is used for anything.
_BEATS_A_STATUS = frozenset(
    "quota_exhausted rate_limited safety_refusal run_limit_reached overloaded timed_out".split()
)
# A name such as ``PoolTimeoutException`` may be any program's, so it proves no more than these.
_TRANSIENT = frozenset({"timed_out", "transport", "overloaded"})
_NO_OUTAGE = frozenset(KINDS) - _OUTAGES - {"unknown_error"}
_ANY = _NO_OUTAGE | _OUTAGES


def built_in_rule(
    codes: Sequence[str], text: str, status: int | None, *, from_service: bool
) -> Rule | None:
    """Try the stages in order. ``from_service`` is False for a command's own words."""
    # 1. A vendor's code that means one thing.
    if rule := by_code.specific(codes):
        return rule

    # 2. A known message, or such a code quoted in the text.
    wording = normal(text)
    rule = KNOWN.search(wording)
    if rule and not (rule.kind.provider_down and rejects_a_value(wording, status)):
        return rule
    quoted = by_code.quoted_in(text)
    if rule := by_code.specific(quoted):
        return rule

    # 3. The status, or a cause that it can hide.
    if status and status >= 500:  # a gateway's envelope may hold its upstream's status
        status = next(filter(None, map(as_status, codes)), status)
    if status is None or status in (500, 502):  # a gateway sends these for its upstream's error
        status = status_in(text) or status
    if rule := status_rule(status):
        return _hidden_cause(rule, codes, wording) or rule

    # 4. With no status to go by: loose phrases, the words in a code, generic codes.
    if rule := LOOSE.search(wording) or by_code.pair_of_words(codes, _ANY):
        return rule
    if rule := by_code.generic((*codes, *quoted)) or by_code.single_word(codes):
        cause = _hidden_cause(rule, codes, wording) or rule
        # A code that is only quoted, such as EACCES, is no ground for guessing at an outage.
        return cause if codes or not cause.kind.provider_down else rule

    # 5. The vocabulary, which alone never names an outage, then a quoted name that is not listed.
    if rule := vocabulary.read_text(wording, _NO_OUTAGE, from_service=from_service or bool(status)):
        return rule
    if (rule := by_code.single_word(quoted)) and rule.kind in _TRANSIENT:
        return rule

    # 6. Wrappers. A status that is left by now is a 4xx, which no server's fault explains.
    rule = WRAPPERS.search(wording) or by_code.wrapper((*codes, *quoted))
    return None if status and rule and rule.kind == "server_error" else rule


def _hidden_cause(general: Rule, codes: Sequence[str], wording: str) -> Rule | None:
    """The cause behind a status or a generic code, among those that do not contradict it."""
    kinds = MAY_HIDE.get(general.kind)
    if not kinds:
        return None
    # AWS throttles with a 400 and Google with a 403: a code may name an outage under these.
    misleading = general.kind in ("malformed_call", "permission_denied", "server_error")
    if rule := by_code.pair_of_words(codes, kinds | _OUTAGES if misleading else kinds):
        return rule
    rule = by_code.generic(codes) or by_code.single_word(codes)
    if rule and rule.kind in _BEATS_A_STATUS and (misleading or rule.kind in kinds):
        return rule
    return LOOSE.search(wording, kinds) or vocabulary.read_text(wording, kinds, from_service=True)


def normal(text: str) -> str:
    """Text as the built-in patterns expect it."""
    return " ".join(text.lower().split()).replace("\u2019", "'")


def own_rule(rules: Sequence[Rule], codes: Sequence[str], text: str) -> Rule | None:
    """The first of the caller's rules that matches."""
    folded, forms = set(map(by_code.fold, codes)), (text, normal(text))
    for rule in rules:
        if rule.codes and folded.intersection(map(by_code.fold, rule.codes)):
            return rule
        if rule.pattern and any(map(compiled_pattern(rule.pattern).search, forms)):
            return rule
    return None


def closes_with_error(line: str) -> bool:
    return bool(re.match(tables.CLOSING_ERROR, normal(line)))


def opens_as_tool(rules: Sequence[Rule], text: str, *, alone: bool) -> bool:
    """Whether result text starts as a CLI's own message does, or with a caller's wording."""
    wording = normal(text)
    patterns = (compiled_pattern(rule.pattern) for rule in rules if rule.pattern)
    return bool(
        re.match(tables.OPENERS, wording)
        or PROSE.match(wording)
        or (alone and re.match(tables.LONE_OPENERS, wording))
        or any(pattern.match(text) or pattern.match(wording) for pattern in patterns)
    )
