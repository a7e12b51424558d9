import json
import shlex
import sys

import pytest
from support import REVOKED, command, printing, stored_bytes

import failure_policy as fp


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("FAILURE_POLICY_STORE", f"sqlite:///{tmp_path}/state.db")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "1")
    return f"sqlite:///{tmp_path}/state.db"


@pytest.fixture
def says(cli, url):
    """Runs a verb, and gives its exit status and decision. The whole object is `says.last`."""

    def says(line, *command):
        status, out, err = cli(*shlex.split(line), *command)
        says.last = json.loads(out)
        assert says.last["next"].endswith(".")
        assert "PLANTED" not in out + err
        return status, says.last["decision"]

    assert says("begin b --item x y --needs gpu") == (0, "begun")
    return says


def test_consume_exits_zero_only_when_it_grants(says, url):
    assert says("consume b x --limit 2") == (4, "missing")
    says("require b gpu -- true")
    assert says("consume b x --limit 2 --attempt-id a") == (0, "granted")
    assert says("consume b x --limit 2 --attempt-id a") == (4, "repeat")
    assert says("consume b x --limit 2") == (0, "granted")
    assert says("consume b x --limit 2") == (4, "exhausted")
    assert says("consume b y --limit 2 --worker other") == (75, "busy")
    fp.open_store(url).swap("allowance/b/y", None, b"{")
    assert says("consume b y --limit 2") == (4, "error")


def test_a_dead_key_from_step_to_finish_with_its_secret_named_by_variable(
    says, cli, url, monkeypatch
):
    monkeypatch.setenv("KEY", "PLANTED-KEY")
    dead = printing(f"PLANTED-ANSWER\n{REVOKED} PLANTED-KEY", 1)
    assert says("step b read --provider claude --tool claude --secrets KEY", *dead) == (4, "stop")
    assert (says.last["kind"], says.last["status"]) == ("not_authenticated", 401)
    assert says("gate b") == (4, "undecided")
    assert says("outbox") == (0, "send")
    assert says(f"outbox --ack {says.last['reports'][0]['id']}") == (0, "empty")
    assert says("finish") == (3, "all_down")
    assert b"PLANTED" not in stored_bytes(fp.open_store(url))
    status, _, err = cli("finish", "--secrets", "PLANTED-KEY")
    assert (status, "PLANTED" in err) == (2, False)


def test_a_step_runs_once_and_can_save_its_output(says, tmp_path):
    step = f"step b fetch --save-stdout {tmp_path}/out"
    assert says(step, *printing("PLANTED")) == says(step, *printing("again")) == (0, "done")
    assert (tmp_path / "out").read_text() == "PLANTED"
    assert says("step b deliver", *printing("", 75)) == (75, "pending")


def test_a_step_takes_no_stdin_unless_it_is_asked_to(says, tmp_path):
    out, given = tmp_path / "out", tmp_path / "in"
    given.write_text("a file")
    echo = ["--save-stdout", out, "--", sys.executable, "-c", "print(open(0).read(), end='')"]
    for step, (stdin, read) in enumerate(
        [([], ""), (["--stdin", "-"], "a pipe"), (["--stdin", given], "a file")]
    ):
        assert command("step", "b", step, *stdin, *echo, stdin="a pipe").returncode == 0
        assert out.read_text() == read


def test_a_bare_begin_keeps_the_items_and_needs(says):
    assert says("begin b --needs jq,gpu disk") == says("begin b") == (0, "begun")
    assert says("gate b") == (4, "undecided")
    assert says("require b gpu", *printing("", 1)) == (4, "stop")
    says("begin empty --rule earliest_valid --item")
    assert says("gate empty") == (0, "no_valid_item")


def test_status_says_when_a_store_is_empty(cli, url):
    assert "check its URL" in cli("status")[1]


def test_steps_that_the_agent_makes_itself(says, cli, tmp_path):
    (tmp_path / "err").write_text("unknown flag: --fast")
    assert says("step b s") == (0, "run")
    assert says(f"record b s --exit-code 2 --stderr {tmp_path}/err") == (4, "correct")
    assert says.last["error"] == "unknown flag: --fast"
    assert says("step b s") == (0, "run")
    assert says("record b s --kind timed_out") == (4, "retry")
    assert says("step b s") == (0, "run")
    assert says("record b s --done") == (0, "done")
    assert says("step b s") == (4, "done")  # so `step && do-it` does not do it again
    assert [says("step b wait"), says("record b wait --exit-code 75")] == [
        (0, "run"),
        (75, "pending"),
    ]
    assert "start it first" in cli("record", "b", "other", "--done")[2]


def test_a_step_in_doubt(says):
    assert says("step b pay --unrepeatable") == (0, "run")
    assert says("step b pay --unrepeatable") == (4, "in_doubt")
    assert says("resolve b pay --happened") == (0, "resolved")
    assert says("step b pay --unrepeatable") == (4, "done")


