"""Run one command: start it, feed it, watch it, and say how it went."""

from __future__ import annotations

import io
import math
import os
import signal
import time
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta, tzinfo

from attrs import define, field, frozen

from .._classify.stages import classify
from .._classify.watch import Watch
from .._model.errors import Misuse
from .._model.policy import REVIEW, Policy
from .._model.values import Evidence, Failure
from .._readers.command_lines import tool_and_format
from .._readers.process import find_reader, read_process
from .._readers.usage import Usage
from .._storage.clock import utc_now
from .call_errors import blame_wrong_path, could_not_start, stream_failed
from .calls import require_sync
from .group import Output, ProcessGroup, StreamName
from .programs import harmless_environment, resolve
from .stdin import Input

PathLike = str | os.PathLike[str]
OnOutput = Callable[[StreamName, bytes], object]

_TIMED_OUT = Evidence(timed_out=True)


@frozen(kw_only=True)
class ProcessResult:
    """How one run of a command went. No text shows in its ``repr``.

    :param failure: What went wrong, or None for a success.
    :param answer: The model's answer out of its envelope, or a plain command's stdout. It is
        empty after a failure.
    :param usage: The tokens and cost that the tool states, after a failure too.
    :param session_id: The tool's own id for the run, with which it can resume.
    :param denied_tools: The tools that the model asked for and was not allowed to use.
    :param exit_code: As ``subprocess`` gives it. None if the command could not start, or was
        ended before it exited by itself. Only ``failure`` says whether the run succeeded.
    :param tool: The agent CLI that it was read as, or ``"command"`` for any other program.
    :param trusted: False if it ran an item's own code.
    :param duration: How long the run took, in seconds.
    :param stdout: All that the command printed there. Empty if it was not trusted.
    :param stderr: Likewise.
    """

    failure: Failure | None
    answer: str = field(default="", repr=False)
    usage: Usage = field(factory=Usage)
    session_id: str | None = field(default=None, repr=False)
    denied_tools: tuple[str, ...] = field(default=(), repr=False)
    exit_code: int | None = None
    tool: str = "command"
    trusted: bool = True
    duration: float = 0.0
    stdout: bytes = field(default=b"", repr=False)
    stderr: bytes = field(default=b"", repr=False)


def run_process(
    argv: Sequence[PathLike],
    *,
    tool: str | None = None,
    format: str | None = None,
    timeout: float | timedelta | None = None,
    input: str | bytes | None = None,
    env: Mapping[str, str] | None = None,
    cwd: PathLike | None = None,
    trusted: bool = True,
    policy: Policy = REVIEW,
    zone: tzinfo | None = None,
    on_output: OnOutput | None = None,
) -> ProcessResult:
    """Run a command once, and give up on it early if it is only waiting for its provider.

    It works from any thread. However the run ends, and also if this process is killed, the
    command's process group ends with it. A program that cannot start is a failure in the result,
    not an exception.

    :param argv: The program and its arguments. No shell reads them.
    :param tool: The agent CLI that this is, or ``"command"`` for any other program. By default
        the program's name decides. State it for a wrapper.
    :param format: The tool's output format. By default its flags in ``argv`` decide.
    :param timeout: The most that it may run, in seconds or as a timedelta.
    :param input: Its stdin. Text is sent as UTF-8. By default it gets none.
    :param env: Its whole environment, in place of this process's.
    :param cwd: The folder to run it in.
    :param trusted: Pass False if it runs an item's own code. No output is then read or kept,
        and without ``env`` it gets only a few harmless variables, such as ``PATH``.
    :param policy: The source of your own kinds and wordings.
    :param zone: The zone of reset times that are printed without one.
    :param on_output: Called in this thread with ``"stdout"`` or ``"stderr"`` and each chunk of
        bytes as it arrives. If it raises, the command is ended and the exception passes on.
    :raises ValueError: For an unknown tool or format, a format that the flags contradict, an
        empty ``argv``, or a timeout that is not above 0. Nothing has run.
    """
    spec = CommandSpec(argv, tool, format, timeout, _input(input), env, cwd, trusted, policy, zone)
    return RunningCommand(spec, wants_answer=True).finish(on_output)


