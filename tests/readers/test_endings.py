"""When a run has a finished answer, what that answer is, and what the run used."""

import json

import pytest
from support import FIXTURES, events, kind, read

import failure_policy as fp
from failure_policy._readers.process import find_reader
from failure_policy.testing import outputs

RECORDED = [json.loads(line) for line in (FIXTURES / "answers.jsonl").read_bytes().splitlines()]
SPENT = outputs.Spent(fp.Usage(7, 3, 0.5), ())
CLOSING = [
    *((tool, "json") for tool in ("claude", "gemini", "qwen")),
    *(
        (tool, "stream-json")
        for tool in ("claude", "codex", "gemini", "opencode", "pi", "copilot", "qwen", "cline")
    ),
]
BEFORE = "Let me look first."


def answer(tool, *stream):
    stdout = events(*stream)
    assert kind(tool, 0, stdout, format="stream-json") is None
    return find_reader(tool, "stream-json").answer(stdout)


def said(*blocks, id="m1", **members):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return {"type": "assistant", "message": {"id": id, "content": content}, **members}


def synthetic(text):
    return {"type": "user", "isSynthetic": True, "message": {"content": [{"text": text}]}}


def result(text, **members):
    return {"type": "result", "is_error": False, "result": text, **members}


def item(type_, stage="completed", **members):
    return {"type": f"item.{stage}", "item": {"type": type_, **members}}


def part(type_, **members):
    return {"type": type_, "part": members}


def pi_said(reason, *content):
    message = {"role": "assistant", "stopReason": reason, "content": content}
    return {"type": "message_end", "message": message}


def copilot_said(content, **data):
    return {"type": "assistant.message", "data": {"content": content, **data}}


CALL = {"type": "tool_use", "name": "Read"}
TURN_DONE, COPILOT_DONE = {"type": "turn.completed"}, {"type": "result", "exitCode": 0}


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["id"])
def test_a_recorded_run_gives_its_answer_and_its_usage(case):
    expect, reader = case["expect"], find_reader(case["tool"], case["format"])
    output = case["stdout"], case["stderr"]
    found = kind(case["tool"], case["exit_code"], *output, format=case["format"])
    assert (found or "ok") in (expect["kind"], *expect.get("also", ()))
    assert found or reader.answer(case["stdout"]) == expect["answer"]
    receipt = reader.receipt(*output)
    assert receipt.session_id == expect.get("session_id")
    for name in ("input_tokens", "output_tokens", "cost_usd"):
        assert getattr(receipt.usage, name) == pytest.approx(expect.get(name))


@pytest.mark.parametrize("ending", [{"exit_code": 1}, {"exit_code": -9}, {"timed_out": True}])
@pytest.mark.parametrize(("tool", "format"), CLOSING)
def test_the_closing_event_decides_whatever_the_process_does_next(tool, format, ending):
    stdout = outputs.answered(tool, format, "approve", SPENT).stdout
    assert kind(tool, stdout=stdout + "\n", format=format, **ending) is None
    assert kind(tool, stdout=stdout + '\n{"type": "more', format=format, **ending)


@pytest.mark.parametrize("exit_code", [None, -6, 124, 143])
@pytest.mark.parametrize("tool", ["claude", "codex", "opencode", "pi", "copilot", "qwen"])
def test_a_closing_error_keeps_its_cause_when_the_process_is_ended(tool, exit_code):
    stdout = outputs.failed(tool, "stream-json", outputs.ERRORS["quota"], SPENT).stdout
    assert kind(tool, exit_code, stdout, format="stream-json") == "quota_exhausted"


@pytest.mark.parametrize(
    ("tool", "stream"),
    [
        ("claude", [said(BEFORE, CALL), {"type": "user"}, result("")]),
        ("claude", [result(BEFORE, stop_reason="tool_use")]),
        ("qwen", [said(BEFORE), said(CALL), {"type": "user"}, result(BEFORE)]),
        ("codex", [item("agent_message", text=BEFORE), item("file_change", id="1"), TURN_DONE]),
        (
            "gemini",
            [
                {"type": "message", "role": "assistant", "content": BEFORE},
                {"type": "tool_use"},
                {"type": "result", "status": "success"},
            ],
        ),
        ("opencode", [part("text", text=BEFORE), part("tool_use"), part("step_finish")]),
        ("pi", [pi_said("toolUse", {"text": BEFORE}, {"type": "toolCall"})]),
        (
            "copilot",
            [
                copilot_said(BEFORE, toolRequests=[{"name": "view"}]),
                {"type": "tool.execution_start"},
                copilot_said(""),
                COPILOT_DONE,
            ],
        ),
    ],
)
def test_words_before_a_tool_call_are_no_answer(tool, stream):
    assert kind(tool, 0, events(*stream), format="stream-json") == "no_verdict"


@pytest.mark.parametrize(
    ("tool", "stream"),
    [
        ("claude", [result("appr", stop_reason="max_tokens")]),
        ("opencode", [part("text", text="appr"), part("step_finish", reason="length")]),
        ("pi", [pi_said("length", {"text": "appr"})]),
    ],
)
def test_an_answer_that_a_token_limit_cut_off_is_none(tool, stream):
    assert kind(tool, 0, events(*stream), format="stream-json") == "run_limit_reached"


