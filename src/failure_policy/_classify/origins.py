"""Where a text came from, which decides how much its words prove."""

from __future__ import annotations

import re

# Compilers, linters and test runners quote the program's own names and strings.
_ABOUT_CODE = (
    r"(?m)^\W{0,8}(?:"
    r"\S{1,200}\.\w{1,6}[:(]\d+(?:[:,] ?\d+|\)|: (?:error|warning|note|in )|: \w+Error$)"
    r"|\S{1,200}_test\.go:|(?:error|warning)(?:\[\w+\]| [A-Z]{1,4}\d+:)"
    r"|FAIL(?:ED)?\b|(?:ERROR:?|PASSED|ok) \S*test|not ok \d|test \S+ \.\.\.|E {3}"
    r"|(?:[Ee]xpected|[Rr]eceived|[Aa]ctual|left|right|want|got): |assert\w*[ (]|expect\(|Subtest: "
    r"|(?:Name|Attribute|Key|Import|Syntax|Reference|Index)Error\b|TypeError: .{0,80}argument)"
    r"|Assertion(?:Failed)?Error|[Aa]ssertion (?:`.{0,40})?failed"
    r"|\b[Ee]xpected\b.{0,200}\b(?:got|but (?:was|found|received))\b"
    r"|\bexpected .{0,200} to (?:equal|be|contain|throw)\b"
    r"|\b[Rr]evert(?:ed)?(?::| with)"  # a contract's author chooses its reason
    r"|\A[-+?] |^ {0,200}[~^]+$|^ {0,8}(?:--> |\d+ +\| |[●✕] \S.{0,200} \u203a )"
)
_ABOUT_A_VALUE = (
    r"(?<!you )(?:must|should) be (?:an? |one of|between|greater|less|positive|at (?:least|most))"
    r"|invalid (?:value|type) for"
)


def from_a_daemon(text: str) -> bool:
    """Whether a client passes on its daemon's error. Docker ends even those with "see --help"."""
    return bool(re.search(r"(?i)\b(?:from (?:the )?(?:daemon|server)|during connect)\b", text))


def rejects_a_value(wording: str, status: int | None) -> bool:
    """Whether a message validates a field, which may well be named "daily limit" or "token"."""
    possible = status in (None, 400, 422) and (" be " in wording or " for" in wording)
    return possible and bool(re.search(_ABOUT_A_VALUE, wording))


def about_code(text: str) -> bool:
    """Whether a message reports on a program's source or its tests."""
    return bool(re.search(_ABOUT_CODE, text))
