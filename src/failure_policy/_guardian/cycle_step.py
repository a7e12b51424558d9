"""A step outside any subject, such as listing the subjects.

Its value is never stored, so it has to run again after a restart. Its attempts are therefore kept
in memory, and only what stopped it is stored, under a subject that all workers share.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from attrs import evolve

from .._decisions.attempts import Action, Answer, Pending
from .._decisions.reports import Site
from .._model.values import Failure
from .._running.calls import require_sync
from .._running.flows import Flow
from .._running.loop import Driver, Run, Sleep
from .._running.memory import MemoryAttemptLog
from .._running.providers import Providers
from .rules.change import Change, Context, block
from .rules.record import PENDING, SubjectRecord
from .stored.writer import SubjectWriter


class _Attempts(MemoryAttemptLog):
    def __init__(self, driver: Driver, providers: Providers, site: Site) -> None:
        super().__init__(driver, providers, [site.provider])
        self._site, self.ran = site, False
        self.value: Any = None

    def where(self) -> dict[str, str]:
        return {"step": self._site.step}

    def end_attempt(self, run: Run, result: Any, raised: Exception | None) -> Answer:
        self.ran = True
        if not isinstance(require_sync(result), (Failure, Pending)):
            self.value, result = result, None
        return super().end_attempt(run, result, raised)


def run_cycle_step(
    writer: SubjectWriter, site: Site, call: Callable[[], Any], sleep: Sleep
) -> Flow[Answer]:
    # Nothing counts corrections across calls here, so a malformed call is a blocker at once.
    driver = evolve(writer.driver, policy=evolve(writer.driver.policy, corrections=0))
    breaker = writer.breaker if site.provider else None
    providers = Providers([site.provider], driver.policy, driver.clock, breaker)
    attempts = _Attempts(driver, providers, site)
    name = f"{site.subject} {site.step}"
    writer.note_ending(name, PENDING)  # which stands if this call is cut short
    answer = yield from driver.drive(attempts, lambda _provider: call(), sleep)
    answer = evolve(answer, ran=attempts.ran, value=attempts.value)

    def finish(context: Context, record: SubjectRecord) -> Change:
        if answer.failure:
            return Change(block(context, record, site, answer.failure))
        return Change(evolve(record, stops=record.stops.after_success(site)), succeeded=site)

    writer.commit_without_lease(writer.key(site.subject), finish)
    why = PENDING if answer.action is Action.PENDING else ""
    writer.note_ending(name, answer.failure.kind if answer.failure else why)
    return answer
