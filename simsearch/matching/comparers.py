"""The ways in which the pair scorer compares one column of two rows.

A comparer reads a table once. What it has read then answers for any pairs of that table's rows, with a closeness from
0 to 1, and with further details for a model that has labels to learn from. Both are NaN where either cell is empty.
Its `codes` are equal for the rows that it cannot tell apart.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.process import cpdist

from simsearch.encoders.views import EncodedColumns, View
from simsearch.index.nearest import paired
from simsearch.matching import cell_grams
from simsearch.numeric.arrays import Array, Features, blocks, factorize, is_sparse, objects
from simsearch.protocols import Similarity
from simsearch.tables import Table
from simsearch.tables.blanks import filled_cells

_MOST_EDITED = 200  # characters; the cost of an edit distance is the product of two lengths
_BLOCK_NUMBERS = 2**22


def texts_of(table: Table, column: str) -> list[str | None]:
    """Any column but a vector as strings, with None for an empty cell."""
    cells = table.column(column)
    if cells.dtype == object:
        return [" ".join(cell) if isinstance(cell, tuple) else cell for cell in cells.tolist()]
    if cells.dtype.kind == "M":
        texts = [text.removesuffix("T00:00:00") for text in np.datetime_as_string(cells, "s").tolist()]
    else:
        texts = [f"{number:.16g}" for number in cells.tolist()]
    return [None if empty else text for text, empty in zip(texts, np.isnan(cells).tolist(), strict=True)]


@dataclass(frozen=True, eq=False)
class TextComparer:
    """By spelling. Phones, postcodes and dates are read so too: one wrong digit is a slip, whatever its place."""

    name: str
    weight: float = 0.0
    """What agreement says: minus the log of the chance that two rows agree by accident."""
    common: Mapping[str, float] = field(default_factory=dict)
    """The smaller weights of cells that many rows have, such as "unknown"."""
    strictness: float = 1.0
    """The share of the weight that disagreement has. Two long descriptions of one thing may have little in common."""

    def read(self, table: Table, idf: Array) -> "Texts":
        distinct, codes = factorize(cell_grams.cleaned(texts_of(table, self.name)))
        return Texts(self, distinct, codes, idf, table.column(self.name))


@dataclass(frozen=True, eq=False)
class Texts:
    comparer: TextComparer
    distinct: Array
    """The cleaned cells."""
    codes: Array
    """For each row, its place in `distinct`."""
    idf: Array
    cells: Array

    @functools.cached_property
    def trigrams(self) -> Features:
        return cell_grams.weighted(cell_grams.trigrams(self.distinct), self.idf)

    @functools.cached_property
    def words(self) -> Features:
        return cell_grams.words(self.distinct)

    @functools.cached_property
    def lengths(self) -> Array:
        return cell_grams.row_lengths(self.trigrams)

    @functools.cached_property
    def _weights(self) -> Array:
        common = self.comparer.common
        return np.array([common.get(text, self.comparer.weight) for text in self.distinct], np.float32)

    @functools.cached_property
    def _numbers(self) -> Features:
        """Those that stand beside letters. A cell of digits alone is a phone or a date."""
        return cell_grams.numbers(objects("" if text.isdigit() else text for text in self.distinct))

    @functools.cached_property
    def _beginnings(self) -> Array:
        return objects(text[:_MOST_EDITED] for text in self.distinct)

    def closeness(self, first: Array, second: Array) -> Array:
        """The cosine of the cells' 3-grams, weighed by their rarity."""
        left = self.codes[first]
        right = self.codes[second]
        present = (self.lengths[left] > 0) & (self.lengths[right] > 0)
        closeness = np.where(present, np.float32(1), np.float32(np.nan))
        unequal = np.flatnonzero(present & (left != right))
        closeness[unequal] = cell_grams.cosines(self.trigrams, self.lengths, left[unequal], right[unequal])
        return closeness

    def may_equal(self, other: "Texts", first: Array, second: Array) -> Array:
        """A quick test that passes wherever the first row's cell is the second row's in another column."""
        lengths = self.lengths[self.codes[first]]
        return np.asarray((lengths > 0) & (lengths == other.lengths[other.codes[second]]))

    def closeness_to(self, other: "Texts", first: Array, second: Array) -> Array:
        """Of the first row's cell to the second row's in another column. It is 0 where either is empty."""
        left = self.codes[first]
        right = other.codes[second]
        products = cell_grams.row_sums(self.trigrams[left].multiply(other.trigrams[right]))
        return np.asarray(products / np.maximum(self.lengths[left] * other.lengths[right], 1e-9))

    def numbers_clash(self, first: Array, second: Array) -> Array:
        """Whether each cell has a number that the other lacks, as TX-350 and TX-355 do."""
        left = self._numbers[self.codes[first]]
        right = self._numbers[self.codes[second]]
        shared = np.diff(left.multiply(right).indptr)
        return np.asarray(shared < np.minimum(np.diff(left.indptr), np.diff(right.indptr)))

    def agreement_weights(self, first: Array, second: Array) -> Array:
        return np.asarray(np.maximum(self._weights[self.codes[first]], self._weights[self.codes[second]]))

    def details(self, first: Array, second: Array) -> list[Array]:
        left = self.codes[first]
        right = self.codes[second]
        details = [left == right]
        for scorer in (fuzz.ratio, fuzz.token_set_ratio):
            details.append(cpdist(self._beginnings[left], self._beginnings[right], scorer=scorer) / 100)
        if self.cells.dtype != object:  # a year or a salary looks like a code, and is a quantity too
            unit = np.timedelta64(1, "D") if self.cells.dtype.kind == "M" else 1
            details.append(np.log1p(np.abs(self.cells[first] - self.cells[second]) / unit))
        return details


