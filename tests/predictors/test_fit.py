"""`fit` as a user meets it."""

import dataclasses
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simsearch
from simsearch import Model, SimsearchError, fit
from simsearch.errors import DamagedFileError, StorageError
from simsearch.predictors.folder import FILE, is_model
from simsearch.similarities.vectors import Rbf

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(400, 2))
SIDES = (POINTS[:, 0] > 0).astype(int)
QUICK = {"scaling": "standard"}
METHODS = ["landmark", "svm", "smooth", "nearest"]


def quick(rows=60, **options):
    return fit(POINTS[:rows], **{"task": "classify", "label": SIDES[:rows], "settings": QUICK} | options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", ["classify", "regress", "ordinal", "rank"])
def test_every_method_learns_every_task_and_reopens_alike(tmp_path, task, method):
    levels, groups = np.digitize(POINTS[:, 0], [-0.5, 0.5]), np.arange(400) // 10
    model = quick(100, task=task, method=method, label=levels[:100], group=groups[:100], path=tmp_path)
    figures = model.evaluate(POINTS[100:], label=levels[100:], group=groups[100:])
    value = figures[figures["metric"]]
    assert value > 0.85 if task in ("classify", "rank") else value < 0.35
    assert_array_equal(Model.open(tmp_path).predict(POINTS), model.predict(POINTS))
    assert_allclose(model.predict(POINTS[7]), model.predict(POINTS)[7:8], atol=1e-4)
    assert model.predict(POINTS[:0]).shape == (0,)
    assert Model.open(tmp_path).info() == model.info()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", ["classify", "regress", "ordinal"])
def test_tiny_and_featureless_tables_work(task, method):
    assert np.isfinite(fit([[0.0], [1.0]], task=task, label=[0, 1], method=method).predict([[0.2]])).all()
    flat = fit(np.full((24, 2), 7.0), task=task, label=[0] * 23 + [1], method=method, settings=QUICK)
    assert flat.predict(np.full((1, 2), 7.0))[0] < 0.5


def test_learned_scaling_sees_through_noise_columns():
    rows = np.column_stack([POINTS, RNG.normal(size=(400, 10))])
    values = np.sin(3 * POINTS[:, 0]) + RNG.normal(0, 0.05, 400)
    model = fit(rows[:120], task="regress", label=values[:120], similarity="euclidean")
    assert model.info()["settings"]["scaling"] in ("weighted", "mixed")
    assert model.evaluate(rows[120:], label=values[120:])["rmse"] < 0.2


def test_labels_come_back_as_given(tmp_path):
    for pair in ([False, True], [10, 7], ["NA", "007"], [1, "one"]):
        quick(label=[pair[side] for side in SIDES[:60]]).save(tmp_path, force=True)
        found = Model.open(tmp_path).predict([[-2.0, 0.0], [2.0, 0.0]]).tolist()
        assert (found, list(map(type, found))) == (pair, list(map(type, pair)))


def test_named_levels_need_an_order():
    levels = np.array(["low", "mid", "high"])[np.digitize(POINTS[:60, 0], [-0.5, 0.5])]
    with pytest.raises(SimsearchError, match=r"order.*A,B,C"):
        quick(task="ordinal", label=levels)
    model = quick(task="ordinal", label=levels, settings=QUICK | {"order": "low,mid,high"})
    assert model.predict([[-2.0, 0.0], [0.0, 0.0], [2.0, 0.0]]).tolist() == ["low", "mid", "high"]


@pytest.mark.parametrize("similarity", [None, "edit", "jaccard", "overlap", "cosine"])
def test_text(similarity):
    texts = [f"{word} number {n}" for n in range(15) for word in ("refund my money", "parcel is late")]
    model = fit(texts, task="classify", label=["pay", "post"] * 15, similarity=similarity)
    assert model.predict(["refund my money now", "the parcel is late", ""]).tolist()[:2] == ["pay", "post"]


def test_mixed_columns_with_empty_cells():
    rows = [{"size": None if n % 9 == 0 else n, "kind": "ab"[n % 2], "y": n % 2 * 10} for n in range(40)]
    model = fit(rows, task="regress", label="y")
    assert_allclose(model.predict([{"kind": "b", "size": None}, {"kind": "a", "size": 3}]), [10, 0], atol=1)


def test_a_costly_similarity_is_computed_once_for_all_widths(plug_in):
    calls = []

    @dataclasses.dataclass(frozen=True)
    class Slow:
        accepts, distance, costly = "vector", True, True

        def pairwise(self, queries, items):
            calls.append(len(queries) * len(items))
            return -np.abs(queries[:, :1] - items[:, 0])

    plug_in("similarity", "slow", Slow)
    assert quick(400, similarity="slow", settings={}).evaluate(POINTS, label=SIDES)["accuracy"] > 0.97
    assert sum(calls[:-1]) < 3 * 400 * 100


def test_sparse_prediction_touches_few_landmarks(monkeypatch):
    model, sizes, against = quick(400, similarity="rbf", settings=QUICK | {"sparse": 100}), [], Rbf.against
    monkeypatch.setattr(Rbf, "against", lambda self, items: sizes.append(len(items)) or against(self, items))
    assert model.evaluate(POINTS, label=SIDES)["accuracy"] > 0.97
    assert sizes == [100]


@pytest.mark.parametrize("choice", ["random", "diverse"])
def test_landmarks_from_an_unlabelled_table(choice):
    model = quick(landmarks_from=POINTS[200:], settings={"landmarks": 30, "choice": choice, "scaling": "raw"})
    assert np.isin(model._expansion.points, POINTS[200:]).all()
    assert model.info()["landmarks"] == 30
    assert model.evaluate(POINTS, label=SIDES)["accuracy"] > 0.9


@pytest.mark.parametrize(("learner", "similarity"), [("mahalanobis", None), ("bilinear", None), ("none", "rbf")])
def test_a_collections_similarity_is_copied_into_the_model(tmp_path, learner, similarity):
    folder = tmp_path / "items"
    simsearch.Collection.build(POINTS[:100], label=SIDES[:100], learner=learner, similarity=similarity, path=folder)
    quick(similarity=str(folder), settings={}, path=tmp_path / "model")
    assert simsearch.goodness(POINTS[:90], label=SIDES[:90], similarities=folder)[0]["error"] < 0.15
    shutil.rmtree(folder)
    assert Model.open(tmp_path / "model").evaluate(POINTS, label=SIDES)["accuracy"] > 0.9


def test_the_same_seed_writes_the_same_bytes(tmp_path):
    for name in "ab":
        quick(40, settings={"landmarks": 20}, path=tmp_path / name)
    assert (tmp_path / "a" / FILE).read_bytes() == (tmp_path / "b" / FILE).read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "cluster"}, "no task 'cluster'"),
        ({"method": "smoth"}, "Did you mean 'smooth'"),
        ({"similarity": "rfb"}, "no similarity 'rfb'"),
        ({"similarity": "edit", "settings": {}}, "compares text"),
        ({"similarity": "emd", "settings": {}}, "negative mass"),
        ({"similarity": "emd"}, "scaling=standard does not apply"),
        ({"settings": {"cost": 1}}, "no setting 'cost'"),
        ({"label": [1] * 60}, "only one class"),
        ({"label": [None] + [0, 1] * 29 + [1]}, "row 0: the row has no label"),
        ({"task": "rank"}, "group="),
        ({"method": "svm", "landmarks_from": POINTS}, "has no landmarks"),
        ({"seed": -1}, "seed"),
    ],
)
def test_mistakes_are_named_and_write_nothing(tmp_path, options, message):
    with pytest.raises(SimsearchError, match=message):
        quick(path=tmp_path / "model", **options)
    assert not list(tmp_path.iterdir())


