"""Inputs that break metric learners."""

import logging
import tracemalloc

import numpy as np
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning

LEARNERS = {
    "none": {},
    "weighted-diff": {"steps": 30},
    "bilinear": {"steps": 30},
    "mahalanobis": {"steps": 30},
    "neighbors": {"steps": 30},
    "landmark": {},
    "fields": {},
    "auto": {"effort": "low"},
}


def build(rows, learner, **options):
    return Collection.build(rows, learner=learner, settings=LEARNERS[learner], **options)


@pytest.mark.parametrize("learner", ["mahalanobis", "neighbors"])
@pytest.mark.slow
def test_memory_follows_the_rows_and_not_their_pairs(learner, planted):
    rows, labels = planted(40_000)
    tracemalloc.start()
    build(rows, learner, label=labels, index="flat")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # a byte for each pair would be 800 MB


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_constant_column_changes_no_neighbour(learner, planted):
    rows, labels = planted(150)
    padded = np.insert(rows, 2, 7, axis=1)
    without, including = (build(each, learner, label=labels).search(each[:30]) for each in (rows, padded))
    assert np.array_equal(without.ids, including.ids)


@pytest.mark.parametrize("learner", ["mahalanobis", "neighbors", "landmark"])
def test_dependent_columns_give_finite_vectors_for_every_seed(learner, planted):
    for seed in range(20):
        rows, labels = planted(60, width=18, seed=seed)
        rows = np.column_stack([rows, rows[:, :3].sum(axis=1), rows[:, 2:9].sum(axis=1)])
        settings = LEARNERS[learner] | {"holdout": False}
        vectors = Collection.build(rows, label=labels, learner=learner, settings=settings, seed=seed).transform(rows)
        assert np.isfinite(vectors).all() and vectors.std() > 0


@pytest.mark.parametrize("learner", LEARNERS)
def test_equal_points_labelled_both_ways_are_counted(learner):
    rows = np.repeat(np.arange(10.0), 2)[:, None]
    pairs = [(i, i + 1, i % 4 == 0) for i in range(0, 20, 2)] + [(0, 19, False)]
    with pytest.warns(SimsearchWarning, match="10 pairs join rows with equal features, and 5"):
        collection = build(rows, learner, pairs=pairs)
    assert np.isfinite(collection.search(rows).scores).all()


@pytest.mark.parametrize("learner", [name for name in LEARNERS if name != "bilinear"])
def test_a_class_of_one_can_be_found(learner, planted):
    rows, _ = planted(41)
    collection = build(rows, learner, label=["a"] * 20 + ["b"] * 20 + ["lone"])
    assert collection.search(rows[40], k=1).labels.tolist() == [["lone"]]


@pytest.mark.parametrize("learner", ["auto", "neighbors"])
@pytest.mark.parametrize(
    ("labels", "reason"), [("abcde", "no two rows share a label"), ("aaaaa", "all labelled rows share")]
)
def test_labels_that_teach_nothing_build_unlearned_and_say_why(learner, labels, reason, planted, caplog):
    with caplog.at_level(logging.INFO, "simsearch"):
        collection = build(planted(5)[0], learner, label=list(labels))
    assert collection.info()["learner"] == "none"
    assert reason in caplog.text


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_handful_of_rows_or_identical_ones_build(learner):
    for rows in (np.arange(8.0).reshape(4, 2), np.ones((12, 3)), np.eye(7)):
        collection = build(rows, learner, label=np.arange(len(rows)) % 2)
        assert np.isfinite(collection.classify(rows).confidence).all()


def test_pairs_that_cannot_be_learned_from_are_named(planted, tmp_path):
    rows, _ = planted(20)
    with pytest.raises(SimsearchError, match="no similar pair"):
        Collection.build(rows, pairs=[(0, 1, -1), (2, 3, -1)])
    (tmp_path / "pairs.csv").write_text("id_a,id_b,label\n0,1,1\n2,77,-1\n")
    with pytest.raises(SimsearchError, match=r"line 3.*'77'"):
        Collection.build(rows, pairs=tmp_path / "pairs.csv")


@pytest.mark.parametrize(("seed", "shares"), [(0, [0.5, 0.5]), (1, [0.85, 0.15]), (2, [0.25] * 4)])
def test_no_gain_is_claimed_on_noise(seed, shares):
    rng = np.random.default_rng(seed)
    info = Collection.build(rng.normal(size=(200, 20)), label=rng.choice(len(shares), 200, p=shares)).info()
    assert info["learner"] == "none"
    assert info["heldout"]["learned"] == info["heldout"]["baseline"] == pytest.approx(np.square(shares).sum(), abs=0.15)
    assert not info["heldout"]["helps"]


def test_the_held_out_figure_of_an_overfitting_learner_stays_near_chance():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(200, 60)), rng.integers(2, size=200)
    collection = Collection.build(np.tile(rows, (3, 1)), label=np.tile(labels, 3), learner="landmark")
    assert (collection.search(rows).labels == labels[:, None]).mean() > 0.9
    assert collection.info()["heldout"]["learned"] < 0.7


def test_numbers_too_large_for_float32_squares_are_refused(planted):
    rows, _ = planted(50)
    with pytest.raises(SimsearchError, match="Row 1 holds numbers too large"):
        Collection.build(rows).search(rows[:2] * [[1], [1e30]])
