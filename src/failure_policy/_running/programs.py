"""Find the program that a command names."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Mapping

_WINDOWS = sys.platform == "win32"
_SPECIAL_TO_CMD = r'["%!&|<>^\r\n]'


def resolve(
    arguments: list[str], env: Mapping[str, str] | None, cwd: str | None
) -> tuple[list[str], str | None]:
    """The arguments and the executable to give Popen, which finds no `.cmd` shim by itself."""
    name, *rest = arguments
    if cwd and os.path.dirname(name):
        name = os.path.join(cwd, name)
    found = shutil.which(name, path=(os.environ if env is None else env).get("PATH", os.defpath))
    if found is None:  # starting it will say why
        return arguments, None
    if not os.path.isabs(found):
        found = os.path.join(os.getcwd(), found)
    if not _WINDOWS:
        return arguments, found
    if found.lower().endswith((".cmd", ".bat")) and re.search(_SPECIAL_TO_CMD, "".join(rest)):
        raise ValueError(f"cmd.exe would interpret the arguments of {found}; send text as input")
    return [found, *rest], None
