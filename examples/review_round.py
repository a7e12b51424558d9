"""A ten-rubric review round in which the first provider's token is revoked after one rubric.

review_round.py                  both of the rounds below
review_round.py primary          three calls, nothing posted, exit 3
review_round.py primary backup   the round finishes on the second provider
"""

import subprocess
import sys
import tempfile
from datetime import datetime, timezone
from pathlib import Path

import failure_policy as fp

CLI = [sys.executable, str(Path(__file__).with_name("stand_in_cli.py"))]
RUBRICS = "scope correctness reuse naming placement generality api proofs docs credit".split()


def review_round(providers: list[str], tokens: Path) -> int:
    def review(rubric: str, provider: str) -> fp.Passed | fp.Failed | fp.Failure:
        run = subprocess.run([*CLI, tokens / provider, rubric], capture_output=True, text=True)
        evidence = fp.read_process(
            "claude", exit_code=run.returncode, stdout=run.stdout, stderr=run.stderr
        )
        if failure := fp.classify(evidence, now=datetime.now(timezone.utc)):
            return failure
        if run.stdout.startswith("approve"):
            return fp.Passed(run.stdout)
        if run.stdout.startswith("request_changes"):
            return fp.Failed("changes requested", run.stdout)
        return fp.Failure("no_verdict")

    result = fp.Round(RUBRICS, providers).run(review)

    for attempt in result.attempts:
        ended = attempt.failure.kind if attempt.failure else "judged"
        print(f"  call  {attempt.item:12} {attempt.provider:8} {ended}")
    for rubric, standing in result.judged.items():  # empty unless the round is published
        print(f"  post  {rubric:12} {standing.value.strip()}")
    print(result.last_line)
    return result.exit_status


def with_fresh_tokens(providers: list[str]) -> int:
    print(f"A round on {' and '.join(providers)}:")
    with tempfile.TemporaryDirectory() as folder:
        for provider in providers:
            Path(folder, provider).write_text("1" if provider == providers[0] else "100")
        return review_round(providers, Path(folder))


if __name__ == "__main__":
    if not sys.argv[1:]:
        print(f"exit status {with_fresh_tokens(['primary'])}\n")
    sys.exit(with_fresh_tokens(sys.argv[1:] or ["primary", "backup"]))
