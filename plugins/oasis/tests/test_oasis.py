from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from simsearch_oasis import example
from simsearch_oasis.learner import Oasis

from simsearch import Collection
from simsearch.testing import check_plugin


def test_conforms() -> None:
    check_plugin("oasis", settings={"steps": 3000})


def test_a_step_meets_the_margin_exactly_unless_it_is_capped() -> None:
    """The query leads with the worse item by 1, which is then the typical lead."""
    rows = np.array([[1.0, 0], [0, 1], [1, 0]])
    task: Any = SimpleNamespace(features=rows, seed=0, supervision=SimpleNamespace(triplets=lambda *_: np.c_[0:3]))

    def lead(aggressiveness: float) -> float:
        matrix = Oasis(steps=1, margin=0.5, aggressiveness=aggressiveness).fit(task).A
        return float(rows[0] @ matrix @ (rows[1] - rows[2]))

    np.testing.assert_allclose([lead(100), lead(0.1)], [0.5, -1 + 0.1 * 2])


def test_reopens_with_the_same_scores(tmp_path: Path) -> None:
    rows = np.random.default_rng(0).normal(size=(80, 4))
    built = Collection.build(rows, label=rows[:, 0] > 0, learner="oasis", settings={"steps": 2000}, path=tmp_path / "c")
    reopened = Collection.open(tmp_path / "c")
    assert reopened.info()["learner"] == "oasis"
    np.testing.assert_array_equal(reopened.search(rows).scores, built.search(rows).scores)


def test_beats_the_plain_distance() -> None:
    recall = example.measure(1, ["none", "oasis"])
    assert recall["oasis"] > recall["none"] + 0.15
