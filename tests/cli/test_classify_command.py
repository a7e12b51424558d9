"""The `classify` command."""

import json
import re

import pytest
from support import LIMIT, ROOT, command

LOG = ROOT / "examples" / "attempts.jsonl"
LINES = LOG.read_text(encoding="utf-8").splitlines()


def test_classify_one_attempt_from_stdin():
    done = command(
        "classify", "--tool=claude", "--exit-code=1", "--now=2026-08-13T12:00:00Z", stdin=LIMIT
    )
    for fact in (
        "quota_exhausted",
        "hit-your-limit",
        "2026-08-13T21:30:00Z",
        "Make one more attempt.",
    ):
        assert fact in done.stdout


def test_classify_one_attempt_from_files(cli, tmp_path):
    (tmp_path / "err").write_text("unknown flag: --x")
    arguments = ("classify", "--tool=command", "--exit-code=2", "--stderr", tmp_path / "err")
    assert json.loads(cli(*arguments, "--json", "--policy=guardian")[1])["action"] == "correct"
    assert "malformed_call" in cli(*arguments)[1]


def test_classify_a_log(cli, tmp_path):
    log = tmp_path / "log"
    log.write_text(LINES[0] + '\n{"id": "a\\nb", "tool": "http", "status": 402}\n')
    assert [
        json.loads(line)["kind"] for line in cli("classify", "--json", log)[1].splitlines()
    ] == ["ok", "quota_exhausted"]
    assert cli("classify", log)[1].splitlines()[1] == "a\\nb  quota_exhausted  status:402  -  retry"


@pytest.mark.parametrize("verb", [["classify"], ["classify", "--json"], ["replay"]])
@pytest.mark.parametrize("text", ["::error::x", "  ::stop-commands::x", "a\r::x::", "a ##[error]x"])
def test_no_text_from_a_log_becomes_a_ci_command(cli, tmp_path, verb, text):
    named = dict.fromkeys(("id", "round", "unit", "provider"), text)
    line = {**named, "tool": "http", "status": 402, "usable": False, "now": "2026-08-13T12:00:00Z"}
    log = tmp_path / "log"
    for attempt, expected_status in ((line, 0), ({**line, "tool": text}, 2)):
        log.write_text(json.dumps(attempt))
        status, out, err = cli(*verb, log)
        assert status == expected_status
        assert not re.search(r"(?m)^\s*::|##\[", out + err)
