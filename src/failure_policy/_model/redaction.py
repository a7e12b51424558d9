"""Make foreign text safe to store and to show."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from .values import strings

_MARK = "[redacted]"
# GitHub obeys "::" where it opens a line. Runners obey "##[", "##vso[" and the like anywhere.
_CI_COMMAND = r"^ *:(?=:)|##[A-Za-z]*\["
_TOKEN_SHAPES = r"""(?x)
      \b(?: (?:sk|xai|csk|pplx|glpat|pypi|xox[a-z])- | (?:gsk|gh[opsur]|github_pat)_ )[\w*-]{16,}
    | \b(?:hf|r8|npm|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{24,}
    | \b(?:AKIA|ASIA)[0-9A-Z]{16} | \bAIza[\w-]{30,} | \bya29\.[\w.-]{16,}
    | \beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*                      # a JSON Web Token
    | \b0x[0-9a-fA-F]{64}\b                                  # a wallet's private key
    | -----BEGIN\ [A-Z ]*PRIVATE\ KEY-----(?s:.*?)(?:-----END\ [A-Z ]*-----|\Z)
    | (?<=://)[^/\s]+(?=@)                                   # a URL's user and password
"""
_LABELLED = r"""(?ix)
    ( \b(?:bearer|authorization:\ basic)\ (?=[\w.~+/=-]{16})
    | (?:api[_-]?key|token|secret|password|signature|\bsig|\bkey)
      (?:=|["']:\ ?["']|:\ (?=[\w.~+/=-]{16})) )
    [^\s"'&,;]+
"""


def secret_values(secrets: Iterable[str]) -> tuple[str, ...]:
    """Iterating over a mapping would give the secrets' names, and leave their values showing."""
    return tuple(
        filter(None, strings(secrets.values() if isinstance(secrets, Mapping) else secrets))
    )


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Remove the given secret values, and anything shaped like a token, from text.

    A secret is also found when it is JSON-escaped or percent-encoded, and line by line.
    Redact first and shorten afterwards: half a secret is not recognised.
    """
    lines = {line.strip() for value in secret_values(secrets) for line in value.splitlines()} - {""}
    forms = {form for line in lines for form in (line, json.dumps(line)[1:-1], escape(line))}
    if forms:
        text = re.sub("|".join(map(re.escape, sorted(forms, key=len, reverse=True))), _MARK, text)
    return re.sub(_LABELLED, rf"\1{_MARK}", re.sub(_TOKEN_SHAPES, _MARK, text))


def printable(text: str) -> str:
    """One line that cannot move the cursor or command a CI runner. What could is escaped."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    if "::" in text or "##" in text:
        text = re.sub(_CI_COMMAND, lambda mark: rf"{mark[0][:-1]}\x{ord(mark[0][-1]):x}", text)
    return text


def escape(name: str) -> str:
    """A name as one part of a key, an id or a URL."""
    return quote(name, safe="", errors="surrogatepass")
