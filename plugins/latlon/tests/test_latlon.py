from pathlib import Path
from typing import Any

import numpy as np
import pytest
from simsearch_latlon import example

from simsearch import Collection, SimsearchError
from simsearch.testing import check_plugin

PLACES: list[dict[str, Any]] = [
    {"id": "east", "lon": 179.5, "lat": 0.0},
    {"id": "west", "lon": -179.5, "lat": 0.0},
    {"id": "north", "lon": 179.5, "lat": 2.0},
    {"id": "far", "lon": 0.0, "lat": 50.0},
]
DEGREE_KM = 111.195


def test_conforms() -> None:
    check_plugin("latlon")


def test_scores_are_kilometres_across_the_date_line_after_reopening(tmp_path: Path) -> None:
    Collection.build(PLACES, encoders={"lat,lon": "latlon"}, settings={"km": 1}, path=tmp_path / "c")
    hits = Collection.open(tmp_path / "c").similar_to(["east"], k=2)
    assert hits.ids.tolist() == [["west", "north"]]
    np.testing.assert_allclose(hits.scores[0], [-DEGREE_KM, -2 * DEGREE_KM], rtol=1e-3)


@pytest.mark.parametrize(("columns", "message"), [("lon,lat", "latitude 179.5"), ("lat", "2 columns, not 1")])
def test_wrong_columns_are_refused(columns: str, message: str) -> None:
    with pytest.raises(SimsearchError, match=message):
        Collection.build(PLACES, encoders={columns: "latlon"})


def test_a_learner_works_on_it_beside_other_columns() -> None:
    values = np.random.default_rng(0).uniform([-60, -180, 0], [60, 180, 1], size=(300, 3))
    rows = [dict(zip(("lat", "lon", "noise"), row, strict=True)) for row in values]
    pacific = np.abs(values[:, 1]) > 90
    items = Collection.build(
        rows[:200], label=pacific[:200], encoders={"lat,lon": "latlon"}, learner="neighbors", settings={"steps": 50}
    )
    assert np.mean(items.classify(rows[200:]).labels == pacific[200:]) > 0.9


def test_beats_the_default() -> None:
    default, encoded = example.measure(0, -90, 90)
    assert encoded > 0.99 > 0.9 > default
