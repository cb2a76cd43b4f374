"""A search, from top to bottom: filter, candidates from each shard and source, merge, re-rank."""

import math
from collections.abc import Callable

import faiss
import numpy as np

from simsearch.filters import filtered
from simsearch.index import ranking
from simsearch.index.ranking import Found
from simsearch.model.ranker import Ranker
from simsearch.numeric import parallel
from simsearch.numeric.arrays import Array, blocks
from simsearch.search.request import Request
from simsearch.search.reranking import Candidates, merge_candidates, rerank
from simsearch.search.routing import Mode, Route, modes_of, note_modes, route
from simsearch.search.sources import Source, VectorSource
from simsearch.storage.shard import Shard
from simsearch.storage.state import State
from simsearch.tables import Table

_FEWEST_FOR_THREADS = 64  # waking more threads costs more than fewer queries do
_MOST_IN_BLOCK = 4096  # queries; mapping a block pushes the index out of the cache, so blocks are large

FanOut = Callable[[State, Source, Request], list[Candidates]]
"""Asks each sealed shard somewhere else, with `search_shard`, and returns their answers in order."""


def find_hits(state: State, queries: Table, request: Request, fan_out: FanOut | None = None) -> Found:
    """(scores, positions), each of shape (queries, min(k, items that match))."""
    found = _search_blocks(state, state.ranker.view.with_costly_features(queries), request, fan_out)
    return found.scores, found.positions


def search_each_around(
    state: State, own: Array, request: Request, fan_out: FanOut | None = None
) -> tuple[Table, Array, Array, Array]:
    """(their rows, scores, positions, counts) for items as queries, each left out of its own hits.

    A row's hits are its first `counts`. Where few items pass the filter, one that passes itself has one fewer.
    """
    queries = state.table(own)
    scores, positions, _ = _search_blocks(state, queries, request._replace(k=request.k + 1), fan_out)
    is_own = positions == own[:, None]
    own_last = np.arange(len(own))[:, None], is_own.argsort(axis=1, kind="stable")[:, : request.k]
    counts = np.minimum(request.k, np.count_nonzero(~is_own, axis=1))
    return queries, scores[own_last], positions[own_last], counts


def search_around(
    state: State, own: Array, request: Request, fan_out: FanOut | None = None
) -> tuple[Table, Array, Array]:
    """(their rows, scores, positions), with as many hits as every one of the items has."""
    queries, scores, positions, counts = search_each_around(state, own, request, fan_out)
    width = counts.min(initial=request.k)
    return queries, scores[:, :width], positions[:, :width]


def _search_blocks(state: State, queries: Table, request: Request, fan_out: FanOut | None) -> Candidates:
    """Many queries are searched in blocks, side by side."""
    count = len(queries)
    if not count or not state.live:
        scores, positions = ranking.nothing(count, min(request.k, filtered.count(state, request.conditions)))
        return Candidates(scores.astype(np.float64), positions)
    threads = parallel.thread_count()
    if threads == 1 and count <= _MOST_IN_BLOCK:
        return _search_block(state, queries, request, fan_out)
    if count < _FEWEST_FOR_THREADS:
        faiss.omp_set_num_threads(1)
        try:
            return _search_block(state, queries, request, fan_out)
        finally:
            faiss.omp_set_num_threads(threads)

    def search(block: slice) -> Candidates:
        return _search_block(state, queries.take(block), request, fan_out, block.start)

    if fan_out is not None:  # its workers are the ones that run side by side
        return merge_candidates([search(block) for block in blocks(count, _MOST_IN_BLOCK)], axis=0)
    rounds = math.ceil(count / threads / _MOST_IN_BLOCK)
    return merge_candidates(parallel.run(search, blocks(count, math.ceil(count / threads / rounds))), axis=0)


def _search_block(
    state: State, queries: Table, request: Request, fan_out: FanOut | None, first_row: int = 0
) -> Candidates:
    """Queries that are compared in the same way are searched together."""
    vectors = state.ranker.embed_numbers(queries)
    if vectors is not None:  # whole rows of numbers, for which routing would be a tenth of a lone query's time
        return search_by(Route(VectorSource(vectors)), state, queries, request, fan_out)
    if request.text_only:
        state = state.with_retrieval()
    modes = None if request.model_only or request.text_only else modes_of(state.ranker, queries)
    if modes is not None and not first_row:
        note_modes(state.ranker, modes)
    if modes is None or len(modes) == 1 or (modes == modes[0]).all():
        mode = Mode.MODEL if modes is None else modes.item(0)
        return search_by(route(state, queries, mode, request, first_row), state, queries, request, fan_out)
    found = []
    for mode in np.unique(modes):
        some = queries.take(np.flatnonzero(modes == mode))
        found.append(search_by(route(state, some, mode, request, first_row), state, some, request, fan_out))
    return merge_candidates(found, axis=0).of_queries(modes.argsort(kind="stable").argsort())


def search_by(
    route: Route, state: State, queries: Table, request: Request, fan_out: FanOut | None = None
) -> Candidates:
    """Ask every shard, merge their candidates, and re-rank those if the source needs it."""
    source, reranker = route
    ranker = state.ranker
    asked = request if reranker is None else request._replace(k=reranker.depth(request.k))
    remote = fan_out(state, source, asked) if fan_out else []
    found = remote[0] if remote else search_shard(state.shards[0], ranker, source, asked)
    for number in range(1, len(state.shards)):
        shard = state.shards[number]
        if number < len(remote):
            more = remote[number]
        elif found.scores.shape[1] == asked.k and source.cannot_beat(shard, ranker, found):
            continue
        else:
            more = search_shard(shard, ranker, source, asked)
        more = more._replace(positions=more.positions + state.starts[number])
        found = _best_of(found, more, asked.k) if reranker is None else merge_candidates([found, more])
    if reranker is not None:
        return rerank(reranker, state, queries, found, request.k)
    return Candidates(source.to_scores(ranker, found.scores), found.positions)


def search_shard(shard: Shard, ranker: Ranker, source: Source, request: Request) -> Candidates:
    """The shard's candidates among the rows that pass the filter. Their positions count from its first row."""
    return source.candidates(shard, ranker, request.k, filtered.select(shard, request.conditions), request.exact)


def _best_of(found: Candidates, more: Candidates, k: int) -> Candidates:
    if found.scores.shape[1] == k and not np.count_nonzero(more.scores[:, :1] > found.scores[:, -1:]):
        return found  # a small shard seldom has a hit good enough
    return Candidates(*ranking.merge([found[:2], more[:2]], k))
