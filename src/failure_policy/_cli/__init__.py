"""The `failure-policy` command: argument parsing and printing, nothing else."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Sequence

from .. import __version__
from .._decisions.exits import ExitStatus
from .._model.errors import StateError
from .._model.redaction import printable
from . import classify, guardian, operator, replay, run
from .options import Parser
from .printing import discard_stdout

_USAGE_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    command = []
    if "--" in arguments:  # argparse's own handling of this differs between versions
        at = arguments.index("--")
        arguments, command = arguments[:at], arguments[at + 1 :]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwind, so that a running command's process group is ended too.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            return _run(arguments, command)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        discard_stdout()
        return 141
    except KeyboardInterrupt:
        return 130
    except StateError as error:
        return _complain(error, ExitStatus.BLOCKED)
    except (ValueError, OSError, ImportError) as error:
        return _complain(error, _USAGE_ERROR)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _run(arguments: list[str], command: list[str]) -> int:
    options = build_parser().parse_args(arguments)
    if command and not options.takes_command:
        raise ValueError(f"{options.verb} takes no command after --")
    options.command = command
    return int(options.run(options))


def build_parser() -> Parser:
    parser = Parser(
        prog="failure-policy",
        description="Say what a failure means and what to do next.",
        epilog="example:\n  failure-policy run --policy review --tool claude -- claude -p Hi",
    )
    parser.add_argument("--version", action="version", version=f"failure-policy {__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", required=True)
    for group in (classify, run, replay, guardian, operator):
        group.add_verbs(verbs)
    return parser


def _complain(error: Exception, status: int) -> int:
    print(f"failure-policy: {printable(str(error))}", file=sys.stderr)
    return int(status)
