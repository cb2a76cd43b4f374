"""A matrix of numbers with no header."""

import csv
from pathlib import Path

import numpy as np

from simsearch.arrays import Array
from simsearch.tables.decoding import TextFile
from simsearch.tables.numerals import number_readings


def read_matrix(path: Path) -> Array:
    """From .npy or delimited text. A ValueError names the line at fault."""
    if path.suffix == ".npy":
        return np.asarray(np.load(path), np.float64)
    text = "".join(TextFile(path).lines())
    delimiter = next((mark for mark in ";\t" if mark in text), ",")
    lines = enumerate(csv.reader(text.splitlines(), delimiter=delimiter), 1)
    rows = {line: cells for line, cells in lines if "".join(cells).strip() and not cells[0].startswith("sep=")}
    used = sorted({place for cells in rows.values() for place, cell in enumerate(cells) if cell.strip()})

    def number(line: int, place: int) -> float:
        cell = "".join(rows[line][place : place + 1])
        readings = number_readings(cell)
        if not readings:
            raise ValueError(f"line {line}, column {place + 1} has {cell!r} where a number is due")
        return readings.get("," if delimiter == ";" else ".", next(iter(readings.values())))

    return np.array([[number(line, place) for place in used] for line in rows])
