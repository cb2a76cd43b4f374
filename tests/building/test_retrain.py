import numpy as np
import pytest

from simsearch import Collection, SimsearchError


def test_with_nothing_to_learn_nothing_switches(cli, tmp_path):
    rows = np.random.default_rng(0).normal(size=(80, 3))
    items = Collection.build(rows, path=tmp_path / "items")
    outcome = items.retrain()
    assert (outcome["switched"], outcome["can_roll_back"], outcome["can_force"]) == (False, False, False)
    assert "nothing to learn from" in outcome["reason"]
    assert "Kept model 1." in cli("retrain", items.path).out

    items.add(rows[:30] * 5)
    outcome = items.retrain()
    assert (outcome["switched"], outcome["model"]) == (True, 2)
    assert "up to date with the present items" in outcome["reason"]


def test_a_model_that_held_nothing_out_can_still_be_beaten():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 6))
    side = rows[:, 0] > 0

    def pairs(count):
        return [(a, b, bool(side[a] == side[b])) for a, b in rng.integers(300, size=(count, 2)) if a != b]

    items = Collection.build(rows, pairs=pairs(4), learner="weighted-diff", settings={"steps": 30})
    items.feedback(pairs(1500))
    outcome = items.retrain()
    assert outcome["switched"] and outcome["comparison"]["count"] > 100
    assert (side[items.search(rows[:100]).ids.astype(int)] == side[:100, None]).mean() > 0.9


def test_models_are_numbered_and_a_stale_rollback_is_refused(planted):
    rows, labels = planted(60, width=3)
    items = Collection.build(rows, label=labels, learner="none")
    assert items.retrain(force=True)["model"] == 2
    assert items.rollback(model=2)["model"] == 1
    with pytest.raises(SimsearchError, match="Model 1 is live now"):
        items.rollback(model=2)
    assert items.retrain(force=True)["model"] == 3


def test_the_scorer_is_replaced_without_the_ranker_and_rolls_back():
    names = [f"{first} {last}" for first in ("Ada", "Boris", "Chen", "Dara") for last in ("Okafor", "Lind", "Quispe")]
    items = Collection.build([*names, *(f"{name} jr" for name in names)])
    unjudged = [("11", "23")]
    before = items.compare(unjudged).to_dicts()[0]["probability"]
    items.feedback([(number, number + 12, False) for number in range(8)])
    assert items.retrain()["reason"].startswith("Matching: Of 8 newly judged pairs")
    assert items.compare(unjudged).to_dicts()[0]["probability"] < before
    items.rollback()
    assert items.compare(unjudged).to_dicts()[0]["probability"] == before


def test_pairs_with_query_rows_keep_the_group_and_time_columns(planted):
    values, labels = planted(90, width=2)
    rows = [
        {"x": x, "y": y, "kind": int(label), "shop": f"s{number % 15}", "week": number}
        for number, ((x, y), label) in enumerate(zip(values, labels, strict=True))
    ]
    items = Collection.build(rows, label="kind", group="shop", time="week", learner="none")
    items.feedback([("0", "4", True)], queries=[{"x": 0.1, "y": 0.2}])
    assert items.retrain(force=True)["heldout"]["count"] == items.evaluate()["queries"]


def test_pairs_that_cannot_be_learned_from_make_no_retrain_due():
    collection = Collection.build(np.random.default_rng(0).normal(size=(100, 3)), learner="none")
    collection.feedback([(row, row + 1, row % 2) for row in range(60)])
    assert collection.info(thorough=False)["retrain_reasons"] == ["60 more pairs were judged"]
    collection.remove(range(61))
    assert collection.retrain(force=True)["retrain_reasons"] == []


def test_an_item_paired_with_itself_teaches_nothing():
    collection = Collection.build([[1.0, 2.0]], learner="none")
    collection.feedback([(0, 0, 1)])
    collection.feedback([(0, 0, 1), (1, 0, -1)], queries=[[1.0, 3.0], [5.0, 0.0]])
    assert collection.retrain(force=True)["model"] == 2


def test_a_plain_collection_with_labels_reports_its_comparison(planted):
    rows, labels = planted(200)
    items = Collection.build(rows, label=labels, learner="none")
    comparison = items.retrain(force=True)["comparison"]
    assert comparison["old"] == comparison["new"] == pytest.approx(items.info()["heldout"]["learned"])
