"""Whether what a step left on disk is still there."""

from __future__ import annotations

import os
from pathlib import Path

from attrs import evolve

from .rules.record import Files, SubjectRecord


def digest(path: str) -> str:
    """Empty if there is no such file to read."""
    if not path:
        return ""
    import hashlib  # slow to load, and few steps need it

    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return ""


def merged(asked: Files, left: Files | None) -> Files:
    """A path that the step once made is still needed if a later call leaves it out."""
    return (
        evolve(left, site=asked.site, makes=asked.makes or left.makes, saves=asked.saves)
        if left
        else asked
    )


def are_gone(files: Files) -> bool:
    if files.outdated or is_missing(files.makes):
        return True
    return bool(files.saves) and not (files.digest and files.digest == digest(files.saves))


def were_replaced(files: Files) -> bool:
    """Whether the saved output has given way to something else."""
    return bool(files.digest) and digest(files.saves) not in ("", files.digest)


def wiped(record: SubjectRecord, item: str | None = None, *, saved_too: bool = True) -> list[str]:
    """The keys of the completed steps whose files are gone: all, or those that an item needs."""
    return [
        key
        for key, files in record.files.items()
        if key not in record.steps and (item is None or files.site.item in ("", item))
        if files.outdated or is_missing(files.makes) or (saved_too and is_missing(files.saves))
    ]


def is_missing(path: str) -> bool:
    return bool(path) and not os.path.exists(path)
