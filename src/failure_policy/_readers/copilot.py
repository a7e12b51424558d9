"""GitHub Copilot CLI. It rewords a provider's error, so the failed call's own is read first."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._model.values import Evidence
from .envelope import Envelope
from .retries import EventRetries, Notice, Retries
from .streams import (
    Json,
    Stream,
    as_dict,
    as_list,
    as_status,
    as_text,
    decode,
    final_event,
    join_blocks,
    last_event,
    last_events,
    strip_escapes,
    tail,
)
from .text import agent, only_stderr
from .usage import Receipt

_FOOTER = r"\n(?:Changes|Duration) {2,}.*(?:\n[A-Z][\w ]{3,10} {2,}\S.*)*\s*\Z"
_RETRY_LINE = (
    r"● (?:Request failed|Response was interrupted) due to [\w ]{1,40}\. Retrying\.\.\.\s*"
)
# It prints this in place of an answer, and exits 0.
_FILTERED = "The model returned no content because the response was blocked by content filtering."
_FINISHING_TOOL = "task_complete"
# Its own names for errors, as the codes that others use. It calls a 403 "authentication" too.
_CODE_OF_TYPE = {
    "authentication": "authentication_error",
    "authorization": "permission_error",
    "quota": "quota_exceeded",
    "rate_limit": "rate_limit_error",
    "context_limit": "context_length_exceeded",
}
_PROGRESS = ("assistant.message", "assistant.reasoning", "assistant.streaming", "tool.")


def prose(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    log = strip_escapes(tail(stderr))
    footer = re.search(_FOOTER, log)
    said = re.sub(_RETRY_LINE, "", tail(stdout))
    if said.strip() == _FILTERED and footer and not re.search(r"↓ [1-9]", footer[0]):
        return Evidence(hint="safety_refusal", message=_FILTERED)
    return agent(exit_code, said, log[: footer.start()] if footer else log)


def prose_answer(stdout: Stream) -> str:
    return re.sub(rf"\A(?:{_RETRY_LINE})+", "", decode(stdout))


def events(exit_code: int, stdout: Stream, stderr: Stream) -> Evidence | None:
    closing: dict[str, Json] = {}  # the last event of each type since the model last spoke
    for event in last_events(stdout):
        if event.get("type") == "assistant.message":
            break
        closing.setdefault(as_text(event.get("type")), event)
    error = as_dict(closing.get("session.error", {}).get("data"))
    call = as_dict(closing.get("model.call_failure", {}).get("data"))
    if "result" in closing and not (error or exit_code or closing["result"].get("exitCode")):
        if events_answer(stdout) == _FILTERED and not _streamed(stdout):
            return Evidence(hint="safety_refusal", message=_FILTERED)
        return None
    type_ = as_text(error.get("errorType"))
    codes = [as_text(error.get("errorCode")), _CODE_OF_TYPE.get(type_, "")]
    if call.get("errorMessage") and call.get("statusCode") == error.get("statusCode"):
        return _from_call(call, codes)
    if error:
        status = as_status(error.get("statusCode"))
        return Envelope(error.get("message")).evidence(status=status, codes=codes)
    return only_stderr(exit_code, stderr)


def events_answer(stdout: Stream) -> str:
    """The chunks of the model's last reply. There is none if it asked for a tool last."""
    chunks: list[Json] = []
    for event in last_events(stdout, '"assistant.message"'):
        data = as_dict(event.get("data"))
        from_subagent = event.get("agentId") or data.get("parentToolCallId")
        if event.get("type") != "assistant.message" or from_subagent:
            continue
        tools = (as_dict(request).get("name") for request in as_list(data.get("toolRequests")))
        if any(tool != _FINISHING_TOOL for tool in tools):
            break
        call_id = data.get("apiCallId")
        if chunks and (not call_id or call_id != chunks[0].get("apiCallId")):
            break
        if data.get("content"):
            chunks.append(data)
    return join_blocks(as_text(chunk["content"]) for chunk in reversed(chunks))


def has_closed(stdout: Stream) -> bool:
    return final_event(stdout).get("type") == "result"


def receipt(stdout: Stream, stderr: Stream) -> Receipt:
    return Receipt(session_id=as_text(last_event(stdout, "result").get("sessionId")) or None)


def retries() -> Retries:
    return EventRetries(b"model.call_failure", _notice, _is_progress)


def _streamed(stdout: Stream) -> bool:
    """Whether the model's last piece of text could be the end of the filter's notice."""
    piece = next(last_events(stdout, '"assistant.message_delta"'), {})
    text = as_text(as_dict(piece.get("data")).get("deltaContent"))
    return bool(text) and _FILTERED.endswith(text)


def _from_call(call: Json, codes: Sequence[str] = ()) -> Evidence:
    return Envelope(call.get("errorMessage")).evidence(
        status=as_status(call.get("statusCode")),
        codes=[as_text(call.get("errorCode")), *codes],
        hint="transport" if call.get("failureKind") == "transport" else None,
    )


def _notice(event: Json) -> Notice | None:
    data = as_dict(event.get("data"))
    # A side call, such as for a session's title, may fail while the run goes on.
    if event.get("type") != "model.call_failure" or data.get("source", "top_level") != "top_level":
        return None
    return Notice(_from_call(data))


def _is_progress(event: Json) -> bool:
    succeeded = as_dict(event.get("data")).get("outcome") == "success"
    return succeeded or as_text(event.get("type")).startswith(_PROGRESS)
