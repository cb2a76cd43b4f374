"""`update`, new columns, `add` of a known id, and removal by filter."""

import dataclasses
import json
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

from simsearch import Collection, SimsearchError
from simsearch.model.ranker import Ranker

ROWS = [
    {"sku": "a", "x": 1, "title": "red kettle", "price": 5, "zip": "02134", "kind": "pot"},
    {"sku": "b", "x": 2, "title": "blue teapot", "price": 6.5, "zip": "94110", "kind": "pot"},
    {"sku": "c", "x": 9, "title": "oak table", "price": None, "zip": "60601", "kind": "wood"},
]
OPTIONS = {"ids": "sku", "label": "kind", "columns": ["x", "title"], "types": {"title": "text"}, "learner": "none"}


@pytest.fixture(params=["memory", "folder"])
def items(request, tmp_path):
    return Collection.build(ROWS, path=tmp_path / "items" if request.param == "folder" else None, **OPTIONS)


def reopened(items):
    return Collection.open(items.path) if items.path else items


@pytest.mark.parametrize("form", ["dicts", "json lines"])
def test_each_row_changes_only_the_keys_that_it_has(items, form, tmp_path):
    changes = [{"sku": "c", "price": 70}, {"sku": "a", "zip": None, "kind": "metal"}, {"sku": "b", "x": -4}]
    file = tmp_path / "changes.jsonl"
    file.write_text("\n".join(map(json.dumps, changes)))
    assert items.update(changes if form == "dicts" else file) == 3
    expected = [ROWS[0] | changes[1], ROWS[1] | changes[2], ROWS[2] | changes[0]]
    assert reopened(items).get(list("abc")) == expected
    assert reopened(items).search(expected, 1).ids.ravel().tolist() == list("abc")
    assert items.search(ROWS[0], where={"price": 70}).ids.tolist() == [["c"]]


def test_a_frame_with_ids_and_labels_beside_it(items):
    items.update(pd.DataFrame({"price": [np.nan, 1.5]}), ids=["a", "b"], label=["new", None])
    assert items.get(["a", "b"]) == [ROWS[0] | {"price": None, "kind": "new"}, ROWS[1] | {"price": 1.5, "kind": None}]


def test_a_refused_update_changes_nothing(items):
    for rows, named in [
        ([{"sku": "a", "price": 1}, {"sku": "absent", "price": 2}], "id 'absent'"),
        ([{"sku": "a", "price": 1}, {"sku": "a", "price": 2}], "'a' is repeated"),
        ([{"sku": "a", "price": 1}, {"sku": "b", "x": "many"}], "'many'"),
        ([{"price": 1}], "have none"),
        ([{"sku": "a"}], "only ids"),
        ([{"sku": "a", "prise": 1}], "price"),
    ]:
        with pytest.raises(SimsearchError, match=named):
            items.update(rows)
    assert items.update([]) == 0
    assert reopened(items).get(list("abc")) == ROWS


def test_an_update_that_changes_nothing_writes_nothing(tmp_path, files_in):
    items = Collection.build(ROWS, path=tmp_path / "items", **OPTIONS)
    before = files_in(items.path)
    assert items.update(ROWS) == 3
    assert files_in(items.path) == before


def test_a_stored_column_or_a_label_leaves_the_vector_alone(tmp_path, monkeypatch):
    items = Collection.build(ROWS, path=tmp_path / "items", **OPTIONS | {"columns": ["x"]})
    with monkeypatch.context() as patch:
        patch.setattr(Ranker, "embed", None)
        items.update([{"sku": "a", "price": 1}, {"sku": "b", "x": 2, "kind": "new"}])
    assert items.search({"x": 1}, 1).fields == [[ROWS[0] | {"price": 1}]]


@dataclasses.dataclass(frozen=True)
class Counting:
    """A costly encoder that notes each text that it is given."""

    accepts = "text"
    costly = True
    seen: ClassVar[list] = []

    def fit(self, values):
        return {}

    def encode(self, values, state):
        self.seen.extend(values)
        return np.array([[len(text or ""), (text or "").count("t")] for text in values], np.float32)


