"""Any cell comes back as it was given, and a filter on it finds exactly its rows."""

import csv
import datetime as dt
import decimal
import json
import random

import numpy as np
import pyarrow as pa
import pytest

from simsearch import Collection, SimsearchError
from simsearch.tables import Table, read_dataset, read_like, records
from simsearch.tables.values.floats import stacked, widened

pytestmark = pytest.mark.filterwarnings("ignore::simsearch.SimsearchWarning")

# No two of these are one value to a filter.
FAMILIES = {
    "whole": [0, 1, -7, 2134, 12000, 16777216, 16777217, 2**53 - 1],
    "fractions": [3.1, 0.1, 2.0, -2.5e-9, 1e300, 0.30000000000000004],
    "long": [2**53, 2**53 + 1, -(2**63), 10**30, 10**400],
    "numerals": ["3.10", "3.9", "3.100", "$5", "7%", "(12)", "1,234.5", "１５"],
    "codes": ["02134", "002134", "+4915100000001", "12E3", "9007199254740995"],
    "booleans": [True, False],
    "dates": ["2024-01-05", "25.12.2023", "2024-01-05 10:00:00", "2024-03-01T10:00:00+02:00", "01/02/2025"],
    "words": ["red", "Red", " padded ", "NA", "n/a", "Cafe\u0301", "a\0b", "\ud800", "two\nlines", "inf", "x" * 300],
    "objects": [{"a": [1, True]}, {"b": None}],
}
SCALARS = [value for family in FAMILIES.values() for value in family]
LISTS = [["a", "b"], ["b", "a", "a"], [], [1, 2], [0.1, 0.123456789012], [2**60, 1], [True, None], [[1], [2]], "a|b"]


def same(first, second):
    return json.dumps(first) == json.dumps(second)


def draw(rng, pool, count):
    return [rng.choice([*pool, None]) for _ in range(count)]


def rows_with(cells, name="v"):
    return [{"x": position, name: cell} for position, cell in enumerate(cells)]


def build(data, **options):
    return Collection.build(data, learner="none", index="flat", **options)


def check(items, cells, name="v"):
    assert same([row[name] for row in items.select().fields], cells)
    for cell in {json.dumps(cell): cell for cell in cells}.values():
        expected = [str(row) for row, other in enumerate(cells) if same(other, cell)]
        assert cell is None or items.select({name: {"=": cell}}).ids.tolist() == expected, cell
        assert cell is None or items.count({name: {"!=": cell}}) == len(cells) - len(expected), cell


@pytest.mark.parametrize("first", [*FAMILIES, "empty", "mixed"])
def test_a_stored_column_takes_any_cell_and_finds_it_again(first, tmp_path):
    rng = random.Random(first)
    cells = draw(rng, {"empty": [], "mixed": SCALARS}.get(first, FAMILIES.get(first)), 30)
    items = build(rows_with(cells), columns=["x"])
    check(items, cells)
    for later in (draw(rng, SCALARS, 1), draw(rng, FAMILIES["whole"], 3), SCALARS):
        items.add(rows_with(later))
        cells += later
    check(items, cells)
    items.save(tmp_path / "items")
    check(Collection.open(tmp_path / "items"), cells)


def test_a_column_that_later_rows_bring_takes_any_cell():
    items = build([{"x": 0}, {"x": 1}])
    items.add(rows_with(SCALARS))
    check(items, [None, None, *SCALARS])


@pytest.mark.parametrize("seed", range(40))
def test_any_mixture_comes_back_as_given(seed):
    rng = random.Random(seed)
    pools = [*FAMILIES.values(), LISTS, LISTS[:3], LISTS[3:6], [""], SCALARS + LISTS]
    batches = [draw(rng, rng.choice(pools), rng.randint(1, 12)) for _ in range(4)]
    first = read_dataset(rows_with(batches[0]), columns=["x"])
    tables = [first.table] + [read_like(rows_with(batch), first.schema).table for batch in batches[1:]]
    found = [row["v"] for row in records(Table.concatenate(tables), first.schema)]
    assert same(found, [cell for batch in batches for cell in batch])


@pytest.mark.parametrize("family", ["whole", "numerals", "codes", "booleans", "words"])
def test_a_feature_comes_back_as_given_too(family):
    cells = FAMILIES[family] + ([3.1] if family == "numerals" else [])
    items = build(rows_with(cells, "version"))
    assert "version" in items.info()["columns"]
    check(items, cells, "version")


