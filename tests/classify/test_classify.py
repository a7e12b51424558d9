import json
import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KINDS, LIMIT, NOW, hostile_text, http, kind, later, read

import failure_policy as fp
from failure_policy._classify import matching
from failure_policy._classify import rules as built_in
from failure_policy._classify.rules.index import alternatives, compiled

RULES = built_in.ALL
PATTERNS = {r.name: [compiled(each.source) for each in alternatives(r.pattern)] for r in RULES}
DECLARED = {"runtime_check_failed", "human_review_hold", "allowance_exhausted", "no_verdict"}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_each_rule_matches_its_example_and_classifies_it(rule):
    assert re.search(rule.pattern, matching.normal(rule.example))
    assert kind("command", stderr=rule.example) == rule.kind
    if rule in built_in.PROSE:
        assert kind(stdout=rule.example) == rule.kind
    else:
        assert read("command", stderr=rule.example).rule == rule.name


def test_rules_have_distinct_names_and_every_alternative_has_a_cue():
    assert len({rule.name for rule in RULES}) == len(RULES)
    for rule in RULES:
        patterns, cues, _ = zip(*alternatives(rule.pattern), strict=True)
        assert "|".join(patterns) == rule.pattern
        assert all(len(cue.strip().encode()) >= 2 for cue in cues), (rule.name, cues)


@given(hostile_text, st.sampled_from(RULES), hostile_text)
def test_the_index_finds_what_trying_every_pattern_finds(before, rule, after):
    text = matching.normal(before + rule.example + after)
    for index in (matching.KNOWN, matching.LOOSE, matching.WRAPPERS):
        found = (r for r in index.rules if any(p.search(text) for p in PATTERNS[r.name]))
        assert index.search(text) == next(found, None)


def test_declared_kinds_are_never_read_from_text():
    readable = {rule.kind for rule in RULES} | {*built_in.SPECIFIC_CODES, *built_in.GENERIC_CODES}
    assert readable == set(KINDS) - DECLARED - {"unknown_error"}


def test_a_kind_is_its_string():
    found = fp.Failure("quota_exhausted").kind
    assert (found, str(found), f"{found}") == ("quota_exhausted",) * 3
    assert pickle.loads(pickle.dumps(found)).provider_down
    assert {k for k in KINDS if k.provider_down} == {
        "not_authenticated",
        "quota_exhausted",
        "rate_limited",
    }
    with pytest.raises(AttributeError):
        found.provider_down = False
    with pytest.raises(ValueError, match="known: not_authenticated"):
        fp.Failure("quota")


@pytest.mark.parametrize(
    "window", ["session", "5-hour", "weekly", "fortnightly Haiku", "team's shared"]
)
@pytest.mark.parametrize("apostrophe", ["'", "’"])
def test_subscription_prose_is_matched_by_its_shape(window, apostrophe):
    assert (
        kind(stdout=f"You{apostrophe}ve hit your {window} limit · resets 3pm") == "quota_exhausted"
    )


@pytest.mark.parametrize(
    ("stderr", "expected"),
    [
        ("rate limit exceeded\nconnection refused", "transport"),
        ("connection refused\nrate limit exceeded", "rate_limited"),
        (
            "git@host: Permission denied (publickey).\nfatal: the remote end hung up",
            "not_authenticated",
        ),
        ("warning: rate limit exceeded, retrying\nerror: 3 tests failed", "unknown_error"),
        (
            'Traceback (most recent call last):\n    check("invalid api key")\nKeyError: 1',
            "unknown_error",
        ),
        ("Usage: t\n\nOptions:\n  --wait  when the rate limit is exceeded", "malformed_call"),
        ("\x1b[31mError:\x1b[0m invalid \x1b[1mAPI\x1b[0m key\r\n", "not_authenticated"),
        ("An error occurred (ThrottlingException) when calling Converse", "rate_limited"),
    ],
)
def test_the_last_diagnosis_is_taken(stderr, expected):
    assert kind("command", stderr=stderr) == expected


@pytest.mark.parametrize(
    ("stderr", "status"),
    [
        ("HTTP 429", 429),
        ("request failed with status code 401", 401),
        ("503 Service Unavailable", 503),
        ('402 {"a": 1}', 402),
        ("npm error code E403", 403),
        ("429 tests failed", None),
        ("error at main.c:401:7", None),
        ("cannot merge pull request 429", None),
        ("exit status 401", None),
        ("[429/500] Compiling", None),
        ("AssertionError: expected 200, got 401", None),
    ],
)
def test_a_number_is_a_status_only_where_it_is_marked_as_one(stderr, status):
    found = read("command", stderr=stderr)
    assert found.status == status
    assert (found.kind == "unknown_error") == (status is None)


