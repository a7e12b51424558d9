"""One readable JSON file for each key, in a folder."""

from __future__ import annotations

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ..._model.errors import RecordError, StoreError
from ..protocol import ShippedStore, key_bytes, new_token

_LOCK_SECONDS = 5
_KEY = rb'"key":\s*("(?:[^"\\]|\\.)*")'
# The data stands verbatim between "record": and the last brace, so any bytes survive.
_FILE = re.compile(
    rb"(?s)(?:\xef\xbb\xbf)?\s*\{\s*" + _KEY + rb',\s*"token":\s*"(\w+)",\s*"record":(.*)\}\s*'
)


class FolderStore(ShippedStore):
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).absolute()

    def load(self, key: str) -> tuple[bytes, str] | None:
        path = self._path(key)
        try:
            found = _FILE.fullmatch(path.read_bytes())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(str(error)) from None
        if not found:
            raise RecordError(f"it is corrupt: see the file {str(path)!r}")
        return found[3], found[2].decode()

    def keys(self, prefix: str = "") -> list[str]:
        keys = []
        for path in self._folder.glob("*.json"):
            with suppress(FileNotFoundError, ValueError):  # purged meanwhile, or not a record
                # Only the opening is needed, so a truncated record is still listed.
                if found := re.search(_KEY, path.read_bytes()):
                    keys.append(json.loads(found[1]))
        return sorted(key for key in set(keys) if key.startswith(prefix))

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        try:
            if not self._folder.is_dir():
                self._folder.mkdir(parents=True, exist_ok=True)
                _sync(self._folder.parent)
            # A new lock each time, so that none is shared between threads or across a fork.
            with FileLock(self._folder / ".lock").acquire(_LOCK_SECONDS, poll_interval=0.002):
                if (self.load(key) or (b"", None))[1] != token:
                    return False
                if data is None:
                    self._path(key).unlink()
                else:
                    self._write(key, data)
                _sync(self._folder)
                return True
        except OSError as error:
            raise StoreError(str(error)) from None

    def _write(self, key: str, data: bytes) -> None:
        draft = self._folder / ".draft"  # one name, used under the lock: a crash leaves no litter
        opening = f'{{"key": {json.dumps(key)},\n "token": "{new_token()}",\n "record":'
        with draft.open("wb") as file:
            file.write(opening.encode() + data + b"}\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path(key))

    def _path(self, key: str) -> Path:
        """The hash keeps keys apart on any file system; the words are for people."""
        words = re.sub(r"[^a-z0-9]+", "-", key[:60].lower()).strip("-")[:60] or "key"
        return self._folder / f"{words}-{hashlib.sha256(key_bytes(key)).hexdigest()[:32]}.json"


def _sync(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
