"""Holding rows out, and evaluating a similarity on them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simsearch.answers.measures import reciprocal_ranks
from simsearch.answers.neighbors import local_linear_weights
from simsearch.index import ranking
from simsearch.index.nearest import Embedded, embed, nearest, paired
from simsearch.learners.supervision import Supervision
from simsearch.numeric.arrays import Array, Features, sample
from simsearch.numeric.pairs import Pairs
from simsearch.protocols import Similarity, Space
from simsearch.similarities.served import space_of

Measure = Literal["p@10", "f1", "r2", "hit@1", "auc"]
"""For classes, tags, a quantity, matches, and pairs of both kinds. Each is a mean, and higher is better."""

NEIGHBORS = 10
_MOST_GALLERY = 60_000
_NEGATIVES = 64  # random items, against which a match's AUC is measured
# Precision alone would reward memorising noisy labels, which makes the neighbours agree and the vote wrong.
_VOTE_WEIGHT = 2 / 3
_VOTERS_RANGE = (5, 40)
_CLASS_ROWS_PER_VOTER = 8
_SAFE_MARGIN = 0.1  # of the votes; a narrower win or loss counts in part, which steadies the figure
_UNSURE_SHARES = (0.2, 0.6)  # of the votes for a tag; between them, it counts as given in part


def on_labels(known: Supervision) -> bool:
    """Whether a similarity is evaluated by the neighbours' classes, tags or values, and not by given pairs."""
    return known.labelled or not len(known.given)


def measure_for(known: Supervision) -> Measure:
    if not on_labels(known):
        two_tables = (known.given.first >= known.items).any()
        return "hit@1" if two_tables or known.given.similar.all() else "auc"
    if known.quantities is not None:
        return "r2"
    return "f1" if known.labels.several else "p@10"


