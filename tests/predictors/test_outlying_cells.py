"""One outlier costs the other rows nothing."""

import numpy as np
import pytest

from simsearch import Collection, fit
from simsearch.errors import SimsearchError, SimsearchWarning

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(80, 2))
NEW = RNG.normal(size=(300, 2))


def with_sentinel(value):
    rows = ROWS.copy()
    rows[5, 0] = value
    return rows


@pytest.mark.filterwarnings("ignore:Some numbers lie far")
@pytest.mark.parametrize("value", [9999, -999_999_999_999])
@pytest.mark.parametrize("scaling", ["raw", "standard", "tamed"])
@pytest.mark.parametrize(("method", "similarity"), [("landmark", "euclidean"), ("smooth", "rbf"), ("landmark", "dot")])
def test_a_sentinel_feature(value, scaling, method, similarity):
    options = {"method": method, "similarity": similarity, "settings": {"scaling": scaling}}
    model = fit(with_sentinel(value), task="classify", label=ROWS[:, 0] > 0, **options)
    assert model.evaluate(NEW, label=NEW[:, 0] > 0)["accuracy"] > 0.85


def test_a_sentinel_label_is_named_and_left_out():
    with pytest.warns(SimsearchWarning, match="label 999999 .*left out"):
        model = fit(ROWS, task="regress", label=with_sentinel(999_999)[:, 0], settings={"scaling": "standard"})
    assert model.evaluate(NEW, label=NEW[:, 0])["rmse"] < 0.2


def test_many_far_labels_are_refused_unless_they_are_said_to_be_real():
    labels = np.where(ROWS[:, 1] > 1, 9999, ROWS[:, 0])
    with pytest.raises(SimsearchError, match=rf"label 9999 .*\({(labels == 9999).sum()} such.*far_labels"):
        fit(ROWS, task="regress", label=labels)
    model = fit(ROWS, task="regress", label=labels, method="nearest", settings={"far_labels": "keep"})
    assert model.predict([[0, 2]]).tolist() == [9999]


@pytest.mark.parametrize("similarity", ["euclidean", "manhattan", "rbf"])
def test_a_named_similarity_still_tells_the_other_rows_apart(similarity):
    collection = Collection.build(with_sentinel(1e12), learner="none", similarity=similarity)
    hits = collection.search(ROWS[10:], k=2)
    assert hits.ids[:, 0].astype(int).tolist() == list(range(10, 80))
    assert (hits.scores[:, 0] > hits.scores[:, 1] + 1e-6).all()


def test_a_sentinel_feature_is_named():
    with pytest.warns(SimsearchWarning, match="far from all others.* has 9999"):
        fit(with_sentinel(9999), task="regress", label=ROWS[:, 1], method="nearest")


def test_an_unknown_scaling_is_refused_with_the_choices():
    with pytest.raises(SimsearchError, match="scaling cannot be 'none': it takes raw or standard"):
        fit(ROWS, task="regress", label=ROWS[:, 0], settings={"scaling": "none"})
