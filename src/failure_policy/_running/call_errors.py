"""Failures that only the call's own arguments and surroundings explain."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Sequence

from .._model.policy import Policy
from .._model.values import Evidence, Failure
from .._readers.exception_classes import is_too_long_for_windows

COULD_NOT_START = "could-not-start"
STREAM_FAILED = "stream-failed"

_EXHAUSTED = frozenset(
    getattr(errno, name) for name in "EAGAIN ENOMEM EMFILE ENFILE ENOSPC EDQUOT EFBIG".split()
)
_NO_FILE = (
    r"no such file(?: or directory)?|not a directory|file(?: or directory)? not found|ENOENT"
    r"|cannot find (?:module|or open)|could not access"
)
# What may stand between those words and the path: "x: Cannot open: No such file", "ENOENT, stat x"
_FILLER = r"(?:\W+(?:error|errno|2|cannot|for|file|\w*(?:open|read|writ|stat|dir)[a-z]{0,3}))*\W+"
_FILE_SUFFIX = r"\.[a-z]+$"
_LAST_LINES = 20  # a stack trace may follow


def is_exhaustion(error: OSError) -> bool:
    return error.errno in _EXHAUSTED


def could_not_start(error: OSError, program: str, cwd: str | None, policy: Policy) -> Failure:
    """The system refused to start the program, so nothing happened."""
    culprit, missing = program, ""
    if is_exhaustion(error):
        kind = "resource_exhausted"
    elif error.errno == errno.E2BIG or is_too_long_for_windows(error):
        kind = "request_too_large"
    elif error.errno == errno.EILSEQ:
        kind = "malformed_call"
    elif cwd is not None and (error.filename == cwd or not os.path.isdir(cwd)):
        kind, culprit = "malformed_call", f"{program}: working directory {cwd}"
    else:
        kind, missing = "missing_capability", program
    return Failure(
        policy.kind(kind),
        rule=COULD_NOT_START,
        detail=f"{culprit}: {error.strerror}",
        missing=missing,
        refused=True,
    )


def stream_failed(error: OSError | MemoryError, what: str, policy: Policy) -> Failure:
    """The command's input or output was cut short. It may have taken effect all the same."""
    if isinstance(error, MemoryError):
        error = OSError(errno.ENOMEM, "out of memory")
    kind = "resource_exhausted" if is_exhaustion(error) else "invalid_configuration"
    detail = f"could not {what}: {error.strerror}"
    return Failure(policy.kind(kind), rule=STREAM_FAILED, detail=detail)


def blame_wrong_path(
    failure: Failure, evidence: Evidence, arguments: Sequence[str], cwd: str | None, policy: Policy
) -> Failure:
    """A missing file is the caller's mistake if the caller named it, and otherwise says nothing."""
    paths = _possible_paths(arguments)
    if failure.kind == "missing_capability":  # `env lake` lacks a program, `bash run.sh` a file
        paths = {path for path in paths if re.search(_FILE_SUFFIX, path)}
    elif failure.kind != "unknown_error":
        return failure
    lines = [*evidence.stderr.splitlines()[-_LAST_LINES:], *evidence.message.splitlines()[:1]]
    for line in lines:
        if re.search(_NO_FILE, line, re.IGNORECASE) and any(
            _says_missing(line, path, cwd) for path in paths
        ):
            return Failure(policy.kind("malformed_call"), rule="wrong-path", detail=line)
    return failure


def _possible_paths(arguments: Sequence[str]) -> set[str]:
    """Each argument, and the value in `--file=path`, `if=path` and `@path`."""
    values = (argument.partition("=")[2] or argument for argument in arguments)
    return {*arguments, *(value.removeprefix("@") for value in values)} - {""}


def _says_missing(line: str, path: str, cwd: str | None) -> bool:
    full = os.path.normpath(os.path.join(os.path.realpath(cwd or "."), path))
    if (path not in line and full not in line) or os.path.exists(full):
        return False
    name = rf"(?<![\w./-])(?:{re.escape(path)}|{re.escape(full)})(?![\w./-])"
    said = f"{name}{_FILLER}(?:{_NO_FILE})|(?:{_NO_FILE}){_FILLER}{name}"
    return bool(re.search(said, line, re.IGNORECASE))