def possible_queries(known: Supervision) -> Array:
    """The rows that can serve as held-out queries."""
    return known.labels.rows if on_labels(known) else np.unique(known.given.first)


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a similarity did on held-out queries, or pairs."""

    values: Array
    """The measure for each."""
    merits: Array
    """A finer figure for each, to choose between similarities by."""
    rows: Array
    """Each query's row, or each pair's first."""
    scores: Array
    relevant: Array
    hits: Array | None = None
    queries: Embedded | None = None

    @property
    def mean(self) -> float:
        return float(self.values.mean())


@dataclass(frozen=True, eq=False)
class Holdout:
    known: Supervision
    held: Array
    """Marks the rows that training may not see."""

    @classmethod
    def below(cls, known: Supervision, hashes: Array, limit: float) -> "Holdout":
        """Hold out the rows whose split hash is under the limit. Of two tables to match, only queries are."""
        held = hashes < limit
        if not on_labels(known) and (known.given.first >= known.items).all():
            held[: known.items] = False
        return cls(known, held)

    @property
    def on_labels(self) -> bool:
        return on_labels(self.known)

    @property
    def training(self) -> Array:
        return np.flatnonzero(~self.held)

    @property
    def queries(self) -> Array:
        if self.on_labels:
            labelled = self.known.labels.rows
            return labelled[self.held[labelled]]
        pairs = self.pairs
        return np.unique(pairs.first[pairs.similar])

    @property
    def pairs(self) -> Pairs:
        return self.known.given.take(self.held[self.known.given.first])

    @property
    def gallery(self) -> Array:
        """The rows among which the queries' neighbours are sought."""
        if not self.on_labels:
            return np.arange(self.known.items)
        labelled = self.known.labels.rows
        rows = labelled[~self.held[labelled]]
        return rows[:: math.ceil(len(rows) / _MOST_GALLERY) or 1]

    def usable(self) -> bool:
        if self.held.all():
            return False
        if measure_for(self.known) == "auc":
            return len(np.unique(self.pairs.similar)) == 2
        return len(self.queries) > 0 and len(self.gallery) > 0

    def evaluate(self, similarity: Similarity, features: Features, depth: int = _VOTERS_RANGE[1]) -> Outcome:
        measure = measure_for(self.known)
        if measure == "auc":
            pairs = self.pairs
            scores = paired(similarity, features[pairs.first], features[pairs.second])
            shares = placements(scores, pairs.similar)
            return Outcome(shares, shares, pairs.first, scores, pairs.similar)

        queries = self.queries
        scores, hits, embedded = self._search(similarity, features, depth)
        if measure == "hit@1":
            relevant = self.known.alike(queries[:, None], hits)
            values = relevant[:, 0].astype(float)
            merits = (reciprocal_ranks(relevant, NEIGHBORS) + self._sampled_auc(similarity, features)) / 2
            return Outcome(values, merits, queries, scores, relevant, hits, embedded)

        relevant = self.known.labels.alike(queries[:, None], hits)
        if measure == "r2":
            values = merits = self._r2(queries, hits[:, :NEIGHBORS])
        elif measure == "f1":
            voters = hits[:, :NEIGHBORS]
            values = self._tag_f1(queries, self._tag_votes(voters, 1) >= voters.shape[1] / 2)
            shares = self._tag_votes(hits, local_weights(space_of(similarity), features, queries, hits))
            shares.data = np.interp(shares.data, _UNSURE_SHARES, (0, 1))
            merits = self._tag_f1(queries, shares)
        else:
            values = relevant[:, :NEIGHBORS].mean(axis=1)
            merits = (1 - _VOTE_WEIGHT) * values + _VOTE_WEIGHT * self._vote_won(queries, hits)
        return Outcome(values, merits, queries, scores, relevant, hits, embedded)

    def _search(self, similarity: Similarity, features: Features, depth: int) -> tuple[Array, Array, Embedded]:
        """(scores, rows, the embedded queries). A query that is also an item does not find itself."""
        queries = self.queries
        gallery = self.gallery
        among_items = bool(np.isin(queries, gallery).any())
        scores, places, embedded = nearest(similarity, features[queries], features[gallery], depth + among_items)
        if among_items:
            return *ranking.without((scores, gallery[places]), queries), embedded
        return scores, gallery[places], embedded

    def _vote_won(self, queries: Array, hits: Array) -> Array:
        """1 where the query's class gets the most votes, and 0 where not. The larger the classes, the more vote."""
        labels = self.known.labels
        typical_size = np.median(labels.sizes.repeat(labels.sizes))
        votes = labels.codes[hits[:, : int(np.clip(typical_size / _CLASS_ROWS_PER_VOTER, *_VOTERS_RANGE))]]
        right = votes == labels.codes[queries, None]
        shares = (votes[:, :, None] == votes[:, None, :]).mean(axis=2)
        margins = right.mean(axis=1) - (shares * ~right).max(axis=1)
        return np.asarray(np.clip(0.5 + margins / (2 * _SAFE_MARGIN), 0, 1))

    def _r2(self, queries: Array, hits: Array) -> Array:
        """1 − squared error / variance, for the mean of the neighbours' values. Their mean is R²."""
        quantities = self.known.quantities
        assert quantities is not None
        errors = quantities[hits].mean(axis=1) - quantities[queries]
        return np.asarray(1 - errors**2 / (np.nanvar(quantities) or 1))

    def _tag_votes(self, hits: Array, weights: Array | float) -> Features:
        """The weight of the hits that have each tag, as a sparse (queries, tags) matrix."""
        from scipy import sparse

        starts = np.arange(0, hits.size + 1, hits.shape[1])
        entries = np.broadcast_to(weights, hits.shape).flatten(), hits.ravel(), starts
        return sparse.csr_array(entries, (len(hits), len(self.known))) @ self.known.membership

    def _tag_f1(self, queries: Array, found: Features) -> Array:
        """F1 between each query's tags and those found, which may count in part."""
        true = self.known.membership[queries]
        return np.asarray(2 * (found * true).sum(axis=1) / (found.sum(axis=1) + true.sum(axis=1)), float)

    def _sampled_auc(self, similarity: Similarity, features: Features) -> Array:
        """The share of some items that each query's match outscores.

        A click marks only one of many good items, which seldom reaches any first ten. This still tells models apart.
        """
        matches = self.pairs.take(self.pairs.similar)
        queries, first = np.unique(matches.first, return_index=True)
        negatives = sample(self.known.items, _NEGATIVES, np.random.default_rng(0))
        own = paired(similarity, features[queries], features[matches.second[first]])
        others = nearest(similarity, features[queries], features[negatives], len(negatives))[0]
        return np.asarray((1 + np.sign(own[:, None] - others).mean(axis=1)) / 2)


def local_weights(space: Space, features: Features, queries: Array, hits: Array) -> Array:
    """Those by which the hits vote on tags."""
    rows, places = np.unique(hits, return_inverse=True)
    asked = embed(space, features[queries], items=True)
    found = embed(space, features[rows], items=True)
    return local_linear_weights(asked.vectors, found.vectors, places.reshape(hits.shape))


def placements(scores: Array, similar: Array) -> Array:
    """The share of the opposite pairs that each pair is rightly ordered against (DeLong). Their mean is the AUC."""
    shares = np.empty(len(scores))
    shares[similar] = _share_below(scores[similar], scores[~similar])
    shares[~similar] = 1 - _share_below(scores[~similar], scores[similar])
    return shares


def _share_below(scores: Array, others: Array) -> Array:
    """A tie counts half."""
    others = np.sort(others)
    return np.asarray((np.searchsorted(others, scores) + np.searchsorted(others, scores, "right")) / (2 * len(others)))
