"""How a Guardian's commands answer: one JSON object, with a decision and what to do next."""

from __future__ import annotations

import os
import shlex
import socket
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import wraps

from .._decisions.attempts import Action, Answer
from .._decisions.exits import ExitStatus, status_of
from .._decisions.reports import Report
from .._guardian.cycle import Cycle
from .._guardian.rules.commands import arguments
from .._guardian.rules.next_call import SANDBOX, Next
from .._guardian.stored.outbox import store_report
from .._guardian.stored.writer import NotBegun
from .._guardian.subject import Subject
from .._model.errors import LeaseError, StateError, StoreError
from .._model.redaction import excerpt, secrets_in
from .._storage.clock import utc_now
from . import options as shared
from .printing import NEXT, emit, facts

_SETTINGS = ("cycle", "worker", "secrets", "lease", "policy")
# What a repeat must be given again, and the record does not hold.
_STEP_OPTIONS = "timeout stdin save_stdout save_stderr zone tool format".split()


def in_a_cycle(run: Callable[[Cycle, Namespace], int]) -> Callable[[Namespace], int]:
    """Open the cycle for a verb, and answer in JSON when its state is out of reach."""

    @wraps(run)
    def guarded(options: Namespace) -> int:
        try:
            return run(_cycle(options), options)
        except NotBegun:
            sentence = "You have not begun this subject in this cycle, or you have ended it."
            then = typed(options, "begin", options.subject)
            return say("not_begun", sentence, ExitStatus.PENDING, then)
        except LeaseError:
            sentence = "Leave this subject: another worker, or a cycle of another name, has it."
            return say("busy", sentence, ExitStatus.PENDING, to_finish(options))
        except StateError as error:
            reports = []
            if isinstance(error, StoreError) or options.verb == "outbox":
                reports = [report_row(store_report(str(error), utc_now(), options.secret_values))]
            sentence = "The state is out of reach, so nothing is granted."
            then = to_finish(options)
            return say(
                "error", sentence, ExitStatus.BLOCKED, then, error=str(error), reports=reports
            )

    return guarded


def _cycle(options: Namespace) -> Cycle:
    options.opened_store = shared.store_of(options)
    if not options.cycle:
        raise ValueError("name the cycle with --cycle or $FAILURE_POLICY_CYCLE")
    names = (options.secrets or "").replace(",", " ").split()
    for place, name in enumerate(names, 1):
        if name not in os.environ:  # it is not repeated: it may be a value given by mistake
            raise ValueError(
                f"--secrets takes names of environment variables; number {place} is not set"
            )
    named = (os.environ[name] for name in names if os.environ[name])
    options.secret_values = (*named, *secrets_in(os.environ))
    options.loaded_policy = shared.policy_of(options)
    return Cycle(
        options.opened_store,
        options.cycle,
        policy=options.loaded_policy,
        providers=getattr(options, "providers", ()),
        secrets=options.secret_values,
        worker=options.worker or socket.gethostname(),
        lease=options.lease,
    )


def has_cycles(options: Namespace) -> bool:
    """Reading the outbox begins a cycle, but must not create a store at a mistyped URL."""
    return options.opened_store.load("board") is not None


def say(decision: str, sentence: str, status: int = 0, /, then: str = "", **members: object) -> int:
    """`then` is the command to type next. Its words in capitals are to be filled in."""
    emit(decision=decision, **members, next=sentence, **({"command": then} if then else {}))
    return status


def say_answer(answer: Answer, subject: Subject, options: Namespace, **members: object) -> int:
    sentence = answer.note or NEXT[answer.action]
    if answer.action is Action.CORRECT and answer.failure:
        members["error"] = excerpt(answer.failure.detail, options.secret_values)
    then, status = next_command(subject, options), status_of(answer.action)
    return say(answer.action, sentence, status, then, **facts(answer.failure), **members)


def next_command(subject: Subject, options: Namespace) -> str:
    """The call that the subject's outlook names, as a command line."""
    call = subject.outlook().next
    site, name = call.site, subject.name
    if call.call == "step":
        rest = [*_step_options(call, options), "--", "COMMAND"]
        return typed(options, "step", name, site.step, item=site.item, rest=rest)
    if call.call == "require":
        rest = [f"--host={site.host}", "--", "CHECK"]
        return typed(options, "require", name, site.discriminator, rest=rest)
    if call.call == "run_item":
        host = [f"--host={site.host}"] if site.host not in ("", SANDBOX) else []
        rest = ["--limit", "LIMIT", "--check", "CHECK", *host, "--", "COMMAND"]
        return typed(options, "run-item", name, site.item, rest=rest)
    if call.call == "verdict":
        rest = [*["--idempotent"] * call.idempotent, "--", "COMMAND"]
        return typed(options, "verdict", name, rest=rest)
    return to_finish(options)


def to_finish(options: Namespace) -> str:
    return typed(options, "finish", rest=["--send", "SEND"])


def _step_options(call: Next, options: Namespace) -> list[str]:
    site = call.site
    values = {name: getattr(site, name) for name in ("provider", "host", "discriminator")}
    values.update(makes=call.makes, save_stdout=call.saves)
    if options.verb == "step" and (options.item, options.step) == (site.item, site.step):
        values.update({name: getattr(options, name) for name in _STEP_OPTIONS})
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]


def typed(
    options: Namespace, verb: str, *names: str, item: str = "", rest: Sequence[str] = ()
) -> str:
    """A command with the settings that this one was given as options."""
    settings = store_option(options)
    for name in _SETTINGS:
        value, default = getattr(options, name), options.default_of(name)
        if value and value != (float(default) if name == "lease" else default):
            settings.append(f"--{name}={value}")
    return shlex.join(arguments(verb, *names, item=item, options=[*settings, *rest]))


def store_option(options: Namespace) -> list[str]:
    """A server's URL is never repeated, since it may hold a password."""
    url = options.store
    if url == options.default_of("store"):
        return []
    return ["--store", url if url.lower().startswith(("sqlite:", "file:")) else "URL"]


def report_row(report: Report) -> dict[str, object]:
    return {"id": report.id, "kind": report.kind, "operator": report.operator()}
