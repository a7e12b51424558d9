"""Whether what a step left on disk is still there."""

from __future__ import annotations

import os
from pathlib import Path

from attrs import evolve

from .rules.record import Files, SubjectRecord


def digest(path: str) -> str:
    """Empty if there is no such file to read."""
    import hashlib  # slow to load, and few steps need it

    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return ""


def merged(asked: Files, left: Files | None) -> Files:
    """A path that the step once made is still needed if a later call leaves it out."""
    return evolve(asked, makes=asked.makes or left.makes, digest=left.digest) if left else asked


def are_gone(files: Files) -> bool:
    if files.makes and not os.path.exists(files.makes):
        return True
    return bool(files.saves) and not (files.digest and files.digest == digest(files.saves))


def wiped(record: SubjectRecord, item: str | None = None) -> list[str]:
    """The keys of the completed steps whose paths are gone: all, or those an item needs."""
    return [
        key
        for key, files in record.files.items()
        if files.makes and (item is None or files.site.item in ("", item))
        if key not in record.steps and not os.path.exists(files.makes)
    ]
