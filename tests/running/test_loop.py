"""A round, the `run` command and a Guardian's step share one attempt loop."""

import json
import sys
from types import SimpleNamespace

import pytest
from support import LIMIT, REVOKED, Script, http, printing, read

import failure_policy as fp

OUTPUT = {
    "ok": (0, "approve"),
    "revoked": (1, REVOKED),
    "spent": (1, LIMIT),
    "busy": (1, "API Error: 529 Overloaded"),
    "long": (1, "Prompt is too long"),
    "silent": (1, ""),
    "flag": (1, "error: unknown option '--x'"),
}
PLAY = """
import json, pathlib, sys
calls = pathlib.Path(sys.argv[1])
made = len(calls.read_text())
calls.write_text("x" * (made + 1))
code, text = json.loads(sys.argv[2])[made]
sys.stdout.buffer.write(text.encode())
sys.exit(code)
"""


@pytest.mark.parametrize(
    ("script", "under_review", "under_guardian"),
    [
        ("ok", 1, 1),
        ("busy ok", 2, 2),
        ("silent silent ok", 2, 2),
        ("revoked ok", 2, 1),
        ("revoked spent ok", 2, 1),
        ("busy revoked ok", 2, 2),
        ("long ok", 1, 1),
        ("flag ok", 1, 1),
    ],
)
@pytest.mark.parametrize("name", ["review", "guardian"])
def test_one_script_gets_the_same_attempts_from_each(
    cli, store, tmp_path, name, script, under_review, under_guardian
):
    policy, outputs = getattr(fp, name.upper()), [OUTPUT[word] for word in script.split()]
    results = [read("claude", *output) or fp.Passed() for output in outputs]
    in_round, in_step, calls = Script(*results), Script(*results), tmp_path / "calls"
    calls.touch()

    result = fp.Round(["x"], ["p"], policy=policy).run(in_round)
    subject = fp.Cycle(store, "1", policy=policy).begin("b", items=["x"])
    answer = subject.step("s", in_step, item="x", provider="p")
    play = [sys.executable, "-c", PLAY, calls, json.dumps(outputs)]
    status, _, _ = cli("run", "--policy", name, "--tool=claude", "--", *play)

    expected = under_review if name == "review" else under_guardian
    assert [in_round.calls, in_step.calls, len(calls.read_text())] == [expected] * 3
    assert (status, bool(answer)) == (result.exit_status, result.exit_status == 0)


def test_run_starts_an_items_own_code_once(cli, tmp_path):
    assert cli("run", "--untrusted", *printing("", 1, calls=tmp_path / "calls"))[0] == 4
    assert (tmp_path / "calls").read_text() == "x"


def test_a_bug_is_named_with_its_location_in_a_round_and_in_a_step(store):
    def buggy(*_):
        return {}["cost"]

    in_round = fp.Round(["x"], ["p"]).run(buggy).attempts[0].failure
    in_step = fp.Cycle(store, "1").begin("b").step("s", buggy).failure
    assert in_round.detail == in_step.detail
    assert in_step.detail == f"KeyError at test_loop.py:{buggy.__code__.co_firstlineno + 1}"


def test_a_response_that_asks_not_to_be_retried_is_not():
    call = Script(http(503, headers={"x-should-retry": "false"}))
    fp.Round(["x"], ["p"]).run(call)
    assert call.calls == 1


@pytest.mark.parametrize(("policy", "waits"), [("review", 1), ("guardian", 0)])
def test_run_waits_a_stated_delay_by_the_same_rule(cli, monkeypatch, policy, waits):
    slept = []
    monkeypatch.setattr("failure_policy._cli.run.time", SimpleNamespace(sleep=slept.append))
    busy = printing("Error: 503 Service Unavailable. Retry in 30 seconds", 1, stream="stderr")
    assert cli("run", "--policy", policy, *busy)[0] == 4
    assert [20 < seconds <= 33 for seconds in slept] == [True] * waits
