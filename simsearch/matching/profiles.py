"""Rows made ready for comparing, and all that can be said of a pair of them without labels."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from simsearch.matching import cell_grams
from simsearch.matching.comparers import Comparer, DistanceComparer, ReadColumn, TextComparer, Texts
from simsearch.numeric.arrays import Array, Features
from simsearch.tables import Table

WHOLE_ROW = "(whole row)"
OTHER_CANDIDATES = "(other candidates)"
PRIOR = "(prior)"

# The rule without labels. A column speaks for a pair above this closeness, and against it below.
_NEUTRAL_CLOSENESS = 0.45
_LEAST_DISAGREEMENT_WEIGHT = 3.0  # two rows often agree on a sex or a country, but one thing's rows seldom differ
_PRIOR_DISCOUNT = 0.25  # the prior odds are 1 / items; better for full rows, since a thing may have several
_LEAST_SLOPE = 0.5  # columns are not independent, so their evidence is discounted
_LEAST_RANGE = 14.0  # but however few they are, full agreement and none lie about this far apart in log-odds
_IDENTICAL_LOG_ODDS = 4.0  # at least, for rows that differ in nothing,
_FILLED_SHARE_IF_IDENTICAL = 0.6  # if they have this share of the columns' weight
_NAMING_SHARE = 0.3  # of the columns' weight; in such a column another number is another model, and not a slip

_ROW_SHARE_OF_LIKENESS = 1 / 3  # the whole row sees a value that stands in another column
_MOST_ROWS_OF_A_RARE_WORD = 3
_OVERLAP_FEATURES = 5
_USUAL_WORDS = 20  # in a pair with more, each word says less


@dataclass(frozen=True, eq=False)
class Rarity:
    """How many of some rows held each word or 3-gram, for those that several did."""

    buckets: Array
    counts: Array
    rows: int

    @functools.cached_property
    def idf(self) -> Array:
        idf = np.full(cell_grams.BUCKETS, self._idf_of(np.ones(1)), np.float32)
        idf[self.buckets] = self._idf_of(self.counts)
        return idf

    @property
    def rare_idf(self) -> float:
        return float(self._idf_of(np.array(_MOST_ROWS_OF_A_RARE_WORD + 0.5)))

    def _idf_of(self, counts: Array) -> Array:
        return np.asarray(1 + np.log((1 + self.rows) / (1 + counts)))


@dataclass(frozen=True, eq=False)
class Profiler:
    """How a collection's rows are compared."""

    comparers: tuple[Comparer, ...]
    trigrams: Rarity
    words: Rarity
    items: int
    """How many the collection had."""
    swappable: tuple[tuple[int, int], ...] = ()
    """Places of two text comparers whose cells may stand the wrong way round, as first and last names do."""

    @functools.cached_property
    def terms(self) -> tuple[str, ...]:
        """The parts that a pair's log-odds are the sum of."""
        return (*dict.fromkeys(comparer.name for comparer in self.comparers), WHOLE_ROW, OTHER_CANDIDATES, PRIOR)

    @property
    def weights(self) -> Array:
        return np.array([comparer.weight for comparer in self.comparers])

    @property
    def mostly_text(self) -> bool:
        """Whether the likely duplicates of a row are those that share words with it."""
        by_text = sum(comparer.weight for comparer in self.comparers if isinstance(comparer, TextComparer))
        by_distance = sum(comparer.weight for comparer in self.comparers if isinstance(comparer, DistanceComparer))
        return by_text > by_distance


class Description(NamedTuple):
    """Pairs as a model sees them."""

    evidence: Array
    """The log-odds without labels, in shape (pairs, terms)."""
    features: Array
    """Of shape (pairs, features), with NaN where a cell is empty."""
    terms: Array
    """For each feature, the number of the term that it belongs to."""
    words: Features
    """Of shape (pairs, 2 · buckets): the words that both rows have, and then those that only one has."""
    filled: Array
    """The share of the columns' weight that both rows fill."""


