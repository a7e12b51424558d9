"""An agent that only types what it is told, and names that must stay names."""

import json
import re
import shlex
import subprocess
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from processes import posix
from support import TIMEOUT, Crash, Script, installed_environment

import failure_policy as fp

pytestmark = posix
BEGIN = "begin b --rule earliest_valid --item s1=1 s2=2"
ODD_NAMES = [
    "-h",
    "--limit",
    "課題\u3000一",
    "👩\u200d💻",
    "it's $HOME",
    "org/repo#12",
    "a\nb",
    "`x`|y",
]


@pytest.fixture(autouse=True)
def settings_in_the_environment(tmp_path, monkeypatch, no_settings_from_outside):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAILURE_POLICY_STORE", "sqlite:///state.db")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "1")
    (tmp_path / "paid").touch()


@pytest.fixture
def says(cli):
    def says(line):
        status, out, err = cli(*shlex.split(line.removeprefix("failure-policy ")))
        assert out, err
        return {"exit": status, **json.loads(out)}

    return says


def obey(says, line, code="true", check="true"):
    """Every answer, up to the one that prints no command."""
    answers = []
    while line:
        answers.append(says(line))
        line = answers[-1].get("command", "")
        assert "--failed" not in line and len(answers) < 12
        pay = """sh -c 'echo "$FAILURE_POLICY_OUTCOME $FAILURE_POLICY_WINNERS" >>paid'"""
        command = pay if " verdict " in line else code
        blanks = {"COMMAND": command, "CHECK": check, "LIMIT": "2", "SEND": "'tee -a sent'"}
        line = re.sub("|".join(blanks), lambda blank, blanks=blanks: blanks[blank[0]], line)
    return answers


def test_through_an_outage_to_the_verdict(says, tmp_path, monkeypatch):
    assert obey(says, BEGIN, check="false")[-1]["exit"] == 4
    assert (tmp_path / "sent").read_text().count("Blocked: runtime_check_failed") == 1
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "2")
    begun, *_, finished = obey(says, "begin b", code="sh -c 'test -e tried || ! touch tried'")
    assert "runtime_check_failed" in {row["kind"] for row in begun["blocked"]}
    assert (finished["exit"], (tmp_path / "paid").read_text()) == (0, "passed s2\n")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "3")
    begun, finished = obey(says, "begin b")
    assert begun["standings"] == {"s1": "failed: it exited with 1", "s2": "passed"}


FINER_CALLS = [
    "gate b",
    "consume b s1 --limit 1",
    "step b run --item s1 --untrusted -- false",
    "step b run --item s1 --untrusted -- sh -c 'exit 125'",
    "step b read --item s2 -- false",
    "step b read -- ls --no-such-flag",
    "step b wait -- sh -c 'exit 75'",
    "step b fetch --makes package -- true",
    "step b own",
    "step b run --item s1 --unrepeatable -- true",
    "step b fetch --once --makes nothing -- true",
    "step b send --once -- no-such-program",
    "step b pay --once -- false",
    "verdict b --idempotent -- false",
    "judge b s1 --passed",
    "begin b --needs gpu",
    "require b gpu --installable -- false",
    "cycle-step list -- false",
    "outbox",
    "finish",
]


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(FINER_CALLS), min_size=1, max_size=5), st.booleans())
def test_from_anywhere_the_commands_lead_to_finish(says, monkeypatch, tmp_path, calls, next_cycle):
    monkeypatch.setenv("FAILURE_POLICY_STORE", f"sqlite:///{len(list(tmp_path.iterdir()))}.db")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "1")
    (tmp_path / "paid").write_text("")
    for line in (BEGIN, *calls[:-1]):
        says(line)
    if next_cycle:
        says("finish")
        monkeypatch.setenv("FAILURE_POLICY_CYCLE", "2")
    assert "exit_status" in obey(says, calls[-1])[-1]
    assert len((tmp_path / "paid").read_text().splitlines()) <= 1


def test_a_step_that_was_stopped_or_wiped_comes_before_any_item(says, tmp_path, monkeypatch):
    says(BEGIN)
    assert says("step b read --provider p -- false")["command"].split()[1] == "finish"
    says("step b fetch --makes package -- touch package")
    says("finish")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "2")
    (tmp_path / "package").unlink()
    assert f"fetch --makes={tmp_path}/package --" in says("begin b")["command"]
    fetched = says("step b fetch -- touch package")
    assert fetched["command"] == "failure-policy step b read --provider=p -- COMMAND"


