"""The options that several commands share."""

from __future__ import annotations

import argparse
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from datetime import timezone, tzinfo
from pathlib import Path
from typing import Any, NoReturn, cast

from .._config import load_policy
from .._model.policy import PRESETS, Policy
from .._model.redaction import printable
from .._model.values import Evidence
from .._readers.process import READERS, find_reader, read_process
from .._running.process import Call
from .._running.stdin import Input
from .._storage.shipped import ShippedStore
from .._storage.urls import open_store
from .command import Command
from .streams import same_file

_LONGEST_WAIT = 7 * 86_400


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it may quote an argument


def add_verb(
    verbs: Any,
    run: Callable[[Namespace], int],
    name: str,
    example: str,
    *,
    takes_command: bool = False,
) -> Parser:
    """A command, described by its function's docstring."""
    text = "\n".join(line.strip() for line in (run.__doc__ or name).strip().splitlines())
    epilog = f"example:\n  failure-policy {name} {example}".rstrip()
    parser: Parser = verbs.add_parser(
        name, help=text.partition("\n")[0], description=text, epilog=epilog
    )
    parser.set_defaults(run=run, default_of=parser.get_default, takes_command=takes_command)
    return parser


def add_setting(
    parser: Parser, name: str, metavar: str, help: str, default: str | None = None
) -> None:
    """An option that an environment variable can also set."""
    variable = f"FAILURE_POLICY_{name.upper()}"
    default = os.environ.get(variable) or default
    parser.add_argument(
        f"--{name}", metavar=metavar, default=default, help=f"{help} (or ${variable})"
    )


def add_store(parser: Parser) -> None:
    add_setting(parser, "store", "URL", "where state is kept, such as sqlite:///state.db")


def add_policy(parser: Parser, default: str) -> None:
    add_setting(
        parser,
        "policy",
        "POLICY",
        f"{', '.join(PRESETS)} or a TOML file; default {default}",
        default,
    )


def add_reading(parser: Parser, default_tool: str | None = "command") -> None:
    parser.add_argument(
        "--tool",
        default=default_tool,
        type=str.lower,
        help=f"whose output it is: {', '.join(READERS)}",
    )
    parser.add_argument(
        "--format", default="text", type=str.lower, help="text (default), json or stream-json"
    )
    parser.add_argument(
        "--zone", type=_zone, help="the time zone of times printed without one, such as Asia/Tokyo"
    )


def add_untrusted(parser: Parser) -> None:
    parser.add_argument(
        "--untrusted",
        action="store_true",
        help="it runs an item's own code, so do not read its output for a cause",
    )


def add_timeout(parser: Parser) -> None:
    parser.add_argument(
        "--timeout", type=seconds, metavar="SECONDS", help="the time limit for each attempt"
    )


def add_output(parser: Parser) -> None:
    parser.add_argument(
        "--stdout", metavar="FILE", help="the attempt's stdout; - reads it from stdin"
    )
    parser.add_argument(
        "--stderr", metavar="FILE", help="the attempt's stderr; - reads it from stdin"
    )


def seconds(text: str) -> float:
    if not 0 < float(text) <= _LONGEST_WAIT:
        raise argparse.ArgumentTypeError(f"must be above 0 and at most {_LONGEST_WAIT} seconds")
    return float(text)


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return timezone.utc if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise argparse.ArgumentTypeError(f"{name!r} is not a zone such as Europe/Paris") from None


def policy_of(options: Namespace) -> Policy:
    name: str = options.policy
    if name.lower() in PRESETS:
        return PRESETS[name.lower()]
    if not Path(name).exists():
        raise ValueError(f"--policy: {name!r} is neither a file nor one of {', '.join(PRESETS)}")
    return load_policy(name)


def store_of(options: Namespace) -> ShippedStore:
    if not options.store:
        raise ValueError("name a store with --store or $FAILURE_POLICY_STORE")
    if options.store.strip().lower().startswith("memory:"):
        raise ValueError("a memory store ends with the command; use one such as sqlite:///state.db")
    return open_store(options.store)


def command_of(
    options: Namespace, policy: Policy, *, stdin: str | None = None, pass_on: bool = False
) -> Command:
    """The command after --. A wrong name or path is refused here, before anything runs.

    By default it gets no stdin, since ours may be the list or the script that a shell is reading.
    """
    trusted = not getattr(options, "untrusted", False)
    paths = {stream: getattr(options, f"save_{stream}", None) for stream in ("stdout", "stderr")}
    save = {stream: path for stream, path in paths.items() if path}
    source = _command_input(stdin)
    if source and not trusted and any(same_file(source.fileno(), path) for path in save.values()):
        raise ValueError("with --untrusted, saving output to the input file would erase the input")
    call = Call(
        options.command,
        tool=options.tool,
        format=options.format,
        timeout=options.timeout,
        stdin=Input(source) if source else None,
        env=None,
        cwd=None,
        trusted=trusted,
        policy=policy,
        zone=options.zone,
    )
    return Command(call, save=save, pass_on=pass_on)


def _command_input(path: str | None) -> io.FileIO | None:
    if not path:
        return None
    file = io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path)
    # nohup leaves a /dev/null that cannot be read, and so does a closed stdin.
    return None if file.isatty() or same_file(file.fileno(), os.devnull) else file


def evidence_of(options: Namespace) -> Evidence:
    find_reader(options.tool, options.format)
    if options.stdout == options.stderr == "-":
        raise ValueError("only one of --stdout and --stderr can be stdin")
    return read_process(
        options.tool,
        exit_code=options.exit_code,
        stdout=_contents(options.stdout),
        stderr=_contents(options.stderr),
        format=options.format,
        timed_out=getattr(options, "timed_out", False),
        trusted=not options.untrusted,
    )


def open_input(path: str) -> io.BufferedReader:
    return cast(io.BufferedReader, sys.stdin.buffer) if path == "-" else Path(path).open("rb")


def _contents(path: str | None) -> bytes:
    if path is None:
        return b""
    with open_input(path) as file:
        return file.read()
