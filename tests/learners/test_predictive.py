"""`forest`, `network` and `svm`: their arithmetic against independent oracles, and what they learn."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from simsearch import Collection, SimsearchError
from simsearch.numeric import trees
from simsearch.numeric.perceptron import Perceptron, forward
from simsearch.numeric.statistics import softmax

ONCE = {"holdout": False}


@pytest.mark.parametrize("leaves", [2, 8, 9, 32])
def test_packed_trees_give_what_lightgbm_does(leaves):
    import lightgbm

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 5)).astype(np.float32)
    rows[:, 0] = rng.integers(3, size=600)
    parameters = {"num_leaves": leaves, "min_data_in_leaf": 3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(rows, np.sin(rows).prod(axis=1)), 25)
    packed = trees.pack([tree["tree_structure"] for tree in booster.dump_model()["tree_info"]])
    on_thresholds = packed["thresholds"][0, :, None].repeat(5, axis=1)
    queries = np.concatenate([rows, on_thresholds, np.nextafter(on_thresholds, np.inf)])
    queries = queries[(np.abs(queries) > 1e-30).all(axis=1) | (queries[:, 0] == 0)]  # LightGBM rounds those to 0
    np.testing.assert_allclose(trees.leaf_values(queries, packed).sum(axis=1), booster.predict(queries), atol=1e-5)
    np.testing.assert_array_equal(trees.leaf_values(queries[:1], packed), trees.leaf_values(queries, packed)[:1])


def test_the_perceptron_s_gradients_are_those_of_its_loss():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(9, 4)), rng.integers(3, size=9)
    network = Perceptron([4, 6, 5, 3], dropout=0, decay=0, rng=rng)
    network.weights = [matrix.astype(float) for matrix in network.weights]
    network.biases = [rng.normal(size=len(bias)) for bias in network.biases]

    def loss():
        logits = forward(rows, network.weights, network.biases)
        return (logsumexp(logits, axis=1) - logits[np.arange(9), labels]).sum()

    by_weights, by_biases, _ = network.gradients(rows, lambda logits: softmax(logits) - np.eye(3)[labels])
    for values, gradient in zip(network.weights + network.biases, by_weights + by_biases, strict=True):
        direction, before = 1e-7 * rng.normal(size=values.shape), loss()
        values += direction
        assert loss() - before == pytest.approx((gradient * direction).sum(), rel=1e-3)


def test_a_sparse_step_moves_only_the_inputs_of_its_batch():
    network = Perceptron([50, 8, 2], dropout=0, decay=0.1, rng=np.random.default_rng(0), sparse=True)
    before = network.weights[0].copy()
    network.step(sparse.csr_array(np.eye(50, dtype=np.float32)[[3, 7]]), np.ones_like, 1e-3)
    assert np.flatnonzero((network.weights[0] != before).any(axis=1)).tolist() == [3, 7]


def checkerboard(count):
    rows = np.random.default_rng(0).uniform(-1, 1, size=(count, 8))
    return rows, (rows[:, 0] > 0.3) ^ (rows[:, 1] > 0)


def precision(collection, rows, labels, truth):
    return (labels[collection.search(rows).ids.astype(int)] == truth[:, None]).mean()


@pytest.mark.parametrize(("learner", "source"), [("forest", "labels"), ("network", "labels"), ("network", "pairs")])
def test_a_rule_that_no_linear_map_can_express_is_learned(learner, source):
    rows, labels = checkerboard(800)
    ends = np.random.default_rng(1).integers(600, size=(20_000, 2))
    given = {"label": labels[:600]}
    if source == "pairs":
        given = {"pairs": [(a, b, bool(labels[a] == labels[b])) for a, b in ends.tolist() if a != b]}
    learned = Collection.build(rows[:600], learner=learner, settings=ONCE, **given)
    assert precision(Collection.build(rows[:600]), rows[600:], labels, labels[600:]) < 0.75
    assert precision(learned, rows[600:], labels, labels[600:]) > 0.88


@pytest.mark.parametrize("learner", ["forest", "network", "landmark", "neighbors"])
def test_neighbours_get_similar_quantities(learner):
    rows = np.random.default_rng(0).normal(size=(500, 10))
    values = 100 * rows[:, 0] + 50 * np.abs(rows[:, 1]) + 1e4
    settings = ONCE | ({"steps": 50} if learner == "neighbors" else {})
    built = Collection.build(rows[:400], label=values[:400], task="regress", learner=learner, settings=settings)

    def error(collection):
        return (values[collection.search(rows[400:]).ids.astype(int)] - values[400:, None]).std()

    assert error(built) < 0.6 * error(Collection.build(rows[:400]))


def test_wide_rows_are_cut_to_their_main_directions(tmp_path):
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(260, 12))
    rows, labels = 50 + hidden @ rng.normal(size=(12, 210)), hidden[:, 0] > 0
    Collection.build(rows[:200], label=labels[:200], learner="network", settings=ONCE, path=tmp_path / "c")
    assert precision(Collection.open(tmp_path / "c"), rows[200:], labels, labels[200:]) > 0.85


def messages(count, topics, seed):
    """Each has two words of its topic, among six that say nothing."""
    words = ["".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefghijklmnop"), (400, 6))]
    rng = np.random.default_rng(seed)
    labels = rng.choice(topics, count)
    picks = np.hstack([4 * labels[:, None] + rng.integers(4, size=(count, 2)), rng.integers(200, 260, (count, 6))])
    return [{"text": " ".join(words[word] for word in row)} for row in picks], labels


@pytest.mark.parametrize("learner", ["svm", "network"])
def test_the_words_that_tell_a_topic_are_learned(learner):
    (items, labels), (queries, truth) = messages(300, range(6), 1), messages(60, range(6), 2)
    learned = Collection.build(items, label=labels, learner=learner, settings=ONCE)
    assert precision(Collection.build(items), queries, labels, truth) < 0.85
    assert precision(learned, queries, labels, truth) > 0.97


def test_a_topic_added_after_a_text_build_is_found_as_well_as_by_plain_search():
    (old, old_labels), (new, new_labels) = messages(300, range(8), 1), messages(110, range(8, 11), 2)
    queries, truth = messages(100, range(8, 11), 3)
    found = {}
    for learner in ("none", "auto"):
        collection = Collection.build(old, label=old_labels, learner=learner, settings=ONCE)
        collection.add(new, label=new_labels)
        found[collection.info()["learner"] != "none"] = (collection.search(queries).labels == truth[:, None]).mean()
    assert found[True] >= found[False] - 0.02


@pytest.mark.parametrize("topics", [2, 4])
def test_a_network_that_learned_few_topics_tells_two_later_ones_apart(topics):
    (old, old_labels), (new, new_labels) = messages(100 * topics, range(topics), 1), messages(200, range(8, 10), 2)
    queries, truth = messages(200, range(8, 10), 3)
    collection = Collection.build(old, label=old_labels, learner="network", settings=ONCE)
    collection.add(new, label=new_labels)
    assert (collection.search(queries).labels == truth[:, None]).mean() > 0.85  # the first layer alone gives 0.5


def test_a_text_that_every_class_rejects_lies_apart_from_them_all():
    (old, labels), (new, _) = messages(200, range(3), 1), messages(40, range(3, 6), 2)
    collection = Collection.build(old, label=labels, learner="svm", settings=ONCE)
    none_of_these = {name: collection.transform(rows)[:, 3] ** 2 for name, rows in {"old": old, "new": new}.items()}
    assert none_of_these["old"].mean() < 0.1 and none_of_these["new"].mean() > 0.5


@pytest.mark.parametrize("learner", ["forest", "network", "svm"])
def test_rank_bounds_the_width_and_unlabelled_rows_are_items_too(learner, planted):
    rows, labels = planted(90)
    labels = [None if row % 3 == 0 else label for row, label in enumerate(labels.tolist())]
    collection = Collection.build(rows, label=labels, learner=learner, settings=ONCE | {"rank": 5})
    assert collection.transform(rows).shape == (90, 5)
    assert collection.search(rows, k=1).ids[:, 0].astype(int).tolist() == list(range(90))


@pytest.mark.parametrize("learner", ["forest", "svm"])
def test_pairs_alone_are_refused_with_advice(learner, planted):
    with pytest.raises(SimsearchError, match=r"needs labels.*network"):
        Collection.build(planted(30)[0], pairs=[(0, 1, True), (2, 3, True)], learner=learner)


def test_a_query_loads_no_training_library(planted, tmp_path):
    rows, labels = planted(90)
    for learner in ("forest", "network", "svm"):
        Collection.build(rows, label=labels, learner=learner, settings=ONCE, path=tmp_path / learner)
    code = f"""
import pathlib, sys, numpy, simsearch
for folder in pathlib.Path({str(tmp_path)!r}).iterdir():
    if (folder / "catalog.sqlite").exists():
        print(len(simsearch.Collection.open(folder).search(numpy.zeros((1, {rows.shape[1]}))).ids[0]))
print(sorted({{"lightgbm", "sklearn", "scipy"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["10", "10", "10", "[]"]


def test_pairs_that_go_unread_are_mentioned(planted, caplog):
    rows, labels = planted(40)
    with caplog.at_level("INFO", "simsearch"):
        Collection.build(rows, label=labels, pairs=[(0, 1, True)], learner="svm", settings=ONCE)
    assert caplog.text.count("svm does not read pairs") == 1
