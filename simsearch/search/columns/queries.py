"""Preparing queries for a search by column: their scaled features, and their words."""

import functools
import itertools
from collections.abc import Container

import numpy as np

from simsearch.encoders.gaps import given_features, is_unseen
from simsearch.model.ranker import Ranker, check_size
from simsearch.model.retrieval import Retrieval, ScaledPart
from simsearch.numeric.arrays import Array, Features
from simsearch.search.columns.source import ColumnSource, Combine, QueryPart
from simsearch.search.columns.text import Sought, TextSource
from simsearch.tables import Schema, Table
from simsearch.tables.blanks import filled_cells, has_gaps

_CATEGORY_SHARE = 0.9  # so that the film called Paris comes before those that were made there


def column_source(
    ranker: Ranker,
    queries: Table,
    combine: Combine,
    *,
    whole_rows: bool = False,
    text_only: bool = False,
    first_row: int = 0,
    but: Container[int] = (),
) -> ColumnSource:
    """The queries as a source. The parts with the numbers in `but` count in a mean, and are left to the caller."""
    parts = ranker.parts(whole_rows)
    givens = []
    for scaled in parts:
        if whole_rows:
            givens.append(np.ones((len(queries), 1), bool))
        elif text_only and not scaled.is_text:
            givens.append(np.zeros((len(queries), 1), bool))
        else:
            givens.append(given_features(queries, scaled.part))
    most = np.zeros(len(queries))  # the weighted sum of cosines, where each is 1
    for scaled, given in zip(parts, givens, strict=True):
        if scaled.part.unit:
            most += scaled.heaviest * given[:, 0]
    offsets = 2 * most
    query_parts = []
    for number, (scaled, given) in enumerate(zip(parts, givens, strict=True)):
        if number in but or not given.any():
            continue
        if scaled.is_category and not whole_rows:
            # By the values themselves. As between one-hot features, a mismatch counts 2, or 1 for an unseen value.
            mismatch = np.where(is_unseen(queries, scaled.part), 1.0, 2.0)[:, None]
            query_parts.append(QueryPart(number, queries.column(scaled.part.columns[0]), given * mismatch))
            continue
        features = scaled.part.encode(queries)
        if scaled.part.unit or scaled.inverted:
            shares = given[:, 0] / np.where(most > 0, most, 1) if combine is Combine.MEAN else given[:, 0]
            features, squared_lengths = _weighted(features, scaled, shares.astype(np.float32))
            if not scaled.part.unit:
                offsets += squared_lengths
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                features = scaled.scale(features)
            check_size(features, first_row)
        query_parts.append(QueryPart(number, features, given))
    return ColumnSource(combine, whole_rows, tuple(query_parts), offsets)


def text_source(ranker: Ranker, queries: Table, combine: Combine) -> TextSource:
    """For queries that give only text and embeddings. With `Combine.ANY`, each is one text, sought in every column."""
    retrieval = ranker.retrieval
    assert retrieval is not None
    sought = _sought(retrieval, ranker.schema, queries, combine)
    own = {number for number, scaled in enumerate(retrieval.parts) if retrieval.has_own_cosine(scaled)}
    if retrieval.word_weight == 1 or all(
        number in own or not each.part.unit for number, each in enumerate(retrieval.parts)
    ):
        return TextSource(sought, ColumnSource(combine, False, (), np.zeros(len(queries))), retrieval.word_weight)
    # The index of a plain ranker on embeddings alone holds the same mean cosine.
    indexed = ranker.is_plain and retrieval.encoding.unit and not retrieval.encoding.sparse
    vectors = None
    if indexed and combine is Combine.MEAN and not has_gaps(queries, ranker.schema):
        vectors = ranker.embed(queries).vectors
    return TextSource(sought, column_source(ranker, queries, combine, but=own), retrieval.word_weight, vectors)


def _sought(retrieval: Retrieval, schema: Schema, queries: Table, combine: Combine) -> list[list[Sought]]:
    @functools.cache  # an explanation repeats the query's text in many rows
    def seek(column: str, text: str | None, cosine_share: float, word_share: float) -> Sought:
        lexicon = retrieval.words[column]
        return Sought(column, lexicon.query(text or ""), cosine_share * (lexicon.grams is not None), word_share)

    texts = schema.features_of("text")
    if combine is Combine.ANY:
        shares = {name: 1 if name in texts else _CATEGORY_SHARE for name in retrieval.words}
        return [[seek(name, text, share, share) for name, share in shares.items()] for text in queries.column(texts[0])]
    weights = {scaled.part.columns[0]: scaled.heaviest for scaled in retrieval.parts if scaled.part.unit}
    sought = []
    for row, given in enumerate(filled_cells(queries, tuple(weights)).tolist()):
        names = list(itertools.compress(weights, given))
        total = sum(weights[name] for name in names)
        names = [name for name in names if name in texts and name in retrieval.words]
        sought.append([seek(name, queries.others[name][row], weights[name] / total, 1 / len(names)) for name in names])
    return sought


def _weighted(features: Features, scaled: ScaledPart, shares: Array) -> tuple[Features, Array]:
    """(the features times their squared factors and their row's share, their products with themselves as they were)."""
    if not scaled.inverted:
        weighted = (features * scaled.squares * shares[:, None]).astype(np.float32)
        return weighted, np.einsum("ij,ij->i", weighted, features)
    from scipy import sparse

    matrix = sparse.csr_array(features)
    rows = np.repeat(np.arange(len(shares)), np.diff(matrix.indptr))
    values = (matrix.data * scaled.squares[matrix.indices] * shares[rows]).astype(np.float32)
    products = np.bincount(rows, values * matrix.data, len(shares))
    columns = matrix.indices.astype(np.int32, copy=False)
    starts = matrix.indptr.astype(np.int32, copy=False)
    return sparse.csr_array((values, columns, starts), matrix.shape), products
