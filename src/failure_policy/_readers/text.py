"""Plain commands, and agent CLIs that print their errors where they print their answers."""

from __future__ import annotations

from .._model.values import Evidence
from .streams import Stream, blank, tail


def answered(exit_code: int, stdout: Stream) -> bool:
    return exit_code == 0 and not blank(stdout)


def command(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    return agent(exit_code, stdout, stderr) if exit_code else None


def agent(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    if answered(exit_code, stdout):
        return None
    return only_stderr(exit_code, stderr, result=tail(stdout))


def only_stderr(exit_code: int, stderr: Stream, result: str = "") -> Evidence:
    """A run that left no diagnosis of its own. A shell may have, in the exit code."""
    hint = "missing_capability" if exit_code == 127 else None
    return Evidence(hint=hint, stderr=tail(stderr), result=result)
