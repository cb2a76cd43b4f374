"""Encoders for numbers, categories, dates and vectors."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simsearch.arrays import Array, Features, objects, unit

_MOST_DENSE_CATEGORIES = 512


@dataclass(frozen=True)
class Numbers:
    """Numbers as they are. An empty cell takes its column's mean."""

    accepts = "number"
    standardize = True

    def fit(self, values: Array) -> dict[str, Any]:
        present = ~np.isnan(values)
        return {"means": values.sum(axis=0, where=present, dtype=np.float64) / present.sum(axis=0).clip(min=1)}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Array:
        missing = np.isnan(values)
        return np.where(missing, state["means"].astype(values.dtype), values) if missing.any() else values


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
        return {"values": known, "dense": len(known) <= _MOST_DENSE_CATEGORIES}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Features:
        places = {value: place for place, value in enumerate(state["values"])}
        codes = np.fromiter((places.get(value, -1) for value in values), np.int32, len(values))
        if state["dense"]:
            return (codes[:, None] == np.arange(len(places))).astype(np.float32)
        from scipy import sparse

        rows = np.flatnonzero(codes >= 0)
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, codes[rows])), (len(values), len(places)))


@dataclass(frozen=True)
class Vectors:
    """An embedding, scaled to length 1 so that it is compared by cosine."""

    accepts = "vector"
    unit = True

    def fit(self, values: Array) -> dict[str, Any]:
        return {}

    def encode(self, values: Array, state: Mapping[str, Any]) -> Array:
        return unit(np.nan_to_num(values))
