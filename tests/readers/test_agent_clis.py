"""Each way that a provider fails, in the shapes in which further agent CLIs print it."""

import json
import textwrap
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CAPTURES, NOW, events, hostile_text, kind, later, read

import failure_policy as fp
from failure_policy._readers.process import find_reader


class Error(NamedTuple):
    kind: str
    status: int
    litellm: str
    message: str


ERRORS = [
    Error("not_authenticated", 401, "AuthenticationError", "Incorrect API key provided: sk-***"),
    Error("quota_exhausted", 402, "APIError", "Insufficient credits. Add more to go on."),
    Error(
        "quota_exhausted",
        429,
        "RateLimitError",
        "You exceeded your current quota, please check your plan and billing details.",
    ),
    Error(
        "rate_limited",
        429,
        "RateLimitError",
        "Rate limit reached for m-1 on tokens per min (TPM): Limit 9000, Used 8000, Requested "
        "2000. Please try again in 2s.",
    ),
    Error("permission_denied", 403, "APIError", "Country, region, or territory not supported"),
    Error(
        "model_unavailable",
        404,
        "NotFoundError",
        "The model `m-1` does not exist or you do not have access to it.",
    ),
    Error(
        "request_too_large",
        400,
        "BadRequestError",
        "This model's maximum context length is 8192 tokens. However, your messages resulted in "
        "9000 tokens.",
    ),
    Error(
        "server_error",
        500,
        "InternalServerError",
        "The server had an error while processing your request.",
    ),
    Error("overloaded", 503, "ServiceUnavailableError", "Our servers are currently overloaded."),
    Error("overloaded", 529, "APIError", "Overloaded"),
]
BANNER = "\nAider v0.86.2\nMain model: m-1 with diff edit format\nRepo-map: disabled\n\n"
TOKENS = "\nTokens: 2.4k sent, 5 received. Cost: $0.01 message, $0.01 session.\n"
FOOTER = "\n\nChanges    +0 -0\nDuration   3s\nResume     copilot --resume=1\n"
HARMLESS = "Ripgrep not available: spawn rg EACCES. Falling back to built-in grep.\n"
FILTERED = "The model returned no content because the response was blocked by content filtering."


def read_answer(tool, format, stdout):
    return find_reader(tool, format).answer(stdout)


def wrapped(text):
    return " \n".join(textwrap.wrap(text, 79)) + "\n"


def aider_error(error):
    advice = "The API provider's servers are down or overloaded.\n"
    return wrapped(f"litellm.{error.litellm}: OpenAIException - {error.message}") + advice


def copilot_event(type_, **data):
    return {"type": type_, "data": data}


def failed_runs(error):
    """By name: the tool, format, exit code, stdout and stderr."""
    status, message = error.status, error.message
    body = {"error": {"message": message}}
    retried = f"{aider_error(error)}Retrying in 0.2 seconds...\n{aider_error(error)}\n"
    bracketed = f"[API Error: {status} {message}]\nPossible quota limitations in place."
    qwen = {"type": "result", "is_error": True, "error": {"message": bracketed}}
    copilot = events(
        copilot_event("model.call_failure", statusCode=status, errorMessage=json.dumps(body)),
        copilot_event("session.error", statusCode=status, message="Authentication failed"),
        {"type": "result", "exitCode": 1},
    )
    cline = events(
        {"type": "agent_event", "event": {"type": "error", **body}},
        {"type": "run_result", "finishReason": "error", "text": "Invalid API key"},
    )
    boxed = textwrap.indent(wrapped(f"Agent processing failed: retry error: {message}"), "  ")
    echo = "TurnBegin(\n    user_input='Review it.'\n)\n" + "StepBegin(n=1)\n" * 6
    return {
        "aider": ("aider", "text", 0, BANNER + retried, ""),
        "aider, second turn": ("aider", "text", 0, f"{BANNER}Add a.py.{TOKENS}{retried}", ""),
        "copilot text": ("copilot", "text", 1, "", f"\n{status} {message}\n{FOOTER}"),
        "copilot json": ("copilot", "json", 1, copilot, ""),
        "qwen text": ("qwen", "text", 1, "", HARMLESS + bracketed),
        "qwen json": ("qwen", "json", 1, json.dumps([qwen]), HARMLESS),
        "qwen stream-json": ("qwen", "stream-json", 1, events(qwen), HARMLESS),
        "cline text": ("cline", "text", 1, "", f"\x1b[31merror:\x1b[0m {message}\n"),
        "cline json": ("cline", "json", 1, cline, ""),
        "a boxed error": ("agent", "text", 1, "", f"{HARMLESS}   \n   ERROR  \n   \n{boxed}\n"),
        "a JSON log line": (
            *("agent", "text", 1, ""),
            json.dumps({"status": "error", "message": f"{status} {message}"}),
        ),
        "a list of fields": (
            *("agent", "text", 1, ""),
            f"Error: LLM backend error [p]\n  status: {status}\n  provider_message: {message}\n"
            '  payload_summary: {"model":"m-1"}\n',
        ),
        "exit 0 and no answer": ("agent", "text", 0, "", f"> code · m-1\nError: {message}\n"),
        "an SDK's error on stdout": (
            *("agent", "text", 75, echo + wrapped(f"Error code: {status} - {body}")),
            "\nTo resume this session: kimi -r 1\n",
        ),
        "an error and advice on stdout": (
            *("agent", "text", 1),
            f"{echo}Ran into this error: Request failed: {message}\n\nPlease retry if you think "
            "this is a transient or recoverable error.\n",
            "",
        ),
    }


