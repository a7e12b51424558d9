"""Tell an unattended agent runtime what a failure means and what to do next."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._breaker import Breaker, Outage, Permit
from ._classify import classify
from ._errors import LeaseError, RecordError, StateError, StoreError
from ._kinds import Kind
from ._model import Evidence, Failure, Rule
from ._policy import FLEET, GUARDIAN, REVIEW, Policy
from ._readers.exceptions import read_exception
from ._readers.http import read_http
from ._readers.process import read_process
from ._retry import Action, next_action

if TYPE_CHECKING:
    from ._allowance import Allowance, Grant
    from ._blockers import Blockers, Hold, check_capability
    from ._board import CycleResult
    from ._calls import should_retry
    from ._codec import from_data, to_data
    from ._config import load_policy
    from ._cycle import Cycle
    from ._exits import ExitStatus
    from ._ledger import AllowanceLedger, StoredLedger
    from ._outcome import Decision, Failed, Passed, gate
    from ._redact import redact
    from ._report import Report, Site
    from ._round import Attempt, Round, RoundResult
    from ._steps import Answer, Pending
    from ._stored_breaker import StoredBreaker
    from ._stores.protocol import Store
    from ._stores.urls import open_store
    from ._subject import Subject

__version__ = "0.1.0"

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
    "Evidence",
    "ExitStatus",
    "Failed",
    "Failure",
    "Grant",
    "Hold",
    "Kind",
    "LeaseError",
    "Outage",
    "Passed",
    "Pending",
    "Permit",
    "Policy",
    "RecordError",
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
    "should_retry",
    "to_data",
]

# A program that only classifies should not pay to import the drivers and stores.
_ON_FIRST_USE = {
    "_allowance": "Allowance Grant",
    "_blockers": "Blockers Hold check_capability",
    "_board": "CycleResult",
    "_calls": "should_retry",
    "_codec": "from_data to_data",
    "_config": "load_policy",
    "_cycle": "Cycle",
    "_exits": "ExitStatus",
    "_ledger": "AllowanceLedger StoredLedger",
    "_outcome": "Decision Failed Passed gate",
    "_redact": "redact",
    "_report": "Report Site",
    "_round": "Attempt Round RoundResult",
    "_steps": "Answer Pending",
    "_stored_breaker": "StoredBreaker",
    "_stores.protocol": "Store",
    "_stores.urls": "open_store",
    "_subject": "Subject",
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
