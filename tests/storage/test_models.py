"""The format's mark, and pickles."""

import copy
import pickle
import pickletools
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.serialization import FORMAT, pickling

ROWS = np.random.default_rng(0).normal(size=(300, 4))
FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"


def format_of(folder):
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("write", ["remove", "feedback", "rollback"])
def test_only_a_write_raises_an_old_folders_format(write, tmp_path):
    items = Collection.open(shutil.copytree(FORMAT_1 / "changed", tmp_path / "items"))
    state = items._state()
    first, second = state.ids(state.sample(2)).tolist()
    items.compare([(first, second)])
    with pytest.raises(SimsearchError, match="absent"):
        items.remove("absent")
    assert items._store.format() == format_of(items.path) == 1
    arguments = {"remove": [first], "feedback": [[(first, second)]], "rollback": []}
    getattr(items, write)(*arguments[write])
    assert items._store.format() == format_of(items.path) == FORMAT


@pytest.mark.parametrize("name", ["changed", "plain-text", "sharded"])
def test_an_old_folder_takes_an_update_and_a_new_column(name, tmp_path):
    items = Collection.open(shutil.copytree(FORMAT_1 / name, tmp_path / "items"))
    first, second = items.select(limit=2)
    scores = items.similar_to(first["id"], 5, exact=True).scores
    items.update([{"zip": "02134"}], ids=[first["id"]])
    reopened = Collection.open(items.path)
    expected = [first["fields"] | {"zip": "02134"}, second["fields"] | {"zip": None}]
    assert reopened.get([first["id"], second["id"]]) == expected
    np.testing.assert_allclose(reopened.similar_to(first["id"], 5, exact=True).scores, scores, atol=1e-4)


@pytest.mark.parametrize("stored", [True, False])
def test_a_pickle_names_no_private_path(stored, tmp_path):
    items = Collection.build(ROWS, learner="none", path=tmp_path / "items" if stored else None)
    ids = items.add(ROWS[:2] + 1)
    pickled = pickle.dumps((items, ids), protocol=2)
    named = {argument for code, argument, _ in pickletools.genops(pickled) if code.name == "GLOBAL"}
    assert {name for name in named if "simsearch" in name} == {"simsearch unpickle"}
    for twin in (pickle.loads(pickled)[0], copy.copy(items), copy.deepcopy(items)):
        assert twin.path == items.path
        assert twin.search(ROWS[:2] + 1, 1).ids.ravel().tolist() == ids


def test_a_pickle_from_a_later_release_asks_for_an_upgrade():
    with pytest.raises(SimsearchError, match="Upgrade"):
        pickling.unpickle(FORMAT + 1, b"")