def test_a_costly_encoder_sees_only_the_texts_that_changed(plug_in):
    plug_in("encoder", "counting", Counting)
    items = Collection.build(ROWS, encoders={"title": "counting"}, **OPTIONS)
    Counting.seen.clear()
    items.update([{"sku": "a", "price": 1}, ROWS[1] | {"price": 2}])
    items.update([{"sku": "a", "x": 3}])
    items.update([{"sku": "b", "title": "ttttt"}, {"sku": "c", "price": 3}, {"sku": "a", "x": 4}])
    assert Counting.seen == ["ttttt"]
    assert items.search({"x": 2, "title": "ttttt"}, 1).scores[0, 0] == pytest.approx(0, abs=1e-5)


def test_new_columns_are_stored_and_outlast_a_retrain_and_a_rollback(items):
    items.retrain(force=True)
    items.add([ROWS[0] | {"sku": "d", "maker": "007"}])
    items.update([{"sku": "b", "stock": 3}])
    expected = [
        ROWS[0] | {"maker": None, "stock": None},
        ROWS[1] | {"maker": None, "stock": 3},
        ROWS[0] | {"sku": "d", "maker": "007", "stock": None},
    ]
    for step in (items.rollback, lambda: items.retrain(force=True), lambda: None):
        assert reopened(items).get(list("abd")) == expected
        assert reopened(items).search(ROWS[0], where={"stock": {">": 2}}).ids.tolist() == [["b"]]
        step()


def test_add_keeps_what_it_leaves_out_and_needs_features_only_for_new_items(items):
    ids = items.add([ROWS[2] | {"sku": "d"}, {"sku": "a", "x": 3, "title": "kettle", "zip": None}, ROWS[1]])
    assert (ids, ids.added, ids.replaced) == (["d", "a", "b"], 1, 2)
    items.add({"sku": "b", "price": 7})
    expected = [
        ROWS[2],
        ROWS[2] | {"sku": "d"},
        ROWS[0] | {"x": 3, "title": "kettle", "zip": None},
        ROWS[1] | {"price": 7},
    ]
    assert reopened(items).select().fields == expected
    assert items.search(expected[2:], 1).ids.ravel().tolist() == ["a", "b"]
    with pytest.raises(SimsearchError, match="no column 'x', 'title'"):
        items.add([{"sku": "a", "price": 1}, {"sku": "new", "price": 1}])


def test_add_replaces_nothing_over_a_generated_number(items, tmp_path):
    numbered = Collection.build([{"x": 1.5, "note": "a"}, {"x": 2.5, "note": "b"}], columns=["x"], path=tmp_path / "n")
    (generated,) = items.add({"x": 4, "title": "lamp"})
    numbered.add([{"id": "2", "x": 7}])
    for collection, row in [
        (numbered, {"id": 1, "x": 9}),
        (numbered, {"id": 1, "note": "of another table"}),
        (items, {"sku": generated, "x": 5, "title": "rug"}),
    ]:
        before = collection.select().to_dicts()
        with pytest.raises(SimsearchError, match=r"generated for other rows.*ids='id'"):
            reopened(collection).add(row)
        assert reopened(collection).select().to_dicts() == before
    numbered.add([{"id": 0, "x": 1.5, "note": "the same item"}, {"id": 2, "x": 8}])
    numbered.update({"id": 1, "x": 9})
    assert [tuple(row.values()) for row in numbered.get([0, 1, 2])] == [(1.5, "the same item"), (9, "b"), (8, None)]

    named = Collection.build(np.eye(2), ids=[0, 1])
    assert named.add([[5, 5]], ids=[1]).replaced == 1


def test_add_replaces_nothing_over_the_name_of_a_file(tmp_path):
    for month in ("may", "june"):
        (tmp_path / month).mkdir()
        (tmp_path / month / "1.txt").write_text(f"Minutes of {month}")
        (tmp_path / month / f"{month}.txt").write_text("Agenda")
    items = Collection.build(tmp_path / "may")
    assert items.add(tmp_path / "may").added == 0
    with pytest.raises(SimsearchError, match=r"other content under the names '1.txt'"):
        items.add(tmp_path / "june")
    assert [row["text"] for row in items.select().fields] == ["Minutes of may", "Agenda"]
    (tmp_path / "may" / "1.txt").write_text("Corrected")
    items.update(tmp_path / "may")
    assert items.get("1.txt")[0]["text"] == "Corrected"