def test_an_items_step_that_was_stopped_or_killed_comes_before_its_run(says, monkeypatch):
    says(BEGIN)
    says("step b fetch --item s1 -- false")
    says("finish")
    cycle = fp.Cycle(fp.open_store("sqlite:///state.db"), "2", worker="w")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "2")
    monkeypatch.setenv("FAILURE_POLICY_WORKER", "w")
    assert says("begin b")["command"] == "failure-policy step b fetch --item s1 -- COMMAND"
    with pytest.raises(Crash):
        cycle.resume("b").step("fetch", Script(Crash()), item="s1")
    assert says("judge b s1 --failed 'no files'")["exit"] == 4
    assert says("run-item b s1 --limit 1 --check true -- false")["command"].split()[3] == "fetch"


def test_a_skipped_payment_leaves_no_other_subjects_output(says, tmp_path):
    says("begin b")
    says("step b pay --once --save-stdout out -- echo mine")
    says("step b pay --once --save-stdout out -- echo again")
    assert (tmp_path / "out").read_text() == "mine\n"
    (tmp_path / "out").write_text("another subject's")
    assert says("step b pay --once --save-stdout out -- echo again")["ran"] is False
    assert (tmp_path / "out").read_text() == ""


def test_finish_names_what_is_owed_after_an_operator_settles_the_verdict(says, monkeypatch):
    says("begin b --item s1")
    says("judge b s1 --passed")
    says("verdict b -- false")
    says("finish")
    says("resolve b verdict --happened")
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "2")
    assert says("finish --send true")["unfinished"] == ["b"]
    says("begin b")
    assert says("finish --send true")["unfinished"] == []


def test_a_subject_that_was_refused_leaves_its_cycle_blocked(says, cli):
    assert "'s1' and 's2'" in cli(*"begin b --rule earliest_valid --item s1=1 s2=1".split())[2]
    assert says("finish")["causes"] == ["invalid_configuration"]


def test_a_name_is_printed_as_it_reads(cli):
    out = cli("begin", "é👩\\u00e9", "--item", "課題")[1]
    assert "é👩" in out and json.loads(out)["command"].split()[2:4] == ["'é👩\\u00e9'", "'課題'"]


def test_neither_the_items_code_nor_its_check_gets_a_key(says, monkeypatch):
    monkeypatch.setenv("WALLET", "hunter2")
    says(BEGIN)
    has_none = shlex.join(["sh", "-c", 'test -z "$WALLET"'])
    answer = says(f"run-item b s1 --limit 1 --check {shlex.quote(has_none)} -- {has_none}")
    assert answer["standing"] == "passed"


@pytest.mark.parametrize(
    ("send", "is_refused"),
    [("echo a | mail", True), ("echo a>b", True), ("SEND", True), ("echo --to='a|b' \\;", False)],
)
def test_a_pipe_that_no_shell_would_read_is_refused(cli, send, is_refused):
    assert (cli("finish", "--send", send)[0] == 2) is is_refused


def test_a_report_is_said_once_and_an_unknown_one_is_an_error(says, cli):
    says("cycle-step list -- false")
    says("cycle-step other -- false")
    first, _ = says("outbox")["reports"]
    assert set(first) == {"id", "kind", "operator"}
    assert "reports" not in says(f"outbox --ack {first['id']}")
    assert cli("outbox", "--ack", first["id"] + "9")[0] == 2
    assert says("finish --send false")["unsent"] == 1
    assert says("finish --send true")["unsent"] == 0


def test_finish_creates_no_store_at_a_mistyped_url(says, tmp_path):
    assert says("finish --send true")["exit"] == 4
    assert not (tmp_path / "state.db").exists()


def test_withdrawing_an_item_and_a_deadline_in_unix_seconds(says, cli):
    assert says(f"{BEGIN} --withdraw s1 --expires 4102444800")["waiting_on"] == ["s2"]
    assert "milliseconds" in cli("begin", "b", "--expires", "4102444800000")[2]


def test_an_operator_decides_an_item_that_is_always_killed(says, cli, tmp_path, monkeypatch):
    obey(says, "begin b --item s1", code="sh -c 'exit 137'")
    command = re.search(r"Then run: (.*) \(or", (tmp_path / "sent").read_text())[1]
    assert says(command.replace("REASON", "'it eats all memory'"))["decision"] == "resolved"
    monkeypatch.setenv("FAILURE_POLICY_CYCLE", "2")
    assert obey(says, "begin b")[-1]["exit"] == 0
    assert (tmp_path / "paid").read_text() == "failed \n"


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_name_survives_the_printed_commands(says, name):
    answers = obey(says, shlex.join(["begin", f"--item={name}", "--", name]), code="false")
    assert [answer["decision"] for answer in answers] == ["begun", "done", "done", "completed"]


