from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray
from simsearch_dtw import example
from simsearch_dtw.similarity import TimeWarping

import simsearch
from simsearch.testing import check_plugin


def test_conforms() -> None:
    check_plugin("dtw")


def by_the_book(first: NDArray[Any], second: NDArray[Any], reach: int) -> float:
    costs = np.full((len(first) + 1, len(second) + 1), np.inf)
    costs[0, 0] = 0
    for i, j in np.ndindex(len(first), len(second)):
        if abs(i - j) <= reach:
            costs[i + 1, j + 1] = (first[i] - second[j]) ** 2 + min(costs[i, j], costs[i + 1, j], costs[i, j + 1])
    return float(np.sqrt(costs[-1, -1]))


@pytest.mark.parametrize(("window", "reach"), [(0, 0), (0.2, 2), (1, 10)])
def test_scores_are_those_of_the_recurrence(window: float, reach: int) -> None:
    queries, items = np.split(np.random.default_rng(0).normal(size=(8, 10)), [3])
    expected = [[-by_the_book(query, item, reach) for item in items] for query in queries]
    np.testing.assert_allclose(TimeWarping(window, normalize=False).pairwise(queries, items), expected)


def test_level_and_height_do_not_count() -> None:
    series = np.array([[0, 1, 3, 1, 0, 0, 0], [0.1] * 7])
    np.testing.assert_allclose(TimeWarping().pairwise(series, 5 * series + 100).diagonal(), 0, atol=1e-9)


def test_reopens_fits_and_is_assessed(tmp_path: Path) -> None:
    series, labels = example.two_steps(100, np.random.default_rng(0), length=32)
    built = simsearch.Collection.build(series[:60], similarity="dtw", learner="none", path=tmp_path / "c")
    best = TimeWarping().pairwise(series[60:], series[:60]).argmax(axis=1)
    for items in (built, simsearch.Collection.open(tmp_path / "c")):
        assert items.search(series[60:], k=1).ids[:, 0].astype(int).tolist() == best.tolist()
    simsearch.fit(series[:60], task="classify", label=labels[:60], similarity="dtw", path=tmp_path / "m")
    assert np.mean(simsearch.Model.open(tmp_path / "m").predict(series[60:]) == labels[60:]) > 0.8
    (report,) = simsearch.goodness(series, label=labels, similarities=["dtw"])
    assert report["similarity"] == "dtw" and report["curve"][0]["epsilon"] < 0.2


def test_beats_the_plain_distance() -> None:
    accuracy = example.measure(0, {"plain": {"learner": "none"}, "dtw": {"learner": "none", "similarity": "dtw"}})
    assert accuracy["dtw"] > max(accuracy["plain"] + 0.1, 0.9)
