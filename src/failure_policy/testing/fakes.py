"""An executable that stands in for an agent CLI."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path

from .._model.kinds import unknown
from .._model.values import strings
from .._readers.command_lines import SYNTAX
from .._readers.process import READERS, find_reader, format_names
from .._readers.usage import Usage
from . import outputs

_USAGE = Usage(input_tokens=1200, output_tokens=20, cost_usd=0.01)

# Creating a file is atomic, so no two runs get the same place in the script.
_PLAYER = """\
import json, os, sys, threading, time

scripts, format, flags = {scripts!a}, {format!a}, {flags!a}
folder, arguments = os.path.dirname(__file__), sys.argv[1:]
place = len(os.listdir(os.path.join(folder, "calls")))
while True:
    try:
        with open(os.path.join(folder, "calls", str(place)), "x") as file:
            json.dump(arguments, file)
        break
    except FileExistsError:
        place += 1

def keep_input():
    with open(os.path.join(folder, "stdin", str(place)), "wb", buffering=0) as file:
        try:
            while not os.isatty(0) and (chunk := os.read(0, 65536)):
                began.set()
                file.write(chunk)
        except OSError:
            pass
    began.set()

began = threading.Event()
reader = threading.Thread(target=keep_input, daemon=True)
reader.start()
if began.wait(1):  # an inherited stdin may stay open and silent
    reader.join()

def show(stream, text):
    stream.buffer.write(text.replace({session!a}, {session!a} + str(place)).encode())
    stream.flush()

for word, following in zip(arguments, [*arguments[1:], ""]):
    if word == "--":
        break
    format = flags.get(word) or flags.get(word + "=" + following) or format
script = scripts[format]
stdout, stderr, exit_code, again = script[min(place, len(script) - 1)]
show(sys.stderr, stderr)
show(sys.stdout, stdout)
for _ in range(4 * 3600 if exit_code is None else 0):
    time.sleep(0.25)
    show(sys.stdout, again)
sys.exit(1 if exit_code is None else exit_code)
"""


def fake_cli(
    folder: str | os.PathLike[str],
    tool: str,
    script: Sequence[str],
    *,
    format: str | None = None,
    answer: str | Sequence[str] = "approve",
    usage: Usage = _USAGE,
    denied_tools: Sequence[str] = (),
) -> Path:
    """Write an executable that prints what an agent CLI prints, and return its path.

    Each run plays the next entry of the script, and the last entry repeats.
    Runs may overlap. Calling this again for the same folder and tool starts afresh.

    :param folder: Where to write it, under the real program's name. It is created if need be.
        Put it first on ``PATH`` to test code that runs the tool by name.
    :param tool: As for :func:`~failure_policy.read_process`.
    :param script: ``"ok"`` gives the answer. ``"revoked"``, ``"quota"`` and ``"overloaded"`` end
        with that error. ``"retrying"`` waits on a rate limit, and says so if the tool would.
        ``"hang"`` waits in silence.
    :param format: The output format to play. By default each run's own flags decide.
    :param answer: What the model says in an ``"ok"`` run. Given a list, each such run takes the
        next, and the last repeats.
    :param usage: What each run that ends says it used, as far as the real tool would.
    :param denied_tools: The tools that each such run was denied, where claude's shape is played.
    :raises ValueError: For an unknown tool, format or entry, or an empty script or list of answers.
    :raises FileExistsError: If the folder holds a program of that name that is not a fake.
    """
    find_reader(tool, format or "text")
    entries, answers = strings(script), strings(answer)
    if not entries or not answers:
        raise ValueError('the script or the answers are empty; give a list such as ["ok"]')
    spent = outputs.Spent(usage, strings(denied_tools))
    scripts = {
        each: _plays(tool, each, entries, answers, spent)
        for each in ([format] if format else READERS[tool])
    }
    name = SYNTAX[tool].program.split()[0] if tool in SYNTAX else tool
    program = Path(folder, f"{name}.cmd" if os.name == "nt" else name).absolute()
    state = program.with_name(f"{tool}.fake")
    if state.exists():
        shutil.rmtree(state)
        program.unlink(missing_ok=True)
    elif os.path.lexists(program):
        raise FileExistsError(f"{program} exists and is not a fake")
    (state / "calls").mkdir(parents=True)
    (state / "stdin").mkdir()
    player = state / "player.py"
    flags = {} if format else _format_flags(tool)
    source = _PLAYER.format(
        scripts=scripts, format=format or "text", flags=flags, session=outputs.SESSION
    )
    player.write_text(source, encoding="ascii")
    if os.name == "nt":
        program.write_text(f'@"{sys.executable}" -I -S "{player}" %*\n', encoding="oem")
    else:  # a #! line cannot hold a path with spaces
        command = shlex.join([sys.executable, "-I", "-S", str(player)])
        program.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
    program.chmod(0o755)
    return program


def _format_flags(tool: str) -> dict[str, str]:
    """The format that each flag asks for. One with a value is written as `--format=json`."""
    if tool not in SYNTAX:
        return {}
    formats = format_names(tool)
    options, flags = SYNTAX[tool].format_options.split(), SYNTAX[tool].json_flags.split()
    with_value = {f"{option}={name}": formats[name] for option in options for name in formats}
    return with_value | dict.fromkeys(flags, "stream-json")


def _plays(
    tool: str, format: str, entries: Sequence[str], answers: Sequence[str], spent: outputs.Spent
) -> list[tuple[object, ...]]:
    to_give = chain(answers, repeat(answers[-1]))
    return [
        tuple(
            outputs.answered(tool, format, next(to_give), spent)
            if entry == "ok"
            else _unanswered(tool, format, entry, spent)
        )
        for entry in (*entries, *[entries[-1]] * (len(answers) - 1))
    ]


def _unanswered(tool: str, format: str, entry: str, spent: outputs.Spent) -> outputs.Printed:
    if entry == "retrying":
        return outputs.retrying(tool, format)
    if entry == "hang":
        return outputs.Printed(exit_code=None)
    if entry in outputs.ERRORS:
        return outputs.failed(tool, format, outputs.ERRORS[entry], spent)
    raise unknown("script entry", entry, ("ok", *outputs.ERRORS, "retrying", "hang"))
