"""Finding similar items."""

import math
import numbers
from typing import Any

import numpy as np

from simsearch.collection.hits import Hits, Recommendations
from simsearch.errors import SimsearchError, listed, option, warn
from simsearch.filters.binding import parse_where
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array
from simsearch.protocols import Reranker
from simsearch.search.columns.passages import Passage, as_hits
from simsearch.search.item_scores import recommend_items, weigh_examples
from simsearch.search.pipeline import find_hits, search_each_around
from simsearch.search.plugin_reranking import PluginReranker, Row, rerank_rows
from simsearch.search.request import Request
from simsearch.search.reranking import Candidates
from simsearch.search.session import Session
from simsearch.search.unknown import warn_of_unknown_categories
from simsearch.storage.state import State
from simsearch.tables import Table, read_named_queries, read_queries, records
from simsearch.tables.arguments import as_ids, whole_number
from simsearch.tables.blanks import blank_rows


def search(
    session: Session,
    queries: Any,
    k: int = 10,
    *,
    where: Where = None,
    exact: bool = False,
    min_score: float | None = None,
    rerank: str | Reranker | None = None,
    passages: bool = False,
) -> Hits:
    """The k items most like each query, less any that score below `min_score`.

    A query is compared on the columns that it gives. `where` is such as {"region": "north", "price": {"<": 20}}.
    `rerank` is a re-ranker or its name. It scores the best hits again, and its scores are the hits'.
    With `passages`, each hit is a passage of a text, so an item may come more than once.
    """
    state = session.state
    reranker = None if rerank is None else PluginReranker.of(rerank)
    request = _request(state, k, where, exact, min_score, reranker)
    table, names = read_named_queries(queries, state.ranker.schema, partial=True)
    warn_of_unknown_categories(state, table)
    table = state.ranker.view.with_costly_features(table)
    scores, positions = find_hits(state, table, request, session.fan_out)
    is_matrix = isinstance(queries, np.ndarray) and queries.dtype.kind == "f"  # which has no empty cell
    counts = None if is_matrix else _unless_blank(state, table, positions.shape[1])
    if reranker is not None:
        rows = records(table, state.ranker.schema)
        scores, positions, counts = _reranked(reranker, state, rows, Candidates(scores, positions), counts, k)
    chosen = None
    if passages:
        scores, positions, counts, chosen = _by_passage(state, table, scores, positions, counts, k)
    return Hits(state, table, scores, positions, names, min_score, counts, chosen)


def similar_to(
    session: Session,
    ids: Any,
    k: int = 10,
    *,
    where: Where = None,
    exact: bool = False,
    min_score: float | None = None,
    rerank: str | Reranker | None = None,
    passages: bool = False,
) -> Hits:
    """The k items most like each of some items, leaving that item out."""
    wanted = as_ids(ids)
    if not len(wanted):
        return search(session, [], k, where=where, min_score=min_score, rerank=rerank)
    state = session.state
    reranker = None if rerank is None else PluginReranker.of(rerank)
    request = _request(state, k, where, exact, min_score, reranker)
    own = state.require(wanted)
    table, scores, positions, others = search_each_around(state, own, request, session.fan_out)
    counts = _unless_blank(state, table, others)
    if reranker is not None:
        scores, positions, counts = _reranked(
            reranker, state, state.fields(own), Candidates(scores, positions), counts, k
        )
    chosen = None
    if passages:
        scores, positions, counts, chosen = _by_passage(state, table, scores, positions, counts, k)
    return Hits(state, table, scores, positions, wanted.tolist(), min_score, counts, chosen)


