"""Tell an unattended agent runtime what a failure means and what to do next."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._model.errors import LeaseError, Misuse, RecordError, StateError, StoreError
from ._model.kinds import Kind
from ._model.policy import FLEET, GUARDIAN, REVIEW, Policy
from ._model.values import Evidence, Failure, Rule

if TYPE_CHECKING:
    from ._classify.stages import classify
    from ._classify.watch import Watch
    from ._config import load_policy
    from ._decisions.attempts import Action, Answer, Pending, next_action
    from ._decisions.events import Event
    from ._decisions.exits import ExitStatus
    from ._decisions.gate import Decision, Failed, Outcome, Passed, gate
    from ._decisions.reports import Report, Site
    from ._guardian.cycle import Cycle
    from ._guardian.rules.outlook import Outlook
    from ._guardian.rules.result import CycleResult
    from ._guardian.subject import Subject
    from ._history.sink import ReplayLog
    from ._model.redaction import redact
    from ._readers.exceptions import read_exception
    from ._readers.http import read_http
    from ._readers.process import read_process
    from ._readers.usage import Usage
    from ._review.result import Attempt, Ending, RoundResult
    from ._review.round import Round
    from ._running.calls import Unavailable, retry_delay, should_retry
    from ._running.failover import Failover
    from ._running.process import ProcessResult, run_process, run_process_async
    from ._storage.breaker import StoredBreaker
    from ._storage.codec import from_data, to_data
    from ._storage.ledger import StoredLedger
    from ._storage.protocol import Store
    from ._storage.urls import open_store
    from .allowance import Allowance, AllowanceLedger, Grant
    from .blockers import Blockers, Hold, check_capability
    from .breaker import Breaker, Outage, Permit

__version__ = "0.2.0"

__all__ = [
    "FLEET",
    "GUARDIAN",
    "REVIEW",
    "Action",
    "Allowance",
    "AllowanceLedger",
    "Answer",
    "Attempt",
    "Blockers",
    "Breaker",
    "Cycle",
    "CycleResult",
    "Decision",
    "Ending",
    "Event",
    "Evidence",
    "ExitStatus",
    "Failed",
    "Failover",
    "Failure",
    "Grant",
    "Hold",
    "Kind",
    "LeaseError",
    "Misuse",
    "Outage",
    "Outcome",
    "Outlook",
    "Passed",
    "Pending",
    "Permit",
    "Policy",
    "ProcessResult",
    "RecordError",
    "ReplayLog",
    "Report",
    "Round",
    "RoundResult",
    "Rule",
    "Site",
    "StateError",
    "Store",
    "StoreError",
    "StoredBreaker",
    "StoredLedger",
    "Subject",
    "Unavailable",
    "Usage",
    "Watch",
    "check_capability",
    "classify",
    "from_data",
    "gate",
    "load_policy",
    "next_action",
    "open_store",
    "read_exception",
    "read_http",
    "read_process",
    "redact",
    "retry_delay",
    "run_process",
    "run_process_async",
    "should_retry",
    "to_data",
]

# A program pays only for the parts that it uses.
_ON_FIRST_USE = {
    "_classify.stages": "classify",
    "_classify.watch": "Watch",
    "_config": "load_policy",
    "allowance": "Allowance AllowanceLedger Grant",
    "_decisions.attempts": "Action Answer Pending next_action",
    "blockers": "Blockers Hold check_capability",
    "breaker": "Breaker Outage Permit",
    "_decisions.events": "Event",
    "_decisions.exits": "ExitStatus",
    "_decisions.gate": "Decision Failed Outcome Passed gate",
    "_decisions.reports": "Report Site",
    "_guardian.rules.outlook": "Outlook",
    "_guardian.rules.result": "CycleResult",
    "_guardian.cycle": "Cycle",
    "_guardian.subject": "Subject",
    "_history.sink": "ReplayLog",
    "_model.redaction": "redact",
    "_readers.exceptions": "read_exception",
    "_readers.http": "read_http",
    "_readers.process": "read_process",
    "_readers.usage": "Usage",
    "_review.result": "Attempt Ending RoundResult",
    "_review.round": "Round",
    "_running.calls": "Unavailable retry_delay should_retry",
    "_running.failover": "Failover",
    "_running.process": "ProcessResult run_process run_process_async",
    "_storage.breaker": "StoredBreaker",
    "_storage.codec": "from_data to_data",
    "_storage.ledger": "StoredLedger",
    "_storage.protocol": "Store",
    "_storage.urls": "open_store",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> Any:
        for module, names in _ON_FIRST_USE.items():
            if name in names.split():
                value = globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
