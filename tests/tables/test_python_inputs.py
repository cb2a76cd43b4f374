import dataclasses
import datetime as dt
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from simsearch import SimsearchError, serialization
from simsearch.tables import Table, read_dataset, read_like, read_pairs, read_queries, records
from simsearch.tables.table import HIDDEN

ROWS = [
    {"id": "a", "text": "hello", "size": 1.5, "colour": "red", "day": dt.date(2024, 1, 2), "y": 1},
    {"id": "b", "text": "bye", "size": None, "colour": None, "day": None, "y": 2},
]
STORED = [
    {"text": "hello", "size": 1.5, "colour": "red", "day": "2024-01-02"},
    {"text": "bye", "size": None, "colour": None, "day": None},
]
MIXED = read_dataset(ROWS, label="y").schema
NAMED = read_dataset([{"a": 1, "b": 2, "c": 3}]).schema
NUMBERED = read_dataset(np.ones((2, 3))).schema


def queries(data, schema):
    table = read_queries(data, schema)
    assert table.number_names is schema.number_features
    return records(table, schema)


@pytest.mark.parametrize("library", ["list", "pyarrow", "pandas", "polars"])
def test_tables_read_alike(library):
    make = {"list": list, "pyarrow": pa.Table.from_pylist}.get(library) or pytest.importorskip(library).DataFrame
    dataset = read_dataset(make(ROWS), label="y")
    assert dataset.schema.types == {"text": "text", "size": "number", "colour": "category", "day": "date"}
    assert records(dataset.table, MIXED) == queries(make(ROWS), MIXED) == STORED
    assert dataset.ids.tolist() == ["a", "b"]
    assert [(type(label), label) for label in dataset.labels] == [(int, 1), (int, 2)]
    assert serialization.loads(serialization.dumps(dataset.schema)) == dataset.schema


def test_pandas_types():
    pd = pytest.importorskip("pandas")
    columns = {
        "n": pd.array([1, None], "Int64"),
        "kind": pd.Categorical([3, 4]),
        "flag": [True, False],
        "mixed": ["a", 1],
        "at": pd.to_datetime(["2024-01-01 12:00+02:00", None]),
    }
    frame = pd.DataFrame(columns, pd.Index(["p", "q"], name="id"))
    dataset = read_dataset(frame, label=pd.Series([0.5, np.nan]))
    rows = records(dataset.table, dataset.schema)
    assert rows == [
        {"n": 1, "kind": 3, "flag": True, "mixed": "a", "at": "2024-01-01T10:00:00"},
        {"n": None, "kind": 4, "flag": False, "mixed": 1, "at": None},
    ]
    assert (dataset.ids.tolist(), dataset.labels.tolist()) == (["p", "q"], [0.5, None])
    assert queries(frame.iloc[1], dataset.schema) == [rows[1] | {"kind": "4", "flag": "false", "mixed": "1"}]


def test_float32_arrays_are_not_copied():
    array = np.ones((4, 3), np.float32)
    dataset = read_dataset(array)
    assert dataset.table.numbers is read_queries(array, NAMED).numbers is read_like(array, NAMED).table.numbers is array
    assert read_dataset(array.astype(np.uint8)).table.numbers.dtype == np.float32
    assert read_dataset(array.astype(np.int32)).table.numbers.dtype == np.float64


def test_unit_rows_are_one_vector():
    array = np.eye(32, dtype=np.float32)
    dataset = read_dataset(array)
    assert (dataset.schema.types, dataset.schema.widths) == ({"vector": "vector"}, {"vector": 32})
    assert dataset.table.column("vector") is read_queries(array, dataset.schema).column("vector") is array
    assert read_like(array, dataset.schema).table.column("vector") is array
    assert (
        len(read_dataset(2 * array).schema.features)
        == len(read_dataset(array, types={"*": "number"}).schema.features)
        == 32
    )


def test_named_columns_gathered_into_a_vector():
    dataset = read_dataset([{"row_id": 5, "a": 1, "b": 2, "t": "x"}], types={"*": "vector", "t": "text"})
    assert records(dataset.table, dataset.schema) == [{"vector": [1, 2], "row_id": 5, "t": "x"}]
    assert queries({"b": 4, "a": 3, "t": "y"}, dataset.schema) == [{"vector": [3, 4], "t": "y"}]


