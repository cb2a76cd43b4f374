"""The forms that a collection's similarity takes. Each offers a Space, which is all that a vector index needs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simsearch.numeric.arrays import Array, Features, dense, is_sparse
from simsearch.protocols import Metric, Similarity, Space
from simsearch.registry.blame import blaming, fault
from simsearch.similarities import calls
from simsearch.similarities.landmarks import Wrapping, choose_landmarks, is_costly, is_distance
from simsearch.similarities.maps import Affine, Landmarks, Map, Rescale, Sketch, apply, chain, steps_of
from simsearch.similarities.vectors import Manhattan, minus, minus_root, products, same, squared_distances

_SKETCH_WIDTH = 512  # its inner products are then within about 0.05 of the true cosines
_PROXY_LANDMARKS = 128
_COSTLY_PROXY_LANDMARKS = 32  # every item and query is compared with each
_TO_SCORES: dict[Metric, Callable[[Array], Array]] = {"l2": minus_root, "l1": minus, "ip": same}


@dataclass(frozen=True, eq=False)
class Projection:
    """A distance or an inner product between mapped features. Items have a map of their own only where it differs."""

    query_map: Map
    metric: Metric = "l2"
    item_map: Map | None = None
    accepts = "vector"
    sparse = True

    @property
    def distance(self) -> bool:
        return self.metric != "ip"

    @property
    def costly(self) -> bool:
        first = steps_of(self.query_map)[0]
        return isinstance(first, Landmarks) and is_costly(first.similarity)

    def space(self) -> Space:
        return Space(self.metric, self.query_map, self.item_map or self.query_map, _TO_SCORES[self.metric])

    def pairwise(self, queries: Features, items: Features) -> Array:
        return self.against(items)(queries)

    def against(self, items: Features) -> Callable[[Features], Array]:
        vectors = apply(self.item_map or self.query_map, items)
        return lambda queries: self._scores(apply(self.query_map, queries), vectors)

    def _scores(self, queries: Array, items: Array) -> Array:
        if self.metric == "l2":
            return minus_root(squared_distances(queries, items))
        if self.metric == "ip":
            return products(queries, items)
        return Manhattan().pairwise(queries, items)


@dataclass(frozen=True, eq=False)
class Blend:
    """Weighted cosines between texts, with squared differences between the other features, all sparse.

    With text alone the score is the mean cosine. Otherwise it is minus the distance in which a text counts 2 − 2·cos,
    so that an empty text is no nearer than an unrelated one.

    A collection searches it through postings. Its Space is a sketch, for those who ask for vectors.
    """

    scale: Rescale
    differences: Array
    """Marks the features that are compared by difference."""
    best: float
    """The greatest weighted sum of cosines."""
    sketch_width: int = _SKETCH_WIDTH
    accepts = "vector"
    sparse = True

    @functools.cached_property
    def distance(self) -> bool:
        return bool(self.differences.any())

    def pairwise(self, queries: Features, items: Features) -> Array:
        queries = self._scaled(queries)
        items = self._scaled(items)
        if not self.distance:
            return products(queries, items) / self.best
        return self._minus_distance(products(queries, items), self._lengths(queries)[:, None] + self._lengths(items))

    def paired(self, first: Features, second: Features) -> Array:
        """The score of each row of `first` with the same row of `second`."""
        first = self._scaled(first)
        second = self._scaled(second)
        shared = np.asarray((first * second).sum(axis=1), np.float64)
        if not self.distance:
            return shared / self.best
        return self._minus_distance(shared, self._lengths(first) + self._lengths(second))

    def space(self) -> Space:
        embed_queries = functools.partial(self._embed, items=False)
        embed_items = functools.partial(self._embed, items=True)
        return Space("ip", embed_queries, embed_items, None)

    def _scaled(self, features: Features) -> Features:
        """In float64 for a distance, whose terms cancel."""
        scaled = self.scale(features)
        return scaled.astype(np.float64) if self.distance else scaled

    def _minus_distance(self, shared: Array, squared_lengths: Array) -> Array:
        return minus_root(2 * (self.best - shared) + squared_lengths)

    def _lengths(self, scaled: Features) -> Array:
        """Squared, of the features that are compared by difference."""
        return np.asarray((scaled * scaled) @ self.differences.astype(np.float32))

    def _embed(self, features: Features, items: bool) -> Array:
        scaled = self.scale(features)
        dense_width = len(self.scale.center)
        parts = [dense(scaled[:, :dense_width]), Sketch(self.sketch_width, dense_width)(scaled)]
        if self.distance and items:
            parts.append(-self._lengths(scaled) / 2)
        elif self.distance:
            parts.append(np.ones(scaled.shape[0]))
        return np.column_stack(parts).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Proxied(Wrapping):
    """A similarity that FAISS cannot compute. Items that are alike are also about as alike to a few landmarks."""

    proxy: Map

    @property
    def distance(self) -> bool:
        return is_distance(self.similarity)

    def pairwise(self, queries: Features, items: Features) -> Array:
        return calls.pairwise(self.similarity, queries, items)

    def space(self) -> Space:
        return Space("l2", self.proxy, self.proxy, None)


def servable(similarity: Similarity, items: Features, seed: int) -> Similarity:
    """The similarity itself if it has a Space for these items, else the same with a proxy."""
    if is_sparse(items):
        return Proxied(similarity, Sketch(_SKETCH_WIDTH))
    with blaming(similarity):
        if hasattr(similarity, "space") and similarity.space() is not None:
            return similarity
    count = _COSTLY_PROXY_LANDMARKS if is_costly(similarity) else _PROXY_LANDMARKS
    points = items[choose_landmarks(similarity, items, count, np.random.default_rng(seed))]
    landmarks = Landmarks(similarity, points)
    center = landmarks(points).mean(axis=0)
    return Proxied(similarity, chain(landmarks, Affine(np.ones(len(center)), center)))


def space_of(similarity: Similarity) -> Space:
    """A servable similarity's Space. A plugin's is checked at every call."""
    with blaming(similarity):
        space: Space = similarity.space()  # type: ignore[attr-defined]
    if isinstance(similarity, Projection | Blend | Proxied):
        return space
    if not isinstance(space, Space) or space.metric not in _TO_SCORES:
        raise fault(similarity, 'must return a Space whose metric is "l2", "ip" or "l1"')

    def checked_vectors(embed: Map) -> Map:
        def call(features: Features) -> Array:
            with blaming(similarity):
                vectors = np.asarray(embed(features))
                width = vectors.shape[1] if vectors.ndim > 1 else 1
                return calls.checked(similarity, vectors, (len(features), width))

        return call

    def checked_scores(values: Array) -> Array:
        assert space.to_scores is not None
        with blaming(similarity):
            return calls.checked(similarity, space.to_scores(values), values.shape)

    to_scores = None if space.to_scores is None else checked_scores
    return Space(space.metric, checked_vectors(space.embed_queries), checked_vectors(space.embed_items), to_scores)
