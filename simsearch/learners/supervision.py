"""One interface to labels, quantities and pairs. Pairs are sampled as needed, so they are never all in memory."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simsearch.learners.labels import Labels
from simsearch.numeric.arrays import Array, Features, dense, objects
from simsearch.numeric.baskets import Baskets
from simsearch.numeric.pairs import Pairs

QUANTITY_RANGES = 8  # few enough that rows of one range are alike beyond their noise
ROWS_PER_PAIR = 5  # beside labels, a given pair counts as this many labelled rows
_LEAST_GIVEN_SHARE = 0.02  # of a batch: so that even a single given pair is sampled
_MOST_GIVEN_SHARE = 0.5
_NEAR_MISS_TRIES = 8
_ROWS_PER_CLASS = 4  # a random batch with this many gives most rows a partner
_FALLBACK_ROWS_PER_CLASS = 50


@dataclass(frozen=True, eq=False)
class Supervision:
    """What is known of some rows, as `protocols.Supervision` describes it."""

    labels: Labels
    given: Pairs
    items: int
    balanced: bool = False
    features: Callable[[], Array] | None = None
    """Gives the rows' features, among which hard negatives are mined."""
    quantities: Array | None = None
    """Set by `as_quantities`: each row's value, or NaN."""
    baskets: Baskets | None = None
    """Where there are events. They are for all the rows, and `take` drops them."""

    @classmethod
    def none(cls, count: int) -> "Supervision":
        return cls(Labels(np.full(count, -1), objects([])), Pairs(), count)

    def __len__(self) -> int:
        return len(self.labels.codes)

    def as_quantities(self) -> "Supervision":
        """The same, with numeric labels read as a quantity. Ranges of it become the classes, so any learner applies."""
        if self.quantities is not None:
            return self
        values = np.array([*self.labels.values, None], float)  # the last is for the code -1
        quantities = values[self.labels.codes]
        return replace(self, labels=Labels.of_ranges(quantities, QUANTITY_RANGES), quantities=quantities)

    def take(self, rows: Array) -> "Supervision":
        places = np.full(len(self), -1)
        places[rows] = np.arange(len(rows))
        moved = Pairs(places[self.given.first], places[self.given.second], self.given.values)
        return replace(
            self,
            labels=self.labels.take(rows),
            given=moved.take((moved.first >= 0) & (moved.second >= 0)),
            items=int(np.searchsorted(rows, self.items)),
            features=None,
            baskets=None,
            quantities=None if self.quantities is None else self.quantities[rows],
        )

    @functools.cached_property
    def labelled(self) -> bool:
        return self.labels.obstacle() is None

    @property
    def membership(self) -> Features:
        return self.labels.membership

    def obstacle(self) -> str | None:
        """Why nothing can be learned, if so."""
        if self.labelled or (self.given.similar.any() and self.items > 1):
            return None
        if len(self.given):
            return "no pair is similar"
        return self.labels.obstacle()

    def pairs(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        anchors, positives = self._draw_similar(size // 2, rng)
        others = self._draw_similar(size - size // 2, rng)[0]
        negatives = self._draw_negatives(others, rng)

        plentiful = 4 * len(self._different) >= len(self._similar)  # a few alone would be overfitted
        share = self._given_share(len(self._different), without_labels=1.0 if plentiful else 0.5)
        given = self._different.draw(round(len(others) * share), rng)
        others[: len(given)] = given.first
        negatives[: len(given)] = given.second

        signs = np.repeat(np.array([1, -1], np.float32), [len(anchors), len(others)])
        return np.concatenate([anchors, others]), np.concatenate([positives, negatives]), signs

    def triplets(self, size: int, rng: np.random.Generator, near_misses: bool = True) -> tuple[Array, Array, Array]:
        anchors, positives = self._draw_similar(size, rng)
        negatives = self._draw_negatives(anchors, rng, near_misses)
        starts = np.searchsorted(self._different.first, anchors)
        ends = np.searchsorted(self._different.first, anchors, side="right")
        given = (ends > starts) & (rng.random(size) < 0.5)
        negatives[given] = self._different.second[rng.integers(starts[given], ends[given])]
        return anchors, positives, negatives

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        rows = self._draw_batch(size, rng)
        alike = self.labels.grid(rows)
        if len(self.given):
            verdicts = dense(self._verdicts[rows][:, rows])
            alike = np.where(verdicts == 0, alike, verdicts > 0)
        np.fill_diagonal(alike, False)
        return rows, alike

    def alike(self, first: Array, second: Array) -> Array:
        alike = self.labels.alike(first, second)
        if len(self.given) and alike.size:
            first, second = np.broadcast_arrays(first, second)
            verdicts = dense(self._verdicts[first.ravel(), second.ravel()]).reshape(alike.shape)
            alike = np.where(verdicts == 0, alike, verdicts > 0)
        return alike

    @functools.cached_property
    def _similar(self) -> Pairs:
        return self.given.take(self.given.similar)

    @functools.cached_property
    def _different(self) -> Pairs:
        """In order of their first rows."""
        different = self.given.take(~self.given.similar)
        return different.take(np.argsort(different.first, kind="stable"))

    @functools.cached_property
    def _verdicts(self) -> Features:
        """A sparse (rows, rows) matrix: above 0 for a given similar pair, and below for a different one."""
        from scipy import sparse

        signs = np.where(self.given.similar, 1, -1)
        verdicts = sparse.csr_array((signs, (self.given.first, self.given.second)), (len(self), len(self)))
        return verdicts + verdicts.T

    def _given_share(self, count: int, without_labels: float = 1.0) -> float:
        """The part of a batch that comes from `count` given pairs."""
        if not count:
            return 0.0
        if not self.labelled:
            return without_labels
        share = ROWS_PER_PAIR * count / len(self.labels.rows)
        return min(_MOST_GIVEN_SHARE, max(_LEAST_GIVEN_SHARE, share))

    def _draw_batch(self, size: int, rng: np.random.Generator) -> Array:
        labelled = self.labels.rows
        labels_alone = self.labelled and not len(self.given) and not self.balanced
        if labels_alone and size >= min(_ROWS_PER_CLASS * len(self.labels.sizes), len(labelled)):
            return rng.choice(labelled, min(size, len(labelled)), replace=False)
        different = self._different.take(rng.permutation(len(self._different))[: size // 8])
        similar = self._draw_similar(size // 2 - len(different), rng)
        return np.unique(np.concatenate([*similar, different.first, different.second]))

    def _draw_similar(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        given = self._similar.draw(round(size * self._given_share(len(self._similar))), rng)
        if len(given) == size:
            return given.first, given.second
        first, second = self.labels.draw_alike(size - len(given), rng, self.balanced)
        return np.concatenate([given.first, first]), np.concatenate([given.second, second])

    def _draw_negatives(self, anchors: Array, rng: np.random.Generator, near_misses: bool = True) -> Array:
        """For each anchor, an item not known to be like it."""
        if not self.labelled:
            features = self.features() if near_misses and self.features else None
            return self._best_negatives(anchors, np.arange(self.items), _NEAR_MISS_TRIES, rng, features)[0]
        negatives, failed = self._best_negatives(anchors, self.labels.rows, _NEAR_MISS_TRIES, rng)
        if failed.any():
            negatives[failed] = self._best_negatives(anchors[failed], self._even_pool, 4 * _NEAR_MISS_TRIES, rng)[0]
        return negatives

    def _best_negatives(
        self, anchors: Array, pool: Array, tries: int, rng: np.random.Generator, features: Array | None = None
    ) -> tuple[Array, Array]:
        """(a row of the pool for each anchor, a mask of the anchors for which every try was alike)."""
        drawn = pool[rng.integers(len(pool), size=(len(anchors), tries))]
        costs = np.zeros(drawn.shape)
        if features is not None:  # every second anchor gets the nearest of its tries
            costs[::2] = np.square(features[drawn[::2]] - features[anchors[::2], None]).sum(axis=2)
        costs[self.alike(anchors[:, None], drawn) | (drawn == anchors[:, None])] = np.inf
        return drawn[np.arange(len(anchors)), costs.argmin(axis=1)], np.isinf(costs.min(axis=1))

    @functools.cached_property
    def _even_pool(self) -> Array:
        """Some rows of each class, to draw negatives from where one class holds nearly all rows."""
        labelled = self.labels.rows
        ordered = labelled[np.argsort(self.labels.codes[labelled], kind="stable")]
        pool = []
        for rows in np.split(ordered, np.flatnonzero(np.diff(self.labels.codes[ordered])) + 1):
            dominant = len(rows) > len(labelled) / 2
            pool.append(rows[: 1 if dominant else _FALLBACK_ROWS_PER_CLASS])
        return np.concatenate(pool)
