"""Real SDKs and clients against a loopback mock, and the standard library."""

import asyncio
import errno
import os
import socket
import subprocess
import sys
import urllib.request
from unittest import mock

import aiohttp
import anthropic
import botocore.config
import botocore.exceptions
import botocore.session
import google.auth.exceptions
import httpx
import openai
import pytest
import requests
import stamina
import tenacity
from google import genai
from support import LIMIT, NOW, Script, http

import failure_policy as fp
from failure_policy._readers.exceptions import is_recognised

MESSAGES = [{"role": "user", "content": "hi"}]


def classified(error, **options):
    return fp.classify(fp.read_exception(error, **options), now=NOW)


def raised(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


@pytest.fixture(autouse=True)
def cleared_environment(tmp_path):
    with mock.patch.dict(
        os.environ, {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}, clear=True
    ):
        yield


def with_openai(url, timeout=30, stream=False):
    client = openai.OpenAI(base_url=url, api_key="fake", max_retries=0, timeout=timeout)
    list(client.chat.completions.create(model="m", messages=MESSAGES, stream=stream))


def with_anthropic(url, timeout=30, stream=False):
    client = anthropic.Anthropic(base_url=url, api_key="fake", max_retries=0, timeout=timeout)
    list(client.messages.create(model="m", max_tokens=1, messages=MESSAGES, stream=stream))


def with_httpx(url, timeout=30):
    httpx.post(url, timeout=timeout).raise_for_status()


def with_requests(url, timeout=30):
    requests.post(url, timeout=timeout).raise_for_status()


def with_urllib(url, timeout=30):
    urllib.request.urlopen(url, b"", timeout)


def with_genai(url, timeout=30):
    client = genai.Client(
        api_key="fake", http_options={"base_url": url, "timeout": int(timeout * 1000)}
    )
    client.models.generate_content(model="m", contents="hi")


def with_aiohttp(url, timeout=30):
    async def post():
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timeout)) as session:
            await session.post(url, raise_for_status=True)

    asyncio.run(post())


def with_botocore(url, timeout=30):
    config = botocore.config.Config(retries={"total_max_attempts": 1}, read_timeout=timeout)
    keys = {"aws_access_key_id": "fake", "aws_secret_access_key": "fake"}
    client = botocore.session.Session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, config=config, **keys
    )
    client.invoke_model(modelId="m", body=b"{}")


KEEP_THE_BODY = [with_openai, with_anthropic, with_httpx, with_requests, with_urllib, with_genai]
RESPONSES = [
    ("quota_exhausted", 429, {}, '{"error": {"message": "No.", "code": "insufficient_quota"}}'),
    ("rate_limited", 429, {"retry-after": "7"}, '{"error": {"message": "Slow down"}}'),
    ("quota_exhausted", 429, {"anthropic-ratelimit-unified-status": "rejected"}, "{}"),
    (
        "not_authenticated",
        400,
        {},
        '{"code": "invalid-argument", "error": "Incorrect API key provided"}',
    ),
    ("server_error", 502, {"content-type": "text/html"}, "<title>502 Bad Gateway</title>"),
]


@pytest.mark.parametrize("client", KEEP_THE_BODY)
@pytest.mark.parametrize(("expected", "status", "headers", "body"), RESPONSES, ids=range(5))
def test_an_exception_reads_as_the_response_behind_it(
    provider, client, expected, status, headers, body
):
    provider.response, provider.requests = (status, headers, body), 0
    found = classified(raised(client, provider.url))
    assert found == http(status, body, headers)
    assert (found.kind, provider.requests) == (expected, 1)


def test_reading_a_urllib_error_leaves_its_body_for_the_caller(provider):
    provider.response = (429, {}, "wait")
    error = raised(with_urllib, provider.url)
    classified(error)
    assert error.read() == b"wait"


def test_aiohttp_keeps_only_the_status_and_headers(provider):
    provider.response = (429, {"retry-after": "7"}, "{}")
    found = classified(raised(with_aiohttp, provider.url))
    assert (found.kind, found.resets_at) == (
        "rate_limited",
        http(429, "", {"retry-after": "7"}).resets_at,
    )


