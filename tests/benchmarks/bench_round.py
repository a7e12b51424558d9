"""The breaker and a round."""

import circuitbreaker
import pybreaker
import tenacity
from timing import NOW, ratio

import failure_policy as fp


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


BENCHMARKS = [breaker, healthy_round]
