from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AUTH, KINDS, MALFORMED, NOW, QUOTA, TIMEOUT, UNKNOWN, failures, later

import failure_policy as fp


def after(policy, *results, provider="a"):
    breaker = policy if isinstance(policy, fp.Breaker) else fp.Breaker(policy)
    for result in results:
        breaker, permit = breaker.admit(provider, NOW)
        breaker = breaker.record(permit, result, NOW)
    return breaker


def test_two_provider_down_kinds_in_any_mix_take_a_provider_down():
    assert after(fp.REVIEW, AUTH).status("a") is None
    breaker = after(fp.REVIEW, AUTH, QUOTA)
    assert breaker.status("a") == fp.Outage(kind="quota_exhausted", since=NOW)
    assert breaker.admit("a", NOW)[1] is None
    assert breaker.admit("b", NOW)[1]


def test_one_failure_takes_a_guardians_provider_down():
    assert after(fp.GUARDIAN, AUTH).status("a")


def test_a_success_or_another_failure_resets_the_streak_but_a_malformed_call_does_not():
    assert not after(fp.REVIEW, AUTH, None, AUTH).status("a")
    assert not after(fp.REVIEW, AUTH, TIMEOUT, AUTH).status("a")
    assert after(fp.REVIEW, AUTH, MALFORMED, AUTH).status("a")


def test_all_are_down_only_when_every_configured_provider_is():
    breaker = after(fp.REVIEW, AUTH, AUTH)
    assert breaker.all_down(["a"], NOW)
    assert not breaker.all_down(["a", "b"], NOW)
    with pytest.raises(ValueError, match="at least one"):
        breaker.all_down([], NOW)


def test_only_an_attempt_with_a_permit_touches_the_breaker():
    breaker = fp.Breaker(fp.GUARDIAN)
    assert breaker.record(None, AUTH, NOW) is breaker


def test_overlapping_attempts_and_a_permit_recorded_twice_count_once():
    breaker, first = fp.Breaker(fp.REVIEW).admit("a", NOW)
    breaker, second = breaker.admit("a", later(500))
    for permit in (first, second, first):
        breaker = breaker.record(permit, AUTH, later(900))
    assert not breaker.status("a")
    assert after(breaker, AUTH).status("a")


@pytest.mark.parametrize("policy", [fp.REVIEW, fp.FLEET])
def test_a_success_that_began_before_the_trip_does_not_close_the_breaker(policy):
    breaker, early = fp.Breaker(policy).admit("a", NOW)
    assert after(breaker, AUTH, AUTH).record(early, None, later(1)).status("a")


@pytest.mark.parametrize("policy", [fp.REVIEW, fp.GUARDIAN])
def test_a_rounds_breaker_never_probes(policy):
    spent = fp.Failure("quota_exhausted", resets_at=later(1))
    assert after(policy, spent, spent).admit("a", later(10**7))[1] is None


def test_a_fleet_gets_one_probe_for_each_lease_so_a_lost_probe_blocks_nothing():
    breaker = after(fp.FLEET, AUTH, AUTH)
    assert breaker.status("a").until == later(60)
    assert breaker.all_down(["a"], later(59))
    assert not breaker.all_down(["a"], later(60))
    breaker, probe = breaker.admit("a", later(60))
    assert probe.probe
    assert breaker.admit("a", later(69))[1] is None
    assert breaker.admit("a", later(70))[1].probe


@pytest.mark.parametrize(("age", "cooldown"), [(100, 60), (2000, 200), (50_000, 300)])
def test_the_cooldown_grows_with_the_outages_age_up_to_a_cap(age, cooldown):
    breaker, probe = after(fp.FLEET, AUTH, AUTH).admit("a", later(age))
    assert breaker.record(probe, AUTH, later(age)).status("a").until == later(age + cooldown)


def test_any_probes_success_closes_it_however_late():
    breaker, slow = after(fp.FLEET, AUTH, AUTH).admit("a", later(60))
    breaker, quick = breaker.admit("a", later(70))
    breaker = breaker.record(quick, AUTH, later(71)).record(slow, None, later(900))
    assert breaker.status("a") is None
    assert not breaker.record(quick, AUTH, later(901)).record(slow, AUTH, later(902)).status("a")


def test_any_other_late_success_makes_a_probe_due_at_once():
    breaker, early = fp.Breaker(fp.FLEET).admit("a", NOW)
    assert after(breaker, AUTH, AUTH).record(early, None, later(5)).admit("a", later(5))[1].probe


@pytest.mark.parametrize(("stated", "due"), [(20, 20), (86_400, 60), (-5, 60)])
def test_a_stated_reset_brings_a_probe_forward_but_never_suspends_probing(stated, due):
    spent = fp.Failure("quota_exhausted", resets_at=later(stated))
    assert after(fp.FLEET, spent, spent).status("a").until == later(due)


def test_while_a_stated_reset_is_ahead_the_cap_is_three_times_as_long():
    breaker, probe = after(fp.FLEET, AUTH, AUTH).admit("a", later(50_000))

    def wait(reset):
        spent = fp.Failure("quota_exhausted", resets_at=later(50_000 + reset))
        probed = breaker.record(probe, spent, later(50_000))
        return next(n for n in range(1000) if probed.admit("a", later(50_000 + n))[1])

    assert [wait(86_400), wait(500), wait(-1)] == [900, 500, 300]


SAY_NOTHING = """request_too_large safety_refusal run_limit_reached human_review_hold
allowance_exhausted malformed_call no_verdict""".split()
COUNTED = [kind for kind in KINDS if kind not in SAY_NOTHING]


@pytest.mark.parametrize(
    "kind", [*(kind for kind in COUNTED if not kind.provider_down), fp.Kind("mine", scope="host")]
)
def test_only_a_fleet_stands_down_after_four_failures_of_any_other_cause(kind):
    failure = fp.Failure(kind)
    assert not after(fp.FLEET, *[failure] * 3, None, *[failure] * 3).status("a")
    assert after(fp.FLEET, *[failure] * 4).status("a").until == later(
        60 if kind.names_cause else 10
    )
    assert not after(fp.REVIEW, *[failure] * 9).status("a")


@pytest.mark.parametrize(
    "failure",
    [*map(fp.Failure, [*SAY_NOTHING, fp.Kind("mine")]), fp.Failure("timed_out", is_bug=True)],
)
def test_a_failure_that_says_nothing_about_the_provider_never_trips_it(failure):
    assert not after(fp.FLEET, *[failure] * 9).status("a")


@given(st.lists(st.sampled_from(COUNTED).map(fp.Failure), min_size=4, max_size=4))
def test_a_name_never_buys_less_back_off_than_no_name(four):
    stored = fp.to_data(after(fp.FLEET, *four[:3]))
    breaker = after(fp.from_data(fp.Breaker, stored, policy=fp.FLEET), four[3])
    assert breaker.status("a").until >= after(fp.FLEET, *[UNKNOWN] * 4).status("a").until


@given(st.lists(st.tuples(st.integers(0, 40), failures, st.integers(0, 30))))
def test_while_nothing_succeeds_probes_are_a_lease_apart_and_never_stop(calls):
    breaker, now, probes = after(fp.FLEET, AUTH, AUTH), 0, []
    for wait, failure, resets_in in calls:
        now += wait
        breaker, permit = breaker.admit("a", later(now))
        probes += [now] * bool(permit)
        breaker = breaker.record(
            permit, fp.Failure(failure.kind, resets_at=later(now + resets_in)), later(now)
        )
    assert all(b - a >= 10 for a, b in pairwise(probes))
    assert breaker.admit("a", later(now + 300))[1]
