"""What a Failure says besides its kind."""

from datetime import datetime, timezone

import pytest

import failure_policy as fp

NOW = datetime(2026, 3, 2, 12, tzinfo=timezone.utc)


def command(stderr, policy=fp.REVIEW):
    evidence = fp.read_process("command", exit_code=1, stderr=stderr)
    return fp.classify(evidence, now=NOW, policy=policy)


@pytest.mark.parametrize(
    ("stderr", "name"),
    [
        ("bash: line 1: jq: command not found", "jq"),
        ("zsh: command not found: lake", "lake"),
        ("/bin/sh: 1: /opt/bin/forge: not found", "forge"),
        ("/usr/bin/env: 'node': No such file or directory", "node"),
        ("Error: spawn rg ENOENT", "rg"),
        ("ModuleNotFoundError: No module named 'web3'", "web3"),
        ('exec: "docker": executable file not found in $PATH', "docker"),
        ("error: linker `cc` not found", "cc"),
        ("exec format error", ""),
        (f"sh: {'x' * 60}: command not found", ""),
    ],
)
def test_a_missing_program_is_named(stderr, name):
    failure = command(stderr)
    assert (failure.kind, failure.missing) == ("missing_capability", name)


@pytest.mark.parametrize("status", [400, 401, 404, 409, 422, 429, 500])
@pytest.mark.parametrize("origin", ["response", "exception", "agent", None])
def test_no_status_proves_that_nothing_happened(status, origin):
    assert not fp.classify(fp.Evidence(status=status, origin=origin), now=NOW).refused


def test_no_text_or_kind_proves_that_nothing_happened():
    assert not command("error: unexpected argument '--fast' found").refused
    assert not fp.Failure("permission_denied").refused
    assert fp.Failure("permission_denied", refused=True).refused


@pytest.mark.parametrize(
    ("value", "retryable"), [("false", False), ("False", False), ("true", True)]
)
def test_a_response_can_ask_not_to_be_retried(value, retryable):
    evidence = fp.read_http(status=500, headers={"X-Should-Retry": value})
    assert fp.classify(evidence, now=NOW).retryable is retryable


@pytest.mark.parametrize(
    ("stall", "kind"),
    [
        ({"status": 401}, "not_authenticated"),
        ({"hint": "quota_exhausted"}, "quota_exhausted"),
        ({"message": "hmm"}, "timed_out"),
        ({"stderr": "Invalid API key"}, "timed_out"),
    ],
)
def test_a_run_that_timed_out_keeps_the_cause_of_its_stall(stall, kind):
    failure = fp.classify(fp.Evidence(timed_out=True, exit_code=-9, **stall), now=NOW)
    assert (failure.kind, failure.refused) == (kind, False)


def test_a_rule_names_a_callers_kind_and_brings_its_own_remedy():
    rule = fp.Rule("gas", "gas_too_high", "gas price above", remedy="Wait for cheaper gas.")
    kind = fp.Kind("gas_too_high", scope="host")
    together = fp.REVIEW.extend(kinds=[kind], rules=[rule])
    for policy in (together, fp.REVIEW.extend(kinds=[kind]).extend(rules=[rule])):
        failure = command("gas price above cap", policy)
        assert (failure.kind.scope, failure.remedy) == ("host", "Wait for cheaper gas.")
    with pytest.raises(ValueError, match="rule 'gas': unknown kind 'gas_too_high'"):
        fp.REVIEW.extend(rules=[rule])


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999999999}", "(" * 5000 + ")" * 5000])
def test_a_pattern_that_cannot_be_compiled_names_its_rule(pattern):
    with pytest.raises(ValueError, match="rule 'mine'"):
        fp.REVIEW.extend(rules=[fp.Rule("mine", "transport", pattern)])
