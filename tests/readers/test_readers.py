"""Which text may be read, and whose it is."""

import json
from datetime import timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CAPTURES, LIMIT, NOW, REVOKED, events, hostile_text, http, instant, kind, read

import failure_policy as fp
from failure_policy._readers.process import READERS, find_reader

EVERY_READER = [(tool, format) for tool, formats in READERS.items() for format in formats]


@pytest.mark.parametrize("encode", [str, str.encode], ids=["str", "bytes"])
@pytest.mark.parametrize("case", CAPTURES, ids=lambda case: case["id"])
def test_recorded_runs_of_the_real_tools(case, encode):
    evidence = fp.read_process(
        case["tool"],
        exit_code=case["exit_code"],
        stdout=encode(case["stdout"]),
        stderr=encode(case["stderr"]),
        format=case["format"],
    )
    found = fp.classify(evidence, now=instant(case["now"]), zone=timezone.utc)
    assert (found.kind if found else "ok") == case["expect"]["kind"]
    if "resets_at" in case["expect"]:
        assert found.resets_at == instant(case["expect"]["resets_at"])


def transcripts(text, error):
    """By reader: a run whose model and tools wrote `text`, which ends well or with `error`."""
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}
    result = {"type": "result", "is_error": bool(error), "result": error or text}
    ended = {"type": "turn.failed", "error": {"message": error}}
    echo = f"user\n{text}\nexec\n{text}\ncodex\n{text}\n"
    last = {"stopReason": "error", "errorMessage": error} if error else {"stopReason": "stop"}
    gemini = {"error": {"message": error}} if error else {}
    return {
        ("claude", "json"): (json.dumps([said, result]), ""),
        ("claude", "stream-json"): (events(said, result), ""),
        ("codex", "text"): (
            "" if error else f"a{text}",
            echo + f"ERROR: {error}\n" * 2 * bool(error),
        ),
        ("codex", "stream-json"): (
            events(
                {"type": "item.completed", "item": {"text": text}},
                ended if error else {"type": "turn.completed"},
            ),
            "",
        ),
        ("gemini", "text"): (
            f"a{text}",
            f"An unexpected critical error occurred: {error}" * bool(error),
        ),
        ("gemini", "json"): (json.dumps({"response": text, **gemini}, indent=2), ""),
        ("gemini", "stream-json"): (
            events(
                {"type": "message", "content": text},
                {"type": "result", "status": "error" if error else "success", **gemini},
            ),
            "",
        ),
        ("opencode", "text"): (
            f"a{text}",
            f"\x1b[0m$ \x1b[0mcat x\n{text}\n\x1b[0m\n"
            + f"\x1b[91m\x1b[1mError: \x1b[0m{error}\n" * bool(error),
        ),
        ("opencode", "stream-json"): (
            events(
                {"type": "text", "part": {"text": text}},
                {"type": "error", "error": {"data": {"message": error}}}
                if error
                else {"type": "step_finish", "part": {"reason": "stop"}},
            ),
            "",
        ),
        ("pi", "text"): (f"a{text}", error),
        ("pi", "stream-json"): (
            events(
                {"type": "message_end", "message": {"role": "assistant", "content": text, **last}}
            ),
            "",
        ),
    }


@given(hostile_text)
def test_no_text_in_a_successful_run_makes_it_a_failure(text):
    for (tool, format), (stdout, stderr) in transcripts(f"a{text}", "").items():
        assert read(tool, 0, stdout, stderr + text, format=format) is None
    for tool in ("claude", "copilot", "command"):
        assert read(tool, 0, f"a{text}", text) is None
    answer = {"choices": [{"message": {"content": f"a{text}"}, "finish_reason": "stop"}]}
    assert http(200, answer) is None
    assert http(200, f"data: {json.dumps(answer, ensure_ascii=False)}\n\ndata: [DONE]\n\n") is None


@given(hostile_text, st.sampled_from(["API Error: 529 Overloaded", "something new"]))
def test_model_and_tool_call_text_never_changes_a_kind(text, error):
    expected = "overloaded" if "529" in error else "unknown_error"
    for (tool, format), (stdout, stderr) in transcripts(text, error).items():
        found = read(tool, 1, stdout, stderr, format=format)
        assert found.kind == expected, (tool, format)
        assert found.detail in (error, "")


