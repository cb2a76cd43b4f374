"""Typed columns in memory. Only NumPy is needed here, which keeps pyarrow off the query path."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, Features, not_none, objects
from simsearch.tables.values.cells import ColumnType
from simsearch.tables.values.floats import narrowed, stacked

_SHORT_TEXT = 20_000  # characters
HIDDEN = "\0"
"""What a costly encoder made of a column is held under names that end in this and the column's own name."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of cells: typed for comparing, and as the user gave them where that is something else."""

    numbers: Array
    """The number columns side by side, float32 or float64, with NaN where empty. An array needs no copy to be this."""
    number_names: tuple[str, ...]
    others: Mapping[str, Features] = field(default_factory=dict)
    """Category, text and picture as strings or None; tokens as tuples of strings; date as datetime64[ms] or NaT;
    vector as a matrix with a row of NaN where empty; sparse as a CSR array."""
    given: Mapping[str, Array] = field(default_factory=dict)
    """By column, the cells that their typed value would not give back (see given.py), and None for the rest."""

    def __len__(self) -> int:
        return len(self.numbers)

    @functools.cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.number_names)}

    def column(self, name: str) -> Array:
        """A column's typed cells. Vectors are float32 here, whatever their stored precision."""
        if name not in self.others:
            return self.numbers[:, self._indices[name]]
        cells: Array = self.others[name]
        return narrowed(cells) if cells.ndim == 2 else cells

    def matrix(self, names: tuple[str, ...]) -> Array:
        """Those number columns, of shape (rows, names)."""
        if names is self.number_names or names == self.number_names:
            return self.numbers
        return self.numbers[:, [self._indices[name] for name in names]]

    def given_column(self, name: str) -> Array:
        return self.given[name] if name in self.given else np.full(len(self), None)

    def marked(self, mark: str) -> Array:
        """A mask of the rows that have a mark: a hidden name in `given`, which stays with a row wherever it goes."""
        return not_none(self.given_column(mark))

    def with_mark(self, mark: str, mask: Array | bool) -> "Table":
        """These rows, of which just those in the mask have the mark."""
        given = {name: cells for name, cells in self.given.items() if name != mark}
        if np.any(mask):
            given[mark] = objects([None, "true"])[np.broadcast_to(mask, len(self)).astype(int)]
        return replace(self, given=given)

    def take(self, rows: Array | slice) -> "Table":
        others = {name: cells[rows] for name, cells in self.others.items()}
        given = {name: cells[rows] for name, cells in self.given.items()}
        return Table(self.numbers[rows], self.number_names, others, given)

    @staticmethod
    def concatenate(tables: Sequence["Table"]) -> "Table":
        """Stack tables. The result has the first one's columns, less encodings that another lacks."""
        first = tables[0]
        if len(tables) == 1:
            return first
        numbers = stacked([table.matrix(first.number_names) for table in tables])
        kept = [name for name in first.others if HIDDEN not in name or all(name in table.others for table in tables)]
        others = {name: stacked([table.others[name] for table in tables]) for name in kept}
        names = dict.fromkeys(name for table in tables for name in table.given)
        given = {name: np.concatenate([table.given_column(name) for table in tables]) for name in names}
        return Table(numbers, first.number_names, others, given)

    def updated(self, new: "Table", changed: Mapping[str, Array]) -> "Table":
        """These rows, with the cells that the masks in `changed` mark taken from the same rows of `new`.

        The stored encoding of a changed column is dropped.
        """
        count = len(self)
        both = stacked([self.numbers, new.matrix(self.number_names)])
        numbers = both[:count]
        stale = {name for name in self.others if HIDDEN in name and name.rpartition(HIDDEN)[2] in changed}
        others = {name: cells for name, cells in self.others.items() if name not in stale}
        given = dict(self.given)
        for name, mask in changed.items():
            rows = np.arange(count) + count * mask  # in these rows with the new ones under them
            if name in self._indices:
                numbers[:, self._indices[name]] = both[rows, self._indices[name]]
            elif name in others:
                others[name] = stacked([others[name], new.others[name]])[rows]
            if name in given or name in new.given:
                given[name] = np.where(mask, new.given_column(name), self.given_column(name))
        return Table(numbers, self.number_names, others, given)


@dataclass(frozen=True)
class Schema:
    """How a table was read, so that queries and later rows are read alike."""

    types: Mapping[str, ColumnType]
    """Every column of the first table but the id and the label, in file order."""
    features: tuple[str, ...]
    widths: Mapping[str, int] = field(default_factory=dict)
    """The length of each vector column."""
    id_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    spellings: Mapping[str, Any] = field(default_factory=dict)
    """What the first file determined and a later one may leave ambiguous, by column: day or month first, say."""
    time_column: str | None = None
    numeric_label: bool = False
    """Whether the labels are read as numbers."""
    added: tuple[str, ...] = ()
    """The columns that later rows brought. They have no type: a table holds their cells only as given."""
    verbatim: tuple[str, ...] = ()
    """The number columns in which 3.10 is not taken for a padded 3.1."""
    codes: tuple[str, ...] = ()
    """Those of them that are known to hold codes, such as versions or postcodes."""
    all_list_forms: bool = False
    """False in format 1, which knew only lists written as JSON. Its queries must be split as its items were."""
    with_strays: tuple[str, ...] = ()
    """The number and date columns in which the first table had cells that are neither. Later rows may have more."""
    has_given_ids: bool = False
    """Whether the first table's ids were passed separately. Formats 1 and 2 do not say."""

    def features_of(self, *kinds: str) -> list[str]:
        return [name for name in self.features if self.types[name] in kinds]

    @functools.cached_property
    def number_features(self) -> tuple[str, ...]:
        return tuple(self.features_of("number"))

    @functools.cached_property
    def positional(self) -> tuple[str, ...]:
        """The columns that an array can stand for: all but the group and the time."""
        return tuple(name for name in self.types if name not in (self.group_column, self.time_column))

    @functools.cached_property
    def matrix_columns(self) -> tuple[str, ...]:
        """The columns of a stored table's `numbers`. A group or time is separate, so an array needs no copy."""
        return tuple(name for name in self.positional if self.types[name] == "number")

    def merged(self, other: "Schema") -> "Schema | None":
        """This schema with the columns that were added to the other too, or None if they differ in more than that."""
        if other is self:
            return self
        if replace(other, added=self.added) != self:
            return None
        added = tuple(dict.fromkeys(self.added + other.added))
        return self if added == self.added else replace(self, added=added)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table with what is known of its rows."""

    table: Table
    schema: Schema
    ids: Array | None = None
    """Distinct strings, or None when the rows came without."""
    labels: Array | None = None
    """Objects: a str, int, float or bool, a tuple of them for a row with several labels, or None."""
    groups: Array | None = None
    place: Callable[[int], str] = "row {}".format
    """Names a row in a message, such as "train.csv, line 19"."""
    present: Mapping[str, Array] = field(default_factory=dict)
    """For later rows: each stored column that they have, with a mask of the rows that have it."""
    labelled: Array = field(default_factory=lambda: np.zeros(0, bool))
    """For later rows with labels: a mask of those that give theirs, though it may be empty."""


def with_short_texts(table: Table, schema: Schema) -> Table:
    """For work that needs only a taste of each text. Costly features stay those of the whole."""
    texts = {name: table.others[name] for name in schema.features_of("text")}
    short = {name: objects(text and text[:_SHORT_TEXT] for text in cells) for name, cells in texts.items()}
    return replace(table, others={**table.others, **short})
