"""Labels that are lists, and labels given beside the rows."""

import json

import pandas as pd
import pytest

from simsearch.tables import read_dataset, read_like


def labels_of(tmp_path, cells, **options):
    path = tmp_path / "rows.csv"
    pd.DataFrame({"x": range(len(cells)), "tags": cells}).to_csv(path, index=False)
    return read_dataset(path, label="tags", **options).labels.tolist()


@pytest.mark.parametrize("form", ["python", "jsonl", "parquet", "csv"])
def test_an_empty_list_is_no_tag_and_an_empty_cell_no_label(tmp_path, form):
    data = [{"x": x, "tags": tags} for x, tags in enumerate([["a", "b"], [], None, ["a"]])]
    frame = pd.DataFrame(data)
    if form != "python":
        data = tmp_path / f"rows.{form}"
    if form == "jsonl":
        frame.to_json(data, orient="records", lines=True)
    if form == "parquet":
        frame.to_parquet(data)
    if form == "csv":
        frame.assign(tags=frame.tags.map(json.dumps).replace("null", "")).to_csv(data, index=False)
    first = read_dataset(data, label="tags")
    assert first.labels.tolist() == [("a", "b"), (), None, ("a",)]
    assert read_like(data, first.schema).labels.tolist() == first.labels.tolist()


@pytest.mark.parametrize(
    ("cells", "task", "expected"),
    [
        (["late, rude", "late", "", "[]"], "tags", [("late", "rude"), ("late",), None, ()]),
        (["a, b", "a;c", "b|c"], "tags", [("a", "b"), ("a", "c"), ("b", "c")]),
        (["Food, Drink|Travel", "Travel"], "tags", [("Food, Drink", "Travel"), ("Travel",)]),
        (["late, rude", "late", "rude"], None, [("late", "rude"), ("late",), ("rude",)]),
        (["a|b", "a", "[]"], None, [("a", "b"), ("a",), ()]),
        (["a", "b", "[]"], None, [("a",), ("b",), ()]),
        (["late, rude", "late", "rude"], "classify", None),
        (["Yes", "No", "Yes, often", "Yes, seldom"], None, None),
        (["Lyon, France", "Nice, France", "France"], None, None),
        (["1,5", "1", "5"], None, None),
    ],
)
def test_where_the_text_of_a_label_is_split(tmp_path, cells, task, expected):
    assert labels_of(tmp_path, cells, task=task) == (expected or cells)
