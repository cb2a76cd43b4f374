"""Encoders for numbers, categories, dates and vectors, dense or sparse."""

import functools
import weakref
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.numeric.arrays import Array, Features, factorize, objects, unit
from simsearch.numeric.outliers import robust_means
from simsearch.tables.values.respelling import known_spelling

MOST_DENSE_CATEGORIES = 256  # a dense row then takes 1 kB; learners do better on dense features, so no fewer

_lookups: dict[int, "_Lookup"] = {}


@dataclass(frozen=True)
class Numbers:
    """Numbers as they are. An empty cell takes its column's mean."""

    accepts = "number"
    standardize = True

    def fit(self, values: Array) -> dict[str, Any]:
        return {"means": robust_means(values)}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Array:
        missing = np.isnan(values)
        if not missing.any():
            return values
        return np.where(missing, state["means"].astype(values.dtype), values)


@dataclass(frozen=True)
class Dates:
    """A date as a number of days. An empty cell takes the mean."""

    accepts = "date"
    standardize = True

    def fit(self, values: Array) -> dict[str, Any]:
        return Numbers().fit(_days(values))

    def encode(self, values: Array, state: Mapping[str, Any]) -> Array:
        return Numbers().encode(_days(values), state)


def _days(dates: Array) -> Array:
    days: Array = (dates - np.datetime64(0, "ms")) / np.timedelta64(1, "D")
    return days[:, None]


@dataclass(frozen=True)
class Categories:
    """One feature for each value, an empty cell included. An unseen value is equally far from all of them."""

    accepts = "category"

    def fit(self, values: Array) -> dict[str, Any]:
        known = objects(value for value, _ in Counter(values).most_common())
        return {"values": known, "dense": len(known) <= MOST_DENSE_CATEGORIES}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        codes = codes_among(state["values"], values)
        width = len(state["values"])
        if state["dense"]:
            return (codes[:, None] == np.arange(width)).astype(np.float32)
        from scipy import sparse

        rows = np.flatnonzero(codes >= 0)
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, codes[rows])), (len(values), width))


def codes_among(known: Array, values: Array) -> Array:
    """Each value's place among the known ones, or -1. One that is not known itself finds another spelling of it."""
    lookup = _lookups.get(id(known))
    if lookup is None:  # it is made once for each array, or a lone query would cost as much as the column has values
        lookup = _lookups[id(known)] = _Lookup({value: place for place, value in enumerate(known)})
        weakref.finalize(known, _lookups.pop, id(known), None)
    places = lookup.places
    codes = np.fromiter((places.get(value, -1) for value in values), np.int32, len(values))
    unseen = np.flatnonzero(codes < 0)
    if len(unseen):
        distinct, which = factorize(values[unseen])
        codes[unseen] = np.array([lookup.respelt(value) if value else -1 for value in distinct])[which]
    return codes


@dataclass(frozen=True)
class _Lookup:
    places: dict[str | None, int]

    def respelt(self, value: str) -> int:
        """The place of "7" for "7.0", or of "NEAR BAY" for "near  bay", unless "Near Bay" is known too. Else -1."""
        return self.places.get(known_spelling(value, self.places), self._folded_places.get(_folded(value), -1))

    @functools.cached_property
    def _folded_places(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for value, place in self.places.items():
            if value:
                key = _folded(value)
                places[key] = -1 if key in places else place
        return places


def _folded(value: str) -> str:
    return "".join(value.casefold().split())


@dataclass(frozen=True)
class Vectors:
    """An embedding, scaled to length 1 so that it is compared by cosine."""

    accepts = "vector"
    unit = True

    def fit(self, values: Array) -> dict[str, Any]:
        return {}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Array:
        return unit(np.nan_to_num(values))


@dataclass(frozen=True)
class RawVectors(Numbers):
    """A vector as it is, like so many number columns. It is what a named similarity is given."""

    accepts = "vector"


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
