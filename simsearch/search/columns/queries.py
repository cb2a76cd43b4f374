"""Preparing queries for a search by column: their scaled features, and their words."""

import numpy as np

from simsearch.encoders.gaps import given_features, is_unseen
from simsearch.encoders.text.words import Terms
from simsearch.model.ranker import Ranker, check_size
from simsearch.model.retrieval import ScaledPart
from simsearch.numeric.arrays import Array, Features
from simsearch.search.columns.source import ColumnSource, Combine, QueryPart
from simsearch.tables import Table
from simsearch.tables.blanks import filled_cells


def column_source(
    ranker: Ranker,
    queries: Table,
    combine: Combine,
    *,
    whole_rows: bool = False,
    text_only: bool = False,
    first_row: int = 0,
) -> ColumnSource:
    """The queries as a source, so far with no words."""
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
        if not given.any():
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


def query_words(ranker: Ranker, queries: Table) -> tuple[dict[str, Terms], Array | None]:
    """(the words of each text column that some query gives, `ColumnSource.word_shares`)."""
    if ranker.retrieval is None or not ranker.retrieval.words:
        return {}, None
    columns = ranker.retrieval.words
    given = filled_cells(queries, tuple(columns))
    words = {
        name: bm25.encode_queries(queries.column(name))
        for place, (name, bm25) in enumerate(columns.items())
        if given[:, place].any()
    }
    return words, (1 / given.sum(axis=1).clip(min=1)).astype(np.float32)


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
