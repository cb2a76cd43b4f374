"""Rows made ready for comparing, and what is seen in a pair of them."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from simsearch.matching import cell_grams
from simsearch.matching.comparers import CLASH, EQUAL, UNLIKE, Comparer, Marks, ReadColumn, TextComparer, Texts
from simsearch.numeric.arrays import Array, Features
from simsearch.tables import Table

WHOLE_ROW = "(whole row)"
OTHER_CANDIDATES = "(other candidates)"
PRIOR = "(prior)"

_USUAL_WORDS = 20  # in a pair with more, each word says less


@dataclass(frozen=True, eq=False)
class Profiler:
    """How a collection's rows are compared."""

    comparers: tuple[Comparer, ...]
    weights: Array
    """Each comparer's share of what a row says."""
    novelties: Array
    """The share of what each says that no other column of the row repeats. Columns that repeat count once."""
    vocabulary: cell_grams.Vocabulary
    wordiness: float = 0.0
    """Near 1 where rows are titles or prose, which each source words in its own way. Near 0 for names and codes."""

    @functools.cached_property
    def terms(self) -> tuple[str, ...]:
        """The parts that a pair's log-odds are the sum of."""
        return (*dict.fromkeys(comparer.name for comparer in self.comparers), WHOLE_ROW, OTHER_CANDIDATES, PRIOR)

    @functools.cached_property
    def by_text(self) -> Array:
        return np.array([isinstance(comparer, TextComparer) for comparer in self.comparers])

    @property
    def mostly_text(self) -> bool:
        """Whether the likely duplicates of a row are those that share words, or a place, with it."""
        places = np.array([getattr(comparer, "place", False) for comparer in self.comparers])
        return bool(self.by_text.any() and self.weights[self.by_text | places].sum() > 0.5)


class Agreements(NamedTuple):
    """How the cells of some pairs agree. The first three have the shape (pairs, comparers)."""

    levels: Array
    closeness: Array
    """NaN where a cell is empty."""
    repeats: Array
    """How many of the profiled rows held the commoner of the two cells."""
    likeness: Array
    """Of the whole rows, from 0 to 1."""
    filled: Array
    """The share of the columns' weight that both rows fill."""


class Description(NamedTuple):
    """Pairs as a regression sees them."""

    agreements: Agreements
    features: Array
    """Of shape (pairs, features), with NaN where a cell is empty."""
    terms: Array
    """For each feature, the number of the term that it belongs to."""
    words: Features
    """Of shape (pairs, 2 · buckets): the words that both rows have, and then those that only one has."""


