import io
import json
import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from simsearch import Collection, Model, SimsearchError
from simsearch.answers.calibration import Calibration
from simsearch.answers.neighbors import Neighborhoods
from simsearch.answers.quantity import Quantity
from simsearch.model.trained import Options
from simsearch.numeric.arrays import objects
from simsearch.registry.lookup import registry
from simsearch.serialization import dumps, loads
from simsearch.serialization.upgrade import upgraded
from simsearch.similarities.maps import Unit


def stored(tree, array=None):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("value.json", json.dumps(tree))
        if array is not None:
            with archive.open("0.npy", "w") as stream:
                np.save(stream, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "value",
    [None, True, 2**70, -0.1, float("inf"), "é\0\ud800", (1, [2, ("3",)]), frozenset("a"), {1: {"array": 0}, (2,): []}],
    ids=ascii,
)
def test_plain_values_keep_their_types(value):
    assert repr(loads(dumps(value))) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.arange(10)[::3],
        np.zeros((0, 4)),
        np.array(1.5),
        np.array(["2020-01-01", "NaT"], "datetime64[ms]"),
        np.array(["a", "bc"]),
        objects(["007", None, ("a", "b"), "007"]),
        objects([]),
        np.array([["a", "b"], ["c", None]], object),
    ],
)
def test_arrays_come_back_whole(array):
    np.testing.assert_array_equal(loads(dumps(array)), array, strict=True)


def test_sparse_arrays_come_back_whole():
    np.testing.assert_array_equal(loads(dumps(sparse.csr_array(np.eye(3, 5)))).toarray(), np.eye(3, 5))


def test_a_sparse_matrix_by_columns_is_not_turned_over():
    np.testing.assert_array_equal(loads(dumps(sparse.csc_array(np.tri(3)))).toarray(), np.tri(3))


def test_arrays_are_stored_once_aligned_and_readable_by_numpy():
    array = np.arange(7.0)
    data = dumps(("odd", array, array, np.ones(3, np.int8)))
    file = np.load(io.BytesIO(data), allow_pickle=False)
    assert sorted(file) == ["0", "1", "value.json"] and file["0"].tolist() == array.tolist()
    loaded = loads(data)[1]
    assert not loaded.flags.writeable and (loaded.ctypes.data - np.frombuffer(data, np.uint8).ctypes.data) % 64 == 0


def test_a_plugin_is_stored_by_name_and_not_by_path():
    sigmoid = registry().load("similarity", "sigmoid")(gamma=2.0)
    assert loads(dumps(sigmoid)) == sigmoid and b"simsearch.similarities" not in dumps(sigmoid)
    with pytest.raises(SimsearchError, match=r"'sigmoid' from simsearch has a field that is not plain data"):
        dumps(replace(sigmoid, gamma=print))


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"plugin": ["similarity", "this:s", "this", {}]}, "Install this"),
        ({"plugin": ["similarity", "dot", "simsearch", {"later": 1}]}, "version that it was built with"),
        ({"core": ["this:s", {}]}, "Upgrade simsearch"),
    ],
)
def test_what_cannot_be_restored_is_explained_and_imports_nothing(tree, message):
    with pytest.raises(SimsearchError, match=message):
        loads(stored(tree))
    assert "this" not in sys.modules


def test_a_pickled_array_is_refused():
    with pytest.raises(ValueError, match="OBJECT"):
        loads(stored({"array": 0}, objects([{}])))


def test_a_field_from_a_later_release_asks_for_an_upgrade():
    assert loads(stored({"core": ["unit", {}]})) == Unit()
    with pytest.raises(SimsearchError, match="Upgrade"):
        loads(stored({"core": ["unit", {"later": 1}]}))


def test_equal_cells_of_different_types_stay_apart():
    cells = [1, True, 1.0, "1", None, 0, False]
    assert repr(loads(dumps(objects(cells))).tolist()) == repr(cells)


def test_an_array_of_arrays_comes_back_whole():
    cells = [np.ones((2, 3), np.float32), None, np.zeros((0, 3), np.float32), np.eye(3, dtype=np.float32)]
    for found, given in zip(loads(dumps(objects(cells))), cells, strict=True):
        np.testing.assert_array_equal(found, given, strict=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"scaling": "none", "index.recall": 0.9}, {"scaling": "raw", "recall": 0.9}),
        ({"build.scaling": "none"}, {"build.scaling": "raw"}),
        ({"scaling": "tamed", "learner.scaling": "none"}, {"scaling": "tamed", "learner.scaling": "none"}),
    ],
)
def test_old_names_of_settings_become_todays(old, new):
    assert loads(dumps(Options(settings=old))).settings == new


def test_a_stored_predictors_old_scaling_becomes_todays():
    folder = Path(__file__).parent / "stored" / "format-2" / "classify"
    assert Model.open(folder).info()["settings"]["scaling"] == "raw"


def test_a_stored_vote_keeps_its_least_confidence():
    fields = {"weights": {"array": 0}, "familiarities": {"array": 0}, "floor": 0.45}
    vote = loads(stored({"core": ["vote", fields]}, np.zeros(5)))
    neighbors = Neighborhoods(np.zeros((1, 2)), np.array([[0, 1]]), np.arange(3), np.full(3, 50))
    assert vote.decide(neighbors).confidence == pytest.approx([0.45 + 0.55 / 2])


def test_an_old_calibration_that_holds_only_a_vote_gets_a_rule_of_its_label_kind():
    old = {"ranker": None, "learner": "neighbors", "split_at": 0.0, "options": Options(task="regress")}
    fields = upgraded("trained", old | {"calibration": Calibration(Quantity(k=3)), "plain_calibration": Calibration()})[
        1
    ]
    assert fields["calibration"].rule.k == 3 and isinstance(fields["plain_calibration"].rule, Quantity)


def test_a_model_that_recorded_no_training_rows_trusts_only_those_that_it_held_out(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "format-1" / "numeric", tmp_path / "copy")
    items = Collection.open(folder)
    assert not items.info(thorough=False)["retrain_due"]
    trained = items._state().trained
    hashes = np.linspace(0, 1, 1000)
    assert (loads(dumps(trained)).experience.unseen(None, hashes) == (hashes < trained.split_at)).all()
    assert trained.experience.unseen(None, hashes[::50]).all()  # too few to compare on
