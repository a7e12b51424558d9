"""The breaker, a round and a Failover."""

import circuitbreaker
import pybreaker
import tenacity
from timing import NOW, ratio

import failure_policy as fp
from failure_policy._decisions.attempts import is_items_own
from failure_policy._model.kinds import KINDS


def nothing():
    pass


def breaker():
    healthy, peer = fp.Breaker(fp.FLEET), pybreaker.CircuitBreaker()

    def ours():
        admitted, permit = healthy.admit("claude", NOW)
        admitted.record(permit, None, NOW)

    def against_pybreaker(call):
        return ratio(call, lambda: peer.call(nothing), 5000)

    yield "admit + record / a pybreaker call", against_pybreaker(ours), 1
    yield "  circuitbreaker", against_pybreaker(circuitbreaker.circuit(nothing)), None
    yield "  tenacity", against_pybreaker(tenacity.retry(nothing)), None


def healthy_round():
    items, passed = [str(n) for n in range(1000)], fp.Passed()
    peer = tenacity.retry(nothing)

    def ours():
        assert fp.Round(items, ["claude", "codex"]).run(lambda *_: passed).published

    def theirs():
        for _ in items:
            peer()

    yield "a healthy item in a round / a tenacity call", ratio(ours, theirs, repeats=25), 0.7


def failover():
    healthy, peer = fp.Failover(["claude", "codex"]), tenacity.retry(str)
    cost = ratio(lambda: healthy.call(str), lambda: peer("claude"), 1000, repeats=25)
    yield "a healthy Failover.call / a tenacity call", cost, 0.7

    def calls_to_the_dead(kind):
        calls, failover = [], fp.Failover(["dead", "spare"])

        def ask(provider):
            calls.append(provider)
            return fp.Failure(kind) if provider == "dead" else "the answer"

        for _ in range(20):
            assert failover.call(ask) == "the answer"
        return calls.count("dead")

    worst = max(calls_to_the_dead(kind) for kind in KINDS if not is_items_own(kind))
    yield "calls to a dead provider / 20 requests, worst", worst / 20, 0.25


BENCHMARKS = [breaker, healthy_round, failover]
