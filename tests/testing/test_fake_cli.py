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
    *(("gemini", format) for format in READERS["gemini"]),
    *((tool, "stream-json") for tool in ("claude", "codex", "pi", "copilot")),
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
    stdout, stderr, exit_code = outputs.retrying(tool, format)
    watch = fp.Watch(tool, format=format, now=NOW)
    watch.feed(NOW, stdout.encode(), stderr.encode())
    failure = watch.feed(later(61))
    expected = "rate_limited" if (tool, format) in WATCHED else None
    assert (exit_code, failure and failure.kind) == (None, expected)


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
    assert fp.run_process(["kiro", "-p", "a b"], env={**os.environ, "PATH": str(folder)}).answer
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
