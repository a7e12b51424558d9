"""Failures inside a JSON document that came with a success status.

Only the members that a server fills in are read, never what a model or an item wrote.
"""

from __future__ import annotations

import re

from .._model.values import Evidence
from .envelope import Envelope
from .streams import Json, as_dict, as_list, as_status, as_text, head

_MOST_CHOICES = 8

# The reasons for stopping that leave no usable answer, by the kind that each shows.
_FAILED_STOPS = {
    "safety_refusal": """
        refusal content_filter content_filtered guardrail_intervened sensitive safety recitation
        blocklist prohibited_content spii language escalation model_armor error_toxic
        image_safety image_prohibited_content image_recitation
    """,
    "not_authenticated": "pup_limited_disabled",
    "request_too_large": "model_context_window_exceeded error_limit",
    "run_limit_reached": "too_many_tool_calls",
    "malformed_call": "missing_thought_signature",
    "overloaded": "insufficient_system_resource",
    "timed_out": "timeout server_timeout reasoning_deadline_exceeded",
    "transport": "network_error",
    "unknown_error": """
        error abort other image_other no_image malformed_function_call unexpected_tool_call
        malformed_response malformed_model_output malformed_tool_use schema_enforcement_failed
    """,
}
_KIND_OF_STOP = {stop: kind for kind, stops in _FAILED_STOPS.items() for stop in stops.split()}
_STOP_MEMBERS = (
    "native_finish_reason finish_reason finishReason stop_reason stopReason completionReason"
).split()
_OUT_OF_TOKENS = frozenset("length model_length max_tokens max_output_tokens max_messages".split())
# The types of event in Anthropic's, OpenAI's and Cohere's streams.
_OPEN_STREAM = (
    "message_start", "message_delta", "content_block_", "response.", "message-start", "content-"
)  # fmt: skip
_END_OF_STREAM = """
    message_stop message-end response.completed response.done response.incomplete response.cancelled
""".split()
_ANSWER_MEMBERS = ("content", "tool_calls", "function_call", "audio", "images")


def failure_in(document: Json) -> Evidence | None:
    """The failure that a document, or one event of a stream, reports."""
    if "error" in (document.get("type"), document.get("object")):
        return Envelope(document).evidence()
    document = as_dict(document.get("response")) or document  # OpenAI's Responses events
    if error := _error_member(document) or _explorer_error(document) or _flat_error(document):
        return Envelope(error).evidence()
    return _failed_tool_call(document) or _failed_generation(document)


def failure_in_batch(replies: list[object]) -> Evidence | None:
    """A JSON-RPC batch failed if any call in it did."""
    errors = (as_dict(reply).get("error") for reply in replies)
    by_code = {str(as_dict(error).get("code")): error for error in errors if error}
    return Envelope(list(by_code.values())).evidence() if by_code else None


def missing_answer(document: Json) -> Evidence | None:
    """A whole completion that holds no answer. Do not give it one event of a stream."""
    choices = _choices(document)
    if document.get("object") == "response":
        output = [as_dict(item).get("type") for item in as_list(document.get("output"))]
        empty = document.get("status") == "incomplete" and all(t == "reasoning" for t in output)
    elif "candidates" in document:
        usage = as_dict(_either(document, "usageMetadata", "usage_metadata"))
        generated = _either(usage, "candidatesTokenCount", "candidates_token_count")
        empty = bool(choices) and not generated and all(map(_is_empty_candidate, choices))
    elif choices:
        empty = all(map(_is_empty_choice, choices))
    else:
        is_completion = document.get("object") == "chat.completion" or (
            document.get("model") and "object" not in document
        )
        empty = bool(is_completion) and "choices" in document
    if not empty:
        return None
    spent = any(_OUT_OF_TOKENS.intersection(_stops(part)) for part in (document, *choices))
    return Evidence(
        is_error=True,
        message="The response holds no answer.",
        hint="run_limit_reached" if spent else None,
    )


def cut_short(closing: list[Json]) -> Evidence | None:
    """A model's stream among whose last events none says that it is complete."""
    if any(map(_ends_stream, closing)) or not any(map(_is_models_event, closing)):
        return None
    return Evidence(
        is_error=True, message="The stream stopped with no closing event.", hint="transport"
    )


def _is_models_event(event: Json) -> bool:
    choices = _choices(event) or _choices(as_dict(event.get("response")))
    return (
        as_text(event.get("type")).startswith(_OPEN_STREAM)
        or event.get("object") in ("chat.completion.chunk", "text_completion")
        or any("delta" in part or "parts" in as_dict(part.get("content")) for part in choices)
        or (event.get("done") is False and "model" in event)  # Ollama
    )


def _ends_stream(event: Json) -> bool:
    inner = as_dict(event.get("response"))  # Google's Code Assist wraps each event
    parts = (event, as_dict(event.get("delta")), *_choices(event), *_choices(inner))
    stated = any(any(_stops(part)) for part in parts)
    return stated or event.get("done") is True or event.get("type") in _END_OF_STREAM


