"""The five verbs of a Guardian's cycle, one process for each call."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from datetime import datetime, timezone
from shutil import which

from .._decisions.attempts import Action, Answer
from .._decisions.exits import ExitStatus
from .._decisions.gate import Decision, Failed, Standing
from .._decisions.reports import Report, Site
from .._guardian.cycle import Cycle
from .._guardian.results import from_items_code
from .._guardian.rules.next_call import SANDBOX
from .._guardian.rules.notices import OUTPUT_IS_GONE
from .._guardian.rules.outlook import Outlook
from .._guardian.rules.record import VERDICT
from .._guardian.subject import Subject, ending_of
from .._model.values import Failure
from .._running.process import ProcessResult, run_process
from .._running.programs import harmless_environment
from . import options as shared
from .answers import has_cycles, in_a_cycle, next_command, say, say_answer, to_finish
from .command import Command, is_kept, replace_contents

_NEVER_HAPPENED = 10  # not 1, which is also how a check exits when it crashes
_LONGEST_SEND = 300  # seconds


@in_a_cycle
def begin(cycle: Cycle, options: Namespace) -> int:
    """Take a subject, and show where it stands.

    Items are added to those that it has. All else stays as it was unless you give it.
    A command after -- is a cheap probe, run only while the subject is held.
    """
    probe = shared.command_of(options, options.loaded_policy).attempt if options.command else None
    needs = options.needs and [need.strip() for given in options.needs for need in given.split(",")]
    subject = cycle.begin(
        options.subject,
        version=options.subject_version,
        items=_items(options.items),
        rule=options.rule,
        needs=needs,
        probe=probe,
        expires=None if options.expires is None else _time(options.expires),
    )
    if subject is None:
        sentence = "Leave this subject: it has settled."
        return say("settled", sentence, ExitStatus.BLOCKED, to_finish(options))
    for item in options.withdraw or ():
        subject.withdraw(item)
    seen, then = subject.outlook(), next_command(subject, options)
    if probe and seen.held:
        return say("held", "Leave this subject until the next cycle.", ExitStatus.BLOCKED, then)
    return say(
        "begun",
        _advice(seen),
        then=then,
        rule=seen.rule or None,
        verdict=seen.verdict,
        standings={item: _spelled(standing) for item, standing in seen.standings.items()},
        waiting_on=seen.gate.waiting_on,
        blocked=[
            {**_row(site), "kind": kind, "error": error} for site, kind, error in seen.stopped
        ],
        held=subject.held,
        done=[{"step": step, "item": item} for item, step in seen.done],
        pending=list(map(_row, seen.pending)),
        in_doubt=list(map(_row, seen.in_doubt)),
        missing=seen.missing,
    )


@in_a_cycle
def step(cycle: Cycle, options: Namespace) -> int:
    """Run the command after -- as a step, unless that is done.

    Exits 0 once the step is done. With --save-stdout, it is done only while that file
    holds its output.

    With no command, ask whether to make an attempt yourself, which you then record.
    With --untrusted, start the item's code on a charge from consume, and then record
    its result. Both exit 0 only for an attempt that is made now.
    """
    subject, name = cycle.resume(options.subject), options.step
    how = {key: getattr(options, key) for key in ("item", "provider", "host", "discriminator")}
    how.update(makes=options.makes, matches_help=options.matches_help)
    how.update(once=options.once, repeatable=not options.unrepeatable, confirm=_confirm(options))
    command = _command(options) if options.command else None
    if command and not options.untrusted:
        saves = options.save_stdout if is_kept(options.save_stdout) else None
        answer = subject.step(name, command.attempt, saves=saves, **how)
        if saves and answer.note == OUTPUT_IS_GONE:  # what is there would be read as its output
            replace_contents(saves, b"")
        return say_step(answer, subject, options)
    answer = subject.start(name, trusted=not options.untrusted, **how)
    if answer.action is not Action.RUN:
        return say_step(answer, subject, options) or ExitStatus.BLOCKED
    if not command:
        return say_step(answer, subject, options)
    with subject.keep_lease():
        process = command.attempt()
    ending = from_items_code(process, Site(subject.name, name, item=options.item))
    if isinstance(ending, Failure):
        return say_step(subject.record(name, ending, item=options.item), subject, options)
    sentence = "Check that the sandbox still works. Only then record the item's own result."
    return say("ran", sentence, 0, next_command(subject, options), exit_code=process.exit_code)


@in_a_cycle
def run_item(cycle: Cycle, options: Namespace) -> int:
    """Run an item's code, the command after --, and judge it.

    It runs CHECK, charges one start, runs the command, and runs CHECK again. Exit 0 then
    passes the item, and another exit or the timeout fails it. Exits 125 to 127, SIGKILL
    and SIGTERM leave it unjudged. Neither command gets the keys in your environment.
    Exits 0 if the item is judged, either way, or cannot change the outcome.
    """
    subject, check = cycle.resume(options.subject), shared.words_of(options.check, "--check")
    if len(options.command) == 1 and " " in options.command[0] and not which(options.command[0]):
        raise ValueError("give the command after -- as separate words, with no quotes around it")
    environment = harmless_environment()  # or the check could pass where the item cannot
    answer = subject.run_item(
        options.item,
        _command(options, trusted=False).attempt,
        check=lambda: run_process(check, timeout=options.timeout, env=environment),
        limit=options.limit,
        host=options.host or SANDBOX,
    )
    standing = _spelled(subject.standings.get(options.item))
    return say_answer(answer, subject, options, ran=answer.ran, standing=standing)


@in_a_cycle
def verdict(cycle: Cycle, options: Namespace) -> int:
    """Send the Verdict, with the command after --, once.

    It runs only if the gate is open. It gets $FAILURE_POLICY_OUTCOME, and
    $FAILURE_POLICY_WINNERS with a name on each line. Exit 75 means pending.
    Exits 0 once the Verdict has gone out, now or earlier.
    """
    subject, environment = cycle.resume(options.subject), dict(os.environ)
    command = _command(options, env=environment)

    def send(decision: Decision) -> ProcessResult | Failure:
        if any("\n" in winner for winner in decision.winners):
            detail = "A winner's name holds a line break, so it would be read as two names."
            return Failure("invalid_configuration", detail=detail, refused=True)
        environment["FAILURE_POLICY_OUTCOME"] = str(decision.outcome)
        environment["FAILURE_POLICY_WINNERS"] = "\n".join(decision.winners)
        return command.attempt()

    answer = subject.verdict(send, confirm=_confirm(options), idempotent=options.idempotent)
    gate = subject.gate()
    return say_step(answer, subject, options, outcome=gate.outcome, winners=gate.winners)


@in_a_cycle
def finish(cycle: Cycle, options: Namespace) -> int:
    """End the cycle, and send its reports to the operator.

    It gives up its leases, and exits 0, 3, 4 or 75. A report that is not sent stays.
    """
    send = None if options.send is None else shared.words_of(options.send, "--send")

    def channel(report: Report) -> ProcessResult:
        return run_process(send or (), input=f"{report.operator()}\n", timeout=_LONGEST_SEND)

    result = cycle.finish()  # ending the subjects can raise reports
    if send and (cycle.store_report or has_cycles(options)):
        cycle.send_reports(channel)
        result = cycle.finish()
    sentence, must_send = "Exit with this status.", bool(result.unsent or cycle.store_report)
    if must_send:
        sentence = (
            "Reports wait to be sent." if not send else f"{sentence} Reports are still unsent."
        )
    return say(
        ending_of(result.exit_status),
        sentence,
        result.exit_status,
        to_finish(options) if must_send and not send else "",
        exit_status=result.exit_status,
        last_line=result.last_line,
        causes=result.causes,
        unsent=result.unsent,
        unfinished=cycle.unfinished(),
    )


def say_step(answer: Answer, subject: Subject, options: Namespace, **members: object) -> int:
    if answer and not (answer.ran or answer.note):
        answer = Answer(answer.action, note="It was done earlier, so it was skipped.")
    return say_answer(answer, subject, options, ran=answer.ran, **members)


def _advice(seen: Outlook) -> str:
    if VERDICT in (site.step for site in (*seen.in_doubt, *seen.pending)):
        return "Its Verdict may have gone out. If you can check that, run verdict with --confirm."
    if seen.verdict == "sent":
        return "Its Verdict has gone out. Run any steps that follow it."
    advice = "Run the steps that its items need first: one that is done is skipped."
    if seen.next.call == "require":
        advice += " For require, CHECK must test that very capability."
    if not (seen.gate or seen.standings):
        advice += " It has no Verdict until begin gives --rule and --item."
    elif seen.standings and not seen.rule:
        advice += " It has no --rule, so every item must pass."
    return advice


def _command(options: Namespace, **how: object) -> Command:
    return shared.command_of(options, options.loaded_policy, stdin=options.stdin, **how)  # type: ignore[arg-type]


def _confirm(options: Namespace) -> Callable[[], bool | None] | None:
    if options.confirm is None:
        return None
    words = shared.words_of(options.confirm, "--confirm")

    def confirm() -> bool | None:
        exit_code = run_process(words, timeout=options.timeout).exit_code
        return True if exit_code == 0 else False if exit_code == _NEVER_HAPPENED else None

    return confirm


def _spelled(standing: Standing) -> str:
    if isinstance(standing, Failed):
        return f"failed: {standing.reason}"
    return "passed" if standing else "unjudged"


def _row(site: Site) -> dict[str, str]:
    return {"step": site.step, "item": site.item}


def _time(text: str) -> datetime:
    from .._history.log import instant

    if not (text.strip().isdecimal() and len(text.strip()) > len("YYYYMMDD")):
        return instant(text)
    try:
        return datetime.fromtimestamp(int(text), timezone.utc)
    except (ValueError, OverflowError, OSError):
        raise ValueError(f"{text} is too large for Unix seconds; is it milliseconds?") from None


def _items(given: list[str] | None) -> dict[str, object] | list[str] | None:
    pairs = [item.rpartition("=") for item in given or ()]
    if not any(marked for _, marked, _ in pairs):
        return given
    if not all(marked for _, marked, _ in pairs):
        raise ValueError("--item: say when every item was filed, or when none was")
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise ValueError("--item: an item is named twice")
    if all(filed.strip().isdecimal() for _, _, filed in pairs):
        return {name: int(filed) for name, _, filed in pairs}
    return {name: _time(filed) for name, _, filed in pairs}
