"""Scores under any servable similarity, for rows that are in memory and have no index."""

from typing import NamedTuple

import numpy as np

from simsearch.index import proxy
from simsearch.index.exact import closeness, rescore, scan
from simsearch.index.ranking import Found
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, Features, blocks
from simsearch.protocols import Similarity, Space
from simsearch.similarities.landmarks import is_costly
from simsearch.similarities.maps import apply
from simsearch.similarities.served import Blend, space_of

_BLOCK_QUERIES = 500


class Embedded(NamedTuple):
    """Rows as an index takes them. The features are there only where the vectors merely approximate the similarity."""

    vectors: Array
    features: Features | None = None

    def take(self, rows: Array | slice) -> "Embedded":
        return Embedded(self.vectors[rows], None if self.features is None else self.features[rows])


def embed(space: Space, features: Features, *, items: bool = False) -> Embedded:
    vectors = apply(space.embed_items if items else space.embed_queries, features)
    return Embedded(np.ascontiguousarray(vectors, np.float32), None if space.to_scores else features)


def to_scores(space: Space, values: Array) -> Array:
    """Scores from an index's closeness. In float64, so that distinct distances stay distinct."""
    values = values.astype(np.float64)
    if space.to_scores is None:
        return values
    return space.to_scores(closeness(values, space.metric))


def nearest(similarity: Similarity, queries: Features, items: Features, k: int) -> tuple[Array, Array, Embedded]:
    """(scores, positions, the embedded queries). Exact, but for a costly similarity."""
    space = space_of(similarity)
    embedded = embed(space, queries)
    depth = proxy.depth_for(k, proxy.UNTUNED_DEPTH)
    through_proxy = space.to_scores is None and is_costly(similarity) and depth < items.shape[0]
    vectors = embed(space, items, items=True).vectors if space.to_scores or through_proxy else None

    def search(block: slice) -> Found:
        if vectors is None:
            return proxy.scan_features(similarity, queries[block], items, k)
        if not through_proxy:
            return scan(embedded.vectors[block], vectors, space.metric, k)
        candidates = scan(embedded.vectors[block], vectors, space.metric, depth)[1]
        return proxy.best_candidates(similarity, queries[block], items, candidates, k)

    found = parallel.run(search, blocks(len(embedded.vectors), _BLOCK_QUERIES))
    values, positions = map(np.concatenate, zip(*found, strict=True))
    return to_scores(space, values), positions, embedded


def paired(similarity: Similarity, first: Features, second: Features) -> Array:
    """The score of each row of `first` with the same row of `second`."""
    if isinstance(similarity, Blend):
        return similarity.paired(first, second)
    space = space_of(similarity)
    own = np.arange(first.shape[0])[:, None]
    if space.to_scores is None:
        return proxy.score_candidates(similarity, first, second, own)[:, 0]
    values = rescore(embed(space, first).vectors, embed(space, second, items=True).vectors, space.metric, own)
    return to_scores(space, values)[:, 0]
