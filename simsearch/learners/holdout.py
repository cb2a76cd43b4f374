"""Setting rows aside, and scoring a similarity on them."""

import math
import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from simsearch.arrays import Array, Features, blocks, mix, sample
from simsearch.index import ranking
from simsearch.index.finder import Embedded, nearest, paired
from simsearch.learners.supervision import Pairs, Supervision
from simsearch.protocols import Similarity
from simsearch.tables import Table

Measure = Literal["p@10", "hit@1", "auc"]
_MOST_GALLERY = 60_000
_FEW_DISTINCT = 60
_RIVALS = 64


def varying_columns(table: Table, columns: tuple[str, ...]) -> tuple[str, ...]:
    def varies(name: str) -> bool:
        draws = row_draws(table.take(slice(None, None, max(1, len(table) // 2000))), (name,), 0)
        return bool(np.ptp(draws))

    return tuple(filter(varies, columns))


def row_draws(table: Table, columns: tuple[str, ...], seed: int) -> Array:
    """A number in [0, 1) for each row, from its cells alone."""
    total = np.full(len(table), seed % 2**64, np.uint64)
    numbers = tuple(name for name in columns if name not in table.others)
    for cells in [table.matrix(numbers), *(table.others[name] for name in columns if name in table.others)]:
        total = mix(total + np.uint64(1)) + _hashes(cells)
    return np.asarray((mix(total) >> np.uint64(11)) / 2.0**53)


def split_draws(table: Table, columns: tuple[str, ...], seed: int) -> Array:
    """The draws to split by: repeated rows fall on one side, and a row keeps its draw from one model to the next.

    But where a few distinct rows make up the table, new queries will repeat them too, so each copy has its own draw.
    """
    draws = row_draws(table, columns, seed)
    _, groups, sizes = np.unique(draws, return_inverse=True, return_counts=True)
    if len(sizes) > min(_FEW_DISTINCT, len(draws) // 8):
        return draws
    copies = np.empty(len(draws))
    copies[np.argsort(groups, kind="stable")] = np.arange(len(draws)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.asarray((draws + copies * math.sqrt(0.5)) % 1)


def _hashes(cells: Array) -> Array:
    if cells.dtype == object:
        return np.fromiter((zlib.crc32(ascii(cell).encode()) for cell in cells), np.uint64, len(cells))
    if cells.ndim == 1:
        return cells.astype(np.int64).view(np.uint64)
    factors = mix(np.arange(1, cells.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    hashes = np.zeros(len(cells), np.uint64)
    for block in blocks(len(cells), 2048):
        bits = (cells[block].astype(np.float64) + 0.0).view(np.uint64)  # adding zero turns -0 into 0
        hashes[block] = ((bits ^ (bits >> np.uint64(32))) * factors).sum(axis=1)
    return hashes


def measure_for(known: Supervision) -> Measure:
    if known.labelled or not len(known.given):
        return "p@10"
    two_tables = bool((known.given.first >= known.items).any())
    return "hit@1" if two_tables or known.given.similar.all() else "auc"


def judged_rows(known: Supervision) -> Array:
    """The rows that can serve as held-out queries."""
    return known.labels.rows if measure_for(known) == "p@10" else np.unique(known.given.first)


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a similarity did on held-out queries, or pairs."""

    values: Array
    """The measure for each."""
    merits: Array
    """A finer figure for each, to choose between models by."""
    classes: Array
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
    def below(cls, known: Supervision, draws: Array, limit: float) -> "Holdout":
        """Hold out the rows whose draw is under the limit. Of two tables to match, only queries are."""
        held = draws < limit
        if measure_for(known) != "p@10" and (known.given.first >= known.items).all():
            held[: known.items] = False
        return cls(known, held)

    @property
    def training(self) -> Array:
        return np.flatnonzero(~self.held)

    @property
    def queries(self) -> Array:
        if measure_for(self.known) == "p@10":
            return self.known.labels.rows[self.held[self.known.labels.rows]]
        pairs = self.pairs
        return np.unique(pairs.first[pairs.similar])

    @property
    def pairs(self) -> Pairs:
        return self.known.given.take(self.held[self.known.given.first])

    @property
    def gallery(self) -> Array:
        if measure_for(self.known) == "p@10":
            rows = self.known.labels.rows[~self.held[self.known.labels.rows]]
            return rows[:: math.ceil(len(rows) / _MOST_GALLERY) or 1]
        return np.arange(self.known.items)

    def usable(self) -> bool:
        if measure_for(self.known) == "auc":
            return len(np.unique(self.pairs.similar)) == 2 and not self.held.all()
        return len(self.queries) > 0 and len(self.gallery) > 0 and not self.held.all()

    def judge(self, similarity: Similarity, features: Features, depth: int = 10) -> Outcome:
        measure = measure_for(self.known)
        if measure == "auc":
            pairs = self.pairs
            scores = paired(similarity, features[pairs.first], features[pairs.second])
            shares = placements(scores, pairs.similar)
            return Outcome(shares, shares, pairs.similar, scores, pairs.similar)
        queries, gallery = self.queries, self.gallery
        among = bool(np.isin(queries, gallery).any())
        scores, hits, embedded = nearest(similarity, features[queries], features[gallery], depth + among)
        scores, hits = ranking.without((scores, gallery[hits]), queries) if among else (scores, gallery[hits])
        relevant = (
            self.known.alike(queries[:, None], hits)
            if measure == "hit@1"
            else self.known.labels.alike(queries[:, None], hits)
        )
        discounts = 1 / np.arange(1, min(10, hits.shape[1]) + 1)
        if measure == "hit@1":
            values = relevant[:, 0].astype(float)
            merits = ((relevant[:, :10] * discounts).max(axis=1) + self._standing(similarity, features)) / 2
        else:  # a vote is right when most of its weight is
            values = relevant[:, :10].mean(axis=1)
            merits = (values + np.clip(2 * (relevant[:, :10] @ discounts) / discounts.sum() - 0.5, 0, 1)) / 2
        return Outcome(values, merits, self.known.labels.codes[queries], scores, relevant, hits, embedded)

    def _standing(self, similarity: Similarity, features: Features) -> Array:
        """The share of some items that each query's match outscores.

        A click marks only one of many good items, which seldom reaches any first ten. This still tells models apart.
        """
        matches = self.pairs.take(self.pairs.similar)
        queries, first = np.unique(matches.first, return_index=True)
        rivals = sample(self.known.items, _RIVALS, np.random.default_rng(0))
        own = paired(similarity, features[queries], features[matches.second[first]])
        others = nearest(similarity, features[queries], features[rivals], len(rivals))[0]
        return np.asarray((1 + np.sign(own[:, None] - others).mean(axis=1)) / 2)


def placements(scores: Array, similar: Array) -> Array:
    """For each pair, the share of the opposite pairs that it is rightly ordered against. Their mean is the AUC."""
    shares = np.empty(len(scores))
    for side in (similar, ~similar):
        others = np.sort(scores[~side])
        below = (np.searchsorted(others, scores[side]) + np.searchsorted(others, scores[side], "right")) / 2
        shares[side] = below / len(others) if side is similar else 1 - below / len(others)
    return shares