@pytest.mark.parametrize("repeats", [1, 150], ids=["short", "long"])
@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("v", ["3.5", "4", "5.0", "1e-05", "", "NA"], [3.5, 4, 5.0, 1e-5, None, None]),
        ("v", ["19.90", "4.25"], [19.9, 4.25]),
        ("v", ["3.1", "3.10", "3.9"], [3.1, "3.10", 3.9]),
        ("version", ["3.10", "3.11"], ["3.10", 3.11]),
        ("v", ["02134", "94110"], ["02134", "94110"]),
        ("v", ["+4915100000001", "12E3", "0.5"], ["+4915100000001", "12E3", 0.5]),
        ("v", ["$1,200.50", "7%"], None),
        ("v", ["TRUE", "False"], None),
        ("v", ["2024-01-05", "2024-01-06 10:00:00", "2024-01-07T00:00:00", "2024-01-07T10:30"], None),
        ("v", ["25.12.2023", "13.01.2024"], None),
        ("v", ["A|B", "B"], None),
    ],
)
def test_a_csv_cell_is_its_number_or_its_text(tmp_path, repeats, name, texts, expected):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("x", name), *enumerate(texts * repeats)])
    items = build(tmp_path / "a.csv", columns=["x"])
    items.add(tmp_path / "a.csv")
    assert same([row[name] for row in items.select().fields], (expected or texts) * repeats * 2)
    assert items.count(f"{name}={texts[0]}") == 2 * repeats


def test_a_later_csv_file_keeps_what_the_first_did_not_foresee(tmp_path):
    (tmp_path / "a.csv").write_text("x,zip,v,blank\n1,2134,3.1,\n2,94110,3.9,\n")
    (tmp_path / "b.csv").write_text("x,zip,v,blank,price,code\n3,02134,3.10,soon,19.90,007\n4,SW1A,4,,4.25,\n")
    items = build(tmp_path / "a.csv", columns=["x"])
    items.add(tmp_path / "b.csv")
    assert items.get(["2", "3"]) == [
        {"x": 3, "zip": "02134", "v": "3.10", "blank": "soon", "price": 19.9, "code": "007"},
        {"x": 4, "zip": "SW1A", "v": 4, "blank": None, "price": 4.25, "code": None},
    ]
    cases = {"zip=2134": "0", "zip=02134": "2", "zip=SW1A": "3", "v=3.1": "0", "price=19.90": "2", "price<5": "3"}
    for where, id in cases.items():
        assert items.select(where).ids.tolist() == [id], where
    items.remove("2")
    assert items.count("zip=02134") == 0


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int32", "int64", "uint64"])
@pytest.mark.parametrize("source", ["array", "arrow"])
def test_every_numeric_width(dtype, source):
    if np.dtype(dtype).kind == "f":
        values = np.array([0.1, 1 / 3, np.nextafter(np.dtype(dtype).type(1 / 3), 1), 2048], dtype)
    else:
        values = np.array([np.iinfo(dtype).max, np.iinfo(dtype).max - 1, 2, 0], dtype)
    matrix = np.column_stack([values, values[::-1]])
    items = build(matrix if source == "array" else pa.table({"0": values, "1": values[::-1]}))
    items.add([{"0": 0.12345678901234, "1": 16777217}])
    rows = items.select().fields
    assert rows[4] == {"0": 0.12345678901234, "1": 16777217}
    assert np.array_equal(np.array([row["0"] for row in rows[:4]], dtype), values)
    for position, value in enumerate(values):
        for form in (value, value.item(), rows[position]["0"]):
            assert items.select({"0": form}).ids.tolist() == [str(position)]


def test_a_float32_is_not_found_by_its_neighbours():
    items = build(np.float32([[16777216], [0.1]]))
    assert [items.count({"0": value}) for value in (16777217, 0.1000000001, 0.1)] == [0, 0, 1]
    assert [items.count({"0": {sign: 0.1}}) for sign in ("<", "<=", ">", ">=")] == [0, 1, 1, 2]


def test_widening_gives_the_shortest_decimal():
    bits = np.random.default_rng(0).integers(0, 0x7F800000, 20_000, dtype=np.uint32)
    values = bits.view(np.float32)
    expected = [float(value) if 1 <= value < 2**53 and value % 1 == 0 else float(str(value)) for value in values]
    assert widened(values).tolist() == expected


