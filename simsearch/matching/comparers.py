"""The ways in which the pair scorer compares one column of two rows.

A comparer reads a table once. What it has read then answers for any pairs of that table's rows: with a level of
agreement, with a closeness from 0 to 1, and with further details for a regression. A closeness is NaN where either cell
is empty. Its `buckets` hash each row's cell, and its `codes` are equal for the rows that it cannot tell apart.
"""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from simsearch.encoders.views import EncodedColumns, View
from simsearch.index.nearest import paired
from simsearch.matching import cell_grams
from simsearch.matching.cell_grams import Vocabulary
from simsearch.numeric.arrays import Array, Features, blocks, factorize, is_sparse, objects
from simsearch.protocols import Similarity
from simsearch.tables import Table
from simsearch.tables.blanks import filled_cells
from simsearch.tables.values.numerals import MISSING

LEVELS = 7
UNLIKE, FAINT, REWORDED, CLASH, CONTAINED, SLIP, EQUAL = range(LEVELS)
"""How two cells agree. They clash if they are alike, but each has a telling part that the other row lacks."""

_LEVEL_FROM = {UNLIKE: 0.0, FAINT: 0.25, REWORDED: 0.55, CONTAINED: 0.75, SLIP: 0.85}  # closeness
_PLACEHOLDERS = MISSING | {"unknown"}  # other words are found out by their frequency, if many rows have them
_CHARACTERS_A_SLIP = 12
_SHORTEST_WITH_A_SLIP = 4
_MOST_EDITED = 200  # characters; the cost of an edit distance is the product of two lengths
_NARROWEST_EMBEDDING = 32
_BLOCK_NUMBERS = 2**22


class Marks(NamedTuple):
    """What some cells, or some whole rows, are made of."""

    trigrams: Features
    words: Features
    telling: Features
    """The parts that are no slip for another: numbers, short words, and words that several rows have."""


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


def _levels_of(closeness: Array) -> Array:
    return np.array(list(_LEVEL_FROM))[np.digitize(np.nan_to_num(closeness), list(_LEVEL_FROM.values())) - 1]


@dataclass(frozen=True, eq=False)
class TextComparer:
    """By spelling. Phones, postcodes and dates are read so too: one wrong digit is a slip, whatever its place."""

    name: str

    def read(self, table: Table, vocabulary: Vocabulary) -> "Texts":
        texts = cell_grams.cleaned(texts_of(table, self.name))
        distinct, codes = factorize("" if text in _PLACEHOLDERS else text for text in texts)
        return Texts(self, distinct, codes, vocabulary, table.column(self.name))


