"""`simsearch feedback`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simsearch
from simsearch.cli.options import Folder, Json, Queries
from simsearch.cli.output import emit, say
from simsearch.cli.reading import reads
from simsearch.cli.stored import after_storing

Pairs = Annotated[
    Path, Argument(metavar="PAIRS", help="A file of id_a, id_b and label (1 or 0) or grade.", show_default=False)
]


@reads("pairs")
def feedback(folder: Folder, pairs: Pairs, queries: Queries = None, as_json: Json = False) -> None:
    """Store similar and different pairs for the next retrain."""
    count = simsearch.Collection.open(folder).feedback(pairs, queries=queries)
    with after_storing():
        if as_json:
            emit({"pairs": count})
        else:
            say(f"Stored {count:,} pairs. `simsearch retrain` learns from them.")
