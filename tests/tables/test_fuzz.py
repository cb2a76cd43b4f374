"""Valid input is read correctly, and mutated input gives a result or one of our own errors.

Each test also requires a share of its mutated input to be read, so that refusing everything does not pass.

For a longer run, set SIMSEARCH_FUZZ to the number of cases.
"""

import contextlib
import csv
import dataclasses
import datetime as dt
import decimal
import gzip
import io
import json
import math
import os
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from simsearch import Collection, SimsearchError
from simsearch.tables import parse_date, parse_number, read_dataset, read_like, read_named_queries, records
from simsearch.tables.values.lists import as_sequence

pytestmark = pytest.mark.filterwarnings("ignore::simsearch.SimsearchWarning")

CASES = int(os.environ.get("SIMSEARCH_FUZZ", "150"))
MARKS = [*"0123456789.,-+ eE", "00", "000", "\0", "\n", "\xa0", "\ud800", "²", "٣", "５", "−", "9" * 20, "9" * 5000]
NUMERALS = (["1,234.5", "(12)", "-1e5", "$3.10", "7%", "1 234,5 €", "02134"], [*MARKS, *"$€%()'", "inf", "e999"])
DATES = (
    ["2024-03-15T13:05:00.5+01:30", "3/15/24 1:05 PM", "Fri, March 15th, 2024", "0001-01-01 00:00+23", "31.12.9999"],
    [*MARKS, *"/:TZ", "may", "pm", "th", "99"],
)
LISTS = (
    ["[0.1 0.2]", "{1,2}", "[u'a', u'b\\xe9']", "a|b", "array([1., 2.], dtype=float32)", '[["a"], {"b": 1}]'],
    [*MARKS, *"[](){}'\"\\|;u", "...", "nan", "NaN", "None", "\\U000fffff", "np.float32(", "[" * 40],
)
FILTERS = (
    ["n>=1", "t in a,b", "d on 2024-01-05", "w contains a", '{"$or": [{"n": {"<": 2}}, {"id": ["0"]}]}', "label!=1"],
    [*MARKS, *'<>=!"{}[]:ntdwv', " in ", " not in ", " through ", '"$and"', "null", "new", "true"],
)
OBJECTS = [
    *(None, True, 0, -0.0, 2**64, 10**5000, 1e308, math.inf, math.nan, 1j, b"\xff", b"a", (), {1, "a"}, {1: {2: []}}),
    *([10**5000], [1e300, 1], [math.nan, 1.0], [None, None], [[1], 2], [dt.date.min], np.zeros((2, 2)), np.ones(2)),
    *(dt.date.max, dt.datetime.min.replace(tzinfo=dt.UTC), dt.time(1), dt.timedelta(1), np.timedelta64(1, "ns")),
    *(np.datetime64("NaT"), np.datetime64("20000-01-01"), np.float16(0.1), np.ma.masked, range(2), Ellipsis),
    *map(decimal.Decimal, ["sNaN", "1e9999", "-Infinity", "3.10"]),
]


def mutated(rng, grammar):
    examples, pieces = grammar
    text = rng.choice(examples)
    for _ in range(rng.choice([0, 1, 1, 2, 5])):
        start = rng.randint(0, len(text))
        text = text[:start] + rng.choice([*pieces, ""]) + text[start + rng.choice([0, 0, 1, 4]) :]
    return text


def random_cell(rng, grammar=None):
    if rng.random() < 0.15:
        return rng.choice(OBJECTS)
    return mutated(rng, grammar or rng.choice([NUMERALS, DATES, LISTS]))


def random_text(rng):
    words = rng.choices(["oak", "Café", "東京", '"hi"', '5"', "a,b", "c;", "d\te", "two\nlines", "it's", "C:\\x"], k=6)
    return " ".join(["The", *words, "end"])


# By column: its type, and how to draw a cell.
COLUMNS = {
    "count": ("number", lambda rng: rng.randint(-999, 10**6)),
    "weight": ("number", lambda rng: rng.randint(-9999, 9999) + rng.choice([0.5, 0.25, 0.0625])),
    "zone": ("category", lambda rng: rng.choice(["007", "02134"])),
    "colour": ("category", lambda rng: rng.choice(["red", "NA", "grün"])),
    "day": ("date", lambda rng: str(dt.date(1990, 1, 1) + dt.timedelta(rng.randrange(20_000)))),
    "embedding": ("vector", lambda rng: [rng.randint(-99, 99) + 0.5 for _ in range(3)]),
    "tags": ("tokens", lambda rng: rng.sample(["a", "b c", "d,e", "é"], rng.randint(1, 3))),
}


def random_rows(rng):
    """A table of more than 200 rows is held by Arrow, and a shorter one by Python."""
    names = rng.sample(list(COLUMNS), rng.randint(1, 4))
    rows = []
    for number in range(rng.choice([8, 8, 20, 40, 210])):
        cells = {name: COLUMNS[name][1](rng) for name in names}
        if number > 3 and rng.random() < 0.2:
            cells[names[0]] = [] if names[0] == "tags" else None
        rows.append({"id": f"r{number}", "title": random_text(rng), **cells})
    return rows


