import numpy as np
from sklearn.metrics import roc_auc_score

from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Supervision
from simsearch.numeric.arrays import objects
from simsearch.numeric.pairs import Pairs
from simsearch.tables import read_dataset
from simsearch.training.holdout import placements
from simsearch.training.split_hash import row_hashes


def labelled(labels, **options):
    return Supervision(Labels.of(objects(labels)), Pairs(), len(labels), **options)


def test_drawn_pairs_agree_with_the_labels():
    labels = np.array(["a"] * 970 + ["b"] * 20 + ["c"] + [None] * 9)
    first, second, signs = labelled(labels).pairs(2000, np.random.default_rng(0))
    assert signs.sum() == 0
    assert (first != second).all() and max(first.max(), second.max()) < 991
    assert np.array_equal(labels[first] == labels[second], signs > 0)


def test_balanced_pairs_weigh_classes_alike():
    labels = np.array([0] * 900 + [1] * 100)
    for balanced, share in [(False, 0.1), (True, 0.5)]:
        first, _, signs = labelled(labels.tolist(), balanced=balanced).pairs(8000, np.random.default_rng(0))
        assert abs(labels[first[signs > 0]].mean() - share) < 0.03


def test_rows_with_several_labels_are_similar_when_they_share_one():
    labels = [("a", "b"), ("b",), ("c", "a"), ("d",), ("d", "e"), "e"] * 5
    first, second, signs = labelled(labels).pairs(600, np.random.default_rng(0))
    assert [bool(set(labels[i]) & set(labels[j])) for i, j in zip(first, second, strict=True)] == list(signs > 0)


def test_a_given_pair_overrules_the_labels_in_a_batch():
    given = Pairs(np.array([0, 0]), np.array([1, 2]), np.array([False, True]))
    known = Supervision(Labels.of(objects([0, 0, 1, 1])), given, 4)
    rows, alike = known.batch(64, np.random.default_rng(0))
    assert rows.tolist() == [0, 1, 2, 3]
    assert np.argwhere(np.triu(alike)).tolist() == [[0, 2], [2, 3]]


def test_made_up_different_pairs_are_near_misses_and_never_matches():
    features = np.random.default_rng(0).normal(size=(400, 2))
    given = Pairs(np.arange(0, 400, 2), np.arange(1, 400, 2), np.ones(200, bool))

    def gaps(features_given):
        known = Supervision(Labels.of(objects([None] * 400)), given, 400, features=features_given)
        anchors, _, negatives = known.triplets(2000, np.random.default_rng(0))
        assert (anchors // 2 != negatives // 2).all()
        return np.linalg.norm(features[anchors] - features[negatives], axis=1).mean()

    assert gaps(lambda: features) < 0.8 * gaps(None)


def test_repeated_rows_fall_on_one_side_of_any_split():
    rows = [{"x": i % 50 / 7, "word": f"w{i % 50 % 3}"} for i in range(200)]
    draws = row_hashes(read_dataset(rows).table, ("x", "word"), seed=3)
    assert np.array_equal(draws[:50], draws[150:]) and len(set(draws)) == 50


def test_auc_agrees_with_scikit_learn_under_ties():
    rng = np.random.default_rng(0)
    similar = rng.random(300) < 0.3
    scores = np.round(rng.normal(size=300) + similar)
    assert abs(placements(scores, similar).mean() - roc_auc_score(similar, scores)) < 1e-12
