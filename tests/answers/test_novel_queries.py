"""Queries unlike the held-out rows: with empty cells, unknown categories, or far from every item."""

import warnings

import numpy as np
import pytest
from scipy.stats import norm

from simsearch import Collection, SimsearchWarning


def normal_rows(count, seed):
    return np.random.default_rng(seed).normal(size=(count, 3))


def without(rows, *columns):
    return [{str(place): None if place in columns else cell for place, cell in enumerate(row)} for row in rows]


def priced(count, seed):
    rows = normal_rows(count, seed)
    return rows, rows @ [3, 1, 0] + 0.3 * np.random.default_rng(seed + 100).normal(size=count)


@pytest.fixture(scope="module", params=["none", "neighbors"])
def prices(request):
    rows, values = priced(1500, 0)
    return Collection.build(rows, label=values, task="regress", learner=request.param)


@pytest.mark.parametrize("empty", [(0,), (1,), (2,), (0, 1)])
def test_an_interval_holds_whatever_is_left_empty(prices, empty):
    rows, values = priced(600, 1)
    found = prices.predict(without(rows, *empty))
    assert np.mean((found.low <= values) & (values <= found.high)) > 0.85
    unknowable = np.hypot.reduce([0.3, *np.array([3, 1, 0])[list(empty)]])
    assert np.median(found.high - found.low) == pytest.approx(2 * 1.645 * unknowable, rel=0.2, abs=0.8)


def test_a_query_with_empty_cells_gets_the_same_answer_alone_and_in_a_batch(prices):
    queries = without(normal_rows(2, 2), 0) + without(normal_rows(2, 3)) + without(normal_rows(2, 4), 1, 2)
    together = prices.predict(queries)
    for row, query in enumerate(queries):
        alone = prices.predict([query])
        assert (alone.low[0], alone.high[0]) == pytest.approx((together.low[row], together.high[row]), abs=1e-4)
        assert len(set(alone.neighbors[0])) == alone.neighbors.shape[1]


def test_the_probability_of_a_class_is_the_one_given_the_other_cells():
    rows = normal_rows(2000, 0)
    rows = rows[np.argsort(rows[:, 0])]  # as a file sorted by its label is
    items = Collection.build(rows, label=rows[:, 0] + rows[:, 1] > 0, learner="none")
    queries = normal_rows(300, 1)
    probabilities = items.classify(without(queries, 0)).probabilities_of([True, False])
    assert np.abs(probabilities[:, 0] - norm.cdf(queries[:, 1])).mean() < 0.09
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    report = items.evaluate(without(queries, 0), label=queries[:, 0] + queries[:, 1] > 0)
    assert report["learned"]["calibration_error"] < 0.1
    assert report["learned"]["accuracy"] == report["baseline"]["accuracy"]


def test_a_tag_that_rests_on_an_empty_cell_is_a_toss_up():
    rows = normal_rows(1200, 0)
    tags = [[tag for tag, value in zip("ab", row, strict=False) if value > 0] for row in rows]
    answers = Collection.build(rows, label=tags, learner="none").classify(without([[0, 1.5, -1], [0, 1.5, 1]], 0))
    probabilities = answers.probabilities_of(["a", "b"]).mean(axis=0)
    assert probabilities == pytest.approx([0.5, 1], abs=0.15)
    assert answers.confidence.max() < 0.8


def test_a_common_gap_that_says_nothing_of_the_label_is_still_allowed_for():
    rows, values = priced(1500, 0)
    items = Collection.build(without(rows[:150], 0) + without(rows[150:]), label=values, learner="none")
    rows, values = priced(400, 1)
    found = items.predict(without(rows, 0))
    assert np.mean((found.low <= values) & (values <= found.high)) > 0.85


def test_a_common_gap_that_goes_with_a_label_is_a_value():
    rows = normal_rows(600, 0)
    withheld = np.arange(600) % 5 == 0
    table = [{"x": row[0], "job": "ab"[int(row[1] > 0)] if n % 5 else None} for n, row in enumerate(rows)]
    answers = Collection.build(table, label=withheld, learner="none").classify([{"x": 0.0, "job": None}])
    assert answers.labels[0] and answers.confidence[0] > 0.9


def test_an_item_with_an_empty_cell_does_not_vote_for_itself():
    rows = normal_rows(100, 0)
    rows = without(rows[:7]) + without(rows[7:8], 0) + without(rows[8:])
    items = Collection.build(rows, label=np.arange(100) % 2, learner="none")
    assert "7" not in items.classify(ids=["7"], k=30).neighbors[0]