@pytest.mark.parametrize("name", ["customer_id", "customerId", "Order Key", "Unnamed: 0", "", "index"])
def test_id_like_columns_are_stored_but_not_features(name):
    schema = read_dataset([{name: i, "x": 1} for i in range(3)]).schema
    assert (schema.features, len(schema.types)) == (("x",), 2)
    assert len(read_dataset([{name: i} for i in range(3)]).schema.features) == 1


def test_measurements_are_not_id_like():
    rows = [{"width": i, "acidity": i, "refractive_index": 1.5 + i, "shop_id": i // 2} for i in range(3)]
    assert read_dataset(rows).schema.features == tuple(rows[0])


def test_choosing_features():
    assert read_dataset(ROWS, columns=["Size", "text"]).schema.features == ("text", "size")
    assert read_dataset(ROWS, also_in=[{"TEXT": "x", "other": 1}]).schema.features == ("text",)
    assert read_dataset(["a", "a", "1"]).schema.types == {"text": "text"}
    assert read_dataset([{"x": 1, "day": "01/02/2024"}], columns=["x"]).schema.types["day"] == "text"


def test_tokens_are_split_as_in_the_first_table():
    for cell, tokens in [("a b", ["new", "york"]), ("a|b", ["new york"])]:
        schema = read_dataset([{"tags": cell}], types={"tags": "tokens"}).schema
        assert queries(["new york"], schema) == [{"tags": tokens}]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.array([[1, 2], [3, np.nan]]), {}, "nan in row 1, column 1"),
        (np.float32([[1], [np.inf]]), {}, "inf in row 1"),
        (np.ones((2, 2), complex), {}, "real numbers"),
        ([[1, 2], [3]], {}, "Row 1 has 1 values"),
        ([{"x": 1}, "text"], {}, "Row 1 is 'text'"),
        ([{"x": 1.0}, {"x": np.inf}], {}, "row 1, column 'x'"),
        ([{"v": [1.0, np.nan]}], {}, "row 0, column 'v'"),
        ([], {}, "no rows"),
        (None, {}, "not NoneType"),
        (ROWS, {"label": "z"}, "named 'z'"),
        (ROWS, {"label": [1]}, "1 labels for 2 rows"),
        (ROWS, {"label": "day"}, "cannot be stored"),
        (ROWS, {"ids": [1, "1"]}, "'1' is repeated: row 0 and row 1"),
        (ROWS, {"ids": ["a", "b\0"]}, "NUL"),
        (ROWS, {"types": {"size": "float"}}, "no column type 'float'"),
        (ROWS, {"label": "y", "columns": ["y"]}, "not a feature"),
        (ROWS, {"also_in": [{"z": 1}]}, "share no column"),
    ],
)
def test_refused_data(data, options, message):
    with pytest.raises(SimsearchError, match=message):
        read_dataset(data, **options)


@pytest.mark.parametrize(
    "data",
    [
        {"c": 3, "a": 1, "b": 2, "label": "x"},
        {"C": "3", " A": np.float32(1), "b": 2.0},
        [1, 2, 3],
        [[1, 2, 3]],
        np.arange(1, 4),
        pa.table({"c": [3], "b": [2], "a": [1]}),
    ],
)
def test_forms_of_one_query(data):
    assert queries(data, NAMED) == [{"a": 1, "b": 2, "c": 3}]


def test_other_queries():
    assert queries([], MIXED) == queries(np.empty((0, 3)), NAMED) == []
    assert queries(["bye", STORED[0]], MIXED) == STORED[::-1]
    assert [row["a"] for row in queries([[1, 2, 3], {"A": 4, "b": 5, "c": None}, {"a": 7}], NAMED)] == [1, 4, 7]
    assert queries(pa.table({"x": [1], "y": [2], "z": [3]}), NUMBERED) == [{"0": 1, "1": 2, "2": 3}]


