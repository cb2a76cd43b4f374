"""Relevance judgements as TREC writes them: query, iteration, document and grade, with no header."""

import re
from pathlib import Path

from simsearch.errors import SimsearchError
from simsearch.tables.cells import Cells
from simsearch.tables.formats.delimited import Delimited, parse_delimited
from simsearch.tables.formats.foreign import table_text
from simsearch.tables.formats.header import NoHeaderError
from simsearch.tables.formats.lines import Lines
from simsearch.tables.formats.opening import choose_reader, read_with, regular_file
from simsearch.tables.sheet import Sheet

_JUDGEMENT = re.compile(r"\s*([^\s,;]+)[ \t]+(?:Q?0|[\d.]+)[ \t]+(\S+)[ \t]+(-?\d+(?:\.\d+)?)[ \t]*(?:\n|$)")


def read_pairs_file(path: Path) -> Sheet:
    """Judgements in TREC's form, whatever the file is called, or else any table."""
    with regular_file(path) as file:
        reader = choose_reader(file)
        if reader not in (Delimited, Lines):
            return read_with(reader(), file, path)
        text = table_text(file)
        if _JUDGEMENT.match(text):
            return _judgements(text, path)
        try:
            return parse_delimited(text, path, header=True)
        except NoHeaderError:
            raise SimsearchError(
                f"{path} seems to have no header. Add the first line id_a,id_b "
                "and, if there is a third column, label or grade."
            ) from None


def _judgements(text: str, path: Path) -> Sheet:
    lines = []
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        found = _JUDGEMENT.fullmatch(line)
        if found is None:
            raise SimsearchError(
                f"{path}, line {number} is not a judgement like the lines above it. "
                "Write it as: QUERY 0 DOCUMENT GRADE."
            )
        lines.append(number)
        rows.append(found.groups())
    columns = dict(zip(("id_a", "id_b", "grade"), map(Cells, zip(*rows, strict=True)), strict=True))
    return Sheet(columns, len(rows), str(path), lambda row: f"line {lines[row]}")
