"""`run --result`, and what `run` tells a fleet."""

import json
import os
from datetime import timedelta

import pytest
from support import REVOKED, command, instant, printing

import failure_policy as fp


@pytest.fixture
def result(tmp_path):
    return tmp_path / "result.json"


@pytest.fixture
def fleet(tmp_path):
    return "--policy", "fleet", "--store", f"sqlite:///{tmp_path}/fleet.db"


@pytest.mark.parametrize(
    ("tool", "program", "ending", "status", "kind"),
    [
        ("command", printing("PLANTED"), "done", 0, None),
        ("command", printing("PLANTED", 75), "pending", 75, None),
        ("command", printing("PLANTED", 1), "blocked", 4, "unknown_error"),
        ("claude", printing(f"{REVOKED} PLANTED", 1), "aborted", 3, "not_authenticated"),
    ],
)
def test_every_ending_is_written_in_fixed_words(cli, result, tool, program, ending, status, kind):
    assert cli("run", "--tool", tool, "--result", result, *program)[0] == status
    expected = {"ending": ending, "exit_status": status, "kind": kind, "retry_at": None}
    assert json.loads(result.read_text()).items() >= expected.items()
    assert "PLANTED" not in result.read_text()


def test_it_says_to_come_back_at_the_stated_reset(cli, result):
    spent = printing("Claude AI usage limit reached|4102444800", 1)
    cli("run", "--tool", "claude", "--result", result, *spent)
    assert json.loads(result.read_text())["retry_at"] == "2100-01-01T00:00:00Z"


def test_in_a_fleet_it_says_to_come_back_for_the_next_probe(cli, result, fleet):
    for _ in range(2):  # the second time, no call is made
        cli("run", *fleet, "--tool", "claude", "--result", result, *printing(REVOKED, 1))
        probe = fp.StoredBreaker(fp.open_store(fleet[-1])).status("claude").until
        retry_at = instant(json.loads(result.read_text())["retry_at"])
        assert probe <= retry_at < probe + timedelta(seconds=1)


@pytest.mark.parametrize("name", ["no/folder.json", "."])
def test_a_path_that_cannot_be_written_is_refused_before_anything_runs(cli, tmp_path, name):
    calls = tmp_path / "calls"
    assert cli("run", "--result", tmp_path / name, *printing(calls=calls))[0] == 2
    assert not calls.exists()


def test_a_run_that_reaches_no_ending_leaves_no_earlier_one(cli, result):
    cli("run", "--result", result, *printing())
    assert cli("run", "--result", result, "--policy", "no-such", *printing())[0] == 2
    assert result.read_text() == ""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_result_that_is_lost_spoils_a_success_and_hides_no_failure(cli):
    assert cli("run", "--result", "/dev/full", *printing())[0] == 4
    status, _, err = cli("run", "--tool", "claude", "--result", "/dev/full", *printing(REVOKED, 1))
    assert status == 3
    assert "authentication" in err.splitlines()[-1]


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_the_result_can_follow_the_output():
    lines = command("run", "--result", "/dev/stdout", *printing("said\n")).stdout.splitlines()
    assert lines[0] == "said"
    assert json.loads(lines[1])["ending"] == "done"


def test_an_items_own_code_never_touches_a_fleets_breaker(cli, fleet):
    statuses = {cli("run", *fleet, "--untrusted", *printing("", 1))[0] for _ in range(5)}
    assert statuses == {4}
    assert fp.open_store(fleet[-1]).keys() == []
