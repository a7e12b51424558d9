"""How tests see whether a command's processes are still alive, without sleeping or hanging."""

import os
import select
import signal
from contextlib import suppress

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs a shell and process groups")
FOREVER = "tail -f /dev/null"
_DEADLINE = 20


class Lifeline:
    """A named pipe that a background process holds open: it ends only when that process does."""

    def __init__(self, folder):
        self.path = folder / "lifeline"
        os.mkfifo(self.path)
        self._reader = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        self._writer = os.open(self.path, os.O_WRONLY)  # so that it has not ended before it began
        self._ids = []

    def script(self, then, *, holding_output=False, in_own_session=False):
        """A command that starts a process which ignores SIGTERM, and goes on once that runs."""
        child = f"trap '' TERM; echo $$ >&3; echo; exec {FOREVER} >&4"
        output = "4>&1" if holding_output else "4>/dev/null 2>&4"
        launcher = "setsid " if in_own_session else ""
        start = f'{{ ({launcher}sh -c "$1" 3>"$0" &) | read _; }} {output}'
        return ["sh", "-c", f"{start}; {then}", str(self.path), child]

    def wait_for_start(self):
        assert select.select([self._reader], [], [], _DEADLINE)[0], "nothing started"
        self._ids += os.read(self._reader, 1000).split()

    def assert_ended(self):
        if not self._ids:
            self.wait_for_start()
        os.close(self._writer)
        try:
            while select.select([self._reader], [], [], _DEADLINE)[0]:
                if not (more := os.read(self._reader, 1000)):
                    return
                self._ids += more.split()
        finally:
            os.close(self._reader)
        for pid in self._ids:
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        pytest.fail("a process that the command started is still running")
