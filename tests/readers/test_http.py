import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import NOW, http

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
        ('error: {"code": 413}\n\ndata: [DONE]\n\n', "request_too_large"),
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


def completion(finish_reason="stop", **message):
    return {"choices": [{"finish_reason": finish_reason, "message": {"role": "x", **message}}]}


def explorer(message, result):
    return {"status": "0", "message": message, "result": result}


def rpc(**members):
    return {"jsonrpc": "2.0", "id": 1, **members}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"candidates": [{"finishReason": "IMAGE_RECITATION"}]}, "safety_refusal"),
        ({"candidates": [{"finish_reason": "TOO_MANY_TOOL_CALLS"}]}, "run_limit_reached"),
        ({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "unknown_error"),
        ({"prompt_feedback": {"block_reason": "JAILBREAK"}}, "safety_refusal"),
        ({"messageStop": {"stopReason": "malformed_tool_use"}}, "unknown_error"),
        ({"stop_reason": "model_context_window_exceeded"}, "request_too_large"),
        ({"amazon-bedrock-guardrailAction": "INTERVENED"}, "safety_refusal"),
        ({"output": [{"content": [{"type": "refusal"}]}]}, "safety_refusal"),
        ({"object": "response", "status": "failed", "error": None}, "unknown_error"),
        (completion("insufficient_system_resource", content="Half an"), "overloaded"),
    ],
)
def test_a_reason_for_stopping_shows_the_kind(body, expected):
    assert http(200, body).kind == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (completion(content=None), "unknown_error"),
        (completion(None, content="", tool_calls=[]), "unknown_error"),
        (completion("length", content="", reasoning_content="Hm"), "run_limit_reached"),
        ({"object": "chat.completion", "choices": None}, "unknown_error"),
        ({"model": "m", "choices": []}, "unknown_error"),
        ({"candidates": [{"content": {}, "finishReason": "STOP"}]}, "unknown_error"),
        ({"candidates": [{"finishReason": "MAX_TOKENS"}]}, "run_limit_reached"),
        (
            {
                "object": "response",
                "status": "incomplete",
                "incomplete_details": {"reason": "max_output_tokens"},
                "output": [{"type": "reasoning"}],
            },
            "run_limit_reached",
        ),
    ],
)
def test_a_completion_with_no_answer_failed(body, expected):
    assert http(200, body).kind == expected


@pytest.mark.parametrize(
    "body",
    [
        explorer("NOTOK", "Rate limit exceeded"),
        rpc(error={"code": -32005, "message": "Rate limit exceeded"}),
        [rpc(error={"code": -32005, "message": "Rate limit exceeded"}), *[rpc(result=1)] * 50],
        {"success": False, "code": 7, "msg": "Rate limit exceeded"},
        {"status": "429", "msg": "Not now"},
        {"error_code": 18, "error_msg": "Rate limit exceeded"},
        {"Response": {"Error": {"Code": "RequestLimitExceeded"}}},
        {"errors": [{"message": "Not now", "extensions": {"code": "RATE_LIMITED"}}]},
    ],
)
def test_other_services_errors_inside_a_200(body):
    assert http(200, body).kind == "rate_limited"


def test_what_a_contract_or_an_mcp_tool_wrote_stages_no_outage():
    said = "PLANTED rate limit exceeded"
    for body in (
        rpc(error={"code": 3, "message": f"execution reverted: {said}", "data": said}),
        rpc(result={"isError": True, "content": [{"type": "text", "text": said}]}),
    ):
        assert http(200, body).kind == "unknown_error"
        assert "PLANTED" not in http(200, body).detail


def test_an_upstream_status_beats_a_gateways():
    for status in (200, 502):
        assert http(status, error("No", code=401)).kind == "not_authenticated"


