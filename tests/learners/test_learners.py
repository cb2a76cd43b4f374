"""What each learner learns, on data with a planted answer, and what it serves against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from simsearch import Collection, SimsearchError
from simsearch.numeric.algebra import psd_root

QUICK = {"steps": 120}
LINEAR = [
    ("none", {}),
    ("neighbors", QUICK),
    ("mahalanobis", QUICK),
    ("mahalanobis", QUICK | {"rank": 2, "loss": "hinge"}),
    ("bilinear", QUICK),
    ("bilinear", QUICK | {"rank": 3, "loss": "hinge", "margin": 0.5}),
    ("bilinear", QUICK | {"symmetric": True}),
    ("bilinear", QUICK | {"symmetric": True, "rank": 3}),
    ("bilinear", QUICK | {"psd": True}),
    ("fields", {}),
]


def precision(collection, rows, labels):
    return (collection.search(rows).labels == labels[:, None]).mean()


@pytest.mark.parametrize(("learner", "settings"), LINEAR, ids=str)
def test_exact_search_is_brute_force_on_the_exported_matrix(learner, settings, planted, tmp_path):
    rows, labels = planted(330)
    rows = np.insert(rows * np.logspace(-2, 3, 8) + 1e4, 3, 7.0, axis=1)  # far from the origin, with a constant column
    items, queries = rows[:300], rows[300:]
    collection = Collection.build(items, label=labels[:300], learner=learner, settings=settings)
    collection.export("matrix", tmp_path / "m.npz")
    exported = np.load(tmp_path / "m.npz")
    A, mean = exported["A"], exported["mean"]
    distance = learner != "bilinear" or "psd" in settings
    assert exported["form"] == ("mahalanobis" if distance else "bilinear")
    if distance:
        np.testing.assert_allclose(exported["L"].T @ exported["L"], A)
    expected = -cdist(queries, items, "mahalanobis", VI=A) if distance else (queries - mean) @ A @ (items - mean).T
    hits = collection.search(queries, exact=True)
    np.testing.assert_allclose(hits.scores, -np.sort(-expected)[:, :10], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(hits.scores, np.take_along_axis(expected, hits.ids.astype(int), 1), rtol=1e-4, atol=1e-4)
    balanced = A * np.outer(items.std(axis=0), items.std(axis=0))
    if "rank" in settings:
        assert np.linalg.matrix_rank(balanced, tol=1e-7) == settings["rank"]
    if "symmetric" in settings:
        np.testing.assert_allclose(balanced, balanced.T, atol=1e-6)


@pytest.mark.parametrize("supervision", ["labels", "pairs", "similar pairs"])
@pytest.mark.parametrize("learner", ["weighted-diff", "bilinear", "mahalanobis", "neighbors", "landmark", "fields"])
def test_every_learner_finds_the_columns_that_matter(learner, supervision, planted):
    rows, labels = planted(600, width=16)
    first, second = np.random.default_rng(0).integers(400, size=(2, 3000))
    pairs = [(a, b, bool(labels[a] == labels[b])) for a, b in zip(first, second, strict=True) if a != b]
    given = {
        "labels": {"label": labels[:400]},
        "pairs": {"pairs": pairs},
        "similar pairs": {"pairs": [p for p in pairs if p[2]]},
    }
    settings = {"holdout": False} | ({} if learner in ("fields", "landmark") else QUICK)
    settings |= {"steps": 60, "landmarks": 200} if learner == "landmark" else {}

    def score(**options):
        hits = Collection.build(rows[:400], **options).search(rows[400:])
        return (labels[hits.ids.astype(int)] == labels[400:, None]).mean()

    assert score(learner=learner, settings=settings, **given[supervision]) > score(learner="none") + 0.08


def test_bilinear_finds_a_shifted_match_and_weighted_diff_cannot():
    queries = np.random.default_rng(0).normal(size=(700, 32))
    items, pairs = np.roll(queries, 3, axis=1), [(i, i) for i in range(500)]

    def found(learner):
        collection = Collection.build(items, queries=queries, pairs=pairs, learner=learner, settings={"holdout": False})
        return (collection.search(queries[500:], k=1).ids[:, 0].astype(int) == np.arange(500, 700)).mean()

    assert found("bilinear") > 0.9
    assert found("weighted-diff") < 0.05


def test_landmark_learns_what_no_linear_map_can():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, size=(900, 3))
    labels = np.linalg.norm(rows, axis=1) < 1
    scores = {
        learner: precision(Collection.build(rows[:600], label=labels[:600], learner=learner), rows[600:], labels[600:])
        for learner in ("neighbors", "landmark")
    }
    assert scores["landmark"] > scores["neighbors"] + 0.05


def test_the_same_seed_gives_the_same_model_and_another_does_not(planted):
    rows, labels = planted()
    one, two, other = (
        Collection.build(rows, label=labels, learner="neighbors", settings=QUICK, seed=seed).transform(rows)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(one, two) and not np.array_equal(one, other)


def test_a_tiny_matrix_with_an_eigenvalue_just_under_zero_ranks_as_the_unscaled_one():
    rng = np.random.default_rng(0)
    basis, points = np.linalg.qr(rng.normal(size=(5, 5)))[0], rng.normal(size=(60, 5))
    matrix = basis @ np.diag([3, 2, 1, 0.5, -1e-12]) @ basis.T
    tiny = points @ psd_root(1e-9 * matrix).T
    assert np.array_equal(cdist(tiny, tiny).argsort(), cdist(points, points, "mahalanobis", VI=matrix).argsort())


def test_a_similarity_goes_only_with_a_learner_that_takes_one(planted):
    with pytest.raises(SimsearchError, match="landmark, none or auto"):
        Collection.build(planted()[0], learner="neighbors", similarity="rbf")
