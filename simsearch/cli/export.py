"""`simsearch export`."""

from typing import Annotated

from typer import Option

import simsearch
from simsearch.cli.options import Folder, Json
from simsearch.cli.output import emit, show_facts
from simsearch.cli.stored import after_storing


def export(
    folder: Folder,
    format: Annotated[str, Option(metavar="NAME", help="matrix, vectors, faiss or pgvector.", show_default=False)],
    out: Annotated[
        str, Option(metavar="TARGET", help="The file to write, or postgresql://USER@HOST/DATABASE.", show_default=False)
    ],
    table: Annotated[str | None, Option(metavar="NAME", help="pgvector's table; by default, items.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the file, or the table's rows.")] = False,
    as_json: Json = False,
) -> None:
    """Write out the matrix, the vectors, an index or an SQL table."""
    facts = simsearch.Collection.open(folder).export(format, out, table=table, force=force)
    with after_storing():
        if as_json:
            emit(facts)
        else:
            show_facts(facts)