@pytest.mark.parametrize("shape", failed_runs(ERRORS[0]))
def test_every_provider_failure_in_every_shape(shape):
    runs = [failed_runs(error)[shape] for error in ERRORS]
    found = [kind(tool, *run, format=format) for tool, format, *run in runs]
    assert found == [error.kind for error in ERRORS]


def answered_runs(text):
    """By tool and format: the stdout of a run whose answer is `text`."""
    result = {"type": "result", "is_error": False, "num_turns": 1, "result": text}
    pieces = [{"type": "message", "role": "assistant", "content": each} for each in text]
    message = {"role": "assistant", "stopReason": "stop", "content": [{"text": text}]}
    return {
        ("claude", "json"): json.dumps(result),
        ("claude", "stream-json"): events(result),
        ("qwen", "json"): json.dumps([result]),
        ("qwen", "stream-json"): events({**result, "usage": {"output_tokens": 9}}),
        ("codex", "json"): events(
            {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
            {"type": "item.completed", "item": {"type": "reasoning", "text": "Done."}},
            {"type": "turn.completed"},
        ),
        ("gemini", "json"): json.dumps({"response": text}, indent=2),
        ("gemini", "stream-json"): events(
            {"type": "message", "role": "user", "content": "Review it."},
            *pieces,
            {"type": "result", "status": "success"},
        ),
        ("opencode", "json"): events(
            {"type": "text", "part": {"text": text}},
            {"type": "step_finish", "part": {"reason": "stop"}},
        ),
        ("pi", "json"): events({"type": "message_end", "message": message}),
        ("copilot", "json"): events(
            copilot_event("assistant.message_delta", deltaContent=text),
            copilot_event("assistant.message", content=text),
            {"type": "result", "exitCode": 0},
        ),
        ("cline", "json"): events(
            {
                "type": "run_result",
                "finishReason": "completed",
                "text": f"Submission recorded (verified): {text}",
            }
        ),
        ("agent", "text"): text,
    }


IMITATIONS = [
    aider_error(ERRORS[0]),
    TOKENS,
    "\n\n",
    "[API Error: 401 Incorrect API key provided]",
    "Model m-1 has hit a token limit!\nToken counts below are approximate.\n",
    "Empty response received from LLM. Check your provider account?\n",
    "Tokens: 2.4k sent, 0 received.\n",
    "Loop detected, stopping execution",
]
answers = st.lists(st.sampled_from(IMITATIONS) | hostile_text, max_size=4).map("".join)


@given(answers.map(lambda text: f"Fine.\n{text}") | st.sampled_from([FILTERED, *IMITATIONS[3:]]))
def test_an_answer_comes_out_whole_and_never_fails_its_run(text):
    for (tool, format), stdout in answered_runs(text).items():
        assert read(tool, 0, stdout, format=format) is None, (tool, format)
        assert read_answer(tool, format, stdout) == text, (tool, format)


@given(answers.filter(str.strip))
def test_nothing_above_aiders_count_of_tokens_fails_its_run(text):
    assert read("aider", 0, BANNER + text + TOKENS) is None


@pytest.mark.parametrize(("tool", "format"), answered_runs(""))
def test_an_empty_answer_is_a_failure_that_unlocks_stderr(tool, format):
    stdout = answered_runs(" ")[tool, format]
    assert kind(tool, 0, stdout, HARMLESS, format=format) == (
        "no_verdict" if "output_tokens" in stdout else "unknown_error"
    )
    assert kind(tool, 0, stdout, "Error: invalid api key", format=format) == "not_authenticated"


@pytest.mark.parametrize(
    "case", [case for case in CAPTURES if case["expect"]["kind"] == "ok"], ids=lambda c: c["id"]
)
def test_the_answer_of_a_recorded_run(case):
    answer = read_answer(case["tool"], case["format"], case["stdout"].encode())
    assert answer.strip()
    if "ok-after" in case["id"]:
        assert answer.strip() == "The change looks correct."


@pytest.mark.parametrize(
    ("closing", "expected"),
    [
        ("The changelitellm.APIConnectionError: peer closed connection\n\n", "transport"),
        ("litellm.InternalServerError: OpenAIException - Connection error.\n\n", "transport"),
        ("litellm.Timeout: APITimeoutError - Request timed out.\n\n", "timed_out"),
        (f"{TOKENS}\n{IMITATIONS[4]}", "request_too_large"),
        (f"{IMITATIONS[5]}\n{IMITATIONS[6]}", "unknown_error"),
        (f"An edit.{TOKENS}Only 3 reflections allowed, stopping.\n", "run_limit_reached"),
        ("Half an ans", "unknown_error"),
        (f"{aider_error(ERRORS[0])}\nTokens: 2k sent, 0 received.\n", "not_authenticated"),
        (f"An edit.{TOKENS}Applied edit to a.py\n", None),
        (f"Run this.{TOKENS}\nlitellm.AuthenticationError: a shell command\n", None),
        (f"An edit.{TOKENS}{aider_error(ERRORS[0])}Commit 1a2b (no commit message)\n", None),
    ],
)
def test_how_an_aider_run_ends(closing, expected):
    assert kind("aider", 0, BANNER + closing) == expected
    assert kind("aider", 0, (BANNER + closing).replace("\n", "\r\n")) == expected


@pytest.mark.parametrize("tool", ["claude", "droid", "qwen"])
def test_zero_turns_is_no_answer(tool):
    result = {"type": "result", "subtype": "success", "num_turns": 0, "result": "Unknown skill"}
    assert kind(tool, 0, json.dumps(result), format="json") == "unknown_error"


@pytest.mark.parametrize("format", ["json", "stream-json"])
def test_the_agent_sdks_result_message_as_json(format):
    result = {"subtype": "success", "num_turns": 1, "result": None, "structured_output": None}
    failed = json.dumps({**result, "is_error": True, "api_error_status": 429})
    assert kind("claude", 0, failed, format=format) == "rate_limited"
    structured = json.dumps({**result, "is_error": False, "structured_output": {"ok": True}})
    assert kind("claude", 0, structured, format=format) is None
    assert read_answer("claude", format, structured) == '{"ok": true}'


def test_claudes_coarse_error_counts_only_when_nothing_else_is_said():
    closing = {"type": "assistant", "error": "authentication_failed"}
    result = {"type": "result", "is_error": True}
    assert kind(stdout=events(closing, result), format="stream-json") == "not_authenticated"
    forbidden = events(closing, {**result, "api_error_status": 403})
    assert kind(stdout=forbidden, format="stream-json") == "permission_denied"


def test_gemini_stopping_a_loop_is_no_success():
    loop = "Loop detected, stopping execution"
    document = json.dumps({"response": "Again.", "warnings": [loop]})
    stream = events(
        {"type": "message", "role": "assistant", "content": "Again."},
        {"type": "error", "severity": "warning", "message": loop},
        {"type": "result", "status": "success"},
    )
    assert kind("gemini", 0, document, format="json") == "run_limit_reached"
    assert kind("gemini", 0, stream, format="stream-json") == "run_limit_reached"
    assert kind("gemini", 0, "Again.", f"[WARNING] {loop}\n") == "run_limit_reached"
    assert kind("gemini", 0, "Fine.", f"Error executing tool t: \n[WARNING] {loop}\n") is None


def test_gemini_calling_no_model_means_that_the_prompt_did_not_fit():
    document = json.dumps({"response": "", "stats": {"models": {}}})
    assert kind("gemini", 0, document, format="json") == "request_too_large"


def test_a_codex_status_survives_a_closing_event_that_says_nothing():
    error = {"type": "error", "message": "unexpected status 403 Forbidden"}
    worked = {"type": "item.completed", "item": {"type": "reasoning"}}
    ended = {"type": "turn.failed", "error": {}}
    assert kind("codex", 1, events(error, ended), format="json") == "permission_denied"
    assert kind("codex", 1, events(error, worked, ended), format="json") == "unknown_error"


def test_an_error_that_qwen_calls_a_success_used_no_tokens():
    result = {"type": "result", "result": "[API Error: 401 status code (no body)]"}
    stdout = events({**result, "usage": {"input_tokens": 0, "output_tokens": 0}})
    assert kind("qwen", 0, stdout, format="stream-json") == "not_authenticated"


def test_copilots_filter_notice_is_no_answer_unless_a_model_wrote_it():
    stdout = events(
        copilot_event("assistant.message", content=FILTERED), {"type": "result", "exitCode": 0}
    )
    assert kind("copilot", 0, stdout, format="json") == "safety_refusal"
    assert kind("copilot", 0, FILTERED, FOOTER) == "safety_refusal"
    assert kind("copilot", 0, FILTERED, f"{FOOTER}Tokens     ↑ 1.2k • ↓ 20\n") is None


def test_copilots_failed_calls_are_retry_notices():
    failed = events(copilot_event("model.call_failure", statusCode=401)).encode()
    watch = fp.Watch("copilot", format="json", now=NOW)
    assert watch.feed(later(1), failed) is None
    assert watch.feed(later(2), events(copilot_event("assistant.message_delta")).encode()) is None
    assert watch.feed(later(9), failed) is None
    assert watch.feed(later(16), failed).kind == "not_authenticated"


@pytest.mark.parametrize(
    ("reason", "after", "expected"),
    [
        ("aborted", {}, "unknown_error"),
        ("aborted", {"type": "run_aborted", "reason": "timeout"}, "timed_out"),
        ("max_iterations", {}, "run_limit_reached"),
    ],
)
def test_a_cline_run_that_did_not_complete(reason, after, expected):
    stdout = events({"type": "run_result", "finishReason": reason, "text": "Bad API key"}, after)
    assert kind("cline", 0, stdout, format="json") == expected


@pytest.mark.parametrize(
    "warning",
    [
        HARMLESS,
        "Warning: could not refresh the model list: 401 Unauthorized\n",
        "[WARN] rate limit reached while checking for updates\n  at most once a day\n",
        "2026-08-13T12:00:00Z  WARN telemetry: connection refused\n",
        "(node:41) [DEP0040] DeprecationWarning: no such file or directory\n",
        "/lib/a.py:3: UserWarning: invalid api key for tracing\n  warnings.warn(text)\n",
        "MCP server docs failed to start: permission denied; continuing without it\n",
    ],
)
@pytest.mark.parametrize("tool", ["agent", "command"])
def test_a_harmless_warning_is_never_the_cause(tool, warning):
    for stderr in (warning, f"{warning}something new\n", f"something new\n{warning}"):
        assert kind(tool, 1, "", stderr) == "unknown_error"
    for stderr in (f"{warning}Error: Overloaded\n", f"Error: Overloaded\n{warning}"):
        assert kind(tool, 1, "", stderr) == "overloaded"


def test_a_long_warning_does_not_swallow_the_error_below_it():
    warning = "WARNING: this image was built for another platform than the one of this host\n"
    assert kind("command", 1, "", f"{warning}write /a: no space left on device\n") == (
        "resource_exhausted"
    )


def test_an_error_that_speaks_of_retrying_is_no_retry_notice():
    stderr = "invalid api key\nThe prompt is too long. Shorten it before retrying.\n"
    assert kind("agent", 1, "", stderr) == "request_too_large"


def test_an_operator_is_shown_the_error_and_not_the_footer():
    assert read("copilot", 1, "", f"\nsomething new\n{FOOTER}").detail == "something new"


def test_a_command_may_succeed_in_silence_and_an_agent_may_not():
    assert not fp.read_process("command", exit_code=0).failed
    assert fp.read_process("agent", exit_code=0).failed
