"""Find the program that a command names, and choose its environment."""

from __future__ import annotations

import errno
import os
import re
import shutil
import sys
from collections.abc import Mapping

_WINDOWS = sys.platform == "win32"
_SPECIAL_TO_CMD = r'["%!&|<>^\r\n]'

# What a program needs to start and to find its container engine. None of them holds a secret.
_HARMLESS = """
    PATH HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ TERM TMPDIR XDG_RUNTIME_DIR DOCKER_HOST
    DOCKER_CONTEXT SYSTEMROOT COMSPEC PATHEXT TEMP TMP USERPROFILE
""".split()


def harmless_environment() -> dict[str, str]:
    """The environment of an item's own code, which must not see this process's keys."""
    return {name: os.environ[name] for name in _HARMLESS if name in os.environ}


def resolve(
    arguments: list[str], env: Mapping[str, str] | None, cwd: str | None
) -> tuple[list[str], str | None]:
    """The arguments and the executable to give Popen, which finds no `.cmd` shim by itself."""
    if not all(map(_can_be_passed, arguments)):  # a prompt may quote any file
        raise OSError(errno.EILSEQ, "an argument holds a NUL, or text that cannot be encoded")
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


def _can_be_passed(argument: str) -> bool:
    try:
        return b"\0" not in os.fsencode(argument)
    except UnicodeEncodeError:
        return False
