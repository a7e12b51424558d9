"""What every command shares, and `run`."""

import shlex

import pytest
from support import LIMIT, printing

import failure_policy as fp
from failure_policy._cli.table import VERBS


@pytest.mark.parametrize("verb", VERBS)
def test_every_command_has_help_with_an_example_that_parses(cli, verb, monkeypatch, tmp_path):
    status, out, _ = cli(verb, "--help")
    example = out.partition("example:\n")[2].split(" -- ")[0].split(" && ")[0]
    arguments = shlex.split(example)[1:]
    assert (status, arguments[0]) == (0, verb)
    monkeypatch.chdir(tmp_path)
    assert "usage:" not in cli(*arguments)[2]  # which is how a parser refuses its arguments


def test_the_help_lists_the_five_verbs_first_and_fits_a_terminal(cli):
    lines = cli("--help")[1].splitlines()
    listed = [line.split()[0] for line in lines if line.startswith("  ")]
    assert listed[:5] == ["begin", "step", "run-item", "verdict", "finish"]
    assert max(map(len, lines)) <= 80


def test_version(cli):
    assert cli("--version")[:2] == (0, f"failure-policy {fp.__version__}\n")


@pytest.mark.parametrize(
    ("policy", "text", "exit_code", "calls", "status", "cause"),
    [
        ("review", LIMIT, 1, 2, 3, "subscription window"),
        ("guardian", LIMIT, 1, 1, 3, "subscription window"),
        ("review", LIMIT, 0, 1, 0, ""),
        ("review", "Prompt is too long", 1, 1, 4, "request_too_large"),
        ("guardian", "error: unknown option '--x'", 1, 1, 4, "Correct the call"),
        ("guardian", "", 124, 2, 4, "timed_out"),
    ],
)
def test_run(cli, tmp_path, policy, text, exit_code, calls, status, cause):
    stand_in = printing(text, exit_code, calls=tmp_path / "calls")
    ended, out, err = cli("run", "--policy", policy, "--tool=claude", *stand_in)
    assert (ended, out, len((tmp_path / "calls").read_text())) == (status, text, calls)
    assert cause in err.splitlines()[-1] if cause else not err


def test_run_ends_with_the_cause_on_a_line_of_its_own(cli):
    err = cli("run", *printing("no space left", 1, stream="stderr"))[2]
    assert err.startswith("no space left\nfailure-policy: blocked: resource_exhausted")


def test_a_plain_command_that_exits_75_is_pending(cli, tmp_path):
    assert cli("run", *printing("", 75, calls=tmp_path / "calls"))[0] == 75
    assert (tmp_path / "calls").read_text() == "x"


def test_a_missing_program_is_a_missing_capability_and_no_shell_reads_the_arguments(cli):
    status, _, err = cli("run", "--", "echo hi; true")
    assert (status, "missing_capability" in err, "echo hi; true" in err) == (4, True, True)


@pytest.mark.parametrize(
    "mistake",
    [
        "",
        "classify",
        "classify --tool=clod --exit-code=1 --stdout=x",
        "classify no-such-file",
        "classify --zone=Mars/Olympus",
        "replay --policy=strict log",
        "replay log -- true",
        "run",
        "run --",
        "run --timeout=nan -- true",
        "run --policy=fleet -- true",
        "status",
        "status --store=state.db",
        "status --store=memory://",
        "gate b --store=sqlite:///x",
        "gate b --store=sqlite:///x --cycle=1 --lease=soon",
        "begin b --store=sqlite:///x --cycle=1 --rule=earliest_valid --item a b",
        "begin b --store=sqlite:///x --cycle=1 --item a=1 b",
    ],
)
def test_a_mistake_is_a_message_and_exit_two(cli, mistake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*mistake.split())
    assert (status, out, "failure-policy" in err) == (2, "", True)
