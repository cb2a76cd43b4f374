"""Quantities."""

import logging
import pickle

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from simsearch import Collection, SimsearchError


def houses(count, seed):
    """The price follows the first of six columns, and scatters more where it is high."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, 6))
    return rows, np.exp(rows[:, 0] / 2 + 0.15 * rng.normal(size=count))


@pytest.fixture(scope="module")
def priced():
    rows, prices = houses(8000, 0)
    return Collection.build(rows, label=prices, learner="neighbors", settings={"steps": 60})


def test_the_interval_holds_nine_in_ten_and_follows_the_scatter(priced):
    rows, prices = houses(3000, 1)
    found = priced.predict(rows)
    inside = (found.low <= prices) & (prices <= found.high)
    dear = rows[:, 0] > 0.7
    assert inside.mean() == pytest.approx(0.9, abs=0.03)
    assert inside[dear].mean() > 0.82
    assert (found.high - found.low)[dear].mean() > 1.5 * (found.high - found.low)[~dear].mean()


def test_learning_helps_and_the_figures_are_scikit_learns(priced):
    rows, prices = houses(400, 1)
    found = priced.predict(rows).predictions
    report = priced.evaluate(rows, label=prices)
    figures = report["learned"]
    assert figures["rmse"] == pytest.approx(root_mean_squared_error(prices, found))
    assert figures["mae"] == pytest.approx(mean_absolute_error(prices, found))
    assert figures["r2"] == pytest.approx(r2_score(prices, found))
    assert figures["mae"] + report["margins"]["mae"] < report["baseline"]["mae"]
    assert priced.evaluate()["learned"]["interval_coverage"] == pytest.approx(0.9, abs=0.01)


def test_the_comparables_are_the_nearest_items(priced):
    rows, _ = houses(5, 1)
    found = priced.predict(rows, k=4)
    assert found.neighbors.tolist() == priced.search(rows, 4).ids.tolist()
    assert found.neighbor_values == pytest.approx(houses(8000, 0)[1][found.neighbors.astype(int)])
    assert (found.neighbor_values.min(axis=1) <= found.predictions).all()
    assert (found.predictions <= found.neighbor_values.max(axis=1)).all()
    assert pickle.loads(pickle.dumps(found)).to_dicts() == found.to_dicts()
    assert priced.predict([dict.fromkeys("012345")]).to_dicts()[0]["prediction"] is None
    assert priced.predict([]).to_dicts() == []


def test_from_a_file_with_a_filter_and_after_adding(cli, tmp_path):
    lines = [f"{area},{town},{area * rate + 0.5}" for area in range(50) for town, rate in (("a", 10), ("b", 1000))]
    (tmp_path / "sold.csv").write_text("\n".join(["area,town,price", *lines]))
    (tmp_path / "new.csv").write_text("id,area,town,price\nh1,25,c,7\n")
    folder = tmp_path / "sold"
    built = cli(
        "build", tmp_path / "sold.csv", "--label", "price", "--columns", "area", "--out", folder, "--learner=none"
    )
    assert "a quantity" in built.err
    assert cli("add", folder, tmp_path / "new.csv").status == 0
    for town, price in (("a", 250), ("b", 25_000), ("c", 7)):
        (line,) = cli("predict", folder, tmp_path / "new.csv", "--where", f"town={town}", "--json").lines
        assert line["query"] == "h1" and line["prediction"] == pytest.approx(price, rel=0.05)
        assert line["low"] <= line["prediction"] <= line["high"]


@pytest.mark.parametrize(
    ("labels", "task", "said"),
    [
        (np.linspace(0, 1, 40), "regress", "a quantity"),
        ([str(number / 7) for number in range(40)], "regress", "a quantity"),
        (np.arange(40) * 1000, "classify", "task='regress'"),
        ([0.5, 1.5] * 20, "classify", None),
        ([["a", "b"], ["a"]] * 20, "tags", "tags"),
    ],
)
def test_the_label_kind_is_inferred_and_said(labels, task, said, caplog):
    with caplog.at_level(logging.INFO, "simsearch"):
        collection = Collection.build(houses(40, 0)[0], label=labels, learner="none")
    assert collection.info(thorough=False)["task"] == task
    notes = [message for message in caplog.messages if message.startswith("The labels")]
    assert (said in notes[0]) if said else not notes


def test_the_wrong_verb_points_to_the_right_one(priced):
    rows, _ = houses(20, 0)
    with pytest.raises(SimsearchError, match="Use classify"):
        Collection.build(rows, label=[0, 1] * 10, learner="none").predict(rows)
    with pytest.raises(SimsearchError, match="Use predict"):
        priced.classify(rows)
    with pytest.raises(SimsearchError, match="needs labels"):
        Collection.build(rows, task="regress")
