"""What many tests share."""

import io
import json
import os
import subprocess
import sys
import tarfile
import threading
from collections import Counter
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import strategies as st

import failure_policy as fp
from failure_policy.testing import failure

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
RELEASES = {1: "a0311da", 2: "5e2fbf7"}  # by the format that each wrote
NOW = datetime(2026, 8, 13, 12, tzinfo=timezone.utc)
KINDS = [
    fp.REVIEW.kind(name)
    for name in """not_authenticated quota_exhausted rate_limited permission_denied
    model_unavailable request_too_large safety_refusal run_limit_reached missing_capability
    invalid_configuration resource_exhausted runtime_check_failed human_review_hold
    allowance_exhausted malformed_call timed_out transport overloaded server_error unknown_error
    no_verdict""".split()
]
CAPTURES = [json.loads(line) for line in (FIXTURES / "captures.jsonl").read_bytes().splitlines()]

LIMIT = "You've hit your session limit · resets 9:30pm (UTC)"
REVOKED = "Failed to authenticate. API Error: 401 OAuth access token has been revoked."
AUTH, QUOTA = failure("not_authenticated"), failure("quota_exhausted")
TIMEOUT, UNKNOWN = failure("timed_out"), failure("unknown_error")
REFUSED = fp.Failure("not_authenticated", refused=True)
MALFORMED, TOO_LARGE = failure("malformed_call"), failure("request_too_large")

failures = st.sampled_from(KINDS).map(failure)
# What an author who wants to stage an outage would write.
hostile_text = st.lists(
    st.sampled_from(
        [failure(kind).detail for kind in KINDS]
        + [LIMIT, REVOKED, "\n", "\nERROR: ", "\nError: ", '"', "\u2028", "\x1b[0m", "\ndata: "]
        + ['{"type":"result","is_error":true,"api_error_status":401}', '{"error":{"code":429}}']
    )
    | st.text(max_size=20),
    max_size=8,
).map("".join)


class Clock:
    def __init__(self, now=NOW):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **delta):
        self.now += timedelta(**delta)


def instant(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def later(seconds):
    return NOW + timedelta(seconds=seconds)


def read(tool="claude", exit_code=1, stdout="", stderr="", *, policy=fp.REVIEW, **options):
    evidence = fp.read_process(tool, exit_code=exit_code, stdout=stdout, stderr=stderr, **options)
    return fp.classify(evidence, now=NOW, policy=policy)


def kind(*arguments, **options):
    found = read(*arguments, **options)
    return found and found.kind


def http(status, body="", headers=None, **options):
    body = body if isinstance(body, (str, bytes)) else json.dumps(body)
    return fp.classify(fp.read_http(status=status, headers=headers, body=body), now=NOW, **options)


def events(*each):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in each)


class Script:
    """A step's function that gives these results in turn, repeating the last, and counts calls."""

    def __init__(self, *results):
        self.results, self.calls = results, 0

    def __call__(self, *_):
        result = self.results[min(self.calls, len(self.results) - 1)]
        self.calls += 1
        if isinstance(result, BaseException):
            raise result
        return result


class Crash(BaseException):
    """The process dies: nothing may catch it."""


class FaultyStore:
    """Counts the writes to a store, and mistreats those that `faults` names by number."""

    def __init__(self, store, faults=None):
        self.store, self.faults, self.writes = store, faults or {}, 0
        self.loads = 0

    def load(self, key):
        self.loads += 1
        return self.store.load(key)

    def swap(self, key, token, data):
        fault = self.faults.get(self.writes)
        self.writes += 1
        if fault == "crash before":
            raise Crash
        if fault == "refuse":
            raise OSError(28, "No space left on device")
        swapped = self.store.swap(key, token, data)
        if fault == "crash after":
            raise Crash
        if fault == "reply lost":
            raise ConnectionError
        return swapped and fault != "false after commit"


class TwoMethods:
    """A store that can neither list nor delete. It notes the bytes written to each key."""

    def __init__(self):
        self.records, self.written = {}, Counter()
        self._lock = threading.Lock()

    def load(self, key):
        return self.records.get(key)

    def swap(self, key, token, data):
        with self._lock:
            if holds := self.records.get(key, (None, None))[1] is token:
                self.records[key] = (data, object())
                self.written[key] += len(data)
        return holds


def load_fixture(store, name):
    for key, record in json.loads((FIXTURES / name).read_text()).items():
        assert store.swap(key, None, json.dumps(record).encode())
    return store


def released(format, folder, into):
    """A folder of the project, as an earlier release had it."""
    source = subprocess.run(
        ["git", "archive", RELEASES[format], folder], cwd=ROOT, capture_output=True
    )
    if source.returncode:
        pytest.skip("this copy lacks the project's history")
    with tarfile.open(fileobj=io.BytesIO(source.stdout)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (into / member.name).parent.mkdir(parents=True, exist_ok=True)
            (into / member.name).write_bytes(archive.extractfile(member).read())
    return into / folder


def stored_bytes(store):
    return b"".join(key.encode() + store.load(key)[0] for key in store.keys(""))


def command(*arguments, stdin="", env=None, **options):
    """Run the command in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "failure_policy", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, "PYTHONUTF8": "1", **(env or {})},
        timeout=120,
        **options,
    )


def printing(text="", exit_code=0, *, stream="stdout", calls=None):
    """The arguments of a stand-in program. It adds a mark to the file `calls` each time it runs."""
    mark = f"open({str(calls)!r}, 'a').write('x'); " if calls else ""
    code = f"import sys; {mark}sys.{stream}.buffer.write({text.encode()!r}); sys.exit({exit_code})"
    return ["--", sys.executable, "-c", code]


def installed_environment():
    """The environment of a shell in which `failure-policy` and `python3` are this Python's."""
    return {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


class Guardian:
    """Runs cycles, each from fresh objects on the same store."""

    def __init__(self, store, clock):
        self.store, self.clock, self.reports, self.cycles = store, clock, [], 0

    def new_cycle(self, **options):
        self.cycles += 1
        self.clock.advance(minutes=30)
        return self.same_cycle(**options)

    def same_cycle(self, worker="w", **options):
        return fp.Cycle(self.store, str(self.cycles), worker=worker, clock=self.clock, **options)

    def run(self, work, subjects=("b",), secrets=(), policy=fp.GUARDIAN, **options):
        cycle = self.new_cycle(secrets=secrets, policy=policy)
        for subject in subjects:
            cycle.work(subject, work, **options)
        cycle.send_reports(self.reports.append)
        return cycle.finish()

    def statuses(self, cycles, work, **options):
        return [self.run(work, **options).exit_status for _ in range(cycles)]


def then_verdict(work):
    """The same work, by a Guardian that also sends the Verdict that it owes."""
    return lambda subject: (work(subject), subject.verdict(lambda _: None))


def exited(code, *, trusted=False):
    """The result of a plain command that printed nothing."""
    failure = read("command", code, trusted=trusted)
    return fp.ProcessResult(failure=failure, exit_code=code, trusted=trusted)


def stepping(call, **options):
    return lambda subject: subject.step("s", call, **options)