def test_a_closing_error_may_be_a_pretty_printed_envelope():
    envelope = json.dumps({"error": {"code": 429, "message": "No.", "details": [1]}}, indent=2)
    assert kind(stdout=f"Some notes.\nAPI Error: {envelope}\n") == "rate_limited"
    assert kind(stdout=f"It returns API Error: {envelope}\n") == "unknown_error"
    assert kind(stdout=f"API Error: {envelope}\nSo I would change:\n}}") == "unknown_error"


def test_a_reset_on_a_line_of_its_own_belongs_to_the_message_before_it():
    found = read("kiro", stderr="Daily limit reached\nYour limit resets in 2 hours.")
    assert (found.kind, found.resets_at) == ("quota_exhausted", later(7200))


@pytest.mark.parametrize(
    "stderr",
    [
        "SyntaxError: Invalid or unexpected token",
        "error: invalid token '@' at line 3",
        "RangeError: Maximum call stack size exceeded",
        "error: recursion limit reached while expanding a macro",
        "error: call of overloaded 'f(int)' is ambiguous",
        "AttributeError: module 'sdk' has no attribute 'RateLimitError'",
        "ImportError: cannot import name 'AuthenticationError' from 'sdk'",
        "AssertionError: the rate limit should be 5",
    ],
)
def test_an_ordinary_error_that_shares_a_word_with_an_outage_is_unknown(stderr):
    assert kind("command", stderr=stderr) == "unknown_error"


def test_a_deadline_or_a_kill_outranks_whatever_was_echoed():
    assert kind(exit_code=124, stdout=LIMIT) == "timed_out"
    assert kind(exit_code=0, stdout=LIMIT, timed_out=True) == "timed_out"
    assert read(exit_code=-9, stdout=LIMIT).rule == "killed"
    assert kind(exit_code=-11, stdout=LIMIT) == "unknown_error"
    assert kind(exit_code=-6, stderr="heap out of memory") == "resource_exhausted"
    assert kind("command", 127) == "missing_capability"


def test_a_failure_says_which_rule_matched():
    assert read(stdout=LIMIT).rule == "hit-your-limit"
    assert http(429, {"error": {"code": "insufficient_quota"}}).rule == "code:insufficient_quota"
    assert http(401).rule == "status:401"
    assert (read().kind, read().rule) == ("unknown_error", "unrecognised")


def test_callers_add_kinds_and_wordings_with_no_global_registry():
    gpu = fp.Kind("gpu_lost", remedy="Reseat it.")
    policy = fp.REVIEW.extend(
        rules=[
            fp.Rule("gpu", gpu, r"Fell off the bus", "it fell off the bus", codes=["XID_79"]),
            fp.Rule("tank", "quota_exhausted", r"your tank is empty"),
        ],
        remedies={"quota_exhausted": "Call finance."},
    )
    assert kind("command", stderr="GPU 0 fell off the bus", policy=policy).remedy == "Reseat it."
    assert http(401, {"error": {"code": "xid-79"}}, policy=policy).kind == "gpu_lost"
    assert kind(stdout="Your tank is empty.", policy=policy).remedy == "Call finance."
    assert kind(stdout="It says that your tank is empty.", policy=policy) == "unknown_error"
    assert kind("command", stderr="GPU 0 fell off the bus") == "unknown_error"


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({}, "needs a pattern"),
        ({"pattern": "("}, "regular expression"),
        ({"pattern": "a*"}, "every failure"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(members, cause):
    with pytest.raises(ValueError, match=cause):
        fp.REVIEW.extend(rules=[fp.Rule("r", "transport", **members)])


def test_now_must_be_aware():
    with pytest.raises(ValueError, match="time zone"):
        fp.classify(fp.Evidence(), now=NOW.replace(tzinfo=None))


def test_a_large_policys_rules_are_compiled_once(monkeypatch):
    rules = [fp.Rule(f"r{n}", "overloaded", f"pool {n} is dry") for n in range(600)]
    policy = fp.REVIEW.extend(rules=rules)
    evidence = fp.Evidence(is_error=True, message="pool 599 is dry")
    fp.classify(evidence, now=NOW, policy=policy)
    with monkeypatch.context() as patch:
        patch.delattr("re._compile")
        rule = matching.own_rule(policy.rules, (), evidence.message)
    assert rule.name == "r599"
