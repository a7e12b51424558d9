"""Which evidence outranks which, and how wordings that no rule knows are read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import NOW, http, kind, later, read

import failure_policy as fp
from failure_policy._classify.rules import words


def error(status, message="", code=None):
    return http(status, {"error": {"message": message, "code": code}})


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (400, "The attached document exceeds what we accept", "request_too_large"),
        (400, "Invalid params, the conversation is too long for us", "request_too_large"),
        (429, "grpc: trying to send message larger than max (9 vs. 8)", "request_too_large"),
        (422, "Your text was flagged", "safety_refusal"),
        (400, "The runner died while answering", "server_error"),
        (400, "That model has been retired", "model_unavailable"),
        (400, "The endpoint is paused", "model_unavailable"),
        (400, "Prompt tokens must be lower than 900", "request_too_large"),
        (400, "Rejected by our safety classifier", "safety_refusal"),
        (400, "Model m-1 is not accessible via this endpoint", "model_unavailable"),
        (400, "Our workers are busy", "overloaded"),
        (400, "Internal error", "server_error"),
        (401, "No provider for this one", "model_unavailable"),
        (429, "You have run out of allowance", "quota_exhausted"),
        (403, "This workspace is frozen", "not_authenticated"),
        (429, "Your points are depleted", "quota_exhausted"),
        (429, "All workers are busy", "overloaded"),
        (500, "Not enough VRAM", "resource_exhausted"),
        (502, "Upstream said: 401 Unauthorized", "not_authenticated"),
    ],
)
def test_a_status_gives_way_to_a_cause_that_it_can_hide(status, message, expected):
    assert error(status, message).kind == expected


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "billing cycle must be monthly or yearly"),
        (400, "daily limit must be a positive number"),
        (400, "Your points are depleted"),
        (400, "'top_k' is not supported with this model"),
        (400, "The model returned invalid JSON"),
        (400, "max_tokens is too large"),
        (400, "Prompt length must be greater than 0"),
        (400, "Bad Request: too many stop words"),
        (400, "service_tier is not available"),
        (400, "Error from provider: that tool was not found"),
        (400, "safety_identifier is not allowed"),
        (403, "Key authentication is disabled for this resource"),
        (403, "Please run /login"),
        (429, "model not found"),
        (503, "Not enough memory to serve you"),
        (504, "connection refused"),
    ],
)
def test_a_status_stands_against_words_that_it_does_not_allow(status, message):
    assert error(status, message).kind == http(status).kind


@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [
        (429, "team_spend_limit_exceeded", "quota_exhausted"),
        (400, "AccountSuspended", "not_authenticated"),
        (400, "ThrottlingException", "rate_limited"),
        (403, "userRateLimitExceeded", "rate_limited"),
        (400, "audio_file_too_large", "request_too_large"),
        (400, "guardrail_triggered", "safety_refusal"),
        (400, "invalid_page_token", "malformed_call"),
        (400, "missing_cache_key", "malformed_call"),
        (403, "authentication_failed", "permission_denied"),
        (413, "rate_limit_exceeded", "request_too_large"),
        (200, "search_timeout", "timed_out"),
        (200, "unsupported_audio_format", "malformed_call"),
        (200, "something_else", "unknown_error"),
    ],
)
def test_an_unknown_code_is_read_by_its_words(status, code, expected):
    assert error(status, code=code).kind == expected


@pytest.mark.parametrize("wrapper", ["stream disconnected before completion", "api_error"])
def test_a_wrapper_never_beats_the_cause_inside(wrapper):
    assert kind("agent", stderr=f"{wrapper}: the image was flagged") == "safety_refusal"
    assert kind("agent", stderr=f"{wrapper}: hmm") in ("transport", "server_error")


@pytest.mark.parametrize(
    ("stderr", "expected"),
    [
        ("boxes.TimeoutException: the box is gone", "timed_out"),
        ("ConnectError: [unavailable] Error", "overloaded"),
        ("ConnectError: [unauthenticated] Error", "not_authenticated"),
        ("(node:7) UnhandledPromiseRejectionWarning: Error: status code 403", "permission_denied"),
        ("405 error, no body", "malformed_call"),
        ("Gave up with 5xx error", "server_error"),
        ("No chat model selected", "invalid_configuration"),
        ("Unknown provider 'acme'", "invalid_configuration"),
        ("Unsupported architecture: mips", "missing_capability"),
        ("Price limit exceeded", "run_limit_reached"),
    ],
)
def test_a_line_with_no_envelope_is_read_by_its_class_status_or_words(stderr, expected):
    assert kind("agent", stderr=stderr) == expected


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("cli_version_too_old", "missing_capability"),
        ("org_signin_ended", "not_authenticated"),
        ("proxy_invalid", "invalid_configuration"),
    ],
)
def test_claudes_reason_for_not_starting_is_a_code(reason, expected):
    result = {"type": "result", "is_error": True, "startup_failure_reason": reason}
    assert kind(format="json", stdout=json.dumps(result)) == expected


def test_googles_error_details_name_a_daily_quota_and_its_reset():
    metadata = {"quota_limit": "DailyRequests", "quotaResetDelay": "1h30s"}
    found = http(429, {"error": {"details": [{"metadata": metadata}]}})
    assert (found.kind, found.resets_at) == ("quota_exhausted", later(3630))


def test_a_wallets_want_of_funds_is_no_outage():
    assert not error(200, "Insufficient funds", -32003).kind.provider_down
    assert error(403, "Insufficient funds").kind == "quota_exhausted"


def test_a_nodes_limit_is_a_rate_unless_its_message_says_otherwise():
    assert error(200, "limit hit", -32005).kind == "rate_limited"
    assert error(200, "Node is unhealthy", -32005).kind == "overloaded"
    assert error(200, "logs matched exceeds limit of 9", -32005).kind == "request_too_large"


@pytest.mark.parametrize(
    "text",
    [
        "The model is here. The cat is missing.",
        "'model' is missing",
        "model missing; prompt overflow",
        "Max retries exceeded with this request",
    ],
)
def test_the_vocabulary_abstains_across_clauses_in_quotes_and_on_a_tie(text):
    assert kind("agent", stderr=text) == "unknown_error"


def test_a_commands_own_words_speak_only_of_its_host():
    assert kind("agent", stderr="Model Invoice does not exist") == "model_unavailable"
    assert kind("command", stderr="Model Invoice does not exist") == "unknown_error"
    assert kind("command", stderr="storage is exhausted") == "resource_exhausted"


def terms(table):
    return st.sampled_from(sorted(" ".join(table.values()).replace("-", " ", 1).split()))


@given(terms(words.SUBJECTS), terms(words.STATES), st.sampled_from(["", "EACCES: "]))
def test_the_vocabulary_alone_names_no_outage(subject, state, opening):
    found = read("agent", stderr=f"{opening}the {subject} is {state}")
    assert not (found.rule.startswith("words:") and found.kind.provider_down)


def test_each_word_has_one_meaning_and_each_pair_is_made_of_known_words():
    listed = " ".join([*words.SUBJECTS.values(), *words.STATES.values()]).split()
    assert len(listed) == len(set(listed))
    for subject, *states in (entry.split() for each in words.PAIRS.values() for entry in each):
        assert subject in words.SUBJECTS
        assert set(states) <= set(words.STATES)


@pytest.mark.parametrize(
    "stderr",
    [
        "auth.c:3:9: error: 'invalid_api_key' undeclared",
        "FAILED tests/test_login.py::test_it - Invalid API key",
        "AssertionError: 'rate limit exceeded' != 'ok'",
        "# Subtest: quota exceeded message",
        "error: no such remote 'rate_limit'",
        "no such table: unauthorized",
        "Credits spent: 0.4",
        "You have used 80% of your requests today",
        "Error: the workspace is locked",
        "error: this package does not have a valid license",
        "Error: execution reverted: insufficient balance",
        "Error: weekly limit must be a number",
        "insufficient funds for gas * price + value",
    ],
)
@pytest.mark.parametrize("tool", ["command", "agent"])
def test_a_programs_own_names_and_strings_are_no_outage(tool, stderr):
    assert not kind(tool, stderr=stderr).provider_down


def test_an_envelope_that_a_failed_test_quotes_is_no_outage():
    envelope = '{"error": {"code": "invalid_api_key"}}'
    assert kind("command", stderr=f"Error: {envelope}") == "not_authenticated"
    assert kind("command", stderr=f"AssertionError: {envelope}") == "unknown_error"


@pytest.mark.parametrize(
    ("stderr", "expected", "remedy"),
    [
        ("Your account has been suspended", "not_authenticated", "restore the account"),
        ("Cannot connect to the Docker daemon", "missing_capability", "container engine"),
        ("client version 2 is too old", "missing_capability", "Upgrade the client"),
    ],
)
def test_a_rule_brings_a_remedy_where_the_kinds_would_mislead(stderr, expected, remedy):
    found = read("command", stderr=stderr)
    assert found.kind == expected
    assert remedy in found.remedy


def limited(status, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return fp.classify(fp.read_http(status=status, headers=named), now=NOW)


def test_a_403_that_asks_to_wait_is_a_rate_limit():
    assert limited(403, retry_after="60").kind == "rate_limited"
    assert limited(403, x_ratelimit_remaining="0").kind == "rate_limited"
    assert limited(403, x_ratelimit_remaining="7").kind == "permission_denied"


@pytest.mark.parametrize(
    "headers",
    [
        {"x_ms_retry_after_ms": "5000"},
        {"x_ratelimit_remaining": "0", "x_ratelimit_reset_after": "5"},
        {"x_plan_used_percent": "100", "x_plan_reset_after_seconds": "5"},
    ],
)
def test_a_delay_is_read_under_each_vendors_header(headers):
    assert limited(429, **headers).resets_at == later(5)


@pytest.mark.parametrize(
    "form", ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", "%a %b %d %H:%M:%S %Y"]
)
def test_retry_after_takes_every_http_date(form):
    assert limited(429, retry_after=later(90).strftime(form)).resets_at == later(90)


@pytest.mark.parametrize(
    ("field", "seconds"),
    [
        ('"minute";r=0;t=50', 50),
        ('"minute";r=0;t=5, "hour";r=0;t=900, "day";r=3;t=8000', 900),
        ("limit=10, remaining=0, reset=7", 7),
        ('"minute";r=4;t=50', None),
    ],
)
def test_the_ratelimit_field_is_a_reset_when_a_bucket_is_empty(field, seconds):
    assert limited(429, ratelimit=field).resets_at == (seconds and later(seconds))


# These letters equal ASCII ones when case is ignored, or are digits of another script.
PIECES = (
    "resets |\u017fun |\u017fep |\u0130|\u212a|\u0663|\u00b2|3|pm|:| |at |Mon |\ud800|9999|(UTC)|h"
)


@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=8).map("".join))
def test_no_letter_makes_a_reset_raise(text):
    evidence = fp.Evidence(status=429, message=f"resets {text} 3pm", headers={"retry-after": text})
    assert fp.classify(evidence, now=NOW, zone=NOW.tzinfo).kind == "rate_limited"


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (400, "Could not refresh your access token", "not_authenticated"),
        (400, "That session is over. Please sign in again.", "not_authenticated"),
        (402, "The card was declined", "permission_denied"),
        (429, "You have reached today's limit", "quota_exhausted"),
        (429, "The 6-hour cap has been reached", "quota_exhausted"),
        (429, "You hit the rate limit of your plan", "rate_limited"),
        (403, "This client is out of date", "missing_capability"),
        (400, "1.2 is below the minimum supported version", "missing_capability"),
        (404, "That model was withdrawn", "model_unavailable"),
        (410, "m-1 was retired on Monday", "model_unavailable"),
        (401, "The free preview has ended for M-1", "model_unavailable"),
    ],
)
def test_families_of_messages_outrank_a_misleading_status(status, message, expected):
    assert error(status, message).kind == expected


@pytest.mark.parametrize("code", ["organization_exports_disabled", "key_rotation_disabled"])
def test_a_feature_that_is_off_is_no_dead_account(code):
    assert not error(403, code=code).kind.provider_down
    assert error(403, code="organization_is_disabled").kind == "not_authenticated"


def test_a_pointer_to_help_blames_the_caller_unless_a_daemon_failed():
    pointer = "\nSee 'docker run --help'.\n"
    assert kind("command", 125, stderr=f"docker: that is odd.{pointer}") == "malformed_call"
    found = read("command", 125, stderr=f"docker: Error response from daemon: it is busy.{pointer}")
    assert found.kind == "unknown_error"
    assert "busy" in found.detail
    assert kind("command", stderr="acme: invalid invocation") == "malformed_call"


@pytest.mark.parametrize(
    "stderr",
    [
        "Error: crun: executable file `lake` not found in $PATH: No such file or directory",
        'Error: runc: exec: "lake": executable file not found in $PATH',
        'Error: default OCI runtime "lake" not found: invalid argument',
    ],
)
def test_a_container_engine_names_the_missing_program(stderr):
    found = read("command", 125, stderr=stderr)
    assert found.kind == "missing_capability"
    assert found.missing == "lake"
