"""Commands that need no store: classify, run and replay."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import Any

from attrs import asdict

from .._attempt_log import instant, read_lines
from .._calls import utc_now
from .._classify import classify as classify_evidence
from .._exits import ExitStatus
from .._model import Failure
from .._outcome import Passed
from .._policy import Policy
from .._process import Command
from .._redact import printable
from .._replay import replay as replay_log
from .._retry import Action, next_action
from .._round import Round
from .._stored_breaker import StoredBreaker
from . import options as shared
from .printing import NEXT, discard_stdout, emit, facts, table


def add_verbs(verbs: Any) -> None:
    parser = shared.add_verb(
        verbs, classify, "classify", "--tool claude --exit-code 1 --stdout out.txt"
    )
    parser.add_argument(
        "log", nargs="?", metavar="LOG", help="a JSON Lines file of attempts; - for stdin"
    )
    shared.add_reading(parser, default_tool=None)
    parser.add_argument("--exit-code", type=int, metavar="N")
    shared.add_output(parser)
    parser.add_argument(
        "--timed-out", action="store_true", help="you ended the attempt at a deadline"
    )
    shared.add_untrusted(parser)
    parser.add_argument(
        "--now", metavar="TIME", help="when it happened, such as 2026-08-13T12:00:00Z"
    )
    shared.add_policy(parser, "review")
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object for each attempt"
    )

    example = "--policy review --tool claude --format json -- claude -p --output-format json 'Hi'"
    parser = shared.add_verb(verbs, run, "run", example, takes_command=True)
    shared.add_policy(parser, "review")
    shared.add_reading(parser)
    shared.add_timeout(parser)
    shared.add_untrusted(parser)
    parser.add_argument(
        "--provider", help="its name in the breaker and the last line; default the tool"
    )
    shared.add_store(parser)

    parser = shared.add_verb(verbs, replay, "replay", "--policy review attempts.jsonl.gz")
    parser.add_argument("log", metavar="LOG", help="JSON Lines, plain or gzip; - for stdin")
    shared.add_policy(parser, "review")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def classify(options: Namespace) -> int:
    """Say what kind of failure an attempt was, and what to do next.

    Give one attempt with --tool and --exit-code, or a LOG of them. With neither --stdout
    nor --stderr, the attempt's stdout is read from stdin. It exits 0 whatever the kind.
    """
    policy = shared.policy_of(options)
    now = instant(options.now) if options.now else utc_now()
    if options.log:
        if options.tool or options.exit_code is not None:
            raise ValueError(
                "give a LOG, or one attempt with --tool, --exit-code and --stdout FILE"
            )
        with shared.open_input(options.log) as file:
            for line in read_lines(file):
                failure = line.failure(policy, line.when(now), options.zone)
                answer = {
                    "line": line.number,
                    "id": line.label("id", "") or None,
                    **_answer(failure, policy),
                }
                if options.json:
                    emit(**answer)
                else:
                    shown = (
                        answer[name] or "-" for name in ("kind", "rule", "resets_at", "action")
                    )
                    print(printable("  ".join(map(str, (answer["id"] or line.number, *shown)))))
        return 0
    if not options.tool or (options.exit_code is None and not options.timed_out):
        raise ValueError("give --tool and --exit-code, or a LOG of attempts")
    if not (options.stdout or options.stderr or sys.stdin.isatty()):
        options.stdout = "-"
    evidence = shared.evidence_of(options)
    answer = _answer(classify_evidence(evidence, now=now, zone=options.zone, policy=policy), policy)
    if options.json:
        emit(**answer)
    else:
        for name, value in answer.items():
            if value:
                print(f"{name + ':':11}{printable(str(value))}")
    return 0


def _answer(failure: Failure | None, policy: Policy) -> dict[str, object]:
    action = next_action(policy, [failure]) if failure else Action.DONE
    return {
        **facts(failure),
        "kind": failure.kind if failure else "ok",
        "action": action,
        "next": NEXT[action],
        "remedy": failure and failure.kind.remedy,
    }


def run(options: Namespace) -> int:
    """Run the command after -- under the retry rule, and pass on its last output.

    Exits 0 on success, 3 if the provider is down, 4 for any other failure, and 75 if a plain
    command exits 75. The cause is the last line of stderr. Only --policy fleet uses a store.
    """
    if not options.command:
        raise ValueError("give the command to run after --")
    policy = shared.policy_of(options)
    command = shared.command_of(options, policy, stdin="-")
    breaker = StoredBreaker(shared.store_of(options), policy) if policy.probes else None

    def attempt(_item: str, _provider: str) -> Passed | Failure:
        failure = command.attempt()
        return Passed() if failure is None or command.pending else failure

    provider = options.provider or options.tool
    try:
        result = Round(["command"], [provider], policy=policy, breaker=breaker).run(attempt)
    finally:  # a store that fails after the call must not cost its output
        _pass_on(command)
    status, line = result.exit_status, result.last_line
    failures = [attempt.failure for attempt in result.attempts if attempt.failure]
    if command.pending:
        status, line = ExitStatus.PENDING, f"pending: {NEXT[Action.PENDING]}"
    elif status is ExitStatus.BLOCKED and failures:
        correct = next_action(policy, failures) is Action.CORRECT
        kind = failures[-1].kind
        line = f"blocked: {kind}. {NEXT[Action.CORRECT] if correct else kind.remedy}"
    elif status is ExitStatus.ALL_DOWN:
        line = f"{line} [{result.down[provider]}]"
    if status:
        start = "" if command.stderr[-1:] in (b"", b"\n") else "\n"
        print(f"{start}failure-policy: {printable(line)}", file=sys.stderr)
    return status


def _pass_on(command: Command) -> None:
    sys.stderr.buffer.write(command.stderr)
    sys.stderr.flush()
    try:
        sys.stdout.buffer.write(command.stdout)
        sys.stdout.flush()
    except BrokenPipeError:  # the exit status still says how the command went
        discard_stdout()


def replay(options: Namespace) -> int:
    """Show what a policy would have done to a log of attempts."""
    policy = shared.policy_of(options)
    with shared.open_input(options.log) as file:
        summary = replay_log(read_lines(file), policy)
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
        f"Good calls deferred: {_share(summary.good_calls_deferred, good)}"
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
