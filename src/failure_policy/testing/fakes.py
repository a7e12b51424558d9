"""An executable that stands in for an agent CLI."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from .._model.kinds import unknown
from .._model.values import strings
from .._readers.process import find_reader
from . import outputs

# Creating a file is atomic, so no two runs get the same place in the script.
_PLAYER = """\
import json, os, sys, time

script = {script!a}
calls = os.path.join(os.path.dirname(__file__), "calls")
place = len(os.listdir(calls))
while True:
    try:
        with open(os.path.join(calls, str(place)), "x") as file:
            json.dump(sys.argv[1:], file)
        break
    except FileExistsError:
        place += 1
stdout, stderr, exit_code = script[min(place, len(script) - 1)]
for stream, text in ((sys.stderr, stderr), (sys.stdout, stdout)):
    stream.buffer.write(text.encode())
    stream.flush()
if exit_code is None:
    time.sleep(3600)
sys.exit(1 if exit_code is None else exit_code)
"""


def fake_cli(
    folder: str | os.PathLike[str],
    tool: str,
    script: Sequence[str],
    *,
    format: str = "text",
    answer: str = "approve",
) -> Path:
    """Write an executable that prints what an agent CLI prints, and return its path.

    Each run plays the next entry of the script, whatever its arguments, and the last entry
    repeats. Runs may overlap. Calling this again for the same folder and tool starts afresh.

    :param folder: Where to write it, under the tool's name. It is created if need be. Put it
        first on ``PATH`` to test code that runs the tool by name.
    :param tool: As for :func:`~failure_policy.read_process`.
    :param script: ``"ok"`` gives the answer. ``"revoked"``, ``"quota"`` and ``"overloaded"`` end
        with that error. ``"retrying"`` waits on a rate limit, and says so if the tool would.
        ``"hang"`` waits in silence.
    :param format: The output format to play.
    :param answer: What the model says in an ``"ok"`` run.
    :raises ValueError: For an unknown tool, format or entry, or an empty script.
    :raises FileExistsError: If the folder holds a program of that name that is not a fake.
    """
    find_reader(tool, format)
    plays = [tuple(_play(tool, format, entry, answer)) for entry in strings(script)]
    if not plays:
        raise ValueError('the script is empty; give entries such as ["ok", "revoked"]')
    program = Path(folder, f"{tool}.cmd" if os.name == "nt" else tool).absolute()
    state = program.with_name(f"{tool}.fake")
    if state.exists():
        shutil.rmtree(state)
        program.unlink(missing_ok=True)
    elif os.path.lexists(program):
        raise FileExistsError(f"{program} exists and is not a fake")
    (state / "calls").mkdir(parents=True)
    player = state / "player.py"
    player.write_text(_PLAYER.format(script=plays), encoding="ascii")
    if os.name == "nt":
        program.write_text(f'@"{sys.executable}" -I -S "{player}" %*\n', encoding="oem")
    else:  # a #! line cannot hold a path with spaces
        command = shlex.join([sys.executable, "-I", "-S", str(player)])
        program.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
    program.chmod(0o755)
    return program


def _play(tool: str, format: str, entry: str, answer: str) -> outputs.Printed:
    if entry == "ok":
        return outputs.answered(tool, format, answer)
    if entry == "retrying":
        return outputs.retrying(tool, format)
    if entry == "hang":
        return outputs.Printed(exit_code=None)
    if entry in outputs.ERRORS:
        return outputs.failed(tool, format, outputs.ERRORS[entry])
    raise unknown("script entry", entry, ("ok", *outputs.ERRORS, "retrying", "hang"))
