"""How a Guardian's commands answer: one JSON object, with a decision and what to do next."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable

from .._decisions.attempts import Action, Answer
from .._decisions.exits import status_of
from .._decisions.reports import Report, excerpt
from .._guardian.notices import command
from .printing import NEXT, emit, facts


def say(decision: str, sentence: str, status: int = 0, /, then: str = "", **members: object) -> int:
    """`then` is the command to type next. Its words in capitals are to be filled in."""
    if then:
        sentence, members = f"{sentence} Next: `{then}`.", {**members, "command": then}
    emit(decision=decision, **members, next=sentence)
    return status


def say_answer(answer: Answer, options: Namespace, *, then: str = "", **members: object) -> int:
    sentence = answer.note or NEXT[answer.action]
    if answer.action is Action.CORRECT and answer.failure:
        members["error"] = excerpt(answer.failure.detail, options.secret_values)
    then = then or _after(answer.action, options)
    status = status_of(answer.action)
    return say(answer.action, sentence, status, then, **facts(answer.failure), **members)


def _after(action: Action, options: Namespace) -> str:
    if "step" not in options or action in (Action.STOP, Action.HELD, Action.PENDING, Action.DONE):
        return typed(options, "gate", options.subject)
    verb, rest = {
        Action.RUN: ("record", ["--done"]),
        Action.IN_DOUBT: ("resolve", ["--happened"]),
    }.get(action, ("step", step_options(options)))
    if verb == "step" and options.verb != "step":  # only `step` knows its own options
        return ""
    return typed(options, verb, options.subject, options.step, item=options.item, rest=rest)


def step_options(options: Namespace) -> list[str]:
    """What a step must be given again, so that a repeat is as safe as the first call."""
    words = []
    for name in ("provider", "host", "discriminator", "tool", "format", "confirm"):
        if (value := getattr(options, name, None)) and value not in ("command", "text"):
            words += [f"--{name}", value]
    words += [f"--{flag}" for flag in ("unrepeatable", "once") if getattr(options, flag, False)]
    return [*words, "--", "COMMAND"] if options.command else words


def typed(
    options: Namespace, verb: str, *names: str, item: str = "", rest: Iterable[str] = ()
) -> str:
    """A command with the settings that this one was given as options."""
    settings = store_option(options)
    for name in () if verb in ("resolve", "status") else ("cycle", "worker"):
        if (value := getattr(options, name)) and value != _from_environment(name):
            settings += [f"--{name}", value]
    return command(verb, *names, item=item, options=[*settings, *rest])


def store_option(options: Namespace) -> list[str]:
    """A server's URL is never repeated, since it may hold a password."""
    url = options.store
    if url == _from_environment("store"):
        return []
    return ["--store", url if url.lower().startswith(("sqlite:", "file:")) else "URL"]


def report_row(report: Report) -> dict[str, object]:
    views = {view: getattr(report, view)() for view in ("public", "operator", "markdown")}
    return {"id": report.id, "kind": report.kind, **views}


def _from_environment(name: str) -> str | None:
    return os.environ.get(f"FAILURE_POLICY_{name.upper()}")
