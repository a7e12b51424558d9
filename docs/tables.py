"""Write the tables in kinds.md from the code: python docs/tables.py"""

from pathlib import Path

from failure_policy._classify import rules as built_in
from failure_policy._model.kinds import KINDS

PAGE = Path(__file__).with_name("kinds.md")
MARK = "<!-- The rest of this page is written by docs/tables.py. -->\n"


def table(title: str, header: str, rows: list[tuple[str, ...]]) -> str:
    lines = [header, "|".join("---" for _ in header.split("|")), *map(" | ".join, rows)]
    return f"\n## {title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def page() -> str:
    yes = {True: "yes", False: "no"}
    kinds = [(f"`{k}`", yes[k.names_cause], yes[k.provider_down], k.scope, k.remedy) for k in KINDS]
    tiers = {
        "specific": built_in.WORDINGS,
        "generic": built_in.GENERIC_WORDINGS,
        "last resort": built_in.TRAILERS,
    }
    wordings = [
        (rule.name, tier, f"`{rule.kind}`", f"`` {rule.example} ``")
        for tier, rules in tiers.items()
        for rule in rules
    ]
    codes = [
        (
            f"`{kind}`",
            ", ".join(str(status) for status, named in built_in.STATUSES.items() if named == kind),
            ", ".join(f"`{code}`" for code in built_in.SPECIFIC_CODES.get(kind, "").split()),
            ", ".join(f"`{code}`" for code in built_in.GENERIC_CODES.get(kind, "").split()),
        )
        for kind in KINDS
        if kind in built_in.SPECIFIC_CODES or kind in built_in.GENERIC_CODES
    ]
    return (
        PAGE.read_text(encoding="utf-8").partition(MARK)[0]
        + MARK
        + table("Kinds", "Kind | Names its cause | Provider down | Blocks | Default remedy", kinds)
        + table("Wordings", "Rule | Tier | Kind | Example", wordings)
        + table("Statuses and codes", "Kind | Statuses | Specific codes | Generic codes", codes)
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
