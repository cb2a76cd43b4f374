"""CSV and TSV files."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from simsearch.tables.formats.csv_rows import QuoteError, find_delimiter, split_lines
from simsearch.tables.formats.foreign import table_text
from simsearch.tables.formats.grid import read_grid
from simsearch.tables.formats.jsonlines import parse_objects
from simsearch.tables.sheet import Sheet

_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Delimited:
    """CSV and TSV, and any text file that no other reader claims. The delimiter is detected."""

    suffixes = (".csv", ".tsv")
    header: bool | None = True

    def read(self, path: Path) -> Sheet:
        return parse_delimited(table_text(path), path, self.header)

    def examples(self) -> dict[str, bytes]:
        return {"fruit.csv": b"name,grams\napple,180\npear,170\n"}


def parse_delimited(text: str, path: Path, header: bool | None) -> Sheet:
    if _JSON_OPENING.match(text):  # a pipe has no name to tell it by
        return parse_objects(text, path)
    first_line = next(split_lines(text), "")
    text = text.replace(f"\n\ufeff{first_line}", f"\n{first_line}")  # joined files keep their byte-order marks
    table = find_delimiter(text, path).without_backslashes()
    try:
        return read_grid(table.rows(), str(path), header, table.delimiter)
    except QuoteError:
        if table.delimiter != "\t":
            raise
    unquoted = replace(table, quoted=False)  # many TSV writers give quotes no meaning
    return read_grid(unquoted.rows(), str(path), header, table.delimiter)
