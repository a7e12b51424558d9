"""The `run` command."""

from __future__ import annotations

import time
from argparse import Namespace
from pathlib import Path

from .._decisions.attempts import Action
from .._decisions.exits import ExitStatus, retry_stamp, status_of
from .._guardian.results import pending_or_failure
from .._model.markup import json_line
from .._running.events import Events
from .._running.flows import run_flow
from .._running.loop import Driver
from .._running.memory import MemoryAttemptLog
from .._running.providers import Providers
from .._storage.breaker import StoredBreaker
from .._storage.clock import utc_now
from ..breaker import all_down_line
from . import options as shared
from .command import replace_contents
from .printing import NEXT, facts

_ENDINGS = {
    ExitStatus.OK: "done",
    ExitStatus.ALL_DOWN: "aborted",
    ExitStatus.BLOCKED: "blocked",
    ExitStatus.PENDING: "pending",
}


def run(options: Namespace) -> int:
    """Run the command after -- under the retry rule.

    Its last output is passed on. A short delay that the failure states is waited before the retry.
    Exits 0 on success, 3 if the provider is down, 4 for any other failure, and 75 if a plain
    command exits 75. The cause is the last line of stderr. Only --policy fleet uses a store.
    """
    if options.result is not None and not Path(options.result).is_fifo():
        # A run that is cut short must not leave an earlier run's ending to be read as its own.
        replace_contents(options.result, b"")
    policy = shared.policy_of(options)
    command = shared.command_of(options, policy, stdin="-", pass_on=True)
    # An item's own code says nothing about a provider, and must not be able to stage an outage.
    in_fleet = policy.probes and not options.untrusted
    breaker = StoredBreaker(shared.store_of(options), policy) if in_fleet else None

    provider = options.provider or command.tool
    driver = Driver(policy, utc_now, Events("run", None))
    providers = Providers([provider], policy, utc_now, breaker)
    # An item's own code is started once: each start needs a charge of its own.
    attempts = MemoryAttemptLog(driver, providers, [provider], one_attempt=options.untrusted)
    try:
        answer = run_flow(
            driver.drive(attempts, lambda _: pending_or_failure(command.attempt()), time.sleep)
        )
    finally:  # a signal during the wait must not cost the output
        command.pass_on()
    if providers.store_error:
        command.say(f"went on without the fleet's breaker: {providers.store_error}")
    status, line = status_of(answer.action), f"pending: {NEXT[Action.PENDING]}"
    if failure := answer.failure:
        advice = (
            NEXT[Action.CORRECT]
            if answer.action is Action.CORRECT
            else failure.remedy or failure.kind.remedy
        )
        line = f"blocked: {failure.kind}. {advice}"
        if down := all_down_line(policy, [provider], providers.outages()):
            status, line = ExitStatus.ALL_DOWN, f"{down} [{failure.kind}]"
    if options.result:
        ending = {
            "ending": _ENDINGS[status],
            "exit_status": int(status),
            "provider": provider,
            **facts(failure),
            "retry_at": retry_stamp(providers.retry_at(attempts.worth_trying_later())),
        }
        try:
            replace_contents(options.result, f"{json_line(ending)}\n".encode())
        except (OSError, ValueError) as error:  # it spoils a success; a failure says more
            command.say(f"could not write the result: {error}")
            if not status:
                return ExitStatus.BLOCKED
    if status:
        command.say(line)
    return status
