"""Nothing of a removed row is in a copy, nor in any file after an erasure."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from simsearch import Collection, SimsearchWarning
from simsearch.errors import StorageError
from simsearch.storage.folder import HeldFolder
from simsearch.storage.writer import Writer

SECRET = {"id": "hushid", "name": "hushfirst hushlast", "town": "Hushton", "age": 61, "kind": "hushkind"}
ROW = ["hushid", "hushfirst hushlast"]
EDIT = {"label": "kind", "learner": "landmark", "similarity": "edit", "columns": ["name"], "settings": {"steps": 3}}
FORMAT_2 = Path(__file__).parents[1] / "stored" / "format-2"


def people(count=60):
    rng = np.random.default_rng(0)
    rows = []
    for number in range(count):
        name = "".join(rng.choice(list("abcdefg"), 6)) + " " + "xy"[number % 2] * 4
        town = ["Ayr", "Bath"][number // 2 % 2]
        rows.append({"id": f"p{number}", "name": name, "town": town, "age": number, "kind": "xy"[number % 2]})
    return [*rows[:7], SECRET, *rows[7:]]


def traces(source, texts=("hush",)):
    contents = [source] if isinstance(source, bytes) else [f.read_bytes() for f in source.rglob("*") if f.is_file()]
    spellings = [(text, text.encode(encoding)) for text in texts for encoding in ("utf-8", "utf-32-le")]
    return {text for text, spelling in spellings for data in contents if spelling in data.lower()}


def taught(path, **options):
    items = Collection.build(people(), path=path, types={"name": "text"}, **options)
    items.feedback([("hushid", "p1", -1), ("p2", "p4", 1)])
    features = [{name: row[name] for name in items.info(thorough=False)["columns"]} for row in (SECRET, people()[0])]
    items.feedback([(0, "p3", -1), (1, "hushid", 1), (1, "p6", 1)], queries=features)
    return items


def pairs_of(items):
    return [line["id_b"] for line in items.judgements().to_dicts()]


@pytest.mark.parametrize(
    "options",
    [{}, {"shards": 3}, {"label": "kind", "learner": "none"}, EDIT, {"compare": {"name": "edit"}}],
    ids=["plain", "sharded", "labelled", "landmark", "compared"],
)
def test_an_erased_item_is_in_no_file(options, tmp_path):
    items = taught(tmp_path / "items", **options)
    items.retrain(force=True)
    items.update([{"id": "hushid", "age": 62}])
    assert traces(items.path, ROW) == set(ROW)
    assert items.remove("hushid", erase=True) == 1
    assert not traces(items.path)
    reopened = Collection.open(items.path)
    assert reopened.select().fields == [row for row in people() if row is not SECRET]
    assert pairs_of(reopened) == ["p4", "p6"]
    assert not reopened.info()["can_roll_back"]
    assert reopened.match([people()[9]]).candidates.tolist() == ["p8"]


def test_the_new_model_is_that_of_a_build_without_the_item():
    items = Collection.build(people())
    items.remove(where={"town": "Hushton"}, erase=True)
    fresh = Collection.build([row for row in people() if row is not SECRET], types=items.info()["columns"])
    np.testing.assert_allclose(items.search(people()).scores, fresh.search(people()).scores, atol=1e-6)


@pytest.mark.parametrize("folded", [False, True])
def test_an_item_that_was_removed_earlier_can_be_erased(folded, tmp_path, cli):
    items = Collection.build(people(), path=tmp_path / "items")
    items.feedback([("hushid", "p1", -1)])
    items.remove("hushid")
    if folded:
        items.retrain(force=True)
    run = cli("remove", items.path, "hushid", "--erase", "--json")
    assert run.lines == [{"removed": 0, "items": 60}]
    assert ("No item has the id" in run.err) == folded
    assert not traces(items.path)


def test_what_an_earlier_writer_left_in_free_pages_is_wiped(tmp_path):
    items = taught(tmp_path / "items")
    with closing(sqlite3.connect(items.path / "catalog.sqlite")) as database:
        database.executescript(f"PRAGMA secure_delete = 0; CREATE TABLE t AS SELECT '{'hush' * 10**5}' x; DROP TABLE t")
    items.remove("hushid", erase=True)
    assert not traces(items.path)


@pytest.mark.parametrize(
    "options", [EDIT, {"shards": 2}, {"group": "town", "label": "kind"}, {"time": "age", "label": "kind"}], ids=range(4)
)
@pytest.mark.parametrize("left", [0, 1])
def test_the_last_items_can_be_erased(options, left, tmp_path):
    items = taught(tmp_path / "items", **options)
    items.remove([row["id"] for row in people()[left:]], erase=True)
    assert not traces(items.path)
    assert Collection.open(items.path).search([people()[3]]).ids.shape == (1, left)
    items.add(people()[:7])
    items.retrain(force=True)
    assert items.search([people()[3]], 1).ids.tolist() == [["p3"]]


def test_an_erasure_that_fails_half_way_is_finished_by_the_next(tmp_path, monkeypatch, files_in):
    items = taught(tmp_path / "items")
    before = files_in(items.path)
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "committing", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            items.remove("hushid", erase=True)
    assert files_in(items.path) == before
    with monkeypatch.context() as patch:
        patch.setattr(HeldFolder, "delete_parts", lambda *_: None)
        with pytest.raises(StorageError, match="could not be deleted"):
            items.remove("hushid", erase=True)
    with pytest.warns(SimsearchWarning, match="erased now"):
        Collection.open(items.path).remove("hushid", erase=True)
    assert not traces(items.path)


@dataclass(frozen=True)
class Vocabulary:
    """A costly encoder that remembers the words."""

    accepts = "text"
    costly = unit = True

    def fit(self, values):
        return {"words": sorted({word for text in values for word in (text or "").split()})}

    def encode(self, values, state):
        return np.array([[word in (text or "").split() for word in state["words"]] for text in values], np.float32)


def test_a_costly_encoder_forgets_too(plug_in, tmp_path):
    plug_in("encoder", "vocabulary", Vocabulary)
    items = taught(tmp_path / "items", columns=["name"], encoders={"name": "vocabulary"})
    items.retrain(force=True)
    items.remove("hushid", erase=True)
    assert not traces(items.path)
    assert Collection.open(items.path).search([people()[3]["name"]], 1).ids.tolist() == [["p3"]]


@pytest.mark.parametrize("name", ["changed", "matching", "sharded"])
def test_an_item_of_an_old_folder_can_be_erased(name, tmp_path):
    items = Collection.open(shutil.copytree(FORMAT_2 / name, tmp_path / "items"))
    first, *others = items.select()
    items.remove(first["id"], erase=True)
    assert list(Collection.open(items.path).select()) == others


@pytest.mark.parametrize("stored", [False, True])
def test_a_copy_holds_no_removed_or_replaced_row_and_answers_alike(stored, tmp_path):
    items = taught(tmp_path / "items" if stored else None, shards=2)
    items.save(tmp_path / "copy")
    items.add([people()[0] | {"id": "later", "name": "hushtail name"}])
    items.update([{"id": "later", "name": "plain name"}, {"id": "p5", "name": "other name"}])
    items.remove("hushid")
    gone = [*ROW, "hushtail", people()[5]["name"]]
    items.save(tmp_path / "copy", force=True)
    assert not traces(tmp_path / "copy", gone)
    assert not traces(pickle.dumps(items), gone)
    copy = Collection.open(tmp_path / "copy")
    assert copy.search(people()).to_dicts() == items.search(people()).to_dicts()
    assert (pairs_of(copy), len(items.judgements())) == (["p4", "p6"], 5)


def test_a_copy_is_trained_again_only_if_its_model_quotes_a_removed_row(tmp_path):
    items = taught(None, **EDIT)
    items.retrain(force=True)
    items.save(tmp_path / "whole")
    assert Collection.open(tmp_path / "whole").info()["model"] == 2
    items.remove("hushid")
    items.save(tmp_path / "copy")
    assert not traces(tmp_path / "copy")
    assert not traces(pickle.dumps(items))
    assert items.info()["model"] == 2
