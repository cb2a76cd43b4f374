"""Fitting what a search needs beside the learned map: the plain distance's scales, and word search."""

from dataclasses import replace

import numpy as np

from simsearch.encoders.text.words import Bm25, WordSettings
from simsearch.model.column_scales import fit_columns
from simsearch.model.retrieval import Retrieval
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import sample
from simsearch.tables import Table

# BM25 spreads over twice as widely among the items as an n-gram cosine does, but no more than an embedding's.
_WEIGHT_BESIDE_NGRAMS = 0.3
_WEIGHT_BESIDE_EMBEDDINGS = 0.5
_WORD_ROWS = 100_000


def fit_retrieval(trained: Trained, items: Table, settings: WordSettings) -> Retrieval | None:
    """None where the user named the similarity and nothing was learned: that is then served just as it is."""
    if trained.is_named_similarity:
        return None
    retrieval = fit_columns(trained, items)
    texts = [scaled.part.columns[0] for scaled in retrieval.parts if scaled.is_text]
    weight = settings.word_weight
    if weight is None:
        embedded = any(scaled.is_text and not scaled.part.sparse for scaled in retrieval.parts)
        weight = _WEIGHT_BESIDE_EMBEDDINGS if embedded else _WEIGHT_BESIDE_NGRAMS
    rows = sample(len(items), _WORD_ROWS, np.random.default_rng(0))
    words = {name: Bm25.fit(items.column(name)[rows], settings.language) for name in texts if weight}
    return replace(retrieval, fused=retrieval.plain and bool(texts), words=words, word_weight=weight)
