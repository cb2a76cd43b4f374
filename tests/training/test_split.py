"""Groups, time, near copies, and columns that give the label away."""

import warnings

import numpy as np
import pandas as pd
import pytest

from simsearch import Collection, SimsearchWarning
from simsearch.learners.labels import Labels
from simsearch.learners.supervision import Supervision
from simsearch.model.trained import Options
from simsearch.numeric.pairs import Pairs
from simsearch.tables import read_dataset
from simsearch.training.split import Split


def coin_flips(count, size, seed):
    """Groups of near copies, whose label is a coin flip for each group."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), size)
    rows = rng.normal(size=(count, 8))[groups] + 0.05 * rng.normal(size=(len(groups), 8))
    return rows, rng.integers(2, size=count)[groups], groups


def split_of(rows, **roles):
    dataset = read_dataset(rows, label=np.arange(len(rows)) % 2, **roles)
    known = Supervision(Labels.of(dataset.labels), Pairs(), len(rows))
    return Split.of(dataset.table, dataset.schema, known, Options(), dataset.schema.features).holding_out(2000)


def warnings_of(rows, labels, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        Collection.build(rows, label=labels, learner="none", **options)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("count", [3, 40])
def test_a_group_stays_on_one_side_of_every_split(count):
    rows, _, groups = coin_flips(count, 10, 0)
    split = split_of(rows, group=groups)
    held = split.holdout.held
    assert held.any() and not set(groups[held]) & set(groups[~held])
    assert len(np.unique(split.hashes.for_folds(np.arange(len(rows))))) == count


def test_groups_named_by_fractions_stay_apart_and_a_row_with_none_stands_alone():
    rows, _, groups = coin_flips(20, 5, 0)
    split = split_of(rows, group=np.where(groups < 2, np.nan, groups / 100))
    assert len(np.unique(split.hashes.keys)) == 18 + 10


def test_the_latest_rows_are_held_out_and_undated_ones_are_not():
    rng = np.random.default_rng(0)
    days = rng.permutation(200)
    times = [None if day < 10 else str(np.datetime64("2024-01-01") + day) for day in days]
    split = split_of(rng.normal(size=(200, 2)), time=times)
    assert (split.holdout.held == (days >= 160)).all()
    dated = np.flatnonzero(days >= 10)
    assert (np.argsort(split.hashes.for_folds(dated)) == np.argsort(-days[dated])).all()


def test_with_both_the_groups_that_began_last_are_held_out():
    rows, _, groups = coin_flips(20, 5, 0)
    split = split_of(rows, group=groups, time=groups + 30 * (np.arange(100) % 5))
    assert (split.holdout.held == (groups >= 16)).all()


@pytest.mark.parametrize(("count", "size"), [(150, 5), (30, 20)])
def test_coin_flips_show_no_gain_and_half_confidence(count, size):
    rows, labels, groups = coin_flips(count, size, 0)
    collection = Collection.build(rows, label=labels, group=groups, learner="neighbors", settings={"steps": 30})
    heldout = collection.info(thorough=False)["heldout"]
    assert not heldout["helps"] and abs(heldout["learned"] - 0.5) < heldout["learned_margin"]
    assert collection.classify(coin_flips(count, size, 1)[0]).confidence.mean() == pytest.approx(0.5, abs=0.08)
    assert collection.retrain(force=True)["heldout"]["learned"] == pytest.approx(heldout["learned"])


def test_real_skill_keeps_its_confidence_under_groups(planted):
    rows, labels = planted(1000, width=2)
    collection = Collection.build(rows, label=labels, group=np.arange(1000) // 10, learner="none")
    queries, truth = planted(1000, width=2, seed=1)
    answers = collection.classify(queries)
    assert answers.confidence.mean() == pytest.approx((answers.labels == truth).mean(), abs=0.04)


def test_a_drifting_label_is_measured_as_it_will_be_met():
    rng = np.random.default_rng(0)
    times = np.arange(1000)
    rows = np.column_stack([times + rng.normal(size=1000), np.zeros(1000)])
    labels = rng.integers(2, size=50)[times // 20]
    figures = [
        Collection.build(rows, label=labels, time=time, learner="none").info(thorough=False)["heldout"]["learned"]
        for time in (None, times)
    ]
    assert figures[0] > 0.85 and figures[1] < 0.75


def test_one_group_cannot_be_split():
    with pytest.warns(SimsearchWarning, match="No rows could be held out"):
        collection = Collection.build(np.eye(20), label=[0, 1] * 10, group=["a"] * 20, learner="none")
    assert collection.info()["heldout"] is None


@pytest.mark.parametrize(("count", "size"), [(150, 3), (15, 90)])
def test_near_copies_stay_on_one_side(count, size, tmp_path):
    rows, labels, groups = coin_flips(count, size, 0)
    Collection.build(rows, label=labels, learner="none", path=tmp_path / "items")
    collection = Collection.open(tmp_path / "items")
    state = collection._state()
    known = Supervision(Labels.of(labels), Pairs(), len(rows))
    held = Split.as_trained(state.table(np.arange(len(rows))), known, state.trained).holdout.held
    assert held.any() and len(set(groups[held]) & set(groups[~held])) <= 0.02 * count
    assert collection.classify(coin_flips(count, size, 1)[0]).confidence.mean() == pytest.approx(0.5, abs=0.1)


def test_near_copies_of_a_quantity_do_not_narrow_its_interval():
    rows, _, groups = coin_flips(300, 3, 0)
    values = np.random.default_rng(1).normal(size=300)[groups]
    collection = Collection.build(rows[:600], label=values[:600], task="regress", learner="none")
    found = collection.predict(rows[600:])
    assert np.mean((found.low <= values[600:]) & (values[600:] <= found.high)) > 0.8


@pytest.mark.parametrize("group", [[None] * 450, range(450)], ids=["empty", "distinct"])
def test_a_group_column_that_joins_no_rows_hides_no_near_copies(group):
    rows, labels, _ = coin_flips(150, 3, 0)
    assert (
        Collection.build(rows, label=labels, group=list(group), learner="none").evaluate()["learned"]["accuracy"] < 0.7
    )


def test_copies_may_be_split_where_queries_will_have_copies_too():
    rows, labels, _ = coin_flips(150, 5, 0)
    collection = Collection.build(rows, label=labels, learner="none", settings={"near_copies": False})
    assert collection.evaluate()["learned"]["accuracy"] > 0.95


def test_classes_that_are_each_one_thing_are_not_taken_for_copies():
    rows, _, things = coin_flips(100, 6, 0)
    collection = Collection.build(rows, label=things, learner="none")
    assert collection.evaluate()["learned"]["accuracy"] > 0.95
    assert collection.classify(rows + 0.02).confidence.mean() > 0.9


def test_rows_that_categories_bunch_together_are_no_copies():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=400), rng.integers(2, size=(400, 4))])
    labels = rows[:, 0] + 2 * rng.normal(size=400) > 0
    assert Collection.build(rows, label=labels, learner="none")._state().trained.copies is None


def test_evaluated_rows_with_no_group_each_count_as_one(planted):
    rows, labels = planted(200)
    collection = Collection.build(rows, label=labels, group=np.arange(200) // 2, learner="neighbors")
    facts = collection.info(thorough=False)
    queries, truth = planted(60, seed=1)
    table = pd.DataFrame(queries, columns=list(facts["columns"]))
    alone = collection.evaluate(table.assign(**{facts["group_column"]: None}), label=truth)["margins"]
    assert alone == pytest.approx(collection.evaluate(table, label=truth)["margins"])


@pytest.mark.parametrize("width", [1, 2, 10])
def test_evenly_spread_rows_are_no_copies_and_give_nothing_away(width):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(800, width))
    with warnings.catch_warnings(action="error"):
        collection = Collection.build(rows, label=rows[:, 0] + rng.normal(size=800) > 0, learner="none")
    assert collection._state().trained.copies is None


@pytest.mark.parametrize("leak", [lambda y: f"closed as {y}", lambda y: 10.0 * y], ids=["category", "number"])
def test_a_column_that_gives_the_label_away_is_named(leak, planted):
    rows, labels = planted()
    table = [{"x": row[2], "y": row[3], "outcome": leak(y)} for row, y in zip(rows, labels.tolist(), strict=True)]
    assert "'outcome' alone" in warnings_of(table, labels)


@pytest.mark.parametrize("skew", [0.1, 3])
def test_a_column_that_gives_a_quantity_away_is_named(skew):
    rng = np.random.default_rng(0)
    prices = rng.lognormal(5, skew, 300)
    assert "'tax' alone" in warnings_of([{"x": rng.normal(), "tax": 0.2 * price} for price in prices], prices)


def test_a_file_sorted_by_label_gives_nothing_away_by_its_ties():
    rng = np.random.default_rng(0)
    assert "alone" not in warnings_of(rng.integers(2, size=(400, 12)), np.arange(400) // 200)
