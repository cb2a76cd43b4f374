"""Probabilities, tags, filters, and the forms of an answer."""

import csv
import io
import pickle

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score, recall_score

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.answers.measures import calibration_error

TAGS = np.array(["red", "big", "old"])


def tagged(count, seed):
    """Each of three tags follows one column, with noise. Every row has a fourth."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, 3))
    has = rows + 0.4 * rng.normal(size=rows.shape) > 0.2
    return rows, has, [["thing", *TAGS[own].tolist()] for own in has]


@pytest.fixture(scope="module")
def things():
    rows, _, labels = tagged(1500, 0)
    return Collection.build(rows, label=labels, learner="none")


@pytest.fixture
def shops(tmp_path):
    """In the north small things are toys, and in the south they are tools."""
    kinds = {"north": ("toy", "sofa"), "south": ("tool", "car")}
    rows = [
        {"id": f"{region}{size}", "size": size, "region": region, "kind": kinds[region][size >= 20]}
        for region in kinds
        for size in range(40)
    ]
    return Collection.build(rows, label="kind", columns=["size"], learner="none", path=tmp_path / "shops")


def test_each_tag_is_decided_by_its_own_calibrated_probability(things):
    rows, has, _ = tagged(1500, 1)
    answers = things.classify(rows)
    probabilities = answers.probabilities_of(TAGS.tolist())
    assert [set(label) for label in answers.labels] == [{"thing", *TAGS[own > 0.5]} for own in probabilities]
    assert ((probabilities > 0.5) == has).mean() > ((rows > 0.2) == has).mean() - 0.02
    assert calibration_error(probabilities.ravel(), has.ravel()) < 0.04
    assert calibration_error(answers.confidence, ((probabilities > 0.5) == has).all(axis=1)) < 0.08


def test_a_mix_of_tags_that_no_item_has_is_found():
    rng = np.random.default_rng(0)
    labels = [rng.choice(30, 2, replace=False).tolist() for _ in range(400)]
    rows = np.eye(30)[labels].sum(axis=1) + 0.05 * rng.normal(size=(400, 30))
    collection = Collection.build(rows, label=labels, learner="none")
    assert set(collection.classify(np.eye(30)[:3].sum(axis=0)).labels[0]) == {0, 1, 2}


def test_tags_on_text():
    wishes = {"refund": "I want my money back", "late": "the parcel never came", "rude": "your driver shouted"}
    labels = [[a, b] for a in wishes for b in wishes] * 5
    texts = [f"{wishes[a]} and {wishes[b]}, order {number}" for number, (a, b) in enumerate(labels)]
    collection = Collection.build(texts, label=labels, learner="none")
    assert set(collection.classify(["driver shouted, money back"]).labels[0]) == {"refund", "rude"}


def test_the_figures_for_tags_are_scikit_learns(things):
    rows, has, labels = tagged(300, 1)
    truth = np.column_stack([has, np.ones(300, bool)])
    found = things.classify(rows).probabilities_of([*TAGS, "thing"]) > 0.5
    figures = things.evaluate(rows, label=labels)["learned"]
    assert figures["micro_f1"] == pytest.approx(f1_score(truth, found, average="micro"))
    assert figures["macro_f1"] == pytest.approx(f1_score(truth, found, average="macro"))
    assert figures["exact_match"] == (truth == found).all(axis=1).mean() < 0.8
    assert things.evaluate()["learned"]["micro_f1"] == pytest.approx(figures["micro_f1"], abs=0.03)


def test_a_tag_that_was_added_later_is_given():
    rows, _, labels = tagged(300, 0)
    collection = Collection.build(rows, label=labels, learner="none")
    far = 6 + np.random.default_rng(0).normal(size=(12, 3)) / 3
    collection.add(far[1:], label=[["new", "thing"]] * 11)
    assert set(collection.classify(far[:1]).labels[0]) == {"new", "thing"}


@pytest.mark.parametrize("classes", [2, 8])
def test_probabilities_lead_with_the_answer_and_are_calibrated(classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=5000)
    rows = rng.normal(size=(5000, classes)) + 1.5 * np.eye(classes)[labels]
    answers = Collection.build(rows[:3000], label=labels[:3000], learner="none").classify(rows[3000:])
    probabilities = answers.probabilities_of(range(classes))
    assert [next(iter(each.items())) for each in answers.probabilities] == list(
        zip(answers.labels, answers.confidence, strict=True)
    )
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert calibration_error(probabilities.ravel(), np.eye(classes)[labels[3000:]].ravel()) < 0.04
    assert len(answers.probabilities[0]) <= 5


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("holdout", [True, False])
def test_confidence_holds_with_a_row_or_two_a_class(copies, holdout):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(200, 5))
    labels = np.tile(np.arange(200), copies)
    rows = centres[labels] + 0.01 * rng.normal(size=(len(labels), 5))
    collection = Collection.build(rows, label=labels, learner="none", settings={"holdout": holdout})
    answers = collection.classify(centres + 0.01 * rng.normal(size=centres.shape))
    assert (answers.labels == np.arange(200)).all() and answers.confidence.mean() > 0.8
    assert collection.classify((centres[1:] + centres[:-1]) / 2).confidence.mean() < 0.65


def test_a_rare_class_that_is_missed_is_named():
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(4000) < 0.02, "fraud", "fine")
    rows = rng.normal(size=(4000, 2)) + (labels == "fraud")[:, None]
    with pytest.warns(SimsearchWarning, match="mostly missed: 'fraud'"):
        collection = Collection.build(rows[:3000], label=labels[:3000], learner="none")
    with pytest.warns(SimsearchWarning, match="mostly missed: 'fraud'"):
        figures = collection.evaluate(rows[3000:], label=labels[3000:])["learned"]
    found = collection.classify(rows[3000:]).labels.astype(str)
    assert figures["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels[3000:], found))
    assert figures["class_recall"]["fraud"] == pytest.approx(recall_score(labels[3000:], found, pos_label="fraud"))


def test_a_filter_narrows_the_vote(shops):
    for region, kind in (("north", "toy"), ("south", "tool")):
        answers = shops.classify([{"size": 3}], where={"region": region})
        assert answers.labels.tolist() == [kind]
        assert all(id.startswith(region) for id in answers.neighbors[0])
    assert "south3" not in shops.classify(ids=["south3"], where={"region": "south"}).neighbors
    assert shops.classify([{"size": 3}], where={"size": {">": 15}}, abstain=0.2).labels[0] is not None
    with pytest.raises(SimsearchError, match="passes the filter"):
        shops.classify([{"size": 3}], where={"size": {">": 99}})


def test_a_column_left_out_is_an_error():
    rows = [{"a": i, "b": i % 7, "y": i / 7} for i in range(30)]
    with pytest.raises(SimsearchError, match="'b'"):
        Collection.build(rows, label="y", task="classify", learner="none").classify([{"a": 1}])
    with pytest.raises(SimsearchError, match="'b'"):
        Collection.build(rows, label="y", task="regress", learner="none").predict([{"a": 1}])


def test_every_line_names_its_query(cli, shops):
    assert [line["query"] for line in shops.classify([{"id": "q", "size": 1}, {"size": 2}]).to_dicts()] == ["q", "1"]
    arguments = ("classify", shops.path, "--id", "north1", "--id", "north39", "--where", "region=north")
    assert [(line["query"], line["label"]) for line in cli(*arguments, "--json").lines] == [
        ("north1", "toy"),
        ("north39", "sofa"),
    ]
    assert [row["label"] for row in csv.DictReader(io.StringIO(cli(*arguments, "--csv").out))] == ["toy", "sofa"]


def test_answers_survive_pickling_and_may_be_none(shops, things):
    for answers in (
        shops.classify([{"size": 3}, {"size": None}]),
        things.classify([dict.fromkeys("012", cell) for cell in (0, None)]),
    ):
        assert pickle.loads(pickle.dumps(answers)).to_dicts() == answers.to_dicts()
        assert answers.to_pandas()["label"].isna().tolist() == [False, True]
        assert answers.probabilities[1] == {}
    assert shops.classify([]).to_dicts() == things.classify(ids=[]).to_dicts() == []


def test_a_tag_that_every_row_has_does_not_stop_learning():
    points = np.random.default_rng(0).normal(size=(500, 10))
    tags = [["shop", *(tag for tag, value in zip("ab", point, strict=False) if value > 0)] for point in points]
    items = Collection.build(points[:400], label=tags[:400], learner="neighbors")
    assert items.info()["learner"] == "neighbors"
    answers = items.classify(points[400:]).labels
    assert all("shop" in answer for answer in answers)
    assert np.mean([set(answer) == set(true) for answer, true in zip(answers, tags[400:], strict=True)]) > 0.85


@pytest.mark.parametrize("as_column", [False, True])
def test_tags_from_a_file_are_the_tags_that_came_as_lists(as_column, tmp_path):
    tags = [[1, 2], [2], [3]] * 10
    rows = [{"x": 10.0 * (row % 3) + row / 100} for row in range(30)]
    if as_column:
        rows = [row | {"label": own} for row, own in zip(rows, tags, strict=True)]
    collection = Collection.build(rows, label="label" if as_column else tags, learner="none")
    later = tmp_path / "later.csv"
    later.write_text("id,x,label\na,0.5,2|1\nb,10.5,2\nc,20.5,[3]\n")
    assert collection.evaluate(later)["learned"]["tag_f1"] == {"1": 1, "2": 1, "3": 1}
    collection.add(later)
    assert not collection.info(thorough=False)["retrain_due"]


def test_a_tag_with_a_bar_in_it_stays_whole():
    collection = Collection.build(np.eye(4), label=[["a|b"], ["c", "d"]] * 2, learner="none")
    collection.add(np.ones((1, 4)), ids=["new"], label=["a|b"])
    assert collection.classify(np.ones((1, 4)), k=1).labels[0] == ["a|b"]