@dataclass(frozen=True, eq=False)
class DistanceComparer:
    """By the distance between quantities or embeddings."""

    strictness = 1.0
    name: str
    columns: tuple[str, ...]
    """Number columns, or one column of vectors."""
    scales: Array
    """What a gap is divided by, so that rows 1 apart are no closer than most."""
    weight: float = 0.0
    encoded: EncodedColumns | None = None
    """What makes vectors of the cells, where a plugin does."""

    def read(self, table: Table, idf: Array) -> "Points":
        if self.encoded is not None:
            present = _all_filled(table, self.columns)
            return Points(self, np.where(present[:, None], self.encoded.encode(table), np.nan))
        if self.columns[0] in table.number_names:
            return Points(self, table.matrix(self.columns))
        return Points(self, table.column(self.columns[0]))


@dataclass(frozen=True, eq=False)
class Points:
    comparer: DistanceComparer
    points: Array

    @property
    def codes(self) -> Array:
        return factorize(point.tobytes() for point in self.points)[1]

    def distances(self, first: Array, second: Array) -> Array:
        """The root of the mean squared gap, over the numbers that both rows have."""
        distances = np.empty(len(first))
        for block in blocks(len(first), _BLOCK_NUMBERS // self.points.shape[1]):
            gaps = (self.points[first[block]] - self.points[second[block]]) / self.comparer.scales
            counts = np.count_nonzero(~np.isnan(gaps), axis=1)
            distances[block] = np.sqrt(np.nansum(gaps**2, axis=1) / np.where(counts, counts, np.nan))
        return distances

    def closeness(self, first: Array, second: Array) -> Array:
        return np.asarray(np.maximum(1 - self.distances(first, second), 0))

    def agreement_weights(self, first: Array, second: Array) -> Array:
        return np.full(len(first), self.comparer.weight)

    def details(self, first: Array, second: Array) -> list[Array]:
        distances = self.distances(first, second)
        details = [distances == 0, np.log1p(distances)]
        if self.points.shape[1] == 1:
            left = self.points[first, 0]
            right = self.points[second, 0]
            details.append(np.abs(left - right) / np.maximum(np.abs(left) + np.abs(right), 1e-30))
        return details


@dataclass(frozen=True, eq=False)
class PluginComparer:
    """By a similarity that the user named."""

    strictness = 1.0
    name: str
    columns: tuple[str, ...]
    similarity: Similarity
    view: View | None
    """What makes vectors for a similarity that takes them. Any other gets the cells as strings or as sets."""
    unrelated: float = 0.0
    """The usual score of two rows drawn at random, which is the closeness 0."""
    identical: float = 1.0
    """The usual score of a row with itself, which is the closeness 1."""
    weight: float = 0.0

    def inputs(self, table: Table) -> Features:
        if self.view is not None:
            return self.view.encode(table)
        rows = zip(*(texts_of(table, column) for column in self.columns), strict=True)
        texts = [" ".join(filter(None, cells)) for cells in rows]
        if self.similarity.accepts == "text":
            return objects(texts)
        return objects(frozenset(text.split()) for text in cell_grams.cleaned(texts))

    def read(self, table: Table, idf: Array) -> "Inputs":
        return Inputs(self, self.inputs(table), _all_filled(table, self.columns))


def _all_filled(table: Table, columns: tuple[str, ...]) -> Array:
    return np.asarray(filled_cells(table, columns).all(axis=1))


@dataclass(frozen=True, eq=False)
class Inputs:
    comparer: PluginComparer
    inputs: Features
    present: Array

    @property
    def codes(self) -> Array:
        inputs = self.inputs
        if is_sparse(inputs):
            rows = map(slice, inputs.indptr[:-1], inputs.indptr[1:])
            return factorize((inputs.indices[row].tobytes(), inputs.data[row].tobytes()) for row in rows)[1]
        if inputs.dtype == object:
            return factorize(inputs)[1]
        return factorize(row.tobytes() for row in inputs)[1]

    def scores(self, first: Array, second: Array) -> Array:
        scores = np.full(len(first), np.nan)
        both = np.flatnonzero(self.present[first] & self.present[second])
        if len(both):
            scores[both] = paired(self.comparer.similarity, self.inputs[first[both]], self.inputs[second[both]])
        return scores

    def closeness(self, first: Array, second: Array) -> Array:
        span = self.comparer.identical - self.comparer.unrelated
        return np.asarray(np.clip((self.scores(first, second) - self.comparer.unrelated) / span, 0, 1))

    def agreement_weights(self, first: Array, second: Array) -> Array:
        return np.full(len(first), self.comparer.weight)

    def details(self, first: Array, second: Array) -> list[Array]:
        return []


Comparer = TextComparer | DistanceComparer | PluginComparer
ReadColumn = Texts | Points | Inputs
