"""How a Guardian's commands answer: one JSON object, with a decision and what to do next."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable

from .._decisions.attempts import Action, Answer
from .._decisions.exits import status_of
from .._decisions.reports import Report, excerpt
from .._guardian.notices import command
from .printing import NEXT, emit, facts

_SETTINGS = ("cycle", "worker", "secrets", "lease", "policy")
_STEP_OPTIONS = """
    provider host discriminator unrepeatable once untrusted confirm timeout zone
    stdin save_stdout save_stderr tool format
""".split()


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
    if answer.action is Action.IN_DOUBT:
        sentence += " OUTCOME is --happened or --never-happened."
    then = then or _after(answer.action, options)
    status = status_of(answer.action)
    return say(answer.action, sentence, status, then, **facts(answer.failure), **members)


def _after(action: Action, options: Namespace) -> str:
    if action is Action.RUN:
        verb, rest = "record", ["--done"]
    elif action is Action.IN_DOUBT:
        verb, rest = "resolve", ["OUTCOME"]
    elif action in (Action.RETRY, Action.CORRECT):
        verb, rest = "step", _step_options(options)
    else:
        return typed(options, "gate", options.subject)
    return typed(options, verb, options.subject, options.step, item=options.item, rest=rest)


def _step_options(options: Namespace) -> list[str]:
    """What a step must be given again, so that a repeat is as safe as the first call."""
    if options.verb != "step":
        return ["THE_SAME_OPTIONS"]
    words = []
    for name in _STEP_OPTIONS:
        if (value := getattr(options, name)) != options.default_of(name):
            if any(secret in str(value) for secret in options.secret_values):
                value = "THE_SAME"
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return [*words, "--", "COMMAND"] if options.command else words


def typed(
    options: Namespace, verb: str, *names: str, item: str = "", rest: Iterable[str] = ()
) -> str:
    """A command with the settings that this one was given as options."""
    settings = store_option(options)
    for name in ["policy"] if verb == "resolve" else _SETTINGS:
        value = options.policy_name if name == "policy" else getattr(options, name)
        if value and value != options.default_of(name):
            settings += [f"--{name}", value]
    return command(verb, *names, item=item, options=[*settings, *rest])


def store_option(options: Namespace) -> list[str]:
    """A server's URL is never repeated, since it may hold a password."""
    url = options.store
    if url == options.default_of("store"):
        return []
    return ["--store", url if url.lower().startswith(("sqlite:", "file:")) else "URL"]


def report_row(report: Report) -> dict[str, object]:
    views = {view: getattr(report, view)() for view in ("public", "operator", "markdown")}
    return {"id": report.id, "kind": report.kind, **views}
