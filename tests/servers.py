"""Throwaway servers on loopback: Redis, Sentinel, Cluster, PostgreSQL and PgBouncer.

As a script, it runs a command once for each server, with the server's URL as the last argument.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PASSWORD = "planted-password"


def require(*programs):
    """Skip the test unless they are installed, or fail it if REQUIRE_SERVERS is set."""
    import pytest

    for program in programs:
        if not shutil.which(program):
            give_up = pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip
            give_up(f"{program} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_until(is_so):
    give_up = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < give_up, "a server did not get there in a minute"
        time.sleep(0.02)


class Server:
    """As a context manager, it runs and is then removed."""

    @classmethod
    def programs(cls):
        return [cls.program]

    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        self.parts, self.cleanup = [], ExitStack()

    def __enter__(self):
        with self.cleanup:
            self.cleanup.callback(shutil.rmtree, self.folder)
            self.start()
            self.cleanup.callback(self.stop)
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def add(self, part):
        """Run another server for as long as this one."""
        self.parts.append(self.cleanup.enter_context(part))
        return part

    def fresh_url(self):
        return f"{self.url}{'&' if '?' in self.url else '?'}namespace={uuid.uuid4().hex}"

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
    program = "redis-server"

    def __init__(self, *settings):
        super().__init__()
        self.settings = settings

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    @property
    def socket_url(self):
        return f"unix://:{PASSWORD}@{self.folder}/socket"

    def start(self):
        lines = [
            f"port {self.port}",
            "bind 127.0.0.1",
            f"unixsocket {self.folder}/socket",
            f"requirepass {PASSWORD}",
            f"masterauth {PASSWORD}",
            "repl-diskless-sync-delay 0",
            'save ""',
            "appendonly yes",
            "appendfsync always",
            *self.settings,
        ]
        self.launch(lines)

    def launch(self, lines):
        (self.folder / "settings").write_text("\n".join([*lines, "logfile log"]))
        self.process = subprocess.Popen([self.program, "./settings"], cwd=self.folder)
        wait_until(self.answers)

    def answers(self):
        import redis

        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(redis.ConnectionError):
            return self.ask("PING")

    def ask(self, *command):
        import redis

        with redis.Redis.from_url(f"redis://:{PASSWORD}@127.0.0.1:{self.port}") as client:
            return client.execute_command(*command)

    def follow(self, primary):
        self.ask("REPLICAOF", "127.0.0.1", primary.port)
        wait_until(lambda: self.has_caught_up_with(primary))

    def has_caught_up_with(self, primary):
        theirs, ours = (server.ask("INFO", "replication") for server in (primary, self))
        is_linked = ours.get("master_link_status") == "up"
        return is_linked and ours["master_repl_offset"] >= theirs["master_repl_offset"]

    def stop(self):
        self.process.kill()
        self.process.wait()

    def pids(self):
        return [self.process.pid]


class Sentinel(Redis):
    """One sentinel, over a primary and a replica."""

    program = "redis-sentinel"

    @property
    def url(self):
        place = f"127.0.0.1:{self.port}/fleet/1"
        return f"redis+sentinel://:{PASSWORD}@{place}?sentinel_password={PASSWORD}"

    def start(self):
        self.primary, self.replica = self.add(Redis()), self.add(Redis())
        self.replica.follow(self.primary)
        lines = [
            f"port {self.port}",
            "bind 127.0.0.1",
            f"requirepass {PASSWORD}",
            f"sentinel monitor fleet 127.0.0.1 {self.primary.port} 1",
            f"sentinel auth-pass fleet {PASSWORD}",
        ]
        self.launch(lines)

    def fail_over(self):
        """Promote the replica, and kill the primary."""
        import redis

        def has_begun():
            with suppress(redis.ResponseError):  # it has yet to meet the replica
                return self.ask("SENTINEL", "FAILOVER", "fleet")

        wait_until(has_begun)
        wait_until(lambda: str(self.replica.port) in str(self.ask("INFO", "sentinel")))
        self.primary.stop()


class Cluster(Server):
    """Three primaries."""

    program = "redis-server"

    @property
    def url(self):
        hosts = ",".join(f"127.0.0.1:{node.port}" for node in self.parts)
        return f"redis+cluster://:{PASSWORD}@{hosts}"

    def start(self):
        for slots in [(0, 4999), (5000, 9999), (10000, 16383)]:
            self.add_node().ask("CLUSTER", "ADDSLOTSRANGE", *slots)
        wait_until(self.is_whole)

    def add_node(self):
        bus = free_port()
        node = self.add(Redis("cluster-enabled yes", f"cluster-port {bus}"))
        node.ask("CLUSTER", "SET-CONFIG-EPOCH", len(self.parts))
        for other in self.parts[:-1]:
            other.ask("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
        return node

    def fail_over(self, primary):
        """Give a primary a replica, promote that, and kill the primary."""
        name, replica = primary.ask("CLUSTER", "MYID"), self.add_node()
        wait_until(lambda: name in replica.ask("CLUSTER", "NODES"))
        replica.ask("CLUSTER", "REPLICATE", name)
        wait_until(lambda: replica.has_caught_up_with(primary))
        wait_until(lambda: all(b"slave" in node.ask("CLUSTER", "NODES") for node in self.parts))
        replica.ask("CLUSTER", "FAILOVER", "TAKEOVER")
        demoted = re.compile(name + rb" \S+ (myself,)?slave")
        wait_until(lambda: all(demoted.search(node.ask("CLUSTER", "NODES")) for node in self.parts))
        wait_until(self.is_whole)  # a new primary refuses requests for its first seconds
        primary.stop()

    def is_whole(self):
        return all("state:ok" in str(node.ask("CLUSTER", "INFO")) for node in self.parts)

    def stop(self):
        pass  # it has no process but its nodes


class Postgres(Server):
    program = max(map(str, Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")), default="pg_ctl")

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
        command = [self.program, "-s", "-D", "data", *arguments]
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


class PgBouncer(Server):
    """In transaction mode, with one session for all its clients, so that any leak shows."""

    program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"

    @classmethod
    def programs(cls):
        return [cls.program, Postgres.program]

    @property
    def url(self):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def start(self):
        postgres = self.add(Postgres())
        (self.folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        lines = [
            "[databases]",
            f"postgres = host=127.0.0.1 port={postgres.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = scram-sha-256",
            "auth_file = users",
            "pool_mode = transaction",
            "default_pool_size = 1",
        ]
        (self.folder / "settings").write_text("\n".join(lines))
        if postgres.user:
            shutil.chown(self.folder, postgres.user)
        command = [self.program, "--quiet", "settings"]
        self.process = subprocess.Popen(command, cwd=self.folder, user=postgres.user)
        wait_until(self.listens)

    def listens(self):
        assert self.process.poll() is None
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        self.process.kill()
        self.process.wait()


KINDS = {
    "redis": Redis,
    "postgresql": Postgres,
    "pgbouncer": PgBouncer,
    "sentinel": Sentinel,
    "cluster": Cluster,
}

if __name__ == "__main__":
    for name, kind in KINDS.items():
        print(f"{name}:", flush=True)
        with kind() as server:
            subprocess.run([*sys.argv[1:], server.fresh_url()], check=True)
