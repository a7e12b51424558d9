"""Write the log that `replay` reads, from events."""

from __future__ import annotations

import json
import os
import threading
from collections import defaultdict
from pathlib import Path

from .._decisions.events import Event


class ReplayLog:
    """An ``on_event`` hook that appends each attempt to a log, with its kind and no raw output.

    A round's lines are written together when it ends, so several rounds can share one file.

    :param path: The file, which is created if it is absent.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()
        self._path.open("ab").close()  # refuse a bad path before any call is paid for
        self._lines: defaultdict[str, list[str]] = defaultdict(list)
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        name = _joined(event.round, event.subject)
        with self._lock:
            if event.type == "attempt":
                self._lines[name].append(_line(name, event))
            elif event.type == "ending" and name in self._lines:
                with self._path.open("ab") as file:
                    file.write("".join(self._lines.pop(name)).encode())


def _line(round_name: str, event: Event) -> str:
    failure = event.failure
    members = {
        "round": round_name,
        "unit": _joined(event.item, event.step),
        "provider": event.provider,
        "now": event.at.isoformat(),
        "seconds": max(event.seconds or 0, 0),  # a clock can be put back
        "usable": failure is None,
        "kind": failure and failure.kind,
        "resets_at": failure and failure.resets_at and failure.resets_at.isoformat(),
    }
    return json.dumps(members) + "\n"


def _joined(*names: str) -> str:
    return "/".join(str(name) for name in names if name != "")
