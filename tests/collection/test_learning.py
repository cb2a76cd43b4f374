"""Explanations, two tables, and retraining."""

import csv

import numpy as np
import pytest

from simsearch import Collection


def test_explanations_and_weights_name_the_columns_that_count(planted):
    rows, labels = planted(400, width=5)
    collection = Collection.build(rows, label=labels, learner="mahalanobis", settings={"steps": 200})
    weights = collection.info()["weights"]
    assert sum(weights.values()) == pytest.approx(1) and weights["0"] + weights["1"] > 0.7


def test_a_column_that_differs_pushes_a_hit_away():
    rows = [{"x": float(i), "y": float(i % 2)} for i in range(20)] + [{"x": 100.0, "y": 1.0}]
    hits = Collection.build(rows).search([{"x": 100, "y": 0}], k=1)
    assert hits.ids.tolist() == [["20"]]
    assert hits.explanations[0][0]["x"] > 0 > hits.explanations[0][0]["y"]


def catalogues(count=160):
    """Names tell the match. Descriptions are long, and borrowed from another product."""
    rng = np.random.default_rng(0)

    def words(size):
        return " ".join("".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(size))

    names, blurbs = [words(3) for _ in range(count)], [words(12) for _ in range(count)]
    items = [{"id": f"b{i}", "name": names[i], "about": blurbs[i]} for i in range(count)]
    queries = [{"id": f"a{i}", "name": names[i][:13], "about": blurbs[i - 1]} for i in range(count)]
    return items, queries


def hit_rate(collection, queries):
    return np.mean(
        [id == "b" + row["id"][1:] for id, row in zip(collection.search(queries, k=1).ids[:, 0], queries, strict=True)]
    )


def test_matches_alone_teach_which_field_counts():
    items, queries = catalogues()
    learned = Collection.build(items, queries=queries, pairs=[(f"a{i}", f"b{i}") for i in range(100)])
    info = learned.info()
    assert hit_rate(Collection.build(items), queries[100:]) < 0.1 and hit_rate(learned, queries[100:]) == 1
    assert info["heldout"]["metric"] == "hit@1" and info["weights"]["name"] > 0.6


def test_feedback_teaches_and_rollback_forgets(tmp_path):
    items, queries = catalogues()
    collection = Collection.build(items, path=tmp_path / "c")
    for start in (0, 50):
        collection.feedback([(f"a{i}", f"b{i}") for i in range(start, start + 50)], queries=queries)
    outcome = collection.retrain()
    assert outcome["switched"] and outcome["comparison"]["new"] > outcome["comparison"]["old"]
    assert hit_rate(collection, queries[100:]) == 1
    collection.rollback()
    assert hit_rate(collection, queries[100:]) < 0.1


def test_a_worse_model_is_refused_unless_forced(planted):
    rows, labels = planted(400, width=12)
    collection = Collection.build(rows, label=labels, learner="mahalanobis", settings={"steps": 200})
    before = collection.transform(rows)
    ends = np.random.default_rng(0).integers(400, size=(3000, 2))
    collection.feedback([(a, b, bool(labels[a] != labels[b])) for a, b in ends if a != b])
    outcome = collection.retrain()
    assert not outcome["switched"] and np.array_equal(collection.transform(rows), before)
    assert outcome["comparison"]["old"] == pytest.approx(collection.info()["heldout"]["learned"])
    assert collection.retrain(force=True)["switched"] and not np.array_equal(collection.transform(rows), before)


def test_an_old_model_gets_no_credit_for_rows_that_it_trained_on():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(400, 40)), rng.integers(2, size=400)
    collection = Collection.build(rows[:300], label=labels[:300], learner="landmark")
    collection.add(rows[300:], label=labels[300:])
    assert collection.retrain()["comparison"]["old"] < 0.7


@pytest.mark.slow
def test_neighbors_on_letter(data_folder):
    collection = Collection.build(data_folder / "letter/train.csv", label="label", learner="neighbors")
    report = collection.evaluate(data_folder / "letter/test.csv")
    assert report["learned"]["accuracy"] >= 0.97 and report["learned"]["precision@10"] >= 0.91
    assert report["baseline"]["precision@10"] == pytest.approx(0.860, abs=0.002)


@pytest.mark.slow
def test_feedback_on_abt_buy_helps_queries_that_got_none(data_folder):
    folder = data_folder / "abt-buy"
    with (folder / "train-pairs.csv").open() as file:
        pairs = list(csv.DictReader(file))
    collection, queries = Collection.build(folder / "items.csv"), folder / "queries.csv"
    for start in (0, 150):
        collection.feedback(pairs[start : start + 150], queries=queries)
        collection.retrain()
    report = collection.evaluate(pairs=folder / "test-pairs.csv", queries=queries)
    assert report["learned"]["hit@1"] > max(0.87, report["baseline"]["hit@1"] + 0.05)


def test_a_retrain_that_changes_nothing_keeps_the_rollback(planted):
    rows, labels = planted()
    collection = Collection.build(rows[:200], label=labels[:200], learner="neighbors", settings={"steps": 20})
    first = collection.transform(rows)
    collection.add(rows[200:], label=labels[200:])
    assert collection.retrain(force=True)["switched"] and not collection.retrain()["switched"]
    collection.rollback()
    assert np.array_equal(collection.transform(rows), first)


@pytest.mark.slow
def test_auto_learns_from_clicks_that_are_seldom_among_the_best_items():
    rng = np.random.default_rng(0)
    items, queries = rng.normal(size=(3000, 12)), rng.normal(size=(400, 12))
    scores = np.roll(queries, 1, axis=1) @ items.T
    shown = rng.integers(len(items), size=(300, 3))
    clicked = shown[np.arange(300), np.take_along_axis(scores[:300], shown, axis=1).argmax(axis=1)]
    pairs = [{"id_a": query, "id_b": item} for query, item in enumerate(clicked.tolist())]
    found = Collection.build(items, pairs=pairs, queries=queries[:300]).search(queries[300:], 1).ids.astype(int)
    assert (scores[300:] < np.take_along_axis(scores[300:], found, axis=1)).mean() > 0.85
