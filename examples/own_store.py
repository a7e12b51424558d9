"""Keep the library's state in a table of your own database: two methods are enough."""

import sqlite3
import tempfile
import uuid
from contextlib import closing

import failure_policy as fp
from failure_policy.testing import check_store


class TableStore:
    def __init__(self, path: str) -> None:
        self.path = path
        self.run("CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, data BLOB, token TEXT)")

    def load(self, key: str) -> tuple[bytes, str] | None:
        return self.run("SELECT data, token FROM state WHERE key = ?", key)[0]

    def swap(self, key: str, token: str | None, data: bytes) -> bool:
        new = uuid.uuid4().hex  # never used twice, even after a delete
        if token is None:
            return self.run("INSERT OR IGNORE INTO state VALUES (?, ?, ?)", key, data, new)[1] == 1
        update = "UPDATE state SET data = ?, token = ? WHERE key = ? AND token = ?"
        return self.run(update, data, new, key, token)[1] == 1

    def run(self, query: str, *values: object) -> tuple[tuple[bytes, str] | None, int]:
        with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
            cursor = database.execute(query, values)
            return cursor.fetchone(), cursor.rowcount


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check_store(lambda: TableStore(f"{folder}/app.db"))
        ledger = fp.StoredLedger(TableStore(f"{folder}/app.db"))
        for attempt in "abc":
            print(attempt, ledger.consume("bounty-7/sub-2", attempt_id=attempt, limit=2))
