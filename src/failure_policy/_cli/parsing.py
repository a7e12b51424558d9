"""Read a command line by the table. A name stays a name, even if it starts with a dash."""

from __future__ import annotations

import argparse
import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import timezone, tzinfo
from importlib import import_module
from inspect import cleandoc
from typing import Any, NoReturn

from .. import __version__
from .._model.redaction import printable
from .table import GROUPS, OPTIONS, VERBS, Option, Verb

_LONGEST_WAIT = 7 * 86_400


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # it may quote an argument


def parse(arguments: Sequence[str]) -> Namespace:
    """The options of a verb, with its function as `run` and what follows `--` as `command`."""
    if not arguments or arguments[0] not in VERBS:
        _explain_verbs(arguments)
    name, verb = arguments[0], VERBS[arguments[0]]
    parser, known = _parser(name, verb)
    wanted = verb.names.split()
    # `gate "$subject" && pay` must not get exit 0 from the help, so there -h is a name.
    if list(arguments[1:]) in (["--help"], ["-h"] if wanted != ["SUBJECT"] else ["--help"]):
        parser.print_help()
        parser.exit()
    names, given, command = _sort_words(arguments[1:], verb, known)
    options = parser.parse_args(given)
    if not sum("[" not in each for each in wanted) <= len(names) <= len(wanted):
        parser.error(f"expected {verb.names or 'no name'}, but got {len(names)} words")
    for place, each in enumerate(wanted):
        setattr(options, each.strip("[]").lower(), names[place] if place < len(names) else None)
    options.verb, options.command = name, command
    options.run, options.default_of = _function(name), parser.get_default
    return options


def seconds(text: str) -> float:
    if not 0 < float(text) <= _LONGEST_WAIT:
        raise argparse.ArgumentTypeError(f"must be above 0 and at most {_LONGEST_WAIT} seconds")
    return float(text)


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        return timezone.utc if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise argparse.ArgumentTypeError(f"{name!r} is not a zone such as Europe/Paris") from None


_READERS: dict[str, Callable[[str], object]] = {
    "N": int,
    "DAYS": int,
    "SECONDS": seconds,
    "ZONE": _zone,
    "TOOL": str.lower,
    "FORMAT": str.lower,
    "RULE": str.lower,
}


def _function(name: str) -> Callable[[Namespace], int]:
    """Only the verb's own module is loaded."""
    module = import_module(f".{VERBS[name].module}", __package__)
    return getattr(module, name.replace("-", "_"))  # type: ignore[no-any-return]


def _parser(name: str, verb: Verb) -> tuple[Parser, dict[str, Option]]:
    usage = ["%(prog)s", verb.names, "[OPTIONS]", "[-- COMMAND]" * verb.takes_command]
    parser = Parser(
        prog=f"failure-policy {name}",
        usage=" ".join(filter(None, usage)),
        description=cleandoc(_function(name).__doc__ or ""),
        epilog=f"example:\n  failure-policy {name} {verb.example}",
        add_help=False,
    )
    known = {}
    for word in verb.options.split():
        keys = word.removesuffix("!").split("|")
        group = parser.add_mutually_exclusive_group(required=True) if keys[1:] else parser
        for key in keys:
            option = OPTIONS[key]._replace(default=verb.policy) if key == "policy" else OPTIONS[key]
            known[flag := f"--{option.spelled or key}"] = option
            group.add_argument(flag, **_settings(key, option), required=word.endswith("!"))
    return parser, known


def _settings(key: str, option: Option) -> dict[str, Any]:
    dest, text, default = key.replace("-", "_"), option.help, option.default
    if not option.value:
        return {"dest": dest, "help": text, "action": "store_true"}
    text += f"; default {default}" if default else ""
    if option.has_variable:
        variable = f"FAILURE_POLICY_{key.upper()}"
        text, default = f"{text} (or ${variable})", os.environ.get(variable) or default
    settings: dict[str, Any] = {"dest": dest, "help": text, "metavar": option.value}
    if option.takes_many:
        return {**settings, "action": "extend", "nargs": "*"}
    if option.repeats:
        return {**settings, "action": "append", "default": []}
    return {**settings, "default": default, "type": _READERS.get(option.value, str)}


def _sort_words(
    arguments: Sequence[str], verb: Verb, known: Mapping[str, Option]
) -> tuple[list[str], list[str], list[str]]:
    """The names, the options, and the command. Each value is joined to its option by `=`."""
    names: list[str] = []
    given: list[str] = []
    words = deque(arguments)

    def value_follows() -> bool:
        return bool(words) and words[0] != "--" and words[0].partition("=")[0] not in known

    while words and words[0] != "--":
        word = words.popleft()
        option = known.get(word)
        if not word.startswith("--"):
            names.append(word)
        elif option and option.value and not option.takes_many and value_follows():
            given.append(f"{word}={words.popleft()}")
        else:
            given.append(word)
        while option and option.takes_many and words and not words[0].startswith("--"):
            given.append(f"{word}={words.popleft()}")
    if not words:
        return names, given, []
    rest, count = list(words)[1:], len(verb.names.split())
    if not verb.takes_command:
        return names + rest, given, []
    if count and not names:  # -- NAMES -- COMMAND
        names, rest = rest[:count], rest[count:]
        if rest[:1] != ["--"]:
            return names + rest, given, []
        rest = rest[1:]
    if not (rest and rest[0]):
        raise ValueError("the command after -- is empty; is a shell variable unset?")
    return names, given, rest


def _explain_verbs(arguments: Sequence[str]) -> NoReturn:
    lines = []
    for title, verbs in GROUPS.items():
        summaries = ((name, (_function(name).__doc__ or "").partition("\n")[0]) for name in verbs)
        lines += ["", f"{title}:", *(f"  {name:12}{summary}" for name, summary in summaries)]
    parser = Parser(
        prog="failure-policy",
        usage="%(prog)s VERB ...",
        description="\n".join(["Say what a failure means and what to do next.", *lines]),
        epilog="example:\n  failure-policy begin --help",
    )
    parser.add_argument("--version", action="version", version=f"failure-policy {__version__}")
    parser.parse_known_args(arguments[:1])
    parser.error(f"the first word is one of {', '.join(VERBS)}")
