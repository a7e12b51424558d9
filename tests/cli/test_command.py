"""What every command shares, and `run`."""

import os
import shlex
import signal
import subprocess
import sys

import pytest
from support import LIMIT, ROOT, command, printing

import failure_policy as fp

LOG = ROOT / "examples" / "attempts.jsonl"
VERBS = """classify run replay begin step record require consume judge gate outbox finish remove
    status reset"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


@pytest.mark.parametrize("verb", VERBS.split())
def test_every_command_has_help_with_an_example_that_parses(cli, verb, monkeypatch, tmp_path):
    status, out, _ = cli(verb, "--help")
    example = out.partition("example:\n")[2].split(" -- ")[0].split(" && ")[0]
    arguments = shlex.split(example)[1:]
    assert (status, arguments[0]) == (0, verb)
    monkeypatch.chdir(tmp_path)
    assert "usage:" not in cli(*arguments)[2]  # which is how a parser refuses its arguments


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
    assert (status, "missing_capability" in err) == (4, True)


def test_each_attempt_gets_the_same_stdin(tmp_path):
    code = "import sys; print(len(sys.stdin.read()), file=open('seen', 'a')); sys.exit(1)"
    command("run", "--", sys.executable, "-c", code, stdin="x" * 300_000, cwd=tmp_path)
    assert (tmp_path / "seen").read_text().split() == ["300000"] * 2


def started(*arguments, **streams):
    return subprocess.Popen(
        [sys.executable, "-m", "failure_policy", *map(str, arguments)], **streams
    )


def test_a_stdin_that_never_closes_holds_nothing_up():
    with started("run", *printing(), stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0


@posix
@pytest.mark.parametrize("ending", ["timeout", "signal"])
def test_the_whole_process_group_is_ended(tmp_path, ending):
    # The grandchild ignores SIGTERM and holds the pipe open: reading ends only when it is dead.
    os.mkfifo(pipe := tmp_path / "pipe")
    script = f"(trap '' TERM; echo began; exec tail -f /dev/null) >'{pipe}' & wait"
    limit = ["--timeout=1"] if ending == "timeout" else []
    with started("run", *limit, "--", "sh", "-c", script, stderr=subprocess.PIPE) as process:
        held = os.open(pipe, os.O_RDWR)  # so that the pipe stays open between two attempts
        with pipe.open() as reader:
            assert reader.readline() == "began\n"
            if ending == "signal":
                process.terminate()
            process.communicate(timeout=60)
            os.close(held)
            assert (process.returncode, reader.read()) == ((4, "began\n") if limit else (143, ""))


@posix
def test_a_signal_that_arrives_as_the_command_starts_still_ends_it(cli, monkeypatch):
    popen, children = subprocess.Popen, []

    def interrupted(*arguments, **options):
        children.append(popen(*arguments, **options))
        signal.raise_signal(signal.SIGTERM)
        return children[0]

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    try:
        assert cli("run", "--", "tail", "-f", os.devnull)[0] == 143
        assert children[0].returncode == -signal.SIGTERM
    finally:
        children[0].kill()


@posix
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with started("classify", LOG, stdout=writer, stderr=subprocess.PIPE) as process:
        os.close(writer)
        assert process.communicate(timeout=60)[1] == b""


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
