"""Relevance judgements as TREC writes them: query, iteration, document and grade, with no header."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from simsearch.errors import SimsearchError
from simsearch.tables.formats.delimited import Delimited
from simsearch.tables.formats.header import NoHeaderError
from simsearch.tables.formats.lines import filled_lines
from simsearch.tables.formats.opening import read_file
from simsearch.tables.sheet import Sheet, line_locator
from simsearch.tables.values.cells import RawColumn

_JUDGEMENT = re.compile(r"\s*([^\s,;]+)[ \t]+(?:Q?0|[\d.]+)[ \t]+(\S+)[ \t]+(-?\d+(?:\.\d+)?)[ \t]*(?:\n|$)")


def read_pairs_file(source: str | os.PathLike[str]) -> Sheet:
    """Judgements in TREC's form, whatever the file is called, or else any table."""
    return read_file(source, known_names=("id_a", "id_b"), text_reader=_Pairs)


@dataclass(frozen=True)
class _Pairs(Delimited):
    def parse(self, text: str, path: Path) -> Sheet:
        if _JUDGEMENT.match(text):
            return _judgements(text, path)
        try:
            return super().parse(text, path)
        except NoHeaderError:
            raise SimsearchError(
                f"{path} seems to have no header. Add the first line id_a,id_b "
                "and, if there is a third column, label or grade."
            ) from None


def _judgements(text: str, path: Path) -> Sheet:
    lines = filled_lines(text)
    rows = []
    for number, line in lines.items():
        found = _JUDGEMENT.fullmatch(line)
        if found is None:
            raise SimsearchError(
                f"{path}, line {number} is not a judgement like the lines above it. "
                "Write it as: QUERY 0 DOCUMENT GRADE."
            )
        rows.append(found.groups())
    columns = dict(zip(("id_a", "id_b", "grade"), map(RawColumn, zip(*rows, strict=True)), strict=True))
    return Sheet(columns, len(rows), str(path), line_locator(lines))
