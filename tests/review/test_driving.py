"""Known verdicts, stopping early, events and the summary."""

import json
import logging
import os
import pty
import subprocess
import sys

import pytest
from support import AUTH, NOW, TIMEOUT, TOO_LARGE, Script, later

import failure_policy as fp

ITEMS = ["a", "b", "c", "d"]
PASSED, FAILED = fp.Passed("PLANTED review"), fp.Failed("PLANTED reason", 0.25)


def blocked(standings):
    return any(isinstance(standing, fp.Failed) for standing in standings.values())


def test_verdicts_outlive_an_abort_and_are_not_paid_for_again():
    first = fp.Round(ITEMS, ["p"]).run(Script(PASSED, AUTH))
    assert (first.published, first.judged) == (False, {})
    assert first.standings == {"a": PASSED, "b": AUTH, "c": None, "d": None}
    second = fp.Round(ITEMS, ["p"], known={**first.standings, "gone": PASSED}).run(Script(PASSED))
    assert (second.published, list(second.judged), len(second.attempts)) == (True, ITEMS, 3)
    with pytest.raises(ValueError, match="known="):
        fp.Round(ITEMS, ["p"], known={"a": "approve"})


@pytest.mark.parametrize(
    ("results", "stop_when", "ending", "status", "made"),
    [
        ([FAILED], blocked, "published", 0, 1),
        ([PASSED], lambda standings: standings["b"], "withheld", 75, 2),
        ([PASSED], lambda standings: True, "withheld", 75, 0),
        ([PASSED], lambda standings: standings["d"], "published", 0, 4),
        ([TOO_LARGE, FAILED], blocked, "published", 4, 2),
        ([TOO_LARGE], lambda standings: standings["a"], "withheld", 4, 1),
    ],
)
def test_a_round_that_is_stopped(results, stop_when, ending, status, made):
    result = fp.Round(ITEMS, ["p"], stop_when=stop_when).run(Script(*results))
    assert (result.ending, result.exit_status, len(result.attempts)) == (ending, status, made)


def test_a_failed_item_is_published_though_an_outage_followed_it():
    aborted = fp.Round(ITEMS, ["p"]).run(Script(FAILED, AUTH))
    again = fp.Round(ITEMS, ["p"], known=aborted.standings, stop_when=blocked).run(Script(AUTH))
    assert (aborted.ending, again.judged, again.exit_status) == ("aborted", {"a": FAILED}, 0)
    last = fp.Round(["a", "b"], ["p"], stop_when=lambda s: s["b"]).run(Script(FAILED, AUTH))
    assert (last.ending, last.exit_status) == ("published", 4)


def test_an_item_that_is_filed_but_not_listed_withholds_the_round_until_it_is_known():
    terms = {"rule": "earliest_valid", "filed": {"a": 1, "b": 2}}
    assert fp.Round(["b"], ["p"], **terms).run(Script(PASSED)).exit_status == 4
    known = fp.Round(["b"], ["p"], known={"a": FAILED}, **terms).run(Script(PASSED))
    assert (known.exit_status, known.decision.winners) == (0, ("b",))


def test_each_attempt_wait_move_and_ending_is_an_event(clock):
    events, slow_down = [], fp.Failure("overloaded", resets_at=later(5))
    script = Script(TOO_LARGE, fp.Failure("model_unavailable"), slow_down, FAILED)

    def call(item, provider):
        clock.advance(seconds=1)
        return script()

    options = {"clock": clock, "sleep": lambda _: None, "on_event": events.append, "name": "pr-1"}
    fp.Round(["a", "b"], ["p", "q"], **options).run(call)
    assert [(e.type, e.item, e.provider, e.outcome) for e in events] == [
        ("attempt", "a", "p", "stop"),
        ("attempt", "b", "p", "retry"),
        ("move", "b", "q", ""),
        ("attempt", "b", "q", "retry"),
        ("wait", "b", "q", ""),
        ("attempt", "b", "q", "failed"),
        ("ending", "", "", "published"),
    ]
    assert (events[0].at, events[0].failure, events[0].round) == (NOW, TOO_LARGE, "pr-1")
    assert (events[-2].seconds, events[-2].value, events[-1].seconds) == (1, 0.25, 4)


def test_a_log_format_can_name_the_fields_of_a_record_that_is_no_event(caplog):
    fp.Round(["a"], ["p"], on_event=lambda event: 1 / 0).run(lambda *_: fp.Passed())
    layout = logging.Formatter("%(kind)s%(subject)s%(item)s%(step)s%(provider)s%(message)s")
    assert layout.format(caplog.records[0]).startswith("the event hook raised")


def test_a_hook_that_raises_loses_nothing(caplog):
    hook = Script(RuntimeError("PLANTED"))
    assert fp.Round(ITEMS, ["p"], on_event=hook).run(Script(PASSED)).exit_status == 0
    assert (hook.calls, "RuntimeError" in caplog.text, "PLANTED" in caplog.text) == (5, True, False)


def test_the_replay_log_holds_kinds_only_and_replays(cli, tmp_path):
    log, leaky = tmp_path / "log", fp.Failure("not_authenticated", detail="PLANTED")
    sink = fp.ReplayLog(log)

    def overlapping(item, provider):
        fp.Round(["x"], ["p"], on_event=sink).run(Script(leaky))
        return PASSED

    fp.Round(["a", "b"], ["p"], on_event=sink).run(overlapping)
    with pytest.raises(KeyboardInterrupt):
        fp.Round(["a"], ["p"], on_event=sink).run(Script(TIMEOUT, KeyboardInterrupt()))
    assert "PLANTED" not in log.read_text()
    assert cli("replay", log)[1].startswith("4 rounds: 1 published, 1 withheld, 2 aborted")


def test_replay_shows_progress_only_on_a_terminal(cli, tmp_path):
    fp.Round(map(str, range(10_000)), ["p"], on_event=fp.ReplayLog(tmp_path / "log")).run(
        Script(PASSED)
    )
    assert cli("replay", tmp_path / "log")[2] == ""
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "failure_policy", "replay", tmp_path / "log"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.write(terminal, b"end")  # so that the read cannot block
    assert b"10,000 attempts read (100%)" in os.read(screen, 4096)
    for descriptor in (screen, terminal):
        os.close(descriptor)


def test_the_summary_has_a_row_for_each_item_and_provider_in_fixed_vocabulary():
    items = ["ok", "@all | [x](y)\n# big"]
    leaky = fp.Failure("not_authenticated", detail="PLANTED")
    script = Script(leaky, leaky, FAILED, TOO_LARGE)
    result = fp.Round(items, ["p", "q"]).run(script)
    summary = json.loads(json.dumps(result.summary()))
    assert [list(row.values())[1:] for row in summary["items"]] == [
        ["failed", None, "q", 3],
        ["unjudged", "request_too_large", "q", 1],
    ]
    assert [list(row.values()) for row in summary["providers"]] == [
        ["p", "down", "not_authenticated", 2, 2],
        ["q", "up", None, 2, 1],
    ]
    markdown = result.markdown()
    assert [line.count("|") for line in markdown.splitlines() if "|" in line] == [6] * 8
    assert not any(mark in markdown for mark in ("PLANTED", "@all", "](", "\n#"))


def test_a_round_that_is_not_published_shows_no_verdict():
    summary = fp.Round(["a", "b"], ["p"]).run(Script(FAILED, AUTH)).summary()
    assert [row["standing"] for row in summary["items"]] == ["judged", "unjudged"]
    assert summary["outcome"] is None
