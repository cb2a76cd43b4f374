"""Deciding how each query is compared: by the model as a whole row, or on just the columns that it gives."""

import enum
from typing import NamedTuple

import numpy as np

from simsearch import progress
from simsearch.encoders.gaps import is_unseen
from simsearch.index.kinds import Flat
from simsearch.index.vector_index import TUNED_K
from simsearch.model.ranker import Ranker
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import Array, is_sparse
from simsearch.search.columns.fusion import Fusion
from simsearch.search.columns.near_copies import NearCopySource
from simsearch.search.columns.queries import column_source, text_source
from simsearch.search.columns.source import Combine
from simsearch.search.request import Request
from simsearch.search.reranking import Rescorer
from simsearch.search.sources import MaskedSource, ProxySource, ScanSource, SimilarityReranker, Source, VectorSource
from simsearch.similarities.landmarks import is_costly
from simsearch.storage.items import Items
from simsearch.storage.parts import Part
from simsearch.storage.shard import Indexing, Shard
from simsearch.storage.state import State, Version
from simsearch.tables import Table
from simsearch.tables.blanks import filled_cells, has_gaps
from simsearch.tables.queries import are_bare_texts

_WHOLE_SHARE = 2 / 3  # of a typical item's cells: a query that gives as many is a whole row with a few gaps


class Mode(enum.IntEnum):
    MODEL = 0
    """A whole row, by the ranker."""
    TEXT = 1
    """Only text and embeddings, by their cosines and their words."""
    BARE_TEXT = 2
    """One text, sought in all the columns of texts, categories and tokens."""
    VECTORS = 3
    """As TEXT, with no words to search for."""
    COLUMNS = 4
    """Some columns, by the plain distance."""
    MASKED = 5
    """Some columns, by the similarity that the user named."""


class Route(NamedTuple):
    source: Source
    reranker: Rescorer | None = None


def modes_of(ranker: Ranker, queries: Table) -> Array | None:
    """Each query's mode, or None where all go to the model."""
    schema = ranker.schema
    if (
        ranker.fuses
        and ranker.own_vectors is None
        and len(schema.features) == 1
        and all(queries.others[schema.features[0]])
    ):
        return np.full(len(queries), Mode.TEXT.value)  # it spares a lone query the work below
    has_new_category = _has_new_category(ranker, queries)
    if not ranker.fuses and has_new_category is None and not has_gaps(queries, schema):
        return None
    given = filled_cells(queries, schema.features)
    is_whole = given.all(axis=1)
    retrieval = ranker.retrieval
    if retrieval is None:
        return np.where(is_whole | ~given.any(axis=1), Mode.MODEL, Mode.MASKED)

    texts = schema.features_of("text")
    text_columns = np.isin(schema.features, texts)
    by_cosine = [scaled.part.columns[0] for scaled in retrieval.parts if scaled.part.unit]
    cosine_columns = np.isin(schema.features, by_cosine)
    only_cosines = ~given[:, ~cosine_columns].any(axis=1)
    has_text = given[:, text_columns].any(axis=1)
    is_bare_text = only_cosines & ~given[:, ~text_columns].any(axis=1) & are_bare_texts(queries, texts)
    if not ranker.is_plain:
        cells = np.where(is_bare_text, 1, given.sum(axis=1))
        is_whole |= cells >= _WHOLE_SHARE * retrieval.typical_cells
    if has_new_category is not None:
        is_whole &= ~has_new_category

    first_that_holds = {
        Mode.MODEL: (is_whole & ~(only_cosines & ranker.fuses)) | ranker.has_own_vector(queries),
        Mode.BARE_TEXT: is_bare_text,
        Mode.TEXT: only_cosines & has_text,
        Mode.VECTORS: only_cosines,
    }
    return np.select(list(first_that_holds.values()), list(first_that_holds), Mode.COLUMNS)


def _has_new_category(ranker: Ranker, queries: Table) -> Array | None:
    """Marks the queries that a plain ranker would match with any category added since the build, if there are any."""
    if not ranker.is_plain:
        return None
    marks = [is_unseen(queries, scaled.part) for scaled in ranker.parts(whole_rows=False) if scaled.is_category]
    return np.asarray(np.logical_or.reduce(marks)) if any(mark.any() for mark in marks) else None


def note_modes(ranker: Ranker, modes: Array) -> None:
    if not (ranker.is_plain or ranker.fuses or np.isin(modes, (Mode.MODEL, Mode.MASKED)).all()):
        progress.note("The learned model needs most of a row, so a query with few cells gets plain search.")


def column_state(trained: Trained, ids: Array, table: Table) -> State:
    """A collection in memory that can be searched by column only."""
    no_vectors = np.zeros((len(ids), 0), np.float32)
    shard = Shard(len(ids), Part.of(Items.of(ids, None)), Part.of(table), Part.of((no_vectors, None)))
    return State(Version(Part.of(trained), None), None, Indexing(Flat(), 1.0, 0), (shard,), 0).with_retrieval()


def route(state: State, queries: Table, mode: int, request: Request, first_row: int = 0) -> Route:
    """The source of candidates for queries of one mode, and any re-ranker that those need."""
    ranker = state.ranker
    if request.text_only:
        return _to_text_columns(ranker, queries, request)
    if mode == Mode.MODEL:
        return _to_model(state, queries, request, first_row)
    if mode == Mode.MASKED:
        return Route(MaskedSource(queries, queries))
    if mode == Mode.COLUMNS:
        return Route(column_source(ranker, queries, Combine.DISTANCE, first_row=first_row))
    return _to_text(ranker, queries, Mode(mode))


def _to_model(state: State, queries: Table, request: Request, first_row: int) -> Route:
    ranker = state.ranker
    if ranker.blend_parts:
        if request.budget and (quick := NearCopySource.of(ranker, queries, request.budget, whole_rows=True)):
            return Route(quick)
        combine = Combine.MEAN if all(each.part.unit for each in ranker.blend_parts) else Combine.DISTANCE
        return Route(column_source(ranker, queries, combine, whole_rows=True, first_row=first_row))
    embedded = ranker.embed(queries, first_row=first_row)
    if embedded.features is None:
        return Route(VectorSource(embedded.vectors))
    # A proxy's depth was measured for ten hits among all items. A cheap similarity can afford not to guess at more.
    unmeasured = bool(request.conditions) or request.k > TUNED_K + 1
    scanned = request.exact or is_sparse(embedded.features) or (unmeasured and not is_costly(ranker.similarity))
    if scanned or not any(shard.depth for shard in state.shards):
        return Route(ScanSource(embedded.features))
    return Route(ProxySource(embedded), SimilarityReranker(embedded.features))


def _to_text_columns(ranker: Ranker, queries: Table, request: Request) -> Route:
    if request.budget and (quick := NearCopySource.of(ranker, queries, request.budget, whole_rows=False)):
        return Route(quick)
    return Route(column_source(ranker, queries, Combine.MEAN, text_only=True))


def _to_text(ranker: Ranker, queries: Table, mode: Mode) -> Route:
    retrieval = ranker.retrieval
    assert retrieval is not None
    if mode == Mode.VECTORS:
        return Route(column_source(ranker, queries, Combine.MEAN))
    source = text_source(ranker, queries, Combine.ANY if mode == Mode.BARE_TEXT else Combine.MEAN)
    return Route(source, Fusion(retrieval.word_weight, retrieval.judged if retrieval.words else None))
