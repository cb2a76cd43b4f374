"""Fitting what a search needs beside the learned map: the plain distance's scales, and word search."""

from dataclasses import replace

import numpy as np

from simsearch.encoders import Encoding, fit_encoding
from simsearch.encoders.words import Bm25, WordSettings
from simsearch.model.retrieval import Retrieval
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import sample
from simsearch.search.gaps import given_cells
from simsearch.similarities.maps import Affine, Rescale, standardizer
from simsearch.similarities.served import Blend, Projection
from simsearch.tables import Table

# BM25 spreads over twice as widely among the items as an n-gram cosine does, but no more than an embedding's.
_WEIGHT_BESIDE_NGRAMS = 0.3
_WEIGHT_BESIDE_EMBEDDINGS = 0.5
_SCALED_CELLS = 4_000_000  # means and variances are steady long before that
_FEWEST_SCALED_ROWS = 2000
_WORD_ROWS = 100_000


def fit_columns(trained: Trained, items: Table) -> Retrieval:
    """Enough to compare a query on the columns that it gives."""
    ranker = trained.ranker
    features = ranker.schema.features
    most = max(_SCALED_CELLS // len(features), _FEWEST_SCALED_ROWS)
    items = items.take(sample(len(items), most, np.random.default_rng(0)))
    encoding = ranker.view if isinstance(ranker.view, Encoding) else fit_encoding(items, ranker.schema)
    typical_cells = float(np.median(given_cells(items, features).sum(axis=1)))
    return Retrieval(encoding, _plain_scale(trained, encoding, items), typical_cells)


def _plain_scale(trained: Trained, encoding: Encoding, items: Table) -> Rescale:
    """A plain ranker lends its own, so that a row's distance is the sum of its columns'."""
    similarity = trained.ranker.similarity
    if trained.learner == "none" and isinstance(similarity, Blend):
        return similarity.scale
    width = sum(part.width for part in encoding.parts)
    factors = np.ones(width, np.float32)
    center = np.zeros(len(encoding.standardized))
    wanted = np.flatnonzero(encoding.standardized)
    if not len(wanted):
        return Rescale(factors, center)
    if trained.learner == "none" and isinstance(similarity, Projection) and isinstance(similarity.query_map, Affine):
        own = similarity.query_map
        assert own.center is not None
        return Rescale(own.matrix, own.center * encoding.standardized, own.limits)
    numbers = np.hstack([part.encode(items) for part in encoding.parts if part.standardize and not part.sparse])
    scale = standardizer(numbers, np.ones(len(wanted), bool))
    assert isinstance(scale, Affine)
    factors[wanted] = scale.matrix
    center[wanted] = scale.center
    return Rescale(factors, center, scale.limits and replace(scale.limits, columns=wanted[scale.limits.columns]))


def fit_retrieval(trained: Trained, items: Table, settings: WordSettings) -> Retrieval | None:
    """None where the user named the similarity and nothing was learned: that is then served just as it is."""
    plain = trained.learner == "none"
    if plain and trained.options.similarity is not None:
        return None
    retrieval = fit_columns(trained, items)
    texts = [scaled.part.columns[0] for scaled in retrieval.parts if scaled.is_text]
    weight = settings.word_weight
    if weight is None:
        embedded = any(scaled.is_text and not scaled.part.sparse for scaled in retrieval.parts)
        weight = _WEIGHT_BESIDE_EMBEDDINGS if embedded else _WEIGHT_BESIDE_NGRAMS
    rows = sample(len(items), _WORD_ROWS, np.random.default_rng(0))
    words = {name: Bm25.fit(items.column(name)[rows], settings.language) for name in texts if weight}
    return replace(retrieval, fused=plain and bool(texts), words=words, word_weight=weight)
