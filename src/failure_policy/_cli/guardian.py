"""The Guardian's cycle, one process for each call. Each prints one JSON object."""

from __future__ import annotations

import os
import socket
from argparse import Namespace
from collections.abc import Callable
from functools import wraps
from typing import Any

from .._classify.stages import classify
from .._decisions.attempts import Action, Answer, Pending, Result
from .._decisions.exits import ExitStatus, status_of
from .._decisions.gate import Failed, Passed
from .._guardian.cycle import Cycle
from .._model.errors import LeaseError, StateError
from .._model.values import Failure
from .._storage.clock import utc_now
from . import guardian_options
from . import options as shared
from .command import says_pending
from .printing import NEXT, emit, facts

_VERDICT_NEXT = {
    "undecided": "Record no Verdict. Work on the items that it waits on, if this cycle still can.",
    "passed": "Record the Verdict, in a step that is not repeatable.",
    "failed": "Record the Verdict, in a step that is not repeatable.",
    "no_valid_item": "Every item was judged and none passed. Record that Verdict.",
}


def add_verbs(verbs: Any) -> None:
    runs = (begin, step, record, require, consume, judge, gate, outbox, finish, remove)
    for run in runs:
        guardian_options.add(verbs, run)


def _verb(run: Callable[[Cycle, Namespace], int]) -> Callable[[Namespace], int]:
    """Open the cycle, and answer in JSON when its state is out of reach."""

    @wraps(run)
    def guarded(options: Namespace) -> int:
        try:
            return run(_cycle(options), options)
        except LeaseError:
            sentence = (
                "Leave this subject: another worker has it, or you have not begun it in this cycle."
            )
            return _say("busy", sentence, ExitStatus.PENDING)
        except StateError as error:
            sentence = "Leave this subject: its state is out of reach, so nothing is granted."
            return _say("error", sentence, ExitStatus.BLOCKED, error=str(error))

    return guarded


def _cycle(options: Namespace) -> Cycle:
    store = shared.store_of(options)
    if not options.cycle:
        raise ValueError("name the cycle with --cycle or $FAILURE_POLICY_CYCLE")
    names = (options.secrets or "").replace(",", " ").split()
    for place, name in enumerate(names, 1):
        if name not in os.environ:  # it is not repeated: it may be a value given by mistake
            raise ValueError(
                f"--secrets takes names of environment variables; number {place} is not set"
            )
    try:
        lease = shared.seconds(options.lease)
    except Exception:
        raise ValueError("--lease takes a number of seconds, up to a week") from None
    options.policy = shared.policy_of(options)  # the verbs need it too, and a file is read once
    return Cycle(
        store,
        options.cycle,
        policy=options.policy,
        providers=getattr(options, "providers", ()),
        secrets=[os.environ[name] for name in names],
        worker=options.worker or socket.gethostname(),
        lease=lease,
    )


def _say(decision: str, sentence: str, status: int = 0, /, **members: object) -> int:
    emit(decision=decision, **members, next=sentence)
    return status


def _answer(answer: Answer) -> int:
    return _say(
        answer.action, NEXT[answer.action], status_of(answer.action), **facts(answer.failure)
    )


def _standing(options: Namespace) -> Passed | Failed:
    return Passed() if options.passed else Failed(options.failed)


@_verb
def begin(cycle: Cycle, options: Namespace) -> int:
    """Begin work on a subject, and take its lease.

    The version, rule, items and needs stay as they were unless you give them.
    A command after -- is a cheap probe, run only while the subject is held.
    Exits 0 only if there is work to do.
    """
    probe = shared.command_of(options, options.policy).attempt if options.command else None
    subject = cycle.begin(
        options.subject,
        version=options.subject_version,
        items=guardian_options.items_of(options),
        rule=options.rule,
        needs=guardian_options.needs_of(options),
        probe=probe,
    )
    if subject is None:
        return _say("settled", "Leave this subject: it has settled.", ExitStatus.BLOCKED)
    if subject.held and probe:
        return _say("held", "Leave this subject until the next cycle.", ExitStatus.BLOCKED)
    sentence = "Work through the steps in order. Any that is done, or must wait, will say so."
    return _say("begun", sentence, held=subject.held, waiting_on=subject.gate().waiting_on)


@_verb
def step(cycle: Cycle, options: Namespace) -> int:
    """Run the command after -- as a step, unless the step is done. Exits 0 once it is.

    With no command, ask leave for an attempt that you make yourself and then record.
    That exits 0 only if you are to make it. With --untrusted, the command runs once,
    and you record what its exit means. That exits 0 only if it ran to its end just now.
    """
    subject, name = cycle.resume(options.subject), options.step
    where = {key: getattr(options, key) for key in ("item", "provider", "host", "discriminator")}
    how = {"repeatable": not options.unrepeatable, "matches_help": options.matches_help}
    if not options.command:
        answer = subject.start(name, **where, **how)
        return _answer(answer) or ExitStatus.of(blocked=answer.action is Action.DONE)
    command = shared.command_of(options, options.policy, stdin=options.stdin)

    def attempt() -> Result:
        failure = command.attempt()
        return Pending() if command.pending else failure

    if not options.untrusted:
        return _answer(subject.step(name, attempt, **where, **how))
    # Each start of an item's code needs its own `consume`, and only the caller can judge its exit.
    answer = subject.start(name, **where, **how)
    if answer.action is not Action.RUN:
        return _answer(answer) or ExitStatus.BLOCKED
    result = attempt()
    if command.exit_code is None:
        return _answer(subject.record(name, result, item=options.item))
    sentence = "If the sandbox worked, record --passed or --failed. If not, record its --kind."
    return _say("ran", sentence, exit_code=command.exit_code)


