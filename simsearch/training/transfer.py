"""Carries what was measured on the shadow over to the served ranker.

Only the shadow has rows that it never saw. The served ranker was trained again, and may score on another scale.
Both saw the training rows, so their scores among the same few of those tie the two scales together.
"""

from dataclasses import replace

import numpy as np

from simsearch.answers.neighbors import Neighbors
from simsearch.answers.score_map import ScoreMap
from simsearch.answers.vote import USUAL_VOTERS
from simsearch.index import ranking
from simsearch.index.nearest import nearest, paired
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, Features, sample
from simsearch.protocols import Similarity
from simsearch.similarities.landmarks import is_costly
from simsearch.training.split import Split

_PROBES = 400
_GALLERY = 3000
_COSTLY_SHARE = 0.1  # of both, for a costly similarity


def score_map(split: Split, shadow: Ranker, served: Ranker) -> ScoreMap | None:
    gallery, probes = _samples(split, served)
    if served is shadow or len(gallery) < 2:
        return None
    rows = split.table.take(gallery)
    others = (probes + np.random.default_rng(0).integers(1, len(gallery), len(probes))) % len(gallery)

    def near_and_far(ranker: Ranker) -> Array:
        """A learned map draws its own rows together, and a new row may fall anywhere between near and far."""
        features = ranker.view.encode(rows)
        near = _around(ranker.similarity, features, probes)[0]
        far = paired(ranker.similarity, features[probes], features[others])
        return np.concatenate([near.ravel(), far.repeat(near.shape[1])])

    return ScoreMap.between(near_and_far(shadow), near_and_far(served))


def on_served_scale(neighbors: Neighbors, scores: ScoreMap | None) -> Neighbors:
    if scores is None:
        return neighbors
    return replace(neighbors, scores=scores(neighbors.scores))


def own_neighbors(split: Split, ranker: Ranker) -> Neighbors | None:
    """Some labelled rows' neighbours. The ranker has seen them, so these show only the scale of its scores."""
    gallery, probes = _samples(split, ranker)
    if len(gallery) < 2:
        return None
    scores, hits = _around(ranker.similarity, ranker.view.encode(split.table.take(gallery)), probes)
    labels = split.labels
    sizes = np.bincount(labels.codes[labels.rows], minlength=len(labels.values))
    return Neighbors(scores, labels.codes[gallery[hits]], labels.values, sizes)


def _samples(split: Split, ranker: Ranker) -> tuple[Array, Array]:
    """(some labelled rows that were not held out, the places of a few among them)."""
    share = _COSTLY_SHARE if is_costly(ranker.similarity) else 1
    rng = np.random.default_rng(0)
    rows = split.labels.rows[~split.holdout.held[split.labels.rows]]
    gallery = rows[sample(len(rows), int(share * _GALLERY), rng)]
    return gallery, sample(len(gallery), int(share * _PROBES), rng)


def _around(similarity: Similarity, features: Features, probes: Array) -> tuple[Array, Array]:
    """(scores, places) of each probe's nearest other rows."""
    scores, hits, _ = nearest(similarity, features[probes], features, USUAL_VOTERS + 1)
    return ranking.without((scores, hits), probes)
