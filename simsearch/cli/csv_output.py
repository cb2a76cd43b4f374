"""A result as CSV whose cells are inert in a spreadsheet."""

import io
import sys

from simsearch.cli.output import inert
from simsearch.collection.results import Result, columns_of
from simsearch.tables.formats.printed import printed_lines
from simsearch.tables.respelling import printed


def print_csv(result: Result, **options: bool) -> None:
    """A file or a pipe gets the exact cells, in UTF-8 with CRLF. A terminal gets its control characters spelled out."""
    rows = result.rows(**options)
    headers = columns_of(result, rows)
    if not headers:
        return
    text = _for_terminal if sys.stdout.isatty() else printed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    # A row leaves out fields.id where that is just its id.
    cells = ([text(row.get(name, row.get(name.removeprefix("fields.")))) for name in headers] for row in rows)
    sys.stdout.writelines(printed_lines(list(map(text, headers)), cells))


def _for_terminal(value: object) -> str:
    return inert(printed(value))
