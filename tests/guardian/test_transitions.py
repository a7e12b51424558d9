"""A Guardian's rules, with no store."""

from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, NOW, TIMEOUT, failures

import failure_policy as fp
from failure_policy._guardian.records import SubjectRecord
from failure_policy._guardian.transitions import Rules

SITE = fp.Site("b", "run", item="x", provider="p")
NEW = SubjectRecord(items=("x",))


def attempt(record, result, cycle="1", repeatable=True):
    """Start the step and, if it may run, finish it with this result."""
    rules = Rules(fp.GUARDIAN, cycle)
    change = rules.start(record, SITE, NOW, repeatable=repeatable, matches_help=False)
    if change.answer.action != "run":
        return change, False
    return rules.finish(change.record, SITE, result, matches_help=False), True


def test_a_step_from_its_first_failure_to_its_success():
    first, _ = attempt(NEW, TIMEOUT)
    assert (first.answer.action, first.blocks) == ("retry", ())
    second, _ = attempt(first.record, AUTH)
    assert (second.answer.action, second.blocks) == ("stop", ((SITE, AUTH),))
    assert not attempt(second.record, None)[1]
    done, _ = attempt(second.record, fp.Passed(), cycle="2")
    assert (done.clears, done.record.decision().outcome) == (SITE, "passed")


@given(st.lists(st.tuples(st.sampled_from("12"), failures)))
def test_no_failures_judge_an_item_or_get_a_third_attempt_in_a_cycle(script):
    record, made = NEW, []
    for cycle, failure in script:
        change, ran = attempt(record, failure, cycle)
        record = change.record
        made += [cycle] * (ran and failure.kind != "malformed_call")
    assert record.standings() == {"x": None}
    assert max(made.count("1"), made.count("2")) <= 2
