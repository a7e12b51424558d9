"""For your own tests: a fake agent CLI, ready-made failures, and checks for a store or a ledger."""

from .conformance import check_ledger, check_store
from .failures import failure
from .fakes import fake_cli

__all__ = ["check_ledger", "check_store", "failure", "fake_cli"]
