"""Finding similar items."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simsearch.collection.hits import Hits, ListedHits, Recommendations
from simsearch.errors import SimsearchError, listed, option, warn
from simsearch.filters.binding import parse_where
from simsearch.filters.syntax import Where
from simsearch.numeric.arrays import Array
from simsearch.protocols import Reranker
from simsearch.search.item_scores import check_example_count, recommend_items, weigh_examples
from simsearch.search.listing import Asked, Distinct, Listing
from simsearch.search.pipeline import find_hits, search_each_around
from simsearch.search.request import Request
from simsearch.search.session import Session
from simsearch.search.shaping import Ranking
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
    boost: Mapping[str, float] | None = None,
    distinct: Distinct = None,
    diverse: float = 0,
    offset: int = 0,
) -> Hits:
    """The k items most like each query, less any that score below `min_score`.

    A query is compared on the columns that it gives. `where` is such as {"region": "north", "price": {"<": 20}}.
    `rerank` is a re-ranker or its name. It scores the best hits again, and its scores are the hits'.
    With `passages`, each hit is a passage of a text, so an item may come more than once.

    These shape the hits, in this order. `boost`, such as {"year": 0.2}, lifts them by their rank in a column.
    `distinct`, such as "brand" or {"brand": 2}, limits how many share a value. `diverse`, from 0 to 1, lowers those
    that are like an earlier hit. `offset` skips the first ones.
    """
    state = session.state
    request = _request(state, k, where, exact)
    listing = Listing.of(state, request, offset, min_score, rerank, passages, boost, distinct, diverse)
    table, names = read_named_queries(queries, state.ranker.schema, partial=True)
    warn_of_unknown_categories(state, table)
    table = state.ranker.view.with_costly_features(table)
    is_matrix = isinstance(queries, np.ndarray) and queries.dtype.kind == "f"  # which has no empty cell
    blank = None if is_matrix else _blank_queries(state, table)
    if listing is None:
        scores, positions = find_hits(state, table, request, session.fan_out)
        counts = None if blank is None else np.where(blank, 0, positions.shape[1])
        return Hits(state, table, scores, positions, names, min_score, counts)

    def find(some: Array, depth: int) -> list[Ranking]:
        scores, positions = find_hits(state, table.take(some), request._replace(k=depth), session.fan_out)
        return _rankings(scores, positions, np.full(len(some), depth), None if blank is None else blank[some])

    asked = Asked(table, find, lambda query: [(records(table.take(np.array([query])), state.ranker.schema)[0], 1)])
    return ListedHits(state, table, listing.hits(asked), names, offset)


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
    boost: Mapping[str, float] | None = None,
    distinct: Distinct = None,
    diverse: float = 0,
    offset: int = 0,
) -> Hits:
    """The k items most like each of some items, leaving that item out. The options are those of `search`."""
    state = session.state
    request = _request(state, k, where, exact)
    listing = Listing.of(state, request, offset, min_score, rerank, passages, boost, distinct, diverse)
    wanted = as_ids(ids)
    if not len(wanted):
        return search(session, [])
    own = state.require(wanted)
    if listing is None:
        table, scores, positions, counts = search_each_around(state, own, request, session.fan_out)
        if (blank := _blank_queries(state, table)) is not None:
            counts[blank] = 0
        return Hits(state, table, scores, positions, wanted.tolist(), min_score, counts)
    table = state.table(own)
    blank = _blank_queries(state, table)

    def find(some: Array, depth: int) -> list[Ranking]:
        _, scores, positions, counts = search_each_around(state, own[some], request._replace(k=depth), session.fan_out)
        return _rankings(scores, positions, counts, None if blank is None else blank[some])

    asked = Asked(table, find, lambda query: [(state.fields(own[[query]])[0], 1)])
    return ListedHits(state, table, listing.hits(asked), wanted.tolist(), offset)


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
    boost: Mapping[str, float] | None = None,
    distinct: Distinct = None,
    diverse: float = 0,
    offset: int = 0,
) -> Hits:
    """One list of the k items that are most like some items and least like some others, leaving all of those out.

    A score is the mean of the scores with the liked items, less half the mean of those with the others.
    So is a re-ranker's, which is given each of those items as its query. The options are those of `search`.
    """
    liked = as_ids(() if like is None else like)
    unliked = as_ids(() if unlike is None else unlike)
    if not len(liked):
        raise SimsearchError(f"There is nothing to find more of. Give at least one item, with {option('--like')}.")
    if both := set(liked.tolist()) & set(unliked.tolist()):
        raise SimsearchError(f"The id {listed(map(repr, sorted(both)), 5)} is both liked and unliked. Give it once.")
    state = session.state
    request = _request(state, k, where, exact)
    listing = Listing.of(state, request, offset, min_score, rerank, passages, boost, distinct, diverse)
    listing = listing or Listing(state, request.conditions, request.k, min_score)
    examples, weights = weigh_examples(state.require(liked), state.require(unliked))
    if rerank is not None:
        check_example_count(examples)
    table = state.table(examples)

    def find(_: Array, depth: int) -> list[Ranking]:
        return [Ranking(*recommend_items(state, examples, table, weights, request._replace(k=depth), session.fan_out))]

    asked = Asked(table.take(slice(1)), find, lambda _: list(zip(state.fields(examples), weights, strict=True)))
    return Recommendations(state, table, weights, listing.hits(asked), offset)


def transform(session: Session, queries: Any) -> Array:
    """The float32 vectors that the index is searched with."""
    ranker = session.state.ranker
    return ranker.embed(read_queries(queries, ranker.schema)).vectors


def _request(state: State, k: int, where: Where, exact: bool) -> Request:
    return Request(whole_number("k", k, 1), parse_where(where, state), exact, model_only=False)


def _blank_queries(state: State, queries: Table) -> Array | None:
    """Marks those that say nothing, and so have no hits, if there are any."""
    blank = blank_rows(queries, state.ranker.schema.features)
    if blank.any():
        blank &= ~state.ranker.has_own_vector(queries)
    if not blank.any():
        return None
    name = "This query" if len(blank) == 1 else f"Query {blank.argmax()}"
    warn(f"{name} has only empty cells, so it has no hits.")
    return blank


def _rankings(scores: Array, positions: Array, counts: Array, blank: Array | None) -> list[Ranking]:
    """The first `counts` hits of each query."""
    if blank is not None:
        counts = np.where(blank, 0, counts)
    return [Ranking(*own).take(slice(count)) for *own, count in zip(scores, positions, counts, strict=True)]