def test_a_few_added_rows_do_not_double_a_large_array():
    large = np.ones((2**13, 128), np.float32)
    assert stacked([large, np.full((1, 128), 0.1)]).dtype == np.float32
    assert stacked([large, np.full((1, 128), 1 / 3)])[-1, 0] == 1 / 3
    assert read_dataset(large, group=np.arange(2**13) // 2).table.numbers is large


@pytest.mark.parametrize("form", ["lists", "arrow", "json"])
@pytest.mark.parametrize("digits", ["short", "float32", "float64"])
def test_vectors_keep_their_digits_in_the_narrowest_width(form, digits):
    matrix = np.random.default_rng(0).normal(size=(5, 40))
    lists = {"short": matrix.round(4), "float32": matrix.astype(np.float32), "float64": matrix}[digits].tolist()
    cells = list(map(json.dumps, lists)) if form == "json" else lists
    dataset = read_dataset(pa.table({"v": cells}) if form == "arrow" else [{"v": cell} for cell in cells])
    assert [row["v"] for row in records(dataset.table, dataset.schema)] == cells
    assert dataset.table.others["v"].dtype == (np.float64 if digits == "float64" else np.float32)
    assert dataset.table.column("v").dtype == np.float32


def test_values_that_json_lacks_come_back_as_text_that_finds_them():
    cells = [
        dt.datetime(2024, 1, 2, 3, 4, 5, 678901),
        dt.datetime(2024, 1, 2, 3, 4, 5, 678902),
        dt.datetime(2024, 1, 2, 9, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        np.datetime64("2024-01-03T00:00:00.000000001"),
        decimal.Decimal("0.12345678901234567890123"),
        float("inf"),
    ]
    items = build(rows_with(cells[:4]), columns=["x"])
    items.add(rows_with(cells[4:]))
    texts = [cell.isoformat() if isinstance(cell, dt.date) else str(cell) for cell in cells]
    assert [row["v"] for row in items.select().fields] == texts
    assert [items.select({"v": cell}).ids.tolist() for cell in cells] == [[str(row)] for row in range(6)]


def test_an_update_takes_only_the_cells_that_are_given():
    items = build([{"id": id, "x": 1.5, "zip": "02134", "v": [0.5, 1.5], "flag": True} for id in "ab"])
    items.update([{"id": "a", "x": 2, "new": [1]}, {"id": "b", "flag": "no", "v": [2.5, 0.25], "zip": None}])
    assert items.get(["a", "b"]) == [
        {"id": "a", "x": 2, "zip": "02134", "v": [0.5, 1.5], "flag": True, "new": [1]},
        {"id": "b", "x": 1.5, "zip": None, "v": [2.5, 0.25], "flag": "no", "new": None},
    ]


@pytest.mark.parametrize(
    "cells", [["(1, 2)", "(1, 3)"], [[0.1, 2], [0.1, 3]], [[0.123456789012, 2], [0.123456789013, 2]]]
)
def test_a_vector_is_found_whole(cells):
    items = build(rows_with([*cells, None]), columns=["x"])
    items.add(rows_with(["soon", [1, 2, 3]]))
    check(items, [*cells, None, "soon", [1, 2, 3]])
    assert items.select({"v": None}).ids.tolist() == ["2"]


def test_a_padded_price_is_still_found_by_its_number():
    items = build(rows_with(["1.50", "2", "3.5"]), columns=["x"])
    assert [items.select(where).ids.tolist() for where in ("v=1.5", "v=1.50", "v=2.00")] == [["0"], ["0"], ["1"]]


def test_the_types_of_data_frames(tmp_path):
    pd = pytest.importorskip("pandas")
    pl = pytest.importorskip("polars")
    months = pd.period_range("2024-01", periods=2, freq="M")
    frame = pd.DataFrame({"x": [1.5, 2], "month": months, "bin": pd.cut([1, 5], [0, 2, 6]), "f": np.float32([0.1, 2])})
    items = build(frame)
    assert items.get("0")[0].items() >= {"month": "2024-01", "bin": "(0, 2]"}.items()
    for where in ({"month": months[0]}, {"bin": pd.Interval(0, 2)}, {"f": 0.1}, {"f": {"<=": 0.1}}):
        assert items.select(where).ids.tolist() == ["0"]
    assert read_dataset(frame, label="bin").labels.tolist() == ["(0, 2]", "(2, 6]"]
    frame[["x", "month"]].to_parquet(tmp_path / "a.parquet")
    with pytest.raises(SimsearchError, match="'month' holds pandas periods"):
        read_dataset(tmp_path / "a.parquet")
    polars = pl.DataFrame(
        {"x": [1.5], "n": pl.Series([2**100], dtype=pl.Int128), "o": pl.Series([1j], dtype=pl.Object)}
    )
    assert build(polars).get("0") == [{"x": 1.5, "n": 2**100, "o": "1j"}]
