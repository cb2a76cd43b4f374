"""A file as people save it reads as a clean one does, or is refused with its place."""

import dataclasses
import datetime as dt
import gzip
import io
import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from simsearch import SimsearchError
from simsearch.tables import read_dataset, read_like, read_pairs, read_queries, records
from simsearch.tables.formats import arrow


@pytest.fixture(params=["short", "long", "many batches"])
def count(request, monkeypatch):
    """Long files are held by Arrow, a batch at a time, and short ones by Python. All must agree."""
    if request.param == "many batches":
        monkeypatch.setattr(arrow, "_BATCH_CELLS", 1)
    return 12 if request.param == "short" else 300


def rows_of(dataset):
    """The values that cells were read as, and not their spellings."""
    return records(dataclasses.replace(dataset.table, given={}), dataset.schema)


def expected(count):
    return [{"name": f"café {i}", "price": 1000.5 + i, "sold": f"2024-03-{13 + i % 9}"} for i in range(count)]


def table(count, line="{i:04},{name},{price},{sold},NA", header="id,name,price,sold,label"):
    lines = [
        line.format(i=i, day=row["sold"][-2:], german=f"1.{i:03},5", **row) for i, row in enumerate(expected(count))
    ]
    return "\n".join([header, *lines, ""])


SAVED_AS = {
    "clean": table,
    "gzip": lambda n: gzip.compress(table(n).encode()),
    "bom": lambda n: table(n).encode("utf-8-sig"),
    "utf-16 tabs": lambda n: table(n).replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": lambda n: table(n).encode("utf-16-be"),
    "windows": lambda n: table(n).replace("\n", "\r\n"),
    "german": lambda n: table(n, "{i:04};{name};{german};{day}.03.2024;NA", "id;name;price;sold;label"),
    "american": lambda n: table(n, '{i:04},"{name}","${price:,}",3/{day}/2024,NA'),
    "sep line": lambda n: "sep=|\n" + table(n).replace(",", "|"),
    "title": lambda n: "Sales report,,,,\nExported today\n\n" + table(n),
    "group headings": lambda n: "Item,,Sale,,Class\n" + table(n),
    "spaces": lambda n: table(n, '{i:04} , "{name}", {price} ,{sold}, NA', " ID , name,price ,sold, Label"),
    "empty rows and columns": lambda n: table(n).replace("\n", ",,\n\n,,,,,,\n"),
    "repeated header": lambda n: table(n) + table(0),
}


@pytest.mark.parametrize("saved", SAVED_AS)
def test_saved_forms_read_alike(write, count, saved):
    dataset = read_dataset(write(SAVED_AS[saved](count)), label="label")
    assert dataset.schema.types == {"name": "text", "price": "number", "sold": "date"}
    assert rows_of(dataset) == expected(count)
    assert dataset.ids.tolist() == [f"{i:04}" for i in range(count)]
    assert set(dataset.labels) == {"NA"}


def test_a_total_row_is_left_out(write, count):
    total = sum(row["price"] for row in expected(count))
    assert rows_of(read_dataset(write(table(count) + f"Total,,{total},,\n"), label="label")) == expected(count)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("x,y,1", "does not have the 5 cells"),
        ("x,y,1,2024-01-01,a,b", "does not have the 5 cells"),
        ('x,y,1,2024-01-01,"a\nz,y,1,2024-01-01,a', "opens a quote"),
        (",y,1,2024-01-01,a", "the id is empty"),
        ("x" * 513 + ",y,1,2024-01-01,a", "at most 512"),
        ("0003,y,1,2024-01-01,a", "its own id"),
    ],
)
def test_errors_name_the_true_line(write, count, last, message):
    content = "A title\n" + table(count).replace("café 1,", '"two\nlines",') + last + "\n"
    with pytest.raises(SimsearchError, match=rf"line {count + 4}\b.*{message}"):
        read_dataset(write(content), label="label")


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


