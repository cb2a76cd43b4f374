import pickle
from collections import Counter

import numpy as np
import pandas
import pytest
from fastapi.testclient import TestClient

from simsearch import Collection, SimsearchError, create_app


@pytest.fixture(scope="module")
def stock():
    """(a collection with shards, a tail, removed rows and a later column; its rows)."""
    rng = np.random.default_rng(0)

    def some(values):
        return None if rng.random() < 0.1 else values[rng.integers(len(values))]

    rows = [
        {
            "id": str(number),
            "x": rng.normal(),
            "price": some([0.5, 2, 10, 99.9]),
            "brand": some(["acme", "Bolt", "cog"]),
            "made": some(["2020-03-01", "2021-01-15", "2019-12-31T08:00:00"]),
            "sold": some([True, False]),
            "tags": sorted({some("abc") or "d", some("abc") or "d"}),
            "kind": some([3, 20]),
        }
        for number in range(240)
    ]
    for row in rows[200:]:
        row["stars"] = some([1, 5, 10])
    items = Collection.build(rows[:200], label="kind", columns=["x"], learner="none", shards=2)
    items.add(rows[200:])
    items.remove([row["id"] for row in rows[::9]])
    return items, [row for number, row in enumerate(rows) if number % 9]


@pytest.mark.parametrize("name", ["price", "brand", "made", "sold", "tags", "kind", "stars"])
def test_counts_agree_with_the_rows_and_with_filters(name, stock):
    items, rows = stock
    cells = [row.get(name) for row in rows if row["x"] > 0]
    counts = items.count({"x": {">": 0}}, by=name)
    assert counts == Counter(each for cell in cells for each in (cell if isinstance(cell, list) else [cell]))
    assert list(counts.values()) == sorted(counts.values(), reverse=True)
    assert {value: items.count({"x": {">": 0}, name: value}) for value in counts} == counts


@pytest.mark.parametrize("sort", [["price"], ["-made"], ["brand", "-price"], ["-stars"], ["-kind", "x"], ["-id"]])
def test_sorting_agrees_with_pandas(sort, stock):
    items, rows = stock
    frame = pandas.DataFrame(rows).assign(
        id=lambda frame: frame.id.astype(int), brand=lambda frame: frame.brand.str.lower()
    )
    names = [name.lstrip("-") for name in sort]
    expected = frame[frame.x < 1].sort_values(names, ascending=[name in names for name in sort], kind="stable")
    assert items.select({"x": {"<": 1}}, sort=sort).ids.tolist() == expected.id.astype(str).tolist()
    page = items.select({"x": {"<": 1}}, 5, 20, sort=sort)
    assert (page.ids.tolist(), page.total) == (expected.id[20:25].astype(str).tolist(), len(expected))


def test_a_value_is_one_however_it_is_written_and_a_code_is_not_its_number(tmp_path):
    lines = ["$12,02134", "12.00,2134", "12,02134", *(f"{number},{number}" for number in range(100, 160))]
    (tmp_path / "rows.csv").write_text("\n".join(["price,zip", *lines]))
    items = Collection.build(tmp_path / "rows.csv", types={"price": "number", "zip": "number"})
    assert items.count(by="price")[12] == 3
    assert (items.count(by="zip")["02134"], items.count(by="zip")[2134]) == (2, 1)


def test_counts_are_a_result(stock):
    counts = stock[0].count(by="brand")
    assert counts.to_pandas().columns.tolist() == ["value", "count"]
    assert pickle.loads(pickle.dumps(counts)) == counts
    assert stock[0].count({"x": {">": 99}}, by="brand").to_dicts() == []
    assert not len(stock[0].select({"x": {">": 99}}, sort="brand"))


def test_mistakes_are_named(stock):
    with pytest.raises(SimsearchError, match="Did you mean 'price'"):
        stock[0].select(sort="-prise")
    embeddings = Collection.build([{"v": [1.0, 2.0]}, {"v": [2.0, 1.0]}])
    with pytest.raises(SimsearchError, match="vector column"):
        embeddings.count(by="v")


def test_every_front_sorts_and_counts(stock, cli, tmp_path):
    items, _ = stock
    items.save(tmp_path / "stock")
    counts = items.count(by="brand").to_dicts()
    dearest = items.select(limit=3, sort="-price").to_dicts()
    assert cli("select", tmp_path / "stock", "--count-by", "brand", "--json").lines == counts
    assert cli("select", tmp_path / "stock", "--count-by", "brand", "--limit", 1, "--json").lines == counts[:1]
    assert "(empty)" in cli("select", tmp_path / "stock", "--count-by", "brand").out
    assert cli("select", tmp_path / "stock", "--sort", "-price", "--limit", 3, "--json").lines == dearest
    with TestClient(create_app(tmp_path / "stock")) as client:
        assert client.post("/count", json={"by": "brand"}).json()["results"] == counts
        assert client.post("/select", json={"sort": "-price", "limit": 3}).json()["results"] == dearest
