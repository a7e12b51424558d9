"""The manual's queries work in the real sqlite3 and psql programs."""

import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
import servers
from support import FIXTURES, ROOT

import failure_policy as fp


def manual(heading):
    section = (ROOT / "docs/stores.md").read_text().split(f"### {heading}\n")[1].split("\n#")[0]
    return re.findall(r"(?s)```text\n(.*?)```", section)


def run(program, *arguments, script):
    servers.require(program)
    return subprocess.check_output([program, *arguments], input=script, text=True).splitlines()


def in_sqlite3(script):
    return run("sqlite3", "-bail", "state.db", script=script)


def damaged_store(url):
    store = fp.open_store(url)
    fp.Cycle(store, "1", worker="w").begin("b", items=["x"]).consume("x", limit=1)
    store.swap("subject/damaged", None, b'{"format')
    with pytest.raises(fp.RecordError):
        fp.Cycle(store, "1", worker="w").begin("damaged")
    return store


def assert_repairs(store, repair):
    data, token = store.load("subject/b")
    shown = repair()
    assert {"subject/b", "subject/damaged", data.decode()} == set(shown)
    assert not store.swap("subject/b", token, data)  # a worker that loaded it before
    cycle = fp.Cycle(store, "1", worker="w")
    assert cycle.begin("b", items=["x"]).data == {"note": "checked"}
    assert cycle.begin("damaged")
    assert fp.StoredLedger(store).used("b/x") == 1


@pytest.fixture
def sqlite_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return damaged_store("sqlite:///state.db")


def test_find_correct_delete_and_restore_with_sqlite3(sqlite_store):
    repair, restore = manual("With sqlite3")
    before, _ = sqlite_store.load("subject/b")
    assert_repairs(sqlite_store, lambda: in_sqlite3(repair))
    in_sqlite3(restore)
    assert sqlite_store.load("subject/b")[0] == before


def test_the_table_itself_can_be_repaired_too(sqlite_store):
    in_sqlite3("DELETE FROM failure_policy WHERE key = CAST('subject/damaged' AS BLOB);")
    assert sqlite_store.keys("subject/") == ["subject/b"]
    in_sqlite3("UPDATE failure_policy SET data = 'text'")
    assert sqlite_store.load("subject/b")[0] == b"text"


def test_a_file_of_the_first_release_gains_the_view_and_keeps_its_blobs(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as database:
        database.executescript((FIXTURES / "format-1/sqlite.sql").read_text())
        store = fp.open_store(f"sqlite:///{tmp_path}/state.db")
        store.swap("new", None, b"1")
        database.execute("UPDATE failure_policy_records SET data = data || ' '")
        database.execute("INSERT INTO failure_policy_records VALUES ('by hand', '2')")
        keys = store.keys()
        assert len(keys) == 7
        for key in keys:  # as that release loads one
            query = "SELECT data, token FROM failure_policy WHERE key = ?"
            assert database.execute(query, [key.encode()]).fetchone() == store.load(key)


@pytest.mark.server
def test_find_correct_and_delete_with_psql(running):
    server, [repair] = running("postgresql"), manual("With psql")
    options = ("--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1")
    assert_repairs(
        damaged_store(server.url), lambda: run("psql", *options, server.url, script=repair)
    )
