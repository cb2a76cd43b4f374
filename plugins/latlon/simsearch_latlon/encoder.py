"""Latitude and longitude as a point on the globe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simsearch import SimsearchError
from simsearch.protocols import setting

EARTH_KM = 6371.0088
LEAST_SPREAD_KM = 1e-6  # below a millimetre, all the rows are one place


@dataclass(frozen=True)
class LatLon:
    """Two columns of degrees, latitude first, as a point in space: nearer on the globe is nearer here.

    Choose it with --encoder LAT,LON=latlon. A row with an empty cell is put at the centre of the data.
    """

    accepts = "number"
    km: float | None = setting(
        None, "the distance that counts as one deviation of another column; by default, the data's spread", above=0
    )

    def fit(self, values: NDArray[Any]) -> dict[str, Any]:
        points = _points(values)
        points = points[~np.isnan(points).any(axis=1)]
        if not len(points):
            raise SimsearchError("The encoder latlon found no row with both a latitude and a longitude. Fill some in.")
        # One scale for all three axes keeps distances true. A total variance of 2 is that of two standardised columns.
        spread = float(np.sqrt(points.var(axis=0).sum() / 2))
        if spread <= LEAST_SPREAD_KM:
            spread = 1.0
        return {"center": points.mean(axis=0), "km": self.km or spread}

    def encode(self, values: NDArray[Any], state: Mapping[str, Any]) -> NDArray[Any]:
        features = (_points(values) - state["center"]) / state["km"]
        return np.where(np.isnan(values).any(axis=1, keepdims=True), 0.0, features)

    def examples(self) -> NDArray[Any]:
        """Input for the conformance checks."""
        places = np.random.default_rng(0).uniform([-90, -180], [90, 180], size=(12, 2))
        return np.vstack([[np.nan, 10], places, [90, 0], [0, 180], [10, np.nan]])


def _points(degrees: NDArray[Any]) -> NDArray[Any]:
    """Kilometres from the Earth's centre, of shape (rows, 3)."""
    if degrees.shape[1] != 2:
        raise SimsearchError(
            f"The encoder latlon reads 2 columns, not {degrees.shape[1]}. Give --encoder LAT,LON=latlon."
        )
    for name, column, limit in zip(("latitude", "longitude"), degrees.T, (90, 360), strict=True):
        if len(invalid := column[np.abs(column) > limit]):
            raise SimsearchError(
                f"The encoder latlon met the {name} {invalid[0]:g}, which is outside ±{limit}. "
                "Give degrees, and name the latitude first: --encoder LAT,LON=latlon."
            )
    latitude, longitude = np.radians(degrees.astype(np.float64)).T
    ring = EARTH_KM * np.cos(latitude)
    height = EARTH_KM * np.sin(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), height])
