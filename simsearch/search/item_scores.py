"""Scores against a few chosen items, as a search would give them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from simsearch.encoders.gaps import given_cells
from simsearch.numeric.arrays import Array, blocks
from simsearch.search.pipeline import find_hits, search_by
from simsearch.search.request import Request
from simsearch.search.routing import Mode, modes_of, route
from simsearch.search.sources import MaskedSource
from simsearch.storage.parts import Part
from simsearch.storage.shard import Batch, unindexed
from simsearch.storage.state import State
from simsearch.tables import Table

_BLOCK_ITEMS = 4096


def compared_columns(state: State, query: Table) -> tuple[str, ...]:
    """The columns that a search compares one query row on."""
    features = state.ranker.schema.features
    if _mode_of(state, query) == Mode.MODEL:
        return features
    return tuple(name for name, given in zip(features, given_cells(query, features)[0], strict=True) if given)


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
