"""`Collection.export`."""

import os
from pathlib import Path
from typing import Any

from simsearch.errors import SimsearchError, option, unknown
from simsearch.search.session import Session
from simsearch.tables.arguments import PathLike


def export(
    session: Session, format: str, out: PathLike, *, table: str | None = None, force: bool = False
) -> dict[str, Any]:
    """Write the model's "matrix", the items' "vectors", or a "faiss" index of them. Returns what was written.

    For "pgvector", `out` is a connection string, and `table` is items by default. Only `force` replaces a file or
    a table.
    """
    from simsearch.export.matrix import write_matrix
    from simsearch.export.postgres import is_dsn, write_pgvector
    from simsearch.export.vectors import write_faiss, write_vectors

    file_writers = {"matrix": write_matrix, "vectors": write_vectors, "faiss": write_faiss}
    target = os.fspath(out)
    if format == "pgvector":
        name = "items" if table is None else table
        return {"format": format} | write_pgvector(session.state, target, name, force)
    if format not in file_writers:
        raise unknown("export format", format, [*file_writers, "pgvector"])
    if table is not None or is_dsn(target):
        raise SimsearchError(
            f"A connection string and a table go with {option('--format', 'pgvector')}; {format} writes a file."
        )
    if session.store.path is not None and Path(out).resolve().is_relative_to(session.store.path.resolve()):
        raise SimsearchError(f"{out} is inside the collection's folder. Export to another place.")
    write = file_writers[format]
    return {"format": format, "out": target} | write(session.state, Path(out), force)