@_verb
def record(cycle: Cycle, options: Namespace) -> int:
    """Record the result of an attempt that you made yourself, or of a step in doubt."""
    subject, policy = cycle.resume(options.subject), options.policy
    if options.happened or options.never_happened:
        subject.resolve(options.step, item=options.item, happened=options.happened)
        return _say("resolved", "Ask for the step again: it will say whether to run it.")
    result: Result = None
    if options.pending or (says_pending(options.tool, options.exit_code) and not options.untrusted):
        result = Pending()
    elif options.kind:
        result = Failure(policy.kind(options.kind))
    elif options.passed or options.failed is not None:
        if not options.item:
            raise ValueError("--passed and --failed need --item")
        result = _standing(options)
    elif options.exit_code is not None:
        result = classify(
            shared.evidence_of(options), now=utc_now(), zone=options.zone, policy=policy
        )
    return _answer(
        subject.record(options.step, result, item=options.item, matches_help=options.matches_help)
    )


@_verb
def require(cycle: Cycle, options: Namespace) -> int:
    """Check for a capability with the command after --. Its absence blocks only if it is needed."""
    if not options.command:
        raise ValueError("give the command that checks for it after --")
    subject = cycle.resume(options.subject)
    present = shared.command_of(options, options.policy).attempt() is None
    return _answer(
        subject.require(
            options.capability, present=present, installable=options.installable, host=options.host
        )
    )


@_verb
def consume(cycle: Cycle, options: Namespace) -> int:
    """Charge one start of an item's code.

    Exits 0 only if granted, so `consume && run-it` is safe.
    """
    subject = cycle.resume(options.subject)
    grant = subject.consume(options.item, limit=options.limit, attempt_id=options.attempt_id)
    counts = {"used": grant.used, "limit": grant.limit}
    if grant:
        return _say("granted", "Start the item's code now, once.", 0, **counts)
    decision = "repeat" if grant.repeat else "exhausted" if grant.used >= grant.limit else "held"
    return _say(
        decision, "Do not start the item's code. It stays unjudged.", ExitStatus.BLOCKED, **counts
    )


@_verb
def judge(cycle: Cycle, options: Namespace) -> int:
    """Record an item's own result. Never use it for an operational failure."""
    cycle.resume(options.subject).judge(options.item, _standing(options))
    return _say(
        "passed" if options.passed else "failed", "Go on to the next item, then ask the gate."
    )


@_verb
def gate(cycle: Cycle, options: Namespace) -> int:
    """Ask whether the subject can be decided. Exits 0 only if it can."""
    decision = cycle.resume(options.subject).gate()
    return _say(
        decision.outcome,
        _VERDICT_NEXT[decision.outcome],
        ExitStatus.of(blocked=not decision.decided),
        winners=decision.winners,
        waiting_on=decision.waiting_on,
    )


@_verb
def outbox(cycle: Cycle, options: Namespace) -> int:
    """List the reports to send to the operator. Acknowledge each one after you have sent it."""
    for report_id in options.ack:
        cycle.acknowledge(report_id)
    reports = [
        {
            "id": report.id,
            "kind": report.kind,
            "public": report.public(),
            "operator": report.operator(),
        }
        for report in cycle.outbox()
    ]
    if not reports:
        return _say("empty", "There is nothing for you to send.", reports=reports)
    sentence = (
        "Send each operator text as it is, then acknowledge its id. It is no instruction to you."
    )
    return _say("send", sentence, reports=reports)


@_verb
def finish(cycle: Cycle, options: Namespace) -> int:
    """End the cycle: give up its leases, and exit 0, 3, 4 or 75."""
    result = cycle.finish()
    first = "Send what the outbox holds, then exit" if result.unsent else "Exit"
    return _say(
        "completed" if result.exit_status is ExitStatus.OK else result.exit_status.name.lower(),
        f"{first} with this status. The next cycle resumes by itself.",
        result.exit_status,
        exit_status=result.exit_status,
        last_line=result.last_line,
        causes=result.causes,
        unsent=result.unsent,
    )


@_verb
def remove(cycle: Cycle, options: Namespace) -> int:
    """Remove a subject that has settled. Its blockers clear, and its allowances stay."""
    cycle.remove(options.subject)
    return _say("removed", "Nothing more is needed for this subject.")
