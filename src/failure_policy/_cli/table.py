"""Every verb and option of the command. A verb is described by its function's docstring."""

from __future__ import annotations

from typing import NamedTuple


class Option(NamedTuple):
    """One with no `value` is a flag. Its name on the command line is its key, unless `spelled`."""

    help: str
    value: str = ""
    default: str | None = None
    spelled: str = ""
    has_variable: bool = False  # FAILURE_POLICY_NAME can set it too
    repeats: bool = False
    takes_many: bool = False


class Verb(NamedTuple):
    """In `options`, a required one ends with `!`, and exactly one of `a|b` is required."""

    module: str
    names: str  # one in brackets is optional
    options: str
    example: str
    takes_command: bool = False
    policy: str = "guardian"


OPTIONS = {
    # Settings
    "store": Option("where state is kept, such as sqlite:///state.db", "URL", has_variable=True),
    "cycle": Option("names this cycle", "NAME", has_variable=True),
    "worker": Option("names this worker; default the host's name", "NAME", has_variable=True),
    "secrets": Option("more variables whose values to redact", "VAR,...", has_variable=True),
    "lease": Option("how long a lease outlasts its worker", "SECONDS", "1200", has_variable=True),
    "policy": Option("review, guardian, fleet or a TOML file", "POLICY", has_variable=True),
    # A command, and how to read it
    "timeout": Option("the time limit for each attempt", "SECONDS"),
    "tool": Option("whose output it is; by default, what the command line shows", "TOOL"),
    "format": Option("text, json or stream-json; by default, likewise", "FORMAT"),
    "zone": Option("the time zone of times printed without one, such as Asia/Tokyo", "ZONE"),
    "untrusted": Option("it runs an item's own code, so its output is not read"),
    "stdin": Option("the command's input, or -; default none", "FILE"),
    "save-stdout": Option("keep the last attempt's stdout there", "FILE"),
    "save-stderr": Option("keep its stderr there", "FILE"),
    "result": Option("write the ending there as JSON, with when to come back", "FILE"),
    # An attempt that was made elsewhere
    "exit-code": Option("classify it by this, with its output", "N"),
    "stdout": Option("the attempt's stdout; - reads it from stdin", "FILE"),
    "stderr": Option("the attempt's stderr; - reads it from stdin", "FILE"),
    "timed-out": Option("you ended the attempt at a deadline"),
    "now": Option("when it happened, such as 2026-08-13T12:00:00Z", "TIME"),
    "done": Option("it succeeded"),
    "pending": Option("it waits for something to settle"),
    "kind": Option("it failed, with this kind", "KIND"),
    "passed": Option("the item passed"),
    "failed": Option("the item failed, in your own words", "REASON"),
    # A subject
    "rule": Option("earliest_valid, best_of or all_must_pass; with none, all must pass", "RULE"),
    "items": Option(
        "add items, each with a whole number or a time that gives the filing order",
        "NAME[=FILED]",
        spelled="item",
        takes_many=True,
    ),
    "withdraw": Option("take these items out", "ITEM", takes_many=True),
    "needs": Option("what the subject asks for", "CAPABILITY", takes_many=True),
    "expires": Option("its deadline, as a time or in Unix seconds", "TIME"),
    "subject-version": Option("under a new version, its steps run again", "TEXT"),
    # A step
    "item": Option("the item that the step is on", "ITEM", ""),
    "provider": Option("the provider that it calls", "NAME", ""),
    "host": Option("the host that its success would prove", "NAME", ""),
    "discriminator": Option("keeps apart blockers that would otherwise be one", "TEXT", ""),
    "makes": Option("the step is done only while this path exists", "PATH"),
    "matches-help": Option("the call cannot be corrected"),
    "once": Option("it must not happen twice"),
    "unrepeatable": Option("it must not happen twice under one version"),
    "confirm": Option(
        "exits 0 if it has happened, 10 if it has not and no earlier attempt still can, and "
        "anything else if it cannot tell",
        "'COMMAND'",
    ),
    "idempotent": Option("sending it again is harmless, so a failure leaves no doubt"),
    "limit": Option("how many starts the item may ever have", "N"),
    "check": Option("runs something harmless in the sandbox, and exits 0 if it works", "'CHECK'"),
    "attempt-id": Option("names this start; default a new one", "ID"),
    "installable": Option("you could install it yourself"),
    # Reports
    "send": Option("gets each report on stdin, and exits 0 once it has sent it", "'SEND'"),
    "ack": Option("this report was sent", "ID", repeats=True),
    "providers": Option(
        "a configured provider, beyond those that steps named",
        "NAME",
        spelled="provider",
        repeats=True,
    ),
    # An operator
    "happened": Option("it took effect"),
    "never-happened": Option("it did not, and now cannot"),
    "damaged": Option("even if its record cannot be read"),
    "older-than": Option("keep what is more recent", "DAYS", "0"),
    "health": Option("exit 4 if anything needs an operator, or is unsent", spelled="check"),
    "all": Option("include settled subjects' allowances"),
    "last": Option("rows of each sort", "N", "20"),
    "json": Option("print JSON"),
}