async def run_process_async(
    argv: Sequence[PathLike],
    *,
    tool: str | None = None,
    format: str | None = None,
    timeout: float | timedelta | None = None,
    input: str | bytes | None = None,
    env: Mapping[str, str] | None = None,
    cwd: PathLike | None = None,
    trusted: bool = True,
    policy: Policy = REVIEW,
    zone: tzinfo | None = None,
    on_output: OnOutput | None = None,
) -> ProcessResult:
    """:func:`run_process` for asyncio, with the same parameters.

    A cancellation ends the command's process group before it passes on. ``on_output`` is called
    in the event loop, and may be a coroutine function.
    """
    spec = CommandSpec(argv, tool, format, timeout, _input(input), env, cwd, trusted, policy, zone)
    return await RunningCommand(spec, wants_answer=True).finish_async(on_output)


def _input(data: str | bytes | None) -> Input | None:
    if not data:
        return None
    return Input(io.BytesIO(data.encode() if isinstance(data, str) else data))


def _arguments(argv: Sequence[PathLike]) -> list[str]:
    if isinstance(argv, (str, bytes)) or not argv:
        raise ValueError('argv is a list of the program and its arguments, such as ["ls", "-l"]')
    return [os.fsdecode(argument) for argument in argv]


def _seconds(timeout: float | timedelta | None) -> float:
    if timeout is None:
        return math.inf
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not seconds > 0:
        raise ValueError("timeout must be above 0, or None for no limit")
    return seconds


class CommandSpec:
    """A command, and how to run and read it. The parameters are those of `run_process`."""

    def __init__(
        self,
        argv: Sequence[PathLike],
        tool: str | None,
        format: str | None,
        timeout: float | timedelta | None,
        stdin: Input | None,
        env: Mapping[str, str] | None,
        cwd: PathLike | None,
        trusted: bool,
        policy: Policy,
        zone: tzinfo | None,
    ) -> None:
        self.arguments = _arguments(argv)
        self.tool, self.format = tool_and_format(self.arguments, tool, format)
        self.reader = find_reader(self.tool, self.format)
        self.timeout = _seconds(timeout)
        self.env = harmless_environment() if env is None and not trusted else env
        self.cwd = None if cwd is None else os.fsdecode(cwd)
        self.stdin, self.trusted, self.policy, self.zone = stdin, trusted, policy, zone
        if hasattr(signal, "SIGCHLD") and signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN:
            raise Misuse("SIGCHLD is ignored, so every command would seem to exit 0")


