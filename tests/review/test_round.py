import asyncio
import concurrent.futures
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, QUOTA, TOO_LARGE, Script, failures

import failure_policy as fp

ITEMS = [f"rubric-{n}" for n in range(10)]
PASSED = fp.Passed("a review")


def calls(result):
    return [(attempt.item, attempt.provider) for attempt in result.attempts]


def dead(*providers, failure=AUTH):
    return lambda item, provider: failure if provider in providers else PASSED


def test_an_aborted_round_hands_over_nothing_and_keeps_its_attempts():
    result = fp.Round(ITEMS, ["a"]).run(Script(PASSED, AUTH))
    assert (result.ending, result.exit_status, result.judged, result.decision) == (
        "aborted",
        3,
        {},
        None,
    )
    assert [attempt.failure for attempt in result.attempts] == [None, AUTH, AUTH]
    assert result.unjudged == dict.fromkeys(ITEMS[1:], "not_authenticated")


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("not_authenticated", "authentication"),
        ("quota_exhausted", "subscription window"),
        ("rate_limited", "rate limit"),
    ],
)
def test_the_last_line_names_the_cause_in_words_that_workers_match(kind, words):
    result = fp.Round(ITEMS, ["a"]).run(Script(fp.Failure(kind)))
    assert words in result.last_line
    assert result.down == {"a": kind}
    reworded = fp.REVIEW.extend(phrases={kind: "no fuel"})
    assert (
        fp.Round(ITEMS, ["a"], policy=reworded)
        .run(Script(fp.Failure(kind)))
        .last_line.endswith("(a: no fuel)")
    )


def test_work_moves_off_a_down_provider_and_a_recovered_failure_exits_zero():
    result = fp.Round(ITEMS, ["a", "b"]).run(dead("a"))
    assert (result.ending, result.exit_status, list(result.judged)) == ("published", 0, ITEMS)
    assert Counter(provider for _, provider in calls(result)) == {"a": 2, "b": 10}


def test_a_guardian_never_moves_a_failed_step_to_another_provider():
    result = fp.Round(["x", "y"], ["a", "b"], policy=fp.GUARDIAN).run(dead("a"))
    assert calls(result) == [("x", "a"), ("y", "b")]


def test_an_item_can_prefer_a_provider():
    assert calls(fp.Round(["x", "y"], ["a", "b"], prefer={"x": "b"}).run(dead())) == [
        ("x", "b"),
        ("y", "a"),
    ]


def test_a_round_is_withheld_while_the_gate_holds_and_one_item_stops_no_other():
    result = fp.Round(ITEMS, ["a"]).run(Script(TOO_LARGE, PASSED))
    assert (result.ending, result.exit_status, result.judged) == ("withheld", 4, {})
    assert len(result.attempts) == 10


def test_a_published_round_has_no_row_for_an_outage_and_does_not_exit_zero():
    result = fp.Round(["x", "y"], ["a"]).run(Script(TOO_LARGE, fp.Failed("a real flaw")))
    assert (result.ending, result.exit_status, list(result.judged)) == ("published", 4, ["y"])


@given(st.lists(failures, min_size=1), st.sampled_from([fp.REVIEW, fp.GUARDIAN, fp.FLEET]))
def test_no_sequence_of_failures_makes_an_item_failed(sequence, policy):
    result = fp.Round(ITEMS, ["a", "b"], policy=policy).run(Script(*sequence))
    assert (result.judged, list(result.unjudged)) == ({}, ITEMS)
    assert result.exit_status in (3, 4)
    assert max(Counter(calls(result)).values()) <= 2


def test_an_exception_is_a_failure_whose_message_is_not_read():
    error = ValueError("invalid api key")
    result = fp.Round(["x"], ["a"]).run(Script(error))
    assert result.unjudged == {"x": "unknown_error"}
    assert result.attempts[0].error is error


def test_a_result_of_another_type_is_the_callers_mistake():
    with pytest.raises(TypeError, match="not bool"):
        fp.Round(["x"], ["a"]).run(Script(False))
    with pytest.raises(ValueError, match="at least one provider"):
        fp.Round(["x"], [])


def test_no_lock_is_held_during_a_call_and_overlapping_failures_count_once():
    everyone_is_calling, seen = threading.Barrier(10, timeout=60), set()

    def rotating(item, provider):
        if item in seen:
            return PASSED
        seen.add(item)
        everyone_is_calling.wait()
        return AUTH

    result = fp.Round(ITEMS, ["a"]).run(rotating, workers=10)
    assert (result.ending, len(result.attempts)) == ("published", 20)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("cancellation", [KeyboardInterrupt, concurrent.futures.CancelledError])
def test_cancellation_is_not_a_failure(cancellation, workers):
    round_ = fp.Round(ITEMS, ["a"])
    with pytest.raises(cancellation):
        round_.run(Script(cancellation()), workers=workers)
    assert round_.attempts == ()


def test_asyncio_rounds_decide_alike():
    async def review(item, provider):
        if provider == "a":
            return QUOTA
        if item == ITEMS[0]:
            raise TimeoutError
        return PASSED

    result = asyncio.run(fp.Round(ITEMS, ["a", "b"]).run_async(review, workers=4))
    assert (result.down, result.unjudged) == ({"a": "quota_exhausted"}, {ITEMS[0]: "timed_out"})


def test_a_cancelled_task_records_nothing():
    round_ = fp.Round(ITEMS, ["a"])

    async def cancel_midway():
        called = asyncio.Event()

        async def hang(item, provider):
            called.set()
            await asyncio.Event().wait()

        task = asyncio.ensure_future(round_.run_async(hang, workers=3))
        await called.wait()
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_midway())
    assert round_.attempts == ()


def test_a_mistake_in_using_the_library_is_named_and_not_retried():
    result = fp.Round(["a"], ["work"]).run(lambda _, name: fp.read_process(name, exit_code=0))
    [attempt] = result.attempts
    assert attempt.failure.kind == "invalid_configuration"
    assert "unknown tool 'work'" in attempt.failure.detail


def test_the_asyncio_round_takes_a_plain_result_too():
    result = asyncio.run(fp.Round(["a"], ["p"]).run_async(lambda *_: fp.Passed()))
    assert result.ending == "published"
