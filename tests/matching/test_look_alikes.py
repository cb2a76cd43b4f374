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


def test_a_column_in_which_duplicates_never_agree_is_pointed_out_and_can_be_taught():
    items = Collection.build([row | {"size": size} for row in people()[::2] for size in ("S", "M", "L")])
    with pytest.warns(SimsearchWarning, match="always differ in: size"):
        items.dedupe()
    asked = items.suggest(10)
    items.feedback([(first, second, False) for first, second in zip(asked.ids_a, asked.ids_b, strict=True)])
    items.retrain()
    assert items.dedupe().sizes.max() == 1


def test_a_time_stamp_is_not_held_against_copies():
    names = [{"name": f"{first} {last}", "town": last, "site": f"{last}.{first}"} for first in FIRST for last in LAST]
    stamps = np.random.default_rng(0).integers(10**8, 10**9, 200).tolist()
    entries = [row | {"entered": stamp} for row, stamp in zip(names * 2, stamps, strict=True)]
    found = simsearch.dedupe(entries)
    assert found.clusters[:100].tolist() == found.clusters[100:].tolist()


def test_a_column_under_another_name_is_warned_of():
    items = Collection.build([{"title": kind, "price": price} for price, kind in enumerate(KINDS)])
    with pytest.warns(SimsearchWarning, match="Left out: title. Not used: name"):
        items.match([{"name": "blender", "price": 1}, {"name": "toaster", "price": 2}])


def people():
    rng = np.random.default_rng(0)
    return [
        {
            "first": first,
            "last": last,
            "born": str(np.datetime64("1940-01-01") + rng.integers(20_000)),
            "street": f"{rng.integers(200)} {rng.choice(LAST)} Road",
            "phone": f"555-{rng.integers(10**6, 10**7)}",
        }
        for first, last in itertools.product(FIRST, LAST)
    ]


def test_a_household_is_several_people_and_a_slip_is_not():
    rows = people()
    spouse = rows[0] | {"first": "Quentin", "born": "1951-02-11"}
    mistyped = rows[1] | {"last": "Okafr", "phone": None}
    assert np.flatnonzero(simsearch.dedupe([*rows, spouse, mistyped]).sizes > 1).tolist() == [1, 101]


@pytest.mark.parametrize("mark", ["N/A", "NULL", "unknown"])
def test_a_placeholder_is_an_empty_cell(mark):
    def probability(cell):
        one, other = ({"first": name, "last": name[::-1], "street": cell, "phone": cell} for name in ("Zeno", "Yara"))
        return Collection.build([*people(), one]).match([other]).probabilities[0]

    assert probability(mark) == pytest.approx(probability(None), abs=0.01)


def test_an_authors_books_are_not_one_book_however_many_columns_name_the_author():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("bcdfglmnraeiou"), 6)) for _ in range(60)]
    books = [
        {
            "title": " ".join(rng.choice(words, 3)),
            "author": f"{first} {last}",
            "sorted": f"{last}, {first}",
            "added": born,
        }
        for number, (first, last, born, *_) in enumerate(row.values() for row in people())
        for _ in range(3 if number % 4 == 0 else 1)
    ]
    assert np.flatnonzero(simsearch.dedupe([*books, books[5] | {"added": None}]).sizes > 1).tolist() == [5, len(books)]


@pytest.mark.parametrize("centre", [(48.0, 8.0), (-17.0, 179.9999), (78.0, 15.0)])
def test_the_branches_of_a_chain_are_told_apart_by_their_place(centre):
    rng = np.random.default_rng(0)
    places = centre + rng.normal(0, 0.2, (300, 2))
    places[0] = centre
    places = np.vstack([places, places[:30] + 0.0002])
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    names = [f"{LAST[row % 10]} {KINDS[row % 3]}" for row in range(330)]
    found = simsearch.dedupe([{"name": name, "Lat": y, "Lng": x} for name, (y, x) in zip(names, places, strict=True)])
    assert found.clusters[:30].tolist() == found.clusters[300:].tolist()
    assert len(set(found.clusters)) >= 290


def test_verdicts_can_let_one_column_decide_for_large_clusters():
    rng = np.random.default_rng(0)

    def words(count):
        return " ".join("".join(rng.choice(list("bcdfglmnraeiou"), 6)) for _ in range(count))

    rows = [{"firm": firm, "staff": words(6), "topic": words(2)} for firm in map(words, [2] * 8) for _ in range(50)]
    items = Collection.build(rows)
    assert items.dedupe().sizes.max() < 10
    for _ in range(3):
        asked = items.suggest(10)
        items.feedback([(a, b, int(a) // 50 == int(b) // 50) for a, b in zip(asked.ids_a, asked.ids_b, strict=True)])
        assert "left alone" in items.retrain()["reason"]
    assert items.dedupe().sizes.tolist() == [50] * 400
