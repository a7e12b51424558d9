import os
import sys
import threading
from contextlib import ExitStack
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import servers
from hypothesis import HealthCheck, settings
from support import Clock, Guardian

import failure_policy as fp
from failure_policy._cli import main

# Hundreds of tests start the command, and each would otherwise compile the library again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "deep", settings.get_profile("quick"), max_examples=3000, derandomize=False
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in os.environ:
        if name.startswith("FAILURE_POLICY_"):
            monkeypatch.delenv(name)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store():
    return fp.open_store("memory://")


@pytest.fixture(scope="session")
def running():
    """Starts each kind of server once, on first use."""

    @cache
    def server(name):
        servers.require(*servers.KINDS[name].programs())
        return started.enter_context(servers.KINDS[name]())

    with ExitStack() as started:
        yield server


# PgBouncer, Sentinel and Cluster have tests of their own, to keep the others quick.
SERVERS = [pytest.param(name, marks=pytest.mark.server) for name in ("redis", "postgresql")]


@pytest.fixture(params=SERVERS)
def server(request, running):
    return running(request.param)


@pytest.fixture(params=["sqlite", "file", *SERVERS])
def url(request, running, tmp_path):
    """An empty store of each kind that processes can share."""
    local = {"sqlite": f"sqlite:///{tmp_path}/state.db", "file": (tmp_path / "state").as_uri()}
    return local.get(request.param) or running(request.param).fresh_url()


@pytest.fixture
def cli(capfd):
    """Runs the command in this process, and returns its status, stdout and stderr."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        sys.stderr.flush()
        return status, *capfd.readouterr()

    return run


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests += 1
        is_healthy = self.path.startswith("/healthy")
        status, headers, body = (200, {}, "{}") if is_healthy else self.server.response
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def provider():
    """A loopback mock that gives every request its `response`, except under /healthy."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def guardian(store, clock):
    return Guardian(store, clock)
