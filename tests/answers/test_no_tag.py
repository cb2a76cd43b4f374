"""An empty list says that no tag applies, and None that nothing is known."""

import numpy as np
import pytest

from simsearch import Collection


def tagged(count, seed):
    rows = np.random.default_rng(seed).normal(size=(count, 3))
    return rows, [[tag for tag, value in zip("ab", row, strict=False) if value > 0.5] for row in rows]


@pytest.mark.parametrize("learner", ["none", "neighbors", "landmark"])
def test_rows_with_no_tag_vote_and_are_evaluated_on(learner):
    rows, tags = tagged(400, 0)
    items = Collection.build(rows, label=tags, learner=learner)
    queries, truth = tagged(200, 1)
    answers = items.classify(queries).labels
    assert np.mean([answer == [] for answer, true in zip(answers, truth, strict=True) if not true]) > 0.85
    report = items.evaluate(queries, label=truth)
    assert report["queries"] == 200
    right = [sorted(answer) == true for answer, true in zip(answers, truth, strict=True)]
    assert report["learned"]["exact_match"] == np.mean(right)
    assert items.evaluate(np.full((2, 3), -1.0), label=[[], []])["learned"]["micro_f1"] == 1


def test_rows_with_no_label_do_not_vote():
    rows, tags = tagged(200, 0)
    items = Collection.build(rows, label=[each or None for each in tags], learner="none")
    voters = items.classify([[-1.0, -1, 0]]).neighbors[0].astype(int)
    assert all(tags[voter] for voter in voters)
