import numpy as np
import pytest
from scipy.special import expit

from simsearch.answers.logistic import fit_logistic


def test_planted_weights_are_found_and_a_negative_one_is_dropped():
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(40_000), rng.normal(size=(40_000, 3))])
    outcomes = rng.random(40_000) < expit(features @ [0.5, 2, 1, -0.15])
    weights = fit_logistic(features, outcomes, np.zeros(4))
    assert weights == pytest.approx([0.5, 2, 1, 0], abs=0.1) and weights[3] == 0
