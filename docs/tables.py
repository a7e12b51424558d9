"""Write built-in.md from the code: python docs/tables.py"""

from pathlib import Path

from failure_policy._classify import rules as built_in
from failure_policy._classify.rules import words
from failure_policy._model.kinds import KINDS

PAGE = Path(__file__).with_name("built-in.md")
OPENING = """\
<!-- This page is written by docs/tables.py. -->

# Built-in kinds and rules

The kinds, and what each [stage of classification](kinds.md) looks for. A rule covers a family of
messages, and the tables show one example of each.
"""


def table(title: str, header: str, rows: list[tuple[str, ...]]) -> str:
    lines = [header, " | ".join("---" for _ in header.split("|")), *map(" | ".join, rows)]
    return f"\n## {title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def listed(names: str) -> str:
    return ", ".join(f"`{name}`" for name in names.split())


def kinds() -> str:
    yes = {True: "yes", False: "no"}
    rows = [(f"`{k}`", yes[k.names_cause], yes[k.provider_down], k.scope, k.remedy) for k in KINDS]
    return table("Kinds", "Kind | Names its cause | Provider down | Blocks | Default remedy", rows)


def wordings() -> str:
    phrases = {
        "Known messages": [rule for rule in built_in.KNOWN if rule not in built_in.PROSE],
        "Messages that are also read in result text": built_in.PROSE,
        "Loose phrases": built_in.LOOSE,
        "Wrappers": built_in.WRAPPERS,
        "Closing lines": built_in.TRAILERS,
    }
    codes = {
        "Specific codes": built_in.SPECIFIC_CODES,
        "Generic codes": built_in.GENERIC_CODES,
        "Wrapper codes": built_in.WRAPPER_CODES,
    }
    statuses = [
        (f"`{kind}`", ", ".join(str(s) for s, named in built_in.STATUSES.items() if named == kind))
        for kind in dict.fromkeys(built_in.STATUSES.values())
    ]
    pairs = [
        (f"`{kind}`", subject, ", ".join(states))
        for kind, entries in words.PAIRS.items()
        for subject, *states in map(str.split, entries)
    ]
    text = table("Statuses", "Kind | Statuses", statuses)
    for title, rules in phrases.items():
        rows = [(rule.name, f"`{rule.kind}`", f"`` {rule.example} ``") for rule in rules]
        text += table(title, "Rule | Kind | Example", rows)
    text += table("Vocabulary", "Kind | Subject | States", pairs)
    for title, by_kind in codes.items():
        text += table(title, "Kind | Codes", [(f"`{k}`", listed(c)) for k, c in by_kind.items()])
    return text


def page() -> str:
    return OPENING + kinds() + wordings()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
