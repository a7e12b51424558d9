"""run_process: what it gives a command, and what it says about the run."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from processes import FOREVER, posix
from support import REVOKED

import failure_policy as fp
from failure_policy._running import group, programs

pytestmark = posix


def sh(script, *arguments, **options):
    return fp.run_process(["sh", "-c", script, *arguments], **{"timeout": 60, **options})


def notice(delay_ms):
    event = {"type": "system", "subtype": "api_retry", "error_status": 429}
    return json.dumps({**event, "retry_delay_ms": delay_ms})


def test_a_success_has_its_output_and_no_text_in_its_repr():
    run = sh("echo secret; echo whisper >&2")
    assert (run.failure, run.answer, run.exit_code) == (None, "secret\n", 0)
    assert (run.stdout, run.stderr, run.duration > 0) == (b"secret\n", b"whisper\n", True)
    assert "secret" not in repr(run) and "whisper" not in repr(run)


def test_a_failure_has_no_answer():
    run = sh('echo "$0"; exit 1', REVOKED, tool="claude")
    assert (run.failure.kind, run.answer, run.exit_code) == ("not_authenticated", "", 1)


def test_the_environment_folder_and_input_reach_the_command(tmp_path):
    (program := tmp_path / "show").write_text('#!/bin/sh\necho "$X $HOME"; pwd -P; cat')
    program.chmod(0o755)
    env = {"X": "x", "PATH": os.defpath}
    run = fp.run_process(["./show"], env=env, cwd=tmp_path, input="é")
    assert run.answer == f"x \n{tmp_path.resolve()}\né"


def test_an_items_own_code_sees_no_key_unless_it_is_given_one(monkeypatch):
    monkeypatch.setenv("WALLET", "k")
    assert sh('[ "$WALLET" ]').exit_code == 0
    assert sh('[ "$WALLET" ]', trusted=False).exit_code == 1
    assert sh('[ "$PATH" = "$0" ]', os.environ["PATH"], trusted=False).exit_code == 0
    assert sh('[ "$WALLET" ]', trusted=False, env=os.environ).exit_code == 0


def test_a_result_says_how_it_was_read():
    assert sh("true").tool == "command"
    assert sh("true", tool="claude").tool == "claude"
    assert sh("true").trusted
    assert not sh("true", trusted=False).trusted


def test_the_policy_and_zone_are_used():
    policy = fp.REVIEW.extend(rules=[fp.Rule("ours", "overloaded", "all the elves are busy")])
    assert sh("echo all the elves are busy >&2; exit 1", policy=policy).failure.rule == "ours"
    limit = "You've hit your session limit · resets 9pm"
    tokyo = ZoneInfo("Asia/Tokyo")
    failure = sh('echo "$0"; exit 1', limit, tool="claude", zone=tokyo).failure
    assert failure.resets_at.astimezone(tokyo).hour == 21


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param("tee /dev/stderr | wc -c", "3000000", id="copies it"),
        pytest.param("echo done", "done", id="never reads it"),
        pytest.param("exec <&-; echo done", "done", id="closes it"),
        pytest.param("head -c 1", "x", id="reads a little"),
    ],
)
def test_much_input_never_blocks(script, expected):
    run = sh(script, input=b"x" * 3_000_000)
    assert (run.failure, run.answer.strip()) == (None, expected)


@pytest.mark.parametrize("timeout", [0.2, timedelta(seconds=0.2)])
@pytest.mark.parametrize("script", [FOREVER, f"exec >&- 2>&-; {FOREVER} >/dev/null", "yes"])
def test_a_timeout_ends_any_command(script, timeout):
    run = sh(script, timeout=timeout, input="x" * 200_000, trusted=False)
    assert (run.failure.kind, run.exit_code) == ("timed_out", None)


def test_a_command_that_exits_0_when_it_is_ended_has_still_timed_out():
    run = sh(f"trap 'echo bye; exit 0' TERM; {FOREVER} & wait", timeout=0.5)
    assert (run.failure.kind, run.exit_code, run.stdout) == ("timed_out", None, b"bye\n")


@pytest.mark.parametrize(
    ("delay_ms", "timeout", "trusted", "kind"),
    [
        pytest.param(3_600_000, 60, True, "rate_limited", id="given up"),
        pytest.param(500, 0.5, True, "rate_limited", id="timed out while stalled"),
        pytest.param(3_600_000, 0.5, False, "timed_out", id="untrusted"),
    ],
)
def test_a_stalled_run_ends_with_its_cause(delay_ms, timeout, trusted, kind):
    how = {"tool": "claude", "format": "stream-json", "timeout": timeout, "trusted": trusted}
    run = sh(f'echo "$0"; {FOREVER}', notice(delay_ms), **how)
    assert (run.failure.kind, run.failure.refused, run.exit_code) == (kind, False, None)
    assert run.duration < 60


ANSWERED = {"type": "result", "result": "fine", "session_id": "s", "total_cost_usd": 0.5}


@pytest.mark.parametrize(
    ("then", "limits", "exit_code"),
    [
        ("exit 1", {}, 1),
        (FOREVER, {"timeout": 0.5}, None),
        (f"trap 'echo bye' TERM; {FOREVER}", {"policy": fp.REVIEW.extend(patience=0.2)}, None),
    ],
    ids=["exits 1", "lingers until the timeout", "lingers until the patience"],
)
def test_an_answer_that_was_paid_for_is_kept(then, limits, exit_code):
    how = {"tool": "claude", "format": "stream-json", **limits}
    run = sh(f'echo "$0"; {then}', json.dumps(ANSWERED), **how)
    assert run.failure is None
    assert run.answer == "fine"
    assert run.exit_code == exit_code
    assert run.duration < 60


def test_a_failure_says_what_it_cost():
    closing = json.dumps({**ANSWERED, "subtype": "error_max_turns"})
    run = sh('echo "$0"; exit 1', closing, tool="claude", format="json")
    assert run.failure.kind == "run_limit_reached"
    assert run.usage == fp.Usage(cost_usd=0.5)
    assert run.session_id == "s"


def test_an_answer_that_comes_only_once_it_is_ended_is_none():
    script = f"""trap 'echo "$0"; exit 0' TERM; {FOREVER} & wait"""
    run = sh(script, json.dumps(ANSWERED), tool="claude", format="json", timeout=0.5)
    assert run.failure.kind == "timed_out"
    assert run.usage.cost_usd == 0.5


def test_output_is_seen_while_the_command_runs(tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    seen = []

    def on_output(stream, chunk):
        seen.append((stream, chunk))
        if stream == "stdout":
            gate.write_text("go\n")

    assert sh('echo one; cat "$0" >&2', gate, on_output=on_output).failure is None
    assert seen == [("stdout", b"one\n"), ("stderr", b"go\n")]


def test_untrusted_output_is_shown_but_neither_read_nor_held():
    sizes = []
    fp.run_process(["true"])  # so that imports are not counted
    tracemalloc.start()
    run = sh(
        'head -c 20000000 /dev/zero; echo "$0" >&2; exit 1',
        REVOKED,
        trusted=False,
        on_output=lambda _, chunk: sizes.append(len(chunk)),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (run.failure.kind, run.stdout, run.stderr) == ("unknown_error", b"", b"")
    assert (sum(sizes), peak < 2_000_000) == (20_000_001 + len(REVOKED), True)


def test_reopening_stdout_loses_nothing():
    assert sh("echo one; echo two >/dev/stdout; echo three").answer == "one\ntwo\nthree\n"


def test_a_filter_that_outlives_the_command_is_heard_out():
    # `sort` prints nothing until the shell has exited.
    assert fp.run_process(["bash", "-c", "exec > >(sort); echo b; echo a"]).answer == "a\nb\n"


def test_pipes_read_through_sockets_as_on_windows_give_the_same_output(monkeypatch):
    monkeypatch.setattr(group, "_WINDOWS", True)
    run = sh("tee /dev/stderr", input=b"x" * 1_000_000)
    assert run.stdout == run.stderr == b"x" * 1_000_000


def test_a_windows_shim_is_found_and_given_no_text_that_cmd_would_run(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_WINDOWS", True)
    (shim := tmp_path / "claude.cmd").write_text('#!/bin/sh\necho "$0"')
    shim.chmod(0o755)
    env = {"PATH": str(tmp_path)}
    assert fp.run_process(["claude.cmd", "-p", "a b"], env=env).answer == f"{shim}\n"
    with pytest.raises(ValueError, match="as input"):
        fp.run_process(["claude.cmd", "-p", 'a" & del x'], env=env)


@pytest.mark.parametrize("fault", ["absent", "not executable", "no interpreter", "not a program"])
def test_a_program_that_cannot_start_is_named(tmp_path, fault):
    program = tmp_path / "sandbox"
    if fault != "absent":
        program.write_text("#!/no/such/shell\n" if fault == "no interpreter" else "\0")
        program.chmod(0o644 if fault == "not executable" else 0o755)
    run = fp.run_process([program])
    failure = run.failure
    assert (failure.kind, failure.missing) == ("missing_capability", str(program))
    assert (failure.refused, run.exit_code, str(program) in failure.detail) == (True, None, True)


def test_other_reasons_for_not_starting_are_not_a_missing_program(tmp_path, monkeypatch):
    def cause(*arguments, **options):
        failure = fp.run_process(["true", *arguments], **options).failure
        assert (failure.refused, failure.missing) == (True, "")
        return failure.kind

    def no_more_processes(*_, **__):
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    assert cause(cwd=tmp_path / "gone") == "malformed_call"
    assert cause("a\0b") == "malformed_call"
    assert cause("\ud800") == "malformed_call"
    assert cause("x" * 3_000_000) == "request_too_large"
    monkeypatch.setattr(subprocess, "Popen", no_more_processes)
    assert cause() == "resource_exhausted"


def test_a_thread_that_cannot_start_is_exhaustion_too(monkeypatch):
    def no_more_threads(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", no_more_threads)
    assert fp.run_process(["true"]).failure.kind == "resource_exhausted"


@pytest.mark.parametrize(
    "argv",
    [
        ["cat", "no/such.json"],
        ["cat", "a b (1).txt"],
        ["cat", "here/inside"],
        ["ls", "gone"],
        ["head", "gone"],
        ["cp", "gone", "copy"],
        ["tar", "xf", "gone.tar"],
        ["dd", "if=gone"],
        ["awk", "-f", "gone"],
        ["bash", "gone.sh"],
        [sys.executable, "gone.py"],
        [sys.executable, "-c", "import sys; open(sys.argv[1][8:])", "--input=gone.csv"],
    ],
    ids=range(12),
)
def test_a_wrong_path_among_the_arguments_is_the_callers_mistake(tmp_path, argv):
    (tmp_path / "here").touch()
    failure = fp.run_process(argv, cwd=tmp_path).failure
    assert (failure.kind, failure.refused) == ("malformed_call", False)


@pytest.mark.parametrize(
    ("said", "argument"),
    [
        ("cat: data.csv: No such file or directory", "other.csv"),
        ("cat: cache/data.csv: No such file or directory", "data.csv"),
        ("deploy: data.csv: No such file or directory", "deploy"),
        ("cat: here: No such file or directory", "here"),
    ],
)
def test_any_other_missing_file_is_not(tmp_path, said, argument):
    (tmp_path / "here").touch()
    failure = sh('echo "$0" >&2; exit 1', said, argument, cwd=tmp_path).failure
    assert failure.kind == "unknown_error"


@pytest.mark.parametrize(
    "said",
    [
        "Error: Cannot find module '{}'",
        "ERROR: file or directory not found: {}",
        "{}: error: Cannot read file: No such file or directory",
        "Error: ENOENT: no such file or directory, lstat '{}'",
        "No such file or directory @ rb_sysopen - {} (Errno::ENOENT)",
    ],
)
def test_other_programs_say_so_in_other_words(said):
    failure = sh('echo "$0" >&2; exit 1', said.format("gone.x"), "gone.x").failure
    assert failure.kind == "malformed_call"


def test_a_program_that_a_wrapper_cannot_find_is_no_wrong_path():
    assert fp.run_process(["env", "no-such-sandbox"]).failure.kind == "missing_capability"


def test_untrusted_code_cannot_blame_the_caller():
    assert fp.run_process(["cat", "no/such"], trusted=False).failure.kind == "unknown_error"


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"argv": "touch ran"}, "a list"),
        ({"argv": []}, "a list"),
        ({"tool": "clod"}, "unknown tool"),
        ({"format": "json"}, "format"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": float("nan")}, "above 0"),
        ({"argv": ["touch", "ran", "--json"], "tool": "codex", "format": "text"}, "flags"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, mistake, complaint):
    with pytest.raises(ValueError, match=complaint):
        fp.run_process(**{"argv": ["touch", "ran"], "cwd": tmp_path, **mistake})
    assert not list(tmp_path.iterdir())


def test_a_process_that_would_lose_exit_codes_is_refused():
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with pytest.raises(fp.Misuse, match="SIGCHLD"):
            fp.run_process(["false"])
    finally:
        signal.signal(signal.SIGCHLD, previous)


def test_importing_the_package_loads_neither_asyncio_nor_subprocess():
    code = """import sys, attrs
earlier = set(sys.modules)  # on Python 3.10, attrs itself loads subprocess
import failure_policy as fp
fp.classify, fp.Watch
print(*set(sys.modules) - earlier)"""
    loaded = fp.run_process([sys.executable, "-I", "-c", code]).answer.split()
    assert "failure_policy" in loaded
    assert not {"asyncio", "subprocess"} & set(loaded)
