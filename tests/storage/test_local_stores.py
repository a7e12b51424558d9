"""The SQLite and folder stores: what they create, how they wait, and how they flush."""

import errno
import multiprocessing
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import failure_policy as fp
from failure_policy._storage.backends import sqlite


@pytest.mark.parametrize("form", ["sqlite:///{}/state.db", "file://{}/a/state"])
def test_reading_creates_nothing_and_sees_a_store_that_appears(form, tmp_path, cli):
    url = form.format(tmp_path)
    store = fp.open_store(url)
    assert (store.load("k"), store.keys(), store.purge()) == (None, [], 0)
    assert cli("status", "--store", url)[0] == 0
    assert not os.listdir(tmp_path)
    fp.open_store(url).swap("k", None, b"1")
    assert store.load("k")[0] == b"1"


def test_reading_leaves_another_application_s_database_as_it_was(tmp_path):
    path = tmp_path / "app.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE theirs (n)")
    before, store = path.read_bytes(), fp.open_store(f"sqlite:///{path}")
    assert (store.load("k"), store.keys(), path.read_bytes()) == (None, [], before)
    fp.open_store(f"sqlite:///{path}").swap("k", None, b"1")
    assert store.keys() == ["k"]


@pytest.mark.parametrize(
    "form",
    [
        "sqlite:///{}/absent/s.db",
        "sqlite:///{}/notes",
        "sqlite:///{}/notes/s.db",
        "file://{}/notes",
    ],
)
def test_a_place_that_cannot_hold_a_store_is_not_read_as_empty(form, tmp_path):
    (tmp_path / "notes").write_text("These are not records.")
    store = fp.open_store(form.format(tmp_path))
    for read in (store.load, store.keys):
        with pytest.raises(fp.StoreError):
            read("k")


def test_a_folder_lists_one_sort_of_key_without_reading_the_others(tmp_path, monkeypatch):
    store, read = fp.open_store(tmp_path.as_uri()), []
    for key in ("subject/a", "allowance/a", "allowance/b"):
        store.swap(key, None, b"1")
    read_bytes = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path) or read_bytes(path))
    assert store.keys("subject/") == ["subject/a"]
    assert len(read) == 1


def write_some(url, barrier, worker):
    store = fp.open_store(url)
    barrier.wait(60)
    for n in range(10):
        assert store.load(f"{worker}/{n}") is None
        assert store.swap(f"{worker}/{n}", None, b"1")


@pytest.mark.skipif(sys.platform != "linux", reason="only fork starts so many quickly")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_no_request_fails_among_32_processes_on_a_new_file(tmp_path):
    url, fork = f"sqlite:///{tmp_path}/state.db", multiprocessing.get_context("fork")
    barrier = fork.Barrier(32)
    workers = [fork.Process(target=write_some, args=(url, barrier, n)) for n in range(32)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert len(fp.open_store(url).keys()) == 320


def test_a_write_waits_for_a_lock_but_not_for_ever(tmp_path, monkeypatch):
    store = fp.open_store(f"sqlite:///{tmp_path}/state.db")
    store.swap("first", None, b"1")
    with closing(sqlite3.connect(tmp_path / "state.db")) as operator:
        operator.execute("BEGIN IMMEDIATE")
        with monkeypatch.context() as impatient, pytest.raises(fp.StoreError, match="locked"):
            impatient.setattr(sqlite, "LOCK_SECONDS", 0)
            store.swap("k", None, b"1")
        monkeypatch.setattr(sqlite.time, "sleep", lambda _: operator.rollback())
        assert store.swap("k", None, b"1")


def test_sqlite_asks_for_a_full_flush_on_every_connection_that_writes(tmp_path):
    store = fp.open_store(f"sqlite:///{tmp_path}/state.db")
    for key in "ab":
        store.swap(key, None, b"1")
        assert [store._read(f"PRAGMA {name}") for name in ("synchronous", "fullfsync")] == [
            [(2,)],
            [(1,)],
        ]
        store.close()


@pytest.fixture
def macos(monkeypatch, tmp_path):
    """A folder store on what seems to be macOS. Call it with what a full flush does."""
    fcntl = pytest.importorskip("fcntl")
    store = fp.open_store(tmp_path.as_uri())

    def with_flush(flush):
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        monkeypatch.setattr(fcntl, "fcntl", flush)
        return store

    return with_flush


def test_on_macos_the_drive_is_flushed_for_the_file_and_then_its_folder(macos, tmp_path):
    flushed = []
    macos(lambda file, command: flushed.append((os.fstat(file).st_ino, command))).swap(
        "k", None, b"1"
    )
    [record] = tmp_path.glob("*.json")
    assert flushed == [(record.stat().st_ino, 51), (tmp_path.stat().st_ino, 51)]


def test_a_volume_without_a_full_flush_works_and_one_that_fails_it_does_not(macos):
    def raising(number):
        def flush(*_):
            raise OSError(number, os.strerror(number))

        return flush

    assert macos(raising(errno.ENOTSUP)).swap("a", None, b"1")
    with pytest.raises(fp.StoreError):
        macos(raising(errno.EIO)).swap("b", None, b"1")


def test_a_locked_file_is_not_read_as_empty_by_one_who_saw_it_empty_before(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_SECONDS", 0)
    store = fp.open_store(f"sqlite:///{tmp_path}/app.db")
    with closing(sqlite3.connect(tmp_path / "app.db", isolation_level=None)) as other:
        other.execute("CREATE TABLE theirs (n)")
        assert store.load("k") is None
        other.execute("CREATE TABLE failure_policy (key, token, data)")
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(fp.StoreError, match="locked"):
            store.load("k")
