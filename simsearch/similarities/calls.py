"""Every call into a similarity goes through here, so that a wrong answer is caught and its author named."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simsearch.arrays import Array, Features, sample
from simsearch.protocols import Similarity
from simsearch.registry import blaming, fault

_ADAPT_ROWS = 2000


def adapt(similarity: Similarity, items: Features, seed: int = 0) -> Similarity:
    """The similarity fitted to a sample of the items, if it takes anything from them."""
    fit: Callable[[Features], Similarity] | None = getattr(similarity, "adapt", None)
    if fit is None:
        return similarity
    with blaming(similarity):
        adapted = fit(items[sample(items.shape[0], _ADAPT_ROWS, np.random.default_rng(seed))])
    if type(adapted) is not type(similarity):
        raise fault(similarity, f"returned {type(adapted).__name__} from adapt, which must return a copy of itself")
    return adapted


def against(similarity: Similarity, items: Features) -> Callable[[Features], Array]:
    """A function that scores queries against fixed items, in shape (queries, items).

    A similarity with its own `against(items)` prepares the items once, and vouches for its results.
    """
    prepare: Callable[[Features], Callable[[Features], Array]] | None = getattr(similarity, "against", None)
    return prepare(items) if prepare else lambda queries: pairwise(similarity, queries, items)


def pairwise(similarity: Similarity, queries: Features, items: Features) -> Array:
    shape = (queries.shape[0], items.shape[0])
    if 0 in shape:
        return np.zeros(shape, np.float32)
    with blaming(similarity):
        return checked(similarity, similarity.pairwise(queries, items), shape)


def checked(plugin: object, result: Any, shape: tuple[int, ...]) -> Array:
    """A plugin's result as a float array, which must be finite and of the given shape."""
    values = np.asarray(result)
    if values.shape != shape:
        raise fault(plugin, f"returned shape {values.shape} where {shape} was due")
    values = values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)
    if not np.isfinite(values).all():
        raise fault(plugin, "returned NaN or infinity. Check the scale of the input, and the plugin's settings")
    return values
