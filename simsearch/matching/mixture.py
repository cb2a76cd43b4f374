"""The evidence that two rows are one thing, with no labels: Fellegi and Sunter's model, fitted to the table by EM.

Besides matches and strangers, a table has relatives: one household, one author's books, one shirt in three sizes. They
agree on many columns, and with only two classes they would pass for matches. So there are more classes: one of
relatives at large, and one for each weighty column, of pairs that differ in just that. In every class, a column either
copies the other row's cell, with some level of agreement, or is drawn afresh and may agree by chance.
"""

from dataclasses import dataclass, replace

import numpy as np

from simsearch.matching.comparers import CLASH, CONTAINED, EQUAL, LEVELS, SLIP, UNLIKE
from simsearch.matching.correction import probability_of
from simsearch.matching.profiles import PRIOR, WHOLE_ROW, Agreements, Profile, Profiler
from simsearch.matching.profiling import random_pairs
from simsearch.numeric.arrays import Array

# Before any data, the share of each level: unlike, faint, reworded, clash, contained, slip, equal.
_IN_MATCHES = np.array([0.04, 0.04, 0.05, 0.03, 0.15, 0.12, 0.57])
_IN_RELATIVES = np.array([0.45, 0.08, 0.06, 0.06, 0.03, 0.01, 0.31])
_WHERE_THEY_DIFFER = np.array([0.6, 0.2, 0.1, 0.1, 0, 0, 0])
_MATCH, _RELATIVES = 0, 1
_FIRST_PAIRS_A_ROW = 0.1  # of each class
_PRIOR_PAIRS = 100  # the say of the shares above, in matches
_PRIOR_RELATIVES = 10
_ROUNDS = 3  # with more, a list with no duplicates would make matches of its closest relatives
_MOST_CLASSES_BY_COLUMN = 8
_WEIGHTY = 0.5  # of the weightiest column
_NEARLY_ALL = 0.7  # of a row's weight

# The likeness of the whole rows anchors the classes: nothing else says which of them holds the matches.
_NEUTRAL_LIKENESS = 0.55
_LOG_ODDS_A_LIKENESS = 20.0
_MOST_FROM_LIKENESS = 2.0
_LIKENESS_OF_A_CLASH = 0.2
_IDENTICAL_LOG_ODDS = 8.0  # at least, for rows that differ in nothing and are mostly filled
_TEMPERED_FROM = 2.0  # log-odds
_RARE_REPEATS = 10  # so many rows with one cell may well be one thing's


@dataclass(frozen=True, eq=False)
class Mixture:
    chances: Array
    """Of each level between strangers, in shape (comparers, levels). For equal cells, that of a rare one."""
    filled: Array
    """How many of the profiled rows fill each column."""
    shares: Array
    """Of each level within each class, in shape (classes, comparers, levels)."""
    rates: Array
    """Each class's share of all pairs."""

    def terms(self, pairs: Agreements, profiler: Profiler) -> Array:
        """The log-odds of a match, in shape (pairs, profiler.terms)."""
        by_column = np.log(self._ratios(pairs)[1]) * profiler.novelties.astype(np.float32)
        by_class = by_column.sum(axis=2) + np.log(self.rates[:, None])
        rest = np.logaddexp(np.logaddexp.reduce(by_class[1:]), 0)
        anchor = _anchor(pairs, profiler)
        log_odds = by_class[_MATCH] + anchor - rest
        # A column is judged against what else the pair would be.
        by_column = by_column[_MATCH] - np.einsum("kp,kpc->pc", np.exp(by_class[1:] - rest), by_column[1:])
        identical = (pairs.filled > 0.5) & ((pairs.levels == EQUAL) | np.isnan(pairs.closeness)).all(axis=1)
        shortfall = np.where(identical, np.maximum(_IDENTICAL_LOG_ODDS - log_odds, 0), 0)

        names = np.array(profiler.terms)
        terms = by_column @ np.array([names == comparer.name for comparer in profiler.comparers], np.float32)
        terms[:, profiler.terms.index(PRIOR)] = log_odds - anchor - by_column.sum(axis=1)
        terms[:, profiler.terms.index(WHOLE_ROW)] = anchor + shortfall
        # No columns are quite independent, so strong evidence is discounted.
        totals = np.abs(log_odds + shortfall).clip(1e-6) / _TEMPERED_FROM
        return np.asarray(terms * (np.arcsinh(totals) / totals)[:, None], np.float32)

    def _ratios(self, pairs: Agreements) -> tuple[Array, Array]:
        """How much likelier than in strangers each column is in each class: (as a copy, in all)."""
        columns = np.arange(len(self.chances))
        chances = np.maximum(self.chances[columns, pairs.levels], (pairs.repeats - 2) / self.filled)
        copied = self.shares[:, columns, pairs.levels] * ((pairs.levels > UNLIKE) / chances).astype(np.float32)
        return copied, np.where(np.isnan(pairs.closeness), np.float32(1), copied + self.shares[:, None, :, UNLIKE])

    def _improved(self, pairs: Agreements, profiler: Profiler, among: float, prior: Array) -> "Mixture":
        """One round of EM."""
        copied, ratios = self._ratios(pairs)
        likelihoods = np.log(ratios) @ profiler.novelties + np.log(self.rates[:, None])
        likelihoods[_MATCH] += _anchor(pairs, profiler)
        memberships = np.exp(likelihoods - np.logaddexp(np.logaddexp.reduce(likelihoods), 0))

        copies = memberships[:, :, None] * copied / ratios
        counts = np.stack([(copies * (pairs.levels == level)).sum(axis=1) for level in range(LEVELS)], axis=2)
        counts[:, :, UNLIKE] = np.maximum(memberships @ ~np.isnan(pairs.closeness) - counts.sum(axis=2), 0)
        counts[_MATCH] += _PRIOR_PAIRS * prior[_MATCH]
        # Only other columns can show that another wording means nothing. A red mug and a blue one have no others.
        most = np.maximum(1 - profiler.weights[:, None] / _NEARLY_ALL, _IN_MATCHES[:CONTAINED] / 2)
        worded_otherwise = counts[_MATCH, :, :CONTAINED]
        np.minimum(worded_otherwise, most * counts[_MATCH].sum(axis=1, keepdims=True), out=worded_otherwise)
        counts[_RELATIVES] = prior[_RELATIVES]  # were it free, it would take the worse half of the matches
        counts[_RELATIVES + 1 :] += _PRIOR_RELATIVES * prior[_RELATIVES + 1 :]
        rates = (memberships.sum(axis=1) + 1) / among
        rates[_RELATIVES] = rates[_MATCH]
        return replace(self, shares=(counts / counts.sum(axis=2, keepdims=True)).astype(np.float32), rates=rates)


