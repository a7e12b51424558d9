"""A week of half-hourly cycles, with two workers and every sort of outage."""

import random
from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from support import NOW, Clock, Crash, FaultyStore, TwoMethods, http, read

import failure_policy as fp

OUTAGES = {
    "not_authenticated": range(20, 50),
    "quota_exhausted": range(70, 90),
    "resource_exhausted": range(110, 130),
    "missing_capability": range(160, 240),  # long enough for bounties to expire behind it
}
NOTIFIER_DOWN = range(100, 140)


class World:
    """What a Guardian cannot see: the truth about Submissions, payments and outages."""

    def __init__(self, seed):
        self.dice, self.clock, self.store = random.Random(seed), Clock(), TwoMethods()
        self.opens = {f"bounty-{n}": n * 7 for n in range(40)}
        self.valid = {name: [self.dice.random() < 0.5 for _ in range(3)] for name in self.opens}
        self.payments, self.winners, self.settled, self.heard = Counter(), {}, set(), {}
        self.number, self.worker_store, self.kills = 0, None, 0

    def out(self, kind):
        return self.number in OUTAGES[kind]

    def expires(self, name):
        return NOW + timedelta(minutes=30 * (self.opens[name] + 48))

    def listed(self):
        open_ = [name for name, opens in self.opens.items() if opens <= self.number < opens + 48]
        return [name for name in open_ if name not in self.settled]

    def ask_model(self):
        if self.out("not_authenticated"):
            return http(401)
        return http(402) if self.out("quota_exhausted") else None

    def run_code(self, name, item):
        if self.out("resource_exhausted"):
            raise OSError(28, "No space left on device")
        works = self.valid[name][int(item)] and not self.out("missing_capability")
        return fp.Passed() if works else fp.Failed("its tests fail")

    def about_to_pay(self):
        """Perhaps kill the worker at one of the next writes, on either side of the payment."""
        if self.dice.random() < 0.25:
            fault = self.dice.choice(["crash before", "crash after"])
            self.worker_store.faults[self.worker_store.writes + self.dice.randrange(4)] = fault

    def pay(self, name, winners):
        ending = self.dice.choice(["fine", "fine", "killed before", "killed after", "429"])
        if ending != "killed before":
            self.payments[name] += 1
            self.winners[name] = winners
        if ending.startswith("killed"):
            raise Crash
        return read("command", stderr="HTTP 429 Too Many Requests") if ending == "429" else None

    def notify(self, report):
        if self.number in NOTIFIER_DOWN:
            raise ConnectionError
        self.heard[report.id] = report


def judge(world, bounty):
    """The whole Guardian. It does not even look at the answer of its own sandbox check."""
    if not bounty.step("read", world.ask_model, provider="model"):
        return
    bounty.require("sandbox", present=not world.out("missing_capability"))
    for item in bounty.gate().waiting_on:

        def run(item=item):
            if not bounty.consume(item, limit=40):
                return fp.Failure("allowance_exhausted")
            return world.run_code(bounty.name, item)

        bounty.step("run", run, item=item, host="runner")
    if decision := bounty.gate():
        world.about_to_pay()
        paid = bounty.step(
            "pay",
            lambda: world.pay(bounty.name, decision.winners),
            confirm=lambda: world.payments[bounty.name] > 0,
        )
        if paid:
            world.settled.add(bounty.name)


@pytest.mark.parametrize("seed", range(4))
def test_a_week(seed):
    world = World(seed)
    for world.number in range(336):
        for worker in ("one", "two"):
            world.worker_store = FaultyStore(world.store)
            cycle = fp.Cycle(
                world.worker_store, str(world.number), worker=worker, clock=world.clock
            )
            world.kills += 1
            with suppress(Crash):
                for name in world.dice.sample(world.listed(), len(world.listed())):
                    cycle.work(
                        name,
                        lambda bounty: judge(world, bounty),
                        items={str(n): n for n in range(3)},
                        rule="earliest_valid",
                        needs=["sandbox"],
                        expires=world.expires(name),
                    )
                    if name in world.settled:
                        cycle.remove(name)
                cycle.send_reports(world.notify)
                cycle.finish()
                world.kills -= 1
        world.clock.advance(minutes=30)

    assert (max(world.payments.values()), world.kills > 10) == (1, True)
    for name, winners in world.winners.items():
        assert winners == tuple(str(n) for n, valid in enumerate(world.valid[name]) if valid)[:1]
    kinds = Counter(report.kind for report in world.heard.values())
    assert {kind: kinds[kind] for kind in OUTAGES} == dict.fromkeys(OUTAGES, 1)
    assert not kinds["allowance_exhausted"]
    unpaid = set(world.opens) - set(world.payments)
    assert 0 < len(unpaid) < 10
    for kind in ("expires_soon", "expired"):
        told = Counter(
            report.site.subject for report in world.heard.values() if report.kind == kind
        )
        assert [told[name] for name in unpaid] == [1] * len(unpaid)
