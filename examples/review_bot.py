"""A whole review bot: review_bot.py [FOLDER]. The folder keeps its verdicts and its log.

Its CLIs are stand-ins: claude is overloaded, then its token is revoked, and codex objects.
"""

import json
import sys
import tempfile
from pathlib import Path

import failure_policy as fp
from failure_policy.testing import fake_cli

RUBRICS = ["scope", "correctness", "naming", "docs", "credit"]
folder = Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp())
claude = fake_cli(folder, "claude", ["overloaded", "overloaded", "ok", "ok", "revoked"])
codex = fake_cli(folder, "codex", ["ok"], answer="request_changes: this name says nothing")
STREAMING = ["--output-format", "stream-json", "--verbose"]
PROVIDERS = {
    "opus": [claude, "--model", "opus", *STREAMING, "-p"],
    "sonnet": [claude, "--model", "sonnet", *STREAMING, "-p"],  # a fallback model
    "codex": [codex, "exec", "--json"],
}


def verdict(answer: str) -> fp.Passed | fp.Failed | fp.Failure:
    if answer.startswith("request_changes"):
        return fp.Failed("changes requested", answer)
    return fp.Passed(answer) if answer.startswith("approve") else fp.Failure("no_verdict")


def review(rubric: str, provider: str) -> fp.Passed | fp.Failed | fp.Failure:
    run = fp.run_process([*PROVIDERS[provider], f"Review the {rubric}"], timeout=900)
    return run.failure or verdict(run.answer)


kept = folder / "answers.json"  # a real bot keeps one for each commit that it reviews
paid = json.loads(kept.read_text()) if kept.exists() else {}
result = fp.Round(
    RUBRICS,
    PROVIDERS,
    known={rubric: verdict(answer) for rubric, answer in paid.items()},
    stop_when=lambda standings: any(isinstance(s, fp.Failed) for s in standings.values()),
    on_event=fp.ReplayLog(folder / "attempts.jsonl"),
).run(review)
answers = {r: s.value for r, s in result.standings.items() if r not in result.unjudged}
kept.write_text(json.dumps(answers))
print(result.markdown() if result.published else "Nothing to post.", result.last_line, sep="\n")
sys.exit(result.exit_status)
