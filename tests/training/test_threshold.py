import numpy as np
import pytest

from simsearch.training.calibration import fit_threshold


def test_the_threshold_and_slope_are_on_the_served_scale():
    """Unit Gaussians at -1 and 1 have the log-odds 2·x. The served model scores 100 + 10·x."""
    rng = np.random.default_rng(0)
    similar = rng.random(20_000) < 0.2
    shadow = rng.normal(np.where(similar, 1, -1))
    threshold, slope = fit_threshold(shadow, 100 + 10 * shadow, similar)
    assert threshold == pytest.approx(100, abs=2)
    assert slope == pytest.approx(0.2, rel=0.15)
