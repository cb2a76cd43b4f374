"""Getting the export's table ready for its rows. One that is replaced is emptied, so that what users added stays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simsearch.errors import SimsearchError, listed

Connection = Any  # psycopg is an optional dependency

_COLUMNS = {"id": "text", "label": "text", "fields": "jsonb", "embedding": "vector"}
COLUMN_LIST = ", ".join(_COLUMNS)

_TYPES = """
    SELECT attname, typname, atttypmod FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped"""

# An index with default options and the name that PostgreSQL chooses is the one that an earlier export made.
_OUR_INDEX = """
    SELECT indexrelid::regclass::text
    FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid JOIN pg_opclass ON pg_opclass.oid = indclass[0]
        JOIN pg_am ON pg_am.oid = relam
    WHERE indrelid = %s::regclass AND amname = 'hnsw' AND opcname ~ '_(l2|ip|l1)_ops$'
        AND relname ~ '_embedding_idx[0-9]*$' AND reloptions IS NULL AND indpred IS NULL
    ORDER BY indexrelid LIMIT 1"""

# The views that use the column, and those that use them, each after all that it uses.
_VIEWS = """
    WITH RECURSIVE used(oid, depth) AS (
        SELECT ev_class, 1
        FROM pg_depend JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid
            JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
        WHERE refobjid = %s::regclass AND attname = 'embedding'
        UNION
        SELECT ev_class, depth + 1
        FROM used JOIN pg_depend ON refobjid = used.oid
            JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid
        WHERE ev_class <> used.oid
    )
    SELECT oid::regclass::text FROM used GROUP BY oid ORDER BY max(depth), oid"""

_IS_PLAIN_VIEW = """
    SELECT relkind = 'v' AND NOT relhastriggers
        AND (SELECT count(*) FROM pg_rewrite WHERE ev_class = view.oid) = 1
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = view.oid AND (attacl IS NOT NULL OR atthasdef))
    FROM pg_class AS view WHERE oid = %s::regclass"""

_DEFINITION = """
    SELECT ARRAY[
        format('CREATE VIEW %%s %%s AS %%s', oid::regclass, 'WITH (' || array_to_string(reloptions, ', ') || ')',
            pg_get_viewdef(oid)),
        format('ALTER VIEW %%s OWNER TO %%s', oid::regclass, relowner::regrole)
    ] || ARRAY(
        SELECT CASE WHEN attname IS NULL THEN format('COMMENT ON VIEW %%s IS %%L', objoid::regclass, description)
            ELSE format('COMMENT ON COLUMN %%s.%%I IS %%L', objoid::regclass, attname, description) END
        FROM pg_description LEFT JOIN pg_attribute ON attrelid = objoid AND attnum = objsubid
        WHERE objoid = view.oid AND classoid = 'pg_class'::regclass
    )
    FROM pg_class AS view WHERE oid = %s::regclass"""

_GRANTS = """
    SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = %s::regclass"""


def prepare_table(connection: Connection, table: str, width: int, force: bool) -> bool:
    """Leave an empty table with no index of ours on the vectors. `table` is quoted. Returns whether it is new."""
    columns = connection.execute(_TYPES, [table]).fetchall()
    types = {name: kind for name, kind, _ in columns}
    if force and _COLUMNS.items() <= types.items():
        old_width = next(modifier for name, _, modifier in columns if name == "embedding")
        _empty(connection, table, old_width, width)
        return False
    if force:  # some other table, whose indexes and views cannot fit ours
        connection.execute(f"DROP TABLE IF EXISTS {table}")
    connection.execute(f"CREATE TABLE {table} (id text, label text, fields jsonb, embedding vector({width}) NOT NULL)")
    return True


def _empty(connection: Connection, table: str, old_width: int, width: int) -> None:
    connection.execute(f"TRUNCATE {table}")
    for (index,) in connection.execute(_OUR_INDEX, [table]).fetchall():
        connection.execute(f"DROP INDEX {index}")
    if width != old_width:
        with _views_set_aside(connection, table):
            connection.execute(f"ALTER TABLE {table} ALTER COLUMN embedding TYPE vector({width})")


@contextmanager
def _views_set_aside(connection: Connection, table: str) -> Iterator[None]:
    """PostgreSQL changes no column that a view uses, so those views are dropped and then made again."""
    views = [view for (view,) in connection.execute(_VIEWS, [table])]
    special = [view for view in views if not connection.execute(_IS_PLAIN_VIEW, [view]).fetchone()[0]]
    if special:
        raise SimsearchError(
            f"The vectors have another length now, and {listed(special)} uses the old ones. Only plain views can be "
            "made again, and not those that are materialised or have rules, triggers, defaults or column grants. "
            "Drop it first, or export to another table. Nothing was changed."
        )
    definitions = {view: connection.execute(_DEFINITION, [view]).fetchone()[0] for view in views}
    grants = {view: connection.execute(_GRANTS, [view]).fetchall() for view in views}
    for view in reversed(views):
        connection.execute(f"DROP VIEW {view}")
    yield
    for view in views:
        for statement in definitions[view]:
            connection.execute(statement)
        _set_grants(connection, view, grants[view])


def _set_grants(connection: Connection, view: str, grants: list[tuple[str, str, bool]]) -> None:
    """Exactly these: default privileges may have given the new view some that the old one did not have."""
    for role in {role for _, role, _ in connection.execute(_GRANTS, [view])}:
        connection.execute(f"REVOKE ALL ON {view} FROM {role}")
    for privilege, role, grantable in grants:
        passing_on = "WITH GRANT OPTION" if grantable else ""
        connection.execute(f"GRANT {privilege} ON {view} TO {role} {passing_on}")
