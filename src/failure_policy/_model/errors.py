"""Errors of stored state, and the caller's own mistakes."""

from __future__ import annotations


class Misuse(ValueError, TypeError):
    """A caller's mistake. The message is the library's own, so a report may show it."""


class StateError(Exception):
    """State could not be read or changed, so nothing was granted."""


class StoreError(StateError):
    """The store is unreachable, full or too contended. A write may still have committed."""


class RecordError(StateError):
    """A record is corrupt, or was written by a newer release. Its bytes were left alone."""


class LeaseError(StateError):
    """Another worker holds the subject."""
