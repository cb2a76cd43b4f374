"""With no labels: rows that look alike and are different things, and the other way round."""

import itertools

import numpy as np
import pytest

import simsearch
from simsearch import Collection, SimsearchWarning

FIRST = ["Mary", "John", "Priya", "Ahmed", "Olga", "Kevin", "Susan", "Wei", "Jose", "Linda"]
LAST = ["Smith", "Okafor", "Tanaka", "Rossi", "Dubois", "Novak", "Khan", "Garcia", "Petrov", "Baker"]
KINDS = ["cordless drill", "electric kettle", "gaming monitor", "laser printer", "air fryer"]


def test_a_title_with_another_model_number_is_another_product():
    series = list(enumerate(itertools.product(LAST, KINDS), 10))
    titles = [f"{brand} TX-{number}{last} {kind}" for number, (brand, kind) in series for last in (0, 5)]
    found = simsearch.dedupe([*titles, "SMITH cordless drill TX100"])
    assert np.flatnonzero(found.sizes > 1).tolist() == [0, 100]
    wanted = [str(row // 2) if row % 2 == 0 else None for row in range(100)]
    assert Collection.build(titles[::2]).match(titles).ids.tolist() == wanted


def test_first_and_last_names_may_be_swapped(tmp_path):
    names = enumerate(itertools.product(FIRST, LAST), 1900)
    rows = [{"first": first, "last": last, "born": f"{year}-03-14"} for year, (first, last) in names][::3]
    rows.append(rows[0] | {"first": rows[0]["last"], "last": rows[0]["first"]})
    Collection.build(rows, path=tmp_path / "people").dedupe()
    people = Collection.open(tmp_path / "people")
    one_way, other_way = people.compare([(0, 34), (34, 0)]).probabilities
    assert one_way == other_way > 0.9


def test_the_way_back_is_another_route():
    routes = [{"from": start, "to": end} for start, end in itertools.permutations(LAST, 2)]
    assert simsearch.dedupe(routes).sizes.max() == 1


def test_a_column_that_always_differs_is_ignored_only_if_it_is_a_stamp():
    days = [{"day": f"2024-01-{day}", "shop": shop} for day, shop in enumerate(LAST * 2, 10)]
    with pytest.warns(SimsearchWarning, match="always differ in: clerk"):
        assert simsearch.dedupe([day | {"clerk": clerk} for day in days for clerk in FIRST[:5]]).sizes.max() == 1
    names = [{"name": f"{first} {last}", "town": last, "site": f"{last}.{first}"} for first in FIRST for last in LAST]
    stamps = np.random.default_rng(0).integers(10**8, 10**9, 200).tolist()
    entries = [row | {"entered": stamp} for row, stamp in zip(names * 2, stamps, strict=True)]
    found = simsearch.dedupe(entries, explain=True)
    assert found.clusters[:100].tolist() == found.clusters[100:].tolist()
    assert not any("entered" in explanation for explanation in found.explanations)


def test_a_column_under_another_name_is_warned_of():
    items = Collection.build([{"title": kind, "price": price} for price, kind in enumerate(KINDS)])
    with pytest.warns(SimsearchWarning, match="Left out: title. Not used: name"):
        items.match([{"name": "blender", "price": 1}, {"name": "toaster", "price": 2}])
