"""`simsearch add`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simsearch
from simsearch.cli.options import Folder, Json
from simsearch.cli.reading import reads
from simsearch.cli.stored import report_change


@reads("file")
def add(
    folder: Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="Rows with the collection's columns.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Insert rows, or update the items that have their ids."""
    items = simsearch.Collection.open(folder)
    ids = items.add(file)
    facts = {"added": ids.added, "replaced": ids.replaced, "ids": ids}
    report_change(items, f"Added {ids.added:,} and replaced {ids.replaced:,}.", facts, as_json)
