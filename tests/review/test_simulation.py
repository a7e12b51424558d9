"""Any mix of providers, failures and workers, on a simulated clock."""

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


@settings(max_examples=300)
@given(
    providers=st.lists(faults | healthy, min_size=1, max_size=4),
    too_large=st.lists(st.booleans(), max_size=12),
    workers=st.integers(1, 6),
    policy=st.sampled_from([fp.REVIEW, fp.FLEET]),
    threads=st.booleans(),
    seed=st.integers(0, 999),
)
def test_a_round_ends_and_judges_all_that_it_can(
    providers, too_large, workers, policy, threads, seed
):
    clock, dice, running = Clock(), random.Random(seed), Counter()

    def answer(item, provider):
        how = providers[int(provider)]
        if "kinds" in how and dice.random() < how["share"]:
            if (kind := dice.choice(how["kinds"])) == "bug":
                raise KeyError
            return fp.Failure(kind, resets_at=clock() + timedelta(seconds=how["delay"]))
        clock.advance(seconds=dice.random() * 10)
        return TOO_LARGE if too_large[int(item)] else fp.Passed()

    async def call(item, provider):
        if running[provider] == providers[int(provider)].get("cap"):
            return fp.Failure("rate_limited")
        running[provider] += 1
        for _ in range(dice.randrange(5)):
            await asyncio.sleep(0)
        running[provider] -= 1
        return answer(item, provider)

    items = [str(n) for n in range(len(too_large))]
    round_ = fp.Round(
        items,
        map(str, range(len(providers))),
        policy=policy,
        clock=clock,
        sleep=lambda seconds: clock.advance(seconds=seconds),
    )
    if threads:
        result = round_.run(answer, workers=workers)
    else:
        result = asyncio.run(asyncio.wait_for(round_.run_async(call, workers=workers), 60))

    assert max(Counter((a.item, a.provider) for a in result.attempts).values(), default=0) <= 2
    assert not any(isinstance(standing, fp.Failed) for standing in result.standings.values())
    assert (result.exit_status == 0) == (not result.unjudged)
    if any("cap" in how for how in providers):
        assert list(result.unjudged) == [item for item in items if too_large[int(item)]]