def as_lines(rng, rows, form):
    """The text of each row, after that of the header if there is one."""
    if form == "jsonl":
        return [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
    dialect = {
        "delimiter": rng.choice(",;\t|"),
        "lineterminator": rng.choice(["\n", "\r\n"]),
        "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
    lines = []
    for cells in [rows[0], *(row.values() for row in rows)]:
        line = io.StringIO()
        csv.writer(line, **dialect).writerow(json.dumps(cell) if isinstance(cell, list) else cell for cell in cells)
        lines.append(line.getvalue())
    return lines


def test_valid_files_give_their_contents(tmp_path):
    rng = random.Random(0)
    for _ in range(CASES // 3):
        rows = random_rows(rng)
        form = rng.choice(["csv", "csv", "jsonl", "parquet"])
        path = tmp_path / f"a.{form}"
        if form == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
        else:
            content = "".join(as_lines(rng, rows, form)).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
            path.write_bytes(rng.choice([content, gzip.compress(content)]))
        dataset = read_dataset(path)
        assert dataset.ids.tolist() == [row.pop("id") for row in rows]
        types = {name: COLUMNS[name][0] for name in rows[0] if name != "title"}
        assert dataset.schema.types == {"title": "text", **types}
        parsed = dataclasses.replace(dataset.table, given={})  # what is compared, and not only what is stored
        assert records(dataset.table, dataset.schema) == records(parsed, dataset.schema) == rows


def test_damage_to_one_row_is_refused_or_spares_the_others(tmp_path):
    rng = random.Random(0)
    count = CASES // 2
    read = 0
    for _ in range(count):
        rows = random_rows(rng)
        form = rng.choice(["csv", "jsonl"])
        lines = as_lines(rng, rows, form)
        damaged = -rng.randint(1, len(rows))
        line = lines[damaged].rstrip("\r\n")
        start = rng.randrange(len(line))
        piece = rng.choice([*"\"',;|\t\n\0\\{}[] x7é", "\udcff"])
        lines[damaged] = line[:start] + piece + lines[damaged][min(start + rng.choice([0, 1, 4]), len(line)) :]
        (tmp_path / f"a.{form}").write_bytes("".join(lines).encode(errors="surrogateescape"))
        del rows[damaged]
        with contextlib.suppress(SimsearchError):
            dataset = read_dataset(tmp_path / f"a.{form}")
            titles = dict(zip(dataset.ids.tolist(), dataset.table.column("title"), strict=True))
            assert [titles.get(row["id"]) for row in rows] == [row["title"] for row in rows]
            read += 1
    assert 0.25 * count < read < 0.75 * count


def test_numerals():
    rng = random.Random(0)
    for _ in range(20 * CASES):
        number = parse_number(mutated(rng, NUMERALS))
        assert number is None or math.isfinite(number)
        value = rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30)
        assert parse_number(repr(value)) == value
        assert parse_number(f"${value:,.2f}") == round(value, 2)


def test_dates():
    rng = random.Random(0)
    for _ in range(10 * CASES):
        moment = parse_date(mutated(rng, DATES))
        assert moment is None or not np.isnat(moment)
        moment = dt.datetime(1900, 1, 1) + dt.timedelta(minutes=rng.randrange(10**8))
        form = rng.choice(["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M:%S", "%a, %b %d, %Y %I:%M %p"])
        assert parse_date(moment.strftime(form)) == np.datetime64(moment)


def test_lists():
    rng = random.Random(0)
    for _ in range(10 * CASES):
        as_sequence(mutated(rng, LISTS))
        words = ["".join(rng.choices("a é'\\,]\x01", k=rng.randint(1, 4))) for _ in range(rng.randint(1, 3))]
        assert as_sequence(ascii(tuple(words))) == words


def test_cells(tmp_path):
    rng = random.Random(0)
    read = 0
    for _ in range(CASES):
        grammar = rng.choice([NUMERALS, DATES, LISTS, None])
        first, later = ([{"x": 1, "v": random_cell(rng, grammar)} for _ in range(rng.randint(1, 3))] for _ in "ab")
        if rng.random() < 0.2 and all(isinstance(row["v"], str) for row in first):
            with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8", errors="replace") as file:
                csv.writer(file).writerows([("x", "v"), *(row.values() for row in first)])
            first = tmp_path / "a.csv"
        kind = rng.choice(["number", "date", "tokens", "vector", "category", "sparse"])
        options = rng.choice([{}, {"columns": ["x"]}, {"types": {"v": kind}}, {"label": "v"}, {"group": "v"}])
        with contextlib.suppress(SimsearchError):
            dataset = read_dataset(first, **options)
            json.dumps(records(dataset.table, dataset.schema), allow_nan=False)
            added = read_like([row | {"new": row["v"]} for row in later], dataset.schema)
            json.dumps(records(added.table, added.schema), allow_nan=False)
            read_named_queries(later, dataset.schema, partial=True)
            read += 1
    assert read > 0.3 * CASES


def test_filters():
    rows = [{"n": n, "t": [t], "d": "2024-01-05", "w": t, "v": [0.5, 1]} for n, t in [(1, "a"), (2.5, "b")]]
    items = Collection.build(rows, label=["1", "2"], columns=["v"], learner="none")
    items.add([{"n": "007", "t": True, "d": "soon", "w": [1], "v": [1, 1], "new": 2.0}])
    rng = random.Random(0)
    answered = 0
    for _ in range(5 * CASES):
        comparison = rng.choice(["=", "!=", "<", ">=", "in", "contains", "on", "through", None])
        column = rng.choice([*rows[0], "id", "label", "new", "$or"])
        for where in (mutated(rng, FILTERS), {column: {comparison: random_cell(rng)}}, random_cell(rng)):
            with contextlib.suppress(SimsearchError):
                assert 0 <= items.count(where) <= 3
                answered += 1
    assert answered > 2 * CASES
    assert [items.count(where) for where in FILTERS[0]] == [3, 2, 2, 1, 1, 2]
