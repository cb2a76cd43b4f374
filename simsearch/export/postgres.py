"""Loads a collection into PostgreSQL with pgvector, in one transaction."""

import itertools
import json
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from simsearch import Collection, ItemBatch
from simsearch.errors import SimsearchError, StorageError, option, require, warn
from simsearch.export.postgres_table import COLUMN_LIST, Connection, prepare_table
from simsearch.export.vectors import check_not_empty
from simsearch.protocols import setting, step

_OPERATORS = {"l2": "<->", "ip": "<#>", "l1": "<+>"}
# pgvector's limits on the number of dimensions
_MOST_STORED = 16_000
_MOST_INDEXED = 2000
_MOST_INDEXED_AT_HALF_PRECISION = 4000

_LONGEST_NAME = 63  # bytes; PostgreSQL would cut a longer one short, and so perhaps replace another table
_SERVERS_FAULT = ("53", "57", "58")  # classes of SQLSTATE: out of resources, stopped, and system errors
_CONNECT_SECONDS = 10
_QUICKLY_COPIED_ROWS = 20_000  # fewer need no progress bar
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_JSON_NUL = re.compile(r"(?<!\\)(\\\\)*\\u0000")
_JSONB_VERSION = b"\x01"


@dataclass(frozen=True)
class Pgvector:
    """A PostgreSQL table with an HNSW index. The target is a connection string."""

    remote = True
    table: str = setting("items", "the table's name, which --table sets too")
    force: bool = setting(False, "replace the table's rows, as --force does")

    def export(self, collection: Collection, out: str) -> dict[str, Any]:
        psycopg = require("psycopg", "postgres")
        check_not_empty(collection)
        batches = collection.batches()
        first = next(batches)
        _check(first, self.table)
        options = {"connect_timeout": _CONNECT_SECONDS, **_parse(psycopg, out), "client_encoding": "UTF8"}
        try:
            with psycopg.connect(**options) as connection:
                # With its schema, so that no table of that name further along the search path is replaced.
                (schema,) = connection.execute("SELECT coalesce(current_schema(), 'public')").fetchone()
                quoted = psycopg.sql.Identifier(schema, self.table).as_string(connection)
                server = connection.info
                where = {"out": f"database {server.dbname} at {server.host}:{server.port}", "table": self.table}
                return where | _load(connection, first, batches, len(collection), quoted, self.force)
        except psycopg.errors.DuplicateTable:
            raise SimsearchError(
                f"There is already a table {self.table!r}. "
                f"Give {option('--force', True)} to replace its rows, or another {option('--table')}."
            ) from None
        except psycopg.Error as error:
            raise _explained(error, options) from None


def _explained(error: Any, options: dict[str, Any]) -> SimsearchError:
    problem = " ".join(str(error).split()).rstrip(".")
    for name in ("password", "sslpassword"):
        if options.get(name):
            problem = problem.replace(options[name], "***")
    message = (
        f"PostgreSQL says: {problem}. Nothing was changed. Check the connection string, the user's rights, "
        "and that the server has pgvector 0.7 or later."
    )
    if (error.sqlstate or "").startswith(_SERVERS_FAULT):
        return StorageError(message)
    return SimsearchError(message)


def _check(batch: ItemBatch, table: str) -> None:
    if batch.approximate:
        raise SimsearchError(
            "This similarity is not a distance between vectors: simsearch re-ranks or searches words, and SQL cannot. "
            f"Build with {option('--learner', 'landmark')} to get one that is."
        )
    if not (table.isprintable() and 0 < len(table.encode()) <= _LONGEST_NAME):
        raise SimsearchError(
            f"A table's name is 1 to {_LONGEST_NAME} bytes of text, unlike {table!r}. Change {option('--table')}."
        )


