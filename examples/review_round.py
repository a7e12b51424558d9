"""A ten-rubric review round in which the first provider's token is revoked after one rubric.

review_round.py                  both of the rounds below
review_round.py primary          three calls, nothing posted, exit 3
review_round.py primary backup   the round finishes on the second provider
"""

import sys
import tempfile
from pathlib import Path

import failure_policy as fp
from failure_policy.testing import fake_cli

RUBRICS = "scope correctness reuse naming placement generality api proofs docs credit".split()
STREAMING = ["--output-format", "stream-json", "--verbose"]  # only this format shows its retries


def review_round(programs: dict[str, Path]) -> int:
    def review(rubric: str, provider: str) -> fp.Passed | fp.Failed | fp.Failure:
        run = fp.run_process([programs[provider], "-p", rubric, *STREAMING], timeout=900)
        if run.failure:
            return run.failure
        if run.answer.startswith("approve"):
            return fp.Passed(run.answer)
        if run.answer.startswith("request_changes"):
            return fp.Failed("changes requested", run.answer)
        return fp.Failure("no_verdict")

    result = fp.Round(RUBRICS, programs).run(review)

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
        scripts = {name: ["ok"] for name in providers} | {providers[0]: ["ok", "revoked"]}
        return review_round(
            {name: fake_cli(Path(folder, name), "claude", scripts[name]) for name in providers}
        )


if __name__ == "__main__":
    if not sys.argv[1:]:
        print(f"exit status {with_fresh_tokens(['primary'])}\n")
    sys.exit(with_fresh_tokens(sys.argv[1:] or ["primary", "backup"]))
