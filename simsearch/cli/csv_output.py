"""A result as CSV whose cells are inert in a spreadsheet."""

import csv
import json
import sys

from simsearch.collection.results import Result, columns_of
from simsearch.tables.respelling import inert


def print_csv(result: Result, **options: bool) -> None:
    rows = result.rows(**options)
    headers = columns_of(result, rows)
    # The writer quotes a cell for the characters of its own line end only, so it is told of both.
    writer = csv.writer(sys.stdout, lineterminator="\r\n")
    if headers:
        writer.writerow(map(_csv_cell, headers))
    writer.writerows([_csv_cell(row.get(name)) for name in headers] for row in rows)


def _csv_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return inert(value) if isinstance(value, str) else value
