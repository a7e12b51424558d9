"""Turn the options that several verbs share into the library's values."""

from __future__ import annotations

import io
import os
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from .._decisions.gate import Failed, Passed
from .._model.policy import PRESETS, Policy
from .._model.values import Evidence
from .._readers.process import find_reader, read_process
from .._running.process import CommandSpec
from .._running.stdin import Input
from .._storage.shipped import ShippedStore
from .._storage.urls import open_store
from .command import Command
from .streams import same_file

_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""


def policy_of(options: Namespace) -> Policy:
    name: str = options.policy
    if name.lower() in PRESETS:
        return PRESETS[name.lower()]
    if not Path(name).exists():
        raise ValueError(f"--policy: {name!r} is neither a file nor one of {', '.join(PRESETS)}")
    from .._config import load_policy

    return load_policy(name)


def store_of(options: Namespace) -> ShippedStore:
    if not options.store:
        raise ValueError("name a store with --store or $FAILURE_POLICY_STORE")
    if options.store.strip().lower().startswith("memory:"):
        raise ValueError("a memory store ends with the command; use one such as sqlite:///state.db")
    return open_store(options.store)


def command_of(
    options: Namespace,
    policy: Policy,
    *,
    stdin: str | None = None,
    pass_on: bool = False,
    trusted: bool = True,
    env: Mapping[str, str] | None = None,
) -> Command:
    """The command after --. A wrong name or path is refused here, before anything runs.

    By default it gets no stdin, since ours may be the list or the script that a shell is reading.
    """
    if not options.command:
        raise ValueError("give the command to run after --")
    _refuse_a_blank(options.command)
    trusted = trusted and not getattr(options, "untrusted", False)
    paths = {stream: getattr(options, f"save_{stream}", None) for stream in ("stdout", "stderr")}
    save = {stream: path for stream, path in paths.items() if path}
    source = _command_input(stdin)
    if source and not trusted and any(same_file(source.fileno(), path) for path in save.values()):
        raise ValueError("with --untrusted, saving output to the input file would erase the input")
    call = CommandSpec(
        options.command,
        tool=getattr(options, "tool", None),
        format=getattr(options, "format", None),
        timeout=options.timeout,
        stdin=Input(source) if source else None,
        env=env,
        cwd=None,
        trusted=trusted,
        policy=policy,
        zone=getattr(options, "zone", None),
    )
    return Command(call, save=save, pass_on=pass_on)


def words_of(command: str, option: str) -> list[str]:
    """A command that an option gives as one string. No shell reads it."""
    if not (words := shlex.split(command)):
        raise ValueError(f"the command for {option} is empty; is a shell variable unset?")
    _refuse_a_blank(words)
    # As an argument to `echo`, a pipe would succeed and do nothing.
    if re.search(r"[|&;<>]", re.sub(_QUOTED, "", command)):
        raise ValueError(f"no shell reads {option}: put a pipe or redirection inside sh -c '...'")
    return words


def _refuse_a_blank(words: list[str]) -> None:
    if words[0] in ("COMMAND", "CHECK", "SEND"):
        raise ValueError(f"put your own command in the place of {words[0]}")


def standing_of(options: Namespace) -> Passed | Failed:
    if not options.item:
        raise ValueError("--passed and --failed need --item")
    return Passed() if options.passed else Failed(options.failed)


def _command_input(path: str | None) -> io.FileIO | None:
    if not path:
        return None
    file = io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path)
    # nohup leaves a /dev/null that cannot be read, and so does a closed stdin.
    return None if file.isatty() or same_file(file.fileno(), os.devnull) else file


def evidence_of(options: Namespace) -> Evidence:
    tool, format = options.tool or "command", options.format or "text"
    find_reader(tool, format)
    if options.stdout == options.stderr == "-":
        raise ValueError("only one of --stdout and --stderr can be stdin")
    return read_process(
        tool,
        exit_code=options.exit_code,
        stdout=_contents(options.stdout),
        stderr=_contents(options.stderr),
        format=format,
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
