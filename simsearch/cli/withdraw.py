"""`simsearch withdraw`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simsearch
from simsearch.cli.options import Folder, Json, Queries
from simsearch.cli.output import emit, say
from simsearch.cli.stored import after_storing

Pairs = Annotated[
    Path,
    Argument(metavar="PAIRS", help="A file of id_a and id_b, such as rows of `judgements --csv`.", show_default=False),
]


def withdraw(folder: Folder, pairs: Pairs, queries: Queries = None, as_json: Json = False) -> None:
    """Take back stored feedback, all or none."""
    count = simsearch.Collection.open(folder).withdraw(pairs, queries=queries)
    with after_storing():
        if as_json:
            emit({"withdrawn": count})
        else:
            say(f"Withdrew {count:,} pairs. The model forgets them at the next `simsearch retrain`.")
