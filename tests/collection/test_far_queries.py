import warnings

import numpy as np
import pytest

from simsearch import Collection, SimsearchWarning


@pytest.mark.parametrize("learner", ["none", "forest"])
def test_an_estimate_far_outside_the_items_comes_with_a_warning(learner):
    rng = np.random.default_rng(0)
    houses = rng.uniform([40, 1], [200, 6], size=(300, 2))
    prices = 4000 * houses[:, 0] + rng.normal(0, 50_000, 300)
    items = Collection.build(houses, label=prices, task="regress", learner=learner)
    with warnings.catch_warnings(action="error"):
        items.predict(rng.uniform([40, 1], [200, 6], size=(200, 2)))
    with pytest.warns(SimsearchWarning, match="1 of 2 queries are far from every item; the first is row 1"):
        items.predict([[100, 3], [900, 3]])
