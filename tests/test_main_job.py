"""One pass through each job and each dependency. CI also runs this on the lowest versions that we declare."""

import csv
import importlib

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient

from simsearch import Collection, create_app


@pytest.fixture
def rows(planted):
    values, labels = planted(count=150, width=4)
    return [
        {"id": f"r{number}", **dict(zip("abcd", np.round(row, 3).tolist(), strict=True)), "kind": "xyz"[label]}
        for number, (row, label) in enumerate(zip(values, labels, strict=True))
    ]


def write(rows, path):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
            book.active.append(cells)
        book.save(path)
    else:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    return path


@pytest.mark.parametrize(("name", "learner"), [("t.csv", "auto"), ("t.parquet", "forest"), ("t.xlsx", "network")])
def test_build_query_and_classify(cli, rows, tmp_path, name, learner):
    out = tmp_path / "items"
    table = write(rows[:120], tmp_path / name)
    assert cli("build", table, "--label", "kind", "--learner", learner, "--out", out, "--json").lines[0]["items"] == 120
    answers = cli("classify", out, "--file", write(rows[120:], tmp_path / "new.csv"), "--json").lines
    assert np.mean([answer["label"] == row["kind"] for answer, row in zip(answers, rows[120:], strict=True)]) > 0.8
    assert len(cli("query", out, "--id", "r3", "--where", "a<9", "--json").lines[0]["hits"]) == 10


@pytest.mark.parametrize("index", ["ivf", "hnsw", "compressed"])
def test_the_service_finds_a_row_in_each_index(rows, tmp_path, index):
    Collection.build(rows, label="kind", learner="none", index=index, path=tmp_path / "items")
    client = TestClient(create_app(tmp_path / "items"))
    [found] = client.post("/search", json={"queries": [rows[7]], "k": 1}).json()["results"]
    assert found["hits"][0]["id"] == "r7"
    assert "/search" in client.get("/openapi.json").json()["paths"]


def test_texts_are_found_by_their_stems():
    items = Collection.build(["The parcels were delivered late", "I was charged twice", "My password fails"])
    assert items.search(["delivering a parcel"], k=1).ids[0, 0] == "0"


def test_the_report_is_drawn(rows, tmp_path):
    Collection.build(rows, label="kind", learner="none").evaluate(html=tmp_path / "report.html")
    assert "<img" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("module", ["onnxruntime", "tokenizers", "huggingface_hub", "distributed", "psycopg", "ot"])
def test_each_other_dependency_imports_beside_our_numpy(module):
    assert importlib.import_module(module).__name__ == module