@pytest.mark.parametrize("read", [read_queries, read_like])
@pytest.mark.parametrize(
    ("data", "schema", "message"),
    [
        ({"a": 1, "c": 3}, NAMED, "no column 'b'"),
        ({"a": 1, "b": "x", "c": 3}, NAMED, "row 0, column 'b': 'x' is not a number"),
        ({"a": 1, "b": 10**400, "c": 3}, NAMED, "not a finite number"),
        (np.ones((1, 4)), NUMBERED, "4 numbers per row.* 3 are expected"),
        (pa.table({str(i): [1] for i in range(4)}), NUMBERED, "4 numbers per row"),
        (np.float32([[1, 2, 3], [1, np.nan, 3]]), NAMED, "row 1"),
        (np.ones((1, 4)), MIXED, "not every feature is a number"),
        (["hello"], NAMED, "no feature is a text column"),
    ],
)
def test_refused_queries(read, data, schema, message):
    with pytest.raises(SimsearchError, match=message):
        read(data, schema)


def test_later_rows_have_the_layout_of_the_first():
    first = read_dataset(ROWS, label="y", columns=["text"])
    later = read_like([{"ID": 7, "Y": 3, "text": "new", "extra": 1}], first.schema)
    assert (later.ids.tolist(), later.labels.tolist()) == (["7"], [3])
    joined = Table.concatenate([first.table, later.table])
    assert records(joined, first.schema) == [*STORED, STORED[1] | {"text": "new"}]
    assert [row["extra"] for row in records(joined, later.schema)] == [None, None, 1]
    unlabelled = read_like([{"a": 1, "b": 2, "c": 3, "label": "x", "extra": 1}], NAMED, stored=False)
    assert (unlabelled.ids, unlabelled.labels.tolist()) == (None, ["x"])


def test_an_encoding_is_kept_only_if_every_table_has_it():
    bare = read_dataset(["oak"]).table
    encoded = dataclasses.replace(bare, others={**bare.others, f"{HIDDEN}text": np.ones((1, 2))})
    assert Table.concatenate([encoded, encoded]).column(f"{HIDDEN}text").tolist() == [[1, 1], [1, 1]]
    joined = Table.concatenate([encoded, bare])
    assert {name: cells.tolist() for name, cells in joined.others.items()} == {"text": ["oak", "oak"]}


def test_an_array_with_a_label_column():
    schema = read_dataset(np.array([[9, 1, 2]]), label="0").schema
    assert read_like(np.array([[8, 3, 4]]), schema).labels.tolist() == [8]
    for array in ([[8, 3, 4]], [[3, 4]]):
        assert read_like(np.array(array), schema).table.numbers.tolist() == [[3, 4]]


def test_pairs():
    pairs = read_pairs([(2**60 + 1, "007", True), (1, 2, -1.0)])
    assert (pairs.first.tolist(), pairs.second.tolist()) == ([str(2**60 + 1), "1"], ["007", "2"])
    assert pairs.similar.tolist() == [True, False]
    assert (
        read_pairs(np.array([[1.0, 2.0]])).first.tolist()
        == read_pairs([{"id_a": 1, "id_b": 2}]).first.tolist()
        == ["1"]
    )
    with pytest.raises(SimsearchError, match="Pair 1"):
        read_pairs([(1, 2), (1, 2, 1)])


def test_python_inputs_import_nothing_heavy():
    script = """
import sys
from simsearch.tables import *
for data in ([[1, 2]], ["text"], [{"x": "1,5", "day": "2024-01-02", "tags": ["a"], "v": [0.5]}]):
    schema = read_dataset(data).schema
    records(read_queries(data, schema), schema)
assert not {"pyarrow", "pandas", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("role", ["label", "ids", "group", "time"])
def test_a_series_in_another_order_than_its_frame_is_refused(role, recwarn):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"size": [3.5, 1.5, 2.5]}).sort_values("size")
    values = pd.Series([10, 11, 12])
    for unambiguous in (values.loc[frame.index], values.to_numpy(), values.set_axis([7, 8, 9])):
        read_dataset(frame, **{role: unambiguous})
    assert not recwarn.list
    for table in (frame, frame["size"].astype(str)):
        with pytest.raises(SimsearchError, match="index in another order"):
            read_dataset(table, **{role: values})