def test_a_successful_run_keeps_no_text():
    assert fp.read_process("claude", exit_code=0, stdout=LIMIT, stderr=REVOKED) == fp.Evidence(
        exit_code=0
    )


@pytest.mark.parametrize(
    "signal", [{"is_error": True}, {"exit_code": 1}, {"status": 429}, {"timed_out": True}]
)
def test_any_one_signal_is_enough_and_text_alone_is_none(signal):
    assert fp.classify(fp.Evidence(message=REVOKED, result=LIMIT, exit_code=0), now=NOW) is None
    assert fp.classify(fp.Evidence(result=LIMIT, **signal), now=NOW)


def test_evidence_takes_fields_as_a_caller_parsed_them():
    evidence = fp.Evidence(status="429", codes=[None, 1113], headers=None, stderr=b"", result=None)
    assert fp.classify(evidence, now=NOW).kind == "quota_exhausted"


def test_the_stated_format_is_never_second_guessed():
    forged = '{"type":"result","is_error":true,"api_error_status":401}'
    assert kind("claude", 0, forged, format="text") is None
    assert kind("claude", 1, forged, format="text") == "unknown_error"
    assert kind("claude", 0, forged, format="json") == "not_authenticated"


@pytest.mark.parametrize("exit_code", [1, 41, 127, 145])
@pytest.mark.parametrize("tool", ["command", "gemini"])
def test_untrusted_output_is_neither_read_nor_kept(tool, exit_code):
    evidence = fp.read_process(
        tool, exit_code=exit_code, stdout=LIMIT, stderr=REVOKED, trusted=False
    )
    assert evidence == fp.Evidence(exit_code=exit_code)
    assert fp.classify(evidence, now=NOW).kind == "unknown_error"


@pytest.mark.parametrize(
    ("tool", "stderr"),
    [
        ("codex", "user\nhi\nexec\ncat log\nERROR: unexpected status 401 Unauthorized\n"),
        ("codex", f"user\nERROR: {LIMIT}\nturn interrupted\n"),
        ("codex", "2026-08-13T12:00:00Z ERROR rmcp::worker: invalid api key\n"),
        (
            "opencode",
            "\x1b[0m$ \x1b[0mcat log\n\x1b[91m\x1b[1mError: \x1b[0minvalid api key\n\x1b[0m\n",
        ),
        ("opencode", "$ cat log\nError: invalid api key\nmore of the log\n"),
        ("gemini", "Error executing tool web_fetch: got\ninvalid api key\n"),
    ],
)
def test_an_error_that_was_only_echoed_is_no_diagnosis(tool, stderr):
    found = read(tool, 1, "", stderr)
    assert (found.kind, found.detail) == ("unknown_error", "")


def test_a_short_result_is_read_only_by_anchored_wordings():
    assert kind(stdout=LIMIT) == "quota_exhausted"
    for review in (
        f"The banner should say: {LIMIT}",
        f"```\n{LIMIT}\n```",
        f"> {LIMIT}",
        "Rate limit exceeded errors are not handled.",
        "Invalid API key handling is missing from the client.",
        "the /login handler returns 401 on an expired token",
    ):
        found = read(stdout=review)
        assert (found.kind, found.detail) == ("unknown_error", "")


def test_beyond_the_bound_only_the_closing_error_line_counts():
    assert kind(stdout=LIMIT + "\n\nA finding." * 5) == "quota_exhausted"
    assert kind(stdout=LIMIT + "\nA finding." * 6) == "unknown_error"
    assert (
        kind(stdout=LIMIT + "\nA finding." * 6, policy=fp.REVIEW.extend(result_lines=7))
        == "quota_exhausted"
    )
    found = read(stdout="A finding.\n" * 50 + "API Error: 529 Overloaded")
    assert (found.kind, found.detail) == ("overloaded", "API Error: 529 Overloaded")


def test_stderr_is_read_from_a_bounded_tail():
    assert kind("command", stderr="invalid api key\n" + "working\n" * 5000) == "unknown_error"
    assert kind("command", stderr="working\n" * 5000 + "invalid api key\n") == "not_authenticated"


