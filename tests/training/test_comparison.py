"""Judging a retrain, and knowing when one is due."""

import numpy as np
import pytest

from simsearch import Collection
from simsearch.training.comparison import ModelComparison

QUICK = {"learner": "neighbors", "settings": {"steps": 30}}


def test_a_model_that_held_nothing_out_is_compared_on_later_pairs():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 6))
    side = rows[:, 0] > 0
    left, right = np.flatnonzero(side), np.flatnonzero(~side)
    collection = Collection.build(rows, pairs=[(left[0], left[1], True), (left[0], right[0], False)], **QUICK)
    assert collection.info(thorough=False)["heldout"] is None
    collection.feedback([(a, b, bool(side[a] == side[b])) for a, b in rng.integers(300, size=(800, 2)) if a != b])
    outcome = collection.retrain()
    assert outcome["switched"] and outcome["comparison"]["count"] > 100


def test_rows_that_the_old_model_memorised_are_not_counted():
    """Its one held-out group is removed, so the new model holds out rows that the old one trained on."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 150))
    labels = rng.integers(2, size=400)
    collection = Collection.build(rows[:100], label=labels[:100], time=np.arange(100), **QUICK)
    collection.remove(range(80, 100))
    assert collection.retrain()["comparison"] is None


def test_no_retrain_is_due_until_enough_has_changed(planted):
    rows, labels = planted(600, width=3)
    collection = Collection.build(rows[:300], label=labels[:300], **QUICK)
    collection.add(rows[300:320], label=labels[300:320])
    assert not collection.info(thorough=False)["retrain_due"]
    collection.add(rows[320:], label=labels[320:])
    assert collection.info(thorough=False)["retrain_reasons"] == ["the items went from 300 to 600"]
    assert not collection.retrain(force=True)["retrain_due"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda items, rows: items.add(rows[:1], label=["moss"]), "new labels (moss)"),
        (lambda items, rows: items.add(rows[:140], ids=range(140), label=[0] * 140), "added or changed"),
        (lambda items, rows: items.feedback([(i, i + 1) for i in range(30)]), "30 more pairs"),
    ],
)
def test_info_says_why_a_retrain_is_due(change, reason, planted, cli, tmp_path):
    rows, labels = planted(width=3)
    change(Collection.build(rows, label=labels, learner="none", path=tmp_path / "c"), rows)
    said = cli("info", tmp_path / "c").out
    assert "A retrain is due" in said and reason in said


def figure(metric, old, new, margin):
    return {"metric": metric, "old": old, "new": new, "margin": margin, "count": 100}


def test_pairs_that_stay_worse_than_a_coin_are_no_gain():
    assert not ModelComparison("level", (figure("p@10", 0.8, 0.79, 0.04), figure("auc", 0.1, 0.3, 0.05))).no_worse
    assert ModelComparison("level", (figure("p@10", 0.8, 0.79, 0.04), figure("auc", 0.6, 0.63, 0.05))).no_worse


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["random", "inverted"])
def test_useless_feedback_is_seldom_called_clearly_better(kind, planted):
    verdicts = []
    for seed in range(10):
        rows, labels = planted(200, width=4, seed=seed)
        rng = np.random.default_rng(seed)
        collection = Collection.build(rows, label=labels, **QUICK)
        pairs = [(a, b) for a, b in rng.integers(200, size=(300, 2)).tolist() if a != b]
        marks = [rng.random() < 0.5 if kind == "random" else labels[a] != labels[b] for a, b in pairs]
        collection.feedback([(*pair, bool(mark)) for pair, mark in zip(pairs, marks, strict=True)])
        verdicts.append("clearly better" in collection.retrain()["reason"])
    assert not any(verdicts)
