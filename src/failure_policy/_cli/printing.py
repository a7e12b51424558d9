"""Tables, and the fixed sentences that say what to do next."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence

from .._decisions.attempts import Action
from .._decisions.exits import stamp
from .._model.markup import json_line
from .._model.redaction import printable
from .._model.values import Failure

_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u....")

NEXT = {
    Action.RUN: "Make the attempt now, then record its result.",
    Action.RETRY: "Make one more attempt.",
    Action.CORRECT: "Correct the call to match the command's help, and make it again.",
    Action.INSTALL: "Install it, then check again.",
    Action.DONE: "Go on to the next step.",
    Action.PENDING: "Nothing is wrong. Look again next cycle.",
    Action.IN_DOUBT: "Do not repeat it, under any name. The operator is asked whether it happened.",
    Action.HELD: "Skip this step: the subject waits on the one that failed.",
    Action.STOP: "Do not try again in this round or cycle. This is no judgement of any item.",
}


def facts(failure: Failure | None) -> dict[str, object]:
    """A failure in fixed vocabulary: none of its text."""
    return {
        "kind": failure and failure.kind,
        "rule": failure and failure.rule,
        "status": failure and failure.status,
        "resets_at": stamp(failure.resets_at) if failure and failure.resets_at else None,
    }


def emit(**members: object) -> None:
    """A name is left readable where it can be, since an agent copies what it sees."""
    line = json_line(members)
    print(_ESCAPES.sub(_unescaped, line) if "utf" in str(sys.stdout.encoding).lower() else line)


def _unescaped(found: re.Match[str]) -> str:
    letters: str = json.loads(f'"{found[0]}"')
    return letters if letters.isprintable() and not letters.isascii() else found[0]


def complain(line: str) -> None:
    print(f"failure-policy: {printable(line)}", file=sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(*table_lines(header, rows), sep="\n")


def table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [header, *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
