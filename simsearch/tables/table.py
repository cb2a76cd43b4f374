"""Typed columns in memory. Only NumPy is needed here, which keeps pyarrow off the query path."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from simsearch.arrays import Array, blocks
from simsearch.serialization import storable

ColumnType = Literal["number", "category", "text", "date", "tokens", "vector"]


@storable("table")
@dataclass(frozen=True, eq=False)
class Table:
    """Rows of typed cells.

    The number columns stand side by side in `numbers`, float32 or float64, with NaN where a cell is empty, so an array
    becomes a table without a copy. `others` holds the rest: category and text as strings or None, tokens as tuples of
    strings, date as datetime64[ms] or NaT, vector as a float32 matrix with a row of NaN where empty.
    """

    numbers: Array
    number_names: tuple[str, ...]
    others: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.number_names)}

    def column(self, name: str) -> Array:
        return self.others[name] if name in self.others else self.numbers[:, self._places[name]]

    def matrix(self, names: tuple[str, ...]) -> Array:
        """Those number columns, of shape (rows, names)."""
        if names is self.number_names or names == self.number_names:
            return self.numbers
        return self.numbers[:, [self._places[name] for name in names]]

    def take(self, rows: Array | slice) -> "Table":
        return Table(self.numbers[rows], self.number_names, {name: cells[rows] for name, cells in self.others.items()})

    @staticmethod
    def concatenate(tables: Sequence["Table"]) -> "Table":
        """Put tables under one another, keeping the columns of the first."""
        first = tables[0]
        if len(tables) == 1:
            return first
        matrices = [table.matrix(first.number_names) for table in tables]
        if len({matrix.dtype for matrix in matrices}) > 1:
            matrices = [_widened(matrix) if matrix.dtype == np.float32 else matrix for matrix in matrices]
        numbers = np.concatenate(matrices)
        others = {name: np.concatenate([table.others[name] for table in tables]) for name in first.others}
        return Table(numbers, first.number_names, others)


def _widened(matrix: Array) -> Array:
    """float32 as float64, such that 0.1 stays 0.1 and does not become 0.10000000149."""
    wide = matrix.astype(np.float64)
    for rows in blocks(len(wide), 8192):
        with np.errstate(all="ignore"):
            scale = 10 ** np.maximum(6 - np.floor(np.log10(np.abs(wide[rows]))), 0)
            short = np.rint(wide[rows] * scale) / scale
        np.copyto(wide[rows], short, where=short.astype(np.float32) == matrix[rows])
    return wide


@storable("schema")
@dataclass(frozen=True)
class Schema:
    """How a table was read, so that queries and later rows are read alike."""

    types: Mapping[str, ColumnType]
    """Every stored column but the id, label and group, in file order."""
    features: tuple[str, ...]
    widths: Mapping[str, int] = field(default_factory=dict)
    """The length of each vector column."""
    id_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    spellings: Mapping[str, Any] = field(default_factory=dict)
    """What the first file settled and a later one may leave ambiguous, such as day or month first, by column."""

    @functools.cached_property
    def number_features(self) -> tuple[str, ...]:
        return tuple(name for name in self.features if self.types[name] == "number")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with what is known of its rows."""

    table: Table
    schema: Schema
    ids: Array | None = None
    """Distinct strings (dtype U), or None when the rows came without."""
    labels: Array | None = None
    """Objects: a str, int, float or bool, a tuple of them for a row with several labels, or None."""
    groups: Array | None = None
    place: Callable[[int], str] = lambda row: f"row {row}"
    """Names a row in a message, such as "train.csv, line 19"."""


@dataclass(frozen=True, eq=False)
class PairList:
    """Pairs of ids as the user gave them."""

    first: Array
    second: Array
    similar: Array
    """Booleans; all true when `labelled` is false."""
    labelled: bool
    place: Callable[[int], str]