@define
class RunningCommand:
    """One run, in steps that each take a moment, so that blocking and async code can drive it."""

    spec: CommandSpec
    wants_answer: bool = False
    began: float = field(factory=time.monotonic)
    kept: dict[str, io.BytesIO] = field(
        factory=lambda: {"stdout": io.BytesIO(), "stderr": io.BytesIO()}
    )
    exit_code: int | None = None
    failure: Failure | None = None  # why it could not start, or why we ended it
    closed_output: bytes | None = None  # its stdout, if we ended it after its closing event

    def finish(self, on_output: OnOutput | None = None) -> ProcessResult:
        with closing(self._steps()) as steps:
            for output in steps:
                if on_output:
                    for stream, chunk in output.items():
                        require_sync(on_output(stream, chunk))
        return self._result()

    async def finish_async(self, on_output: OnOutput | None) -> ProcessResult:
        import asyncio

        steps = self._steps()
        # A thread of its own: the loop's pool would limit how many commands can run at once.
        thread = ThreadPoolExecutor(1, "failure-policy")
        try:
            while (
                output := await asyncio.wrap_future(thread.submit(next, steps, None))
            ) is not None:
                for stream, chunk in output.items():
                    if on_output and isinstance(pending := on_output(stream, chunk), Awaitable):
                        await pending
            return await asyncio.wrap_future(thread.submit(self._result))
        finally:
            ended = thread.submit(steps.close)
            thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(ended))

    def _steps(self) -> Generator[Output, None, None]:
        """Yield the output as it comes. Closing the generator ends the process group."""
        spec = self.spec
        with closing(ProcessGroup()) as group:
            try:
                arguments, program = resolve(spec.arguments, spec.env, spec.cwd)
                env = spec.env
                if spec.tool != "command":  # agents run their tools in sessions of their own
                    env = {**(os.environ if env is None else env), group.mark: "1"}
                group.start(arguments, spec.stdin, executable=program, env=env, cwd=spec.cwd)
            except OSError as error:
                self.failure = could_not_start(error, spec.arguments[0], spec.cwd, spec.policy)
                return
            yield from self._keep(self._until_it_should_end(group))
            if exited := self.failure is None and self.closed_output is None:
                yield from self._keep(group.read_the_rest(spec.timeout - self._elapsed()))
            yield from self._keep(group.end())
        self.exit_code = group.exit_code if exited else None

    def _until_it_should_end(self, group: ProcessGroup) -> Iterable[Output]:
        spec, started = self.spec, utc_now()
        watch = Watch(
            spec.tool, format=spec.format, now=started, zone=spec.zone, policy=spec.policy
        )
        lingers_at = math.inf  # when stdout will have been silent for the whole patience
        while not (group.has_exited() or self.failure):
            output = group.read()
            yield output
            elapsed = self._elapsed()
            if spec.stdin and spec.stdin.error:
                self.failure = stream_failed(spec.stdin.error, "read its input", spec.policy)
                return
            if spec.trusted:  # on the monotonic clock: setting the time must not give a run up
                now = started + timedelta(seconds=elapsed)
                self.failure = watch.feed(now, output.get("stdout", b""), output.get("stderr", b""))
            if elapsed >= spec.timeout and not (self.failure or group.has_exited()):
                self.failure = watch.stall or classify(_TIMED_OUT, now=started, policy=spec.policy)
            if "stdout" in output:
                lingers_at = elapsed + spec.policy.patience
            if self.failure or elapsed >= lingers_at:
                lingers_at = math.inf
                # Keep stdout as it is now: what it prints while it is ended does not count.
                if spec.reader.has_closed(stdout := self.kept["stdout"].getvalue()):
                    self.failure, self.closed_output = None, stdout
                    return

    def _keep(self, outputs: Iterable[Output]) -> Iterable[Output]:
        for output in outputs:
            if self.spec.trusted:
                for stream, chunk in output.items():
                    self.kept[stream].write(chunk)
            yield output

    def _elapsed(self) -> float:
        return time.monotonic() - self.began

    def _result(self) -> ProcessResult:
        spec = self.spec
        stdout, stderr = self.kept["stdout"].getvalue(), self.kept["stderr"].getvalue()
        to_read = self.closed_output or stdout
        failure = self.failure or self._classify(to_read, stderr)
        receipt = spec.reader.receipt(to_read, stderr)
        return ProcessResult(
            failure=failure,
            answer=spec.reader.answer(to_read) if self.wants_answer and not failure else "",
            usage=receipt.usage,
            session_id=receipt.session_id,
            denied_tools=receipt.denied_tools,
            exit_code=self.exit_code,
            tool=spec.tool,
            trusted=spec.trusted,
            duration=self._elapsed(),
            stdout=stdout,
            stderr=stderr,
        )

    def _classify(self, stdout: bytes, stderr: bytes) -> Failure | None:
        spec = self.spec
        evidence = read_process(
            spec.tool,
            exit_code=0 if self.closed_output else self.exit_code,
            stdout=stdout,
            stderr=stderr,
            format=spec.format,
            trusted=spec.trusted,
        )
        failure = classify(evidence, now=utc_now(), zone=spec.zone, policy=spec.policy)
        if failure is None:
            return None
        return blame_wrong_path(failure, evidence, spec.arguments[1:], spec.cwd, spec.policy)
