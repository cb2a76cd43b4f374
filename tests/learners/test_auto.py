"""The race: its folds, its measures, and what it refuses to believe."""

import dataclasses
import logging

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score, r2_score

from simsearch import Collection, SimsearchWarning
from simsearch.encoders import fit_encoding
from simsearch.learners.labels import Labels
from simsearch.learners.plain import Unlearned
from simsearch.learners.supervision import Supervision
from simsearch.learners.task import Task
from simsearch.numeric.arrays import objects
from simsearch.numeric.pairs import Pairs
from simsearch.registry.lookup import registry
from simsearch.tables import read_dataset
from simsearch.training.auto import Auto
from simsearch.training.folds import FoldSize, make_folds
from simsearch.training.holdout import Holdout
from simsearch.training.race import Race
from simsearch.training.recipe import Recipe
from simsearch.training.trials import Trials


def task_of(rows, labels):
    data = read_dataset(rows)
    known = Supervision(Labels.of(objects(labels)), Pairs(), len(rows))
    return Task(rows, fit_encoding(data.table, data.schema), known)


@dataclasses.dataclass(frozen=True)
class Pick:
    """Compares by some columns, at a stated cost."""

    columns: tuple
    work: float = 0

    def fit(self, task):
        return {}

    def embed(self, features, state):
        return features[:, self.columns]

    def cost(self, task):
        return self.work


