"""The maps that learned models are made of."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simsearch.similarities.maps import Affine


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 0), (np.float32, 1e6), (np.float64, 1e13)])
@pytest.mark.parametrize("shape", [(5, 3), (5,)])
def test_rows_far_from_the_origin_keep_their_differences(dtype, offset, shape):
    rng = np.random.default_rng(0)
    rows, matrix = (offset + rng.normal(size=(20, 5))).astype(dtype), rng.normal(size=shape)
    center, shift = offset + rng.normal(size=5), rng.normal(size=shape[-1])
    true = (rows - center) @ (matrix if matrix.ndim == 2 else np.diag(matrix)) - shift
    assert_allclose(Affine(matrix, center, shift)(rows), true, atol=1e-5)
