"""Scores against a few chosen items, as a search would give them, and "more like these" by those scores."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.index import ranking
from simsearch.model.ranker import Ranker
from simsearch.numeric.arrays import Array, blocks
from simsearch.search.pipeline import FanOut, find_hits, search_by
from simsearch.search.request import Request
from simsearch.search.routing import Mode, Route, modes_of, route
from simsearch.search.sources import MaskedSource, VectorSource
from simsearch.similarities.served import Projection
from simsearch.storage.parts import Part
from simsearch.storage.shard import Batch, unindexed
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.tables.blanks import filled_cells

_BLOCK_ITEMS = 4096

MOST_EXAMPLES = 1000

_UNLIKE_WEIGHT = 0.5  # as in Rocchio's rule, what is wanted counts for more than what is not
_POOL = 1000  # candidates, shared among the liked items


def compared_columns(state: State, query: Table) -> tuple[str, ...]:
    """The columns that a search compares one query row on."""
    features = state.ranker.schema.features
    if _mode_of(state, query) == Mode.MODEL:
        return features
    return tuple(name for name, given in zip(features, filled_cells(query, features)[0], strict=True) if given)


def scorer_like(state: State, query: Table, positions: Array) -> Callable[[Table], Array]:
    """A function from query rows to their scores with some items, of shape (rows, positions).

    Every row is compared in the way that a search compares `query`, so that the scores are all on one scale.
    """
    mode = _mode_of(state, query)
    few = _with_only(state, positions)
    request = Request(len(positions), exact=True)

    def score(rows: Table) -> Array:
        rows = state.ranker.view.with_costly_features(rows)
        chosen = route(few, rows, mode, request)
        if isinstance(chosen.source, MaskedSource):
            chosen = chosen._replace(source=MaskedSource(rows, query.take(np.zeros(len(rows), int))))
        scores, places, _ = search_by(chosen, few, rows, request)
        return _by_place(scores, places)

    return score


def scores_with(state: State, queries: Table, positions: Array) -> Iterator[Array]:
    """The queries' scores with one block of the items after another, each query compared in its own way."""
    for block in blocks(len(positions), _BLOCK_ITEMS):
        request = Request(block.stop - block.start, exact=True, model_only=False)
        scores, places = find_hits(_with_only(state, positions[block]), queries, request)
        yield _by_place(scores, places)


def _with_only(state: State, positions: Array) -> State:
    """Without the boost from judged queries, which depends on what a query finds among all the items."""
    ranker = state.ranker
    batch = Batch(state.ids(positions), None, state.table(positions))
    few = replace(state, sealed=(unindexed(batch.embedded(ranker)),), tail=None)
    if ranker.retrieval is None or ranker.retrieval.judged is None:
        return few
    ranker = replace(ranker, retrieval=replace(ranker.retrieval, judged=None))
    return few.with_model(Part.of(replace(state.trained, ranker=ranker)))


def _by_place(scores: Array, places: Array) -> Array:
    return np.take_along_axis(scores, places.argsort(axis=1), axis=1)


def _mode_of(state: State, query: Table) -> int:
    modes = modes_of(state.ranker, query)
    return Mode.MODEL if modes is None else int(modes[0])


def weigh_examples(liked: Array, unliked: Array) -> tuple[Array, Array]:
    """(their positions, the liked ones first; what each one's score counts for)."""
    liked = np.unique(liked)
    unliked = np.unique(unliked)
    weights = np.full(len(liked) + len(unliked), 1 / len(liked))
    weights[len(liked) :] = -_UNLIKE_WEIGHT / max(len(unliked), 1)
    return np.concatenate([liked, unliked]), weights


def check_example_count(examples: Array) -> None:
    """For work that is done once for each of them."""
    if len(examples) > MOST_EXAMPLES:
        raise SimsearchError(
            f"That is {len(examples):,} items to go by, and the limit is {MOST_EXAMPLES:,}. Give fewer."
        )


def recommend_items(
    state: State, examples: Array, rows: Table, weights: Array, request: Request, fan_out: FanOut | None
) -> tuple[Array, Array]:
    """(scores, positions) of the hits. `rows` are the examples' own."""
    if not _scores_by_products(state.ranker, rows):
        return _among_neighbors(state, examples, rows, weights, request, fan_out)
    # A sum of inner products is the inner product with a sum, so one search serves a history of any length.
    source = VectorSource(weights[None].astype(np.float32) @ state.ranker.embed(rows).vectors)
    deeper = request._replace(k=request.k + len(examples))
    (scores,), (positions,), _ = search_by(Route(source), state, rows, deeper, fan_out)
    others = np.flatnonzero(~np.isin(positions, examples))[: request.k]
    return scores[others], positions[others]


def _scores_by_products(ranker: Ranker, queries: Table) -> bool:
    if not (isinstance(ranker.similarity, Projection) and ranker.similarity.metric == "ip"):
        return False
    modes = modes_of(ranker, queries)
    return modes is None or bool((modes == Mode.MODEL).all())


def _among_neighbors(
    state: State, examples: Array, rows: Table, weights: Array, request: Request, fan_out: FanOut | None
) -> tuple[Array, Array]:
    """The candidates are the liked items' neighbours, or all items if the request is exact."""
    check_example_count(examples)
    liked = np.flatnonzero(weights > 0)
    depth = max(_POOL // len(liked), 2 * request.k) + len(examples)
    if request.exact:
        liked = liked[:1]
        depth = state.live
    neighbors = find_hits(state, rows.take(liked), request._replace(k=depth), fan_out)[1]
    pool = np.setdiff1d(neighbors, examples)
    if not len(pool):
        return np.zeros(0), pool
    scores = np.concatenate([weights @ block for block in scores_with(state, rows, pool)])
    (best,), (places,) = ranking.top(scores[None], request.k)
    return best, pool[places]
