"""A Guardian with its own loop and its own files, built from the four primitives and no Cycle."""

import json
import tempfile
from datetime import datetime, timezone
from pathlib import Path

import failure_policy as fp

BOUNTIES = {"bounty-1": {"sub-a": "false", "sub-b": "true"}, "bounty-2": {"sub-a": "true"}}
TYPES = {
    "blockers": fp.Blockers,
    "allowance": fp.Allowance,
    "passed": fp.Passed,
    "failed": fp.Failed,
}


def load(path):
    saved = json.loads(path.read_text()) if path.exists() else {}
    return {name: fp.from_data(TYPES[data["type"]], data) for name, data in saved.items()}


def save(path, values):
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps({name: fp.to_data(value) for name, value in values.items()}))
    draft.replace(path)


def cycle(folder, name, ask_model):
    now, breaker = datetime.now(timezone.utc), fp.Breaker(fp.GUARDIAN)
    blockers = load(folder / "shared.json").get("blockers", fp.Blockers())
    for bounty, submissions in BOUNTIES.items():
        state, site = (
            load(path := folder / f"{bounty}.json"),
            fp.Site(bounty, "read", provider="model"),
        )
        breaker, permit = breaker.admit("model", now)
        failure = fp.classify(ask_model(), now=now) if permit else breaker.failure("model")
        breaker = breaker.record(permit, failure, now)
        if failure:
            blockers = blockers.block(site, failure, now, cycle=name)
            continue
        blockers, filed = (
            blockers.clear(site, now, cycle=name),
            {s: n for n, s in enumerate(submissions)},
        )
        for item in (item for item in submissions if item not in state):
            starts, site = f"starts of {item}", fp.Site(bounty, "run", item=item)
            state[starts], grant = state.get(starts, fp.Allowance()).consume(name, limit=2)
            save(path, state)  # the charge is on disk before the code starts
            run = grant and fp.run_process([submissions[item]], timeout=60, trusted=False)
            if run and run.exit_code in (0, 1):  # any other ending may be the sandbox's doing
                state[item] = fp.Failed("its tests fail") if run.exit_code else fp.Passed()
                blockers = blockers.clear(site, now, cycle=name)
            else:
                why = run.failure if run else fp.Failure("allowance_exhausted")
                blockers = blockers.block(site, why, now, cycle=name)
            save(path, state)
        decision = fp.gate("earliest_valid", {item: state.get(item) for item in filed}, filed=filed)
        print(f"  {bounty}: {decision.outcome}", *decision.winners)
    save(folder / "shared.json", {"blockers": blockers})  # before any report is sent
    for report in blockers.outbox:
        print(f"  report {report.id}, for", *report.subjects)
        blockers = blockers.acknowledge(report.id)
    save(folder / "shared.json", {"blockers": blockers})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number, status in enumerate([401, 401, 200], 1):
            print(f"cycle {number}")
            cycle(Path(scratch), str(number), lambda status=status: fp.read_http(status=status))