def test_an_items_own_code_runs_once_and_its_exit_is_the_agents_to_judge(says, tmp_path):
    code = printing(f"{REVOKED} PLANTED", 1, stream="stderr", calls=tmp_path / "calls")
    says("begin b --rule all_must_pass --needs")
    assert says("step b run --item x --untrusted", *code) == (4, "stop")
    says("consume b x --limit 1")
    assert says("step b run --item x --untrusted --provider claude", *code) == (0, "ran")
    assert says("step b run --item x --untrusted", *code) == (4, "stop")
    assert (tmp_path / "calls").read_text() == "x"
    assert says("record b run --item x --failed 'it exits 1'") == (0, "done")
    assert [says("gate b"), says("verdict b -- true"), says("outbox"), says("finish")] == [
        (0, "failed"),
        (0, "done"),
        (0, "empty"),
        (0, "completed"),
    ]


def test_require(says):
    assert says("require b unasked", *printing("", 1)) == (4, "done")
    assert says("require b gpu --installable", *printing("", 1)) == (4, "install")
    assert says("require b gpu -- no-such-program") == (4, "stop")
    assert says("require b gpu", *printing()) == (0, "done")


def test_a_held_subject_runs_only_its_probe(says, monkeypatch):
    for cycle in "12":
        monkeypatch.setenv("FAILURE_POLICY_CYCLE", cycle)
        says("begin b")
        says("step b s", *printing("no space left", 1, stream="stderr"))
        says("finish")
    assert says("begin b --cycle 3", *printing("", 1)) == (4, "held")
    assert says("finish --cycle 3") == (4, "blocked")
    assert says("begin b --cycle 4", *printing()) == (0, "begun")


def test_filing_times_and_removal(says):
    says("begin c --rule earliest_valid --item late=2026-08-13T12:00Z early=2026-08-13T13:00+02:00")
    assert says.last["waiting_on"] == ["early", "late"]
    says("judge c early --passed")
    assert (says("gate c"), says.last["winners"]) == ((0, "passed"), ["early"])
    assert [says("remove c"), says("begin c")] == [(0, "removed"), (4, "settled")]


def test_status_shows_what_is_blocked_since_when_why_what_to_change_and_allowances(says, cli, url):
    says("require b gpu -- true")
    says("consume b x --limit 1")
    says("step b", "fetch\x1b[2J", *printing("no space left", 1, stream="stderr"))
    status, out, _ = cli("status")
    assert status == 0
    for fact in ("b/fetch\\x1b[2J", "resource_exhausted", "Free or add disk", "no space left"):
        assert fact in out
    assert out.splitlines()[-1].split() == ["b/x", "1"]
    fp.open_store(url).swap("allowance/b/y", None, b"{")
    status, out, _ = cli("status", "--json")
    assert (status, json.loads(out)["allowances"]) == (4, [{"allowance": "b/x", "used": 1}])


def type_in(cli, line):
    """Run a command line that the library printed."""
    return cli(*shlex.split(line)[1:])


def test_a_broken_sandbox_yields_no_verdict_and_its_error_is_reported(says):
    says("begin c --rule earliest_valid --item s=1 --needs sandbox")
    says("require c sandbox", *printing("the daemon is not running", 1, stream="stderr"))
    assert says("consume c s --limit 2") == says("judge c s --failed no") == (4, "missing")
    assert (says("gate c"), says.last["missing"]) == ((4, "undecided"), ["sandbox"])
    says("outbox")
    assert "the daemon is not running" in says.last["reports"][0]["operator"]
    says("require c unasked", *printing("", 1))
    assert (says.last["present"], "did not list it" in says.last["next"]) == (False, True)


def test_the_gate_passes_no_subject_whose_items_were_never_named(says):
    assert [says("begin c"), says("gate c")] == [(0, "begun"), (4, "undecided")]
    assert [says("begin c --item"), says("gate c")] == [(0, "begun"), (0, "no_valid_item")]


def test_a_step_is_done_only_while_its_saved_output_lasts(says, tmp_path):
    step, ran = f"step b s --save-stdout {tmp_path}/out", []
    for spoil in (False, False, True):
        if spoil:
            (tmp_path / "out").write_text("another subject's")
        says(step, *printing("mine"))
        ran.append(says.last["ran"])
    assert (ran, (tmp_path / "out").read_text()) == ([True, False, True], "mine")


def test_a_fresh_process_learns_where_it_was(says, cli):
    assert says("gate c") == (75, "not_begun")
    assert type_in(cli, says.last["command"])[0] == 0
    says("step b 'a/b c' --item x", *printing())
    says("step b wait", *printing("", 75))
    says("step b pay --unrepeatable")
    says("begin b")
    assert [says.last[state] for state in ("done", "pending", "in_doubt")] == [
        [{"step": "a/b c", "item": "x"}],
        [{"step": "wait", "item": ""}],
        [{"step": "pay", "item": ""}],
    ]


def test_the_command_in_an_answer_carries_the_settings_that_were_given(says, cli):
    says("begin c --cycle 2 --worker w")
    assert says.last["command"] == "failure-policy finish --cycle=2 --worker=w --send SEND"