@dataclass(frozen=True, eq=False)
class Profile:
    """A table as the comparers have read it. A pair is two of its row numbers."""

    profiler: Profiler
    table: Table

    @functools.cached_property
    def columns(self) -> list[ReadColumn]:
        return [comparer.read(self.table, self.profiler.vocabulary) for comparer in self.profiler.comparers]

    @functools.cached_property
    def texts(self) -> list[Texts]:
        return [column for column in self.columns if isinstance(column, Texts)]

    @functools.cached_property
    def marks(self) -> Marks:
        """Each row's, from all its columns, weighed by rarity."""
        known = self.profiler.vocabulary
        rarities = (known.trigrams, known.words, known.words)
        return Marks(*(cell_grams.weighted(self.counts(kind), rarity.idf) for kind, rarity in enumerate(rarities)))

    def counts(self, kind: int) -> Features:
        """For one kind of `Marks`: how many of a row's columns have each."""
        total = sparse.csr_array((len(self.table), cell_grams.BUCKETS), dtype=np.float32)
        for column in self.texts:
            marks = column.marks[kind][column.codes]
            marks.data[:] = 1
            total += marks
        return total

    @functools.cached_property
    def _lengths(self) -> Array:
        return cell_grams.row_lengths(self.marks.trigrams)

    @functools.cached_property
    def originals(self) -> Array:
        """For each row, the first that has the same cells."""
        keys = np.zeros(len(self.table), np.int64)
        for column in self.columns:
            keys = np.unique(keys * len(keys) + column.codes, return_inverse=True)[1]
        return np.asarray(np.unique(keys, return_index=True)[1][keys])

    def cosines(self, first: Array, second: Array) -> Array:
        """Of the whole rows' 3-grams."""
        return cell_grams.cosines(self.marks.trigrams, self._lengths, first, second)

    def agreements(self, first: Array, second: Array) -> Agreements:
        shape = (len(first), len(self.columns))
        levels = np.empty(shape, np.int8)
        closeness = np.empty(shape, np.float32)
        repeats = np.empty(shape, np.float32)
        counts = self.profiler.vocabulary.cells.by_bucket
        for place, column in enumerate(self.columns):
            present = column.present[first] & column.present[second]
            levels[:, place] = np.where(present, EQUAL, UNLIKE)
            closeness[:, place] = np.where(present, 1, np.nan)
            repeats[:, place] = np.maximum(counts[column.buckets[first]], counts[column.buckets[second]])
            unequal = np.flatnonzero(present & (column.codes[first] != column.codes[second]))
            for block in cell_grams.pair_blocks(self.marks.trigrams, len(unequal)):
                some = unequal[block]
                levels[some, place], closeness[some, place] = column.agreement(first[some], second[some], self.marks)

        # The row's cosine holds an empty cell against a pair, and the columns' mean does not. The truth lies between.
        weights = self.profiler.weights
        filled = ~np.isnan(closeness) @ weights
        known = np.nan_to_num(closeness)
        by_row = np.where(self.profiler.by_text, self.cosines(first, second)[:, None], known) @ weights
        by_column = known @ weights / np.maximum(filled, 1e-9)
        return Agreements(levels, closeness, repeats, (by_row + by_column) / 2, filled)

    def share_a_code(self, first: Array, second: Array) -> Array:
        """Whether two rows, in any columns, share a word that has a digit and that few items have."""
        shared = _with_digits(self.marks.words[first].minimum(self.marks.words[second]))
        rare = self.profiler.vocabulary.words.by_bucket[shared.indices] <= cell_grams.FEW_ROWS
        return cell_grams.row_sums(shared, shared.data * rare) > 0

    def describe(self, first: Array, second: Array) -> Description:
        agreements = self.agreements(first, second)
        named: list[tuple[str, Array]] = []
        for column, levels, closeness in zip(self.columns, agreements.levels.T, agreements.closeness.T, strict=True):
            empty = np.isnan(closeness)
            details = [closeness, levels == EQUAL, levels != CLASH, *column.details(first, second)]
            named += [(column.comparer.name, np.where(empty, np.nan, detail)) for detail in details]
            named.append((column.comparer.name, ~empty))

        left = self.marks.words[first]
        right = self.marks.words[second]
        trigrams = self.marks.trigrams
        spans = cell_grams.pair_blocks(trigrams, len(first))
        whole_row = [agreements.likeness, *_overlap(left, right), *_overlap(_with_digits(left), _with_digits(right))]
        whole_row += list(np.hstack([_overlap(trigrams[first[span]], trigrams[second[span]]) for span in spans]))
        named += [(WHOLE_ROW, values) for values in whole_row]
        return Description(
            agreements,
            np.column_stack([values for _, values in named]).astype(np.float32),
            np.array([self.profiler.terms.index(name) for name, _ in named]),
            _word_marks(left.minimum(right), left - right),
        )


def _with_digits(words: Features) -> Features:
    return sparse.csr_array((words.data * (words.indices % 2), words.indices, words.indptr), words.shape)


def _overlap(left: Features, right: Features) -> list[Array]:
    """The weight of what two rows share, less that of what either has alone, and the shared part's share."""
    shared = left.minimum(right)
    both = cell_grams.row_sums(shared)
    smaller, larger = np.sort([cell_grams.row_sums(left), cell_grams.row_sums(right)], axis=0)
    alone = np.log1p(np.maximum([smaller - both, larger - both], 0))
    contained = both / np.maximum(smaller, 1e-9)
    lengths = cell_grams.row_lengths(left) * cell_grams.row_lengths(right)
    cosine = cell_grams.row_lengths(shared) ** 2 / np.maximum(lengths, 1e-9)
    return [np.log1p(both), *-alone, contained, cosine]


def _word_marks(shared: Features, unshared: Features) -> Features:
    marks = sparse.hstack([shared, unshared], format="csr")
    counts = np.diff(marks.indptr)
    marks.data = np.repeat(np.sqrt(_USUAL_WORDS / np.maximum(counts, _USUAL_WORDS)), counts).astype(np.float32)
    return marks
