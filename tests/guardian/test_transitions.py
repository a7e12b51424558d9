"""A Guardian's rules, with no store."""

from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, NOW, TIMEOUT, failures

import failure_policy as fp
from failure_policy._guardian.records import SubjectRecord
from failure_policy._guardian.transitions import Request, Rules

SITE = fp.Site("b", "run", item="x", provider="p")
NEW = SubjectRecord(items=("x",))


def attempt(record, result, cycle="1", repeatable=True):
    """Start the step and, if it may run, finish it with this result."""
    rules, request = Rules(fp.GUARDIAN, cycle, NOW), Request(SITE, repeatable)
    change = rules.start(record, request)
    if change.answer.action != "run":
        return change, False
    return rules.finish(change.record, request, result), True


def test_a_step_from_its_first_failure_to_its_success():
    first, _ = attempt(NEW, TIMEOUT)
    assert (first.answer.action, first.record.to_block) == ("retry", ())
    second, _ = attempt(first.record, AUTH)
    [blocked] = second.record.to_block
    assert (second.answer.action, blocked.report.id) == ("stop", "provider/p/not_authenticated")
    assert not attempt(second.record, None)[1]
    done, _ = attempt(second.record, fp.Passed(), cycle="2")
    assert (done.record.to_unblock, done.succeeded) == ((blocked.report.id,), SITE)
    assert done.record.decision().outcome == "passed"


@given(st.lists(failures))
def test_an_unrepeatable_step_runs_again_only_after_a_proven_refusal(script):
    record, may_have_happened = NEW, False
    for cycle, failure in enumerate(script):
        change, ran = attempt(record, failure, str(cycle), repeatable=False)
        assert not (ran and may_have_happened)
        record, may_have_happened = (
            change.record,
            may_have_happened or (ran and not failure.refused),
        )


@given(st.lists(st.tuples(st.sampled_from("12"), failures)))
def test_no_failures_judge_an_item_or_get_a_third_attempt_in_a_cycle(script):
    record, made = NEW, []
    for cycle, failure in script:
        change, ran = attempt(record, failure, cycle)
        record = change.record
        made += [cycle] * (ran and failure.kind != "malformed_call")
    assert record.standings() == {"x": None}
    assert max(made.count("1"), made.count("2")) <= 2
