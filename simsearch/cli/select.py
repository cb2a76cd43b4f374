"""`simsearch select`."""

from typing import Annotated, Any

from typer import Option

import simsearch
from simsearch.cli.options import Csv, Folder, Json
from simsearch.cli.output import emit, print_result, say, show_table, stored_cell

_WIDEST_CELL = 40  # characters, in the table for people; --json and --csv cut nothing


def select(
    folder: Folder,
    where: Annotated[
        list[str] | None,
        Option(metavar="COND", help="Such as price<20, 'team in a,b', 'title contains x', or JSON. Repeats."),
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", min=0, help="The most items to list.")] = None,
    offset: Annotated[int, Option(metavar="N", min=0, help="How many items to skip first.")] = 0,
    count: Annotated[bool, Option("--count", help="Print only how many items there are.")] = False,
    as_json: Json = False,
    as_csv: Csv = False,
) -> None:
    """List the stored items, or those that pass a filter."""
    items = simsearch.Collection.open(folder)
    if count and as_json:
        emit({"count": items.count(where)})
        return
    if count:
        say(str(items.count(where)))
        return
    page = items.select(where, limit, offset)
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
