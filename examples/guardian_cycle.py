"""A Guardian judges three bounties over five cycles. Its key is dead for the first three.

Submissions are real subprocesses, and all state is in SQLite: each cycle starts from nothing else.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import failure_policy as fp
from failure_policy.testing import fake_cli

# bounty -> submission -> (when it was filed, its code). The task is to set `answer` to 42.
BOUNTIES = {
    "bounty-1": {"sub-a": (1, "while True: pass"), "sub-b": (2, "answer = 42")},
    "bounty-2": {"sub-a": (1, "raise SystemExit('API Error: 401 Invalid API key')")},
    "bounty-3": {"sub-a": (2, "answer = 42"), "sub-b": (1, "answer = 6 * 7")},
}


def sandbox(code: str) -> fp.ProcessResult:
    """Only a stand-in: a real Guardian isolates the code."""
    return fp.run_process([sys.executable, "-I", "-c", code], timeout=3, trusted=False)


def announce(bounty: str, decision: fp.Decision) -> None:
    print(f"  Verdict on {bounty}: {', '.join(decision.winners) or 'no valid item'}")


def judge(claude: Path, bounty: fp.Subject) -> None:
    read = partial(fp.run_process, [claude, "-p", "Read the bounty"], timeout=900)
    if not bounty.step("read", read, provider="claude"):
        return
    for item in bounty.standings:
        test = f"{BOUNTIES[bounty.name][item][1]}\nassert answer == 42"
        bounty.run_item(item, partial(sandbox, test), check=partial(sandbox, "pass"), limit=2)
    bounty.verdict(partial(announce, bounty.name))


def one_cycle(folder: Path, name: str) -> fp.CycleResult:
    cycle = fp.Cycle(fp.open_store(f"sqlite:///{folder}/state.db"), name, worker="guardian")
    for bounty, submissions in BOUNTIES.items():
        filed = {item: when for item, (when, _) in submissions.items()}
        cycle.work(bounty, partial(judge, folder / "claude"), items=filed, rule="earliest_valid")
    cycle.send_reports(lambda report: print(report.operator()))
    return cycle.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fake_cli(scratch, "claude", ["revoked", "revoked", "revoked", "ok"])
        for number in range(1, 6):
            print(f"cycle {number}")
            result = one_cycle(Path(scratch), f"cycle-{number}")
            print(f"  exit {result.exit_status}, {result.last_line}")
