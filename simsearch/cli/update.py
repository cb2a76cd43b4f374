"""`simsearch update`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simsearch
from simsearch.cli.options import Folder, Json
from simsearch.cli.reading import reads
from simsearch.cli.stored import report_change

Changes = Annotated[Path, Argument(metavar="FILE", help="Rows of an id and the columns to change.", show_default=False)]


@reads("file")
def update(folder: Folder, file: Changes, as_json: Json = False) -> None:
    """Change only the columns given, in the items with those ids.

    An empty cell empties the stored one. An id that no item has is an error, and then nothing changes.
    """
    items = simsearch.Collection.open(folder)
    count = items.update(file)
    report_change(items, f"Updated {count:,}.", {"updated": count}, as_json)