def test_botocore(provider):
    body, headers = '{"message": "No."}', {"x-amzn-ErrorType": "UnrecognizedClientException:x"}
    provider.response = (403, headers, body)
    assert classified(raised(with_botocore, provider.url)) == http(403, body, headers)


@pytest.mark.parametrize(
    ("client", "body"),
    [
        (
            with_anthropic,
            'event: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n',
        ),
        (with_openai, 'data: {"error": {"message": "Key limit exceeded", "code": 403}}\n\n'),
    ],
)
def test_an_error_in_the_middle_of_a_stream(provider, client, body):
    provider.response = (200, {"content-type": "text/event-stream"}, body)
    found = classified(raised(client, provider.url, stream=True))
    assert found == http(200, body)
    assert found.kind in ("overloaded", "quota_exhausted")


@pytest.mark.parametrize("client", [*KEEP_THE_BODY, with_aiohttp, with_botocore])
def test_a_refused_connection_and_a_silent_server(client):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert classified(raised(client, url)).kind == "transport"
        silent.listen()
        assert classified(raised(client, url, timeout=0.05)).kind == "timed_out"


@pytest.mark.parametrize("client", [with_openai, with_httpx, with_requests])
def test_a_url_of_no_known_scheme_is_configuration(client):
    assert classified(raised(client, "nope://127.0.0.1")).kind == "invalid_configuration"


class PaymentRequired(Exception):
    status_code = 402


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError(errno.ENOSPC, "full"), "resource_exhausted"),
        (MemoryError(), "resource_exhausted"),
        (PermissionError(), "permission_denied"),
        (OSError(errno.EHOSTUNREACH, "no route"), "transport"),
        (ConnectionResetError(), "transport"),
        (asyncio.TimeoutError(), "timed_out"),
        (subprocess.TimeoutExpired("x", 1, stderr=LIMIT), "timed_out"),
        (
            subprocess.CalledProcessError(1, "gh", stderr=b"HTTP 401: Bad credentials"),
            "not_authenticated",
        ),
        (ValueError("invalid api key"), "unknown_error"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_standard_librarys_exceptions(error, expected):
    assert classified(error).kind == expected


def test_causes_are_followed_but_not_past_an_error_that_explains_itself():
    wrapper, spent = RuntimeError("review failed"), PaymentRequired()
    wrapper.__cause__ = spent
    assert classified(wrapper).kind == "quota_exhausted"
    fallback = TimeoutError()
    fallback.__context__ = spent
    assert classified(fallback).kind == "timed_out"
    wrapper.__cause__ = wrapper
    assert classified(wrapper).kind == "unknown_error"


def test_only_a_program_that_could_not_start_is_missing(tmp_path):
    absent = tmp_path / "absent"
    for error in (
        raised(subprocess.run, ["no-such-tool"], cwd=tmp_path),
        raised(asyncio.run, asyncio.create_subprocess_exec("no-such-tool")),
    ):
        assert (classified(error).kind, classified(error).missing) == (
            "missing_capability",
            "no-such-tool",
        )
    by_path = classified(raised(subprocess.run, [absent]))
    assert (by_path.kind, by_path.missing) == ("missing_capability", "")
    for error in (raised(absent.read_text), raised(subprocess.run, [sys.executable], cwd=absent)):
        assert classified(error).kind == "unknown_error"
        assert not is_recognised(error)


def test_a_missing_module_is_named():
    assert classified(raised(__import__, "no_such_module")).missing == "no_such_module"


@pytest.mark.parametrize(
    "bug", [KeyError("k"), AttributeError(), ValueError(), FileNotFoundError(errno.ENOENT, "")]
)
def test_a_bug_in_an_except_block_is_still_a_bug(bug):
    bug.__context__ = PaymentRequired()
    assert not is_recognised(bug)
    assert classified(bug).kind == "unknown_error"


def test_a_wrapper_is_recognised_only_if_it_states_its_cause():
    wrapper = RuntimeError("review failed")
    wrapper.__context__ = PaymentRequired()
    assert (classified(wrapper).kind, is_recognised(wrapper)) == ("quota_exhausted", False)
    wrapper.__cause__ = wrapper.__context__
    assert is_recognised(wrapper)


def test_a_response_of_no_known_kind_is_still_recognised(provider):
    provider.response = (409, {}, "{}")
    error = raised(with_openai, provider.url)
    assert (classified(error).kind, is_recognised(error)) == ("unknown_error", True)


def test_an_exception_keeps_the_advice_not_to_retry(provider):
    provider.response = (500, {"x-should-retry": "false"}, "{}")
    assert not classified(raised(with_anthropic, provider.url)).retryable


def test_a_cut_aiohttp_stream_is_transport(provider):
    async def read():
        async with aiohttp.ClientSession() as session:
            await (await session.post(provider.url)).read()

    provider.response = (200, {"transfer-encoding": "chunked"}, "5\r\nab")
    assert classified(raised(asyncio.run, read())).kind == "transport"


def test_an_untrusted_process_keeps_no_text():
    error = subprocess.CalledProcessError(1, "x", stderr="invalid api key")
    assert fp.read_exception(error, trusted=False) == fp.Evidence(exit_code=1)


def test_importing_the_library_loads_no_sdk_driver_or_cattrs():
    code = "import sys, failure_policy as fp; fp.Round; fp.Cycle; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {
        "openai",
        "httpx",
        "cattrs",
        "redis",
        "psycopg",
        "filelock",
        "sqlite3",
    }.intersection(loaded)


