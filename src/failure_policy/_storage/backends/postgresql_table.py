"""Where the table is in a PostgreSQL database.

A search path differs from role to role, and passes over the schemas that a role may not use. So
the table is looked up in the catalog, which every role sees alike.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._model.errors import StoreError

Request = Callable[[str], list[Any]]  # runs statements, and returns the rows of the last

_PRIVATE = "Only for URLs that name this schema."
_FIND = f"""
    SELECT nspname, pg_table_is_visible(t.oid), obj_description(t.oid, 'pg_class') = '{_PRIVATE}'
    FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = 'failure_policy' AND relkind IN ('r', 'p', 'v', 'f') AND relpersistence <> 't'
    ORDER BY nspname
"""
# Rows are found by a digest, since an index cannot hold a very long key.
_CREATE = """
    CREATE TABLE failure_policy (
        namespace text, digest bytea, key bytea NOT NULL,
        token text NOT NULL, data bytea NOT NULL,
        PRIMARY KEY (namespace, digest));
"""


def find_schema(request: Request, url_names_schema: bool) -> str | None:
    """The schema of the table that a URL means, or None if there is no such table yet."""
    tables = request(_FIND)
    if url_names_schema:
        [(path,)] = request("SHOW search_path")
        names = [name.strip() for name in path.split(",")]
        names = [name[1:-1] if name.startswith('"') else name.lower() for name in names]
        return next((name for name in names for schema, _, _ in tables if schema == name), None)
    if any(schema == "public" and is_on_path for schema, is_on_path, _ in tables):
        return "public"
    schemas: list[str] = [
        schema
        for schema, is_on_path, is_private in tables
        if schema == "public" or is_on_path or not is_private
    ]
    if len(schemas) > 1:
        raise StoreError(
            f"PostgreSQL: the schemas {', '.join(map(repr, schemas))} each have a table "
            "failure_policy, and each would grant the same allowance. Keep one, or name one in "
            "the store's URL with the option options=-csearch_path%3DSCHEMA"
        )
    return schemas[0] if schemas else None


def create_table(request: Request, url_names_schema: bool) -> str | None:
    """Make the table unless it exists, in any role's schema. Returns its schema."""
    request("BEGIN; SELECT pg_advisory_xact_lock(hashtext('failure_policy'))")
    if not (schema := find_schema(request, url_names_schema)):
        comment = f"COMMENT ON TABLE failure_policy IS '{_PRIVATE}';" if url_names_schema else ""
        [(schema,)] = request(f"{_CREATE} {comment} SELECT current_schema()")
    request("COMMIT; SELECT")
    return schema