def _parse(psycopg: ModuleType, dsn: str) -> dict[str, Any]:
    """The driver's own complaints quote the text, and an unescaped @ or / moves part of a password elsewhere."""
    try:
        options: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(dsn)
    except (psycopg.Error, UnicodeError):
        options = {}
    host = options.get("host", "").removeprefix("@")  # which begins an abstract socket's name
    stray_at = "@" in host or "@" in options.get("dbname", "")
    odd_port = re.search(r"[^\d,]", options.get("port", ""))
    if not options or stray_at or odd_port:
        raise SimsearchError(
            "The target is not a PostgreSQL connection string. Write postgresql://USER@HOST:PORT/DATABASE, and put "
            "the password in PGPASSWORD, or percent-encode it."
        )
    return options


def _load(
    connection: Connection, first: ItemBatch, others: Iterator[ItemBatch], count: int, table: str, force: bool
) -> dict[str, Any]:
    """`table` is quoted."""
    metric = first.metric
    width = first.vectors.shape[1]
    if width > _MOST_STORED:
        raise SimsearchError(
            f"The vectors have {width:,} dimensions, and pgvector stores at most {_MOST_STORED:,}. "
            f"Build with a learner and {option('--set', {'rank': 256})}, or with fewer columns."
        )
    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    is_new = prepare_table(connection, table, width, force)
    largest = _copy(connection, itertools.chain([first], others), count, table)

    kind = "vector"
    column = "embedding"
    if _MOST_INDEXED < width <= _MOST_INDEXED_AT_HALF_PRECISION and largest <= np.finfo(np.float16).max:
        kind = "halfvec"
        column = f"(embedding::halfvec({width}))"
    index = "none"
    with step("Indexing", quiet=count < _QUICKLY_COPIED_ROWS):
        if is_new:
            connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
        if kind == "halfvec" or width <= _MOST_INDEXED:
            connection.execute(f"CREATE INDEX ON {table} USING hnsw ({column} {kind}_{metric}_ops)")
            index = f"hnsw on {kind}"
        else:
            warn(f"pgvector cannot index these {width:,} dimensions, so SQL will compare a query with every row.")
        connection.execute(f"ANALYZE {table}")

    distance = f"{column} {_OPERATORS[metric]} $1::{kind}"
    sql = f"SELECT id, label, fields, {distance} AS distance FROM {table} ORDER BY distance LIMIT 10"
    return {"items": count, "dimensions": width, "metric": metric, "index": index, "sql": sql}


def _copy(connection: Connection, batches: Iterator[ItemBatch], count: int, table: str) -> float:
    """Returns the largest absolute value in the vectors."""
    largest = 0.0
    with (
        connection.cursor().copy(f"COPY {table} ({COLUMN_LIST}) FROM STDIN (FORMAT BINARY)") as copy,
        step("Copying", count, quiet=count < _QUICKLY_COPIED_ROWS) as advance,
    ):
        copy.set_types(["text", "text", "bytea", "bytea"])
        for batch in batches:
            for row in _rows(batch):
                copy.write_row(row)
            largest = max(largest, np.abs(batch.vectors).max())
            advance(len(batch.vectors))
    return largest


def _rows(batch: ItemBatch) -> Iterator[tuple[str, str | None, bytes, bytes]]:
    """The fields and the vector come in the binary forms of jsonb and vector."""
    vectors = batch.vectors.astype(">f4")
    header = struct.pack(">HH", vectors.shape[1], 0)
    labels = map(_label_text, batch.labels)
    for id, label, fields, vector in zip(batch.ids.tolist(), labels, batch.fields, vectors, strict=True):
        text = json.dumps(fields, ensure_ascii=False)
        if _UNSTORABLE.search(f"{label}{text}") or ("\\u0000" in text and _JSON_NUL.search(text)):
            raise SimsearchError(
                f"The item {id!r} holds a NUL or a broken character, which PostgreSQL cannot store. Update it."
            )
        yield id, label, _JSONB_VERSION + text.encode(), header + vector.tobytes()


def _label_text(label: object) -> str | None:
    if label is None or isinstance(label, str):
        return label
    return json.dumps(label, ensure_ascii=False)