def test_vast_numbers_never_give_nan():
    model = fit(POINTS[:15] / 100, task="regress", label=SIDES[:15], similarity="rbf")
    with pytest.raises(SimsearchError, match="Row 1 holds numbers too large"):
        model.predict(np.array([[0, 0], [3e38, -3e38]]))


def test_only_a_model_is_replaced_and_only_with_force(tmp_path):
    model = quick(path=tmp_path / "model")
    with pytest.raises(SimsearchError, match="force=True"):
        model.save(tmp_path / "model")
    for place in (tmp_path, tmp_path / "model" / FILE):
        with pytest.raises(SimsearchError, match="is not a model"):
            model.save(place, force=True)
    assert is_model(tmp_path / "model")
    assert not is_model(tmp_path)


def test_a_full_disk_changes_nothing(tmp_path, monkeypatch):
    model = quick(path=tmp_path / "old")
    before = sorted(tmp_path.rglob("*"))

    def full(handle):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    for place in ("old", "new/deeper"):
        with pytest.raises(StorageError, match="No space"):
            model.save(tmp_path / place, force=True)
    assert sorted(tmp_path.rglob("*")) == before
    Model.open(tmp_path / "old")


def test_damage_and_newer_formats_are_reported(tmp_path):
    quick(path=tmp_path)
    whole = (tmp_path / FILE).read_bytes()
    for damaged in (b"", whole[:-1], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]):
        (tmp_path / FILE).write_bytes(damaged)
        with pytest.raises(DamagedFileError):
            Model.open(tmp_path)
    (tmp_path / FILE).write_bytes(b"simsearch model 99 laid out some other way")
    with pytest.raises(SimsearchError, match="format 99"):
        Model.open(tmp_path)


