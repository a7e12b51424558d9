"""The `replay` command."""

from __future__ import annotations

from argparse import Namespace

from attrs import asdict

from .._history.log import read_calls
from .._history.replay import replay as replay_log
from . import options as shared
from .printing import emit, table
from .progress import with_progress


def replay(options: Namespace) -> int:
    """Show what a policy would have done to a log of attempts."""
    policy = shared.policy_of(options)
    with shared.open_input(options.log) as file:
        summary = replay_log(with_progress(read_calls(file, policy), file), policy)
    if not summary.calls:
        raise ValueError("the log holds no attempts")
    if options.json:
        emit(**asdict(summary, recurse=False))
        return 0
    good = summary.calls - summary.failing_calls
    print(
        f"{summary.rounds:,} rounds: {summary.published:,} published, "
        f"{summary.withheld:,} withheld, {summary.aborted:,} aborted\n"
        f"Failing calls saved: {_share(summary.failing_calls_skipped, summary.failing_calls)}\n"
        f"Good calls deferred: {_share(summary.good_calls_deferred, good)}\n"
        f"Retries that the policy would not make: {summary.needless_retries:,}"
    )
    rows = [
        (provider, kind, f"{count:,}")
        for provider, kinds in sorted(summary.failures.items())
        for kind, count in kinds.most_common()
    ]
    if rows:
        print()
        table(("PROVIDER", "KIND", "FAILURES"), rows)
    return 0


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / (whole or 1):.2%})"
