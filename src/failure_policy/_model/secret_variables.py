"""Tell which values of an environment are secrets, from their variables' names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from .secret_names import looks_random

# A name is matched as its words, in lower case, with a space between them.
_SURE_NAME = r"""(?x)
      (?:pass\ ?(?:word|wd|code|phrase)|secret|mnemonic|seed\ phrase|credential|webhook)s?\b
    | (?:api|access|priv|private|signing|encryption|master|wallet|license|auth)\ ?keys?\b
    | (?:token|\b(?:ssh|db|store|key)?pass|\ pwd|\bpw|\b(?:pat|creds|cookie|authorization)) $
"""
# These also name settings and ids, so the value must look like a secret too.
_LOOSE_NAME = r"(?:key|token)s?\b|\b(?:pass|pwd|pat|pk|psk|auth|jwt|bearer|seed|salt|hmac)\b"
# What is said about a secret, such as PASSWORD_FILE, and keys that are there to be shown.
_OTHER_NAME = r"""(?x)
      \b(?:file|path|dir|sock|name|id|arn|user|username|address|type|env|var|helper|command)s?$
    | \b(?:public|pub|publishable|cache|idempotency|issue|project|object|partition)\ ?key
"""
_ORDINARY_VALUE = r"""(?sx)
      .{0,5} | [\d.]{,7} | (?P<character>.)(?P=character)* | \$\{?\w+\}? | 0x[0-9A-Fa-f]{40}
    | (?!.*(?i:[^aeiouy]{5})) (?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12})               # a plain word
    | (?:~|\.\.?|/[A-Za-z][a-z._-]*|[A-Za-z]:)[/\\].* | /[a-z._-]+ | [\w./-]+\.(?:json|pem|key|txt)
"""
# Whatever its name, a variable may hold a URL or a connection string with a login in it.
_LOGIN = r"""(?ix)
      (?:://|^(?=\S*@(?:tcp|unix)\()) [^/\s:@]* : (?!\d+/) ([^\s,]+) @
    | (?:^|[\s;?&_.]|-D) (?:password|pwd|secret|token|(?:api|access|account)[_-]?key)=([^\s;&]+)
"""


def secrets_of_variable(name: str, value: str) -> Iterator[str]:
    """The value if the name says that it is a secret, and any password inside it."""
    value = value.strip()
    found = [login[1] or login[2].strip("\"'{}") for login in re.finditer(_LOGIN, value)]
    found += [unquote(password) for password in found]
    if _names_a_secret(name, value):
        # "Bearer" and a token, or a user and a password: either part may be printed alone.
        found += [value, re.sub(r"(?i)^(?:(?:bearer|basic|token) |[\w.@-]+:(?!//))", "", value)]
    return (secret for secret in found if not re.fullmatch(_ORDINARY_VALUE, secret))


def _names_a_secret(name: str, value: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    if re.search(_OTHER_NAME, words):
        return False
    if not re.search(_SURE_NAME, words):
        return bool(re.search(_LOOSE_NAME, words)) and _holds_a_token(value)
    return not re.match(r"\w+://", value) or _holds_a_token(value)


def _holds_a_token(value: str) -> bool:
    return any(map(looks_random, value.split("/") if "://" in value else [value]))
