"""The fake agent CLI."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import NOW, later

import failure_policy as fp
from failure_policy._readers.process import READERS
from failure_policy.testing import fake_cli, outputs

FORMATS = [(tool, format) for tool in READERS for format in READERS[tool]]
ANSWER = 'Error: 401 "is" right, café\nand {so} is 429'
WATCHED = {
    **{("gemini", format): "rate_limited" for format in READERS["gemini"]},
    **{(tool, "stream-json"): "rate_limited" for tool in ("claude", "codex", "pi", "copilot")},
    ("qwen", "stream-json"): "unknown_error",
}


@pytest.mark.parametrize(("tool", "format"), [*FORMATS, ("codex", "json")])
def test_every_format_plays_an_answer_and_each_error(tmp_path, tool, format):
    script = ["ok", "revoked", "quota", "overloaded"]
    fake = fake_cli(tmp_path, tool, script, format=format, answer=ANSWER)
    ok, *others = (fp.run_process([fake], tool=tool, format=format) for _ in script)
    assert (ok.failure, ok.answer.strip()) == (None, ANSWER)
    kinds = [run.failure.kind for run in others]
    assert kinds == ["not_authenticated", "quota_exhausted", "overloaded"]


@pytest.mark.parametrize(("tool", "format"), FORMATS)
def test_retrying_shows_its_cause_wherever_the_real_tool_does(tool, format):
    printed = outputs.retrying(tool, format)
    watch = fp.Watch(tool, format=format, now=NOW)
    watch.feed(NOW, printed.stdout.encode(), printed.stderr.encode())
    failure = watch.feed(later(61), printed.again.encode())
    assert printed.exit_code is None
    assert (failure and failure.kind) == WATCHED.get((tool, format))


def test_a_notice_that_states_no_delay_is_repeated(tmp_path):
    argv = [fake_cli(tmp_path, "codex", ["retrying"]), "exec", "--json"]
    run = fp.run_process(argv, timeout=60, policy=fp.REVIEW.extend(patience=0.1))
    assert run.failure.kind == "rate_limited"
    assert run.duration < 60


@pytest.mark.parametrize(
    ("tool", "flags", "cost"),
    [
        ("claude", "-p --output-format json", 0.5),
        ("claude", "-p --output-format=stream-json", 0.5),
        ("codex", "exec --json", None),
        ("gemini", "-o json", None),
        ("gemini", "-o stream-json", None),
        ("opencode", "run --format json", 0.5),
        ("pi", "--mode json", 0.5),
        ("qwen", "-o stream-json", None),
    ],
)
def test_it_follows_its_flags_and_says_what_each_run_used(tmp_path, tool, flags, cost):
    fake = fake_cli(tmp_path, tool, ["ok", "quota"], usage=fp.Usage(7, 3, 0.5))
    ok, failed = (fp.run_process([fake, *flags.split()]) for _ in range(2))
    assert ok.answer == "approve"
    assert ok.usage == fp.Usage(7, 3, cost)
    assert ok.session_id == "fake-session-0"
    assert failed.failure.kind == "quota_exhausted"
    assert failed.session_id == "fake-session-1"


def test_codex_states_its_session_in_text_mode_too(tmp_path):
    fake = fake_cli(tmp_path, "codex", ["ok", "quota"])
    ok, failed = (fp.run_process([fake, "exec"]) for _ in range(2))
    assert ok.session_id == "fake-session-0"
    assert failed.session_id == "fake-session-1"


def test_it_plays_denied_tools(tmp_path):
    fake = fake_cli(tmp_path, "claude", ["ok"], denied_tools=["Bash"])
    assert fp.run_process([fake, "-p", "--output-format", "json"]).denied_tools == ("Bash",)


def test_each_success_takes_the_next_answer(tmp_path):
    fake = fake_cli(tmp_path, "claude", ["ok", "quota", "ok"], answer=["a", "b", "c"])
    answers = [fp.run_process([fake, "-p"]).answer.strip() for _ in range(5)]
    assert answers == ["a", "", "b", "c", "c"]


def test_it_keeps_its_input(tmp_path):
    fp.run_process([fake_cli(tmp_path, "claude", ["ok"]), "-p"], input="é" * 100_000)
    assert (tmp_path / "claude.fake" / "stdin" / "0").read_bytes().decode() == "é" * 100_000


def test_a_stdin_that_stays_open_and_silent_does_not_hold_it_up(tmp_path):
    with subprocess.Popen([fake_cli(tmp_path, "claude", ["ok"])], stdin=subprocess.PIPE) as fake:
        assert fake.wait(30) == 0


def test_retrying_is_given_up_and_a_hang_times_out(tmp_path):
    how = {"tool": "claude", "format": "stream-json"}
    fake = fake_cli(tmp_path, "claude", ["retrying", "hang"], format="stream-json")
    assert fp.run_process([fake], timeout=60, **how).failure.kind == "rate_limited"
    assert fp.run_process([fake], timeout=0.3, **how).failure.kind == "timed_out"


def test_overlapping_runs_each_take_one_entry_and_the_last_repeats(tmp_path):
    fake = fake_cli(tmp_path, "claude", ["ok"] * 5 + ["revoked"])
    with ThreadPoolExecutor(12) as pool:
        runs = list(pool.map(lambda _: fp.run_process([fake], tool="claude"), range(12)))
    assert sorted(run.exit_code for run in runs) == [0] * 5 + [1] * 7


def test_it_is_found_by_name_and_records_its_arguments(tmp_path):
    folder = tmp_path / "it's a földer"
    fake_cli(folder, "kiro", ["ok"])
    assert fp.run_process(["kiro-cli", "-p", "a b"], env={**os.environ, "PATH": str(folder)}).answer
    assert json.loads((folder / "kiro.fake" / "calls" / "0").read_text()) == ["-p", "a b"]


def test_making_it_again_starts_afresh(tmp_path):
    for _ in range(2):
        fake = fake_cli(tmp_path, "claude", ["ok", "revoked"])
        assert subprocess.run([fake], capture_output=True).returncode == 0


@pytest.mark.skipif(os.name != "posix", reason="the name differs")
def test_a_real_program_is_never_replaced(tmp_path):
    (tmp_path / "claude").write_text("real")
    with pytest.raises(FileExistsError, match="not a fake"):
        fake_cli(tmp_path, "claude", ["ok"])
    assert (tmp_path / "claude").read_text() == "real"


@pytest.mark.parametrize(
    ("tool", "script", "complaint"),
    [("clod", ["ok"], "unknown tool"), ("pi", ["okay"], "revoked"), ("pi", [], "empty")],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, tool, script, complaint):
    with pytest.raises(ValueError, match=complaint):
        fake_cli(tmp_path, tool, script)
    assert not list(tmp_path.iterdir())
