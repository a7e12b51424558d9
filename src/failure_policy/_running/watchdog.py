"""End a command if this process dies first, as it does when a supervisor kills it.

A shell in a session of its own waits on a pipe. The system closes that pipe however we die.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO
from weakref import WeakSet

# Its arguments are the command's group, the mark in its environment, and the seconds of grace.
_SCRIPT = r"""
read -r _ && exit
group=$1 mark=${2:?}
end() {
    kill -s "$1" -- "-$group"
    read -r self _ </proc/self/stat && [ "$self" = $$ ] || return
    for file in $(grep -lsF -e "$mark" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        kill -s "$1" "${file%/environ}"
    done
}
end TERM
sleep "$3"
end KILL
"""
_lifelines: WeakSet[IO[bytes]] = WeakSet()


@contextmanager
def watchdog(group: int, mark: str, grace: float) -> Iterator[None]:
    """Guard the group of a child of ours. Leave the block before that child is reaped."""
    with ExitStack() as stack:
        # The command runs already, so a lack of a shell or of resources must not fail it.
        with suppress(OSError, NotImplementedError):
            reader, writer = os.pipe()
            stack.callback(os.close, reader)  # while it is open, no write can raise SIGPIPE
            lifeline = stack.enter_context(open(writer, "wb", buffering=0))
            _lifelines.add(lifeline)
            shell = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _SCRIPT, "failure-policy", str(group), mark, str(grace)],
                {"PATH": os.environ.get("PATH", os.defpath)},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, reader, 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                    (os.POSIX_SPAWN_DUP2, 1, 2),
                ],
                setsid=True,
            )
            stack.callback(_dismiss, shell, lifeline)
        yield


def _dismiss(shell: int, lifeline: IO[bytes]) -> None:
    with suppress(OSError, ValueError):
        lifeline.write(b"\n")
        # After a short command the shell is still starting, which is not worth waiting for.
        if os.waitpid(shell, os.WNOHANG) == (0, 0):
            os.kill(shell, signal.SIGKILL)
            os.waitpid(shell, 0)


def _close_lifelines() -> None:
    """A forked worker would hold the pipes open after we have died."""
    for lifeline in list(_lifelines):
        lifeline.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_lifelines)
