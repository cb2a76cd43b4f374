"""Choosing landmarks, and turning a distance into a kernel for them."""

from dataclasses import dataclass, replace

import numpy as np

from simsearch.numeric.arrays import Array, Features, sample
from simsearch.protocols import Similarity
from simsearch.registry.lookup import name_of, registry
from simsearch.similarities.calls import ScoreQueries, adapt, against, pairwise
from simsearch.similarities.maps import Landmarks, apply
from simsearch.similarities.vectors import LEAST_EXPONENT, Rbf, squared_lengths

_PIVOTS = 32  # items, the similarities to which place a candidate well enough to tell near from far
_POOL_PER_LANDMARK = 10  # candidates for each diverse landmark; the sampling's cost grows with them
_BANDWIDTH_ROWS = 40  # a side; 1,600 pairs give a mean distance, and even a costly similarity affords them
_OUTLYING_DISTANCE = 100  # times the median; such a distance comes from an outlier, and would set the bandwidth alone


def choose_landmarks(
    similarity: Similarity, items: Features, count: int, rng: np.random.Generator, diverse: bool = False
) -> Array:
    """Row numbers of at most `count` landmarks.

    Diverse ones are sampled as k-means++ seeds are, far from those before. Distance is measured between
    similarities to a few pivot items, which costs little whatever the similarity.
    """
    total = items.shape[0]
    if not diverse or total <= count:
        return sample(total, count, rng)
    pool = sample(total, count * _POOL_PER_LANDMARK, rng)
    pivots = items[sample(total, _PIVOTS, rng)]
    coordinates = apply(Landmarks(similarity, pivots), items[pool])
    gaps = np.full(len(pool), np.inf)
    chosen = [int(rng.integers(len(pool)))]
    while len(chosen) < count:
        gaps = np.minimum(gaps, squared_lengths(coordinates - coordinates[chosen[-1]]))
        if not gaps.any():  # the rest repeat those chosen
            break
        chosen.append(int(rng.choice(len(pool), p=gaps / gaps.sum())))
    return np.sort(pool[chosen])


@dataclass(frozen=True, eq=False)
class Wrapping:
    """A similarity made from another, which takes the same input at the same cost."""

    similarity: Similarity

    @property
    def accepts(self) -> str:
        return self.similarity.accepts

    @property
    def costly(self) -> bool:
        return is_costly(self.similarity)


@dataclass(frozen=True, eq=False)
class Decay(Wrapping):
    """exp(−rate · distance): a bounded, local kernel from a similarity that is minus a distance."""

    rate: float

    @classmethod
    def fit(cls, similarity: Similarity, items: Features, sharpness: float, rng: np.random.Generator) -> "Decay":
        """The kernel whose exponent is `sharpness` at the mean distance."""
        first = items[sample(items.shape[0], _BANDWIDTH_ROWS, rng)]
        second = items[sample(items.shape[0], _BANDWIDTH_ROWS, rng)]
        distances = -pairwise(similarity, first, second)
        positive = distances[distances > 0]
        if len(positive):
            distances = distances[distances <= _OUTLYING_DISTANCE * np.median(positive)]
        return cls(similarity, sharpness / (float(distances.mean()) or 1))

    def pairwise(self, queries: Features, items: Features) -> Array:
        return self.against(items)(queries)

    def against(self, items: Features) -> ScoreQueries:
        score = against(self.similarity, items)
        return lambda queries: np.exp(np.maximum(score(queries) * self.rate, LEAST_EXPONENT))


def make_kernel(similarity: Similarity, features: Features, sharpness: float | None, seed: int) -> Similarity:
    """The similarity adapted to the features, with its bandwidth set.

    `sharpness` is the exponent at the mean distance, for `rbf` and for any similarity that is minus a distance.
    """
    if sharpness and isinstance(similarity, Rbf):
        similarity = replace(similarity, sharpness=sharpness)
    similarity = adapt(similarity, features, seed)
    if sharpness and is_distance(similarity):
        return Decay.fit(similarity, features, sharpness, np.random.default_rng(seed))
    return similarity


def kernel_name(kernel: Similarity) -> str:
    """The name of the similarity inside any wrappers, or "learned" for a collection's."""
    while isinstance(kernel, Wrapping):
        kernel = kernel.similarity
    return "learned" if registry().offer_of(kernel) is None else name_of(kernel)


def is_distance(similarity: Similarity) -> bool:
    """Whether the class declares `distance = True`: its score is minus a distance."""
    return bool(getattr(similarity, "distance", False))


def is_costly(similarity: Similarity) -> bool:
    """Whether the class declares `costly = True`: a pair takes so long that few should be scored."""
    return bool(getattr(similarity, "costly", False))
