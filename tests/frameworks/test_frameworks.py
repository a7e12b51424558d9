"""Real frameworks against a loopback mock. They are large, so `nox -s frameworks` runs these."""

import asyncio
import json
import os
import socket
import sys
from importlib import import_module
from unittest import mock

import pytest
from support import LIMIT, NOW, later

import failure_policy as fp
from failure_policy._readers.exceptions import is_recognised

KEY = "fake"
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
    "DO_NOT_TRACK": "1",
}
SPENT = {"error": {"code": "insufficient_quota", "message": "No."}}
CALL = {"id": "t", "type": "function", "function": {"name": "look", "arguments": "{}"}}


@pytest.fixture(autouse=True)
def cleared_environment(tmp_path):
    """Each framework is imported under this, since some go online as they load."""
    with mock.patch.dict(os.environ, {"HOME": str(tmp_path), **OFFLINE}, clear=True):
        yield


@pytest.fixture
def answering(provider):
    def url(status, body, headers=None):
        provider.response = (status, headers or {}, body if type(body) is str else json.dumps(body))
        return provider.url

    return url


def raised(call, *arguments, **options):
    try:
        result = call(*arguments, **options)
        if asyncio.iscoroutine(result):
            asyncio.run(result)
    except Exception as error:
        return error
    raise AssertionError("nothing was raised")


def failure(call, *arguments, **options):
    error = raised(call, *arguments, **options)
    assert is_recognised(error), repr(error)
    return fp.classify(fp.read_exception(error), now=NOW)


def completion(finish_reason, **message):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant"} | message,
    }
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def look() -> str:
    """A tool that the mock model calls for ever."""
    return "nothing"


def openai_client(url):
    return import_module("openai").AsyncOpenAI(base_url=url, api_key=KEY, max_retries=0)


def with_litellm(url, model="openai/m", timeout=30):
    messages = [{"role": "user", "content": "hi"}]
    import_module("litellm").completion(
        model, messages, api_base=url, api_key=KEY, max_retries=0, timeout=timeout
    )


def with_agents(url, tool=look, **options):
    import agents

    model = agents.OpenAIChatCompletionsModel("m", openai_client(url))
    tools = [agents.function_tool(tool, failure_error_function=None)]
    return agents.Runner.run(
        agents.Agent("a", model=model, tools=tools, **options), "hi", max_turns=1
    )


def with_pydantic_ai(url, tool=look):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=openai_client(url)))
    return Agent(model, tools=[tool]).run("hi", usage_limits=UsageLimits(request_limit=1))


def with_langgraph(url):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import StateGraph

    model = ChatOpenAI(model="m", base_url=url, api_key=KEY, max_retries=0)
    graph = StateGraph(dict).add_node("ask", lambda _: {"said": model.invoke("hi")})
    graph.set_entry_point("ask").add_edge("ask", "ask").compile().invoke({}, {"recursion_limit": 1})


AGENTS = [with_agents, with_pydantic_ai, with_langgraph]


@pytest.mark.parametrize("framework", [with_litellm, *AGENTS])
def test_the_providers_error_shows_through(answering, framework):
    assert failure(framework, answering(429, SPENT)).kind == "quota_exhausted"
    throttled = failure(framework, answering(429, {}, {"retry-after": "7"}))
    assert (throttled.kind, throttled.resets_at) == ("rate_limited", later(7))


@pytest.mark.parametrize("framework", [with_litellm, *AGENTS])
def test_a_refused_connection_is_transport(framework):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert failure(framework, f"http://127.0.0.1:{closed.getsockname()[1]}").kind == "transport"


@pytest.mark.parametrize("framework", AGENTS)
def test_a_frameworks_own_limit_names_its_cause(answering, framework):
    url = answering(200, completion("tool_calls", tool_calls=[CALL]))
    assert failure(framework, url).kind == "run_limit_reached"


@pytest.mark.parametrize("framework", [with_agents, with_pydantic_ai])
def test_a_filtered_answer_is_a_refusal(answering, framework):
    url = answering(200, completion("content_filter", content=None))
    assert failure(framework, url).kind == "safety_refusal"


@pytest.mark.parametrize("framework", [with_agents, with_pydantic_ai])
def test_a_tools_401_is_not_the_providers(answering, framework):
    class Rejected(Exception):
        status_code = 401

    def look() -> str:
        raise Rejected

    error = raised(framework, answering(200, completion("tool_calls", tool_calls=[CALL])), look)
    assert isinstance(error.__cause__ or error, Rejected)
    assert not is_recognised(error)
    assert fp.classify(fp.read_exception(error), now=NOW).kind == "unknown_error"


def test_litellm_hides_neither_a_timeout_nor_the_vendors_words(answering):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert failure(with_litellm, url, timeout=0.05).kind == "timed_out"
    url = answering(404, {"error": {"type": "not_found_error", "message": "model: m"}})
    assert failure(with_litellm, url, "anthropic/m").kind == "model_unavailable"


