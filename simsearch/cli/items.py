"""Commands that list and change the items."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.cli import options
from simsearch.cli.output import emit, print_result, report, say, show_table, stored_cell
from simsearch.errors import SimsearchError

_WIDEST_CELL = 40  # characters, in the table for people; --json and --csv cut nothing

Changes = Annotated[Path, Argument(metavar="FILE", help="Rows of an id and the columns to change.")]
Ids = Annotated[list[str] | None, Argument(metavar="ID", help="The items to remove.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="COND", help="Remove only what passes; repeats. `select --where` shows what that is."),
]
Erase = Annotated[
    bool,
    Option("--erase", help="Leave no trace of any removed item: drop its feedback and the rollback, and train again."),
]


def select(
    folder: options.Folder,
    where: Annotated[
        list[str] | None,
        Option(metavar="COND", help="Such as price<20, 'team in a,b', 'title contains x', or JSON. Repeats."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", min=0, help="The most items to list.")] = None,
    offset: Annotated[int, Option(metavar="N", min=0, help="How many items to skip first.")] = 0,
    sort: Annotated[
        list[str] | None, Option(metavar="[-]COL", help="Order by a column; with a minus, the largest first. Repeats.")
    ] = None,
    count: Annotated[bool, Option("--count", help="Print only how many items there are.")] = False,
    count_by: Annotated[
        str | None, Option(metavar="COL", help="Print how many items have each value, the commonest first.")
    ] = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
) -> None:
    """List the stored items, or those that pass a filter; or count them."""
    if count_by is not None and (sort or count):
        raise SimsearchError("--count-by lists values, the commonest first. Leave out --sort and --count.")
    items = simsearch.Collection.open(folder)
    if count_by is not None:
        counts = items.count(where, by=count_by).page(offset, limit)
        if not print_result(counts, as_json=as_json, as_csv=as_csv):
            values = ["(empty)" if value is None else _brief(value) for value in counts]
            show_table([count_by, "count"], zip(values, counts.values(), strict=True))
        return
    if count and as_json:
        emit({"count": items.count(where)})
        return
    if count:
        say(str(items.count(where)))
        return
    page = items.select(where, limit, offset, sort=sort)
    if print_result(page, as_json=as_json, as_csv=as_csv):
        return
    if not page.total:
        say("No item matches.")
        return
    rows = page.rows()
    if rows:
        headers = _headers(rows)
        show_table(headers, ([_brief(row[name]) for name in headers] for row in rows), cut=True)
    say(f"\n{len(page):,} of {page.total:,} items.")


def _headers(rows: list[dict[str, Any]]) -> list[str]:
    """The id is shown once, under its column's own name."""
    names = list(rows[0])
    if any(all(row[name] == row["id"] for row in rows) for name in names if name != "id"):
        names.remove("id")
    return names


def _brief(value: object) -> object:
    if value is None or type(value) is int:
        return value
    text = stored_cell(value)
    if len(text) <= _WIDEST_CELL:
        return text
    return text[: _WIDEST_CELL - 1] + "…"


@options.reads("file")
def add(
    folder: options.Folder,
    file: Annotated[Path, Argument(metavar="FILE", help="Rows with the collection's columns.")],
    id: Annotated[
        str | None, Option(metavar="COL", help="The column of ids. Naming it lets rows change numbered items.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Insert rows, or update the items that have their ids."""
    items = simsearch.Collection.open(folder)
    ids = items.add(file, ids=id)
    facts = {"added": ids.added, "replaced": ids.replaced, "ids": ids}
    report(f"Added {ids.added:,} and replaced {ids.replaced:,}.", facts, as_json, items)


@options.reads("file")
def update(folder: options.Folder, file: Changes, as_json: options.Json = False) -> None:
    """Change only the columns given, in the items with those ids.

    An empty cell empties the stored one. An id that no item has is an error, and then nothing changes.
    """
    items = simsearch.Collection.open(folder)
    count = items.update(file)
    report(f"Updated {count:,}.", {"updated": count}, as_json, items)


@options.reads("source")
def sync(
    folder: options.Folder,
    source: Annotated[Path, Argument(metavar="SOURCE", help="The folder or the table that it was built from.")],
    force: Annotated[bool, Option("--force", help="Go on even if most of the items would be removed.")] = False,
    as_json: options.Json = False,
) -> None:
    """Make the collection hold just what a folder or a table holds, all or none."""
    counts = simsearch.Collection.open(folder).sync(source, force=force)
    sentence = "Added {added:,}, updated {updated:,}, removed {removed:,} and left {unchanged:,} unchanged."
    report(f"{sentence.format(**counts)} The collection has {counts['items']:,} items.", counts, as_json)


def remove(
    folder: options.Folder, ids: Ids = None, where: Where = None, erase: Erase = False, as_json: options.Json = False
) -> None:
    """Remove items by id or by a filter, all or none."""
    items = simsearch.Collection.open(folder)
    count = items.remove(ids or None, where=where or None, erase=erase)
    sentence = f"Removed {count:,}, and erased every removed item." if erase else f"Removed {count:,}."
    report(sentence, {"removed": count}, as_json, items)
