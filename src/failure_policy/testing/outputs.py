"""What each agent CLI prints, cut down to the members that say how a run went."""

from __future__ import annotations

import json
from http import HTTPStatus
from typing import Any, NamedTuple

from .._readers.usage import Usage

SESSION = "fake-session-"  # each run adds its number


class Printed(NamedTuple):
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = 0  # None if it never exits
    again: str = ""  # what it then keeps printing


class Spent(NamedTuple):
    usage: Usage
    denied_tools: tuple[str, ...]

    def tokens(self, sent: str = "input_tokens", received: str = "output_tokens") -> dict[str, Any]:
        return {sent: self.usage.input_tokens, received: self.usage.output_tokens}


class ProviderError(NamedTuple):
    status: int
    code: str
    message: str
    claude_says: str
    litellm_class: str

    @property
    def line(self) -> str:
        return f"{self.status} {self.message}"

    @property
    def with_body(self) -> str:
        body = {"type": "error", "error": {"type": self.code, "message": self.message}}
        return f"{self.status} {json.dumps(body)}"


ERRORS = {
    "revoked": ProviderError(
        401,
        "authentication_error",
        "OAuth access token has been revoked.",
        "Failed to authenticate. API Error: 401 OAuth access token has been revoked.",
        "AuthenticationError",
    ),
    "quota": ProviderError(
        402, "billing_error", "Insufficient credits.", "Credit balance is too low", "APIError"
    ),
    "overloaded": ProviderError(
        503,
        "overloaded_error",
        "The model is overloaded. Please try again later.",
        "API Error: 503 The model is overloaded. Please try again later.",
        "ServiceUnavailableError",
    ),
}

_INIT = {"type": "system", "subtype": "init", "session_id": SESSION}
_CODEX_START = ({"type": "thread.started", "thread_id": SESSION}, {"type": "turn.started"})
_CODEX_HEADER = f"session id: {SESSION}\n--------\nuser\nThe prompt\n"
_GEMINI_INIT = {"type": "init", "session_id": SESSION}
_AIDER_BANNER = (
    "\nAider v0.86.2\nModel: gpt-4o with diff edit format\nGit repo: none\nRepo-map: disabled\n\n"
)
_COPILOT_FOOTER = "\n\nChanges    +0 -0\nDuration   1s\n"
_AN_HOUR_MS = 3_600_000


def answered(tool: str, format: str, answer: str, spent: Spent) -> Printed:
    content = [{"type": "text", "text": answer}]
    match tool, format:
        case "aider", _:
            return Printed(f"{_AIDER_BANNER}{answer}\nTokens: 2.4k sent, 5 received.\n")
        case "codex", "text":
            return Printed(f"{answer}\n", f"{_CODEX_HEADER}codex\n{answer}\ntokens used\n1,220\n")
        case "copilot", "text":
            return Printed(f"{answer}\n", _COPILOT_FOOTER)
        case _, "text":
            return Printed(f"{answer}\n")
        case "claude" | "qwen" | "cursor" | "droid", _:
            said = {"type": "assistant", "message": {"role": "assistant", "content": content}}
            result = _result(tool, spent, subtype="success", is_error=False, result=answer)
            return Printed(_claude_style(tool, format, said, result))
        case "gemini", "json":
            stats = {"models": {"gemini": {"tokens": spent.tokens("prompt", "candidates")}}}
            document = {"session_id": SESSION, "response": answer, "stats": stats}
            return Printed(json.dumps(document, indent=2))
    cost = spent.usage.cost_usd
    step = {"reason": "stop", "tokens": spent.tokens("input", "output"), "cost": cost}
    events: dict[str, list[Any]] = {
        "codex": [
            *_CODEX_START,
            {"type": "item.completed", "item": {"type": "agent_message", "text": answer}},
            {"type": "turn.completed", "usage": spent.tokens()},
        ],
        "gemini": [
            _GEMINI_INIT,
            {"type": "message", "role": "assistant", "content": answer, "delta": True},
            {"type": "result", "status": "success", "stats": spent.tokens()},
        ],
        "opencode": [
            {"type": "step_start", "part": {"type": "step-start"}},
            {"type": "text", "part": content[0]},
            {"type": "step_finish", "sessionID": SESSION, "part": step},
        ],
        "pi": _pi_turn(spent, content=content, stopReason="stop"),
        "copilot": [
            {"type": "assistant.message", "data": {"content": answer, "toolRequests": []}},
            {"type": "result", "sessionId": SESSION, "exitCode": 0},
        ],
        "cline": [_cline_result(spent, "completed", answer)],
    }
    return Printed(_lines(*events[tool]))