@pytest.fixture
def trials():
    """The label is the sign of the sum of the first two columns."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 4))
    task = task_of(rows, (rows[:, :2].sum(axis=1) > 0).tolist())
    return Trials(make_folds(task, rng.random(600), FoldSize(600, 600)))


def winner(trials, *learners, averaged=1):
    race = Race(trials.folds[0].task, trials, None)
    race.enter([Recipe(learner) for learner in learners])
    return [member.learner for member in race.winner(averaged).members]


def test_a_loser_is_trained_on_one_fold_only(trials, caplog):
    with caplog.at_level(logging.DEBUG, "simsearch"):
        left = trials.race([Recipe(Pick((3,))), Recipe(Pick((0, 1))), Recipe(Pick((1, 0)))])
    assert [recipe.learner.columns for recipe in left] == [(0, 1), (1, 0)]
    assert (caplog.text.count("(3,)"), caplog.text.count("(0, 1)")) == (1, 4)


def test_the_quicker_of_equals_wins_but_not_a_quick_loser(trials):
    assert winner(trials, Pick((0, 1), 1e7), Pick((1, 0), 1e3), Pick((0,), 0)) == [Pick((1, 0), 1e3)]


def test_halves_of_the_answer_are_averaged_and_noise_is_not(trials):
    assert set(winner(trials, Pick((0,)), Pick((1,)), Pick((3,)), averaged=3)) == {Pick((0,)), Pick((1,))}


def test_near_equals_are_averaged_though_neither_is_shown_to_help_the_other():
    """Each column is the label with noise of its own, so the average is right. Forty queries often cannot show it."""
    shown = averaged = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        labels = rng.integers(2, size=160)
        task = task_of(labels[:, None] + rng.normal(size=(160, 2)), labels.tolist())
        trials = Trials(make_folds(task, rng.random(160), FoldSize(160, 20)))
        first, second = Recipe(Pick((0,))), Recipe(Pick((1,)))
        shown += trials.merit(dataclasses.replace(first, partners=(second,))) > max(map(trials.merit, (first, second)))
        averaged += len(winner(trials, first.learner, second.learner, averaged=2)) == 2
    assert averaged > shown


def test_an_average_is_tried_as_it_would_be_trained(trials):
    average = Recipe(Pick((0, 2)), partners=(Recipe(Pick((1,))),))
    fold = trials.folds[0]
    trained = fold.holdout.evaluate(average.train(fold.task), fold.inputs)
    np.testing.assert_allclose(trials.outcomes(average)[0].scores, trained.scores, atol=1e-4)


@pytest.mark.parametrize(("column", "races"), [(0, True), (3, False)])
def test_a_slow_learner_races_only_if_it_keeps_up_on_a_few_rows(plug_in, monkeypatch, column, races):
    seen = []

    @dataclasses.dataclass(frozen=True)
    class Slow(Pick):
        columns: tuple = (column,)

        def candidates(self, task):
            return [self]

        def is_slow(self, task):
            return True

        def fit(self, task):
            seen.append(task.labels.max() + 1)
            return {}

    others = [each for each in registry().offers if each.kind != "learner" or each.name == "neighbors"]
    monkeypatch.setattr(registry(), "offers", others)
    plug_in("learner", "slow", Slow)
    rng = np.random.default_rng(0)
    labels = rng.integers(15, size=450)
    rows = rng.normal(size=(450, 4))
    rows[:, 0] += 6 * labels
    Auto().choose(task_of(rows, labels.tolist()), rng.random(450))
    assert set(seen) == ({10, 15} if races else {10})


@pytest.mark.slow
def test_trees_race_on_a_mixed_table_of_many_classes():
    rng = np.random.default_rng(0)
    rows = rng.uniform(size=(500, 40))
    labels = 4 * (4 * rows[:, 0]).astype(int) + (4 * rows[:, 1]).astype(int)
    recipe = Auto().choose(task_of(rows, labels.tolist()), rng.random(500))
    assert "forest" in recipe.name


@pytest.mark.parametrize("most_rows", [400, 150])
def test_no_group_lies_on_both_sides_of_a_fold(most_rows):
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 10
    task = task_of(np.column_stack([groups, rng.normal(size=400)]), (groups % 2).tolist())
    folds = make_folds(task, rng.random(40)[groups], FoldSize(most_rows, 400))
    assert len(folds) == 4
    for fold in folds:
        assert not set(fold.task.inputs[:, 0]) & set(fold.inputs[fold.holdout.queries, 0])


def test_a_fold_by_time_learns_only_from_earlier_rows():
    times = np.random.default_rng(0).permutation(300).astype(float)
    folds = make_folds(task_of(times[:, None], (times % 2).tolist()), 1 - times / 300, FoldSize(300, 300), by_time=True)
    assert len(folds) == 3
    assert all(fold.task.inputs.max() < fold.inputs[fold.holdout.queries].min() for fold in folds)


def test_the_measures_of_quantities_and_tags_agree_with_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    scaled = rows / rows.std(axis=0)
    held = np.arange(200) < 50
    near = 50 + cdist(scaled[:50], scaled[50:]).argsort(axis=1)[:, :10]

    task = task_of(rows, rows[:, 0].tolist())
    outcome = Holdout(task.known.as_quantities(), held).evaluate(Unlearned().fit(task), rows)
    unexplained = (1 - r2_score(rows[:50, 0], rows[near, 0].mean(axis=1))) * rows[:50, 0].var() / rows[:, 0].var()
    assert outcome.mean == pytest.approx(1 - unexplained)

    tags = np.column_stack([rows > 0, (rows <= 0).all(axis=1)])
    task = task_of(rows, [tuple(np.flatnonzero(own).tolist()) for own in tags])
    outcome = Holdout(task.known, held).evaluate(Unlearned().fit(task), rows)
    assert outcome.mean == pytest.approx(f1_score(tags[:50], tags[near].mean(axis=1) >= 0.5, average="samples"))


@pytest.mark.parametrize("count", [3, 8, 20])
@pytest.mark.parametrize("both_kinds", [False, True])
def test_a_handful_of_pairs_leaves_search_no_worse_than_plain(count, both_kinds):
    rng = np.random.default_rng(count)
    things = rng.normal(size=(100, 6))
    rows = np.concatenate([things, things + 0.4 * rng.normal(size=things.shape)])
    pairs = [(row, row + 100, True) for row in range(count)]
    if both_kinds:
        pairs += [(row, row + 50, False) for row in range(count)]

    def found(**given):
        hits = Collection.build(rows, **given).search(things[50:], k=2).ids.astype(int)
        return (hits == np.arange(150, 200)[:, None]).any(axis=1).mean()

    assert found(pairs=pairs) >= found()


@pytest.mark.filterwarnings("ignore::simsearch.SimsearchWarning")
@pytest.mark.parametrize(("sentinel", "count"), [(999_999_999_999, 4), (-3.4e38, 1)])
@pytest.mark.parametrize(
    ("learner", "settings"),
    [("none", {}), ("auto", {"effort": "low"}), ("network", {}), ("forest", {}), ("landmark", {"scaling": "raw"})],
)
def test_a_sentinel_costs_the_other_rows_nothing(learner, settings, sentinel, count):
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(2, 150, 2))
    labels = rows[:, 0] > 0
    rows[:count, 0] = sentinel
    items = [{"0": x, "1": y} for x, y in rows.tolist()]
    items[9]["0"] = None
    hits = Collection.build(items, label=labels, learner=learner, settings=settings).search(queries, k=3)
    assert (hits.labels == (queries[:, :1] > 0)).mean() > 0.9


def test_a_sentinel_is_named():
    rows = [{"age": 20 + row % 50, "height": 150 + row % 37} for row in range(100)]
    rows[7]["age"] = 999_999
    with pytest.warns(SimsearchWarning, match="'age' has 999999"):
        Collection.build(rows)
