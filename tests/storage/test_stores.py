import json
import multiprocessing
import os
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest
from support import FaultyStore

import failure_policy as fp
from failure_policy.testing import check_ledger, check_store


def test_the_shipped_stores_conform(url):
    store = fp.open_store(url)
    check_store(
        lambda: fp.open_store(url), delete=lambda key: store._replace(key, store.load(key)[1], None)
    )
    check_ledger(lambda: fp.StoredLedger(store))  # one handle, shared by threads


def test_the_memory_store_conforms(store):
    check_store(lambda: store)
    check_ledger(lambda: fp.StoredLedger(store))


class LastWriterWins:
    def __init__(self):
        self.records = {}

    def load(self, key):
        return self.records.get(key)

    def holds(self, key, token):
        return (token is None) == (key not in self.records)

    def swap(self, key, token, data):
        if holds := self.holds(key, token):
            self.records[key] = (data, object())
        return holds


class ChecksThenWrites(LastWriterWins):
    """Right for one caller. Racing callers all pass the check before any of them writes."""

    checked = threading.Barrier(4, timeout=60)

    def holds(self, key, token):
        holds = self.records.get(key, (None, None))[1] is token
        if threading.current_thread() is not threading.main_thread():
            self.checked.wait()
        return holds


@pytest.mark.parametrize("broken", [LastWriterWins, ChecksThenWrites])
def test_the_suite_rejects_a_store_that_loses_updates(broken):
    store = broken()
    with pytest.raises(AssertionError, match="updates are lost"):
        check_store(lambda: store)


def test_the_suite_rejects_a_ledger_that_forgets():
    with pytest.raises(AssertionError, match="another handle sees a charge"):
        check_ledger(lambda: fp.StoredLedger(fp.open_store("memory://")))


def test_any_key_and_any_bytes_are_safe(url, tmp_path):
    store = fp.open_store(url)
    keys = ["", "../../escape", "/abs", "nul\0", "\ud800", "CON", "A", "a", "é" * 9000]
    for key in keys:
        assert store.swap(key, None, b' \xff}"\n' + key.encode(errors="replace"))
    assert all(store.load(key)[0] == b' \xff}"\n' + key.encode(errors="replace") for key in keys)
    assert store.keys("") == sorted(keys)
    assert store.keys("../") == ["../../escape"]
    assert all(path.name.startswith("state") for path in tmp_path.iterdir())


def test_any_start_of_a_key_lists_exactly_the_keys_that_have_it(url):
    store, keys = fp.open_store(url), ["a/B c", "a/b", "a*", "a?[b]", "a\\b", "/é", "x" * 61 + "y"]
    for key in keys:
        store.swap(key, None, b"1")
    for start in {key[:length] for key in keys for length in (1, 2, 3, 4, 62)}:
        assert store.keys(start) == sorted(key for key in keys if key.startswith(start))


def test_a_file_is_readable_json_and_survives_an_editor(tmp_path):
    ledger = fp.StoredLedger(fp.open_store(f"file://{tmp_path}"))
    ledger.consume("bounty-7", attempt_id="a", limit=2)
    [path] = tmp_path.glob("allowance-bounty-7-*.json")
    document = json.loads(path.read_text())
    assert document["key"] == "allowance/bounty-7"
    path.write_text(json.dumps(document, indent=2) + "\n\n", encoding="utf-8-sig", newline="\r\n")
    assert ledger.used("bounty-7") == 1
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(fp.RecordError, match="allowance/bounty-7"):
        ledger.consume("bounty-7", attempt_id="b", limit=2)
    assert len(path.read_bytes()) == 40


def consume_one(url, barrier, attempt_id):
    barrier.wait(60)
    return fp.StoredLedger(fp.open_store(url)).consume("k", attempt_id=attempt_id, limit=3).granted


def test_the_limit_holds_among_processes_that_all_open_a_new_store_at_once(url):
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(8, spawn) as pool:
        assert sum(pool.map(consume_one, [url] * 8, [manager.Barrier(8)] * 8, "abcdefgh")) == 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_store_that_is_open_across_a_fork_works_on_both_sides(url):
    ledger = fp.StoredLedger(fp.open_store(url))

    def consume(side):
        for n in range(20):
            assert ledger.consume("k", attempt_id=f"{side}-{n}", limit=99)

    consume("before")
    child = multiprocessing.get_context("fork").Process(target=consume, args=["child"])
    child.start()
    consume("parent")
    child.join(60)
    assert (child.exitcode, ledger.used("k")) == (0, 60)


@pytest.mark.parametrize("fault", ["reply lost", "false after commit"])
def test_a_call_recognises_its_own_write_and_a_later_one_is_a_repeat(store, fault):
    ledger = fp.StoredLedger(FaultyStore(store, {0: fault}))
    assert ledger.consume("k", attempt_id="a", limit=1).granted
    assert ledger.consume("k", attempt_id="a", limit=1) == fp.Grant(
        granted=False, repeat=True, used=1, limit=1
    )


