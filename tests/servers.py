"""Throwaway Redis and PostgreSQL servers on loopback.

As a script, it runs a command once for each server, with the server's URL as the last argument.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "planted-password"


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def fresh_url(self):
        return f"{self.url}?namespace={uuid.uuid4().hex}"

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Still accepts connections, and never answers."""
        pids = self.pids()
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)


class Redis(Server):
    @staticmethod
    def absent():
        return None if shutil.which("redis-server") else "redis-server is not installed"

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def start(self):
        settings = f"--port {self.port} --bind 127.0.0.1 --requirepass {PASSWORD}"
        durable = "--appendonly yes --appendfsync always"
        command = ["redis-server", "--save", "", *settings.split(), *durable.split()]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE)
        assert any(b"Ready to accept" in line for line in self.process.stdout)

    def stop(self):
        self.process.kill()
        self.process.communicate()

    def pids(self):
        return [self.process.pid]


class Postgres(Server):
    @staticmethod
    def program():
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        return debian[-1] if debian else shutil.which("pg_ctl")

    @classmethod
    def absent(cls):
        return None if cls.program() else "the PostgreSQL server is not installed"

    def __init__(self):
        super().__init__()
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
            shutil.chown(self.folder / "password", self.user)
        self.control(
            "init", "-o", "-U tester -A scram-sha-256 --pwfile=password --no-sync --no-locale"
        )

    @property
    def url(self):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def control(self, *arguments):
        command = [self.program(), "-s", "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True)

    def start(self):
        self.control("start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {self.port} -k ''")

    def stop(self):
        self.control("stop", "-w", "-m", "immediate")

    def pids(self):
        import psycopg

        with psycopg.connect(self.url) as connection:
            others = "SELECT pid FROM pg_stat_activity WHERE client_port > 0 AND pid <> %s"
            backends = [pid for (pid,) in connection.execute(others, [connection.info.backend_pid])]
        return [int((self.folder / "data/postmaster.pid").read_text().split()[0]), *backends]


KINDS = {"redis": Redis, "postgresql": Postgres}

if __name__ == "__main__":
    for kind in KINDS.values():
        server = kind()
        server.start()
        try:
            subprocess.run([*sys.argv[1:], server.fresh_url()], check=True)
        finally:
            server.remove()