def failed(tool: str, format: str, error: ProviderError, spent: Spent) -> Printed:
    status, message = error.status, error.message
    codex_says = f"unexpected status {status} {HTTPStatus(status).phrase}: {message}"
    qwen_says = f"[API Error: {error.line}]"
    match tool, format:
        case "claude", "text":
            return Printed(f"{error.claude_says}\n", "", 1)
        case "claude", _:
            result = _result(
                tool,
                spent,
                subtype="success",
                is_error=True,
                api_error_status=status,
                result=error.claude_says,
            )
            return Printed(_claude_style(tool, format, result), "", 1)
        case "aider", _:
            name = error.litellm_class
            return Printed(f"{_AIDER_BANNER}litellm.{name}: {name}: OpenAIException - {message}\n")
        case "gemini", "json":
            said = {"type": "Error", "message": message, "code": status}
            document = {"session_id": SESSION, "error": said}
            return Printed("", json.dumps(document, indent=2) + "\n", status % 256)
        case "qwen", "json":
            envelope = {"error": {"type": "AlreadyReportedError", "message": qwen_says, "code": 1}}
            return Printed(json.dumps([_INIT]), json.dumps(envelope, indent=2) + "\n", 1)
        case (_, "text") | ("cursor" | "droid", _):
            stderr = {
                "codex": f"{_CODEX_HEADER}ERROR: {codex_says}\nERROR: {codex_says}",
                "gemini": f"An unexpected critical error occurred: {message} (Status: {status})",
                "opencode": f"\x1b[91m\x1b[1mError: \x1b[0m{message}",
                "pi": error.with_body,
                "copilot": error.line + _COPILOT_FOOTER,
                "qwen": qwen_says,
                "cline": f"\x1b[31merror:\x1b[0m {message}",
            }
            return Printed("", stderr.get(tool, f"Error: {error.line}") + "\n", 1)
    data = {"message": message, "statusCode": status}
    events: dict[str, list[Any]] = {
        "codex": [*_CODEX_START, {"type": "turn.failed", "error": {"message": codex_says}}],
        "gemini": [
            _GEMINI_INIT,
            {
                "type": "result",
                "status": "error",
                "stats": spent.tokens(),
                "error": {"message": f"[API Error: {message}]"},
            },
        ],
        "opencode": [
            {"type": "error", "sessionID": SESSION, "error": {"name": "APIError", "data": data}}
        ],
        "pi": _pi_turn(spent, content=[], stopReason="error", errorMessage=error.with_body),
        "copilot": [
            {"type": "session.error", "data": data},
            {"type": "result", "sessionId": SESSION, "exitCode": 1},
        ],
        "qwen": [
            _INIT,
            _result(
                tool,
                spent,
                subtype="error_during_execution",
                is_error=True,
                error={"message": qwen_says},
            ),
        ],
        "cline": [
            {"type": "agent_event", "event": {"type": "error", "error": {"message": message}}},
            _cline_result(spent, "error", message),
        ],
    }
    return Printed(_lines(*events[tool]), "", {"gemini": status % 256, "pi": 0}.get(tool, 1))


def retrying(tool: str, format: str) -> Printed:
    """A rate limit whose Retry-After is an hour. Not every tool says so, or says for how long."""
    cause = "429 Too Many Requests"
    if tool == "gemini":
        notice = f"Attempt 1 failed: {cause}. Retrying after {_AN_HOUR_MS}ms...\n"
        return Printed("", notice, None)
    if (tool, format) == ("codex", "text"):
        return Printed("", "ERROR: Reconnecting... 1/5\n", None)
    if format == "text" or (tool in ("claude", "qwen") and format == "json"):
        return Printed(exit_code=None)
    claude = {"attempt": 1, "retry_delay_ms": _AN_HOUR_MS, "error_status": 429}
    codex = f"Reconnecting... 1/5 (exceeded retry limit, last status: {cause})"
    events: dict[str, list[Any]] = {
        "claude": [_INIT, {**_INIT, "subtype": "api_retry", **claude, "error": "rate_limit"}],
        "qwen": [_INIT, {**_INIT, "subtype": "retry", "data": {"delayMs": _AN_HOUR_MS}}],
        "codex": [*_CODEX_START],
        "pi": [
            {
                "type": "auto_retry_start",
                "attempt": 1,
                "delayMs": _AN_HOUR_MS,
                "errorMessage": cause,
            }
        ],
    }
    without_delay: dict[str, list[Any]] = {
        "codex": [{"type": "error", "message": codex}],
        "copilot": [
            {"type": "model.call_failure", "data": {"statusCode": 429, "errorMessage": cause}},
            {"type": "assistant.turn_retry", "data": {"reason": "rate_limit"}},
        ],
    }
    again = _lines(*without_delay.get(tool, []))
    return Printed(_lines(*events.get(tool, [])) + again, "", None, again)


def _lines(*events: object) -> str:
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)


def _result(tool: str, spent: Spent, **members: object) -> dict[str, object]:
    return {
        "type": "result",
        "num_turns": 1,
        "session_id": SESSION,
        "usage": spent.tokens(),
        **({"total_cost_usd": spent.usage.cost_usd} if tool == "claude" else {}),
        "permission_denials": [{"tool_name": name} for name in spent.denied_tools],
        **members,
    }


def _cline_result(spent: Spent, reason: str, text: str) -> dict[str, object]:
    usage = {**spent.tokens("inputTokens", "outputTokens"), "totalCost": spent.usage.cost_usd}
    return {"type": "run_result", "finishReason": reason, "usage": usage, "text": text}


def _claude_style(tool: str, format: str, *events: object) -> str:
    """As one document, qwen prints an array of all its events, and the others only the result."""
    if format == "stream-json":
        return _lines(_INIT, *events)
    return _lines([_INIT, *events] if tool == "qwen" else events[-1])


def _pi_turn(spent: Spent, **members: object) -> list[Any]:
    usage = {**spent.tokens("input", "output"), "cost": {"total": spent.usage.cost_usd}}
    message = {"role": "assistant", "usage": usage, **members}
    return [
        {"type": "session", "id": SESSION},
        {"type": "agent_start"},
        {"type": "message_end", "message": message},
        {"type": "turn_end", "message": message},
        {"type": "agent_end", "messages": [message], "willRetry": False},
    ]
