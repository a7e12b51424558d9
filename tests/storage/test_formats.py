"""What any release stored opens, whole, in this one."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import FIXTURES, NOW, Clock, Script, later

import failure_policy as fp

FORMAT_1 = FIXTURES / "format-1"


@pytest.fixture(params=["file", "sqlite"])
def old_store(request, tmp_path):
    if request.param == "file":
        return fp.open_store(shutil.copytree(FORMAT_1 / "folder", tmp_path / "state").as_uri())
    with closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.executescript((FORMAT_1 / "sqlite.sql").read_text())
    return fp.open_store(f"sqlite:///{tmp_path}/state.db")


def test_a_format_1_store(old_store):
    cycle = fp.Cycle(old_store, "3", clock=Clock(later(5400)))
    options = {"version": "v1", "items": {"a": 1, "b": 2, "c": 3}, "rule": "earliest_valid"}
    bounty = cycle.begin("open", **options)
    assert bounty.standings == {"a": fp.Failed("wrong"), "b": None, "c": fp.Passed()}
    assert (bounty.data, bounty.held) == ({"note": {"n": [1]}}, True)
    assert [bounty.start(step).action for step in ("fetch", "pay", "deliver")] == [
        "done",
        "in_doubt",
        "held",
    ]
    assert (
        bounty.step("read", Script(fp.Failure("not_authenticated")), provider="claude").action
        == "stop"
    )
    assert [report.id for report in cycle.outbox()] == ["subject/open/pay/human_review_hold#2"]
    assert cycle.begin("settled") is None
    assert fp.StoredLedger(old_store).consume("open/a", attempt_id="2", limit=9).repeat
    assert fp.StoredLedger(old_store).used("open/a") == 2
    assert fp.StoredBreaker(old_store).status("codex").resets_at == later(86_400)


def test_format_1_values():
    stored = json.loads((FORMAT_1 / "values.json").read_text())
    value = {
        name: fp.from_data(getattr(fp, name), data, policy=fp.GUARDIAN)
        for name, data in stored.items()
    }
    assert value["Breaker"].status("p") == fp.Outage(kind="not_authenticated", since=NOW)
    assert value["Permit"] == fp.Permit("p", 2, probe=True)
    assert value["Blockers"].outbox == (value["Report"],)
    assert value["Report"].site == value["Hold"].site
    assert (value["Report"].status, value["Hold"].cycles, value["Allowance"].used) == (401, 1, 1)
