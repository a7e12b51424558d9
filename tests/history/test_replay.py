"""The `replay` command."""

import gzip
import json
import tracemalloc

import pytest
from support import ROOT

LOG = ROOT / "examples" / "attempts.jsonl"
LINES = LOG.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace('Z"', '.0 +0000"').replace('"text"', '"Text"').encode(),
        lambda text: text.replace('"exit_code": 1', '"exit_code": 1.0').encode(),
    ],
)
@pytest.mark.parametrize("policy", ["review", "fleet"])
def test_replay(cli, tmp_path, saved, policy):
    (tmp_path / "log").write_bytes(saved("\n".join(LINES)))
    summary = json.loads(cli("replay", "--policy", policy, "--json", tmp_path / "log")[1])
    names = "rounds published withheld aborted failing_calls_skipped good_calls_deferred"
    assert [summary[name] for name in names.split()] == [3, 1, 1, 1, 1, 0]
    assert summary["failures"]["claude"]["quota_exhausted"] == 3


def test_an_empty_log_is_refused(cli, tmp_path):
    (tmp_path / "log").write_text("\n")
    assert cli("replay", tmp_path / "log") == (2, "", "failure-policy: the log holds no attempts\n")


def test_a_fleet_is_replayed_in_event_time(cli, tmp_path):
    deferred = LINES[0].replace("12:00:00", "12:00:50").replace("pr-1", "pr-0")
    (tmp_path / "log").write_text("\n".join([deferred, *LINES]), encoding="utf-8")
    out = cli("replay", "--policy=fleet", tmp_path / "log")[1]
    assert "Good calls deferred: 1 of 4" in out
    assert "claude    quota_exhausted    3" in out


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b"{", "not JSON"),
        (b"[1]", "not a JSON object"),
        (b"[" * 200_000, "cannot be read"),
        (b"\xff", "not UTF-8"),
        ({"now": "2026-08-13T12:00:00"}, "no time zone"),
        ({"now": "01/02/2026"}, "is not a time"),
        ({"tool": "clod"}, "unknown tool"),
        ({"usable": "no"}, "$.usable: must be true or false"),
        ({"unit": None}, "$.unit: is missing"),
        ({"seconds": -1}, "'seconds' must be >= 0"),
    ],
    ids=range(10),
)
def test_a_bad_line_is_named_by_number_and_cause(cli, tmp_path, line, complaint):
    bad = line if isinstance(line, bytes) else json.dumps({**json.loads(LINES[0]), **line}).encode()
    (tmp_path / "log").write_bytes(LINES[0].encode() + b"\n\n" + bad)
    status, out, err = cli("replay", tmp_path / "log")
    assert (status, out, err.startswith("failure-policy: line 3: "), complaint in err) == (
        2,
        "",
        True,
        True,
    )


@pytest.mark.parametrize("policy", ["review", "fleet"])
def test_replay_streams(cli, tmp_path, policy):
    def peak(rounds):
        lines = (LINES[0].replace("pr-1", str(n)) for n in range(rounds))
        (tmp_path / "log").write_text(
            "\n".join(line.replace('"seconds": 4', '"seconds": 0') for line in lines)
        )
        tracemalloc.start()
        assert cli("replay", "--policy", policy, tmp_path / "log")[0] == 0
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4000) < peak(400) + 300_000