def test_in_text_mode_stderr_shows_that_no_answer_followed():
    blocked = "[ERROR] The model response was blocked due to safety settings.\n"
    assert kind("gemini", 0, BEFORE, blocked) == "safety_refusal"
    assert kind("gemini", 0, BEFORE, "[ERROR] [IDEClient] Failed to connect\n") is None
    assert kind("gemini", 0, BEFORE, f"Error executing tool t:\n{blocked}") is None
    log = f"user\nHi\ncodex\n{BEFORE}\nexec\nls\n"
    assert kind("codex", 0, BEFORE, log) == "no_verdict"
    assert kind("codex", 0, BEFORE, f"{log}codex\n{BEFORE}\n") is None
    rejected = "! permission requested: edit (a.py); auto-rejecting\n"
    assert kind("opencode", 0, BEFORE, f"{rejected}✗ Edit a.py failed\n") == "permission_denied"
    assert kind("opencode", 0, BEFORE, f"$ cat log\n{rejected}\x1b[0m\n") is None


def test_claudes_answer_is_whole_after_it_resumes():
    resume = synthetic("Output token limit hit. Resume directly.")
    assert answer("claude", said("appr"), resume, said("ove", id="m2"), result("ove")) == "approve"
    assert answer("claude", said("Notes."), said("ok"), result("ok")) == "Notes.\nok"


@pytest.mark.parametrize(
    "earlier",
    [
        [said("no"), synthetic("Stop hook feedback: continue with the tests")],
        [said("no", CALL), {"type": "user"}],
        [said("no", parent_tool_use_id="t1")],
        [said("no", id="m0")],
    ],
    ids=["a hook", "a tool call", "a subagent", "another message"],
)
def test_what_claude_said_earlier_is_no_part_of_its_answer(earlier):
    assert answer("claude", *earlier, said("yes"), result("yes")) == "yes"


def test_blocks_of_one_answer_do_not_run_together():
    assert answer("pi", pi_said("stop", {"text": "a"}, {"text": "b "}, {"text": "c"})) == "a\nb c"
    texts = (part("text", text=text) for text in "ab")
    assert answer("opencode", *texts, part("step_finish", reason="stop")) == "a\nb"
    chunks = (copilot_said(text, apiCallId=call) for text, call in ("x1", "a2", "b2"))
    assert answer("copilot", *chunks, COPILOT_DONE) == "a\nb"


def test_a_command_that_codex_began_earlier_may_end_after_its_answer():
    stream = (
        item("agent_message", text=BEFORE),
        item("command_execution", "started", id="1"),
        item("agent_message", text="approve"),
        item("command_execution", id="1"),
        item("todo_list"),
    )
    assert answer("codex", *stream, TURN_DONE) == "approve"


def test_the_arguments_of_pis_terminating_tool_are_its_answer():
    call = {"type": "toolCall", "id": "t", "arguments": {"ok": True}}
    ended = {"type": "tool_execution_end", "toolCallId": "t", "result": {"terminate": True}}
    assert answer("pi", pi_said("toolUse", {"text": BEFORE}, call), ended) == '{"ok": true}'


@pytest.mark.parametrize("figure", [None, True, "7", -1, float("nan"), 10**400])
def test_a_figure_that_is_no_amount_is_none(figure):
    stdout = events(result("a", total_cost_usd=figure, usage={"input_tokens": figure}))
    assert find_reader("claude", "stream-json").receipt(stdout, "").usage == fp.Usage()


def test_opencode_names_the_tool_that_it_was_denied():
    denied = part("tool_use", tool="read", state={"error": "The user rejected permission to use"})
    assert find_reader("opencode", "json").receipt(events(denied), "").denied_tools == ("read",)


@pytest.mark.parametrize(
    "sign",
    [{"api_error_status": 409}, {"terminal_reason": "api_error"}, {"usage": {"output_tokens": 0}}],
)
def test_an_unknown_wording_is_shown_only_if_the_tool_wrote_it(sign):
    closing = {**result("This seat is parked"), "is_error": True}
    assert read(stdout=events(closing), format="json").detail == ""
    assert read(stdout=events({**closing, **sign}), format="json").detail == "This seat is parked"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"errorType": "authentication"}, "not_authenticated"),
        ({"errorType": "authentication", "statusCode": 403}, "permission_denied"),
        ({"errorType": "authorization"}, "permission_denied"),
        ({"errorType": "quota", "statusCode": 429}, "quota_exhausted"),
        ({"errorType": "rate_limit"}, "rate_limited"),
        ({"errorType": "rate_limit", "errorCode": "user_weekly_rate_limited"}, "quota_exhausted"),
        ({"errorType": "context_limit", "statusCode": 400}, "request_too_large"),
    ],
)
def test_copilots_type_of_error_is_a_code(data, expected):
    stdout = events({"type": "session.error", "data": {"message": "It failed.", **data}})
    assert kind("copilot", 1, stdout, format="json") == expected


@pytest.mark.parametrize("stderr", ["Authorization timed out after 5 minutes.", ""])
def test_geminis_exit_41_is_no_login_whatever_it_says(stderr):
    assert kind("gemini", 41, "", stderr) == "not_authenticated"
