"""Deciding how each query is compared: by the model as a whole row, or on just the columns that it gives."""

import enum
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.index.kinds import Flat
from simsearch.index.vector_index import TUNED_K
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.search.columns.fitting import fit_columns
from simsearch.search.columns.fusion import Fusion
from simsearch.search.columns.near_copies import NearCopySource
from simsearch.search.columns.queries import ask_columns, ask_words
from simsearch.search.columns.source import ColumnSource, Combine
from simsearch.search.gaps import given_cells, has_gaps, is_unseen
from simsearch.search.request import Request
from simsearch.search.reranking import Reranker
from simsearch.search.sources import MaskedSource, ProxySource, ScanSource, SimilarityReranker, Source, VectorSource
from simsearch.similarities.landmarks import is_costly
from simsearch.storage.items import Items
from simsearch.storage.parts import Part
from simsearch.storage.shard import Indexing, Shard
from simsearch.storage.state import State, Version
from simsearch.tables import Table

_WHOLE_SHARE = 2 / 3  # of a typical item's cells: a query that gives as many is a whole row with a few gaps
_SAMPLE_ROWS = 20_000


class Way(enum.IntEnum):
    MODEL = 0
    """A whole row, by the ranker."""
    TEXT = 1
    """Only text and embeddings, by their cosines and their words."""
    BARE_TEXT = 2
    """One text, sought in all the text columns."""
    VECTORS = 3
    """As TEXT, with no words to search for."""
    COLUMNS = 4
    """Some columns, by the plain distance."""
    MASKED = 5
    """Some columns, by the similarity that the user named. Each further set of columns has a further number."""


class Route(NamedTuple):
    source: Source
    reranker: Reranker | None = None
    ranker: Ranker | None = None
    """What shards are searched with, where that is not the stored ranker."""


def ways_of(state: State, queries: Table) -> Array | None:
    """Each query's way, or None where all go to the model."""
    ranker = state.ranker
    schema = ranker.schema
    fused = ranker.retrieval is not None and ranker.retrieval.fused
    unseen = _has_unseen_category(state, queries)
    if not fused and unseen is None and not has_gaps(queries, schema):
        return None
    given = given_cells(queries, schema.features)
    gaps = ~given.all(axis=1)
    learned = state.trained.learner != "none"
    if not learned and state.trained.options.similarity is not None:
        patterns = np.unique(np.packbits(given, axis=1), axis=0, return_inverse=True)[1].ravel()
        return np.where(gaps & given.any(axis=1), Way.MASKED + patterns, Way.MODEL)

    retrieval = with_columns(state).retrieval
    assert retrieval is not None
    by_cosine = {scaled.part.columns[0] for scaled in retrieval.parts if scaled.part.unit}
    is_text = np.array([schema.types[name] == "text" for name in schema.features])
    only_cosines = ~given[:, [name not in by_cosine for name in schema.features]].any(axis=1)
    bare = _is_bare_text(queries, [name for name in schema.features if schema.types[name] == "text"])
    bare &= only_cosines & ~given[:, ~is_text].any(axis=1)

    ways = np.where(only_cosines, Way.VECTORS, Way.COLUMNS)
    ways[only_cosines & given[:, is_text].any(axis=1)] = Way.TEXT
    ways[bare] = Way.BARE_TEXT
    by_column = gaps if unseen is None else gaps | unseen
    if learned:
        cells = np.where(bare, 1, given.sum(axis=1))
        by_column = gaps & (cells < _WHOLE_SHARE * retrieval.typical_cells)
    if fused:
        by_column = by_column | only_cosines
    return np.where(by_column, ways, Way.MODEL)


def _has_unseen_category(state: State, queries: Table) -> Array | None:
    """Marks the queries that a plain ranker would match with any category added since the build, if there are any."""
    retrieval = state.ranker.retrieval
    if retrieval is None or state.trained.learner != "none":
        return None
    marks = [is_unseen(queries, scaled.part) for scaled in retrieval.parts if scaled.is_category]
    return np.asarray(np.logical_or.reduce(marks)) if any(mark.any() for mark in marks) else None


def note_ways(state: State, ways: Array) -> None:
    retrieval = state.ranker.retrieval
    if state.trained.learner != "none" and (ways != Way.MODEL).any() and not (retrieval and retrieval.fused):
        progress.note("The learned model needs most of a row, so a query with few cells gets plain search.")