REFUSED = [
    ("a.csv", "", "is empty"),
    ("a.csv", "a,b\n", "no rows"),
    ("a.csv", "5.1,3.5,setosa\n4.9,3.0,setosa\n", "no header"),
    ("a.csv", bytes(range(256)), "binary data"),
    ("a.csv", b"a\ncafe\n\x81\n", "line 3 is not UTF-8"),
    ("a.csv", "day\n01/02/2024\n03/04/2024\n", "line 2.*day or the month first"),
    ("a.csv", "a," * 50_001 + "\n", "limit is 50,000"),
    ("a.csv", "a,b\n1," + "x" * 10_000_001, "line 2 has a cell of over"),
    ("a.csv.gz", gzip.compress(table(50).encode())[:-20], "cut short"),
    ("a.npy", npy(np.array([{}])), "pickled"),
    ("a.npy", npy(np.ones((9, 9)))[:-8], "not a whole .npy"),
    ("a.npy", npy(np.ones(3)), r"shape \(3,\)"),
    ("a.parquet", "a,b\n1,2\n", "not a whole Parquet"),
    ("a.xlsx", b"PK\x03\x04broken", "not a workbook"),
    ("a.jsonl", '{"a": 1}\n\n{"a": \n', "line 3 is not valid JSON"),
    ("a.jsonl", '{"a": 1, "a": 2}', "'a' is repeated"),
    ("a.jsonl", "[1, 2]", "must be an object"),
    ("a.jsonl", '{"a":' + "[" * 40 + "]" * 40 + "}", "line 1.*nested"),
    ("a.jsonl", '{"a":' + "[" * 100_000, "line 1.*nested"),
    ("a.jsonl", '{"v": [0.5, 1]}\n{"v": [0.5]}', "line 2.*has 1 numbers.*have 2"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[message for *_, message in REFUSED])
def test_refused_files(write, name, content, message):
    with pytest.raises(SimsearchError, match=message):
        read_dataset(write(content, name))


def test_paths_that_are_not_data(tmp_path):
    for path, message in [(tmp_path / "no.csv", "no file"), (tmp_path, "no Parquet"), ("word " * 99, "Cannot read")]:
        with pytest.raises(SimsearchError, match=message):
            read_dataset(path)


def test_codes_missing_marks_and_an_index_column(write, count):
    lines = [f"{i},{i % 3:03},{2**53 + i % 2},{['?', 'N/A', '', i][i % 4]},{['NA', 'FR'][i % 2]}" for i in range(count)]
    dataset = read_dataset(write("\n".join([",zip,card,age,country", *lines])))
    assert dataset.schema.features == ("zip", "card", "age", "country")
    assert rows_of(dataset)[1] == {"Unnamed: 0": 1, "zip": "001", "card": str(2**53 + 1), "age": None, "country": "FR"}
    assert [(row["age"], row["country"]) for row in rows_of(dataset)[2:4]] == [(None, "NA"), (3, "FR")]


def test_later_files_follow_the_first_where_they_are_ambiguous(write):
    schema = read_dataset(write("x;day\n1,5;25/12/2024\n")).schema

    def query(content):
        return records(read_queries(write(content), schema), schema)

    assert query("x;day\n1.234;01/02/2024\n") == [{"x": 1234, "day": "2024-02-01"}]
    assert query("x,day\n1.234,12/25/2024\n") == [{"x": 1.234, "day": "2024-12-25"}]
    with pytest.raises(SimsearchError, match=r"line 2, column 'x': '1.234' could have a mark for decimals or for"):
        read_dataset(write("x;y\n1.234;2\n"))


def test_quotes_in_tsv_and_an_empty_text(write):
    assert rows_of(read_dataset(write('text\tn\n"Hi" she said\t1\n"Bye\t2\n', "a.tsv")))[1]["text"] == '"Bye'
    assert rows_of(read_dataset(write('text\nhello\n""\n'))) == [{"text": "hello"}, {"text": None}]


def test_text_lines_and_arrays(write):
    dataset = read_dataset(write("one, two\n\n3\n", "a.txt"))
    assert rows_of(dataset) == [{"text": "one, two"}, {"text": "3"}]
    assert dataset.place(1).endswith("a.txt, line 3")
    assert rows_of(read_dataset(write(npy(np.float32([[0.1, 2]])), "a.npy"))) == [{"0": 0.1, "1": 2}]


ROWS = [
    {"id": 7, "x": 0.5, "tags": ["a", "b c"], "v": [0.5, 1], "day": "2024-01-02T03:04:05", "label": [1, 2]},
    {"id": 8, "x": None, "tags": [], "v": None, "day": None, "label": None},
]


@pytest.mark.parametrize("form", ["jsonl", "json", "parquet", "folder"])
def test_typed_files(write, tmp_path, form):
    path = tmp_path
    if form == "folder":
        for number, row in enumerate(ROWS):
            pq.write_table(pa.Table.from_pylist([row]), path / f"part-{number}.parquet")
    elif form == "parquet":
        pq.write_table(pa.Table.from_pylist(ROWS), path := tmp_path / "a.parquet")
    else:
        path = write(json.dumps(ROWS, indent=1) if form == "json" else "\n".join(map(json.dumps, ROWS)), f"a.{form}")
    dataset = read_dataset(path, label="label")
    assert dataset.schema.types == {"x": "number", "tags": "tokens", "v": "vector", "day": "date"}
    assert rows_of(dataset) == [{name: row[name] for name in dataset.schema.types} for row in ROWS]
    assert (dataset.ids.tolist(), dataset.labels.tolist()) == (["7", "8"], [("1", "2"), None])


def test_partitioned_parquet_keeps_its_folder_column(tmp_path):
    pq.write_to_dataset(pa.table({"x": np.float32([1, 2]), "label": ["a b", "c"]}), tmp_path, ["label"])
    dataset = read_dataset(tmp_path, label="label")
    assert dataset.labels.tolist() == ["a b", "c"]
    assert dataset.table.numbers.dtype == np.float32


def test_workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Stock list"], [], ["x", "y", "day", "label"], ["1,5", "1.200", dt.date(2024, 1, 2), 3]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    dataset = read_dataset(tmp_path / "a.xlsx", label="label")
    assert (rows_of(dataset), dataset.labels[0]) == ([{"x": 1.5, "y": 1200, "day": "2024-01-02"}], "3")
    assert dataset.place(0).endswith("row 4")


def test_labels(write):
    path = write("x,label\n1,a|b c\n2,007; d\n3,\n")
    assert read_dataset(path, label="label").labels.tolist() == ["a|b c", "007; d", None]
    dataset = read_dataset(path, label="label", types={"label": "tokens"})
    assert (
        dataset.labels.tolist() == read_like(path, dataset.schema).labels.tolist() == [("a", "b c"), ("007", "d"), None]
    )
    assert read_dataset(write("x;y\n1;2,5\n"), label="y", numeric_label=True).labels.tolist() == [2.5]
    with pytest.raises(SimsearchError, match=r"line 3.*label is empty"):
        read_dataset(write("x,y\n1,2\n2,\n"), label="y", numeric_label=True)


def test_pairs(write):
    pairs = read_pairs(write("Label;ID_B;id_a\nYes;007;1e5\n-1;NA;2\n0;a;b\nTRUE;a;c\n1,0;a;d\n"))
    assert (pairs.first[0], pairs.second[:2].tolist()) == ("1e5", ["007", "NA"])
    assert pairs.similar.tolist() == [True, False, False, True, True]
    assert pairs.labelled
    assert not read_pairs(write("id_a,id_b\n1,2\n")).labelled
    for content, message in [
        ("id_a,id_b,label\n1,2,maybe\n", "line 2.*'maybe'"),
        ("a,b\n1,2\n", "id_a and id_b"),
        ("id_a,id_b,match\n1,2,0\n", "'match' looks like it"),
    ]:
        with pytest.raises(SimsearchError, match=message):
            read_pairs(write(content))


@pytest.mark.skipif("SIMSEARCH_DATA" not in os.environ, reason="needs the public data sets in SIMSEARCH_DATA")
@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("adult/train.csv.gz", {"number": 6, "category": 8}),
        ("splice/train.csv", {"text": 1}),
        ("cora/train.jsonl", {"tokens": 1}),
        ("vehicle/train.csv", {"number": 18}),
    ],
)
def test_public_data(name, kinds):
    schema = read_dataset(Path(os.environ["SIMSEARCH_DATA"], name), label="label").schema
    assert Counter(schema.types[name] for name in schema.features) == kinds
