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


def read_bounty(claude: Path) -> fp.Failure | None:
    return fp.run_process([claude, "-p", "Read the bounty"], tool="claude", timeout=900).failure


def in_sandbox(code: str, timeout: float) -> fp.ProcessResult:
    """Only a stand-in: a real Guardian isolates the code."""
    return fp.run_process([sys.executable, "-I", "-c", code], timeout=timeout, trusted=False)


def run_submission(bounty: fp.Subject, item: str) -> fp.Passed | fp.Failed | fp.Failure:
    if in_sandbox("pass", timeout=60).failure:
        return fp.Failure("runtime_check_failed")
    if not bounty.consume(item, limit=2):
        return fp.Failure("allowance_exhausted")
    # The sandbox works, so what happens now, even a hang, is the Submission's own result.
    code = f"{BOUNTIES[bounty.name][item][1]}\nassert answer == 42"
    failure = in_sandbox(code, timeout=3).failure
    if failure and failure.refused:  # unless it never started
        return failure
    return fp.Failed("its answer is not 42") if failure else fp.Passed()


def judge(claude: Path, bounty: fp.Subject) -> None:
    if not bounty.step("read", partial(read_bounty, claude), provider="claude"):
        return
    for item in bounty.standings:
        if item in bounty.gate().waiting_on:
            bounty.step("run", partial(run_submission, bounty, item), item=item, host="sandbox")
    decision = bounty.gate()
    if decision.decided:
        verdict = f"  Verdict on {bounty.name}: {', '.join(decision.winners) or 'no valid item'}"
        bounty.step("verdict", partial(print, verdict), once=True)


def tell_operator(report: fp.Report) -> None:
    print(*(f"  | {line}" for line in report.operator().splitlines()), sep="\n")


def one_cycle(folder: Path, name: str) -> fp.CycleResult:
    cycle = fp.Cycle(fp.open_store(f"sqlite:///{folder}/state.db"), name, worker="guardian")
    for bounty, submissions in BOUNTIES.items():
        filed = {item: when for item, (when, _) in submissions.items()}
        cycle.work(bounty, partial(judge, folder / "claude"), items=filed, rule="earliest_valid")
    cycle.send_reports(tell_operator)
    return cycle.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fake_cli(scratch, "claude", ["revoked", "revoked", "revoked", "ok"])
        for number in range(1, 6):
            print(f"cycle {number}")
            result = one_cycle(Path(scratch), f"cycle-{number}")
            print(f"  exit {result.exit_status}, {result.last_line}")
