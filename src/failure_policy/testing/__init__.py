"""For your own tests: conformance checks for a store or a ledger, and ready-made failures."""

from .conformance import check_ledger, check_store
from .failures import failure

__all__ = ["check_ledger", "check_store", "failure"]
