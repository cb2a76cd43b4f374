"""Labels and pairs behind one face. Pairs are drawn as they are needed, so memory never follows their number."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from simsearch.arrays import Array, Features, dense, objects
from simsearch.learners.labels import Labels

_NEAR_MISS_TRIES = 8


@dataclass(frozen=True, eq=False)
class Pairs:
    """Row numbers of given pairs."""

    first: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    second: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    similar: Array = field(default_factory=lambda: np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.first)

    def take(self, chosen: Array) -> "Pairs":
        return Pairs(self.first[chosen], self.second[chosen], self.similar[chosen])


@dataclass(frozen=True, eq=False)
class Supervision:
    """What is known of some rows. The first `items` can be found; any others are queries that pairs name."""

    labels: Labels
    given: Pairs
    items: int
    balanced: bool = False
    features: Array | None = None
    """With these, the different rows that must be made up are near misses."""

    @classmethod
    def none(cls, count: int) -> "Supervision":
        return cls(Labels(np.full(count, -1), objects([])), Pairs(), count)

    def __len__(self) -> int:
        return len(self.labels.codes)

    def take(self, rows: Array) -> "Supervision":
        """The same for some rows (ascending), with the pairs that lie among them."""
        places = np.full(len(self), -1)
        places[rows] = np.arange(len(rows))
        moved = Pairs(places[self.given.first], places[self.given.second], self.given.similar)
        given = moved.take((moved.first >= 0) & (moved.second >= 0))
        return replace(self, labels=self.labels.take(rows), given=given, items=int(np.searchsorted(rows, self.items)))

    @functools.cached_property
    def labelled(self) -> bool:
        """Whether the labels teach anything."""
        return self.labels.obstacle() is None

    def obstacle(self) -> str | None:
        """Why nothing can be learned, if so."""
        if self.labelled or (self.given.similar.any() and self.items > 1):
            return None
        return "no pair is similar" if len(self.given) else self.labels.obstacle()

    def pairs(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        anchors, partners = self._similar(size // 2, rng)
        others = self._similar(size - size // 2, rng)[0]
        strangers = self._strangers(others, rng)
        told = self._different
        count = round(len(others) * self._share(len(told), sole=1.0 if len(told) * 4 >= len(self._alike) else 0.5))
        chosen = told.take(rng.integers(max(len(told), 1), size=count))
        others[:count], strangers[:count] = chosen.first, chosen.second
        signs = np.repeat(np.array([1, -1], np.float32), [len(anchors), len(others)])
        return np.concatenate([anchors, others]), np.concatenate([partners, strangers]), signs

    def triplets(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        anchors, partners = self._similar(size, rng)
        strangers, told = self._strangers(anchors, rng), self._different
        starts, ends = np.searchsorted(told.first, anchors), np.searchsorted(told.first, anchors, side="right")
        known = (ends > starts) & (rng.random(size) < 0.5)
        strangers[known] = told.second[rng.integers(starts[known], ends[known])]
        return anchors, partners, strangers

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """(about `size` distinct rows, which of them are alike), drawn so that most have a partner among them."""
        labelled = self.labels.rows
        if (
            self.labelled
            and not len(self.given)
            and not self.balanced
            and size >= min(4 * len(self.labels.sizes), len(labelled))
        ):
            rows = rng.choice(labelled, min(size, len(labelled)), replace=False)
        else:
            told = self._different.take(rng.permutation(len(self._different))[: size // 8])
            rows = np.unique(np.concatenate([*self._similar(size // 2 - len(told), rng), told.first, told.second]))
        alike = self.labels.grid(rows)
        if len(self.given):
            verdicts = dense(self._verdicts[rows][:, rows])
            alike = np.where(verdicts == 0, alike, verdicts > 0)
        np.fill_diagonal(alike, False)
        return rows, alike

    def alike(self, first: Array, second: Array) -> Array:
        """Whether rows are known to be alike. A given pair overrules the labels. The arrays are broadcast."""
        alike = self.labels.alike(first, second)
        if len(self.given) and alike.size:
            first, second = np.broadcast_arrays(first, second)
            verdicts = dense(self._verdicts[first.ravel(), second.ravel()]).reshape(alike.shape)
            alike = np.where(verdicts == 0, alike, verdicts > 0)
        return alike

    @functools.cached_property
    def _alike(self) -> Pairs:
        return self.given.take(self.given.similar)

    @functools.cached_property
    def _different(self) -> Pairs:
        different = self.given.take(~self.given.similar)
        return different.take(np.argsort(different.first, kind="stable"))

    @functools.cached_property
    def _verdicts(self) -> Features:
        from scipy import sparse

        signs = np.where(self.given.similar, 1, -1)
        verdicts = sparse.csr_array((signs, (self.given.first, self.given.second)), (len(self), len(self)))
        return verdicts + verdicts.T

    def _share(self, given: int, sole: float = 1.0) -> float:
        """The part of a batch that comes from `given` pairs. Beside labels, a pair counts as five rows, up to half."""
        if not given:
            return 0.0
        return min(0.5, max(0.02, 5 * given / len(self.labels.rows))) if self.labelled else sole

    def _similar(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        count = round(size * self._share(len(self._alike)))
        told = self._alike.take(rng.integers(max(len(self._alike), 1), size=count))
        if count == size:
            return told.first, told.second
        first, second = self.labels.draw_alike(size - count, rng, self.balanced)
        return np.concatenate([told.first, first]), np.concatenate([told.second, second])

    def _strangers(self, anchors: Array, rng: np.random.Generator) -> Array:
        """For each anchor, an item not known to be like it."""
        pool = self.labels.rows if self.labelled else np.arange(self.items)

        def draw(rows: Array, tries: int) -> tuple[Array, Array]:
            drawn = pool[rng.integers(len(pool), size=(len(rows), tries))]
            costs = np.zeros(drawn.shape)
            if self.features is not None and not self.labelled:  # every second one is the nearest of its tries
                costs[::2] = np.square(self.features[drawn[::2]] - self.features[rows[::2], None]).sum(axis=2)
            costs[self.alike(rows[:, None], drawn) | (drawn == rows[:, None])] = np.inf
            return drawn[np.arange(len(rows)), costs.argmin(axis=1)], np.isinf(costs.min(axis=1))

        strangers, failed = draw(anchors, _NEAR_MISS_TRIES)
        if failed.any() and self.labelled:  # one class holds nearly all rows, so draw by class instead
            pool = np.concatenate([rows[:1] if len(rows) > len(pool) / 2 else rows[:50] for rows in self._classes])
            strangers[failed] = draw(anchors[failed], 4 * _NEAR_MISS_TRIES)[0]
        return strangers

    @functools.cached_property
    def _classes(self) -> list[Array]:
        rows = self.labels.rows[np.argsort(self.labels.codes[self.labels.rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.labels.codes[rows])) + 1)
