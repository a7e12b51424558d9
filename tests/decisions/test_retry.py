import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, MALFORMED, TIMEOUT, TOO_LARGE, failures

import failure_policy as fp

PRESETS = [fp.REVIEW, fp.GUARDIAN, fp.FLEET]


@pytest.mark.parametrize("policy", PRESETS)
@pytest.mark.parametrize(
    "kind", "timed_out transport overloaded server_error unknown_error no_verdict".split()
)
def test_a_failure_that_names_no_cause_gets_exactly_one_more_attempt(policy, kind):
    answers = [fp.next_action(policy, [fp.Failure(kind)] * n) for n in range(3)]
    assert answers == ["run", "retry", "stop"]


@pytest.mark.parametrize("policy", PRESETS)
def test_a_failure_that_names_its_cause_is_the_answer(policy):
    assert fp.next_action(policy, [TOO_LARGE]) == "stop"


def test_a_provider_down_kind_is_confirmed_once_except_by_a_guardian():
    assert [fp.next_action(policy, [AUTH]) for policy in PRESETS] == ["retry", "stop", "retry"]
    assert fp.next_action(fp.REVIEW, [AUTH, AUTH]) == "stop"
    assert fp.next_action(fp.REVIEW, [TIMEOUT, AUTH]) == "stop"


def test_a_guardian_corrects_a_malformed_call_three_times_and_a_review_bot_never():
    assert [fp.next_action(fp.GUARDIAN, [MALFORMED] * n) for n in (1, 3, 4)] == [
        "correct",
        "correct",
        "stop",
    ]
    assert fp.next_action(fp.GUARDIAN, [MALFORMED], matches_help=True) == "stop"
    assert fp.next_action(fp.GUARDIAN, [MALFORMED, MALFORMED, TIMEOUT]) == "retry"
    assert fp.next_action(fp.REVIEW, [MALFORMED]) == "stop"


@pytest.mark.parametrize(
    ("kind", "action"),
    [("timed_out", "in_doubt"), ("resource_exhausted", "in_doubt"), ("rate_limited", "in_doubt")],
)
def test_a_step_that_is_not_safe_to_repeat_gets_no_extra_attempt(kind, action):
    assert fp.next_action(fp.REVIEW, [fp.Failure(kind)], repeatable=False) == action
    assert fp.next_action(fp.REVIEW, [fp.Failure(kind, refused=True)], repeatable=False) == "stop"


@given(st.sampled_from(PRESETS), st.lists(failures, min_size=6, max_size=6))
def test_there_are_at_most_two_attempts_corrections_aside(policy, coming):
    seen = []
    while fp.next_action(policy, seen) != "stop":
        seen.append(coming[len(seen)])
    assert sum(failure.kind != "malformed_call" for failure in seen) <= 2