@pytest.fixture(scope="module")
def places():
    rng = np.random.default_rng(0)
    names = ["INLAND", "NEAR BAY", "Isle", "ISLE"] * 100
    rows = [{"rooms": rng.uniform(1, 8), "place": name} for name in names]
    return Collection.build(rows, label=[row["rooms"] + 50 * names.index(row["place"]) for row in rows], learner="none")


@pytest.mark.parametrize(
    ("typed", "known"), [("inland", "INLAND"), (" near  Bay", "NEAR BAY"), ("nearbay", "NEAR BAY")]
)
def test_case_and_spaces_in_a_category_are_forgiven(places, typed, known):
    with warnings.catch_warnings(action="error"):
        first, second = places.predict([{"rooms": 4, "place": place} for place in (typed, known)]).predictions
    assert first == second


@pytest.mark.parametrize("typed", ["banana", "isle"])
def test_an_unknown_or_ambiguous_category_is_named_and_says_nothing(places, typed):
    query = {"rooms": 4, "place": typed}
    with pytest.warns(SimsearchWarning, match=f"the column 'place' has no '{typed}'"):
        found = places.predict(query)
    assert found.high[0] - found.low[0] > 100
    with pytest.warns(SimsearchWarning, match=typed):
        places.search(query)


def test_a_category_that_came_with_later_items_is_known():
    items = Collection.build([{"x": n, "team": "ab"[n % 2]} for n in range(40)], label=[0, 1] * 20, learner="none")
    items.add([{"x": 5, "team": "c"}], label=[2])
    with warnings.catch_warnings(action="error"):
        assert items.classify({"x": 5, "team": "c"}).labels[0] == 2


@pytest.mark.parametrize("learner", ["none", "forest"])
def test_an_interval_widens_far_outside_the_items(learner):
    rng = np.random.default_rng(0)
    houses = rng.uniform([40, 1], [200, 6], size=(300, 2))
    items = Collection.build(houses, label=4000 * houses[:, 0] + rng.normal(0, 50_000, 300), learner=learner)
    with warnings.catch_warnings(action="error"):
        items.predict(rng.uniform([40, 1], [200, 6], size=(200, 2)))
    with pytest.warns(SimsearchWarning, match="1 of 2 queries are far from every item.*row 1"):
        found = items.predict([[100, 3], [900, 3]])
    near, far = found.high - found.low
    assert far > 6 * near


@pytest.mark.parametrize("learner", ["none", "neighbors"])
@pytest.mark.parametrize("where", [None, {"label": [0, 1]}])
def test_a_new_kind_of_thing_gets_little_confidence(learner, where):
    """It lies in a direction that tells no class from another, and leans towards one of them."""
    rng = np.random.default_rng(0)
    labels = np.arange(440) % 4
    rows = np.eye(40)[labels] + 0.08 * rng.normal(size=(440, 40))
    rows[-20:, 30] += 1.5
    items = Collection.build(rows[:400], label=labels[:400], learner=learner, types={"*": "vector"})
    confidence = items.classify(rows[400:], where=where).confidence[labels[400:] < 2]
    assert confidence[:10].mean() > 0.9 and confidence[10:].max() < 0.5


def test_a_text_of_unknown_words_gets_little_confidence_from_a_learned_model():
    rng = np.random.default_rng(0)
    topics = [["card", "declined", "payment", "bank"], ["parcel", "late", "courier", "door"]]
    texts = [" ".join(rng.choice([*topics[n % 2], "my", "the", "please"], 6)) for n in range(220)]
    items = Collection.build(texts[:200], label=[0, 1] * 100, learner="neighbors", settings={"steps": 30})
    assert items.classify(texts[200:]).confidence.mean() > 0.9
    assert items.classify(["???", "zzzz qqqq", "卡片"]).confidence.max() < 0.55


def test_items_get_the_same_voters_alone_and_together_under_a_narrow_filter():
    rows = [{"x": n, "team": "red" if n < 4 else "blue"} for n in range(20)]
    ids, where = ["9", "0", "12"], {"team": "red"}
    for task, verb in [("classify", Collection.classify), ("regress", Collection.predict)]:
        items = Collection.build(rows, label=[n % 3 for n in range(20)], columns=["x"], task=task, learner="none")
        together = verb(items, ids=ids, k=10, where=where).to_dicts()
        assert together == [verb(items, ids=id, k=10, where=where).to_dicts()[0] for id in ids]
        assert [len(line["neighbors"]) for line in together] == [4, 3, 4]
