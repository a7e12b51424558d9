"""A week of half-hourly cycles, with two workers and every sort of outage."""

import random
from collections import Counter, defaultdict
from datetime import timedelta
from functools import partial

import pytest
from support import NOW, Clock, Crash, FaultyStore, TwoMethods, exited, http, read

import failure_policy as fp

OUTAGES = {
    "not_authenticated": range(20, 50),
    "quota_exhausted": range(70, 90),
    "resource_exhausted": range(110, 130),
    "runtime_check_failed": range(160, 240),  # long enough for bounties to expire behind it
}
NOTIFIER_DOWN = range(100, 140)


class World:
    """What a Guardian cannot see: the truth about Submissions, payments and outages."""

    def __init__(self, seed, folder):
        self.dice, self.clock, self.store = random.Random(seed), Clock(), TwoMethods()
        self.opens = {f"bounty-{n}": n * 7 for n in range(40)}
        self.valid = {name: [self.dice.random() < 0.5 for _ in range(3)] for name in self.opens}
        self.paid, self.delivered, self.heard = defaultdict(list), set(), {}
        self.folder, self.mishaps = folder, Counter()
        self.number, self.worker_store, self.sandbox_died = 0, None, False

    def out(self, kind):
        return self.number in OUTAGES[kind]

    def listing(self):
        """It drops a bounty once that is paid or has expired."""
        return {
            name: {
                "items": {str(n): n for n in range(3)},
                "rule": "earliest_valid",
                "expires": NOW + timedelta(minutes=30 * (opens + 48)),
            }
            for name, opens in self.opens.items()
            if opens <= self.number < opens + 48 and name not in self.paid
        }

    def ask_model(self):
        if self.out("not_authenticated"):
            return http(401)
        return http(402) if self.out("quota_exhausted") else None

    def fetch(self, name):
        if self.out("resource_exhausted"):
            raise OSError(28, "No space left on device")
        (self.folder / name).touch()

    def check(self):
        return exited(125 if self.sandbox_died or self.out("runtime_check_failed") else 0)

    def run_code(self, name, item):
        mishap = self.dice.choice(["sandbox dies", "out of memory", "files wiped", *[None] * 9])
        self.mishaps[mishap] += 1
        if mishap == "files wiped":
            for path in self.folder.iterdir():
                path.unlink()
        if mishap == "sandbox dies":
            self.sandbox_died = True
            return exited(self.dice.choice([0, 1]))
        works = self.valid[name][int(item)] and (self.folder / name).exists()
        return exited(137 if mishap == "out of memory" else 0 if works else 1)

    def pay(self, name, decision):
        ending = self.dice.choice(["fine", "killed soon", "killed before", "killed after", "429"])
        if ending != "killed before":
            self.paid[name].append((self.number, decision.winners))
        if ending == "killed soon":
            write = self.worker_store.writes + self.dice.randrange(4)
            self.worker_store.faults[write] = self.dice.choice(["crash before", "crash after"])
        elif ending.startswith("killed"):
            raise Crash
        return read("command", stderr="HTTP 429 Too Many Requests") if ending == "429" else None

    def deliver_key(self, name):
        """A bounty settles three cycles after its Verdict."""
        return fp.Pending() if self.number < self.paid[name][0][0] + 3 else self.delivered.add(name)

    def notify(self, report):
        if self.number in NOTIFIER_DOWN:
            return False
        self.heard[report.id] = report
        return True


def judge(world, bounty):
    """The whole Guardian. It looks at no answer before the Verdict's."""
    name = bounty.name
    bounty.step("read", world.ask_model, provider="model")
    bounty.step("fetch", partial(world.fetch, name), host="runner", makes=world.folder / name)
    for item in bounty.standings:
        bounty.run_item(item, partial(world.run_code, name, item), check=world.check, limit=9)
    if bounty.verdict(partial(world.pay, name), confirm=lambda: name in world.paid):
        bounty.step("deliver-key", partial(world.deliver_key, name))


@pytest.mark.parametrize("seed", range(2))
def test_a_week(seed, tmp_path):
    world = World(seed, tmp_path)
    for world.number in range(336):
        world.sandbox_died = False
        for worker in ("one", "two"):
            world.worker_store = FaultyStore(world.store)
            cycle = fp.Cycle(
                world.worker_store, str(world.number), worker=worker, clock=world.clock
            )
            try:
                listing = world.listing()
                for name in {**listing, **dict.fromkeys(cycle.unfinished())}:
                    if name in listing or name in world.paid:
                        cycle.work(name, partial(judge, world), **listing.get(name, {}))
                cycle.send_reports(world.notify)
                cycle.finish()
            except Crash:
                world.mishaps["worker killed"] += 1
        world.clock.advance(minutes=30)

    assert min(world.mishaps.values()) > 1 and len(world.mishaps) == 5
    for name, payments in world.paid.items():
        earliest_valid = tuple(str(n) for n, valid in enumerate(world.valid[name]) if valid)[:1]
        assert [winners for _, winners in payments] == [earliest_valid]
    assert world.delivered == set(world.paid)
    kinds = Counter(report.kind for report in world.heard.values())
    assert [kinds[kind] for kind in OUTAGES][:3] == [1, 1, 1]
    assert not kinds["allowance_exhausted"] and not kinds["no_verdict"]
    unpaid = set(world.opens) - set(world.paid)
    assert 0 < len(unpaid) < 10
    expired = [report.site.subject for report in world.heard.values() if report.kind == "expired"]
    assert sorted(expired) == sorted(unpaid)
