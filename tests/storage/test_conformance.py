"""The conformance kit names the mistakes that are easy to make with a driver."""

from datetime import datetime

import pytest

from failure_policy.testing import check_store


def test_a_store_that_decodes_its_bytes(store, monkeypatch):
    load = store.load
    monkeypatch.setattr(store, "load", lambda key: (held := load(key)) and (held[0].decode(), 1))
    with pytest.raises(AssertionError, match="bytes, not text"):
        check_store(lambda: store)


def test_a_clock_without_a_zone(store):
    store.now = datetime.now
    with pytest.raises(AssertionError, match="time zone"):
        check_store(lambda: store)
