"""A matrix of numbers with no header, such as the costs of the earth mover's distance."""

from pathlib import Path

import numpy as np

from simsearch.numeric.arrays import Array
from simsearch.protocols import read_text
from simsearch.tables.formats.csv_rows import find_delimiter
from simsearch.tables.values.numerals import number_parses


def read_matrix(path: Path) -> Array:
    """From .npy or delimited text. A ValueError names the line at fault."""
    if path.suffix == ".npy":
        return np.asarray(np.load(path), np.float64)
    table = find_delimiter(read_text(path), path)
    mark = "," if table.delimiter == ";" else "."
    rows = {line: dict(enumerate(cells)) for line, cells in table.rows() if any(cells)}
    used = sorted({index for cells in rows.values() for index, cell in cells.items() if cell})

    def number(line: int, index: int) -> float:
        cell = rows[line].get(index, "")
        parses = number_parses(cell)
        if not parses:
            raise ValueError(f"line {line}, column {index + 1} has {cell!r} where a number is expected")
        return parses.get(mark, next(iter(parses.values())))

    return np.array([[number(line, index) for index in used] for line in rows])
