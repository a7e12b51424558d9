"""A Guardian judges three bounties over five cycles. Its key is dead for the first three.

Submissions are real subprocesses, and all state is in SQLite: each cycle starts from nothing else.
"""

import subprocess
import sys
import tempfile
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

import failure_policy as fp

CLI = [sys.executable, str(Path(__file__).with_name("stand_in_cli.py"))]

# bounty -> submission -> (when it was filed, its code). The task is to print 42.
BOUNTIES = {
    "bounty-1": {"sub-a": (1, "print(41)"), "sub-b": (2, "print(42)"), "sub-c": (3, "print(42)")},
    "bounty-2": {"sub-a": (1, "raise SystemExit('API Error: 401 Invalid API key')")},
    "bounty-3": {"sub-a": (2, "print(42)"), "sub-b": (1, "print(6 * 7)")},
}


def read_bounty(token: Path) -> fp.Failure | None:
    run = subprocess.run([*CLI, token, "the bounty"], capture_output=True)
    evidence = fp.read_process(
        "claude", exit_code=run.returncode, stdout=run.stdout, stderr=run.stderr
    )
    return fp.classify(evidence, now=datetime.now(timezone.utc))


def in_sandbox(code: str) -> subprocess.CompletedProcess[str]:
    """Only a stand-in: a real Guardian isolates the code."""
    command = [sys.executable, "-I", "-c", code]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def run_submission(bounty: fp.Subject, item: str) -> fp.Passed | fp.Failed | fp.Failure:
    if in_sandbox("print('ready')").stdout != "ready\n":
        return fp.Failure("runtime_check_failed")
    if not bounty.consume(item, limit=2):
        return fp.Failure("allowance_exhausted")
    # The sandbox works, so what happens now is the Submission's own result, whatever it prints.
    run = in_sandbox(BOUNTIES[bounty.name][item][1])
    if run.returncode == 0 and run.stdout == "42\n":
        return fp.Passed()
    return fp.Failed("it does not print 42")


def judge(token: Path, bounty: fp.Subject) -> None:
    if not bounty.step("read", partial(read_bounty, token), provider="claude"):
        return
    for item in bounty.standings:
        if item in bounty.gate().waiting_on:
            bounty.step("run", partial(run_submission, bounty, item), item=item, host="sandbox")
    decision = bounty.gate()
    if decision.decided:
        verdict = f"  Verdict on {bounty.name}: {', '.join(decision.winners) or 'no valid item'}"
        bounty.step("verdict", partial(print, verdict), repeatable=False)


def tell_operator(report: fp.Report) -> None:
    print(*(f"  | {line}" for line in report.operator().splitlines()), sep="\n")


def one_cycle(folder: Path, name: str) -> fp.CycleResult:
    cycle = fp.Cycle(fp.open_store(f"sqlite:///{folder}/state.db"), name, worker="guardian")
    for bounty, submissions in BOUNTIES.items():
        filed = {item: when for item, (when, _) in submissions.items()}
        cycle.work(bounty, partial(judge, folder / "token"), items=filed, rule="earliest_valid")
    cycle.send_reports(tell_operator)
    return cycle.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number, calls_left in enumerate([0, 0, 0, 100, 100], 1):
            Path(scratch, "token").write_text(str(calls_left))
            print(f"cycle {number}")
            result = one_cycle(Path(scratch), f"cycle-{number}")
            print(f"  exit {result.exit_status}, {result.last_line}")