def _anchor(pairs: Agreements, profiler: Profiler) -> Array:
    likeness = pairs.likeness - _LIKENESS_OF_A_CLASH * (pairs.levels == CLASH) @ profiler.weights
    most = _MOST_FROM_LIKENESS * pairs.filled
    return np.asarray(np.minimum(_LOG_ODDS_A_LIKENESS * (likeness - _NEUTRAL_LIKENESS), most))


def _strangers(profile: Profile) -> tuple[Array, Array]:
    """(`chances`, `filled`), from the profiled rows."""
    rows = np.unique(profile.originals)
    first, second = random_pairs(len(rows))
    pairs = profile.agreements(rows[first], rows[second])
    maybe_strangers = probability_of(-_anchor(pairs, profile.profiler))[:, None]  # or slips would seem to be chance
    present = ~np.isnan(pairs.closeness) * np.where(pairs.levels == SLIP, maybe_strangers, 1)
    counts = np.stack([(present * (pairs.levels == level)).sum(axis=0) for level in range(LEVELS)], axis=1)
    filled = np.array([column.present[rows].sum() for column in profile.columns]) + 1.0
    chances = (counts - 1).clip(0) / present.sum(axis=0).clip(1)[:, None] + 2 / filled[:, None] ** 2
    for place, column in enumerate(profile.columns):
        repeats = np.bincount(column.codes[rows][column.present[rows]])
        rare = repeats[repeats <= _RARE_REPEATS]
        chances[place, EQUAL] = (rare @ (rare - 1) + 0.5) / filled[place] ** 2
    return chances, filled


def fit_mixture(profile: Profile, pairs: Agreements, among: float, rows: int) -> Mixture:
    """`profile` is a sample of a table of so many `rows`. `pairs` are the likeliest `among` so many of its pairs."""
    profiler = profile.profiler
    weights = profiler.weights
    weighty = np.argsort(-weights, kind="stable")[:_MOST_CLASSES_BY_COLUMN]
    weighty = weighty[weights[weighty] >= _WEIGHTY * weights.max()]
    prior = np.tile(_IN_RELATIVES, (2 + len(weighty), len(weights), 1))
    prior[_MATCH] = _IN_MATCHES
    prior[2 + np.arange(len(weighty)), weighty] = _WHERE_THEY_DIFFER
    mixture = Mixture(
        *_strangers(profile), prior.astype(np.float32), np.full(len(prior), 2 * _FIRST_PAIRS_A_ROW / rows)
    )
    for _ in range(_ROUNDS):
        mixture = mixture._improved(pairs, profiler, max(among, 1), prior)
    return mixture
