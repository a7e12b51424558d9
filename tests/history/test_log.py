"""The log format, as `classify` and `replay` read it."""

import gzip
import json

import pytest
from support import ROOT

LOG = ROOT / "examples" / "attempts.jsonl"
RAW = [json.loads(line) for line in LOG.read_text(encoding="utf-8").splitlines()]
KINDS = [None, "overloaded", None, "request_too_large", None, *["quota_exhausted"] * 3]
COMMON = ("round", "unit", "provider", "now", "seconds", "usable")
NAMED = [
    {**{name: line[name] for name in COMMON}, "kind": kind}
    for line, kind in zip(RAW, KINDS, strict=True)
]


@pytest.fixture
def log(tmp_path):
    def log(*lines, then=b""):
        text = "".join(json.dumps(line) + "\n" for line in lines)
        (tmp_path / "log").write_bytes(text.encode() + then)
        return tmp_path / "log"

    return log


@pytest.mark.parametrize("policy", ["review", "fleet"])
def test_kinds_replay_like_the_output_that_they_stand_for_and_mix_with_it(cli, log, policy):
    mixed = [pair[number % 2] for number, pair in enumerate(zip(RAW, NAMED, strict=True))]
    expected = cli("replay", "--policy", policy, "--json", LOG)
    assert json.loads(expected[1])["aborted"] == 1
    for lines in (NAMED, mixed):
        assert cli("replay", "--policy", policy, "--json", log(*lines)) == expected


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ({"kind": None}, "ok"),
        ({"kind": "ok"}, "ok"),
        ({"Kind": " Rate-Limited", "tool": None}, "rate_limited"),
        ({"kind": "gpu_lost"}, "gpu_lost"),
        ({"kind": "gpu_lost", "tool": "http", "status": 402}, "quota_exhausted"),
        ({"tool": "HTTP", "status": 429.0, "exit_code": "n/a", "usable": "no"}, "rate_limited"),
        ({"tool": "Claude", "timed-out": True, "status": "failed"}, "timed_out"),
    ],
)
def test_what_a_line_means(cli, log, line, kind):
    assert json.loads(cli("classify", "--json", log(line))[1])["kind"] == kind


def test_a_kind_keeps_its_reset_time_and_takes_the_policys_remedy(cli, log):
    line = {"id": 7.0, "kind": "gpu_lost", "resets_at": "2026-08-13 15:00:00+02:00"}
    out = cli("classify", "--json", "--policy", ROOT / "examples" / "policy.toml", log(line))[1]
    assert [json.loads(out)[name] for name in ("id", "resets_at", "remedy")] == [
        "7",
        "2026-08-13T13:00:00Z",
        "Restart the GPU host.",
    ]


def test_a_callers_own_kind_takes_a_provider_down_only_if_the_policy_says_so(cli, log, tmp_path):
    lines = log(*[{**NAMED[-1], "kind": "gpu_lost"}] * 3)
    (policy := tmp_path / "policy.toml").write_text(
        'extends = "review"\n[kinds.gpu_lost]\nprovider_down = true'
    )
    assert json.loads(cli("replay", "--json", lines)[1])["aborted"] == 0
    assert json.loads(cli("replay", "--json", "--policy", policy, lines)[1])["aborted"] == 1


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ({"stdout": "private words"}, 'give "tool" with its output, or "kind"'),
        ({"kind": "private words"}, "$.kind: must be a name"),
        ({"kind": ["private words"]}, "$.kind: must be a string"),
        ({"kind": "transport", "resets_at": 5}, "$.resets_at: must be a string"),
        ({"tool": "claude", "stdout": "private words"}, "$.exit_code: is missing"),
        ({"tool": "claude", "exit_code": True}, "$.exit_code: must be a whole number"),
        ({"tool": "claude", "exit_code": 1, "stdout": ["private words"]}, "$.stdout: must be a"),
        ({"tool": "claude", "exit_code": 1, "trusted": "no"}, "$.trusted: must be true or false"),
        ({"tool": "http", "status": 429, "headers": "private words"}, "$.headers: must hold keys"),
        ({"tool": "private words", "exit_code": 1}, "unknown tool"),
    ],
)
def test_a_mistake_is_named_by_its_path_and_shows_no_output(cli, log, line, complaint):
    status, _, err = cli("classify", log(line))
    assert status == 2
    assert f"line 1: {complaint}" in err
    assert "private" not in err


def test_a_last_line_that_is_cut_anywhere_is_called_cut_short(cli, log):
    whole = '{"a": {"b": -1.5}, "c": "{·\\u00b7}", "kind": null}'.encode()
    for length in range(1, len(whole)):
        status, out, err = cli("replay", log(NAMED[0], then=whole[:length]))
        assert (status, out) == (2, "")
        assert "line 2" in err and "cut short" in err, whole[:length]


@pytest.mark.parametrize("ending", [b'{"kind": null,}', b'{"kind": nu\n', b"```"])
def test_another_mistake_is_not_called_cut_short(cli, log, ending):
    err = cli("replay", log(NAMED[0], then=ending))[2]
    assert "line 2: not JSON" in err and "cut short" not in err


def test_a_gzip_file_that_is_cut_short_is_called_so(cli, log):
    status, _, err = cli("replay", log(then=gzip.compress(LOG.read_bytes())[:-20]))
    assert status == 2 and "cut short" in err