def test_a_new_process_predicts_without_scikit_learn(tmp_path):
    quick(method="svm", path=tmp_path)
    code = "import sys, simsearch; print(simsearch.Model.open(sys.argv[1]).predict([2, 0]), 'sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).strip() == "[1] False"


@pytest.mark.skipif("SIMSEARCH_DATA" not in os.environ, reason="SIMSEARCH_DATA is not set")
def test_red_wine_beats_its_nearest_neighbours():
    folder = Path(os.environ["SIMSEARCH_DATA"], "wine-red")
    model = fit(
        folder / "train.csv", task="ordinal", label="label", similarity="euclidean", settings=QUICK | {"decay": 2}
    )
    assert model.evaluate(folder / "test.csv")["mae"] < 0.41


def test_predictions_name_their_rows_and_a_model_pickles_without_private_paths():
    rows = [{"id": f"r{number}", "x": x, "y": int(x > 0)} for number, x in enumerate(POINTS[:30, 0])]
    stored = pickle.dumps(fit(rows, task="classify", label="y", settings=QUICK))
    assert b"simsearch.predictors" not in stored
    model = pickle.loads(stored)
    lines = model.predictions([{"id": "left", "x": -2.0}, {"id": "right", "x": 2.0}]).to_dicts()
    assert lines == [{"query": "left", "prediction": 0}, {"query": "right", "prediction": 1}]
    assert model.predictions([{"x": 2.0}]).to_dicts() == [{"query": "0", "prediction": 1}]
    assert model.scores([{"x": 2.0}]).argmax(axis=1).tolist() == [1]


def sided_rows():
    return [{"x": x, "side": str(side)} for x, side in zip(POINTS[:19, 0], SIDES[:19], strict=True)]


def test_a_collection_lends_its_similarity_and_not_its_way_to_read_labels():
    items = simsearch.Collection.build(sided_rows(), label="side", task="regress", learner="none")
    named = [row | {"side": ["left", "right"][int(row["side"])]} for row in sided_rows()]
    model = fit(iter(named), task="classify", label="side", method="nearest", similarity=items)
    assert model.evaluate(named)["accuracy"] == 1


def test_a_collection_that_compares_the_label_is_refused():
    items = simsearch.Collection.build(sided_rows())
    with pytest.raises(simsearch.SimsearchError, match="compares the column 'side'"):
        fit(sided_rows(), task="classify", label="side", method="nearest", similarity=items)


def test_a_class_that_training_did_not_see_is_warned_of():
    model = fit(sided_rows(), task="classify", label="side", method="nearest")
    with pytest.warns(simsearch.SimsearchWarning, match="row 1: the label is not one of the model's classes"):
        assert model.evaluate([sided_rows()[0], {"x": 0, "side": "middle"}])["accuracy"] == 0.5


def test_rows_without_a_group_are_not_ranked_as_one_query():
    with pytest.raises(SimsearchError, match="row 2: the group is empty"):
        quick(4, task="rank", label=[0, 1, 0, 1], group=["a", "a", None, None])
