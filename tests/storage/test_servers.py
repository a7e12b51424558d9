"""Redis and PostgreSQL as people run them."""

import json
import re
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import psycopg
import pytest
import redis as redis_py
import servers
from servers import PASSWORD, wait_until
from support import ROOT

import failure_policy as fp
from failure_policy.testing import check_ledger, check_store

pytestmark = pytest.mark.server


def assert_works(url):
    store, keys = fp.open_store(url), [f"k{n:02}" for n in range(12)]
    for key in keys:
        assert store.swap(key, None, b"\xff'\\%s")
    store.close()
    assert store.keys("k") == keys
    assert all(store.load(key)[0] == b"\xff'\\%s" for key in keys)
    assert abs(store.now() - datetime.now(timezone.utc)) < timedelta(minutes=1)


def granted(store, attempt_id, key="k"):
    return fp.StoredLedger(store).consume(key, attempt_id=attempt_id, limit=2).granted


@pytest.mark.parametrize("name", ["pgbouncer", "sentinel", "cluster"])
def test_it_conforms(running, name):
    url = running(name).fresh_url()
    assert_works(url)
    store = fp.open_store(url)
    check_store(
        lambda: fp.open_store(url), delete=lambda key: store._replace(key, store.load(key)[1], None)
    )
    check_ledger(lambda: fp.StoredLedger(store))


def test_nothing_is_left_in_a_session_that_pgbouncer_lends_to_others(running):
    pooler = running("pgbouncer")
    state = """
        SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
        array(SELECT name || setting FROM pg_settings ORDER BY name)
    """
    with psycopg.connect(pooler.url, autocommit=True) as neighbour:
        neighbour.execute("RESET ALL")
        neighbour.execute("DROP TABLE IF EXISTS failure_policy")
        before = neighbour.execute(state).fetchone()
        assert_works(pooler.fresh_url())
        assert neighbour.execute(state).fetchone() == before


@pytest.fixture
def schema(running):
    """A connection to a new, empty schema, and the URL of a store there."""
    name = f"s{uuid.uuid4().hex}"
    url = f"{running('postgresql').url}?options=-csearch_path%3D{name}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
        yield connection, url


def test_reading_creates_no_table_and_racing_writers_create_one(schema):
    connection, url = schema
    store = fp.open_store(url)
    assert (store.load("k"), store.keys(), bool(store.now())) == (None, [], True)
    assert connection.execute("SELECT to_regclass('failure_policy')").fetchone() == (None,)
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda key: fp.open_store(url).swap(key, None, b"1"), "abcdef"))
    assert store.keys() == list("abcdef")


def test_a_server_s_ways_of_writing_dates_and_bytes_change_nothing(schema):
    settings = "DateStyle=SQL,DMY TimeZone=Asia/Kolkata bytea_output=escape"
    settings += " standard_conforming_strings=off"
    assert_works(schema[1] + "".join(f"%20-c{s.replace('=', '%3D')}" for s in settings.split()))


def test_under_a_serializable_default_the_loser_of_a_race_gets_no_error(schema):
    url = f"{schema[1]}%20-cdefault_transaction_isolation%3Dserializable"
    check_store(lambda: fp.open_store(url))


def test_the_server_gives_up_on_a_write_that_we_have_given_up_on(schema):
    connection, url = schema
    store = fp.open_store(url)
    store.swap("first", None, b"1")
    with connection.transaction(), pytest.raises(fp.StoreError, match="QueryCanceled"):
        connection.execute("LOCK failure_policy")
        store.swap("k", None, b"1")


@pytest.mark.parametrize("option", ["decode_responses=True", "protocol=2", "protocol=3"])
def test_a_url_s_options_for_other_clients_change_nothing(running, option):
    assert_works(f"{running('redis').fresh_url()}&{option}")


def test_a_unix_socket_reaches_the_same_records(running):
    redis = running("redis")
    assert_works(f"{redis.socket_url}?db=2&namespace=unix")
    assert fp.open_store(f"{redis.url[:-1]}2?namespace=unix").keys()


def test_a_plain_url_of_one_node_reaches_the_whole_cluster(running):
    nodes = running("cluster").parts
    assert_works(f"{nodes[0].url}?namespace=plain")
    assert all(node.ask("KEYS", "plain:*") for node in nodes)


@pytest.mark.parametrize("name", ["sentinel", "cluster"])
def test_a_dead_host_in_the_list_is_passed_over_and_a_wrong_password_is_not_repeated(running, name):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = running(name).fresh_url().replace("@", f"@127.0.0.1:{dead.getsockname()[1]},")
        assert_works(url)
        with pytest.raises(fp.StoreError) as caught:
            fp.open_store(url.replace(PASSWORD, "PLANTED")).load("k")
    assert "PLANTED" not in str(caught.value)


@pytest.fixture
def own_redis():
    servers.require("redis-server")
    with servers.Redis() as redis:
        yield redis


