"""Make foreign text safe to store and to show."""

from __future__ import annotations

import html
import json
import re
from base64 import urlsafe_b64decode
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote

from .secret_names import named_secrets
from .secret_shapes import Span, shaped_secrets
from .secret_tables import secrets_in_tables
from .secret_variables import secrets_of_variable
from .values import strings

LONGEST_EXCERPT = 1000

_MARK = "[redacted]"
_MOST_LAYERS = 3  # such as a URL, in JSON, in a repr
_SHORTEST_PART = 4  # a shorter piece of a secret is also a piece of ordinary text
_SHORTEST_ENCODED_TOKEN = 24
_LONGEST_SHAPE = 2500  # how far past a secret's start a pattern may look
_MOST_GROWTH = 16  # of a secret's bytes, under every layer of encoding
_ESCAPE = r"""(?x)
      (?:%|\\x|\\u(?=[0-9A-Fa-f]{4}))(?P<number>(?<=u)[0-9A-Fa-f]{4}|[0-9A-Fa-f]{2})
    | \\(?P<letter>[nrt]|[^\w]) | (?P<entity>&(?:\#\w{1,6}|amp|quot|apos|lt|gt);)
    | \x1b\[[0-9;]{0,20}m
"""
_BASE64 = r"(?a)(?:[\w+/-]{60,}\r?\n)+[\w+/-]*=*|[\w+/-]{6,}=*"
# GitHub obeys "::" where it opens a line. Runners obey "##[", "##vso[" and the like anywhere.
_CI_COMMAND = r"^ *:(?=:)|##[A-Za-z]*\["


def secret_values(secrets: Iterable[str]) -> tuple[str, ...]:
    """Iterating over a mapping would give the secrets' names, and leave their values showing."""
    return tuple(
        filter(None, strings(secrets.values() if isinstance(secrets, Mapping) else secrets))
    )


def secrets_in(environ: Mapping[str, str]) -> tuple[str, ...]:
    """The values that an environment holds under a secret's name, and the passwords in its URLs.

    A short or ordinary value, such as a plain word or a path, is left out: it is also a part of
    ordinary errors and names.
    """
    found = (secret for variable in environ.items() for secret in secrets_of_variable(*variable))
    return tuple(dict.fromkeys(found))


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Remove the given secret values, and anything shaped or named like a secret, from text.

    A secret is also found when it is escaped for a URL, JSON, HTML or a ``repr``, or is inside
    base64. Redact first and shorten afterwards: half a secret is not recognised.

    :param text: Any text. The time taken is linear in its length.
    :param secrets: The values to remove, or a mapping of names to them.
    """
    return _redact_start(text, len(text), secret_values(secrets))


def excerpt(text: str, secrets: Iterable[str] = (), length: int = LONGEST_EXCERPT) -> str:
    """The start of a text, redacted and then cut to length. A long text costs no more."""
    text, used = text.strip(), 4 * length  # redaction shortens it
    shown = _redact_start(text, used, secret_values(secrets))
    return shown if len(shown) <= length and len(text) <= used else shown[: length - 1] + "…"


def _redact_start(text: str, end: int, secrets: tuple[str, ...]) -> str:
    """Text up to `end`, redacted. It reads on as far as a secret that starts there can reach."""
    if not text:
        return ""
    known = {form for secret in secrets for form in _forms(secret)}
    reach = _LONGEST_SHAPE + _MOST_GROWTH * max(map(len, known), default=0)
    pieces: list[str] = []
    position = 0
    for start, stop in sorted(_find(text[: end + reach], known, _MOST_LAYERS)):
        if start >= end:
            break
        if start > position or not pieces:
            pieces += [text[position:start], _MARK]
        position = max(position, stop)
    return "".join([*pieces, text[position:end]])


def _forms(secret: str) -> set[str]:
    """What a secret, or a line of it, may have become once the text around it is unescaped."""
    lines = {line.strip() for line in secret.splitlines()}
    parts = {secret.strip(), *(line for line in lines if len(line) >= _SHORTEST_PART)} - {""}
    if digits := re.fullmatch(r"(?:0x)?([0-9A-Fa-f]{16,})", secret.strip()):
        parts |= {digits[1].lower(), digits[1].upper()}
    forms = set()
    for part in parts:
        raw = part.encode(errors="surrogatepass")
        forms |= {part, raw.decode("latin-1"), json.dumps(part)[1:-1], ascii(part)[1:-1]}
        forms |= {raw.hex()} if len(part) >= _SHORTEST_PART else set()
    for _ in range(_MOST_LAYERS):  # a secret can itself hold what looks like an escape
        forms |= {_unescape(form)[0] for form in forms}
    return {form.replace("+", " ") for form in forms if form.strip()}


def _find(text: str, known: set[str], layers: int) -> Iterator[Span]:
    """Where the secrets are, in text as it stands and under each layer of encoding."""
    spaced = text.replace("+", " ")  # a form's fields write a space as a plus
    for form in known:
        start = spaced.find(form)
        while start >= 0:
            yield start, start + len(form)
            start = spaced.find(form, start + len(form))
    yield from shaped_secrets(text)
    yield from named_secrets(text)
    yield from secrets_in_tables(text)
    if not layers:
        return
    for run in re.finditer(_BASE64, text):
        if _encodes_a_secret(run[0], known, layers - 1):
            yield run.span()
    plain, position_in_text = _unescape(text)
    if plain != text:
        for start, end in _find(plain, known, layers - 1):
            yield position_in_text(start), position_in_text(end)


def _unescape(text: str) -> tuple[str, Callable[[int], int]]:
    """Text with one layer of escapes undone, and a way back from its positions to the text's."""
    ends, removed = [0], [0]

    def undo(found: re.Match[str]) -> str:
        if found["number"]:
            plain = chr(int(found["number"], 16))
        elif letter := found["letter"]:
            plain = {"n": "\n", "r": "\r", "t": "\t"}.get(letter, letter)
        else:
            plain = html.unescape(found["entity"] or "")  # a colour leaves nothing
        removed.append(removed[-1] + len(found[0]) - len(plain))
        ends.append(found.end() - removed[-1])
        return plain

    return re.sub(_ESCAPE, undo, text), lambda at: at + removed[bisect_right(ends, at) - 1]


def _encodes_a_secret(run: str, known: set[str], layers: int) -> bool:
    digits = "".join(run.split()).rstrip("=")
    known = {form for form in known if len(form) >= _SHORTEST_PART}
    is_long = len(digits) >= _SHORTEST_ENCODED_TOKEN
    if not (known or is_long):
        return False
    for skipped in range(4):  # the encoded text may start anywhere in the run
        # A lone last digit cannot be decoded, so give it a neighbour.
        padded = digits[skipped:] + ("A==" if (len(digits) - skipped) % 4 == 1 else "==")
        decoded = urlsafe_b64decode(padded).decode("latin-1")
        if any(form in decoded.replace("+", " ") for form in known):
            return True
        if is_long and any(
            any(_find(readable, known, layers)) for readable in re.findall(r"[ -~\s]{16,}", decoded)
        ):
            return True
    return False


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
