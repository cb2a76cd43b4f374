"""What is calibrated on the shadow must hold for the model that is served."""

import numpy as np
import pytest

from simsearch import Collection
from simsearch.answers.calibration import ScoreMap
from simsearch.answers.measures import calibration_error
from simsearch.learners.pairwise import Mahalanobis
from simsearch.protocols import Matrix


def test_a_score_map_recovers_a_rising_function():
    rng = np.random.default_rng(0)
    found = ScoreMap.between(rng.normal(size=20_000), np.exp(rng.normal(size=20_000) / 2))
    scores = np.linspace(-1.2, 1.2, 9)
    assert found(scores) == pytest.approx(np.exp(scores / 2), rel=0.04)
    assert (np.diff(found(np.linspace(-9, 9, 99))) > 0).all()
    assert ScoreMap.between(np.ones(9), np.arange(9.0)) is None


@pytest.mark.parametrize("power", [-20, 20])
def test_confidence_and_abstention_survive_a_change_of_scale(power, monkeypatch):
    """The served model, trained on a quarter more rows, scores on a scale some ten times the shadow's, or a tenth."""

    def fit(self, task):
        return Matrix(np.eye(4) * (len(task.features) / 3000) ** power, "mahalanobis")

    monkeypatch.setattr(Mahalanobis, "fit", fit)
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=6000)
    rows = rng.normal(size=(6000, 4)) + 2 * np.eye(4)[labels]
    collection = Collection.build(rows[:3000], label=labels[:3000], learner="mahalanobis")
    answers = collection.classify(rows[3000:])
    assert calibration_error(answers.confidence, answers.labels == labels[3000:]) < 0.04
    unknown = np.equal(collection.classify(rows[3000:], abstain=0.1).labels, None)
    assert unknown.mean() == pytest.approx(0.1, abs=0.03)


def test_small_tight_classes_do_not_bend_the_scale():
    """The served model finds one more row of each class. That must not pass for far items coming nearer."""
    rng = np.random.default_rng(0)
    labels = np.arange(800) % 100
    rows = 3 * rng.normal(size=(100, 10))[labels] + 0.3 * rng.normal(size=(800, 10))
    found = Collection.build(rows, label=labels, learner="none")._state().trained.calibration.score_map
    scores = np.linspace(-4, -0.5, 8)
    assert found(scores) == pytest.approx(scores, rel=0.05)