_CYCLE = "store cycle worker secrets lease policy"
_READING = "tool format zone"
_RUNNING = "timeout stdin save-stdout save-stderr"
_STORE = "--store sqlite:///state.db"

GROUPS = {
    "A Guardian's cycle": {
        "begin": Verb(
            "guardian",
            "SUBJECT",
            f"rule items withdraw needs expires subject-version timeout {_READING} {_CYCLE}",
            "bounty-7 --rule earliest_valid --item sub-1=1 sub-2=2",
            takes_command=True,
        ),
        "step": Verb(
            "guardian",
            "SUBJECT STEP",
            "item provider host discriminator makes matches-help once unrepeatable confirm "
            f"untrusted {_RUNNING} {_READING} {_CYCLE}",
            "bounty-7 fetch --makes work/bounty-7 -- ./fetch bounty-7",
            takes_command=True,
        ),
        "run-item": Verb(
            "guardian",
            "SUBJECT ITEM",
            f"limit! check! host {_RUNNING} {_CYCLE}",
            "bounty-7 sub-1 --limit 2 --check './box true' --timeout 600 -- ./box ./test sub-1",
            takes_command=True,
        ),
        "verdict": Verb(
            "guardian",
            "SUBJECT",
            f"confirm idempotent {_RUNNING} {_CYCLE}",
            "bounty-7 --confirm './was-paid bounty-7' -- ./pay bounty-7",
            takes_command=True,
        ),
        "finish": Verb("guardian", "", f"send providers {_CYCLE}", "--send ./tell-the-operator"),
    },
    "The finer verbs": {
        "cycle-step": Verb(
            "finer",
            "STEP",
            f"provider host {_RUNNING} {_READING} {_CYCLE}",
            "list --save-stdout bounties.json -- ./list-bounties",
            takes_command=True,
        ),
        "require": Verb(
            "finer",
            "SUBJECT CAPABILITY",
            f"installable host timeout {_CYCLE}",
            "bounty-7 gpu -- nvidia-smi",
            takes_command=True,
        ),
        "consume": Verb(
            "finer",
            "SUBJECT ITEM",
            f"limit! attempt-id {_CYCLE}",
            "bounty-7 sub-1 --limit 2 && ./run-in-sandbox sub-1",
        ),
        "record": Verb(
            "finer",
            "SUBJECT STEP",
            "item done|passed|failed|pending|kind|exit-code stdout stderr untrusted matches-help "
            f"{_READING} {_CYCLE}",
            "bounty-7 run --item sub-1 --kind runtime_check_failed",
        ),
        "judge": Verb(
            "finer", "SUBJECT ITEM", f"passed|failed {_CYCLE}", "bounty-7 sub-1 --passed"
        ),
        "gate": Verb("finer", "SUBJECT", _CYCLE, "bounty-7"),
        "outbox": Verb("finer", "", f"ack {_CYCLE}", "--ack 'provider/claude/not_authenticated#1'"),
    },
    "For an operator": {
        "status": Verb("status", "", "health all json store cycle", _STORE),
        "history": Verb("status", "[SUBJECT]", "last json store", f"bounty-7 {_STORE}"),
        "resolve": Verb(
            "operator",
            "SUBJECT STEP",
            "item happened|never-happened|passed|failed store policy",
            f"bounty-7 verdict --happened {_STORE}",
        ),
        "redo": Verb("operator", "SUBJECT STEP", "item store policy", f"bounty-7 fetch {_STORE}"),
        "dismiss": Verb("operator", "ID", "store", f"'host/local/missing_capability#1' {_STORE}"),
        "remove": Verb("operator", "SUBJECT", f"damaged {_CYCLE}", f"bounty-7 {_STORE}"),
        "reset": Verb("operator", "PROVIDER", "store", f"claude {_STORE}"),
        "purge": Verb("operator", "", "older-than store", f"--older-than 30 {_STORE}"),
    },
    "With no cycle": {
        "run": Verb(
            "run",
            "",
            f"timeout untrusted provider result {_READING} policy store",
            "--timeout 900 -- claude -p --output-format stream-json --verbose 'Review this'",
            takes_command=True,
            policy="review",
        ),
        "classify": Verb(
            "classify",
            "[LOG]",
            f"exit-code stdout stderr timed-out untrusted now json {_READING} policy",
            "--tool claude --exit-code 1 --stdout out.txt",
            policy="review",
        ),
        "replay": Verb("replay", "LOG", "json policy", "attempts.jsonl.gz", policy="review"),
    },
}
VERBS = {name: verb for group in GROUPS.values() for name, verb in group.items()}