@pytest.mark.parametrize("verb", ["consume b -h --limit 0", "gate -h"])
def test_a_name_never_gets_exit_0_from_the_help(says, verb):
    says("begin b --item -h")
    assert says(verb)["exit"] != 0


@pytest.mark.parametrize("view", ["operator", "markdown", "status"])
@pytest.mark.parametrize("name", [*ODD_NAMES, "0x" + "5e" * 32])
def test_a_command_for_the_operator_works_when_it_is_pasted(cli, name, view):
    cycle = fp.Cycle(fp.open_store("sqlite:///state.db"), "0")
    cycle.work(name, lambda b: b.step("pay", lambda: TIMEOUT, item=name, once=True), items=[name])
    text = cli("status")[1] if view == "status" else getattr(cycle.outbox()[0], view)()
    command = re.search(r"(failure-policy resolve (?:.*\\\n)*.*?)(?: \(or |$)", text, re.M)[1]
    pasted = subprocess.run(["sh", "-c", command], env=installed_environment(), capture_output=True)
    assert b'"resolved"' in pasted.stdout


def test_status_fits_80_columns(says, cli):
    name = "0x" + "5e" * 32
    says(f"begin {name} --item {name} --expires 2999-01-01T00:00Z")
    says(f"consume {name} {name} --limit 1")
    says(f"step {name} pay --once -- sh -c 'echo Error: {'no space left ' * 20} >&2; exit 1'")
    says("finish")
    for verb in ("status", "history"):
        assert max(map(len, cli(verb)[1].splitlines())) <= 80


# The same history through the command and through Python

ENDINGS = st.sampled_from([0, 0, 1, 75, 125])
ITEMS = st.sampled_from(["s1", "s2"])
CALLS = st.one_of(
    st.tuples(st.just("run-item"), ITEMS, ENDINGS, st.sampled_from([0, 0, 0, 1])),
    st.tuples(st.just("verdict"), st.booleans(), ENDINGS, st.sampled_from([None, 0, 10, 1])),
    st.tuples(st.just("step"), st.sampled_from(["", "s1"]), ENDINGS, st.booleans()),
    st.tuples(st.just("judge"), ITEMS, st.booleans(), st.none()),
)
stores = count()


def exits(code):
    return ["sh", "-c", f"exit {code}"]


def in_a_shell(verb, first, code, last):
    options = {
        "run-item": [first, "--limit=2", "--check", shlex.join(exits(last))],
        "verdict": ["--idempotent"] * (first is True)
        + ["--confirm", shlex.join(exits(last))] * (last is not None),
        "step": ["read", f"--item={first}", *["--once"] * bool(last)],
        "judge": [first, "--passed" if code else "--failed=wrong"],
    }[verb]
    return shlex.join([verb, "b", *options, *([] if verb == "judge" else ["--", *exits(code)])])


def in_python(bounty, verb, first, code, last):
    def run(*_, code=code, trusted=True):
        return fp.run_process(exits(code), trusted=trusted)

    if verb == "run-item":
        return bounty.run_item(
            first, lambda: run(trusted=False), check=lambda: run(code=last), limit=2
        )
    if verb == "verdict":
        confirm = None if last is None else lambda: {0: True, 10: False}.get(last)
        return bounty.verdict(run, confirm=confirm, idempotent=first)
    if verb == "step":
        return bounty.step("read", run, item=first, once=last)
    return bounty.judge(first, fp.Passed() if code else fp.Failed("wrong"))


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(CALLS, max_size=5), min_size=1, max_size=4))
def test_the_command_and_python_decide_alike(says, monkeypatch, history):
    monkeypatch.setenv("FAILURE_POLICY_STORE", f"sqlite:///alike-{next(stores)}.db")
    store = fp.open_store("memory://")
    for number, calls in enumerate(history):
        monkeypatch.setenv("FAILURE_POLICY_CYCLE", str(number))
        says(BEGIN)
        cycle = fp.Cycle(store, str(number))
        bounty = cycle.begin("b", items={"s1": 1, "s2": 2}, rule="earliest_valid")
        for call in calls:
            said, answer = says(in_a_shell(*call)), in_python(bounty, *call)
            assert said["decision"] == answer.action or (call[0] == "judge" and answer)
            assert (said["exit"] == 0) == bool(answer)
        assert says("gate b")["decision"] == bounty.gate().outcome
        bounty.end()
        cycle.send_reports(lambda report: None)
        said, result = says("finish --send true"), cycle.finish()
        assert (said["exit"], said["causes"]) == (result.exit_status, list(result.causes))