def _error_member(document: Json) -> object:
    if as_dict(document.get("base_resp")).get("status_code"):  # MiniMax
        return document["base_resp"]
    errors = as_list(document.get("errors"))[:_MOST_CHOICES]  # GraphQL
    if errors := [error for error in errors if as_dict(error).get("message")]:
        return errors
    for part in (document, as_dict(document.get("delta")), *_choices(document)):
        error = part.get("error")
        # Some gateways send an error with every member blank beside a good answer.
        if any(error.values()) if isinstance(error, dict) else error:
            return {"error": error}
    for wrapper in ("Response", "ResponseMetadata"):  # Tencent Cloud, Volcengine
        if error := as_dict(document.get(wrapper)).get("Error"):
            return error
    return None


def _explorer_error(document: Json) -> object:
    """Block explorers give status "0" to a failure, and also to a search that found nothing."""
    message = as_text(document.get("message"))
    if document.get("status") not in ("0", 0) or not message or "result" not in document:
        return None
    if re.match(r"(?i)ok\b|success|no\b.*\bfound", message):
        return None
    return [message, as_text(document["result"])]


def _flat_error(document: Json) -> object:
    """An error that is the whole document: words, beside a code or a flag that says so."""
    if _either(document, "error_code", "errcode") and _either(document, "error_msg", "errmsg"):
        return None if _either(document, "error_code", "errcode") == "0" else document
    if not as_text(_either(document, "message", "msg")) or "id" in document:
        return None  # what has an id is a record, whatever state it is in
    statuses = (document.get(name) for name in ("code", "status", "statusCode", "status_code"))
    flagged = document.get("success") is False or document.get("status") == "error"
    return document if any(map(as_status, statuses)) or (flagged and "code" in document) else None


def _failed_tool_call(document: Json) -> Evidence | None:
    """An MCP tool's text may quote anyone, so it is result text."""
    result = as_dict(document.get("result"))
    if "jsonrpc" not in document or result.get("isError") is not True:
        return None
    blocks = as_list(result.get("content"))
    return Evidence(is_error=True, result=head(as_text(blocks and as_dict(blocks[0]).get("text"))))


def _failed_generation(document: Json) -> Evidence | None:
    feedback = as_dict(_either(document, "promptFeedback", "prompt_feedback"))
    blocked = as_text(_either(feedback, "blockReason", "block_reason"))
    if blocked and not blocked.endswith("UNSPECIFIED"):
        return _stopped(head(blocked), "safety_refusal")
    if document.get("amazon-bedrock-guardrailAction") == "INTERVENED":
        return _stopped("INTERVENED", "safety_refusal")
    closing = (as_dict(document.get(name)) for name in ("delta", "messageStop"))
    for part in (document, *closing, *_choices(document)):
        for stop in _stops(part):
            if kind := _KIND_OF_STOP.get(stop):
                return _stopped(stop, kind)
        if _refuses(part):
            return _stopped("refusal", "safety_refusal")
    if document.get("object") == "response" and document.get("status") == "failed":
        return _stopped("failed", "unknown_error")
    return None


def _stopped(reason: str, kind: str) -> Evidence:
    return Evidence(is_error=True, codes=[reason], message=reason, hint=kind)


def _stops(part: Json) -> list[str]:
    stops = [*map(part.get, _STOP_MEMBERS), as_dict(part.get("incomplete_details")).get("reason")]
    return [stop.lower() for stop in stops if isinstance(stop, str)]


def _refuses(part: Json) -> bool:
    output = as_list(part.get("output"))
    blocks = as_list(as_dict(output[-1]).get("content")) if output else []
    return bool(as_dict(part.get("message")).get("refusal")) or any(
        as_dict(block).get("type") == "refusal" for block in blocks
    )


def _choices(document: Json) -> list[Json]:
    choices = as_list(_either(document, "choices", "candidates"))
    if "inputTextTokenCount" in document:  # Amazon Titan
        choices = as_list(document.get("results"))
    return [as_dict(choice) for choice in choices[:_MOST_CHOICES]]


def _is_empty_choice(choice: Json) -> bool:
    message = choice.get("message")
    if not isinstance(message, dict) or any(map(message.get, _ANSWER_MEMBERS)):
        return False
    # Some local servers put a finished answer among the reasoning.
    reasoned = _either(message, "reasoning_content", "reasoning")
    return not reasoned or bool(_OUT_OF_TOKENS.intersection(_stops(choice)))


def _is_empty_candidate(candidate: Json) -> bool:
    parts = as_list(as_dict(candidate.get("content")).get("parts"))
    return bool(_stops(candidate)) and not any(any(as_dict(part).values()) for part in parts)


def _either(members: Json, name: str, other_name: str) -> object:
    return members.get(name) or members.get(other_name)
