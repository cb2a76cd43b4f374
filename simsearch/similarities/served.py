"""The forms that a collection's similarity takes. Each offers a Space, which is all that the index needs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simsearch.arrays import Array, Features, dense, is_sparse
from simsearch.protocols import Metric, Similarity, Space
from simsearch.registry import blaming, fault
from simsearch.serialization import storable
from simsearch.similarities import calls
from simsearch.similarities.landmarks import Wrapping, choose_landmarks, is_costly, is_distance
from simsearch.similarities.maps import Affine, Chain, Landmarks, Map, Rescale, Sketch, apply, chain
from simsearch.similarities.vectors import Manhattan, minus, minus_root, products, same, squared_distances

_SKETCH_WIDTH = 512


@storable("projection")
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
        first = self.query_map.steps[0] if isinstance(self.query_map, Chain) else self.query_map
        return isinstance(first, Landmarks) and is_costly(first.similarity)

    def space(self) -> Space:
        to_scores = {"l2": minus_root, "l1": minus, "ip": same}[self.metric]
        return Space(self.metric, self.query_map, self.item_map or self.query_map, to_scores)

    def pairwise(self, queries: Features, items: Features) -> Array:
        return self.against(items)(queries)

    def against(self, items: Features) -> Callable[[Features], Array]:
        right = apply(self.item_map or self.query_map, items)
        return lambda queries: self._scores(apply(self.query_map, queries), right)

    def _scores(self, left: Array, right: Array) -> Array:
        if self.metric == "l2":
            return minus_root(squared_distances(left, right))
        return products(left, right) if self.metric == "ip" else Manhattan().pairwise(left, right)


@storable("blend")
@dataclass(frozen=True, eq=False)
class Blend:
    """Weighted cosines between texts, with squared differences between the other features, all sparse.

    With text alone the score is the mean cosine. Otherwise it is minus the distance in which a text counts 2 − 2·cos,
    so that an empty text is no nearer than an unrelated one.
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
        queries, items = self.scale(queries), self.scale(items)
        if not self.distance:
            return products(queries, items) / self.best
        queries, items = queries.astype(np.float64), items.astype(np.float64)
        return minus_root(
            2 * (self.best - products(queries, items)) + self._lengths(queries)[:, None] + self._lengths(items)
        )

    def space(self) -> Space:
        return Space(
            "ip", functools.partial(self._embed, items=False), functools.partial(self._embed, items=True), None
        )

    def _lengths(self, scaled: Features) -> Array:
        return np.asarray((scaled * scaled) @ self.differences.astype(np.float32))

    def _embed(self, features: Features, items: bool) -> Array:
        scaled, lead = self.scale(features), len(self.scale.center)
        parts = [dense(scaled[:, :lead]), Sketch(self.sketch_width, lead)(scaled)]
        if self.distance:
            parts.append(-self._lengths(scaled) / 2 if items else np.ones(scaled.shape[0]))
        return np.column_stack(parts).astype(np.float32)


@storable("proxied")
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
        if getattr(similarity, "space", lambda: None)() is not None:
            return similarity
    rng = np.random.default_rng(seed)
    points = items[choose_landmarks(similarity, items, 32 if is_costly(similarity) else 128, rng)]
    landmarks = Landmarks(similarity, points)
    center = landmarks(points).mean(axis=0)
    return Proxied(similarity, chain(landmarks, Affine(np.ones(len(center)), center)))


def space_of(similarity: Similarity) -> Space:
    """A servable similarity's Space. A plugin's is checked at every call."""
    with blaming(similarity):
        space: Space = similarity.space()  # type: ignore[attr-defined]
    if isinstance(similarity, Projection | Blend | Proxied):
        return space
    if not isinstance(space, Space) or space.metric not in ("l2", "ip", "l1"):
        raise fault(similarity, 'must return a Space whose metric is "l2", "ip" or "l1"')

    def guarded(function: Map, shape: bool) -> Map:
        def call(values: Features) -> Array:
            with blaming(similarity):
                result = np.asarray(function(values))
                return calls.checked(
                    similarity, result, (len(values), *(values.shape[1:] if shape else result.shape[1:2] or (1,)))
                )

        return call

    scores = space.to_scores and guarded(space.to_scores, True)
    return Space(space.metric, guarded(space.embed_queries, False), guarded(space.embed_items, False), scores)