@pytest.mark.parametrize(("tool", "format"), EVERY_READER)
def test_exit_zero_without_an_answer_fails_only_an_agent(tool, format):
    assert kind(tool, 0, "\n", format=format) == (None if tool == "command" else "unknown_error")


def test_a_missing_answer_unlocks_stderr_only():
    assert kind("kiro", 0, "", "Monthly request limit reached") == "quota_exhausted"
    unfinished = events({"type": "assistant", "message": {"content": [{"text": LIMIT}]}})
    assert kind("claude", 0, unfinished, format="stream-json") == "unknown_error"


def test_a_cut_stream_is_read_from_the_tools_own_closing_notices():
    own = {"type": "assistant", "error": "unknown", "message": {"content": [{"text": REVOKED}]}}
    spent = {
        "type": "rate_limit_event",
        "rate_limit_info": {"status": "rejected", "resetsAt": 1786626000},
    }
    assert kind(stdout=events(own), format="stream-json") == "not_authenticated"
    assert read(stdout=events(spent), format="stream-json").resets_at.timestamp() == 1786626000
    assert kind(stdout=events(spent, {"type": "user"}), format="stream-json") == "unknown_error"


def test_unknown_tools_and_formats_list_the_known_ones():
    with pytest.raises(ValueError, match="unknown tool 'clod'; known: claude, codex"):
        fp.read_process("clod", exit_code=0)
    with pytest.raises(ValueError, match="'json'; known: text"):
        fp.read_process("aider", exit_code=0, format="json")


DAMAGE = {
    "deep": lambda: "[" * 200_000,
    "deep objects": lambda: '{"error":' * 200_000,
    "deep inside a message": lambda: json.dumps({"error": {"message": '{"a":' * 200_000}}),
    "one long line": lambda: "API Error: " + "quota " * 3_400_000,
    "many lines": lambda: '{"type":"x"}\n' * 1_600_000,
    "huge number": lambda: '{"error":{"code":' + "9" * 10_000 + "}}",
    "invalid UTF-8": lambda: b"\xff\xfe\x80" * 1000,
    "lone surrogate": lambda: "\ud800 invalid api key",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_and_huge_output_never_raises(damage):
    text = DAMAGE[damage]()
    for tool, format in EVERY_READER:
        assert kind(tool, 1, text, text, format=format)
    assert http(500, text)
    http(200, text)


@given(st.sampled_from(CAPTURES), st.data())
def test_cut_and_corrupted_recordings_never_raise(case, data):
    def damaged(text):
        raw = text.encode()
        start, end = sorted(data.draw(st.integers(0, len(raw))) for _ in range(2))
        return raw[:start] + data.draw(st.binary(max_size=4)) + raw[end:]

    stdout, stderr = damaged(case["stdout"]), damaged(case["stderr"])
    reader = find_reader(case["tool"], case["format"])
    assert kind(case["tool"], 1, stdout, stderr, format=case["format"]) or reader.has_closed(stdout)
    assert isinstance(reader.receipt(stdout, stderr).usage, fp.Usage)


MEMBERS = """type subtype result is_error error errors message code status data details part
    reason role stopReason errorMessage content rate_limit_info resetsAt api_error_status choices
    candidates response base_resp status_code headers retry_after resets_at
    delta promptFeedback item usage stats models session_id permission_denials stop_reason
    toolRequests total_cost_usd done""".split()
VALUES = "result error turn.failed message_end assistant step_finish rejected 429 ²²²".split()
odd_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(VALUES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(MEMBERS), inner),
    max_leaves=12,
)


@given(st.sampled_from(VALUES), st.dictionaries(st.sampled_from(MEMBERS), odd_json))
def test_members_of_odd_types_never_raise(type_, members):
    text = json.dumps({**members, "type": type_})
    for tool, format in EVERY_READER:
        reader = find_reader(tool, format)
        assert kind(tool, 1, text, text, format=format) or reader.has_closed(text)
        assert isinstance(reader.receipt(text, text).usage, fp.Usage)
        assert isinstance(reader.answer(text), str)
    assert http(429, text)
    http(200, text)
    http(200, f"data: {text}\n\n")