def recommend(
    session: Session,
    like: Any,
    unlike: Any = (),
    k: int = 10,
    *,
    where: Where = None,
    exact: bool = False,
    min_score: float | None = None,
    rerank: str | Reranker | None = None,
    passages: bool = False,
) -> Hits:
    """One list of the k items that are most like some items and least like some others, leaving all of those out.

    A score is the mean of the scores with the liked items, less half the mean of those with the others.
    So is a re-ranker's, which is given each of those items as its query.
    """
    liked = as_ids(() if like is None else like)
    unliked = as_ids(() if unlike is None else unlike)
    if not len(liked):
        raise SimsearchError(f"There is nothing to find more of. Give at least one item, with {option('--like')}.")
    if both := set(liked.tolist()) & set(unliked.tolist()):
        raise SimsearchError(f"The id {listed(map(repr, sorted(both)), 5)} is both liked and unliked. Give it once.")
    state = session.state
    reranker = None if rerank is None else PluginReranker.of(rerank)
    request = _request(state, k, where, exact, min_score, reranker)
    examples, weights = weigh_examples(state.require(liked), state.require(unliked))
    scores, positions = recommend_items(state, examples, weights, request, session.fan_out)
    if reranker is not None:
        rows = state.fields(examples)

        def rescore(_: int, items: list[Row], before: Array) -> Array:
            return np.asarray(weights @ [reranker.rescore(row, items, before) for row in rows])

        scores, positions, _ = rerank_rows(rescore, state, Candidates(scores, positions), np.array([scores.size]), k)
    table = state.table(examples)
    if passages:
        scores, positions, counts, chosen = _by_passage(state, table, scores, positions, None, k)
        return Recommendations(state, table, weights, scores, positions, min_score, counts, chosen)
    return Recommendations(state, table, weights, scores, positions, min_score)


def transform(session: Session, queries: Any) -> Array:
    """The float32 vectors that the index is searched with."""
    ranker = session.state.ranker
    return ranker.embed(read_queries(queries, ranker.schema)).vectors


def _by_passage(
    state: State, queries: Table, scores: Array, positions: Array, counts: Array | None, k: int
) -> tuple[Array, Array, Array, list[list[Passage | None]]]:
    """(scores, positions, how many hits each query has, their passages). The best k lie in the best k items."""
    if not state.ranker.schema.features_of("text"):
        raise SimsearchError(f"No feature is a text, so there are no passages. Leave out {option('--passages', True)}.")
    by_query = []
    for row in range(len(scores)):
        own = row, slice(None if counts is None else counts[row])
        by_query.append(as_hits(state, queries.take(slice(row, row + 1)), scores[own], positions[own], k))
    counts = np.array(list(map(len, by_query)), np.int64)
    is_hit = np.arange(counts.max(initial=0)) < counts[:, None]
    scores = np.full(is_hit.shape, -np.inf)
    positions = np.zeros(is_hit.shape, np.int64)
    scores[is_hit] = [score for hits in by_query for score, _, _ in hits]
    positions[is_hit] = [position for hits in by_query for _, position, _ in hits]
    return scores, positions, counts, [[passage for _, _, passage in hits] for hits in by_query]


def _unless_blank(state: State, queries: Table, counts: Array | int) -> Array | None:
    """How many hits each query keeps, or None for all. One that says nothing has none."""
    blank = blank_rows(queries, state.ranker.schema.features)
    if not blank.any():
        return counts if isinstance(counts, np.ndarray) else None
    warn(f"Query {blank.argmax()} has only empty cells, so it has no hits.")
    return np.where(blank, 0, counts)


def _request(
    state: State, k: int, where: Where, exact: bool, min_score: float | None, reranker: PluginReranker | None
) -> Request:
    if min_score is not None and (not isinstance(min_score, numbers.Real) or math.isnan(min_score)):
        raise SimsearchError(f"{option('--min-score')} takes a number, such as 0.5, and cannot be {min_score!r}.")
    k = whole_number("k", k, 1)
    depth = k if reranker is None else reranker.depth(k)
    return Request(depth, parse_where(where, state), exact, model_only=False)


def _reranked(
    reranker: PluginReranker, state: State, queries: list[Row], found: Candidates, counts: Array | None, k: int
) -> tuple[Array, Array, Array]:
    """(scores, positions, how many hits each query keeps)."""

    def rescore(query: int, items: list[Row], before: Array) -> Array:
        return reranker.rescore(queries[query], items, before)

    if counts is None:
        counts = np.full(len(queries), found.scores.shape[1])
    scores, positions, _ = rerank_rows(rescore, state, found, counts, k)
    return scores, positions, np.minimum(counts, k)
