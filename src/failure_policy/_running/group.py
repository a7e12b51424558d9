"""A command and every process that it starts: their output, and how they are ended."""

from __future__ import annotations

import errno
import os
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import IO, Any, Literal

from .._model.errors import Misuse
from .descendants import Descendants
from .stdin import Input
from .watchdog import watchdog

StreamName = Literal["stdout", "stderr"]
Output = dict[StreamName, bytes]

_GRACE_SECONDS = 2.0
_FILTER_SECONDS = 10.0
_LAST_OUTPUT_SECONDS = 0.5
_TICK_SECONDS = 0.05
_CHUNK_BYTES = 65_536
_WINDOWS = sys.platform == "win32"


class ProcessGroup:
    """Call `start`, then `read` until `has_exited`. Always call `close`, even if `start` raised."""

    def __init__(self) -> None:
        self.mark = f"FAILURE_POLICY_RUN_{os.urandom(12).hex()}"  # a variable for its environment
        self._watchdog = ExitStack()
        self._started: Future[subprocess.Popen[bytes]] = Future()
        self._closed = threading.Event()
        self._killed = False
        self._feeding: tuple[threading.Thread, Input] | None = None
        self._pause = 0.00002
        # Unlike epoll, poll needs no descriptor of its own. Windows has only select.
        self._pipes = selectors.SelectSelector() if _WINDOWS else selectors.PollSelector()

    def start(self, arguments: list[str], stdin: Input | None, **options: Any) -> None:
        # Never in the main thread: if a signal's handler raised inside Popen, the new process
        # would run on with nobody knowing its id.
        thread = _in_background(self._start_and_feed, arguments, stdin, options)
        self._feeding = (thread, stdin) if stdin else None
        self._started.result()

    def _start_and_feed(
        self, arguments: list[str], stdin: Input | None, options: dict[str, Any]
    ) -> None:
        if not self._started.set_running_or_notify_cancel():
            return
        try:
            process: Any = subprocess.Popen(
                arguments,
                bufsize=0,
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                **options,
            )
            # A mock counts as the id 1, and a signal to that group goes to every process.
            if type(process.pid) is not int or process.pid <= 1:
                raise Misuse("subprocess.Popen started no process; test with testing.fake_cli")
            for name, pipe in (("stdout", process.stdout), ("stderr", process.stderr)):
                readable = _as_socket(pipe) if _WINDOWS else pipe
                self._pipes.register(readable, selectors.EVENT_READ, name)
            if sys.platform != "win32" and _is_our_child(process):
                self._watchdog.enter_context(watchdog(process.pid, self.mark, _GRACE_SECONDS))
        except BaseException as error:
            self._started.set_exception(error)
            return
        self._started.set_result(process)
        if stdin:
            stdin.feed(process.stdin, self._closed)
        self._closed.wait()  # `bwrap --die-with-parent` dies with the thread that started it

    @property
    def _process(self) -> subprocess.Popen[bytes]:
        return self._started.result()

    def has_exited(self) -> bool:
        """Whether the command itself has exited. What it started may still run."""
        if not hasattr(os, "waitid"):
            return self._process.poll() is not None
        # Leave it a zombie, so that its id cannot name another group by the time that we signal.
        try:
            flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
            return os.waitid(os.P_PID, self._process.pid, flags) is not None
        except ChildProcessError:
            return True

    @property
    def exit_code(self) -> int | None:
        """Known after `close`."""
        return self._process.returncode

    def read(self) -> Output:
        """Wait a moment for output, and return whatever came."""
        if not self._pipes.get_map():  # the exit usually follows the end of output at once
            time.sleep(self._pause)
            self._pause = min(2 * self._pause, _TICK_SECONDS)
            return {}
        output: Output = {}
        for key, _ in self._pipes.select(_TICK_SECONDS):
            pipe: Any = key.fileobj
            if chunk := pipe.read(_CHUNK_BYTES):
                output[key.data] = chunk
            else:
                self._pipes.unregister(pipe)
                pipe.close()
        return output

    def read_the_rest(self, seconds_left: float) -> Iterator[Output]:
        """After the command has exited, a filter such as `tee` may still be passing output on.

        A background process may hold the pipes for ever, so wait only while output keeps coming.
        """
        last_output = time.monotonic()
        for output in self._read_to_end(max(_GRACE_SECONDS, min(seconds_left, _FILTER_SECONDS))):
            yield output
            if output:
                last_output = time.monotonic()
            elif time.monotonic() - last_output > _GRACE_SECONDS:
                return

    def _read_to_end(self, seconds: float) -> Iterator[Output]:
        """Read until the command has exited and its output has ended, or the time is up."""
        deadline = time.monotonic() + seconds
        while (self._pipes.get_map() or not self.has_exited()) and time.monotonic() < deadline:
            yield self.read()

    def end(self) -> Iterator[Output]:
        """Ask the group to end, then kill it. Yields what it prints meanwhile.

        A command that is cut short cannot end what it started in other sessions, so that goes too.
        """
        others = None if self.has_exited() else Descendants(self._process.pid, self.mark)
        try:
            self._signal("SIGTERM", others)
            yield from self._read_to_end(_GRACE_SECONDS)
        finally:
            self._signal("SIGKILL", others)
            self._killed = True
        # A process that left the group may hold the pipes open for ever.
        yield from self._read_to_end(_LAST_OUTPUT_SECONDS)

    def close(self) -> None:
        """End the group if `end` has not, and release everything."""
        try:
            if not self._started.cancel() and not self._started.exception():
                self._end_and_reap()
        finally:
            self._closed.set()
        if self._feeding:
            thread, stdin = self._feeding
            # With memory spent, a thread that wakes while Python shuts down aborts the process.
            if stdin.error:
                thread.join(_GRACE_SECONDS)

    def _end_and_reap(self) -> None:
        try:
            if not self._killed:
                for _ in self.end():
                    pass
        finally:
            for key in self._pipes.get_map().values():
                pipe: Any = key.fileobj
                pipe.close()
            self._watchdog.close()
            with suppress(subprocess.TimeoutExpired):  # one run through sudo cannot be killed
                self._process.wait(_GRACE_SECONDS)

    def _signal(self, name: str, others: Descendants | None) -> None:
        if not _is_our_child(self._process):
            return
        with suppress(OSError):
            if sys.platform != "win32":
                try:
                    if others:  # first, while their parents are there to show whose they are
                        others.signal(getattr(signal, name))
                finally:
                    os.killpg(self._process.pid, getattr(signal, name))
            elif not self.has_exited():
                tree = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
                subprocess.run(tree, capture_output=True, check=False)


def _is_our_child(process: subprocess.Popen[bytes]) -> bool:
    """Whether its id names a child of this process, and not one that a test made up."""
    if not hasattr(os, "waitid"):
        return type(process).__module__ == "subprocess"
    try:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _in_background(call: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=call, args=arguments, name="failure-policy", daemon=True)
    try:
        thread.start()
    except RuntimeError as error:  # threads count against the limit on processes
        raise OSError(errno.EAGAIN, str(error)) from None
    return thread


def _as_socket(pipe: IO[bytes]) -> Any:
    """Windows can wait on sockets but not on pipes, so a thread copies the pipe to a socket."""
    reader, writer = socket.socketpair()

    def copy() -> None:
        with suppress(OSError), pipe, writer:
            while chunk := pipe.read(_CHUNK_BYTES):
                writer.sendall(chunk)

    _in_background(copy)
    with reader:  # the socket stays open until its file is closed
        return reader.makefile("rb", buffering=0)
