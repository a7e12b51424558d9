"""Read an exception by following its causes to one that a reader knows."""

from __future__ import annotations

from traceback import walk_tb
from typing import Protocol

from attrs import evolve

from .._model.values import Evidence
from .exception_classes import attribute, class_names, describe, package_of, read_classes
from .frameworks import read_claude_result, read_failed_process, read_response

_LONGEST_CHAIN = 10  # a chain can be a loop
# In an `except` block these are mistakes of their own, not wrappers of the error being handled.
_BUGS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    TypeError,
    ValueError,
)
# The modules in which agent frameworks call a tool.
_TOOL_CALLERS = {"pydantic_ai._function_schema", "agents.tool", "langchain_core.tools.base"}


class ResultMessage(Protocol):
    """What claude-agent-sdk's client returns in place of raising."""

    subtype: str
    is_error: bool


def read_exception(exc: BaseException | ResultMessage, *, trusted: bool = True) -> Evidence:
    """Read an exception, and the exceptions that caused it.

    An exception of an unknown class is read by its name alone: its message could quote a model.

    :param exc: The exception, or the ``ResultMessage`` that claude-agent-sdk returns in place of
        one. A successful ``ResultMessage`` is no failure.
    :param trusted: Pass False if a process whose output it carries ran an item's own code.
    """
    if not isinstance(exc, BaseException):
        if "ResultMessage" not in class_names(exc):
            return Evidence(is_error=True, message=type(exc).__name__, origin="exception")
        return read_claude_result(exc)
    evidence = _read(chain_of(exc, with_context=True), trusted) or describe(exc)
    # A failed process keeps the origin that its own reader gave it.
    return evidence if evidence.exit_code else evolve(evidence, origin="exception")


def is_recognised(exc: BaseException) -> bool:
    """Whether a reader knows the exception or its stated cause. Any other is the caller's bug."""
    return _read(chain_of(exc, with_context=False), trusted=False) is not None


def _read(chain: list[BaseException], trusted: bool) -> Evidence | None:
    for error in chain:
        if _raised_in_a_tool(error):
            break
        if evidence := read_failed_process(error, trusted) or read_response(error):
            return evidence
    return read_classes(chain)


def chain_of(exc: BaseException, *, with_context: bool) -> list[BaseException]:
    """An exception and its causes, outermost first."""
    chain = [exc]
    while len(chain) < _LONGEST_CHAIN:
        error = chain[-1]
        reason, members = attribute(error, "reason"), attribute(error, "exceptions")
        if isinstance(reason, BaseException):  # urllib and urllib3
            cause: object = reason
        elif isinstance(members, tuple) and members:  # an exception group
            cause = members[0]
        elif error.__cause__ is None and with_context and _may_wrap_its_context(chain):
            cause = error.__context__
        else:
            cause = error.__cause__
        if not isinstance(cause, BaseException):
            break
        chain.append(cause)
    return chain


def _may_wrap_its_context(chain: list[BaseException]) -> bool:
    """Whether the last error may be a wrapper that was raised without `from`."""
    error = chain[-1]
    explains_itself = isinstance(error, (*_BUGS, OSError)) or read_classes(chain)
    return not (error.__suppress_context__ or explains_itself)


def _raised_in_a_tool(error: BaseException) -> bool:
    """A framework lets a tool's exception through, and a tool's 401 is not the provider's."""
    if package_of(type(error)) == "pydantic_ai":  # a tool that runs another agent
        return False
    frames = walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__") in _TOOL_CALLERS for frame, _ in frames)