def test_a_server_that_may_evict_is_refused_even_if_it_starts_to_later(own_redis):
    store = fp.open_store(own_redis.url)
    own_redis.ask("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
    assert [granted(store, attempt) for attempt in "abc"] == [True, True, False]
    own_redis.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    own_redis.ask("CONFIG", "SET", "maxmemory", 1)
    wait_until(lambda: not own_redis.ask("DBSIZE"))
    own_redis.ask("CONFIG", "SET", "maxmemory", 0)
    with pytest.raises(fp.StoreError, match="noeviction"):
        granted(store, "d")


def test_one_evicting_node_of_a_cluster_is_refused(running):
    cluster = running("cluster")
    store = fp.open_store(cluster.fresh_url())
    for node in cluster.parts:
        node.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
        try:
            with pytest.raises(fp.StoreError, match="noeviction"):
                for n in range(100):
                    granted(store, "a", f"{node.port}-{n}")
        finally:
            node.ask("CONFIG", "SET", "maxmemory-policy", "noeviction")


@pytest.mark.parametrize(
    ("setting", "value"), [("appendonly", "no"), ("maxmemory-policy", "allkeys-lru")]
)
def test_a_server_that_may_forget_serves_a_breaker_and_readers_only(own_redis, cli, setting, value):
    own_redis.ask("CONFIG", "SET", setting, value)
    store, ran = fp.open_store(own_redis.url), []
    with pytest.raises(fp.StoreError, match=f"set {setting} to.*may_forget=true"):
        granted(store, "a")
    assert fp.Cycle(store, "1").work("b", ran.append) != 0
    assert not ran
    breaker = fp.StoredBreaker(store)
    for _ in range(2):
        breaker.record(breaker.admit("claude"), fp.Failure("not_authenticated"))
    assert "claude" in cli("status", "--store", own_redis.url)[1]
    assert cli("reset", "claude", "--store", own_redis.url)[0] == 0
    assert store.keys() == ["breaker"]
    assert granted(fp.open_store(f"{own_redis.url}?May_Forget=True"), "a")


def user_with(redis, rights):
    commands = [f"+{right}" for right in rights]
    redis.ask("ACL", "SETUSER", "me", "reset", "on", ">pw", "~w:*", *commands)
    return f"redis://me:pw@127.0.0.1:{redis.port}/3?namespace=w"


def rights_in_the_manual(who):
    row = re.search(rf"(?m)^\| {who} \|.*", (ROOT / "docs/stores.md").read_text())
    return re.findall(r"`([A-Z]+)`", row[0])


def test_the_rights_that_the_manual_lists_are_enough(own_redis, cli):
    reading = rights_in_the_manual("Reads")
    url = user_with(own_redis, reading + rights_in_the_manual("Writes"))
    assert_works(url)
    store = fp.open_store(url)
    assert store._replace("k00", store.load("k00")[1], None)
    assert granted(store, "a")
    status, shown, _ = cli("status", "--json", "--store", user_with(own_redis, reading))
    assert status == 0
    assert json.loads(shown)["allowances"] == [{"allowance": "k", "used": 1}]


def test_a_server_whose_settings_cannot_be_checked_may_forget(own_redis):
    url = user_with(own_redis, ["@all"])
    own_redis.ask("ACL", "SETUSER", "me", "-@dangerous")
    with pytest.raises(fp.StoreError, match="run INFO"):
        granted(fp.open_store(url), "a")
    assert_works(f"{url}&may_forget=true")


@pytest.mark.parametrize("name", ["redis", "sentinel", "cluster"])
def test_150_threads_may_be_in_a_request_at_once(running, name, monkeypatch):
    store = fp.open_store(running(name).fresh_url() + "&socket_timeout=60")
    store.load("k")
    together, parse = threading.Barrier(150, timeout=60), redis_py.Redis.parse_response

    def parse_together(client, connection, command, **options):
        if command == "HMGET":
            together.wait()
        return parse(client, connection, command, **options)

    monkeypatch.setattr(redis_py.Redis, "parse_response", parse_together)
    with ThreadPoolExecutor(150) as pool:
        assert list(pool.map(store.load, "k" * 150)) == [None] * 150


def test_every_request_outlives_a_connection_that_redis_closed(own_redis):
    store = fp.open_store(own_redis.url)
    assert granted(store, "a")
    for request in (store.keys, store.now, lambda: store.load("allowance/k")):
        assert own_redis.ask("CLIENT", "KILL", "TYPE", "normal")
        assert request()


def test_a_name_that_moves_to_the_new_primary_is_followed(own_redis, tmp_path):
    replica, name = own_redis.add(servers.Redis()), tmp_path / "s"
    name.symlink_to(own_redis.folder / "socket")  # it stands in for a DNS name
    store = fp.open_store(f"unix://:{PASSWORD}@{name}")
    assert granted(store, "a")
    replica.follow(own_redis)
    replica.ask("REPLICAOF", "NO", "ONE")
    own_redis.follow(replica)
    name.unlink()
    name.symlink_to(replica.folder / "socket")
    assert [granted(store, attempt) for attempt in "bc"] == [True, False]


def test_a_sentinel_s_failover_is_followed():
    servers.require("redis-sentinel")
    with servers.Sentinel() as sentinel:
        store = fp.open_store(sentinel.url)
        assert granted(store, "a")
        wait_until(lambda: sentinel.replica.has_caught_up_with(sentinel.primary))
        sentinel.fail_over()
        assert [granted(store, attempt) for attempt in "bc"] == [True, False]


def test_a_cluster_s_failover_is_followed():
    servers.require("redis-server")
    with servers.Cluster() as cluster:
        store, keys = fp.open_store(cluster.parts[0].url), "uvwxyz"
        assert all(granted(store, "a", key) for key in keys)
        cluster.fail_over(cluster.parts[0])  # the only node that the URL names
        assert store.now()
        assert all(granted(store, "b", key) and not granted(store, "c", key) for key in keys)
