"""Where few rows are held out, cross-validation lets every row calibrate."""

import numpy as np
import pytest

from simsearch import Collection
from simsearch.training.split import Split


def overlapping(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    return rng.normal(size=(count, 3)) + 1.5 * np.eye(3)[labels], labels


def records(count, **extra):
    rows, labels = overlapping(count, 0)
    return [
        {"x": row[0], "y": row[1], "label": int(label)} | {name: cell(number) for name, cell in extra.items()}
        for number, (row, label) in enumerate(zip(rows, labels, strict=True))
    ]


@pytest.fixture
def splits(monkeypatch):
    """The split of the next build, and then its other folds."""
    seen = []
    other_folds = Split.other_folds

    def watched(split):
        seen[:] = [split, *other_folds(split)]
        return seen[1:]

    monkeypatch.setattr(Split, "other_folds", watched)
    return seen


def test_confidence_on_small_tables_is_near_the_accuracy():
    """On 60 held-out rows alone, the gap is 0.034."""
    queries, truth = overlapping(4000, 99)
    gaps = []
    for seed in range(12):
        rows, labels = overlapping(300, seed)
        answers = Collection.build(rows, label=labels, learner="none").classify(queries)
        gaps.append(answers.confidence.mean() - (answers.labels == truth).mean())
    assert np.abs(gaps).mean() < 0.03


def test_each_row_is_held_out_once_and_with_its_group(splits):
    rows = records(300, shop=lambda number: f"shop {number % 60}")
    Collection.build(rows, label="label", group="shop", learner="none")
    held = np.array([split.holdout.held for split in splits])
    assert held.shape == (5, 300) and (held.sum(axis=0) == 1).all()
    assert (held.reshape(5, -1, 60) == held[:, None, :60]).all()


def test_no_fold_learns_from_later_rows(splits):
    Collection.build(records(300, day=int), label="label", time="day", learner="none")
    assert len(splits) == 1
