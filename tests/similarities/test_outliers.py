"""Outliers cost a column's other cells nothing, and ordinary columns are left alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from simsearch.numeric.arrays import dense
from simsearch.numeric.outliers import outlier_masks, robust_means
from simsearch.similarities.maps import Affine, Columns, chain, standardizer

SENTINELS = {
    "one": [999_999_999_999],
    "the largest float32": [3.4e38],
    "on both sides": [-999, 99_999, 1e15],
    "a fifth of the rows": [-999] * 200,
    "typing errors": [4100, 52_000, 3900, 770, 1e6],
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("outliers", SENTINELS.values(), ids=SENTINELS)
def test_other_cells_are_scaled_as_if_the_outliers_were_absent(outliers, form):
    rows = np.random.default_rng(0).normal(40, 5, size=(1000, 2))
    rows[: len(outliers), 1] = outliers
    scaled = dense(standardizer(form(rows), np.ones(2, bool))(form(rows)))[:, 1]
    others = rows[len(outliers) :, 1]
    assert_allclose(scaled[len(outliers) :], (others - others.mean()) / others.std(), atol=1e-5)
    assert np.abs(scaled).max() < 15
    assert (np.diff(scaled[np.argsort(rows[:, 1])]) >= 0).all()


def test_ordinary_columns_have_no_outliers():
    rng = np.random.default_rng(0)
    rare = rng.random(5000) < 0.01
    columns = [
        rng.lognormal(sigma=2, size=5000),
        rare,
        rare * rng.lognormal(5, size=5000),
        rng.normal(size=5000) + 1000 * (rng.random(5000) < 0.2),
        np.full(5000, 7),
        np.full(5000, np.nan),
    ]
    assert outlier_masks(np.column_stack(columns)) == {}


def test_a_code_among_flags_and_empty_cells_is_left_out_of_the_mean():
    cells = np.tile([0, 1, 0, np.nan], 50)
    cells[0] = 99
    assert_allclose(robust_means(cells[:, None]), [50 / 149])


def test_limits_survive_the_fusing_of_steps():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 3))
    rows[0, 2] = 1e12
    steps = [
        Columns(np.array([0, 2]), 3),
        standardizer(rows[:, [0, 2]], np.ones(2, bool)),
        Affine(rng.normal(size=(2, 2))),
    ]
    assert_allclose(chain(*steps)(rows), steps[2](steps[1](steps[0](rows))), atol=1e-5)