@dataclass(frozen=True, eq=False)
class Texts:
    comparer: TextComparer
    distinct: Array
    """The cleaned cells."""
    codes: Array
    """For each row, its place in `distinct`."""
    vocabulary: Vocabulary
    cells: Array

    @functools.cached_property
    def marks(self) -> Marks:
        """Of the distinct cells. One of digits alone is a phone or a date, and may have a slip."""
        trigrams = cell_grams.weighted(cell_grams.trigrams(self.distinct), self.vocabulary.trigrams.idf)
        words = cell_grams.words(self.distinct)
        real_words = cell_grams.weighted(words, self.vocabulary.words.by_bucket >= cell_grams.FEW_ROWS)
        telling = cell_grams.short_parts(self.distinct) + real_words
        telling.data *= np.repeat([not text.isdigit() for text in self.distinct], np.diff(telling.indptr))
        telling.eliminate_zeros()
        return Marks(trigrams, words, telling)

    @functools.cached_property
    def lengths(self) -> Array:
        return cell_grams.row_lengths(self.marks.trigrams)

    @functools.cached_property
    def present(self) -> Array:
        return np.asarray(self.lengths > 0)[self.codes]

    @functools.cached_property
    def buckets(self) -> Array:
        return cell_grams.whole(self.comparer.name, map(str.encode, self.distinct))[self.codes]

    @functools.cached_property
    def _beginnings(self) -> Array:
        return objects(text[:_MOST_EDITED] for text in self.distinct)

    def agreement(self, first: Array, second: Array, rows: Marks) -> tuple[Array, Array]:
        """(levels, closeness) of filled cells that differ.

        Each is sought in the whole of the other row, since sources put one fact in different columns.
        """
        left = self.codes[first]
        right = self.codes[second]
        found = np.array([self._found(left, rows, second), self._found(right, rows, first)])
        closeness = np.sqrt(found.prod(axis=0))
        levels = np.full(len(left), UNLIKE)
        sizes = np.diff(self.marks.trigrams.indptr)
        near = np.flatnonzero((closeness >= _LEVEL_FROM[FAINT]) | (sizes[left] < _CHARACTERS_A_SLIP))
        levels[near] = self._levels(first[near], second[near], found[:, near], rows)
        return levels, np.where(levels == SLIP, closeness.clip(_LEVEL_FROM[SLIP]), closeness)

    def _found(self, cells: Array, rows: Marks, within: Array) -> Array:
        """The share of each cell's 3-grams that a row has."""
        shared = self.marks.trigrams[cells].multiply(rows.trigrams[within])
        return np.asarray(cell_grams.row_sums(shared) / self.lengths[cells] ** 2)

    def _levels(self, first: Array, second: Array, found: Array, rows: Marks) -> Array:
        left = self.codes[first]
        right = self.codes[second]

        def lacking(kind: int) -> Array:
            """Whether the one cell has a mark that the other row lacks, and whether the other has."""
            ends = [(self.marks[kind][left], rows[kind][second]), (self.marks[kind][right], rows[kind][first])]
            return np.array([np.diff(own.multiply(row).indptr) < np.diff(own.indptr) for own, row in ends])

        closeness = np.sqrt(found.prod(axis=0))
        clash = lacking(2).all(axis=0)
        sizes = np.diff(self.marks.trigrams.indptr)
        shorter = np.minimum(sizes[left], sizes[right]).clip(max=_MOST_EDITED)
        edits = cpdist(self._beginnings[left], self._beginnings[right], scorer=OSA.distance)
        mistyped = (edits <= 1 + shorter // _CHARACTERS_A_SLIP) & (shorter >= _SHORTEST_WITH_A_SLIP) & ~clash
        mistyped &= (shorter < _MOST_EDITED // 2) | (closeness >= _LEVEL_FROM[SLIP])

        levels = np.minimum(_levels_of(closeness), REWORDED)
        clash &= levels == REWORDED
        levels[(found.max(axis=0) >= _LEVEL_FROM[SLIP]) & (levels > UNLIKE)] = CONTAINED
        levels[mistyped | ~lacking(1).any(axis=0)] = SLIP
        levels[clash] = CLASH
        return np.asarray(levels)

    def details(self, first: Array, second: Array) -> list[Array]:
        left = self.codes[first]
        right = self.codes[second]
        details = [cell_grams.cosines(self.marks.trigrams, self.lengths, left, right)]
        details.append(cpdist(self._beginnings[left], self._beginnings[right], scorer=fuzz.ratio) / 100)
        if self.cells.dtype != object:  # a year or a salary looks like a code, and is a quantity too
            details.append(_nearness(self.cells[first].astype(float), self.cells[second].astype(float)))
        return details


def _nearness(left: Array, right: Array) -> Array:
    """Of two quantities, by their ratio."""
    return np.asarray(1 - np.abs(left - right) / np.maximum(np.abs(left) + np.abs(right), 1e-30))


@dataclass(frozen=True, eq=False)
class DistanceComparer:
    """By the distance between quantities, places or embeddings."""

    name: str
    columns: tuple[str, ...]
    """Number columns, or one column of vectors."""
    scales: Array = field(default_factory=lambda: np.ones(1))
    """What a gap is divided by, so that rows 1 apart are no closer than chance neighbours."""
    encoded: EncodedColumns | None = None
    """What makes vectors of the cells, where a plugin does."""
    place: bool = False
    """Whether the columns are a latitude and a longitude."""

    def read(self, table: Table, vocabulary: Vocabulary | None = None) -> "Points":
        if self.encoded is not None:
            present = _all_filled(table, self.columns)
            return Points(self, np.where(present[:, None], self.encoded.encode(table), np.nan))
        if self.columns[0] not in table.number_names:
            return Points(self, table.column(self.columns[0]))
        numbers = table.matrix(self.columns)
        return Points(self, _on_the_globe(numbers) if self.place else numbers)


def _on_the_globe(degrees: Array) -> Array:
    latitude, longitude = np.radians(degrees.astype(np.float64)).T
    ring = np.cos(latitude)
    points = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    return np.where(np.isnan(longitude)[:, None], np.nan, points)


@dataclass(frozen=True, eq=False)
class Points:
    comparer: DistanceComparer
    points: Array

    @functools.cached_property
    def codes(self) -> Array:
        return factorize(point.tobytes() for point in self.points)[1]

    @functools.cached_property
    def present(self) -> Array:
        return np.asarray(~np.isnan(self.points).all(axis=1))

    @functools.cached_property
    def buckets(self) -> Array:
        return cell_grams.whole(self.comparer.name, (point.tobytes() for point in self.points))

    @property
    def is_embedding(self) -> bool:
        return bool(self.points.shape[1] >= _NARROWEST_EMBEDDING and len(self.comparer.columns) == 1)

    def distances(self, first: Array, second: Array) -> Array:
        """The root of the mean squared gap, over the numbers that both rows have."""
        distances = np.empty(len(first))
        for block in blocks(len(first), _BLOCK_NUMBERS // self.points.shape[1]):
            gaps = (self.points[first[block]] - self.points[second[block]]) / self.comparer.scales
            counts = np.count_nonzero(~np.isnan(gaps), axis=1)
            distances[block] = np.sqrt(np.nansum(gaps**2, axis=1) / np.where(counts, counts, np.nan))
        return distances

    def agreement(self, first: Array, second: Array, rows: Marks) -> tuple[Array, Array]:
        power = 2 if self.is_embedding else 1  # as its cosine falls
        closeness = np.maximum(1 - self.distances(first, second) ** power, 0)
        return _levels_of(closeness), closeness

    def details(self, first: Array, second: Array) -> list[Array]:
        details = [-np.log1p(self.distances(first, second))]
        if self.points.shape[1] == 1:
            details.append(_nearness(self.points[first, 0], self.points[second, 0]))
        return details


@dataclass(frozen=True, eq=False)
class PluginComparer:
    """By a similarity that the user named."""

    name: str
    columns: tuple[str, ...]
    similarity: Similarity
    view: View | None
    """What makes vectors for a similarity that takes them. Any other gets the cells as strings or as sets."""
    unrelated: float = 0.0
    """The usual score of two rows drawn at random, which is the closeness 0."""
    identical: float = 1.0
    """The usual score of a row with itself, which is the closeness 1."""

    def inputs(self, table: Table) -> Features:
        if self.view is not None:
            return self.view.encode(table)
        rows = zip(*(texts_of(table, column) for column in self.columns), strict=True)
        texts = [" ".join(filter(None, cells)) for cells in rows]
        if self.similarity.accepts == "text":
            return objects(texts)
        return objects(frozenset(text.split()) for text in cell_grams.cleaned(texts))

    def read(self, table: Table, vocabulary: Vocabulary | None = None) -> "Inputs":
        return Inputs(self, self.inputs(table), _all_filled(table, self.columns))


def _all_filled(table: Table, columns: tuple[str, ...]) -> Array:
    return np.asarray(filled_cells(table, columns).all(axis=1))


@dataclass(frozen=True, eq=False)
class Inputs:
    comparer: PluginComparer
    inputs: Features
    present: Array

    def _as_bytes(self) -> list[bytes]:
        inputs = self.inputs
        if is_sparse(inputs):
            rows = map(slice, inputs.indptr[:-1], inputs.indptr[1:])
            return [inputs.indices[row].astype(np.int64).tobytes() + inputs.data[row].tobytes() for row in rows]
        if inputs.dtype == object:
            return [ascii(cell if isinstance(cell, str) else sorted(cell)).encode() for cell in inputs]
        return [row.tobytes() for row in inputs]

    @functools.cached_property
    def codes(self) -> Array:
        return factorize(self._as_bytes())[1]

    @functools.cached_property
    def buckets(self) -> Array:
        return cell_grams.whole(f"{self.comparer.name}=", self._as_bytes())

    def scores(self, first: Array, second: Array) -> Array:
        scores = np.full(len(first), np.nan)
        both = np.flatnonzero(self.present[first] & self.present[second])
        if len(both):
            scores[both] = paired(self.comparer.similarity, self.inputs[first[both]], self.inputs[second[both]])
        return scores

    def agreement(self, first: Array, second: Array, rows: Marks) -> tuple[Array, Array]:
        span = self.comparer.identical - self.comparer.unrelated
        closeness = np.clip((self.scores(first, second) - self.comparer.unrelated) / span, 0, 1)
        return _levels_of(closeness), closeness

    def details(self, first: Array, second: Array) -> list[Array]:
        return []


Comparer = TextComparer | DistanceComparer | PluginComparer
ReadColumn = Texts | Points | Inputs