def _is_bare_text(queries: Table, texts: list[str]) -> Array:
    """A text that comes with no column's name is read into every text column."""
    if len(texts) < 2:
        return np.zeros(len(queries), bool)
    first = queries.column(texts[0])
    same = [queries.column(name) == first for name in texts[1:]]
    return np.asarray(np.logical_and.reduce([first.astype(bool), *same]))


def with_columns(state: State) -> Ranker:
    """The ranker with its `retrieval`. Where none was stored, one is fitted to a sample of the items."""
    if state.ranker.retrieval is not None:
        return state.ranker
    cache = state.current.trained.cache
    if "with columns" not in cache:
        rows = state.table(state.sample(_SAMPLE_ROWS))
        cache["with columns"] = replace(state.ranker, retrieval=fit_columns(state.trained, rows))
    ranker: Ranker = cache["with columns"]
    return ranker


def column_state(trained: Trained, ids: Array, table: Table) -> State:
    """A collection in memory that can be searched by column only."""
    no_vectors = np.zeros((len(ids), 0), np.float32)
    shard = Shard(len(ids), Part.of(Items.of(ids, None)), Part.of(table), Part.of((no_vectors, None)))
    return State(Version(Part.of(trained), None), None, Indexing(Flat(), 1.0, 0), (shard,), 0)


def route(state: State, queries: Table, way: int, request: Request, first_row: int = 0) -> Route:
    """The source of candidates for queries that go the same way, and any re-ranker that those need."""
    if request.text_only:
        return _to_text_columns(state, queries, request)
    if way == Way.MODEL:
        return _to_model(state, queries, request, first_row)
    if way >= Way.MASKED:
        return Route(MaskedSource(queries, queries.take(slice(1))))
    ranker = with_columns(state)
    own_ranker = None if ranker is state.ranker else ranker
    if way == Way.COLUMNS:
        return Route(ask_columns(ranker, queries, Combine.DISTANCE, first_row=first_row), ranker=own_ranker)
    return _to_text(state, ranker, queries, Way(way))._replace(ranker=own_ranker)


def _to_model(state: State, queries: Table, request: Request, first_row: int) -> Route:
    ranker = state.ranker
    if ranker.blend_parts:
        if request.budget and (quick := NearCopySource.of(ranker, queries, request.budget, whole_rows=True)):
            return Route(quick)
        combine = Combine.MEAN if all(each.part.unit for each in ranker.blend_parts) else Combine.DISTANCE
        return Route(ask_columns(ranker, queries, combine, whole_rows=True, first_row=first_row))
    embedded = ranker.embed(queries, first_row=first_row)
    if embedded.features is None:
        return Route(VectorSource(embedded.vectors))
    # A proxy's depth was measured for ten hits among all items. A cheap similarity can afford not to guess at more.
    unmeasured = bool(request.conditions) or request.k > TUNED_K + 1
    scanned = request.exact or is_sparse(embedded.features) or (unmeasured and not is_costly(ranker.similarity))
    if scanned or not any(shard.depth for shard in state.shards):
        return Route(ScanSource(embedded.features))
    return Route(ProxySource(embedded), SimilarityReranker(embedded.features))


def _to_text_columns(state: State, queries: Table, request: Request) -> Route:
    ranker = with_columns(state)
    own_ranker = None if ranker is state.ranker else ranker
    if request.budget and (quick := NearCopySource.of(ranker, queries, request.budget, whole_rows=False)):
        return Route(quick, ranker=own_ranker)
    return Route(ask_columns(ranker, queries, Combine.MEAN, text_only=True), ranker=own_ranker)


def _to_text(state: State, ranker: Ranker, queries: Table, way: Way) -> Route:
    retrieval = ranker.retrieval
    assert retrieval is not None
    combine = Combine.ANY if way == Way.BARE_TEXT else Combine.MEAN
    words, shares = ask_words(ranker, queries) if way != Way.VECTORS else ({}, None)
    only_words = bool(words) and retrieval.word_weight == 1
    source = ColumnSource(combine, False, (), np.zeros(len(queries)))
    if not only_words:
        source = ask_columns(ranker, queries, combine)
    # The index of a plain ranker on embeddings alone holds the same mean cosine.
    indexed = state.trained.learner == "none" and retrieval.encoding.unit and not retrieval.encoding.sparse
    if indexed and combine is Combine.MEAN and not only_words and not has_gaps(queries, ranker.schema):
        source = replace(source, vectors=ranker.embed(queries).vectors)
    source = replace(source, words=words, word_shares=shares, word_weight=retrieval.word_weight)
    return Route(source, Fusion(retrieval.word_weight, retrieval.judged if words else None))
