"""`simsearch add`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import simsearch
from simsearch.cli.options import Folder, Json
from simsearch.cli.reading import reads
from simsearch.cli.stored import report_change


@reads("file")
def add(
    folder: Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="Rows with the collection's columns.", show_default=False)],
    id: Annotated[
        str | None, Option(metavar="COL", help="The column of ids. Naming it lets rows change numbered items.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Insert rows, or update the items that have their ids."""
    items = simsearch.Collection.open(folder)
    ids = items.add(file, ids=id)
    facts = {"added": ids.added, "replaced": ids.replaced, "ids": ids}
    report_change(items, f"Added {ids.added:,} and replaced {ids.replaced:,}.", facts, as_json)
