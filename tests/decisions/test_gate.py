from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AUTH

import failure_policy as fp

STANDINGS = {"P": fp.Passed(), "F": fp.Failed("wrong"), "U": AUTH, "N": None}
RULES = ["earliest_valid", "best_of", "all_must_pass"]


def decide(rule, letters):
    standings = {str(n): STANDINGS[letter] for n, letter in enumerate(letters)}
    return fp.gate(rule, standings, filed={item: int(item) for item in standings})


@pytest.mark.parametrize(
    ("rule", "letters", "outcome", "named"),
    [
        ("earliest_valid", "PU", "passed", "0"),
        ("earliest_valid", "UPU", "undecided", "0"),
        ("earliest_valid", "FU", "undecided", "1"),
        ("earliest_valid", "FPP", "passed", "1"),
        ("earliest_valid", "FF", "no_valid_item", ""),
        ("best_of", "PN", "undecided", "1"),
        ("best_of", "PFP", "passed", "02"),
        ("all_must_pass", "PU", "undecided", "1"),
        ("all_must_pass", "UF", "failed", ""),
        ("all_must_pass", "PP", "passed", "01"),
    ],
)
def test_the_gate_waits_only_for_unjudged_items_that_could_change_the_outcome(
    rule, letters, outcome, named
):
    decision = decide(rule, letters)
    assert (decision.outcome, decision.winners + decision.waiting_on) == (outcome, tuple(named))


@given(st.sampled_from(RULES), st.text("PFU", max_size=6))
def test_a_subject_is_decided_exactly_when_every_way_to_judge_the_rest_agrees(rule, letters):
    endings = product(*("PF" if letter == "U" else letter for letter in letters))
    possible = {decide(rule, ending) for ending in endings}
    decision = decide(rule, letters)
    assert possible == {decision} if decision.decided else len(possible) > 1


def test_filing_order_is_explicit_and_never_list_position():
    standings = {"late": fp.Passed(), "early": fp.Passed()}
    assert fp.gate("earliest_valid", standings, filed={"late": 2, "early": 1}).winners == ("early",)
    assert not fp.gate(
        "earliest_valid", standings, filed={"late": 2, "early": 1, "first": 0}
    ).decided
    for filed in (None, {"late": 1}, {"late": 1, "early": 1}):
        with pytest.raises(ValueError, match="filing order"):
            fp.gate("earliest_valid", standings, filed=filed)


def test_the_types_offer_no_way_from_a_failure_to_failed():
    for reason in (AUTH, AUTH.kind):
        with pytest.raises(TypeError):
            fp.Failed(reason)
    with pytest.raises(ValueError, match="needs a reason"):
        fp.Failed(" ")
    with pytest.raises(TypeError):
        fp.gate("best_of", {"a": False})


@pytest.mark.parametrize("filed", [{"a": "10", "b": "9"}, {"a": float("nan"), "b": 1}])
def test_a_filing_order_that_would_sort_wrongly_is_refused(filed):
    with pytest.raises(ValueError, match="numbers or times"):
        fp.gate("earliest_valid", {}, filed=filed)


def test_a_decision_is_true_only_once_it_is_decided():
    assert fp.gate("all_must_pass", {"a": fp.Failed("wrong")})
    assert not fp.gate("all_must_pass", {"a": None})
