"""Error responses in each vendor's envelope, written for the benchmark."""

import json

ID = "req_0123456789abcdefghijklmn"


def anthropic(status, type_, message, **headers):
    body = {"type": "error", "error": {"type": type_, "message": message}, "request_id": ID}
    return status, headers, json.dumps(body)


def openai(status, code, message, **headers):
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return status, headers, json.dumps({"error": error})


def google(status, name, message):
    return status, {}, json.dumps({"error": {"code": status, "message": message, "status": name}})


ERRORS = [
    anthropic(401, "authentication_error", "invalid x-api-key"),
    anthropic(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
    anthropic(400, "invalid_request_error", "Your credit balance is too low to access the API."),
    anthropic(400, "invalid_request_error", "messages: at least one message is required"),
    anthropic(
        429,
        "rate_limit_error",
        "This request would exceed your rate limit.",
        **{"retry-after": "9"},
    ),
    anthropic(500, "api_error", "Internal server error"),
    anthropic(529, "overloaded_error", "Overloaded"),
    openai(401, "invalid_api_key", "Incorrect API key provided. Find yours in the dashboard."),
    openai(
        404, "model_not_found", "The model `m-1` does not exist or you do not have access to it."
    ),
    openai(429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
    openai(429, "rate_limit_exceeded", "Rate limit reached on tokens per min. Try again in 2.5s."),
    openai(400, "invalid_value", "Invalid 'top_p': expected a value of at most 1."),
    google(400, "FAILED_PRECONDITION", "User location is not supported for the API use."),
    google(429, "RESOURCE_EXHAUSTED", "Quota exceeded for metric: requests. Please retry in 30s."),
    google(503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
]
