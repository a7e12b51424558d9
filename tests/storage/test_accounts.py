"""A worker and a monitor under different accounts, on the stores that are files."""

import multiprocessing
import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import failure_policy as fp
from failure_policy._storage.backends import sqlite

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="it switches accounts"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
WORKER, MONITOR, GROUP = 61001, 61002, 61003


class Account:
    """A process of another account, which calls functions with its own handle on a store."""

    def __init__(self, uid, url):
        fork = multiprocessing.get_context("fork")
        self.pipe, theirs = fork.Pipe()
        self.process = fork.Process(target=self.serve, args=(uid, url, theirs))
        self.process.start()

    @staticmethod
    def serve(uid, url, pipe):
        os.setgroups([GROUP])
        os.setgid(uid)
        os.setuid(uid)
        os.umask(0o022)
        store = fp.open_store(url)
        while True:
            try:
                pipe.send(pipe.recv()(store))
            except Exception as error:
                pipe.send(error)

    def __call__(self, function):
        self.pipe.send(function)
        return self.answer()

    def answer(self):
        assert self.pipe.poll(60)
        return self.pipe.recv()

    def kill(self):
        self.process.kill()
        self.process.join()


def charge(store):
    return fp.StoredLedger(store).consume("k", attempt_id=os.urandom(8).hex(), limit=999).used


def used(store):
    assert store.keys() == ["allowance/k"]
    return fp.StoredLedger(store).used("k")


def close(store):
    store.close()


@pytest.fixture
def folder(tmp_path):
    for url in (f"sqlite:///{tmp_path}/warm.db", (tmp_path / "warm").as_uri()):
        charge(fp.open_store(url))  # the other accounts may have no right to import anything
    with tempfile.TemporaryDirectory(suffix=" ?#%") as name:
        os.chown(name, WORKER, WORKER)
        os.chmod(name, 0o777)
        yield Path(name)


@pytest.fixture
def account(folder):
    def start(uid, scheme="sqlite:///"):
        started = Account(uid, (folder / "state").as_uri().replace("file://", scheme))
        stack.callback(started.kill)
        return started

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("scheme", ["sqlite:///", "file://"])
@pytest.mark.parametrize("mode", [0o755, 0o777], ids=oct)
@pytest.mark.parametrize("worker_is", ["running", "finished", "killed"])
def test_a_monitor_sees_every_charge_and_leaves_nothing(account, folder, scheme, mode, worker_is):
    folder.chmod(mode)
    worker, monitor = account(WORKER, scheme), account(MONITOR, scheme)
    for count in (1, 2):
        assert worker(charge) == count
        if worker_is == "finished":
            worker(close)
        elif worker_is == "killed":
            worker.kill()
            worker = account(WORKER, scheme)
        assert monitor(used) == count
        assert {path.stat().st_uid for path in folder.rglob("*")} == {WORKER}


def test_a_monitor_that_tries_to_write_is_refused_and_locks_nobody_out(account):
    worker, monitor = account(WORKER), account(MONITOR)
    worker(charge)
    worker(close)
    assert "may not write" in str(monitor(charge))
    assert worker(charge) == 2


@pytest.mark.parametrize("scheme", ["sqlite:///", "file://"])
def test_a_store_that_may_not_be_read_is_not_empty(account, folder, scheme):
    account(WORKER, scheme)(charge)
    (folder / "state").chmod(0o700)
    assert isinstance(account(MONITOR, scheme)(used), fp.StoreError)


@pytest.mark.parametrize("mode", [0o640, 0o660], ids=oct)
def test_the_group_of_the_file_is_the_group_of_its_log(account, folder, mode):
    worker, monitor = account(WORKER), account(MONITOR)
    worker(charge)
    worker(close)
    os.chown(folder / "state", WORKER, GROUP)
    (folder / "state").chmod(mode)
    assert monitor(used) == 1
    assert worker(charge) == 2
    assert monitor(used) == 2


def charge_and_close_often(store):
    for _ in range(100):
        count = charge(store)
        store.close()
    return count


def watch_until_done(store):
    seen = [0]
    while seen[-1] <= 100:
        seen.append(used(store))
    return seen == sorted(seen)


def test_a_monitor_keeps_up_with_a_worker_that_comes_and_goes(account):
    worker, monitor = account(WORKER), account(MONITOR)
    worker(charge)
    monitor.pipe.send(watch_until_done)
    assert worker(charge_and_close_often) == 101
    assert monitor.answer() is True


def stop_in_a_read(store):
    def stop(connection):
        sqlite._has_table = has_table
        found = has_table(connection)
        os.kill(os.getpid(), signal.SIGSTOP)
        return found

    has_table, sqlite._has_table = sqlite._has_table, stop
    return fp.StoredLedger(store).used("k")


def test_a_monitor_that_stalls_delays_no_worker_and_then_sees_what_it_wrote(account):
    worker, monitor = account(WORKER), account(MONITOR)
    worker(charge)
    worker(close)
    monitor.pipe.send(stop_in_a_read)
    os.waitpid(monitor.process.pid, os.WUNTRACED)
    assert worker(charge) == 2
    worker(close)
    os.kill(monitor.process.pid, signal.SIGCONT)
    assert monitor.answer() == 2
