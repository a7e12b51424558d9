"""A Guardian with its own loop and its own files, built from the four primitives and no Cycle."""

import json
import tempfile
from datetime import datetime, timezone
from pathlib import Path

import failure_policy as fp

# bounty -> its Submissions in filing order, each with the program that stands in for its tests
BOUNTIES = {"bounty-1": {"sub-a": "false", "sub-b": "true"}, "bounty-2": {"sub-a": "true"}}
TYPES = {cls.__name__.lower(): cls for cls in (fp.Blockers, fp.Allowance, fp.Passed, fp.Failed)}


def load(path: Path) -> dict:
    saved = json.loads(path.read_text()) if path.exists() else {}
    return {name: fp.from_data(TYPES[data["type"]], data) for name, data in saved.items()}


def save(path: Path, values: dict) -> None:
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps({name: fp.to_data(value) for name, value in values.items()}))
    draft.replace(path)


def run_item(path: Path, item: str, program: str, cycle: str) -> fp.Failure | None:
    state, starts = load(path), f"starts of {item}"
    state[starts], grant = state.get(starts, fp.Allowance()).consume(cycle, limit=2)
    if not grant:
        return fp.Failure("allowance_exhausted")
    save(path, state)  # the charge is saved before the code starts
    run = fp.run_process([program], timeout=60, trusted=False)
    if run.exit_code not in (0, 1):  # any other ending may be the sandbox's doing
        return run.failure
    save(path, {**state, item: fp.Failed("its tests fail") if run.exit_code else fp.Passed()})
    return None


def one_cycle(folder: Path, cycle: str, models_reply: fp.Evidence) -> None:
    now, breaker = datetime.now(timezone.utc), fp.Breaker(fp.GUARDIAN)
    blockers = load(folder / "shared.json").get("blockers", fp.Blockers())
    for bounty, items in BOUNTIES.items():
        path = folder / f"{bounty}.json"
        breaker, permit = breaker.admit("model", now)
        failure = fp.classify(models_reply, now=now) if permit else breaker.failure("model")
        breaker = breaker.record(permit, failure, now)
        results = {fp.Site(bounty, "read", provider="model"): failure}
        for item in (item for item in items if not failure and item not in load(path)):
            results[fp.Site(bounty, "run", item=item)] = run_item(path, item, items[item], cycle)
        for site, stopped in results.items():
            if stopped:
                blockers = blockers.block(site, stopped, now, cycle=cycle)
            else:
                blockers = blockers.clear(site, now, cycle=cycle)
        filed = {item: place for place, item in enumerate(items)}
        standings = {item: load(path).get(item) for item in items}
        if decision := fp.gate("earliest_valid", standings, filed=filed):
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
            one_cycle(Path(scratch), str(number), fp.read_http(status=status))
