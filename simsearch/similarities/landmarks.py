"""Choosing landmarks, and turning a distance into a kernel for them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array, Features, sample
from simsearch.protocols import Similarity
from simsearch.serialization import storable
from simsearch.similarities.calls import against, pairwise
from simsearch.similarities.maps import Landmarks, apply
from simsearch.similarities.vectors import LEAST_EXPONENT, squared_lengths

_PILOTS = 32
_POOL_PER_LANDMARK = 10


def choose_landmarks(
    similarity: Similarity, items: Features, count: int, rng: np.random.Generator, diverse: bool = False
) -> Array:
    """Row numbers of at most `count` landmarks.

    Diverse ones are drawn as k-means++ seeds are, far from those drawn before. Distance is measured between
    similarities to a few pilot items, which costs little whatever the similarity.
    """
    total = items.shape[0]
    if not diverse or total <= count:
        return sample(total, count, rng)
    pool = sample(total, count * _POOL_PER_LANDMARK, rng)
    profiles = apply(Landmarks(similarity, items[sample(total, _PILOTS, rng)]), items[pool])
    gaps, chosen = np.full(len(pool), np.inf), [int(rng.integers(len(pool)))]
    while len(chosen) < count:
        gaps = np.minimum(gaps, squared_lengths(profiles - profiles[chosen[-1]]))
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


@storable("decay")
@dataclass(frozen=True, eq=False)
class Decay(Wrapping):
    """exp(−rate · distance): a bounded, local kernel from a similarity that is minus a distance."""

    rate: float

    @classmethod
    def fit(cls, similarity: Similarity, items: Features, sharpness: float, rng: np.random.Generator) -> "Decay":
        """The kernel whose exponent is `sharpness` at the mean distance."""
        first, second = (items[sample(items.shape[0], 40, rng)] for _ in range(2))
        return cls(similarity, sharpness / (-float(pairwise(similarity, first, second).mean()) or 1))

    def pairwise(self, queries: Features, items: Features) -> Array:
        return self.against(items)(queries)

    def against(self, items: Features) -> Callable[[Features], Array]:
        score = against(self.similarity, items)
        return lambda queries: np.exp(np.maximum(score(queries) * self.rate, LEAST_EXPONENT))


def is_distance(similarity: Similarity) -> bool:
    """Whether the class declares `distance = True`: its score is minus a distance."""
    return bool(getattr(similarity, "distance", False))


def is_costly(similarity: Similarity) -> bool:
    """Whether the class declares `costly = True`: a pair takes so long that few should be scored."""
    return bool(getattr(similarity, "costly", False))
