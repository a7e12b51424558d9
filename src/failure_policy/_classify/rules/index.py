"""Find the first rule that matches a text without running every pattern.

Each alternative of a pattern has a cue, its longest literal, and is filed under the first letters
of a word that it needs, or of each that it may open with. A text is searched only for the
alternatives that its own words lead to, so most patterns are never compiled at all.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from ..._model.values import Rule

_TOKEN = r"\\.|\[(?:\\.|[^\]])+\]|\{[\d,]+\}|[\w '/:-]+(?![?*{])|."
_CHOICE = r"[a-z]{3}(?![?*{])[^()|]*"
_OPENING_CHOICE = rf"\(({_CHOICE}(?:\|{_CHOICE})*)\)(?![?*{{])"
_WORD_STARTS = re.compile(r"([a-z]{3})[a-z]*")
# With every repetition bounded, a search takes time in proportion to the text.
_BOUNDED = {"+": "{1,120}", "*": "{0,120}"}


class Alternative(NamedTuple):
    source: str
    cue: str
    keys: set[str]  # some word starts with one of these; with "" if no word is sure to be there


_Entry = tuple[int, str, str, Rule]  # its place in the table, its cue, its pattern, its rule


class Index:
    """A table of built-in rules, prepared on first use."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules

    @cached_property
    def _filed(self) -> dict[str, list[_Entry]]:
        filed: dict[str, list[_Entry]] = {"": []}
        pairs = ((each, rule) for rule in self.rules for each in alternatives(rule.pattern))
        for place, ((source, cue, keys), rule) in enumerate(pairs):
            for key in keys:
                filed.setdefault(key, []).append((place, cue, source, rule))
        return filed

    def search(self, text: str, kinds: Container[str] | None = None) -> Rule | None:
        """The first rule that matches anywhere, among those of the given kinds."""
        for _, _, source, rule in self._candidates(text):
            if (kinds is None or rule.kind in kinds) and compiled(source).search(text):
                return rule
        return None

    def match(self, text: str) -> Rule | None:
        """The first rule that matches at the start."""
        for _, _, source, rule in self._candidates(text):
            if compiled(source).match(text):
                return rule
        return None

    def _candidates(self, text: str) -> list[_Entry]:
        filed = self._filed
        keys = filed.keys() & {"", *_WORD_STARTS.findall(text)}
        return sorted([entry for key in keys for entry in filed[key] if entry[1] in text])


@cache
def compiled(source: str) -> re.Pattern[str]:
    """An alternative as it is matched: never from the middle of a word, and never without end."""
    bounded = "".join(_BOUNDED.get(token, token) for token in re.findall(_TOKEN, source))
    return re.compile(f"(?:(?<![a-z])|(?![a-z])){bounded}")


def alternatives(pattern: str) -> Iterator[Alternative]:
    """Each top-level alternative of a pattern."""
    source, literals, depth = "", [""], 0
    for token in [*re.findall(_TOKEN, pattern), "|"]:
        if token == "|" and not depth:
            yield Alternative(source, max(literals, key=len), _keys(source, literals))
            source, literals = "", [""]
            continue
        source += token
        depth += (token == "(") - (token == ")")
        if token[0] in "?*{":
            literals[-1] = literals[-1][:-1]
        if not depth and token[0] not in "\\[{()?*+.^$":
            literals[-1] += token
        else:
            literals.append("")


def _keys(source: str, literals: list[str]) -> set[str]:
    """The start of the longest word. A literal that follows a group may begin inside a word."""
    first, *later = literals
    words = re.findall(r"(?<![a-z])[a-z]{3,}", first)
    words += (word for each in later for word in re.findall(r"(?<=[^a-z])[a-z]{3,}", each))
    longest = max(words, key=len, default="")
    opening = re.match(_OPENING_CHOICE, source)
    if opening and len(longest) < 4:  # a short word, such as "not", is in many texts
        return {choice[:3] for choice in opening[1].split("|")}
    return {longest[:3]}
