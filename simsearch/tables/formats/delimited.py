"""CSV and TSV files."""

import csv
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from simsearch.tables.formats.csv_rows import DelimitedText, QuoteError, find_delimiter, split_lines
from simsearch.tables.formats.foreign import table_text
from simsearch.tables.formats.grid import read_grid
from simsearch.tables.formats.header import Layout
from simsearch.tables.formats.jsonlines import parse_objects
from simsearch.tables.formats.lines import without_first_lines
from simsearch.tables.formats.printed import FIRST_NAMES, holds_only_items, is_printed
from simsearch.tables.sheet import Sheet

_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Delimited(Layout):
    """CSV and TSV, and any text file that no other reader claims. The delimiter is detected."""

    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".tsv")
    delimiter: str | None = None
    encoding: str | None = None

    def read(self, path: Path) -> Sheet:
        return self.parse(table_text(path, self.encoding, is_delimited=self.delimiter is not None), path)

    def examples(self) -> dict[str, bytes]:
        return {"fruit.csv": b"name,grams\napple,180\npear,170\n"}

    def parse(self, text: str, path: Path) -> Sheet:
        text = without_first_lines(text, self.skip)
        if _JSON_OPENING.match(text) and self.delimiter is None:  # a pipe has no name to tell it by
            return parse_objects(text, path)
        table, layout = self._split(text, path)
        table = table.without_backslashes()
        try:
            return read_grid(table.rows(), str(path), layout, table.delimiter)
        except QuoteError:
            if table.delimiter != "\t":
                raise
        unquoted = replace(table, quoting=csv.QUOTE_NONE)  # many TSV writers give quotes no meaning
        return read_grid(unquoted.rows(), str(path), layout, table.delimiter)

    def _split(self, text: str, path: Path) -> tuple[DelimitedText, Layout]:
        first_line = next(split_lines(text), "")
        text = text.replace(f"\n\ufeff{first_line}", f"\n{first_line}")  # joined files keep their byte-order marks
        if self.delimiter is not None or not is_printed(text):
            return find_delimiter(text, path, self.delimiter), self
        layout = replace(self, skip=0, known_names=FIRST_NAMES)
        if holds_only_items(text):
            layout = replace(layout, header_rows=self.header_rows or 1, footer_rows=self.footer_rows or 0)
        return DelimitedText(text, path, ","), layout
