"""However a run ends, its process group ends with it."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import pytest
from processes import FOREVER, Lifeline, posix

import failure_policy as fp
from failure_policy._running import group

pytestmark = posix
LONG_WAIT = '{"type":"system","subtype":"api_retry","error_status":429,"retry_delay_ms":3600000}'


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(group, "_GRACE_SECONDS", 0.2)
    monkeypatch.setattr(group, "_FILTER_SECONDS", 0.4)


def blocking(argv, **options):
    return fp.run_process(argv, **options)


def threaded(argv, **options):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(fp.run_process, argv, **options).result()


def awaited(argv, **options):
    return asyncio.run(fp.run_process_async(argv, **options))


drivers = pytest.mark.parametrize("run", [blocking, threaded, awaited])


@drivers
@pytest.mark.parametrize("holding_output", [False, True])
@pytest.mark.parametrize(
    ("then", "options", "kind"),
    [
        ("exit 0", {}, None),
        ("exit 1", {}, "unknown_error"),
        (FOREVER, {"timeout": 0.5}, "timed_out"),
        (
            f"echo '{LONG_WAIT}'; {FOREVER}",
            {"tool": "claude", "format": "stream-json"},
            "rate_limited",
        ),
    ],
    ids=["success", "failure", "timeout", "given up"],
)
def test_nothing_is_left_running(tmp_path, run, holding_output, then, options, kind):
    lifeline = Lifeline(tmp_path)
    argv = lifeline.script(then, holding_output=holding_output)
    failure = run(argv, **{"timeout": 30, **options}).failure
    lifeline.assert_ended()
    assert (failure and failure.kind) == kind


linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and setsid")


@linux
def test_a_timeout_ends_a_descendant_in_another_session(tmp_path):
    lifeline = Lifeline(tmp_path)
    run = fp.run_process(["setsid", "--fork", "--wait", *lifeline.script(FOREVER)], timeout=1)
    lifeline.assert_ended()
    assert run.failure.kind == "timed_out"


@linux
def test_it_ends_an_agents_orphan_too_and_nothing_else(tmp_path):
    lifeline, others = Lifeline(tmp_path), []

    def start_another(*_):
        others.append(subprocess.Popen(FOREVER.split(), start_new_session=True))

    argv = lifeline.script(f"echo; {FOREVER}", in_own_session=True)
    fp.run_process(argv, tool="agent", timeout=1, on_output=start_another)
    try:
        lifeline.assert_ended()
        assert others[0].poll() is None
    finally:
        for other in others:
            other.kill()
            other.wait()


BOT = """import os, sys, failure_policy as fp
def fork_a_worker(*_):
    if os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    print(flush=True)
fp.run_process(sys.argv[1:], tool="agent", on_output=fork_a_worker)"""


@pytest.mark.parametrize("in_own_session", [False, pytest.param(True, marks=linux)])
def test_a_command_does_not_outlive_a_caller_that_is_killed(tmp_path, in_own_session):
    lifeline = Lifeline(tmp_path)
    argv = lifeline.script(f"echo; {FOREVER}", in_own_session=in_own_session)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BOT, *argv], **pipes) as bot:
        bot.stdout.readline()
        bot.kill()
        lifeline.assert_ended()


def test_a_command_runs_where_no_watchdog_can_start(monkeypatch):
    monkeypatch.setattr(os, "posix_spawn", mock.Mock(side_effect=FileNotFoundError))
    assert fp.run_process(["echo", "a"]).answer == "a\n"


@drivers
def test_a_callback_that_raises_ends_the_group(tmp_path, run):
    def on_output(*_):
        raise OSError("the caller's own")

    lifeline = Lifeline(tmp_path)
    with pytest.raises(OSError, match="the caller's own"):
        run(lifeline.script(f"echo; {FOREVER}"), timeout=30, on_output=on_output)
    lifeline.assert_ended()


@pytest.mark.parametrize("cancellations", [1, 2])
def test_a_cancellation_ends_the_group(tmp_path, cancellations):
    lifeline = Lifeline(tmp_path)

    async def cancel():
        running = asyncio.Event()
        argv = lifeline.script(f"echo; {FOREVER}", holding_output=True)
        task = asyncio.create_task(
            fp.run_process_async(argv, timeout=30, on_output=lambda *_: running.set())
        )
        await asyncio.wait_for(running.wait(), 30)
        for _ in range(cancellations):
            task.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    lifeline.assert_ended()


def test_many_commands_run_at_once_under_asyncio(tmp_path):
    """Each waits until all have spoken, which is more than the loop's own pool could hold."""
    count, threads = 40, []

    async def run_all():
        all_spoke = asyncio.Event()

        async def on_output(*_):
            threads.append(threading.current_thread())
            if len(threads) == count:
                all_spoke.set()
            await asyncio.wait_for(all_spoke.wait(), 30)

        runs = (fp.run_process_async(["echo", str(n)], on_output=on_output) for n in range(count))
        return [int(run.answer) for run in await asyncio.gather(*runs)]

    assert asyncio.run(run_all()) == list(range(count))
    assert set(threads) == {threading.current_thread()}


