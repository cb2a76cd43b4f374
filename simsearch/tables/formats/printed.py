"""Writes and recognises the CSV that --csv prints, which is read back without any detection."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from simsearch.tables.formats.csv_rows import quoted
from simsearch.tables.formats.footer import could_be_footer
from simsearch.tables.formats.header import TYPED_ROWS, extra_header_rows
from simsearch.tables.values.respelling import escape_formula

FIRST_NAMES = ("id", "id_a", "query")
_HEADER = re.compile(rf"(?:{'|'.join(FIRST_NAMES)})(?:,.*[^,;|\t\n])?\r\n")
_NEEDS_QUOTES = re.compile(r'[",\r\n]|^\s|[\s;|]\Z')


def printed_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Lines that are safe from formula injection, and that read back as just these cells."""
    yield _line(header, is_suspect=False)
    rows = iter(rows)
    first = list(itertools.islice(rows, TYPED_ROWS))
    like_header = extra_header_rows(header, first)
    for number, cells in enumerate(itertools.chain(first, rows)):
        yield _line(cells, is_suspect=number < like_header or could_be_footer(cells) or cells[0] in header)


def is_printed(text: str) -> bool:
    """Whether it begins as --csv does. Any file that does has commas, and its header on the first line."""
    return _HEADER.match(text) is not None


def holds_only_items(text: str) -> bool:
    """For a printed text. Quotes around a first cell say that no row, though it be "Total", is anything but an item."""
    return '\r\n"' in text


def _line(cells: Sequence[str], is_suspect: bool) -> str:
    written = []
    for index, cell in enumerate(map(escape_formula, cells)):
        is_quoted = _NEEDS_QUOTES.search(cell) or (is_suspect and index == 0)
        written.append(quoted(cell) if is_quoted else cell)
    return (",".join(written) or '""') + "\r\n"
