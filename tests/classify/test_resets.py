from datetime import timedelta, timezone

import pytest
from support import NOW, http, instant, later

import failure_policy as fp

TOKYO = timezone(timedelta(hours=9))


def reset(words, zone=None, now=NOW):
    evidence = fp.Evidence(status=429, message=f"Usage limit reached. {words}")
    return fp.classify(evidence, now=now, zone=zone).resets_at


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("resets 9:30pm (UTC)", "2026-08-13T21:30Z"),
        ("resets 12am (UTC)", "2026-08-14T00:00Z"),
        ("resets 12pm (America/Los_Angeles)", "2026-08-13T19:00Z"),
        ("resets Aug 20 at 1am (Asia/Tokyo)", "2026-08-19T16:00Z"),
        ("resets 20 August 2026, 14:00 UTC", "2026-08-20T14:00Z"),
        ("resets Jan 2, 3am (UTC)", "2027-01-02T03:00Z"),
        ("resets Mon 9am (UTC)", "2026-08-17T09:00Z"),
        ("resets tomorrow at 5 p.m. GMT+2", "2026-08-14T15:00Z"),
        ("You will regain access on 2026-09-01 at 00:00 UTC.", "2026-09-01T00:00Z"),
        ("|1786626000", "2026-08-13T13:00Z"),
        ("Try again in 2 days 3 hours and 4 minutes.", "2026-08-15T15:04Z"),
        ("Try again in 9m38.5s.", "2026-08-13T12:09:38.500Z"),
        ("Try again in 250ms.", "2026-08-13T12:00:00.250Z"),
    ],
)
def test_resets_in_prose(words, expected):
    assert reset(words) == instant(expected)


def test_a_clock_time_rolls_forward_unless_it_has_only_just_passed():
    assert reset("resets 11:57am (UTC)") == later(-180)
    assert reset("resets 10am (UTC)") == instant("2026-08-14T10:00Z")
    assert reset("resets 11:58pm (UTC)", now=instant("2026-08-14T00:01Z")) == instant(
        "2026-08-13T23:58Z"
    )


def test_a_time_without_a_zone_needs_the_callers_and_yields_to_a_delay():
    assert reset("Try again at 11:00 PM.") is None
    assert reset("Try again at 11:00 PM.", TOKYO) == instant("2026-08-13T14:00Z")
    assert reset("Try again at Aug 14th, 2026 9:00 AM.", TOKYO) == instant("2026-08-14T00:00Z")
    assert reset("It resets at 11:00 PM. Try again in 5 minutes.", TOKYO) == later(300)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "resets 3pm (Mars/Olympus)",
        "resets 3pm (America/)",
        "resets 3pm CST",
        "resets 25:00 UTC",
        "resets Feb 30, 1am (UTC)",
        "resets on 10/01",
        "try again in 999999999999 weeks",
    ],
)
def test_no_reset_where_the_output_does_not_determine_one(words):
    assert reset(words, timezone.utc) is None


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "30"}, 30),
        ({"Retry-After": "Thu, 13 Aug 2026 12:01:30 GMT"}, 90),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "1", "retry-after-ms": "0"}, 1),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1786622460"}, 60),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1786622460000"}, 60),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "7m12s"}, 432),
        ({"a-tokens-remaining": "0", "a-tokens-reset": "2026-08-13T12:00:41Z"}, 41),
        ({"x-ratelimit-remaining": "14", "x-ratelimit-reset": "1786622460"}, None),
        ({"Retry-After": "soon"}, None),
    ],
)
def test_a_reset_header_counts_only_when_its_bucket_is_empty(headers, seconds):
    assert http(429, "", headers).resets_at == (seconds and later(seconds))


def test_resets_in_bodies():
    assert http(429, {"error": {"details": [{"retryDelay": "48s"}]}}).resets_at == later(48)
    assert http(429, {"error": {"resets_at": 1786622460}}).resets_at == later(60)


def test_a_delay_of_seconds_is_not_the_reset_of_a_daily_quota():
    details = [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "47s"}]
    assert http(429, {"error": {"details": details}}).resets_at is None
