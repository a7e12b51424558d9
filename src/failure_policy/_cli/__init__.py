"""The `failure-policy` command: argument parsing and printing, nothing else."""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from .._decisions.exits import ExitStatus
from .._model.errors import StateError
from .._running.call_errors import is_exhaustion
from .parsing import parse
from .printing import complain
from .streams import Output, standard_streams

_USAGE_ERROR = 2
_INTERRUPTED = 130
_READER_LEFT = 141
_FATAL_SIGNALS = "SIGTERM SIGHUP SIGQUIT SIGALRM SIGUSR1 SIGUSR2 SIGXCPU SIGBREAK".split()


def main(arguments: Sequence[str] | None = None) -> int:
    with standard_streams() as stdout:
        try:
            with _exiting_on_signals():
                status = _run(arguments, stdout)
        except SystemExit as stop:  # from a signal, a usage mistake or --help
            status = int(stop.code or 0)
        except KeyboardInterrupt:
            return _INTERRUPTED
        except BrokenPipeError:
            return _READER_LEFT
        except (StateError, ValueError, OSError, ImportError) as error:
            complain(str(error))
            return _status_of(error)
        stdout.keep_going = True
        sys.stdout.flush()
        # Lost output spoils a success, unless its reader chose to leave. A failure says more.
        if status == 0 and stdout.error and not isinstance(stdout.error, BrokenPipeError):
            complain(f"could not write to stdout: {stdout.error.strerror}")
            return int(ExitStatus.BLOCKED)
        return status


def _run(arguments: Sequence[str] | None, stdout: Output) -> int:
    with _loading() if arguments is None else nullcontext():
        options = parse(sys.argv[1:] if arguments is None else arguments)
    stdout.keep_going = options.verb != "classify"  # only its input, and so its output, may not end
    return int(options.run(options))


@contextmanager
def _loading() -> Iterator[None]:
    """A verb's modules last as long as its process, so collecting them only slows its start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _status_of(error: Exception) -> int:
    blocked = isinstance(error, StateError) or (isinstance(error, OSError) and is_exhaustion(error))
    return int(ExitStatus.BLOCKED) if blocked else _USAGE_ERROR


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Raise SystemExit on a fatal signal, so that a running command is ended too."""
    fatal = (getattr(signal, name) for name in _FATAL_SIGNALS if hasattr(signal, name))
    # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
    previous = {
        number: signal.signal(number, lambda number, _: sys.exit(128 + number))
        for number in fatal
        if signal.getsignal(number) == signal.SIG_DFL
    }
    if hasattr(signal, "SIGCHLD"):  # if our parent ignored it, we would get no exit codes
        previous[signal.SIGCHLD] = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
