"""Commands that change what a collection holds."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import simsearch
from simsearch.cli.options import Folder, Json, Pairs, Queries
from simsearch.cli.output import emit, say


def add(
    folder: Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="Rows with the collection's columns.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Insert rows, or replace the items that have their ids."""
    collection = simsearch.Collection.open(folder)
    ids, replaced = collection._add(file, None, None)
    if as_json:
        emit({"added": len(ids) - replaced, "replaced": replaced, "items": len(collection), "ids": ids.tolist()})
    else:
        say(f"Added {len(ids) - replaced:,} and replaced {replaced:,}. The collection has {len(collection):,} items.")


def remove(
    folder: Folder, ids: Annotated[list[str], Argument(metavar="ID...", show_default=False)], as_json: Json = False
) -> None:
    """Remove items by id, all or none."""
    collection = simsearch.Collection.open(folder)
    collection.remove(ids)
    if as_json:
        emit({"removed": len(set(ids)), "items": len(collection)})
    else:
        say(f"Removed {len(set(ids)):,}. The collection has {len(collection):,} items.")


def feedback(folder: Folder, pairs: Pairs, queries: Queries = None, as_json: Json = False) -> None:
    """Store similar and different pairs for the next retrain."""
    count = simsearch.Collection.open(folder).feedback(pairs, queries=queries)
    if as_json:
        emit({"pairs": count})
    else:
        say(f"Stored {count:,} pairs. `simsearch retrain` learns from them.")
