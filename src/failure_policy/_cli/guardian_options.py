"""The options of the Guardian's commands."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from datetime import datetime
from typing import Any

from .._decisions.gate import RULES
from .._history.log import instant
from . import options as shared
from .options import Parser


def _begin(parser: Parser) -> None:
    parser.add_argument(
        "--subject-version", metavar="TEXT", help="under a new version, its steps run again"
    )
    parser.add_argument("--rule", choices=RULES, help="for a new subject, all_must_pass")
    parser.add_argument(
        "--item",
        action="extend",
        nargs="*",
        metavar="NAME[=FILED]",
        help="an item, with a whole number or a time that gives the filing order",
    )
    parser.add_argument(
        "--needs",
        action="extend",
        nargs="*",
        metavar="CAPABILITY",
        help="what the subject asks for",
    )
    parser.add_argument(
        "--expires", metavar="TIME", help="tell the operator if it is unfinished near this time"
    )
    shared.add_reading(parser)
    shared.add_timeout(parser)


def _which_step(parser: Parser) -> None:
    parser.add_argument("step", metavar="STEP")
    parser.add_argument("--item", default="", help="the item that the step is on")
    parser.add_argument("--matches-help", action="store_true", help="the call cannot be corrected")
    shared.add_reading(parser)
    shared.add_untrusted(parser)


def _step(parser: Parser) -> None:
    _which_step(parser)
    _add_call(parser)
    parser.add_argument(
        "--discriminator", default="", help="keeps apart blockers that would otherwise be one"
    )
    parser.add_argument("--unrepeatable", action="store_true", help="it must not happen twice")
    parser.add_argument(
        "--once", action="store_true", help="it must not happen twice, even under a new version"
    )
    parser.add_argument(
        "--confirm",
        metavar="'COMMAND'",
        help="it must not happen twice, and this command exits 0 if an earlier attempt took effect "
        "or 10 if none did; any other status means that it cannot tell",
    )


def _cycle_step(parser: Parser) -> None:
    parser.add_argument("step", metavar="STEP")
    shared.add_reading(parser)
    _add_call(parser)


def _remove(parser: Parser) -> None:
    parser.add_argument("--damaged", action="store_true", help="even if its record cannot be read")


def _add_call(parser: Parser) -> None:
    parser.add_argument("--provider", default="", help="the provider that the step calls")
    parser.add_argument("--host", default="", help="the host that the step's success would prove")
    shared.add_timeout(parser)
    parser.add_argument("--stdin", metavar="FILE", help="the command's input, or -; default none")
    parser.add_argument(
        "--save-stdout", metavar="FILE", help="keep the last attempt's stdout there"
    )
    parser.add_argument("--save-stderr", metavar="FILE", help="keep its stderr there")


def _record(parser: Parser) -> None:
    _which_step(parser)
    result = parser.add_mutually_exclusive_group(required=True)
    result.add_argument("--done", action="store_true", help="it succeeded")
    _standing(result)
    result.add_argument("--pending", action="store_true", help="it waits for something to settle")
    result.add_argument("--kind", help="it failed, with this kind")
    result.add_argument("--exit-code", type=int, metavar="N", help="classify it, with its output")
    result.add_argument("--happened", action="store_true", help="a step in doubt took effect")
    result.add_argument("--never-happened", action="store_true", help="a step in doubt did not")
    shared.add_output(parser)


def _require(parser: Parser) -> None:
    parser.add_argument("capability", metavar="CAPABILITY")
    parser.add_argument("--installable", action="store_true", help="you could install it yourself")
    parser.add_argument("--host", default="local", help="where it is checked; default local")
    shared.add_timeout(parser)
    parser.set_defaults(tool="command", format="text", zone=None)


def _consume(parser: Parser) -> None:
    parser.add_argument("item", metavar="ITEM")
    parser.add_argument(
        "--limit",
        type=int,
        required=True,
        metavar="N",
        help="how many starts the item may ever have",
    )
    parser.add_argument("--attempt-id", metavar="ID", help="names this start; default a new one")


def _judge(parser: Parser) -> None:
    parser.add_argument("item", metavar="ITEM")
    _standing(parser.add_mutually_exclusive_group(required=True))


def _standing(choices: Any) -> None:
    choices.add_argument("--passed", action="store_true", help="the item passed")
    choices.add_argument("--failed", metavar="REASON", help="the item failed, in your own words")


def _outbox(parser: Parser) -> None:
    parser.add_argument(
        "--ack", action="append", default=[], metavar="ID", help="this report was sent"
    )


def _finish(parser: Parser) -> None:
    help_ = "a configured provider, beyond those that steps named"
    parser.add_argument(
        "--provider", dest="providers", action="append", default=[], metavar="NAME", help=help_
    )


_VERBS: dict[str, tuple[Callable[[Parser], None] | None, str]] = {
    "begin": (_begin, "bounty-7 --rule earliest_valid --item sub-1=1 sub-2=2"),
    "step": (_step, "bounty-7 read --provider claude --tool claude -- claude -p 'Read the bounty'"),
    "record": (_record, "bounty-7 run --item sub-1 --kind runtime_check_failed"),
    "require": (_require, "bounty-7 gpu -- nvidia-smi"),
    "consume": (_consume, "bounty-7 sub-1 --limit 2 && ./run-in-sandbox sub-1"),
    "judge": (_judge, "bounty-7 sub-1 --failed 'two tests fail'"),
    "gate": (None, "bounty-7"),
    "outbox": (_outbox, "--ack 'provider/claude/not_authenticated#1'"),
    "finish": (_finish, "--store sqlite:///state.db --cycle 2026-08-13T12:30"),
    "cycle-step": (_cycle_step, "list --save-stdout bounties.json -- ./list-bounties"),
    "remove": (_remove, "bounty-7"),
}


def add(verbs: Any, run: Callable[[Namespace], int]) -> None:
    name = run.__name__.replace("_", "-")
    add_own, example = _VERBS[name]
    parser = shared.add_verb(
        verbs, run, name, example, takes_command=name in ("begin", "step", "require", "cycle-step")
    )
    if name not in ("outbox", "finish", "cycle-step"):
        parser.add_argument("subject", metavar="SUBJECT")
    if add_own:
        add_own(parser)
    shared.add_store(parser)
    shared.add_setting(parser, "cycle", "NAME", "names this cycle")
    shared.add_setting(parser, "worker", "NAME", "names this worker; default the host's name")
    shared.add_setting(
        parser, "secrets", "VAR,...", "names of the variables whose values to redact"
    )
    shared.add_setting(
        parser, "lease", "SECONDS", "how long a lease outlasts a write; default 1200", "1200"
    )
    shared.add_policy(parser, "guardian")


def needs_of(options: Namespace) -> list[str] | None:
    if options.needs is None:
        return None
    return [need.strip() for given in options.needs for need in given.split(",")]


def expiry_of(options: Namespace) -> datetime | None:
    return None if options.expires is None else instant(options.expires)


def items_of(options: Namespace) -> dict[str, object] | list[str] | None:
    if options.item is None:
        return None
    pairs = [item.rpartition("=") for item in options.item]
    if not any(marked for _, marked, _ in pairs) and options.item:
        return list(options.item)
    if not all(marked for _, marked, _ in pairs):
        raise ValueError("--item: say when every item was filed, or when none was")
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise ValueError("--item: an item is named twice")
    if all(filed.isdecimal() for _, _, filed in pairs):
        return {name: int(filed) for name, _, filed in pairs}
    return {name: instant(filed) for name, _, filed in pairs}
