"""Command lines that work when they are pasted, whatever the names in them hold."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ..._model.markup import inert


def pasteable(word: str) -> str:
    """A word for any POSIX shell, spelled in characters that no view of a report changes."""
    quoted = shlex.quote(word)
    if inert(quoted) == f"`{quoted}`":
        return quoted
    text = word.rstrip("\n")  # which a command substitution would drop
    data = text.encode(errors="surrogateescape" if _is_from_bytes(text) else "surrogatepass")
    spelled = "".join(chr(b) if bytes([b]).isalnum() or b in b"/_" else f"\\{b:03o}" for b in data)
    return f"\"$(printf '{spelled}')\"" + "$'\\n'" * (len(word) - len(text))


def command(verb: str, *names: str, item: str = "", options: Sequence[str] = ()) -> str:
    return " ".join(map(pasteable, arguments(verb, *names, item=item, options=options)))


def arguments(verb: str, *names: str, item: str = "", options: Sequence[str] = ()) -> list[str]:
    """`options` may end with `--` and a command."""
    named = [f"--item={item}"] if item.startswith("-") else ["--item", item] if item else []
    if not any(name.startswith("-") for name in names):
        return ["failure-policy", verb, *names, *named, *options]
    at = options.index("--") if "--" in options else len(options)
    return ["failure-policy", verb, *named, *options[:at], "--", *names, *options[at:]]


def _is_from_bytes(text: str) -> bool:
    return all("\udc80" <= letter <= "\udcff" for letter in text if "\ud800" <= letter <= "\udfff")
