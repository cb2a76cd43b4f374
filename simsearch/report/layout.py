"""The map of the queries, before and after learning."""

from collections import Counter
from typing import Any

import numpy as np

from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, sample
from simsearch.report.figures import COLORS, scatter
from simsearch.similarities.calls import pairwise
from simsearch.similarities.landmarks import is_costly
from simsearch.tables import Table
from simsearch.training.evidence import Evidence, Side

_MAPPED = 600  # t-SNE takes about two seconds for these
_MAPPED_IF_COSTLY = 150
_FEWEST_MAPPED = 5
_PERPLEXITY = 30  # t-SNE's usual neighbourhood


def query_map(found: Evidence, truth: Array, confusions: Counter[tuple[str, str]]) -> dict[str, Any] | None:
    """The same queries under each similarity. Of many classes, those that the two together confuse most."""
    sizes = Counter(truth)
    confused = [name for pair, _ in confusions.most_common() for name in pair if name in sizes]
    ranked = list(dict.fromkeys(confused + [name for name, _ in sizes.most_common()]))
    colors = dict(zip(sorted(ranked[: len(COLORS)]), COLORS, strict=False))
    rows = np.flatnonzero([name in colors for name in truth])
    most = _MAPPED_IF_COSTLY if is_costly(found.learned.ranker.similarity) else _MAPPED
    rows = rows[sample(len(rows), most, np.random.default_rng(0))]
    if len(rows) < _FEWEST_MAPPED:
        return None

    def draw(side: Side) -> str:
        painted = np.array([colors[name] for name in truth[rows]])
        return scatter(_in_the_plane(side.ranker, found.queries.take(rows)), painted, ~found.right(side)[rows])

    return {
        "plain": draw(found.baseline),
        "learned": draw(found.learned),
        "legend": colors,
        "rows": len(rows),
        "classes": len(sizes),
    }


def _in_the_plane(ranker: Ranker, rows: Table) -> Array:
    """By t-SNE on the similarity's own scores, so that it serves every kind of similarity."""
    from sklearn.manifold import TSNE

    features = ranker.view.encode(rows)
    scores = pairwise(ranker.similarity, features, features).astype(np.float64)
    own = scores.diagonal()
    # s(u, u) + s(v, v) − s(u, v) − s(v, u) is the squared distance under an inner product, and else twice the distance.
    gaps = (own[:, None] + own - scores - scores.T).clip(min=0)
    if ranker.space.metric == "ip":
        gaps = np.sqrt(gaps)
    perplexity = min(_PERPLEXITY, (len(rows) - 1) / 3)
    layout = TSNE(perplexity=perplexity, metric="precomputed", init="random", max_iter=500, random_state=0)
    return np.asarray(layout.fit_transform(gaps / (gaps.mean() or 1)))
