"""How the commands treat the process that they run, and their own standard streams."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tracemalloc

import pytest
from processes import FOREVER, Lifeline, posix
from support import REVOKED, ROOT, installed_environment

import failure_policy as fp
from failure_policy.testing import fake_cli

pytestmark = posix
LOG = shlex.quote(str(ROOT / "examples" / "attempts.jsonl"))
COMMAND = [sys.executable, "-m", "failure_policy"]
has_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def in_a_cycle(tmp_path, monkeypatch, cli, no_settings_from_outside):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAILURE_POLICY_STORE", "sqlite:///state.db")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "1")
    assert cli("begin", "b", "--item", "x")[0] == 0
    assert cli("consume", "b", "x", "--limit", 1)[0] == 0


def shell(line, **options):
    """The status, stdout and stderr of a shell line, in which `fp` is the command."""
    done = subprocess.run(
        ["sh", "-c", f'fp() {{ {shlex.join(COMMAND)} "$@"; }}; {line}'],
        **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options},
        stderr=subprocess.PIPE,
        env=installed_environment(),
        text=True,
        timeout=60,
    )
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("ending", ["timeout", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGINT"])
def test_the_whole_process_group_is_ended(tmp_path, ending):
    lifeline, number = Lifeline(tmp_path), getattr(signal, ending, None)
    limit = "--timeout=20" if number else "--timeout=0.5"
    process = subprocess.Popen(
        [*COMMAND, "run", limit, "--", *lifeline.script(FOREVER)],
        stdin=subprocess.DEVNULL,
        preexec_fn=number and (lambda: signal.signal(number, signal.SIG_DFL)),
    )
    try:
        lifeline.wait_for_start()
        if number:
            process.send_signal(number)
        assert process.wait(60) == (128 + number if number else 4)
    finally:
        process.kill()
        lifeline.assert_ended()


def test_a_signal_does_not_cost_the_output_so_far():
    script = f"head -c 300000 /dev/zero; kill $PPID; {FOREVER}"  # more than a pipe holds
    status, out, _ = shell(f"fp run --timeout=30 -- sh -c '{script}'")
    assert (status, len(out) > 100_000) == (143, True)


def test_a_signal_that_was_ignored_stays_ignored():
    assert shell("trap '' HUP; fp run -- sh -c 'kill -HUP $PPID; echo on'")[:2] == (0, "on\n")


def test_a_parent_that_ignores_sigchld_hides_no_failure():
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    argv = [*COMMAND, "run", "--", "false"]
    assert subprocess.run(argv, preexec_fn=ignore, stdin=subprocess.DEVNULL).returncode == 4


def test_a_cli_that_is_only_waiting_is_given_up(cli, tmp_path):
    fake = fake_cli(tmp_path, "claude", ["retrying"], format="stream-json")
    reading = ("--tool=claude", "--format=stream-json", "--timeout=30")
    assert json.loads(cli("step", "b", "s", *reading, "--", fake)[1])["kind"] == "rate_limited"


@pytest.mark.parametrize("command", [[], [""]])
@pytest.mark.parametrize("verb", ["run", "step b s", "require b gpu", "begin b"])
def test_an_empty_command_is_refused(cli, verb, command):
    status, out, err = cli(*verb.split(), "--", *command)
    assert (status, out, "empty" in err) == (2, "", True)


def test_a_verb_with_no_command_takes_names_after_two_dashes(cli):
    cycle = fp.Cycle(fp.open_store("sqlite:///state.db"), "1")
    cycle.work("-Xy3", lambda subject: subject.step("fetch", lambda: None))
    status, out, _ = cli("redo", "--", "-Xy3", "fetch")
    assert (status, json.loads(out)["decision"]) == (0, "redo")


def test_each_attempt_gets_the_same_stdin(tmp_path):
    shell("head -c 300000 /dev/zero | fp run -- sh -c 'wc -c >>seen; exit 1'")
    assert (tmp_path / "seen").read_text().split() == ["300000"] * 2


def test_a_stdin_that_never_closes_holds_nothing_up():
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"):
        assert shell("fp run -- true", stdin=reader)[0] == 0


def test_a_non_blocking_stdin_is_read_whole(tmp_path):
    lifeline, (reader, writer) = Lifeline(tmp_path), os.pipe()
    os.set_blocking(reader, False)
    argv = [*COMMAND, "run", "--timeout=30", "--", *lifeline.script("cat")]
    with subprocess.Popen(argv, stdin=reader, stdout=subprocess.PIPE) as process:
        with open(reader), open(writer, "w") as pipe:
            lifeline.wait_for_start()
            pipe.write("late")
        assert (process.communicate()[0], process.returncode) == (b"late", 0)
    lifeline.assert_ended()


def test_a_read_error_is_never_the_end_of_input(tmp_path):
    status, _, err = shell("fp run -- sh -c 'cat; touch acted' 0>write-only")
    assert (status, "could not read its input" in err) == (4, True)
    assert not (tmp_path / "acted").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v")
@pytest.mark.parametrize(
    "line",
    ["fp run -- sh -c 'cat >/dev/null; touch acted' </dev/zero", "fp step b s -- cat /dev/zero"],
)
def test_more_than_memory_holds_is_a_failure(tmp_path, line):
    status, out, err = shell(f"ulimit -v 300000; {line}")
    assert (status, "resource_exhausted" in out + err) == (4, True)
    assert not (tmp_path / "acted").exists()


@pytest.mark.parametrize(
    ("line", "status", "out"),
    [
        ("fp run -- cat <&-", 0, ""),
        ("fp run -- cat 0>/dev/null", 0, ""),  # as nohup leaves it
        ("fp classify --tool claude --exit-code 0 <&-", 2, ""),
        ("fp run -- echo hi >&-", 0, ""),
        ("fp run -- echo hi 2>&-", 0, "hi\n"),
        ("fp run -- false 2>&-", 4, ""),
        ("fp step b s -- true <&- >&- 2>&- && fp step b s -- false >/dev/null", 0, ""),
    ],
)
def test_a_closed_stream_changes_no_status(line, status, out):
    assert shell(line)[:2] == (status, out)


@has_dev_full
@pytest.mark.parametrize(
    ("line", "status", "out"),
    [
        ("fp run -- echo hi >/dev/full", 4, ""),
        ("fp --version >/dev/full", 4, ""),
        (f"fp classify {LOG} >/dev/full", 4, ""),
        (f"fp run --tool claude -- sh -c 'echo {REVOKED}; exit 1' >/dev/full 2>&1", 3, ""),
        ("fp run -- sh -c 'echo note >&2; echo hi' 2>/dev/full", 0, "hi\n"),
        ("PYTHONUNBUFFERED=1 fp step b s -- sh -c 'exit 75' >/dev/full", 75, ""),
        ("fp replay no-such-file 2>/dev/full", 2, ""),
    ],
)
def test_a_full_stdout_spoils_a_success_and_hides_no_failure(line, status, out):
    assert shell(line)[:2] == (status, out)


@pytest.mark.parametrize(
    ("line", "status"),
    [("fp run -- echo hi", 0), (f'yes "$(head -n 1 {LOG})" 2>&- | fp classify -', 141)],
)
def test_a_reader_that_leaves_is_met_quietly(line, status):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w"):
        assert shell(line, stdout=writer) == (status, None, "")


def test_untrusted_output_is_passed_on_whole_or_the_run_fails():
    assert shell("fp run --untrusted -- sh -c 'echo a; echo b >&2'") == (0, "a\n", "b\n")
    status, _, err = shell("ulimit -f 100; fp run --untrusted -- head -c 1000000 /dev/zero")
    assert (status, "resource_exhausted" in err) == (4, True)


@pytest.mark.parametrize(
    "verb", ["run", "step b s --item x", "step b s --item x --save-stdout=out"]
)
def test_untrusted_output_is_never_held(cli, verb, tmp_path, monkeypatch):
    with open(tmp_path / "printed", "w") as printed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", printed)
        tracemalloc.start()
        status = cli(*verb.split(), "--untrusted", "--", "head", "-c", 30_000_000, "/dev/zero")[0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (status, peak < 5_000_000) == (0, True)
    if verb != "step b s --item x":
        assert (tmp_path / ("printed" if verb == "run" else "out")).stat().st_size == 30_000_000


@pytest.mark.parametrize("trust", [[], ["--untrusted", "--item=x"]])
def test_both_streams_can_be_saved_in_one_file(cli, tmp_path, trust):
    (tmp_path / "log").write_text("old\n")
    saves = ("--save-stdout=log", "--save-stderr=log")
    cli("step", "b", "s", *trust, *saves, "--", "sh", "-c", "echo a; echo b >&2")
    assert sorted((tmp_path / "log").read_text().split()) == ["a", "b"]


def test_saving_to_our_own_stderr_erases_no_earlier_line(tmp_path):
    step = "fp step b s --save-stdout=/dev/stderr -- echo two"
    shell(f"{{ echo one >&2; {step}; echo three >&2; }} 2>log")
    assert (tmp_path / "log").read_text() == "one\ntwo\nthree\n"


def test_a_stray_argument_cannot_open_a_line(cli):
    status, _, err = cli("run", "x\n::error::forged", "--", "true")
    assert (status, "\n::" in err) == (2, False)


def test_saving_over_the_input_loses_none_of_it(cli, tmp_path):
    (tmp_path / "list").write_text("b\na\n")
    in_place = ("--stdin=list", "--save-stdout=list", "--", "sort")
    assert cli("step", "b", "s", "--untrusted", *in_place)[0] == 2
    assert cli("step", "b", "s", *in_place)[0] == 0
    assert (tmp_path / "list").read_text() == "a\nb\n"


def test_a_skipped_step_creates_and_empties_nothing(cli, tmp_path):
    cli("step", "b", "s", "--save-stdout=out", "--", "echo", "first")
    assert cli("step", "b", "s", "--save-stdout=out", "--save-stderr=new", "--", "true")[0] == 0
    assert ((tmp_path / "out").read_text(), (tmp_path / "new").exists()) == ("first\n", False)


@pytest.mark.parametrize(
    "path", ["--save-stdout=no/out", "--save-stderr=.", "--stdin=gone", "--stdin=."]
)
def test_a_bad_path_is_refused_before_anything_runs(cli, tmp_path, path):
    assert cli("step", "b", "s", path, "--", "touch", "ran")[0] == 2
    assert not (tmp_path / "ran").exists()


@has_dev_full
@pytest.mark.parametrize("trust", [[], ["--untrusted", "--item=x"]])
def test_output_that_could_not_be_saved_fails_the_step(cli, trust):
    status, out, _ = cli("step", "b", "s", *trust, "--save-stdout=/dev/full", "--", "echo")
    assert (status, json.loads(out)["kind"]) == (4, "resource_exhausted")