@dataclass(frozen=True, eq=False)
class Profile:
    """A table as the comparers have read it. A pair is two of its row numbers."""

    profiler: Profiler
    table: Table

    @functools.cached_property
    def columns(self) -> list[ReadColumn]:
        return [comparer.read(self.table, self.profiler.trigrams.idf) for comparer in self.profiler.comparers]

    @functools.cached_property
    def texts(self) -> list[Texts]:
        return [column for column in self.columns if isinstance(column, Texts)]

    @functools.cached_property
    def trigrams(self) -> Features:
        """Each row's 3-grams from all its columns, weighed by rarity."""
        marks = self._joined([column.trigrams[column.codes] for column in self.texts])
        return cell_grams.weighted(marks, self.profiler.trigrams.idf)

    @functools.cached_property
    def words(self) -> Features:
        marks = self._joined([column.words[column.codes] for column in self.texts])
        return cell_grams.weighted(marks, self.profiler.words.idf)

    def _joined(self, matrices: list[Features]) -> Features:
        return sum(matrices, sparse.csr_array((len(self.table), cell_grams.BUCKETS), dtype=np.float32))

    @functools.cached_property
    def _trigram_lengths(self) -> Array:
        return cell_grams.row_lengths(self.trigrams)

    def closeness(self, first: Array, second: Array) -> Array:
        """Of shape (pairs, comparers)."""
        closeness = np.column_stack([column.closeness(first, second) for column in self.columns])
        for places in self.profiler.swappable:
            one, other = (cast(Texts, self.columns[place]) for place in places)
            swapped = np.flatnonzero(one.may_equal(other, first, second) | other.may_equal(one, first, second))
            left = first[swapped]
            right = second[swapped]
            crosswise = np.column_stack([one.closeness_to(other, left, right), one.closeness_to(other, right, left)])
            cells = np.ix_(swapped, np.array(places))
            better = crosswise.min(axis=1) > closeness[cells].max(axis=1, initial=_NEUTRAL_CLOSENESS)
            # The lower one goes first in either order of the rows, so that a pair has one probability.
            closeness[cells] = np.where(better[:, None], np.sort(crosswise, axis=1), closeness[cells])
        return closeness

    def likeness(self, first: Array, second: Array, closeness: Array | None = None) -> Array:
        """One number from 0 to 1 for each pair, by which a row's candidates are set against each other."""
        if closeness is None:
            closeness = self.closeness(first, second)
        weights = self.profiler.weights
        by_column = np.nan_to_num(closeness) @ weights / np.maximum(~np.isnan(closeness) @ weights, 1e-9)
        if not self.texts:
            return np.asarray(by_column)
        by_row = cell_grams.cosines(self.trigrams, self._trigram_lengths, first, second)
        return np.asarray(by_column + _ROW_SHARE_OF_LIKENESS * (by_row - by_column))

    def evidence(self, first: Array, second: Array, closeness: Array | None = None) -> Array:
        """The log-odds that two rows are one thing, in shape (pairs, terms), with no labels to go by.

        It is Fellegi and Sunter's sum over columns, with agreement as a matter of degree. An empty cell says nothing.
        """
        if closeness is None:
            closeness = self.closeness(first, second)
        terms = self.profiler.terms
        agreement = self._agreement(first, second, closeness)
        evidence = np.zeros((len(first), len(terms)), np.float32)
        counted = [place for place, comparer in enumerate(self.profiler.comparers) if comparer.weight]
        for place in counted:
            column = self.columns[place]
            against = column.comparer.strictness * max(column.comparer.weight, _LEAST_DISAGREEMENT_WEIGHT)
            weights = np.where(agreement[:, place] > 0, column.agreement_weights(first, second), against)
            evidence[:, terms.index(column.comparer.name)] += weights * agreement[:, place]
        total_weight = self.profiler.weights.sum()
        filled_weight = ~np.isnan(closeness) @ self.profiler.weights
        per_log_item = 1 - _PRIOR_DISCOUNT * filled_weight / max(total_weight, 1e-9)
        evidence[:, terms.index(PRIOR)] = -per_log_item * math.log(max(self.profiler.items, 2))
        least_weight = np.clip(total_weight, _LEAST_DISAGREEMENT_WEIGHT, _LEAST_RANGE)
        evidence *= np.maximum(_LEAST_SLOPE, _LEAST_RANGE / np.maximum(filled_weight, least_weight))[:, None]

        filled_enough = (closeness == 1) @ self.profiler.weights >= _FILLED_SHARE_IF_IDENTICAL * total_weight
        identical = np.flatnonzero(filled_enough & ~(closeness[:, counted] < 1).any(axis=1))
        shortfall = _IDENTICAL_LOG_ODDS - evidence[identical].sum(axis=1)
        evidence[identical, terms.index(WHOLE_ROW)] = np.maximum(shortfall, 0)
        return evidence

    def _agreement(self, first: Array, second: Array, closeness: Array) -> Array:
        """Of shape (pairs, comparers): 1 for equal cells, 0 for those that say nothing, and less for unlike ones."""
        agreement = np.nan_to_num((closeness - _NEUTRAL_CLOSENESS) / (1 - _NEUTRAL_CLOSENESS))
        for column, own in zip(self.columns, agreement.T, strict=True):
            if isinstance(column, Texts) and column.comparer.weight >= _NAMING_SHARE * self.profiler.weights.sum():
                alike = np.flatnonzero((own > 0) & (own < 1))
                own[alike[column.numbers_clash(first[alike], second[alike])]] = 0
        return np.asarray(agreement)

    def share_a_code(self, first: Array, second: Array) -> Array:
        """Whether two rows, in any columns, share a word that has a digit and that few items have."""
        shared = _with_digits(self.words[first].minimum(self.words[second]))
        return cell_grams.row_sums(shared, shared.data >= self.profiler.words.rare_idf) > 0

    def describe(self, first: Array, second: Array) -> Description:
        closeness = self.closeness(first, second)
        named: list[tuple[str, Array]] = []
        for column, own in zip(self.columns, closeness.T, strict=True):
            empty = np.isnan(own)
            details = [np.where(empty, np.nan, detail) for detail in column.details(first, second)]
            named += [(column.comparer.name, values) for values in (own, empty, *details)]

        left = self.words[first]
        right = self.words[second]
        shared = left.minimum(right)
        whole_row = [self.likeness(first, second, closeness)]
        whole_row += _overlap(left, right, shared)
        whole_row += _overlap(_with_digits(left), _with_digits(right), _with_digits(shared))
        whole_row += self._trigram_overlap(first, second)
        named += [(WHOLE_ROW, values) for values in whole_row]

        return Description(
            self.evidence(first, second, closeness),
            np.column_stack([values for _, values in named]).astype(np.float32),
            np.array([self.profiler.terms.index(name) for name, _ in named]),
            _word_marks(shared, left - right),
            ~np.isnan(closeness) @ self.profiler.weights / max(self.profiler.weights.sum(), 1e-9),
        )

    def _trigram_overlap(self, first: Array, second: Array) -> list[Array]:
        overlap = np.empty((_OVERLAP_FEATURES, len(first)), np.float32)
        for block in cell_grams.pair_blocks(self.trigrams, len(first)):
            left = self.trigrams[first[block]]
            right = self.trigrams[second[block]]
            overlap[:, block] = _overlap(left, right, left.minimum(right))
        return list(overlap)


def _with_digits(words: Features) -> Features:
    return sparse.csr_array((words.data * (words.indices % 2), words.indices, words.indptr), words.shape)


def _overlap(left: Features, right: Features, shared: Features) -> list[Array]:
    """The weight of what two rows share, of what either has alone, and the shared part's share."""
    both = cell_grams.row_sums(shared)
    smaller, larger = np.sort([cell_grams.row_sums(left), cell_grams.row_sums(right)], axis=0)
    masses = np.log1p(np.maximum([both, smaller - both, larger - both], 0))
    contained = both / np.maximum(smaller, 1e-9)
    lengths = cell_grams.row_lengths(left) * cell_grams.row_lengths(right)
    cosine = cell_grams.row_lengths(shared) ** 2 / np.maximum(lengths, 1e-9)
    return [*masses, contained, cosine]


def _word_marks(shared: Features, unshared: Features) -> Features:
    marks = sparse.hstack([shared, unshared], format="csr")
    counts = np.diff(marks.indptr)
    marks.data = np.repeat(np.sqrt(_USUAL_WORDS / np.maximum(counts, _USUAL_WORDS)), counts).astype(np.float32)
    return marks
