"""The CSV that --csv prints: how it is written, and how it is known again, so that nothing in it is guessed at."""

import re
from collections.abc import Iterable, Iterator, Sequence

from simsearch.tables.formats.footer import could_be_footer
from simsearch.tables.respelling import inert

_HEADER = re.compile(r"(?:id|id_a|query)(?:,.*[^,;|\t\n])?\r\n")
_NEEDS_QUOTES = re.compile(r'[",\r\n]|^\s|[\s;|]\Z')


def printed_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Lines that are inert in a spreadsheet, and that read back as just these cells."""
    yield _line(header, is_doubtful=False)
    for cells in rows:
        yield _line(cells, is_doubtful=could_be_footer(cells) or cells[0] in header)


def is_printed(text: str) -> bool:
    """Whether it begins as --csv does. Any file that does has commas, and its header on the first line."""
    return _HEADER.match(text) is not None


def holds_only_items(text: str) -> bool:
    """For a printed text. Quotes around a first cell say that a row such as "Total" is an item."""
    return '\r\n"' in text


def _line(cells: Sequence[str], is_doubtful: bool) -> str:
    written = []
    for place, cell in enumerate(map(inert, cells)):
        is_quoted = _NEEDS_QUOTES.search(cell) or (is_doubtful and place == 0)
        written.append(quoted(cell) if is_quoted else cell)
    return (",".join(written) or '""') + "\r\n"


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
