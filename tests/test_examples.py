import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from support import ROOT, installed_environment

import failure_policy as fp
from failure_policy.testing import fake_cli

EXAMPLES = ROOT / "examples"


def example(name, *arguments):
    return subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True
    )


def test_a_revoked_token_costs_three_calls_posts_nothing_and_names_the_cause():
    done = example("review_round.py", "primary")
    assert (done.returncode, done.stdout.count("  call "), done.stdout.count("  post ")) == (
        3,
        3,
        0,
    )
    assert "authentication" in done.stdout.splitlines()[-1]


def test_with_a_second_provider_the_round_finishes_there():
    done = example("review_round.py", "primary", "backup")
    assert (
        done.returncode,
        done.stdout.count("backup   judged"),
        done.stdout.count("  post "),
    ) == (0, 9, 10)


def test_the_guardian_reports_once_and_then_judges_every_bounty():
    out = example("guardian_cycle.py").stdout
    assert re.findall(r"exit (\d)", out) == list("33300")
    assert out.count("Report: ") == 1
    assert re.findall(r"Verdict on .*: (.*)", out) == ["sub-b", "no valid item", "sub-b"]


def test_a_pending_transaction_is_taken_to_its_end_with_no_report():
    out = example("payment.py").stdout
    assert re.findall(r"exit (\d+)", out) == ["75"] * 4 + ["0"] * 2
    assert (out.count(" sent"), "Report" in out) == (2, False)


def test_a_store_of_ones_own():
    assert re.findall(r"granted=(\w+)", example("own_store.py").stdout) == ["True", "True", "False"]


@pytest.mark.skipif(not shutil.which("bash") or os.name != "posix", reason="needs bash")
def test_the_shell_and_python_guardians_decide_alike(tmp_path, capsys):
    one_cycle = runpy.run_path(str(EXAMPLES / "guardian_cycle.py"))["one_cycle"]
    shell, python = folders = tmp_path / "shell", tmp_path / "python"
    for folder in folders:
        fake_cli(folder, "claude", ["revoked", "ok", "revoked", "ok"])
    for name in range(3):
        script = ["bash", EXAMPLES / "guardian_cycle.sh", shell, str(name)]
        done = subprocess.run(script, capture_output=True, text=True, env=installed_environment())
        result = one_cycle(python, str(name))
        said = f"{capsys.readouterr().out}  exit {result.exit_status}, {result.last_line}\n"
        assert (done.returncode, done.stderr) == (result.exit_status, "")
        assert re.sub("Since: .*", "", done.stdout) == re.sub("Since: .*", "", said)
    charged = [
        fp.open_store(f"sqlite:///{folder}/state.db").keys("allowance/") for folder in folders
    ]
    assert (result.exit_status, charged[0], len(charged[0])) == (0, charged[1], 4)


def test_the_whole_bot_fits_fifty_lines_and_pays_for_no_verdict_twice(tmp_path, cli):
    assert len((EXAMPLES / "review_bot.py").read_text().splitlines()) <= 50
    first, second = (example("review_bot.py", tmp_path) for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0)
    assert first.stdout.startswith("**Round published: failed**")
    assert re.findall(r"\| (passed|failed|unjudged) ", second.stdout) == [
        *["passed", "passed", "failed"],
        *["unjudged"] * 2,
    ]
    assert cli("replay", tmp_path / "attempts.jsonl")[1].startswith("1 rounds: 1 published")
