"""What `evaluate` compares a search with: the plain distance, and exact search."""

import math
from dataclasses import replace

from simsearch.index import ranking
from simsearch.index.ranking import Found
from simsearch.model.ranker import Ranker
from simsearch.search.pipeline import FanOut, find_hits
from simsearch.search.request import Request
from simsearch.similarities.landmarks import is_costly
from simsearch.storage.parts import Part
from simsearch.storage.shard import unindexed
from simsearch.storage.state import State
from simsearch.tables import Table
from simsearch.training.plan import resolve

_MAX_FITTED_ROWS = 100_000
_RECALL_QUERIES = 1000
_RECALL_QUERIES_IF_COSTLY = 20


def plain_ranker(state: State) -> Ranker:
    """Where nothing was learned, that is the collection's own. Otherwise it takes over the stored costly features."""
    if state.ranker.is_plain:
        return state.ranker
    rows = state.table(state.sample(_MAX_FITTED_ROWS))
    return resolve(state.trained.options).plain(rows, state.ranker.schema, state.ranker.view)


def search_exactly(ranker: Ranker, state: State, queries: Table, request: Request) -> Found:
    """Under a ranker other than the collection's, one shard's vectors are made and held at a time."""
    request = request._replace(exact=True)
    if ranker is state.ranker:
        return find_hits(state, queries, request)
    version = replace(state.current, trained=Part.of(replace(state.trained, ranker=ranker)))
    found = []
    for shard, start in zip(state.shards, state.starts, strict=False):
        embedded = shard.batch(slice(None), embedded=False).embedded(ranker)
        other = replace(unindexed(embedded), removed=shard.removed)
        alone = replace(state, current=version, sealed=(other,), tail=None)
        scores, rows = find_hits(alone, queries, request)
        found.append((scores, rows + start))
    return ranking.merge(found, request.k)


def index_recall(state: State, queries: Table, k: int, fan_out: FanOut | None) -> float:
    """The share of the exact hits that an ordinary search finds, on a sample of the queries."""
    most = _RECALL_QUERIES_IF_COSTLY if is_costly(state.ranker.similarity) else _RECALL_QUERIES
    some = queries.take(slice(None, None, math.ceil(len(queries) / most)))
    found = find_hits(state, some, Request(k), fan_out)[0]
    true = find_hits(state, some, Request(k, exact=True), fan_out)[0]
    return float(ranking.recalls(found, true).mean())
