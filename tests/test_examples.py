import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from support import RELEASES, ROOT, installed_environment, released

import failure_policy as fp
from failure_policy.testing import fake_cli

EXAMPLES = ROOT / "examples"
needs_bash = pytest.mark.skipif(not shutil.which("bash") or os.name != "posix", reason="needs bash")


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


@needs_bash
def test_a_runtime_of_ones_own_reports_once_and_then_judges():
    assert example("own_runtime.py").stdout.splitlines() == [
        "cycle 1",
        "  report provider/model/not_authenticated#1, for bounty-1 bounty-2",
        "cycle 2",
        "cycle 3",
        "  bounty-1: passed sub-b",
        "  bounty-2: passed sub-a",
    ]


@needs_bash
def test_the_commands_of_the_skill_pay_the_right_winner_once(tmp_path):
    programs = {
        "list": "echo bounty-7",
        "deliver-key": "true",
        "fetch": 'mkdir -p "work/$1"',
        "sandbox": '"$@"',
        "test": 'test "$1" = sub-2',
        "was-paid": "test -e paid || exit 10",
        "pay": 'echo "$FAILURE_POLICY_WINNERS" >>paid',
        "tell-operator": "cat >>told",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    commands = "".join(re.findall(r"(?s)```sh\n(.*?)```", (EXAMPLES / "SKILL.md").read_text()))
    subprocess.run(
        ["bash", "-ec", commands * 2], cwd=tmp_path, env=installed_environment(), check=True
    )
    assert ((tmp_path / "paid").read_text(), (tmp_path / "told").exists()) == ("sub-2\n", False)


@needs_bash
@pytest.mark.parametrize("format", RELEASES)
def test_the_guardians_of_earlier_releases_run_unchanged(tmp_path, format):
    old, verdicts = released(format, "examples", tmp_path), ["sub-b", "no valid item", "sub-b"]
    out = example(old / "guardian_cycle.py").stdout
    assert re.findall(r"exit (\d)", out) == list("33300")
    assert re.findall(r"Verdict on .*: (.*)", out) == verdicts
    fake_cli(tmp_path, "claude", ["ok"])
    (tmp_path / "token").write_text("100")
    script = ["bash", old / "guardian_cycle.sh", tmp_path, "1"]
    done = subprocess.run(script, capture_output=True, text=True, env=installed_environment())
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"Verdict on .*: (.*)", done.stdout)[:2] == verdicts[:2]


@pytest.mark.parametrize("format", RELEASES)
def test_the_other_examples_of_earlier_releases_run_unchanged(tmp_path, format):
    old = released(format, "examples", tmp_path)
    assert example(old / "review_round.py", "primary").returncode == 3
    assert example(old / "review_round.py", "primary", "backup").returncode == 0
    assert re.findall(r"granted=(\w+)", example(old / "own_store.py").stdout)[-1] == "False"
    if format == 2:
        assert example(old / "review_bot.py", tmp_path).returncode == 0
        assert re.findall(r"exit (\d+)", example(old / "payment.py").stdout)[-3:] == [
            "75",
            "0",
            "0",
        ]


def test_a_store_of_ones_own():
    assert re.findall(r"granted=(\w+)", example("own_store.py").stdout) == ["True", "True", "False"]


@needs_bash
def test_the_shell_and_python_guardians_decide_alike(tmp_path, capsys):
    one_cycle = runpy.run_path(str(EXAMPLES / "guardian_cycle.py"))["one_cycle"]
    shell, python = folders = tmp_path / "shell", tmp_path / "python"
    for folder in folders:
        fake_cli(folder, "claude", ["revoked", "ok", "revoked", "ok"])
    for name in range(3):
        script = ["bash", EXAMPLES / "guardian_cycle.sh", shell, str(name)]
        done = subprocess.run(script, capture_output=True, text=True, env=installed_environment())
        result = one_cycle(python, str(name))
        assert (done.returncode, done.stderr) == (result.exit_status, "")
    said, pattern = capsys.readouterr().out, r"(?:Verdict on|Report:) .*"
    written = (shell / "verdicts").read_text() + (shell / "reports").read_text()
    assert sorted(re.findall(pattern, written)) == sorted(re.findall(pattern, said))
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
