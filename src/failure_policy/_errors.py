"""Errors of stored state. A caller's own mistake is a ValueError or a TypeError."""

from __future__ import annotations


class StateError(Exception):
    """State could not be read or changed, so nothing was granted."""


class StoreError(StateError):
    """The store is unreachable, full or too contended. A write may still have committed."""


class RecordError(StateError):
    """A record is corrupt, or was written by a newer release. Its bytes were left alone."""


class LeaseError(StateError):
    """Another worker holds the subject."""
