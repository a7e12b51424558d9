"""The `classify` command."""

from __future__ import annotations

import sys
from argparse import Namespace
from datetime import datetime

from .._classify.stages import classify as classify_evidence
from .._decisions.attempts import Action, next_action
from .._history.log import instant, read_failures
from .._model.policy import Policy
from .._model.redaction import printable
from .._model.values import Failure
from .._storage.clock import utc_now
from . import options as shared
from .printing import NEXT, emit, facts


def classify(options: Namespace) -> int:
    """Say what kind of failure an attempt was, and what to do.

    Give one attempt with --tool and --exit-code, or a LOG of them. With neither --stdout
    nor --stderr, the attempt's stdout is read from stdin. It exits 0 whatever the kind.
    """
    policy = shared.policy_of(options)
    now = instant(options.now) if options.now else utc_now()
    if options.log:
        _classify_log(options, policy, now)
    else:
        _classify_attempt(options, policy, now)
    return 0


def _classify_log(options: Namespace, policy: Policy, now: datetime) -> None:
    if options.tool or options.exit_code is not None:
        raise ValueError("give a LOG, or one attempt with --tool, --exit-code and --stdout FILE")
    with shared.open_input(options.log) as file:
        for number, id_, failure in read_failures(file, policy, now, options.zone):
            answer = {"line": number, "id": id_, **_answer(failure, policy)}
            if options.json:
                emit(**answer)
            else:
                shown = (answer[name] or "-" for name in ("kind", "rule", "resets_at", "action"))
                print(printable("  ".join(map(str, (id_ or number, *shown)))))


def _classify_attempt(options: Namespace, policy: Policy, now: datetime) -> None:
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


def _answer(failure: Failure | None, policy: Policy) -> dict[str, object]:
    action = next_action(policy, [failure]) if failure else Action.DONE
    return {
        **facts(failure),
        "kind": failure.kind if failure else "ok",
        "action": action,
        "next": NEXT[action],
        "remedy": failure and (failure.remedy or failure.kind.remedy),
    }