def test_a_coroutine_callback_is_refused_by_the_blocking_call():
    async def on_output(*_):
        pass

    with pytest.raises(fp.Misuse):
        fp.run_process(["echo"], on_output=on_output)


def test_an_interrupt_that_arrives_as_the_command_starts_still_ends_it(monkeypatch):
    popen, children, interrupted = subprocess.Popen, [], threading.Event()

    def interrupt(*_):
        interrupted.set()
        raise KeyboardInterrupt

    def start(*arguments, **options):
        children.append(popen(*arguments, **options))
        while not interrupted.wait(0.5):  # a signal can come just before the thread blocks
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        return children[0]

    monkeypatch.setattr(subprocess, "Popen", start)
    previous = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            fp.run_process(FOREVER.split())
        assert children[0].returncode == -signal.SIGTERM
    finally:
        signal.signal(signal.SIGUSR1, previous)
        children[0].kill()


def test_a_process_that_left_the_group_cannot_hold_the_run_up():
    leave = "import os, signal; os.setsid(); print(os.getpid(), flush=True); signal.alarm(30)"
    argv = ["sh", "-c", '("$0" -c "$1" &) | head -n 1', sys.executable, f"{leave}; signal.pause()"]
    run = fp.run_process(argv)
    os.kill(int(run.answer), signal.SIGKILL)  # which raises unless it outlived the run
    assert run.failure is None


def test_a_background_process_that_keeps_printing_cannot_hold_the_run_up():
    run = fp.run_process(["sh", "-c", "ulimit -t 20; yes &"], trusted=False)  # ends by itself too
    assert (run.exit_code, run.duration < 20) == (0, True)


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs waitid")
def test_the_commands_id_cannot_be_reused_before_its_group_is_signalled(monkeypatch):
    killpg, signalled = os.killpg, []

    def checked(pid, number):
        os.kill(pid, 0)  # raises once the process has been reaped
        signalled.append(pid)
        killpg(pid, number)

    monkeypatch.setattr(os, "killpg", checked)
    fp.run_process(["true"])
    assert len(signalled) == 2
    with pytest.raises(ChildProcessError):  # and no zombie is left
        os.waitpid(signalled[0], os.WNOHANG)


@pytest.mark.parametrize(
    "pid", [mock.MagicMock(), True, -1, 0, 1, os.getpid(), os.getppid()], ids=range(7)
)
def test_an_id_that_a_mock_made_up_is_never_signalled(monkeypatch, pid):
    sent = []
    monkeypatch.setattr(os, "posix_spawn", lambda *call, **_: sent.append(call))
    monkeypatch.setattr(os, "killpg", lambda *call: sent.append(call))
    monkeypatch.setattr(os, "kill", lambda *call: sent.append(call))
    with open(os.devnull, "rb") as stdout, open(os.devnull, "rb") as stderr:
        child = mock.MagicMock(pid=pid, stdout=stdout, stderr=stderr, returncode=0)
        monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: child)
        with suppress(fp.Misuse):
            fp.run_process(["true"], timeout=5)
    assert sent == []


@drivers
def test_no_descriptor_thread_or_signal_handler_is_left(run, monkeypatch):
    earlier, descriptors = set(threading.enumerate()), os.listdir("/dev/fd")
    if run is not awaited:  # asyncio.run installs a handler itself
        monkeypatch.delattr(signal, "signal")
    run(["cat"], input="x")
    run(["true"], input="x" * 200_000)
    run(["no-such-program"], input="x")
    for thread in set(threading.enumerate()) - earlier:
        thread.join(20)
    assert set(threading.enumerate()) <= earlier
    assert len(os.listdir("/dev/fd")) <= len(descriptors)
