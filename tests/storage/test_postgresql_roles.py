"""One URL is one table, whichever role uses it."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from servers import PASSWORD

import failure_policy as fp

pytestmark = pytest.mark.server


class Database:
    """A new database, in which the roles `a` and `b` each own a schema of their name."""

    def __init__(self, server):
        self.name, self.port = f"d{uuid.uuid4().hex}", server.port
        self.a, self.b = f"a_{self.name}", f"b_{self.name}"
        with psycopg.connect(server.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {self.name}")
        for role in (self.a, self.b):
            self.run(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
            self.run(f"CREATE SCHEMA AUTHORIZATION {role}")

    def url(self, role="tester"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{self.name}"

    def store(self, role="tester", schema=""):
        option = f"?options=-csearch_path%3D{schema}" if schema else ""
        return fp.open_store(self.url(role) + option)

    def run(self, statements):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statements)


@pytest.fixture
def db(running):
    return Database(running("postgresql"))


def granted(store):
    return fp.StoredLedger(store).consume("k", attempt_id=uuid.uuid4().hex, limit=1).granted


def assert_refused(store, complaint):
    for request in (store.keys, lambda: store.load("k"), lambda: granted(store)):
        with pytest.raises(fp.StoreError, match=complaint):
            request()


def test_a_second_role_is_refused_until_it_may_share_the_table(db):
    early = db.store(db.b)
    assert early.keys() == []
    assert granted(db.store(db.a))
    assert_refused(early, "USAGE")
    db.run(
        f"GRANT USAGE ON SCHEMA {db.a} TO {db.b}; GRANT SELECT ON {db.a}.failure_policy TO {db.b}"
    )
    assert early.keys() == ["allowance/k"]
    assert not granted(early)
    assert not granted(db.store())


def test_roles_that_race_to_make_the_table_make_one(db):
    db.run(f"ALTER ROLE {db.a} SUPERUSER; ALTER ROLE {db.b} SUPERUSER")
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(granted, map(db.store, [db.a, db.b, "tester"] * 2))) == 1


@pytest.mark.parametrize("schema", ["", "public"])
@pytest.mark.parametrize(
    "hiding",
    [
        "REVOKE ALL ON SCHEMA public FROM PUBLIC",
        "REVOKE ALL ON failure_policy FROM PUBLIC",
        "ALTER TABLE failure_policy ENABLE ROW LEVEL SECURITY",
    ],
)
def test_a_table_that_a_role_may_not_see_is_not_empty(db, hiding, schema):
    assert granted(db.store(schema=schema))
    db.run(f"GRANT ALL ON failure_policy TO PUBLIC; {hiding}")
    assert_refused(db.store(db.b, schema), "lacks a right")
    assert_refused(db.store(db.b), "lacks a right")


def test_where_two_roles_already_have_a_table_each_the_url_must_name_one(db):
    for role in (db.a, db.b):
        assert granted(db.store(role, role))
        db.run(f"COMMENT ON TABLE {role}.failure_policy IS NULL")
    assert_refused(db.store(db.a), f"'{db.a}', '{db.b}'.*search_path")
    assert not granted(db.store(db.a, db.a))


def test_a_url_that_names_a_schema_keeps_its_table_apart(db):
    db.run('CREATE SCHEMA "Odd%s{x}"')
    stores = [db.store(schema="%22Odd%25s{x}%22"), db.store(), db.store(schema=db.a.upper())]
    assert [granted(store) for store in stores * 2] == [True] * 3 + [False] * 3
    assert db.store(schema="%22Odd%25s{x}%22").keys() == ["allowance/k"]


def test_a_table_that_is_moved_is_followed(db):
    store = db.store()
    assert granted(store)
    db.run(f"ALTER TABLE failure_policy SET SCHEMA {db.a}")
    assert not granted(store)


def test_every_request_outlives_a_connection_that_the_server_closed(db):
    store = db.store()
    assert granted(store)
    others = f"pg_stat_activity WHERE datname = '{db.name}' AND pid <> pg_backend_pid()"
    for request in (store.keys, store.now, lambda: store.swap("new", None, b"1")):
        db.run(f"SELECT pg_terminate_backend(pid, 60000) FROM {others}")
        assert request()


def test_a_write_waits_for_the_disk_whatever_the_database_s_default(db):
    db.run(f"ALTER DATABASE {db.name} SET synchronous_commit = off")
    store = db.store()
    assert granted(store)
    check = "CHECK (current_setting('synchronous_commit') = 'on')"
    db.run(f"ALTER TABLE failure_policy ADD {check} NOT VALID")
    assert store.swap("new", None, b"1")
