"""A store in an earlier format opens whole, however its migration is interrupted."""

import json
import subprocess
import sys
from contextlib import suppress

import pytest
from support import (
    AUTH,
    RELEASES,
    Clock,
    Crash,
    FaultyStore,
    Script,
    TwoMethods,
    later,
    load_fixture,
    read,
    released,
    stored_bytes,
)

import failure_policy as fp

UNSENT = [
    "subject/healed/read/permission_denied#",
    "item/spent/x/%28consume%29/allowance_exhausted#",
]
DOCKER = read("command", 127, stderr="sh: docker: command not found")


def busy(store):
    return load_fixture(store, "format-1-busy.json")


def cycle(store, name):
    return fp.Cycle(store, str(name), worker="new", clock=Clock(later(1800 * name)))


def check_whole(store, numbers=(5, 6), extra=()):
    """Meet every old blocker again, and then mend them all."""
    pay, sent = Script(None), []
    assert cycle(store, 1).finish().exit_status == 3  # its result is remembered too

    def run(name, key, tool, gpu):
        this = cycle(store, name)
        for dead in ("dead-2", "dead-1"):
            this.work(dead, lambda b: b.step("read", lambda: key, provider="claude"))
        this.work("tool", lambda b: b.step("run", lambda: tool, host="box"))
        this.work("gpu", lambda b: b.require("gpu", present=gpu))
        this.work("spent", lambda b: b.consume("x", limit=1) and pay())
        for subject in ("doubt", "paid", "killed", "settled"):
            this.work(subject, lambda b: b.step("pay", pay, repeatable=False))
        this.send_reports(sent.append)

    run(3, AUTH, DOCKER, False)
    old = [f"{identity}{number}" for identity, number in zip(UNSENT, numbers, strict=True)]
    assert [report.id for report in sent[:2]] == old
    assert [bool(report.cleared) for report in sent[:2]] == [True, False]
    assert [(r.site.subject, r.kind) for r in sent[2:]] == [("killed", "human_review_hold"), *extra]
    assert pay.calls == 0

    run(4, None, None, True)
    sent.clear()
    again = cycle(store, 5)
    again.work("next", lambda b: b.step("read", lambda: AUTH, provider="claude"))
    again.work("gpu", lambda b: b.require("gpu", present=False))
    again.send_reports(sent.append)
    assert [int(report.id.split("#")[1]) for report in sent] == [numbers[1] + 1] * 2


def test_on_every_shipped_store(url):
    check_whole(busy(fp.open_store(url)))


def test_on_a_store_of_two_methods():
    check_whole(busy(TwoMethods()))


def test_format_2_on_every_shipped_store(url):
    check_whole(load_fixture(fp.open_store(url), "format-2.json"), numbers=(1, 1))


def migration_writes(fixture="format-1-busy.json"):
    counted = FaultyStore(load_fixture(TwoMethods(), fixture))
    cycle(counted, 3).resume("paid")
    return counted.writes


@pytest.mark.parametrize("fault", ["crash before", "crash after"])
@pytest.mark.parametrize("write", range(migration_writes()))
def test_killed_at_every_write(write, fault):
    store = busy(TwoMethods())
    with pytest.raises(Crash):
        cycle(FaultyStore(store, {write: fault}), 3).resume("paid")
    check_whole(store)


@pytest.mark.parametrize("fault", ["crash before", "crash after", "overtaken"])
@pytest.mark.parametrize("write", range(migration_writes("format-2.json")))
def test_format_2_killed_or_overtaken_at_every_write(write, fault):
    store = load_fixture(TwoMethods(), "format-2.json")

    class Mistreated(FaultyStore):
        def swap(self, key, token, data):
            if (self.writes, fault) == (write, "overtaken"):
                cycle(store, 3).resume("paid")
            return super().swap(key, token, data)

    with suppress(Crash):
        cycle(Mistreated(store, {write: fault}), 3).resume("paid")
    assert {"doubt", "dead-1", "spent"} <= set(cycle(store, 3).unfinished())
    check_whole(store, numbers=(1, 1))


