"""The ways to give queries on the command line."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simsearch.errors import SimsearchError

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".gz", ".xlsx", ".xls", ".ods", ".npy", ".txt")

Text = Annotated[str | None, Argument(metavar="[TEXT]", help="A text, or a picture's path.", show_default=False)]
Row = Annotated[str | None, Option(metavar="JSON", help="A row, such as '{\"width\": 3}', or a list of numbers.")]
File = Annotated[
    Path | None, Option("--file", metavar="FILE", help="A file with a query in each row, or a folder of them.")
]


def given_queries(text: str | None, ids: list[str] | None, row: str | None, file: Path | None) -> Any:
    """The queries, or None if they are given by id."""
    if sum(given is not None for given in (text, ids or None, row, file)) != 1:
        raise SimsearchError("Give exactly one of TEXT, --id, --row and --file.")
    if text is not None:
        if text.lower().endswith(_TABLE_SUFFIXES) and os.path.isfile(text):  # noqa: PTH113 (a long text is no error)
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