def test_a_guardrail_is_a_refusal(answering):
    from agents import GuardrailFunctionOutput, OutputGuardrail

    tripped = OutputGuardrail(lambda *_: GuardrailFunctionOutput(None, True))
    url = answering(200, completion("stop", content="Yes"))
    assert failure(with_agents, url, output_guardrails=[tripped]).kind == "safety_refusal"


@pytest.mark.parametrize(
    ("status", "members", "expected"),
    [
        ("failed", SPENT, "quota_exhausted"),
        ("failed", {"error": {"code": "x", "message": "We're overloaded"}}, "overloaded"),
        ("incomplete", {"incomplete_details": {"reason": "content_filter"}}, "safety_refusal"),
        ("incomplete", {"incomplete_details": {"reason": "max_messages"}}, "run_limit_reached"),
    ],
)
def test_the_event_that_closes_an_agents_stream(answering, status, members, expected):
    import agents

    async def run(url):
        agent = agents.Agent("a", model=agents.OpenAIResponsesModel("m", openai_client(url)))
        async for _ in agents.Runner.run_streamed(agent, "hi").stream_events():
            pass

    response = {"id": "r", "status": status, "output": [], **members}
    event = json.dumps({"type": f"response.{status}", "response": response})
    url = answering(200, f"data: {event}\n\n", {"content-type": "text/event-stream"})
    assert failure(run, url).kind == expected


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (403, {"message": "You have exceeded a secondary rate limit."}, "rate_limited"),
        (403, {"message": "Resource not accessible by integration"}, "permission_denied"),
        (200, {"errors": [{"type": "RATE_LIMITED", "message": "Wait"}]}, "rate_limited"),
    ],
)
def test_pygithub(answering, status, body, expected):
    from github import Auth, Github

    client = Github(auth=Auth.Token(KEY), base_url=answering(status, body), retry=None)
    assert failure(client.requester.graphql_query, "{a}", {}).kind == expected


@pytest.mark.parametrize(
    ("code", "message", "expected"),
    [
        (-32005, "Rate limit exceeded", "rate_limited"),
        (-32002, "request timed out", "timed_out"),
        (3, "execution reverted: rate limit exceeded", "unknown_error"),
    ],
)
def test_web3(answering, code, message, expected):
    from web3 import HTTPProvider, Web3

    url = answering(200, {"jsonrpc": "2.0", "id": 0, "error": {"code": code, "message": message}})
    node = Web3(HTTPProvider(url, exception_retry_configuration=None), middleware=[])
    assert failure(node.eth.call, {}).kind == expected


CLI = """
import json, os, sys

request = {"subtype": "success", "request_id": json.loads(input())["request_id"]}
print(json.dumps({"type": "control_response", "response": request}), flush=True)
input()
print(os.environ["RESULT"])
sys.exit(json.loads(os.environ["RESULT"])["is_error"])
"""


def claude_options(folder, **members):
    """Options that run a script in place of the CLI. It prints one result."""
    from claude_agent_sdk import ClaudeAgentOptions

    script = folder / "cli"
    script.write_text(f"#!{sys.executable}{CLI}")
    script.chmod(0o700)
    counts = dict.fromkeys(("duration_ms", "duration_api_ms", "num_turns"), 1)
    result = {"type": "result", "subtype": "success", "session_id": "s", **counts, **members}
    return ClaudeAgentOptions(cli_path=script, env={"RESULT": json.dumps(result)})


async def with_claude_query(options):
    async for _ in import_module("claude_agent_sdk").query(prompt="hi", options=options):
        pass


async def with_claude_client(options):
    async with import_module("claude_agent_sdk").ClaudeSDKClient(options) as client:
        await client.query("hi")
        return [message async for message in client.receive_response()][-1]


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"api_error_status": 429, "result": LIMIT}, "quota_exhausted"),
        ({"subtype": "error_max_turns"}, "run_limit_reached"),
    ],
)
def test_claudes_result_reads_alike_whether_raised_or_returned(tmp_path, members, expected):
    options = claude_options(tmp_path, is_error=True, **members)
    returned = fp.classify(fp.read_exception(asyncio.run(with_claude_client(options))), now=NOW)
    assert returned == failure(with_claude_query, options)
    assert returned.kind == expected


def test_claudes_successful_result_is_no_failure_whatever_it_says(tmp_path):
    result = asyncio.run(with_claude_client(claude_options(tmp_path, is_error=False, result=LIMIT)))
    assert fp.classify(fp.read_exception(result), now=NOW) is None


def test_claudes_missing_cli(tmp_path):
    options = claude_options(tmp_path)
    options.cli_path.unlink()
    assert failure(with_claude_query, options).kind == "missing_capability"
