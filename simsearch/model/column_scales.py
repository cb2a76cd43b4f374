"""Fitting the plain distance's scales, column by column."""

from dataclasses import replace

import numpy as np

from simsearch.encoders import Encoding, fit_encoding
from simsearch.model.retrieval import Retrieval
from simsearch.model.trained import Trained
from simsearch.numeric.arrays import sample
from simsearch.similarities.maps import Affine, Rescale, standardizer
from simsearch.similarities.served import Blend, Projection
from simsearch.tables import Table
from simsearch.tables.blanks import filled_cells

_SCALED_CELLS = 4_000_000  # means and variances are steady long before that
_FEWEST_SCALED_ROWS = 2000


def with_column_scales(trained: Trained, items: Table) -> Trained:
    return replace(trained, ranker=replace(trained.ranker, retrieval=fit_columns(trained, items)))


def fit_columns(trained: Trained, items: Table) -> Retrieval:
    """Enough to compare a query on the columns that it gives."""
    ranker = trained.ranker
    features = ranker.schema.features
    most = max(_SCALED_CELLS // len(features), _FEWEST_SCALED_ROWS)
    items = items.take(sample(len(items), most, np.random.default_rng(0)))
    encoding = ranker.view if isinstance(ranker.view, Encoding) else fit_encoding(items, ranker.schema)
    typical_cells = float(np.median(filled_cells(items, features).sum(axis=1)))
    return Retrieval(encoding, _plain_scale(trained, encoding, items), typical_cells, plain=not trained.learned)


def _plain_scale(trained: Trained, encoding: Encoding, items: Table) -> Rescale:
    """A plain ranker's own is reused, so that a row's distance is the sum of its columns'."""
    similarity = trained.ranker.similarity
    if not trained.learned and isinstance(similarity, Blend):
        return similarity.scale
    width = sum(part.width for part in encoding.parts)
    factors = np.ones(width, np.float32)
    center = np.zeros(len(encoding.standardized))
    wanted = np.flatnonzero(encoding.standardized)
    if not len(wanted):
        return Rescale(factors, center)
    if not trained.learned and isinstance(similarity, Projection) and isinstance(similarity.query_map, Affine):
        own = similarity.query_map
        assert own.center is not None
        return Rescale(own.matrix, own.center * encoding.standardized, own.limits)
    numbers = np.hstack([part.encode(items) for part in encoding.parts if part.standardize and not part.sparse])
    scale = standardizer(numbers, np.ones(len(wanted), bool))
    assert isinstance(scale, Affine)
    factors[wanted] = scale.matrix
    center[wanted] = scale.center
    return Rescale(factors, center, scale.limits and replace(scale.limits, columns=wanted[scale.limits.columns]))
