"""Which rule one diagnosis meets. The specific beats the general."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from .._model.values import Rule
from . import rules as tables
from .rules.index import Index

WORDINGS = Index(tables.WORDINGS)
GENERIC_WORDINGS = Index(tables.GENERIC_WORDINGS)
TRAILERS = Index(tables.TRAILERS)
PROSE = Index(tables.PROSE)

# A number is a status only where the text marks it as one.
_REASONS = (
    "Bad Request|Unauthorized|Payment Required|Forbidden|Request Time|Payload Too|Request Entity"
    "|Unprocessable|Too Many Requests|Internal Server|Bad Gateway|Service (?:Temporarily )?Unav"
    "|Gateway Time|Client Error|Server Error"
)
_STATUS = (
    r"(?i:(?<!exit )(?<!expected )status(?:[ _]?code)?|unexpected status|\bhttp(?:/[\d.]+| error)?"
    r"|api error|returned(?: error)?|error code|response code|request rejected|\(code"
    r"|\"code\"|'code')"
    r"[\"']?[ :=(]{1,3}[\"']?([45]\d\d)\b(?![:./]\d)"
    rf"|\b([45]\d\d):? \(?(?:{_REASONS})"
    r"|(?:^|(?i:error|failed): )([45]\d\d)(?=:?\s*(?:\n|$)|:? (?:[A-Z<{-]|status|\d{3} ))"
    r"|[Ff]ailed(?: \(|[\w ]{0,40}: )([45]\d\d)(?:\)|$)"
    r"|(?<![\w\]])\[([45]\d\d)\]|\bcode E([45]\d\d)\b"
)
_CODE_WORD = (
    r"(?<!attribute ')(?<!name ')"  # Python quoting a name that it could not find
    r"(?<![\w/-])(?:[A-Za-z]+(?:_[A-Za-z]+)+|[A-Z]\w+(?:Error|Exception)|E[A-Z2]{4,})"
    r"(?![\w/]|\.\w)"
)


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
    return _by_code(codes, specific=True)


def by_generic_code(codes: Iterable[str]) -> Rule | None:
    return _by_code(codes, specific=False)


def built_in_rule(codes: Sequence[str], text: str, status: int | None) -> Rule | None:
    if rule := by_specific_code(codes):
        return rule
    wording = normal(text)
    if rule := WORDINGS.search(wording):
        return rule
    named = re.findall(_CODE_WORD, text)[::-1] if "_" in text or "E" in text else []
    return (
        by_specific_code(named)
        or _by_status(status or status_in(text))
        or GENERIC_WORDINGS.search(wording)
        or by_generic_code((*codes, *named))
    )


def status_in(text: str) -> int | None:
    found = re.findall(_STATUS, text)
    return int("".join(found[-1])) if found else None


def _fold(code: str) -> str:
    return code.lower().replace("_", "").replace("-", "")


def _by_code(codes: Iterable[str], *, specific: bool) -> Rule | None:
    table = _code_table(specific)
    for code in codes:
        if rule := table.get(_fold(code)):
            return rule
    return None


@cache
def _code_table(specific: bool) -> dict[str, Rule]:
    listed = tables.SPECIFIC_CODES if specific else tables.GENERIC_CODES
    return {
        _fold(code): Rule(f"code:{code}", kind) for kind in listed for code in listed[kind].split()
    }


@cache
def _by_status(status: int | None) -> Rule | None:
    kind = status and tables.STATUSES.get(status, "server_error" if status >= 500 else None)
    return Rule(f"status:{status}", kind) if kind else None
