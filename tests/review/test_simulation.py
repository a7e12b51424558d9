"""Any mix of providers, failures, pins, caps and workers, on a simulated clock."""

import asyncio
import random
from collections import Counter
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from support import KINDS, TOO_LARGE, Clock

import failure_policy as fp

OWN = "request_too_large safety_refusal run_limit_reached human_review_hold allowance_exhausted"
FAULTS = [kind for kind in KINDS if kind not in OWN.split()]

faults = st.fixed_dictionaries(
    {
        "kinds": st.lists(st.sampled_from([*FAULTS, "bug"]), min_size=1, max_size=3),
        "share": st.sampled_from([0.3, 1]),
        "delay": st.sampled_from([0, 5, 3600]),
    }
)
healthy = st.fixed_dictionaries({"cap": st.sampled_from([1, 2, 99])})


@settings(max_examples=400)
@given(
    providers=st.lists(faults | healthy, min_size=1, max_size=4),
    too_large=st.lists(st.booleans(), min_size=1, max_size=12),
    pinned=st.sampled_from([0, 0.3, 1]),
    budget=st.none() | st.integers(0, 12),
    stored=st.booleans(),
    workers=st.integers(1, 6),
    policy=st.sampled_from([fp.REVIEW, fp.FLEET]),
    threads=st.booleans(),
    seed=st.integers(0, 999),
)
def test_a_round_ends_and_judges_all_that_it_can(
    providers, too_large, pinned, budget, stored, workers, policy, threads, seed
):
    clock, dice, running = Clock(), random.Random(seed), Counter()
    begun, stops = [], []

    def over_budget(standings):
        if over := len(begun) >= budget:
            stops.append(len(begun))
        return over

    def call_on_a_thread(item, provider):
        begun.append((item, provider))
        return answer(item, provider)

    def answer(item, provider):
        how = providers[int(provider)]
        if "kinds" in how and dice.random() < how["share"]:
            if (kind := dice.choice(how["kinds"])) == "bug":
                raise KeyError
            return fp.Failure(kind, resets_at=clock() + timedelta(seconds=how["delay"]))
        clock.advance(seconds=dice.random() * 10)
        return TOO_LARGE if too_large[int(item)] else fp.Passed()

    async def call(item, provider):
        begun.append((item, provider))
        if running[provider] == providers[int(provider)].get("cap"):
            return fp.Failure(dice.choice(["rate_limited", "overloaded"]))
        running[provider] += 1
        for _ in range(dice.randrange(5)):
            await asyncio.sleep(0)
        running[provider] -= 1
        return answer(item, provider)

    items = [str(n) for n in range(len(too_large))]
    names = [str(n) for n in range(len(providers))]
    only = {
        item: dice.sample(names, dice.randint(1, len(names)))
        for item in items
        if dice.random() < pinned
    }
    round_ = fp.Round(
        items,
        names,
        policy=policy,
        prefer={item: dice.choice(names) for item in only},
        only=only,
        stop_when=None if budget is None else over_budget,
        breaker=fp.StoredBreaker(fp.open_store("memory://"), clock=clock) if stored else None,
        clock=clock,
        sleep=lambda seconds: clock.advance(seconds=seconds),
    )
    if threads:
        result = round_.run(call_on_a_thread, workers=workers)
    else:
        result = asyncio.run(asyncio.wait_for(round_.run_async(call, workers=workers), 60))

    assert max(Counter((a.item, a.provider) for a in result.attempts).values(), default=0) <= 2
    assert not any(isinstance(standing, fp.Failed) for standing in result.standings.values())
    assert (result.exit_status == 0) == (not result.unjudged)
    assert all(provider in only.get(item, names) for item, provider in begun)
    assert sorted(begun) == sorted((a.item, a.provider) for a in result.attempts)
    if stops:
        assert result.unjudged  # so there was something left to begin
        # A thread may have been let through just before the stop, and not be counted yet.
        assert len(begun) - stops[0] <= (workers - 1 if threads else 0)
    else:
        for item in items:
            if any("cap" in providers[int(name)] for name in only.get(item, names)):
                assert (item in result.unjudged) == too_large[int(item)]
