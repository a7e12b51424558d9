"""Read what a caller's function returns, the same way in Python and in a shell."""

from __future__ import annotations

from typing import Any

from attrs import evolve

from .._decisions.attempts import Pending, Result
from .._decisions.exits import ExitStatus
from .._decisions.gate import Failed, Passed
from .._decisions.reports import Site
from .._model.errors import Misuse, StateError
from .._model.values import Failure
from .._running.calls import require_sync
from .._running.flows import Flow
from .._running.loop import Driver
from .._running.process import ProcessResult
from .rules import notices

StepResult = Result | ProcessResult

# A sandbox could not start the code, or it was killed by SIGKILL or SIGTERM.
_SANDBOX_EXITS = (125, 126, 127, 137, 143, -9, -15)


class StepDriver(Driver):
    """Reads a process that failed, or is pending, as the result of its step."""

    def read_result(self, returned: Any, raised: Exception | None) -> Any:
        if isinstance(returned, ProcessResult):
            returned = pending_or_failure(returned) or returned
        return super().read_result(returned, raised)


def pending_or_failure(result: ProcessResult) -> Pending | Failure | None:
    if result.trusted and result.tool == "command" and result.exit_code == ExitStatus.PENDING:
        return Pending()
    if result.failure and not result.trusted:  # a second start would have no charge
        return evolve(result.failure, retryable=False)
    return result.failure


def from_items_code(result: object, site: Site) -> Passed | Failed | Failure:
    """Only the exit status counts. The code's own output could say anything."""
    if isinstance(require_sync(result), (Passed, Failed, Failure)):
        return result  # type: ignore[return-value]
    if not isinstance(result, ProcessResult):
        raise Misuse(
            f"a run returns Passed, Failed, a Failure or a ProcessResult, not {type(result)}"
        )
    code, failure = result.exit_code, result.failure
    if code in _SANDBOX_EXITS:
        return notices.sandbox_ended_it(site, code or 0)
    if code:
        return Failed(f"it exited with {code}" if code > 0 else f"signal {-code} ended it")
    if failure is None:
        return Passed()
    if code is None and failure.kind == "timed_out":
        return Failed("it ran out of time")
    return failure if failure.refused else evolve(failure, detail="", missing="")


def run_check(driver: Driver, check: Any) -> Flow[Failure | None]:
    """Call a probe, or the check of a sandbox."""
    result = require_sync((yield from call(driver, check))[0])
    if isinstance(result, ProcessResult):
        return result.failure
    if result is False or isinstance(result, Failed):
        return Failure(notices.SANDBOX_FAILED)
    if result is None or result is True or isinstance(result, Passed):
        return None
    if not isinstance(result, Failure):
        raise Misuse(f"a check returns None, a Failure or a ProcessResult, not {type(result)}")
    return result


def call(driver: Driver, function: Any) -> Flow[tuple[Any, Exception | None]]:
    """What the function returned, or the Failure that it raised, and the exception."""
    try:
        return (yield function), None
    except StateError:
        raise
    except Exception as error:
        return driver.read_result(None, error), error
