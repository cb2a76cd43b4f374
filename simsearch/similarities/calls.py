"""Every call into a similarity goes through here, so that a wrong answer is caught and its author named."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from simsearch.numeric.arrays import Array, Features, sample
from simsearch.protocols import Similarity
from simsearch.registry.blame import blaming, fault
from simsearch.registry.lookup import CORE, registry

ScoreQueries: TypeAlias = Callable[[Features], Array]
"""Scores queries against fixed items, in shape (queries, items)."""

_ADAPT_ROWS = 2000  # plenty for a mean or a bandwidth


def adapt(similarity: Similarity, items: Features, seed: int = 0) -> Similarity:
    """The similarity fitted to a sample of the items, if it takes anything from them."""
    fit: Callable[[Features], Similarity] | None = getattr(similarity, "adapt", None)
    if fit is None:
        return similarity
    rows = sample(items.shape[0], _ADAPT_ROWS, np.random.default_rng(seed))
    with blaming(similarity):
        adapted = fit(items[rows])
    if type(adapted) is not type(similarity):
        raise fault(similarity, f"returned {type(adapted).__name__} from adapt, which must return a copy of itself")
    return adapted


def against(similarity: Similarity, items: Features) -> ScoreQueries:
    """Fix the items. A similarity with its own `against` prepares them only once."""
    prepare: Callable[[Features], ScoreQueries] | None = getattr(similarity, "against", None)
    if prepare is None:
        return lambda queries: pairwise(similarity, queries, items)
    offer = registry().offer_of(similarity)
    if offer is None or offer.distribution == CORE:  # as with a Space, only others' results are checked
        return prepare(items)
    with blaming(similarity):
        score = prepare(items)

    def checked_score(queries: Features) -> Array:
        with blaming(similarity):
            return checked(similarity, score(queries), (queries.shape[0], items.shape[0]))

    return checked_score


def pairwise(similarity: Similarity, queries: Features, items: Features) -> Array:
    shape = (queries.shape[0], items.shape[0])
    if 0 in shape:
        return np.zeros(shape, np.float32)
    with blaming(similarity):
        return checked(similarity, similarity.pairwise(queries, items), shape)


def checked(plugin: object, result: ArrayLike, shape: tuple[int, ...]) -> Array:
    """A plugin's result as a float array, which must be finite and of the given shape."""
    values = np.asarray(result)
    if values.shape != shape:
        raise fault(plugin, f"returned shape {values.shape} where {shape} was due")
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float64)
    if not np.isfinite(values).all():
        raise fault(plugin, "returned NaN or infinity. Check the scale of the input, and the plugin's settings")
    return values
