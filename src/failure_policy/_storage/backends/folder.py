"""One readable JSON file for each key, in a folder."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ..._model.errors import RecordError, StoreError
from ..protocol import key_bytes, new_token
from ..shipped import ShippedStore
from . import LOCK_SECONDS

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
        words = _words(prefix)  # only the files whose names start so are read
        try:
            names = (name for name in os.listdir(self._folder) if name.startswith(words))
            keys = {_key_in(self._folder / name) for name in names if name.endswith(".json")}
        except FileNotFoundError:
            return []
        except OSError as error:  # a folder that cannot be read is not an empty one
            raise StoreError(str(error)) from None
        return sorted(key for key in keys if key is not None and key.startswith(prefix))

    def _replace(self, key: str, token: str | None, data: bytes | None) -> bool:
        try:
            _make_folder(self._folder)
            # A new lock each time, so that none is shared between threads or across a fork.
            # Its file is never deleted, or two writers could each lock one of that name.
            lock = FileLock(self._folder / ".lock", preserve_lock_file=True)
            with lock.acquire(LOCK_SECONDS, poll_interval=0.01):
                if (self.load(key) or (b"", None))[1] != token:
                    return False
                if data is None:
                    self._path(key).unlink()
                else:
                    self._write(key, data)
                _sync_folder(self._folder)
                return True
        except OSError as error:
            raise StoreError(str(error)) from None

    def _write(self, key: str, data: bytes) -> None:
        draft = self._folder / ".draft"  # one name, used under the lock: a crash leaves no litter
        opening = f'{{"key": {json.dumps(key)},\n "token": "{new_token()}",\n "record":'
        with draft.open("wb") as file:
            file.write(opening.encode() + data + b"}\n")
            file.flush()
            _sync(file.fileno())
        draft.replace(self._path(key))

    def _path(self, key: str) -> Path:
        """The hash keeps keys apart on any file system; the words are for people."""
        digest = hashlib.sha256(key_bytes(key)).hexdigest()[:32]
        return self._folder / f"{_words(key) or 'key'}-{digest}.json"


def _words(key: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", key[:60].lower()).strip("-")[:60]


def _key_in(path: Path) -> str | None:
    # It may have been purged meanwhile, or be no record at all.
    with suppress(FileNotFoundError, IsADirectoryError, ValueError):
        # Only the opening is needed, so a truncated record is still listed.
        if found := re.search(_KEY, path.read_bytes()):
            return str(json.loads(found[1]))
    return None


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        if folder.parent != folder:
            _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's cache
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # as on a share
                raise
