"""Watching a healthy run."""

import json
import tracemalloc

from timing import NOW, ratio

import failure_policy as fp

CHUNK = 65_536  # what one read of a pipe gives


def watching():
    said = json.dumps({"type": "assistant", "message": {"content": [{"text": "retry " * 60}]}})
    data = f"{said}\n".encode() * (50_000_000 // len(said))
    chunks = [data[start : start + CHUNK] for start in range(0, len(data), CHUNK)]
    lines = data.splitlines()

    def ours(chunks=chunks):
        watch = fp.Watch("claude", format="stream-json", now=NOW)
        assert not any(watch.feed(NOW, chunk) for chunk in chunks)

    def parse_all():
        for line in lines:
            json.loads(line)

    def peak_memory(chunks):
        tracemalloc.start()
        ours(chunks)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    yield "watching 50 MB / parsing every line", ratio(ours, parse_all, repeats=3), 0.25
    growth = peak_memory(chunks) / peak_memory(chunks[: len(chunks) // 10])
    yield "  its memory / that for 5 MB", growth, 1.1


BENCHMARKS = [watching]