def test_it_does_so_even_if_another_worker_wrote_in_between(store):
    class Overtaken(FaultyStore):
        def swap(self, key, token, data):
            store.swap(key, token, data)
            fp.StoredLedger(store).consume("k", attempt_id="other", limit=2)
            return False

    assert fp.StoredLedger(Overtaken(store)).consume("k", attempt_id="a", limit=2).granted
    assert fp.StoredLedger(store).used("k") == 2


def test_nothing_is_written_when_nothing_changed(store):
    counted = FaultyStore(store)
    for attempt_id in "aab":
        fp.StoredLedger(counted).consume("k", attempt_id=attempt_id, limit=1)
    assert counted.writes == 1


def test_the_update_loop_ends_at_its_deadline(store):
    class Contended(FaultyStore):
        def swap(self, key, token, data):
            return False

    with pytest.raises(fp.StoreError, match="deadline"):
        fp.StoredLedger(Contended(store), deadline=0).consume("k", attempt_id="a", limit=1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "corrupt"),
        (b'{"format": 1, "type": "allowance", "val', "corrupt"),
        (b"[" * 200_000, "corrupt"),
        (b"{}", "corrupt"),
        (b'{"format": 1, "type": "allowance", "value": {}}', "corrupt"),
        (b'{"format": 1, "type": "allowance", "value": {"charges": []}}', "corrupt"),
        (b'{"format": 1, "type": "allowance", "value": {"charges": {"a": 1}}}', "corrupt"),
        (b'{"format": 1, "type": "hold", "value": {}}', "not of the type"),
        (b'{"format": 4, "type": "allowance", "value": {"charges": {}}}', "upgrade"),
    ],
    ids=range(9),
)
def test_a_corrupt_or_newer_record_names_its_key_and_is_left_alone(store, data, cause):
    store.swap("allowance/k", None, data)
    with pytest.raises(fp.RecordError, match=f"'allowance/k'.*{cause}"):
        fp.StoredLedger(store).consume("k", attempt_id="a", limit=1)
    assert store.load("allowance/k")[0] == data


def test_a_full_disk_grants_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    ledger = fp.StoredLedger(fp.open_store(f"file://{tmp_path}"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(fp.StoreError, match="No space left"):
        ledger.consume("k", attempt_id="a", limit=1)
    assert ledger.used("k") == 0


def test_an_unreachable_store_grants_nothing_and_its_words_are_not_repeated(tmp_path):
    class Unreachable:
        def load(self, key):
            raise ConnectionError("password=PLANTED")

    for store in (Unreachable(), fp.open_store(f"sqlite:///{tmp_path}/no/such/folder.db")):
        with pytest.raises(fp.StoreError, match="allowance/k") as caught:
            fp.StoredLedger(store).consume("k", attempt_id="a", limit=1)
        assert "PLANTED" not in str(caught.value)


@pytest.mark.parametrize(
    "bad",
    [
        "state.db",
        "sqlite://",
        "mysql://u:PLANTED@127.0.0.1",
        "redis://u:PLANTED/x@127.0.0.1",
        "postgresql://u:PLANTED%zz@127.0.0.1",
        "redis://:PLANTED@127.0.0.1?namespace=a:b",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(bad):
    with pytest.raises(ValueError, match=r"URL|namespace") as caught:
        fp.open_store(bad)
    assert "PLANTED" not in str(caught.value)


@pytest.mark.parametrize(
    ("driver", "module", "extra"),
    [
        ("filelock", "folder", "file"),
        ("redis", "redis", "redis"),
        ("psycopg", "postgresql", "postgresql"),
    ],
)
def test_a_missing_extra_says_what_to_install(monkeypatch, driver, module, extra):
    monkeypatch.setitem(sys.modules, driver, None)
    monkeypatch.delitem(sys.modules, f"failure_policy._storage.backends.{module}", raising=False)
    with pytest.raises(ImportError, match=rf"failure-policy\[{extra}\]"):
        fp.open_store(f"{extra}://127.0.0.1")


def test_only_tombstones_are_purged_and_an_old_token_stays_dead(url):
    store = fp.open_store(url)
    cycle = fp.Cycle(store, "1")
    for name in ("settled", "open"):
        cycle.begin(name, items=["x"]).consume("x", limit=1)
    cycle.remove("settled")
    store.swap("subject/damaged", None, b"{")
    _, token = store.load("subject/settled")
    assert store.purge() == 1
    assert store.keys("subject/") == ["subject/damaged", "subject/open"]
    assert not cycle.begin("settled", items=["x"]).consume("x", limit=1)
    assert not store.swap("subject/settled", token, b"{}")
