"""Find the first rule that matches a text without running every pattern.

Each alternative of a pattern has a cue: its longest literal. A substring test for the cue is far
cheaper than a search, and most patterns are never compiled at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ..._model.values import Rule

_TOKEN = r"\\.|\[(?:\\.|[^\]])+\]|\{[\d,]+\}|[\w '/:-]+(?![?*{])|."


class Index:
    """A table of built-in rules, prepared on first use."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules

    @cached_property
    def _entries(self) -> list[tuple[str, str, Rule]]:
        return [(*entry, rule) for rule in self.rules for entry in alternatives(rule.pattern)]

    def search(self, text: str) -> Rule | None:
        for cue, pattern, rule in self._entries:
            if cue in text and re.search(pattern, text):
                return rule
        return None

    def match(self, text: str) -> Rule | None:
        for cue, pattern, rule in self._entries:
            if cue in text and re.match(pattern, text):
                return rule
        return None


def alternatives(pattern: str) -> Iterator[tuple[str, str]]:
    """Each top-level alternative of a pattern, after its cue."""
    source, literals, depth = "", [""], 0
    for token in [*re.findall(_TOKEN, pattern), "|"]:
        if token == "|" and not depth:
            yield max(literals, key=len), source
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