@pytest.mark.parametrize("write", range(migration_writes()))
def test_a_worker_that_is_overtaken_at_every_write_undoes_nothing(write):
    store, sent = busy(TwoMethods()), []

    class Overtaken(FaultyStore):
        def swap(self, key, token, data):
            if self.writes == write:
                quick = cycle(store, 3)
                quick.work("dead-1", lambda b: b.step("read", lambda: None, provider="claude"))
                quick.send_reports(sent.append)
                quick.finish()
            return super().swap(key, token, data)

    slow = cycle(Overtaken(store), 4)
    slow.work("new", lambda b: b.step("read", lambda: AUTH, provider="claude"))
    slow.work("doubt", lambda b: None)
    slow.send_reports(sent.append)
    ids = [UNSENT[0] + "5", UNSENT[1] + "6", "provider/claude/not_authenticated#7"]
    assert [report.id for report in sent] == ids


def test_status_reads_format_1_and_changes_nothing(cli, tmp_path):
    store = busy(fp.open_store(url := f"sqlite:///{tmp_path}/state.db"))
    before = stored_bytes(store)
    seen = json.loads(cli("status", "--json", "--store", url)[1])
    assert (len(seen["blockers"]), seen["unsent"], stored_bytes(store)) == (5, 2, before)


@pytest.mark.parametrize("migrated", [True, False], ids=["migrated", "new"])
@pytest.mark.parametrize("release", RELEASES)
def test_an_earlier_release_refuses_the_store(tmp_path, migrated, release):
    released(release, "src", tmp_path)
    store = fp.open_store(url := f"sqlite:///{tmp_path}/state.db")
    cycle(busy(store) if migrated else store, 3).work("healed", lambda b: None)
    for verb in (["begin", "unseen"], ["begin", "healed"], ["outbox"], ["finish"]):
        command = [sys.executable, "-m", "failure_policy", *verb, "--store", url, "--cycle", "9"]
        old = subprocess.run(command, cwd=tmp_path / "src", capture_output=True, text=True)
        assert (old.returncode, "upgrade failure-policy" in old.stdout) == (4, True)


def test_an_optional_member_may_be_absent_or_unknown_and_a_required_one_may_not(store):
    cycle(store, 1).begin("b", items=["x"]).judge("x", fp.Passed())

    def edit(change):
        data, token = store.load("subject/b")
        change((record := json.loads(data))["value"])
        store.swap("subject/b", token, json.dumps(record).encode())

    edit(lambda value: (value.pop("history"), value.update(added_later=1)))
    assert cycle(store, 2).begin("b").gate().outcome == "passed"
    for damage in (lambda value: value.update(done="x"), lambda value: value.pop("effects")):
        edit(damage)
        with pytest.raises(fp.RecordError, match="corrupt"):
            cycle(store, 3).begin("b")


@pytest.mark.parametrize(("removed", "reports"), [(["dead-1"], 0), (["dead-1", "dead-2"], 1)])
def test_a_migrated_blocker_knows_every_subject_behind_it(removed, reports):
    this = cycle(busy(TwoMethods()), 3)
    for subject in removed:
        this.remove(subject)
    this.work("new", lambda b: b.step("read", lambda: AUTH, provider="claude"))
    assert sum(report.kind == "not_authenticated" for report in this.outbox()) == reports


def test_a_store_that_was_never_in_format_1_reports_a_missing_program_after_a_nameless_one(store):
    nameless = fp.Failure("missing_capability", detail="docker is needed")
    for name, failure in enumerate((nameless, DOCKER)):
        cycle(store, name).work("b", lambda b, f=failure: b.step("run", lambda: f, host="box"))
    assert len(cycle(store, 2).outbox()) == 2


def test_confirm_is_asked_about_an_attempt_that_format_1_stored():
    pay = Script(None)
    answer = cycle(busy(TwoMethods()), 3).begin("dead-1").step("read", pay, confirm=lambda: True)
    assert (bool(answer), pay.calls) == (True, 0)
