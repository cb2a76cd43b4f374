"""Loads a collection into PostgreSQL with pgvector, in one transaction."""

import json
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from simsearch import progress
from simsearch.arrays import Array, blocks
from simsearch.errors import SimsearchError, StorageError, require, warn
from simsearch.export.files import check_not_empty, live_vectors
from simsearch.storage.state import State

_OPERATORS = {"l2": "<->", "ip": "<#>", "l1": "<+>"}
_MOST_STORED, _MOST_INDEXED, _MOST_INDEXED_HALF = 16_000, 2000, 4000
_LONGEST_NAME = 63
_ROWS = 4096
_JSON_NUL = re.compile(r"(?<!\\)(\\\\)*\\u0000")


def is_dsn(out: str) -> bool:
    return bool(re.search(r"^postgres\S*://|(^|\s)password\s*=", out))


def write_pgvector(state: State, dsn: str, table: str, force: bool) -> dict[str, Any]:
    psycopg = require("psycopg", "postgres")
    _check(state, table)
    options = _parse(psycopg, dsn)
    try:
        with psycopg.connect(**{"connect_timeout": 10, **options, "client_encoding": "UTF8"}) as connection:
            info = connection.info
            where = {"out": f"database {info.dbname} at {info.host}:{info.port}", "table": table}
            return where | _load(psycopg, connection, state, table, force)
    except psycopg.errors.DuplicateTable:
        raise SimsearchError(
            f"There is already a table {table!r}. Give --force to replace it, or another --table."
        ) from None
    except psycopg.Error as error:
        problem = " ".join(str(error).split())
        for secret in filter(None, map(options.get, ("password", "sslpassword"))):
            problem = problem.replace(secret, "***")
        kind = (
            StorageError if (error.sqlstate or "")[:2] in ("53", "57", "58") else SimsearchError
        )  # the server's fault
        raise kind(
            f"PostgreSQL says: {problem.rstrip('.')}. Nothing was changed. Check --out, the user's rights, "
            "and that the server has pgvector 0.7 or later."
        ) from None


def _check(state: State, table: str) -> None:
    check_not_empty(state)
    if state.model.space.to_scores is None:
        raise SimsearchError(
            "This similarity is not a distance between vectors: simsearch re-ranks what they find, which SQL cannot. "
            "Build with --learner landmark to get one that is."
        )
    # PostgreSQL would cut a longer name short, and so perhaps replace another table.
    if not (isinstance(table, str) and table.isprintable() and 0 < len(table.encode()) <= _LONGEST_NAME):
        raise SimsearchError(f"A table's name is 1 to {_LONGEST_NAME} bytes of text, unlike {table!r}. Change --table.")


def _parse(psycopg: Any, dsn: str) -> dict[str, Any]:
    """The driver's own complaints quote the text, and an unescaped @ or / moves part of a password elsewhere."""
    try:
        options: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(dsn)
    except (psycopg.Error, UnicodeError):
        options = {}
    if (
        not options
        or "@" in options.get("host", "")[1:] + options.get("dbname", "")
        or re.search(r"[^\d,]", options.get("port", ""))
    ):
        raise SimsearchError(
            "--out is not a PostgreSQL connection string. Write postgresql://USER@HOST:PORT/DATABASE, and put the "
            "password in PGPASSWORD, or percent-encode it."
        )
    return options


def _load(psycopg: Any, connection: Any, state: State, table: str, force: bool) -> dict[str, Any]:
    sql, metric = psycopg.sql, state.model.space.metric
    width = next(live_vectors(state))[1].shape[1]
    if width > _MOST_STORED:
        raise SimsearchError(
            f"The vectors have {width:,} dimensions, and pgvector stores at most {_MOST_STORED:,}. "
            "Build with a learner and --set rank=N, or with fewer columns."
        )
    # Named in full, so that no namesake further along the search path is dropped.
    schema = connection.execute("SELECT coalesce(current_schema(), 'public')").fetchone()[0]
    name = sql.Identifier(schema, table).as_string(connection)
    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    if force:
        connection.execute(f"DROP TABLE IF EXISTS {name}")
    connection.execute(f"CREATE TABLE {name} (id text, label text, fields jsonb, embedding vector({width}) NOT NULL)")
    largest = 0.0
    with (
        connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT BINARY)") as copy,
        progress.step("Copying", state.live, quiet=state.live < 20_000) as advance,
    ):
        copy.set_types(["text", "text", "bytea", "bytea"])
        for positions, vectors in live_vectors(state):
            for block in blocks(len(positions), _ROWS):
                for row in _rows(state, positions[block], vectors[block]):
                    copy.write_row(row)
                largest = max(largest, np.abs(vectors[block]).max())
                advance(block.stop - block.start)
    halved = _MOST_INDEXED < width <= _MOST_INDEXED_HALF and largest <= np.finfo(np.float16).max
    kind, column = ("halfvec", f"(embedding::halfvec({width}))") if halved else ("vector", "embedding")
    indexed = halved or width <= _MOST_INDEXED
    with progress.step("Indexing", quiet=state.live < 20_000):
        connection.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
        if indexed:
            connection.execute(f"CREATE INDEX ON {name} USING hnsw ({column} {kind}_{metric}_ops)")
        else:
            warn(f"pgvector cannot index these {width:,} dimensions, so SQL will compare a query with every row.")
        connection.execute(f"ANALYZE {name}")
    distance = f"{column} {_OPERATORS[metric]} $1::{kind}"
    return {
        "items": state.live,
        "dimensions": width,
        "metric": metric,
        "index": f"hnsw on {kind}" if indexed else "none",
        "sql": f"SELECT id, label, fields, {distance} AS distance FROM {name} ORDER BY distance LIMIT 10",
    }


def _rows(state: State, positions: Array, vectors: Array) -> Iterator[tuple[str, str | None, bytes, bytes]]:
    """The fields and the vector come in the binary forms of jsonb and vector."""
    head = struct.pack(">HH", vectors.shape[1], 0)
    columns = state.ids(positions).tolist(), state.labels(positions), state.fields(positions), vectors.astype(">f4")
    for id, label, fields, vector in zip(*columns, strict=True):
        label = label if label is None or isinstance(label, str) else json.dumps(label, ensure_ascii=False)
        text = json.dumps(fields, ensure_ascii=False)
        if "\0" in (label or "") or ("\\u0000" in text and _JSON_NUL.search(text)):
            raise SimsearchError(f"The item {id!r} holds a NUL character, which PostgreSQL cannot store. Replace it.")
        yield id, label, b"\x01" + text.encode(), head + vector.tobytes()
