"""Where each SDK, client and framework keeps the response or the process behind an exception.

Each reader returns None for an exception that is not its own.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from attrs import evolve

from .._model.values import Evidence, lower_headers
from .documents import failure_in, failure_in_batch
from .exception_classes import attribute, class_names, package_of, read_classes
from .http import read_error, read_http
from .process import read_process
from .streams import Stream, as_dict, as_status, as_text, head

_RESULT_MEMBERS = """
    subtype is_error num_turns result structured_output errors api_error_status stop_reason
    terminal_reason
""".split()
_LITELLM_PREFIX = r"^(?:(?:litellm\.)?\w+: ){0,4}(?:[\w ]{1,60}(?:Exception|Error) - )?"
_REDIRECTS = (301, 302, 303, 307, 308)
_AGENTS_CLOSING_EVENT = "Responses stream ended with terminal event"


def read_claude_result(result: object) -> Evidence:
    """claude-agent-sdk's ResultMessage and ResultError hold the CLI's own closing event."""
    event = {**as_dict(attribute(result, "data")), "type": "result"}
    for name in _RESULT_MEMBERS:
        if (value := attribute(result, name)) is not None:
            event[name] = value
    raised = isinstance(result, BaseException)
    event["is_error"] = raised or event.get("is_error", False)
    stdout = json.dumps(event, default=str)
    return read_process("claude", format="json", exit_code=int(raised), stdout=stdout)


def read_failed_process(error: BaseException, trusted: bool) -> Evidence | None:
    names = class_names(error)
    if "ResultError" in names:
        return read_claude_result(error)
    if not names & {"CalledProcessError", "ProcessError"}:
        return None
    exit_code = attribute(error, "returncode") or attribute(error, "exit_code")
    exit_code = exit_code if isinstance(exit_code, int) and exit_code else 1
    return read_process(
        "command", exit_code=exit_code, stderr=_stream(error, "stderr"), trusted=trusted
    )


def read_response(error: BaseException) -> Evidence | None:
    names = class_names(error)
    reader = next((reader for name, reader in _READERS.items() if name in names), _any_client)
    return (_litellm if package_of(type(error)) == "litellm" else reader)(error)


def _any_client(error: BaseException) -> Evidence | None:
    """openai, anthropic, google-genai, httpx, requests, urllib, botocore and their like."""
    response = attribute(error, "response")
    if isinstance(response, dict) and "Error" in response:  # botocore
        metadata = as_dict(response.get("ResponseMetadata"))
        headers = lower_headers(metadata.get("HTTPHeaders"))
        return read_error(as_status(metadata.get("HTTPStatusCode")), headers, response["Error"])
    if (redirect := attribute(response, "status_code")) in _REDIRECTS:
        return read_http(status=redirect)
    status = _status(error)
    parsed = attribute(error, "body") or as_dict(attribute(error, "details"))
    if not (status or ("APIError" in class_names(error) and parsed)):  # mid-stream, it has none
        return None
    if status and (body := _stream(response, "text") or _unread_body(error)):
        return read_http(status=status, headers=_headers(error), body=body)
    return read_error(status, _headers(error), parsed or as_text(attribute(error, "message")))


def _litellm(error: BaseException) -> Evidence | None:
    """It makes up a status and a response when no server answered, but quotes a real one."""
    status, names = _status(error), class_names(error)
    if not status or "Timeout" in names:
        return None
    behind: BaseException | None = error
    for _ in range(10):
        if behind is not None and package_of(type(behind)) == "litellm":
            behind = behind.__cause__ or behind.__context__
    unanswered = read_classes([behind]) if behind is not None and status >= 500 else None
    if unanswered and unanswered.hint in ("transport", "timed_out"):
        return unanswered
    message = re.sub(_LITELLM_PREFIX, "", head(as_text(attribute(error, "message"))))
    body = _stream(attribute(error, "response"), "text")
    evidence = read_error(status, _headers(error), [message, body])
    evidence = evolve(evidence, codes=(*evidence.codes, type(error).__name__))
    if "APIConnectionError" in names:
        return evolve(evidence, status=None, hint="transport")
    return evidence


def _aiohttp(error: BaseException) -> Evidence | None:
    """Its parser's errors claim to be a 400, and pass that on to the error that they cause."""
    unparsed = "HttpProcessingError" in class_names(error) | class_names(error.__cause__)
    status = None if unparsed else as_status(attribute(error, "status"))
    if not status:
        return None
    return read_error(status, _headers(error), as_text(attribute(error, "message")))


def _pygithub(error: BaseException) -> Evidence | None:
    body = attribute(error, "data")
    # It reports a GraphQL error, which came in a 200, as a 400.
    from_graphql = "errors" in as_dict(body) and "message" not in body
    return read_error(None if from_graphql else _status(error), _headers(error), body)


def _stripe(error: BaseException) -> Evidence | None:
    status = as_status(attribute(error, "http_status"))
    said = {"code": attribute(error, "code"), "message": attribute(error, "user_message")}
    body = attribute(error, "json_body") or said
    return read_error(status, _headers(error), body) if status else None


def _web3(error: BaseException) -> Evidence | None:
    reply = attribute(error, "rpc_response")
    return failure_in_batch(reply) if isinstance(reply, list) else failure_in(as_dict(reply))


def _openai_agents(error: BaseException) -> Evidence | None:
    """It keeps a stream's closing event only as text. Its other messages quote the model."""
    text = head(as_text(attribute(error, "message")))
    if not text.startswith(_AGENTS_CLOSING_EVENT):
        return None
    if reason := re.search(r"IncompleteDetails\(reason='(\w+)'", text):
        stopped = failure_in({"incomplete_details": {"reason": reason[1]}})
        return stopped or Evidence(is_error=True, message=reason[1], hint="run_limit_reached")
    code = re.search(r"\bcode='?(\w+)", text)
    said = re.search(r"""\bmessage=(['"]?)(.*?)\1(?:[,;] \w+=|\)?\.?$)""", text)
    return read_error(None, {}, {"code": code and code[1], "message": said and said[2]})


_READERS: dict[str, Callable[[BaseException], Evidence | None]] = {
    "HttpProcessingError": _aiohttp,
    "aiohttp.ClientResponseError": _aiohttp,
    "GithubException": _pygithub,
    "StripeError": _stripe,
    "Web3RPCError": _web3,
    "ModelBehaviorError": _openai_agents,
}


def _status(error: BaseException) -> int | None:
    response = attribute(error, "response")
    places = ((response, "status_code"), (error, "status_code"), (error, "status"), (error, "code"))
    return next(filter(None, (as_status(attribute(owner, name)) for owner, name in places)), None)


def _headers(error: BaseException) -> dict[str, str]:
    return lower_headers(
        attribute(error, "litellm_response_headers")
        or attribute(attribute(error, "response"), "headers")
        or attribute(error, "headers")
    )


def _unread_body(error: BaseException) -> Stream:
    """urllib leaves the body in a file. Peek, so that the caller can still read it."""
    file = attribute(error, "fp")
    try:
        return bytes(file.getvalue() if hasattr(file, "getvalue") else file.peek())
    except Exception:
        return b""


def _stream(owner: object, name: str) -> Stream:
    value = attribute(owner, name)
    return value if isinstance(value, (str, bytes)) else ""
