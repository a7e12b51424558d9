"""Two workers make the public calls in any order, in a world that keeps count."""

from collections import Counter
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support import AUTH, REFUSED, TIMEOUT, Clock, Crash, FaultyStore, exited

import failure_policy as fp

ITEMS, LIMIT = {"s1": 1, "s2": 2}, 3
items, workers = st.sampled_from(list(ITEMS)), st.sampled_from(["one", "two"])
kills = st.dictionaries(
    st.integers(0, 12), st.sampled_from(["crash before", "crash after"]), max_size=1
)
fates = st.sampled_from(["dies, exit 1", "runs", "is killed", "dies, exit 0", "crash"])
payments = st.sampled_from(
    [
        (goes_out, ending)
        for ending in (AUTH, TIMEOUT, fp.Pending(), Crash(), None)
        for goes_out in (True, False)
    ]
)


class Bounty(RuleBasedStateMachine):
    @initialize(valid=st.sets(items), is_judged=st.booleans())
    def open(self, valid, is_judged):
        self.store, self.clock, self.valid = fp.open_store("memory://"), Clock(), valid
        self.cycle, self.version, self.judged_rightly = 0, 0, True
        self.sandbox_works, self.starts, self.paid = True, Counter(), []
        for item in ITEMS if is_judged else ():  # so that half of the histories are about paying
            self.run_item("one", {}, item, "runs", blames=False)

    def work(self, worker, faults, call):
        """One pass of one worker, which may be killed at a write."""
        store = FaultyStore(self.store, faults)
        with suppress(Crash):
            cycle = fp.Cycle(store, str(self.cycle), worker=worker, clock=self.clock)
            described = {"items": ITEMS, "rule": "earliest_valid", "version": str(self.version)}
            cycle.work("b", call, **described)
            cycle.send_reports(lambda report: None)
            result = cycle.finish()
            assert result.exit_status or self.paid, "complete with no Verdict"
            assert result.causes or result.exit_status in (0, 75), "blocked with no cause"

    def check(self):
        return exited(0 if self.sandbox_works else 125)

    def run(self, item, fate):
        self.starts[item] += 1
        if fate == "crash":
            raise Crash
        if fate == "runs":
            return exited(0 if item in self.valid else 1)
        self.sandbox_works = fate == "is killed"
        return exited(137 if self.sandbox_works else int(fate[-1]))

    def pay(self, decision, goes_out, ending):
        if goes_out or ending is None:
            self.paid.append(decision.winners if decision else "undecided")
        if isinstance(ending, Crash):
            raise ending
        return ending if goes_out or ending is not AUTH else REFUSED

    @rule(worker=workers, faults=kills, item=items, fate=fates, blames=st.booleans())
    def run_item(self, worker, faults, item, fate, blames):
        def call(bounty):
            answer = bounty.run_item(
                item, lambda: self.run(item, fate), check=self.check, limit=LIMIT
            )
            if blames and not answer:
                bounty.judge(item, fp.Failed("it did not run"))
            if standing := bounty.standings[item]:
                self.judged_rightly &= isinstance(standing, fp.Passed) == (item in self.valid)

        self.work(worker, faults, call)

    @rule(
        worker=workers, faults=kills, payment=payments, confirms=st.booleans(), race=st.booleans()
    )
    def verdict(self, worker, faults, payment, confirms, race):
        def send(decision):
            if race:  # the other worker comes while the payment is under way
                self.verdict("two" if worker == "one" else "one", {}, payment, confirms, False)
            return self.pay(decision, *payment)

        confirm = (lambda: bool(self.paid)) if confirms else None
        self.work(worker, faults, lambda bounty: bounty.verdict(send, confirm=confirm))

    @rule(worker=workers, payment=payments, options=st.sampled_from([{}, {"repeatable": False}]))
    def verdict_as_a_step(self, worker, payment, options):
        def call(bounty):
            bounty.step("verdict", lambda: self.pay(bounty.gate(), *payment), **options)

        self.work(worker, {}, call)

    @rule(worker=workers, item=items)
    def blame_an_item_for_a_dead_key(self, worker, item):
        def call(bounty):
            if not bounty.step("read", lambda: AUTH, item=item, provider="model"):
                bounty.judge(item, fp.Failed("no analysis"))

        self.work(worker, {}, call)

    @rule(worker=workers, faults=kills, step=st.sampled_from(["verdict", "run"]), item=items)
    def resolve_and_redo(self, worker, faults, step, item):
        def call(bounty):
            with suppress(fp.Misuse):
                bounty.resolve("verdict", happened=bool(self.paid))
            with suppress(fp.Misuse):
                bounty.redo(step, item=item if step == "run" else "")

        self.work(worker, faults, call)

    @rule()
    def remove_and_purge(self):
        if self.paid:
            with suppress(fp.Misuse):
                fp.Cycle(self.store, str(self.cycle), clock=self.clock).remove("b")
            self.store.purge()

    @rule(sandbox_works=st.booleans(), edited=st.booleans())
    def next_cycle(self, sandbox_works, edited):
        self.cycle, self.version = self.cycle + 1, self.version + edited
        self.sandbox_works = sandbox_works
        self.clock.advance(minutes=30)

    @invariant()
    def only_the_earliest_valid_item_is_paid_and_only_once(self):
        assert self.paid in ([], [tuple(sorted(self.valid))[:1]])

    @invariant()
    def no_standing_is_wrong(self):
        assert self.judged_rightly

    @invariant()
    def every_start_was_charged_within_the_limit(self):
        for item, starts in self.starts.items():
            assert starts <= fp.StoredLedger(self.store).used(f"b/{item}") <= LIMIT

    def teardown(self):
        """One more careless call pays nothing again, and then a proper Guardian pays."""

        def properly(bounty):
            for item in ITEMS:
                bounty.step("read", lambda: None, item=item, provider="model")
                bounty.run_item(
                    item, lambda i=item: self.run(i, "runs"), check=self.check, limit=99
                )
            bounty.verdict(lambda d: self.pay(d, True, None), confirm=lambda: bool(self.paid))

        if hasattr(self, "store"):
            self.next_cycle(sandbox_works=True, edited=False)
            self.verdict("one", {}, (True, None), confirms=False, race=False)
            for _ in range(3):
                self.next_cycle(sandbox_works=True, edited=False)
                self.work("one", {}, properly)
            assert self.paid == [tuple(sorted(self.valid))[:1]]


TestBounty = Bounty.TestCase
TestBounty.settings = settings(max_examples=200, stateful_step_count=15)
