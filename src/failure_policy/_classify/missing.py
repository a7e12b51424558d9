"""The name of the program or module that a diagnosis says is missing."""

from __future__ import annotations

import re

# A path is cut to its last part: the same program is missing wherever it was looked for.
_NAME = r"""['"`\u2018]?(?:[\w.~/-]{0,200}/)?(\w[\w.+-]{0,39}?)(?:\.exe)?['"`\u2019]?"""
_WHERE_IT_STANDS = (
    rf"\bexecutable file {_NAME} not found",  # crun, whose own name stands before it
    rf"\bexec: {_NAME}: (?:executable file not found|stat \S+ no such file)",
    rf"command not found: {_NAME}(?!\S)",
    rf"(?<!\S){_NAME}: (?:(?:command |executable file )?not found|cannot open shared)",
    rf"\b(?:env|make(?:\[\d+\])?): {_NAME}: no such file",
    rf"\bspawn(?:sync)? {_NAME} enoent",
    rf"\b(?:no module named|cannot find (?:module|package)|no such command:?) {_NAME}(?!\S)",
    rf"\b(?:linker|executable|program|command|binary|OCI runtime) {_NAME} (?:was |is )?not found",
    rf"\b(?:locate executable file|cannot run program|execute process):? {_NAME}(?![\w/])",
    rf"(?<!\S){_NAME} is not (?:installed|recognized as)",
)


def missing_name(text: str) -> str:
    """A short plain word, or an empty string."""
    for pattern in _WHERE_IT_STANDS:
        if found := re.search(pattern, text, re.IGNORECASE):
            return found[1]
    return ""
