"""`simsearch remove`."""

from typing import Annotated

from typer import Argument, Option

import simsearch
from simsearch.cli.options import Folder, Json
from simsearch.cli.stored import report_change

Ids = Annotated[list[str] | None, Argument(metavar="ID", help="The items to remove.", show_default=False)]
Where = Annotated[
    list[str] | None,
    Option(metavar="COND", help="Remove only what passes; repeats. `select --where` shows what that is."),
]
Erase = Annotated[
    bool,
    Option("--erase", help="Leave no trace of any removed item: drop its feedback and the rollback, and train again."),
]


def remove(folder: Folder, ids: Ids = None, where: Where = None, erase: Erase = False, as_json: Json = False) -> None:
    """Remove items by id or by a filter, all or none."""
    items = simsearch.Collection.open(folder)
    count = items.remove(ids or None, where=where or None, erase=erase)
    sentence = f"Removed {count:,}, and erased every removed item." if erase else f"Removed {count:,}."
    report_change(items, sentence, {"removed": count}, as_json)