@pytest.mark.parametrize(
    "where",
    [
        None,
        {},
        [],
        "",
        [""],
        ["{}"],
        {"$or": [{}]},
        {"$and": []},
        {"price": {}},
        {"title": {"contains": ""}},
        {"sku": {"!=": []}},
        {"$or": [{"x": 1}, {}]},
    ],
    ids=str,
)
def test_a_filter_that_says_nothing_removes_nothing(items, where):
    with pytest.raises(SimsearchError):
        items.remove(where=where)
    assert len(items) == 3


def test_removal_by_filter_and_ids(items):
    assert items.remove(where={"kind": []}) == items.remove([], where={"kind": "pot"}) == 0
    assert items.remove(["b", "c"], where={"kind": "pot"}) == 1
    assert items.remove(where="x>0") == 2
    assert len(reopened(items)) == 0


def test_the_commands(cli, tmp_path):
    items = Collection.build(ROWS, path=tmp_path / "items", **OPTIONS)
    (tmp_path / "prices.csv").write_text("sku,price,zip\na,9,\nc,12,00501\n")
    assert cli("update", items.path, tmp_path / "prices.csv", "--json").lines == [{"updated": 2, "items": 3}]
    assert items.get(["a", "c"]) == [ROWS[0] | {"price": 9, "zip": None}, ROWS[2] | {"price": 12, "zip": "00501"}]
    refused = cli("remove", items.path)
    assert (refused.status, "--where" in refused.err) == (2, True)
    assert cli("remove", items.path, "--where", "price>7", "--where", "kind=pot").out.startswith("Removed 1.")
    assert "a" not in items


def test_the_csv_of_a_selection_goes_back_to_update_as_no_change(cli, tmp_path):
    rows = [{"sku": "a", "name": "=a", "note": " -x", "kind": "-ve"}, {"sku": "b", "name": "'=b", "kind": "+ve"}]
    items = Collection.build(rows, ids="sku", label="kind", learner="none", path=tmp_path / "items")
    items.update([{"sku": "a", "phone": "+44 20"}])
    before = items.select().to_dicts()
    text = cli("select", items.path, "--csv").out
    (tmp_path / "same.csv").write_text(text)
    items.update(tmp_path / "same.csv")
    assert items.select().to_dicts() == before

    (tmp_path / "edited.csv").write_text(text.replace("'+44 20", "020").replace("'-ve", "none"))
    items.update(tmp_path / "edited.csv")
    assert items.get("a") == [rows[0] | {"phone": "020", "kind": "none"}]


@pytest.mark.parametrize("key", ["id", "sku"])
def test_ids_that_csv_made_inert_still_name_their_items(cli, tmp_path, key):
    rows = [{key: name, "x": x} for x, name in enumerate(["@ann", "-bQ3", "c"])]
    items = Collection.build(rows, ids=key, path=tmp_path / "items")
    file = tmp_path / "out.csv"
    file.write_text(cli("select", items.path, "--csv").out.replace(",0", ",9"))
    assert items.update(file) == 3
    assert [line["fields"] for line in items.select().to_dicts()] == [*rows[1:], {key: "@ann", "x": 9}]
    for ids in (["@ann", "'@ann"], ["'c"]):
        with pytest.raises(SimsearchError, match="no item with the id"):
            items.update([{key: name, "x": 5} for name in ids])

    items.feedback([("@ann", "-bQ3", 1)])
    file.write_text(cli("judgements", items.path, "--csv").out)
    assert items.withdraw(file) == items.feedback(file) == 1
    assert items.judgements().to_dicts() == [{"id_a": "@ann", "id_b": "-bQ3", "label": 1}]


def test_stored_columns_named_id_and_label_keep_their_names_in_a_selection():
    rows = [{"sku": "a", "id": 7, "label": "new", "x": 1, "kind": "pot"}]
    items = Collection.build(rows, ids="sku", label="kind", columns=["x"], learner="none")
    assert items.select().rows() == rows
    items.update(items.select().to_pandas())
    assert items.get("a") == rows