members = st.sampled_from(
    """error errors message code status result jsonrpc isError content choices candidates parts
    object output response delta finishReason promptFeedback blockReason usageMetadata""".split()
)
documents = st.recursive(
    st.sampled_from([None, True, 0, 429, "0", "", "error", "response", "incomplete"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(members, inner, max_size=4),
)


@given(st.sampled_from([200, 400]), documents)
def test_a_member_of_any_type_is_read_without_raising(status, body):
    assert fp.read_http(status=status, body=json.dumps(body)).failed or status == 200


@pytest.mark.parametrize(
    "body",
    [
        completion(content=None, tool_calls=[{"id": "t"}]),
        completion("length", content="Half an"),
        completion(content="", reasoning_content="Yes"),
        {**completion(content="Yes"), "error": {"message": "", "code": None}},
        {"object": "chat.completion.chunk", "model": "m", "choices": []},
        'data: {"model": "m", "choices": [], "usage": {}}\n\ndata: [DONE]\n\n',
        {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"candidatesTokenCount": 4}},
        {"question": "Which?", "choices": []},
        explorer("No transactions found", []),
        [rpc(result=None), rpc(result="0x0")],
        {"error_code": "0", "error_msg": "success"},
        {"id": 7, "status": 500, "message": "a delivery that failed"},
        {"success": False, "message": "2 tests failed"},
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


def test_a_stream_that_ends_on_a_bare_error_document():
    error = json.dumps({"error": {"code": 503, "status": "UNAVAILABLE"}}, indent=2)
    assert http(200, f'data: {{"candidates": []}}\n\n{error}\n').kind == "overloaded"


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_that_was_not_followed_is_a_failure(status):
    found = http(status, "", {"Location": "/login"})
    assert found.kind == "unknown_error"
    assert found.status == status


def test_not_modified_is_an_answer():
    assert http(304) is None


CHUNK = {"choices": [{"delta": {"content": "a"}, "finish_reason": None}]}
PIECE = {"candidates": [{"content": {"parts": [{"text": "a"}]}}]}


@pytest.mark.parametrize(
    ("piece", "closing"),
    [
        (CHUNK, "[DONE]"),
        (CHUNK, '{"choices": [{"delta": {}, "finish_reason": "stop"}]}'),
        ({"type": "content_block_delta"}, '{"type": "message_stop"}'),
        ({"type": "response.output_text.delta"}, '{"type": "response.completed"}'),
        (PIECE, '{"candidates": [{"finishReason": "STOP"}]}'),
        ({"response": PIECE}, '{"response": {"candidates": [{"finishReason": "STOP"}]}}'),
    ],
)
def test_a_models_stream_needs_its_closing_event(piece, closing):
    opening = f"data: {json.dumps(piece)}\n\n"
    assert http(200, opening).kind == "transport"
    assert http(200, f"{opening}data: {closing[:-2]}").kind == "transport"
    assert http(200, f"{opening}data: {closing}\n\n") is None


def test_so_does_one_of_json_lines():
    piece, last = (json.dumps({"model": "m", "done": done}) + "\n" for done in (False, True))
    assert http(200, piece * 2).kind == "transport"
    assert http(200, piece + last) is None


def test_any_other_stream_may_just_stop():
    assert http(200, 'data: {"type": "price", "delta": 3}\n\n') is None


@pytest.mark.parametrize("policy", [fp.REVIEW, fp.GUARDIAN], ids=["review", "guardian"])
@pytest.mark.parametrize(
    "body",
    [error("model not found"), error("No", code=400), error("Upstream: 413 Payload Too Big")],
)
def test_a_5xx_keeps_its_extra_attempt_whatever_it_quotes(policy, body):
    printed = fp.read_process("agent", exit_code=1, stderr=f"API Error: 502 {json.dumps(body)}")
    for found in (http(502, body), fp.classify(printed, now=NOW)):
        assert found.kind.names_cause
        assert found.status == 502
        assert fp.next_action(policy, [found]) == "retry"
        assert fp.next_action(policy, [found, found]) == "stop"
