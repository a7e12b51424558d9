"""The `run` command."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import Any

from .._decisions.attempts import Action, next_action
from .._decisions.exits import ExitStatus
from .._decisions.gate import Passed
from .._model.redaction import printable
from .._model.values import Failure
from .._review.round import Round
from .._storage.breaker import StoredBreaker
from . import options as shared
from .command import Command
from .printing import NEXT, discard_stdout


def add_verbs(verbs: Any) -> None:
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