@pytest.mark.parametrize(("exit_code", "payments"), [(0, ""), (10, "xx"), (1, "x")])
def test_confirm_from_a_shell(says, tmp_path, exit_code, payments):
    (tmp_path / "calls").touch()
    confirm = shlex.quote(shlex.join(printing("", exit_code)[1:]))
    for cycle in "12":
        says(f"begin c --cycle {cycle}")
        pay = printing("", 1, calls=tmp_path / "calls")
        says(f"step c pay --confirm {confirm} --cycle {cycle}", *pay)
        says(f"finish --cycle {cycle}")
    assert (tmp_path / "calls").read_text() == payments


def test_a_step_outside_any_subject(says, tmp_path):
    for text in ("one", "two"):
        assert says(f"cycle-step list --save-stdout {tmp_path}/out", *printing(text)) == (0, "done")
        assert (tmp_path / "out").read_text() == text
    assert says("cycle-step list", *printing("no space left", 1, stream="stderr")) == (4, "stop")
    assert says("outbox") == (0, "send")


def test_a_cycle_that_never_began_does_not_finish_well(says):
    assert says("finish --cycle typo") == (4, "blocked")
    assert [says("outbox --cycle idle"), says("finish --cycle idle")[0]] == [(0, "empty"), 0]


def test_a_store_that_cannot_be_written_comes_with_a_report(says, tmp_path):
    assert says(f"begin b --store sqlite:///{tmp_path}/no/such.db") == (4, "error")
    assert says.last["reports"][0]["kind"] == "store_failed"


@pytest.mark.parametrize(
    "line",
    [
        "status",
        "history",
        "gate b",
        "outbox",
        "finish",
        "reset p",
        "purge",
        "dismiss x#1",
        "redo b s",
    ],
)
def test_a_command_with_nothing_to_write_creates_no_store(cli, url, tmp_path, line):
    cli(*line.split())
    assert list(tmp_path.iterdir()) == []


def test_status_gives_the_command_that_settles_a_doubt_with_no_cycle(says, cli, monkeypatch):
    says("begin 'b 2' --item x --expires 2999-01-01T00:00Z")
    says("step 'b 2' pay --item x --unrepeatable", *printing("", 1))
    says("finish")
    monkeypatch.delenv("FAILURE_POLICY_CYCLE")
    status, out, _ = cli("status", "--check")
    [row] = [s for s in json.loads(cli("status", "--json")[1])["subjects"] if s["subject"] == "b 2"]
    assert (status, row["state"], row["in_doubt"]) == (4, "in doubt", ["x/pay"])
    assert (row["seconds_left"] > 0, f"  {row['commands'][0]}\n" in out) == (True, True)
    assert type_in(cli, row["commands"][0])[0] == 0
    assert "happened" in cli("history", "b 2")[1].splitlines()[-1]
    says("begin 'b 2' --cycle 2")
    assert says("step 'b 2' pay --item x --cycle 2", *printing("", 1)) == (0, "done")
    assert cli("resolve", "typo", "pay", "--happened")[0] == 2


def test_a_payment_that_may_still_be_running_is_not_declared_never_made(says):
    says("step b pay --unrepeatable")
    assert says("resolve b pay --never-happened") == (75, "busy")


def test_an_operator_dismisses_redoes_removes_and_purges(says, cli, monkeypatch):
    says("require b gpu -- true")
    says("consume b x --limit 2")
    says("step b fetch", *printing())
    says("step b read", *printing("no space left", 1, stream="stderr"))
    says("outbox")
    says(f"outbox --ack {(report := says.last['reports'][0]['id'])}")
    says("finish")
    monkeypatch.delenv("FAILURE_POLICY_CYCLE")
    assert [says("redo b fetch")[1], says("redo b fetch")[1]] == ["redo", "not_done"]
    assert cli("status", "--check")[0] == 4
    assert [says(f"dismiss {report}")[1] for _ in "12"] == ["dismissed", "not_open"]
    assert cli("status", "--check")[0] == 0
    past = json.loads(cli("history", "--json")[1])
    assert [(row["cycle"], row["exit_status"]) for row in past["cycles"]] == [("1", 4)]
    assert past["reports"][0]["cleared"]
    says("remove b")
    assert ("b/x" in cli("status")[1], "b/x" in cli("status", "--all")[1]) == (False, True)
    for options, purged in (("--older-than 1", 0), ("", 1)):
        says(f"purge {options}")
        assert says.last["subjects"] == purged


def test_the_command_after_a_correction_keeps_the_steps_options(says):
    wrong = printing("error: unknown option '--fast'", 2, stream="stderr")
    assert says("step b read --provider p --timeout 60", *wrong) == (4, "correct")
    options = "--provider=p --timeout=60.0"
    assert says.last["command"] == f"failure-policy step b read {options} -- COMMAND"


def test_a_subject_that_expired_unfinished_fails_the_health_check(says, cli):
    says("remove b")
    says("begin c --expires 2020-01-01T00:00Z")
    says("step c wait", *printing("", 75))
    assert (says("finish"), says.last["unsent"]) == ((75, "pending"), 1)
    says("outbox")
    says(f"outbox --ack {says.last['reports'][0]['id']}")
    assert cli("status", "--check")[0] == 4
