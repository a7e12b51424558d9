"""`Blockers` and a `Cycle` make the same reports of the same history."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from support import later

import failure_policy as fp

POLICY = fp.GUARDIAN.extend(hold_after=99)
KINDS = [None, None, "resource_exhausted", "permission_denied", "model_unavailable", "removed"]
calls = st.tuples(st.sampled_from("abc"), st.sampled_from(["read", "run"]), st.sampled_from(KINDS))
histories = st.lists(st.lists(calls, max_size=5, unique_by=lambda call: call[:2]), max_size=8)


def facts(reports):
    return [
        (report.id.partition("#")[0], report.since, report.subjects, report.cleared)
        for report in reports
    ]


@settings(max_examples=300)
@given(histories, st.booleans())
def test_the_same_reports(history, report_clearing):
    store, blockers, removed = fp.open_store("memory://"), fp.Blockers(), set()
    policy = POLICY.extend(report_clearing=report_clearing)
    for number, steps in enumerate(history):
        now, how = later(1800 * number), {"cycle": str(number), "policy": policy}
        cycle = fp.Cycle(store, str(number), policy=policy, clock=lambda now=now: now)
        for subject, step, kind in (each for each in steps if each[0] not in removed):
            if kind == "removed":
                cycle.remove(subject)
                removed.add(subject)
                blockers = blockers.remove(subject, now=now, **how)
                continue
            failure, site = (
                kind and fp.Failure(kind),
                fp.Site(subject, step, provider="p", host="h"),
            )
            bounty = cycle.begin(subject)
            bounty.redo(step)
            bounty.step(step, lambda failure=failure: failure, provider="p", host="h")
            bounty.end()
            if failure:
                blockers = blockers.block(site, failure, now, **how)
            else:
                blockers = blockers.clear(site, now, **how)
        sent = []
        cycle.send_reports(sent.append)
        assert sorted(facts(sent), key=repr) == sorted(facts(blockers.outbox), key=repr)
        for report in blockers.outbox:
            blockers = blockers.acknowledge(report.id)
        blockers = fp.from_data(fp.Blockers, json.loads(json.dumps(fp.to_data(blockers))))
