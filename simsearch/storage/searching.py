"""Searching a state: each block of queries is embedded, sent to every shard, and merged."""

import math
from collections.abc import Callable
from typing import NamedTuple

import faiss
import numpy as np

from simsearch import parallel
from simsearch.arrays import Array, blocks
from simsearch.index import ranking
from simsearch.index.finder import Embedded, to_scores
from simsearch.index.ranking import Found
from simsearch.learners.metric import LearnedMetric
from simsearch.storage.filters import Condition, select
from simsearch.storage.shard import Shard
from simsearch.storage.state import State
from simsearch.tables import Table

_FEWEST_SHARED, _MOST_IN_BLOCK = 64, 2048


class Request(NamedTuple):
    k: int
    conditions: tuple[Condition, ...] = ()
    exact: bool = False


FanOut = Callable[[State, Embedded, Request], list[Found]]
"""Asks each sealed shard somewhere else, with `search_shard`, and returns their answers in order."""


def search_shard(shard: Shard, metric: LearnedMetric, queries: Embedded, request: Request) -> Found:
    return shard.finder(metric).find(queries, request.k, select(shard, request.conditions), request.exact)


def search(state: State, queries: Table, request: Request, fan_out: FanOut | None = None) -> tuple[Array, Array, Array]:
    """(scores, positions, ids), each of shape (queries, min(k, items that match))."""
    count, metric = len(queries), state.model
    if not count or not state.shards:
        scores, positions = ranking.nothing(count, min(request.k, matching(state, request.conditions)))
        return scores.astype(np.float64), positions, positions.astype(str)
    queries = metric.view.keep(queries)

    def answer(table: Table, first_row: int = 0) -> tuple[Array, Array, Array]:
        values, positions = _find(state, metric.embed(table, first_row=first_row), request, fan_out)
        return to_scores(metric.space, values), positions, state.ids(positions)

    threads = parallel.thread_count()
    if threads == 1 and count <= _MOST_IN_BLOCK:
        return answer(queries)
    if fan_out or count < _FEWEST_SHARED:
        faiss.omp_set_num_threads(1)  # waking more threads costs more than a few queries do
        try:
            return answer(queries)
        finally:
            faiss.omp_set_num_threads(threads)
    size = math.ceil(count / (threads * math.ceil(count / threads / _MOST_IN_BLOCK)))
    parts = parallel.run(lambda block: answer(queries.take(block), block.start), blocks(count, size))
    scores, positions, ids = (np.concatenate(thirds) for thirds in zip(*parts, strict=True))
    return scores, positions, ids


def _find(state: State, queries: Embedded, request: Request, fan_out: FanOut | None) -> Found:
    """The best of all shards. A small one seldom has a hit good enough, so it is passed over as early as can be."""
    found = fan_out(state, queries, request) if fan_out else []
    values, positions = found[0] if found else search_shard(state.shards[0], state.model, queries, request)
    for number, shard in enumerate(state.shards[1:], 1):
        full = values.shape[1] == request.k
        if number < len(found):
            others, rows = found[number]
        elif full and len(values) == 1 and shard.finder(state.model).ruled_out(queries, values.item(-1)):
            continue
        else:
            others, rows = search_shard(shard, state.model, queries, request)
        if not full or np.count_nonzero(others[:, :1] > values[:, -1:]):
            values, positions = ranking.merge([(values, positions), (others, rows + state.starts[number])], request.k)
    return values, positions


def search_around(
    state: State, own: Array, request: Request, fan_out: FanOut | None = None
) -> tuple[Table, Array, Array]:
    """(their rows, scores, positions) for items as queries, each left out of its own hits."""
    queries = state.table(own)
    scores, positions, _ = search(state, queries, Request(request.k + 1, request.conditions, request.exact), fan_out)
    if positions.shape[1] > request.k or (positions == own[:, None]).any():
        scores, positions = ranking.without((scores, positions), own)
    return queries, scores, positions


def matching(state: State, conditions: tuple[Condition, ...]) -> int:
    selections = [select(shard, conditions) for shard in state.shards]
    return sum(
        shard.count if chosen is None else chosen.count for shard, chosen in zip(state.shards, selections, strict=True)
    )
