"""classify, replay and run."""

import gzip
import json
import os
import shlex
import signal
import subprocess
import sys
import tracemalloc

import pytest
from support import LIMIT, ROOT, command, printing

import failure_policy as fp

LOG = ROOT / "examples" / "attempts.jsonl"
LINES = LOG.read_text(encoding="utf-8").splitlines()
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


def test_classify_one_attempt_from_stdin():
    done = command(
        "classify", "--tool=claude", "--exit-code=1", "--now=2026-08-13T12:00:00Z", stdin=LIMIT
    )
    for fact in (
        "quota_exhausted",
        "hit-your-limit",
        "2026-08-13T21:30:00Z",
        "Make one more attempt.",
    ):
        assert fact in done.stdout


def test_classify_one_attempt_from_files(cli, tmp_path):
    (tmp_path / "err").write_text("unknown flag: --x")
    arguments = ("classify", "--tool=command", "--exit-code=2", "--stderr", tmp_path / "err")
    assert json.loads(cli(*arguments, "--json", "--policy=guardian")[1])["action"] == "correct"
    assert "malformed_call" in cli(*arguments)[1]


def test_classify_a_log(cli, tmp_path):
    log = tmp_path / "log"
    log.write_text(LINES[0] + '\n{"id": "a\\nb", "tool": "http", "status": 402}\n')
    assert [
        json.loads(line)["kind"] for line in cli("classify", "--json", log)[1].splitlines()
    ] == ["ok", "quota_exhausted"]
    assert cli("classify", log)[1].splitlines()[1] == "a\\nb  quota_exhausted  status:402  -  retry"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace('Z"', '.0 +0000"').replace('"text"', '"Text"').encode(),
        lambda text: text.replace('"exit_code": 1', '"exit_code": 1.0').encode(),
    ],
)
@pytest.mark.parametrize("policy", ["review", "fleet"])
def test_replay(cli, tmp_path, saved, policy):
    (tmp_path / "log").write_bytes(saved("\n".join(LINES)))
    summary = json.loads(cli("replay", "--policy", policy, "--json", tmp_path / "log")[1])
    names = "rounds published withheld aborted failing_calls_skipped good_calls_deferred"
    assert [summary[name] for name in names.split()] == [3, 1, 1, 1, 1, 0]
    assert summary["failures"]["claude"]["quota_exhausted"] == 3


def test_an_empty_log_is_refused(cli, tmp_path):
    (tmp_path / "log").write_text("\n")
    assert cli("replay", tmp_path / "log") == (2, "", "failure-policy: the log holds no attempts\n")


def test_a_fleet_is_replayed_in_event_time(cli, tmp_path):
    deferred = LINES[0].replace("12:00:00", "12:00:50").replace("pr-1", "pr-0")
    (tmp_path / "log").write_text("\n".join([deferred, *LINES]), encoding="utf-8")
    out = cli("replay", "--policy=fleet", tmp_path / "log")[1]
    assert "Good calls deferred: 1 of 4" in out
    assert "claude    quota_exhausted    3" in out


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b"{", "not JSON"),
        (b"[1]", "not a JSON object"),
        (b"[" * 200_000, "cannot be read"),
        (b"\xff", "not UTF-8"),
        ({"now": "2026-08-13T12:00:00"}, "no time zone"),
        ({"now": "01/02/2026"}, "is not a time"),
        ({"tool": "clod"}, "unknown tool"),
        ({"usable": "no"}, '"usable" must be true or false'),
        ({"unit": None}, '"unit" is missing'),
        ({"seconds": -1}, '"seconds" must be from 0'),
    ],
    ids=range(10),
)
def test_a_bad_line_is_named_by_number_and_cause(cli, tmp_path, line, complaint):
    bad = line if isinstance(line, bytes) else json.dumps({**json.loads(LINES[0]), **line}).encode()
    (tmp_path / "log").write_bytes(LINES[0].encode() + b"\n\n" + bad)
    status, out, err = cli("replay", tmp_path / "log")
    assert (status, out, err.startswith("failure-policy: line 3: "), complaint in err) == (
        2,
        "",
        True,
        True,
    )


@pytest.mark.parametrize("policy", ["review", "fleet"])
def test_replay_streams(cli, tmp_path, policy):
    def peak(rounds):
        lines = (LINES[0].replace("pr-1", str(n)) for n in range(rounds))
        (tmp_path / "log").write_text(
            "\n".join(line.replace('"seconds": 4', '"seconds": 0') for line in lines)
        )
        tracemalloc.start()
        assert cli("replay", "--policy", policy, tmp_path / "log")[0] == 0
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4000) < peak(400) + 300_000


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
