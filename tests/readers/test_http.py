import json

import pytest
from support import http

import failure_policy as fp


def error(message, **members):
    return {"error": {"message": message, **members}}


def violation(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "20s"}]
    return error("You exceeded your current quota.", status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (402, "", "quota_exhausted"),
        (403, "", "permission_denied"),
        (403, error("Key limit exceeded"), "quota_exhausted"),
        (404, "", "unknown_error"),
        (429, error("Slow down", code="insufficient_quota"), "quota_exhausted"),
        (
            429,
            error("Request too large on tokens per min", code="rate_limit_exceeded"),
            "request_too_large",
        ),
        (401, error("No", code="invalid_request_error"), "not_authenticated"),
        (400, error("No", details=[{"reason": "API_KEY_INVALID"}]), "not_authenticated"),
        (
            400,
            error("No", code="model_not_found", innererror={"code": "content_filter"}),
            "safety_refusal",
        ),
        (400, error("Unknown parameter: 'rate limit exceeded'"), "malformed_call"),
        (
            500,
            error("Upstream said", metadata={"raw": json.dumps(error("Overloaded"))}),
            "overloaded",
        ),
        (429, violation("RequestsPerDayPerProject"), "quota_exhausted"),
        (429, [violation("RequestsPerMinutePerProject")], "rate_limited"),
        (522, "<title>522: Connection timed out</title><p>It may be overloaded.", "server_error"),
    ],
)
def test_a_code_beats_a_wording_which_beats_the_status_which_beats_a_generic_code(
    status, body, expected
):
    assert http(status, body).kind == expected


def test_headers_can_name_the_cause():
    window = "Anthropic-Ratelimit-Unified-5h-Status"
    assert http(429, "", {window: "rejected"}).kind == "quota_exhausted"
    assert (
        http(429, "", {"anthropic-ratelimit-unified-overage-status": "rejected"}).kind
        == "rate_limited"
    )
    assert (
        http(403, "", {b"x-amzn-ErrorType": b"ExpiredTokenException:x"}).kind == "not_authenticated"
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (error("Slow down", code=429), "rate_limited"),
        ({"errors": [{"type": "RATE_LIMITED", "message": "Wait"}]}, "rate_limited"),
        ({"base_resp": {"status_code": 1008}}, "quota_exhausted"),
        ({"stop_reason": "refusal"}, "safety_refusal"),
        ({"choices": [{"finish_reason": "content_filter"}]}, "safety_refusal"),
        ({"choices": [{"finish_reason": "error"}]}, "unknown_error"),
        ({"choices": [{"error": {"code": 502}}]}, "server_error"),
        ([{"candidates": [{"finishReason": "SAFETY"}]}], "safety_refusal"),
        ({"promptFeedback": {"blockReason": "OTHER"}}, "safety_refusal"),
        ('{"done": false}\n{"error": "out of memory"}\n', "resource_exhausted"),
        (
            'event: error\r\ndata: {"type":"error","error":{"type":"overloaded_error"}}\r\n\r\n',
            "overloaded",
        ),
        ('data: {"error":\ndata: {"code": 402}}\n\ndata: [DONE]\n\n', "quota_exhausted"),
        (b"event: error\ndata: upstream timed out\n\n", "timed_out"),
        (
            'data: {"delta":{"stop_reason":"refusal"}}\n\ndata: {"type":"message_stop"}\n\n',
            "safety_refusal",
        ),
        (
            'data: {"type":"response.failed","response":{"error":{"code":"server_error"}}}\n\n',
            "server_error",
        ),
    ],
)
def test_a_failure_inside_a_200(body, expected):
    assert http(200, body).kind == expected


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[]",
        {"error": None},
        {"errors": []},
        {"base_resp": {"status_code": 0}},
        "invalid api key",
    ],
)
def test_a_200_with_no_error_member_is_a_success(body):
    assert http(200, body) is None


def test_a_fetched_file_is_content_whatever_it_holds():
    assert (
        http(200, error("invalid api key"), {"Content-Type": "text/plain; charset=utf-8"}) is None
    )


@pytest.mark.parametrize(
    "wrap", [json.dumps, lambda body: json.dumps(error(f"upstream: {body!r}"))]
)
def test_the_request_that_an_error_quotes_is_never_read(wrap):
    found = http(403, wrap(error("No", metadata={"flagged_input": "PLANTED key limit exceeded"})))
    assert found.kind == "permission_denied"
    assert "PLANTED" not in found.detail


def test_a_body_may_be_parsed_already():
    evidence = fp.read_http(status=429, body={"error": {"code": "insufficient_quota"}})
    assert "insufficient_quota" in evidence.codes


def test_a_filtered_completion_under_an_error_status_is_a_refusal():
    choice = {"finish_reason": "content_filter", "message": {"content": "Invalid API key"}}
    assert http(400, {"choices": [choice]}).kind == "safety_refusal"