def by_tenacity(call):
    retry = tenacity.retry_if_exception(fp.should_retry)
    return tenacity.retry(retry=retry, stop=tenacity.stop_after_attempt(2), reraise=True)(call)


def by_stamina(call):
    return stamina.retry(on=fp.should_retry, attempts=2, wait_initial=0, wait_jitter=0)(call)


@pytest.mark.parametrize("retrying", [by_tenacity, by_stamina])
def test_the_predicate_stops_retrying_a_named_cause(provider, retrying):
    for response, expected in ((RESPONSES[0], 1), (RESPONSES[-1], 2)):
        provider.response, provider.requests = response[1:], 0
        with pytest.raises(openai.APIStatusError):
            retrying(with_openai)(provider.url)
        assert provider.requests == expected
    interrupted = Script(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        retrying(lambda: interrupted())()
    assert interrupted.calls == 1


def test_no_login_at_all_is_no_bug_of_the_callers():
    unsigned = anthropic.Anthropic(base_url="http://127.0.0.1:9").messages.create
    errors = [
        raised(openai.OpenAI, base_url="http://127.0.0.1:9"),
        raised(unsigned, model="m", max_tokens=1, messages=MESSAGES),
        google.auth.exceptions.RefreshError("invalid_grant"),
        botocore.exceptions.TokenRetrievalError(provider="sso", error_msg="expired"),
        botocore.exceptions.SSOTokenLoadError(error_msg="absent"),
    ]
    for error in errors:
        assert is_recognised(error)
        assert classified(error).kind == "not_authenticated"


def test_what_only_resembles_a_missing_login_is_none():
    assert not is_recognised(ValueError("Missing credentials, the model said"))
    assert classified(google.auth.exceptions.RefreshError(retryable=True)).kind == "server_error"


@pytest.mark.parametrize(
    ("status", "type_", "expected"),
    [(402, "card_error", "permission_denied"), (429, "invalid_request_error", "rate_limited")],
)
def test_stripe_keeps_its_status_under_another_name(status, type_, expected):
    members = {"http_status": status, "json_body": {"error": {"type": type_}}}
    found = classified(type("StripeError", (Exception,), members)())
    assert found.kind == expected
    assert found.status == status


def test_a_command_line_that_is_too_long_for_windows():
    error = FileNotFoundError(errno.ENOENT, "The filename or extension is too long")
    error.winerror = 206
    assert classified(error).kind == "request_too_large"


def test_a_redirect_that_a_client_raises_is_no_bug_of_the_callers():
    request = httpx.Request("POST", "http://127.0.0.1:9")
    error = raised(httpx.Response(307, request=request).raise_for_status)
    assert is_recognised(error)
    assert classified(error).status == 307
