"""Exceptions of SDKs, HTTP clients and the standard library, read without importing any of them."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from .._model.values import Evidence, lower_headers
from . import claude
from .http import read_error, read_http
from .process import read_process
from .streams import Stream, as_dict, as_status, as_text

# Class names, met anywhere in the MRO. Timeouts often subclass connection errors, so order matters.
_FAMILIES = {
    "invalid_client_setup": """
        UnsupportedProtocol InvalidURL MissingSchema InvalidSchema NoRegionError ProfileNotFound
    """,
    "no_credential": "NoCredentialsError PartialCredentialsError DefaultCredentialsError",
    "program_not_found": "CLINotFoundError FileNotFoundError ModuleNotFoundError",
    "ENOMEM": "MemoryError",
    "request_timeout": """
        TimeoutError Timeout TimeoutException TimeoutExpired APITimeoutError ReadTimeoutError
        ConnectTimeoutError
    """,
    "connection_failed": """
        ConnectionError APIConnectionError TransportError ClientConnectionError ClientPayloadError
        ChunkedEncodingError HTTPClientError URLError CLIConnectionError gaierror SSLError
        IncompleteRead ProtocolError
    """,
    "EACCES": "PermissionError",
    "ValidationException": "ParamValidationError",
    "content_filter": "ContentFilterFinishReasonError",
}
_HOST_ERRNOS = ("ENOSPC", "EDQUOT", "ENOMEM", "EMFILE", "ENFILE", "E2BIG")


def read_exception(exc: BaseException, *, trusted: bool = True) -> Evidence:
    """Read an exception, and the exceptions that caused it.

    An exception of an unknown class is read by its name alone: its message could quote a model.

    :param trusted: Pass False if a process whose output it carries ran an item's own code.
    """
    codes: list[str] = []
    for error in _chain(exc):
        names = {cls.__name__ for cls in type(error).__mro__}
        if evidence := _from_process(error, names, trusted) or _from_response(error, names):
            return evidence
        codes += _codes(error, names)
        if codes and _get(error, "__cause__") is None and "URLError" not in names:
            break  # what was being handled when this was raised did not cause it
    ranked = [code for code in (*_HOST_ERRNOS, *_FAMILIES) if code in codes]
    return Evidence(is_error=True, codes=(*ranked[:1], *codes), message=_describe(exc))


def is_recognised(exc: BaseException) -> bool:
    """Whether a reader knows the exception or its stated cause. Any other is the caller's bug."""
    for error in _chain(exc):
        names = {cls.__name__ for cls in type(error).__mro__}
        if _from_process(error, names, False) or _from_response(error, names):
            return True
        if "FileNotFoundError" not in names and _codes(error, names):
            return True
        if error.__cause__ is None and not _get(error, "exceptions"):
            break
    return False


def _chain(exc: BaseException) -> Iterator[BaseException]:
    error: object = exc
    for _ in range(10):  # a chain can be a loop
        if not isinstance(error, BaseException):
            return
        yield error
        reason, members = _get(error, "reason"), _get(error, "exceptions")
        if isinstance(reason, BaseException):  # urllib
            error = reason
        elif isinstance(members, tuple) and members:  # an exception group
            error = members[0]
        else:
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _codes(error: BaseException, names: set[str]) -> list[str]:
    codes = [code for code, family in _FAMILIES.items() if names.intersection(family.split())]
    if isinstance(error, OSError) and isinstance(error.errno, int):
        codes.append(errno.errorcode.get(error.errno, ""))
    return list(filter(None, codes))


def _describe(error: BaseException) -> str:
    """Only the operating system's words: a file's name, like a message, could be an item's."""
    number = _get(error, "errno")
    code = errno.errorcode.get(number) if isinstance(number, int) else None
    return type(error).__name__ + (f" ({code})" if code else "")


def _from_process(error: BaseException, names: set[str], trusted: bool) -> Evidence | None:
    if "ResultError" in names:  # claude-agent-sdk
        members = ("api_error_status", "result", "errors", "subtype", "terminal_reason")
        result = {name: _get(error, name) for name in members}
        return claude.diagnose({**as_dict(_get(error, "data")), **result}, [], "")
    if not names & {"CalledProcessError", "ProcessError"}:
        return None
    exit_code = _get(error, "returncode") or _get(error, "exit_code")
    exit_code = exit_code if isinstance(exit_code, int) and exit_code else 1
    return read_process(
        "command", exit_code=exit_code, stderr=_stream(error, "stderr"), trusted=trusted
    )


def _from_response(error: BaseException, names: set[str]) -> Evidence | None:
    response = _get(error, "response")
    if isinstance(response, dict) and "Error" in response:  # botocore
        metadata = as_dict(response.get("ResponseMetadata"))
        headers = lower_headers(metadata.get("HTTPHeaders"))
        return read_error(as_status(metadata.get("HTTPStatusCode")), headers, response["Error"])
    places = ((response, "status_code"), (error, "status_code"), (error, "status"), (error, "code"))
    status = next(filter(None, (as_status(_get(owner, name)) for owner, name in places)), None)
    parsed = _get(error, "body") or as_dict(_get(error, "details"))
    from_litellm = type(error).__module__.startswith("litellm")
    if from_litellm and "Timeout" in names:
        return None
    if not (status or ("APIError" in names and parsed)):  # a mid-stream error has no status
        return None
    headers = lower_headers(
        _get(error, "litellm_response_headers")
        or _get(response, "headers")
        or _get(error, "headers")
    )
    if from_litellm:  # it rewrites the status and may fake the response, but quotes the original
        evidence = read_error(status, headers, [_get(error, "message"), _stream(response, "text")])
        unanswered = "APIConnectionError" in names  # these carry a made-up 500
        return evolve(evidence, status=None, hint="transport") if unanswered else evidence
    if status and (body := _stream(response, "text") or _unread_body(error)):
        return read_http(status=status, headers=headers, body=body)
    return read_error(status, headers, parsed or as_text(_get(error, "message")))


def _unread_body(error: BaseException) -> Stream:
    """urllib leaves the body in a file. Peek, so that the caller can still read it."""
    file = _get(error, "fp")
    try:
        return bytes(file.getvalue() if hasattr(file, "getvalue") else file.peek())
    except Exception:
        return b""


def _stream(owner: object, name: str) -> Stream:
    value = _get(owner, name)
    return value if isinstance(value, (str, bytes)) else ""


def _get(owner: object, name: str) -> Any:
    try:
        return getattr(owner, name, None)
    except Exception:  # a streamed response's `text` raises until it is read
        return None
