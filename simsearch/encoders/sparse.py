"""Encoders for a sparse matrix, such as a TfidfVectorizer makes. It is never made dense."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Features


@dataclass(frozen=True)
class RawSparseVectors:
    """Sparse rows as they are. It is what a named similarity is given."""

    accepts = "sparse"

    def fit(self, values: Features) -> dict[str, Any]:
        return {}

    def encode(self, values: Features, state: Mapping[str, Any]) -> Features:
        return values.astype(np.float32)


@dataclass(frozen=True)
class SparseVectors(RawSparseVectors):
    """Sparse rows, scaled to length 1 so that they are compared by cosine."""

    unit = True

    def encode(self, values: Features, state: Mapping[str, Any]) -> Features:
        features = values.astype(np.float32)
        owners = np.repeat(np.arange(features.shape[0]), np.diff(features.indptr))
        lengths = np.sqrt(np.bincount(owners, np.square(features.data, dtype=np.float64)))
        features.data /= np.where(lengths > 0, lengths, 1)[owners]
        return features
