"""The processes that a command started outside its group. Only Linux shows them, in /proc."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Process(NamedTuple):
    parent: int
    group: int
    session: int
    started: int  # with the id, it names one process even after ids are reused


class Descendants:
    """Those of a child of ours that leads a session of its own, and has not been reaped.

    :param mark: A variable that only the child's environment was given. It tells the descendants
        whose parents have exited.
    """

    def __init__(self, leader: int, mark: str) -> None:
        self._leader, self._mark = leader, mark.encode()
        self._known: dict[int, int] = {}  # when each began; their parents may have gone since

    def signal(self, number: int) -> None:
        """Signal each that is not in the leader's group."""
        for pid, process in self._find().items():
            self._known[pid] = process.started
            if process.group != self._leader:
                with suppress(OSError):
                    os.kill(pid, number)

    def _find(self) -> dict[int, _Process]:
        processes = _processes()
        leader = processes.get(self._leader)
        # /proc may be that of another namespace, whose ids mean other processes.
        if not leader or (leader.parent, leader.session) != (os.getpid(), self._leader):
            return {}
        found = {
            pid: process
            for pid, process in processes.items()
            if process.started >= leader.started
            and (process is leader or self._known.get(pid) == process.started or self._marked(pid))
        }
        # Every member of a session descends from the process that began it.
        while more := {
            pid: process
            for pid, process in processes.items()
            if pid not in found and (process.parent in found or process.session in found)
        }:
            found.update(more)
        return found

    def _marked(self, pid: int) -> bool:
        try:
            return self._mark in Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:
            return False


def _processes() -> dict[int, _Process]:
    processes = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError, IndexError):  # it may exit at any time
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            processes[int(folder.name)] = _Process(*map(int, (*fields[1:4], fields[19])))
    return processes
