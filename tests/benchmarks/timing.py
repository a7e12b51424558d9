"""How every benchmark measures."""

import time
from datetime import datetime, timezone

NOW = datetime(2026, 8, 13, tzinfo=timezone.utc)


def seconds(call, number=1):
    start = time.perf_counter()
    for _ in range(number):
        call()
    return (time.perf_counter() - start) / number


def ratio(ours, baseline, number=1, repeats=7):
    """The two take turns, so that a busy machine slows both."""
    pairs = [(seconds(ours, number), seconds(baseline, number)) for _ in range(repeats)]
    return min(a for a, _ in pairs) / min(b for _, b in pairs)
