"""Arguments and options that several commands share, and how their values are read."""

import functools
import inspect
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import simsearch
from simsearch.errors import SimsearchError
from simsearch.registry.settings import parse_assignments

Folder = Annotated[Path, Argument(metavar="DIR", help="The collection's folder.")]
Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, JSON Lines, .npy, .xlsx or .txt, or a folder of pictures or of text files.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV, for a spreadsheet.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; repeats. `plugins NAME` lists them.")
]
Seed = Annotated[int, Option(metavar="N", min=0, help="The source of all randomness.")]
Force = Annotated[bool, Option("--force", help="Replace what is already at --out.")]
Columns = Annotated[str | None, Option(metavar="A,B", help="The columns to compare; by default, all.")]
Types = Annotated[
    list[str] | None,
    Option("--type", metavar="COL=TYPE", help="Read it as number, category, text, date, tokens, vector or picture."),
]
Compare = Annotated[
    list[str] | None, Option(metavar="COL=SIMILARITY", help="A further way to compare a column when matching.")
]
IdColumn = Annotated[str | None, Option("--id", metavar="COL", help="The id column; by default, one named id.")]
Queries = Annotated[Path | None, Option(metavar="FILE", help="A second table, whose rows id_a names.")]
Events = Annotated[
    Path | None,
    Option(metavar="FILE", help="What was bought, viewed or liked: an item's id and its basket in each row."),
]
By = Annotated[str | None, Option(metavar="COL", help="The events' column of baskets, users or sessions.")]
Cluster = Annotated[
    str | None, Option(metavar="local|ADDRESS", help="Work on a Dask cluster: a new local one, or your scheduler.")
]
Text = Annotated[str | None, Argument(metavar="[TEXT]", help="A text, or a picture's path.")]
Row = Annotated[str | None, Option(metavar="JSON", help="A row, such as '{\"width\": 3}', or a list of numbers.")]
File = Annotated[
    Path | None, Option("--file", metavar="FILE", help="A file with a query in each row, or a folder of them.")
]
_Command = Callable[..., None]


def column_options(ids: str | None, columns: str | None, types: list[str] | None) -> dict[str, Any]:
    """The keywords for --id, --columns and --type."""
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    return {"ids": ids, "columns": names, "types": parse_assignments(types, "--type") or None}


def given_queries(text: str | None, ids: list[str] | None, row: str | None, file: Path | None) -> Any:
    """The queries, or None if they are given by id."""
    from simsearch.tables.formats.image import is_picture
    from simsearch.tables.queries import is_file_name

    if sum(given is not None for given in (text, ids or None, row, file)) != 1:
        raise SimsearchError("Give exactly one of TEXT, --id, --row and --file.")
    if text is not None:
        if os.path.isfile(text) and is_file_name(text) and not is_picture(text):  # noqa: PTH113 (Path's may raise)
            raise SimsearchError(
                f"{text!r} could be a text or a file. To ask about the rows of the file, put --file before it; "
                "for the text, give it as a cell of --row."
            )
        return [text]
    if row is None:
        return file
    try:
        parsed = json.loads(row)
    except (ValueError, RecursionError) as error:
        raise SimsearchError(f"--row is not JSON ({error}). Write it like '{{\"width\": 3}}'.") from None
    if not isinstance(parsed, dict | list):
        raise SimsearchError("--row takes a JSON object of cells, or a list of numbers.")
    return [parsed]


def _reading_options(
    *,
    no_header: Annotated[bool, Option("--no-header", help="The first row is data, not column names.")] = False,
    skip: Annotated[int | None, Option(metavar="N", help="The lines above the table; by default, detected.")] = None,
    header_rows: Annotated[
        int | None, Option(metavar="N", help="The rows of the header, whose first names the columns.")
    ] = None,
    footer_rows: Annotated[int | None, Option(metavar="N", help="The last rows, which are totals or notes.")] = None,
    delimiter: Annotated[
        str | None, Option(metavar="D", help="One character, tab, space or none; by default, detected.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The worksheet to read. Of a folder: text or pictures.")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as windows-1252; by default, Unicode.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="A point or a comma, where 1.234 is in doubt.")] = None,
) -> None:
    """Its parameters are the options that say how to read a file."""


def reads(*files: str) -> Callable[[_Command], _Command]:
    """Adds the reading options to a command, which then gets each of those arguments as a `File`."""
    options = inspect.signature(_reading_options).parameters.values()

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def with_file(**arguments: Any) -> None:
            given = {option.name: arguments.pop(option.name) for option in options}
            header = False if given.pop("no_header") else None
            for name in files:
                if arguments[name] is not None:
                    arguments[name] = simsearch.File(arguments[name], header=header, **given)
            command(**arguments)

        signature = inspect.signature(command)
        with_file.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *options])  # type: ignore[attr-defined]
        with_file.__annotations__ = _reading_options.__annotations__ | command.__annotations__
        return with_file

    return decorate
