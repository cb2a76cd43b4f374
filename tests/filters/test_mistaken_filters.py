import json

import pytest

from simsearch import Collection, SimsearchError


@pytest.fixture
def houses():
    return Collection.build([{"town": town, "rooms": rooms} for town in ("Ayr", "Bath") for rooms in range(1, 5)])


@pytest.mark.parametrize(
    "where",
    [
        "town=Ayr and rooms>3",
        "town=Ayr or town=Bath",
        "town=Ayr or Bath",
        "town=Ayr|Bath",
        "town=Ayr; rooms=1",
        "town='Ayr' and rooms='1'",
        "town in Ayr,Bath and rooms>3",
        "town in (Ayr,Bath) and rooms>3",
        "town=Ayr and rooms in 1",
        "town contains Ayr or rooms>3",
    ],
)
def test_conditions_joined_as_in_sql_are_refused(houses, where):
    with pytest.raises(SimsearchError, match="No cell of 'town'"):
        houses.count(where)


TITLES = ["an ad here", "bad", "ad hoc", "a fad ", "it's", 'say "ad"', "x and y=1", "a, b", "caf\u00e9 ad", "'ad'"]


@pytest.fixture(scope="module", params=["text", "category", "added"])
def titles(request):
    rows = [{"id": f"t{number}", "x": number, "title": title} for number, title in enumerate(TITLES)]
    if request.param != "added":
        return Collection.build(rows, types={"title": request.param})
    items = Collection.build([{"id": row["id"], "x": row["x"]} for row in rows])
    items.update(rows)
    return items


def quoted(text, quote):
    return quote + text.replace(quote, 2 * quote) + quote


def test_contains_is_pythons_in_however_it_is_written(titles):
    parts = {title[start : start + size] for title in TITLES for start in range(len(title)) for size in (1, 3, 4, 9)}
    for part in parts:
        expected = [f"t{number}" for number, title in enumerate(TITLES) if part in title]
        spellings = [f"title contains {quoted(part, quote)}" for quote in "'\""]
        for where in [{"title": {"contains": part}}, json.dumps({"title": {"contains": part}}), *spellings]:
            assert titles.select(where).ids.tolist() == expected, where


@pytest.mark.parametrize("quote", ["'", '"'])
def test_quotes_mark_off_a_value(titles, quote):
    for number, title in enumerate(TITLES):
        assert titles.select(f"title = {quoted(title, quote)}").ids.tolist() == [f"t{number}"]
        assert titles.count(f"title in {quoted(title, quote)} , absent") == 1
    assert titles.count("title in " + ",".join(quoted(title, quote) for title in TITLES)) == len(TITLES)
    assert titles.count("title=x and y=1") == titles.count("title=a, b") == titles.count("title in it's") == 1


@pytest.mark.parametrize("where", ["town contains  Ayr", "town contains Ayr "])
def test_bare_spaces_around_a_text_are_refused(houses, where):
    with pytest.raises(SimsearchError, match="in quotes"):
        houses.count(where)


@pytest.mark.parametrize(
    "where",
    [
        "town=",
        "town!=",
        'town=""',
        "rooms=",
        "town in Ayr,",
        "town not in ",
        {"town": ""},
        ["rooms>1", "town contains "],
        {"rooms": 1, "town": {"contains": None}},
    ],
)
def test_a_removal_by_an_empty_value_is_refused(houses, where):
    houses.add({"town": None, "rooms": 9})
    with pytest.raises(SimsearchError, match="empty value"):
        houses.remove(where=where)
    assert houses.remove(where='{"town": null}') == 1


def test_a_code_does_not_find_the_number_that_it_looks_like(houses):
    with pytest.raises(SimsearchError, match="write 3"):
        houses.remove(where="rooms=003")
    assert houses.count("rooms=007") == 0


@pytest.mark.parametrize(
    "where",
    [
        "town!=Ayr,Bath",
        "town!=ayr",
        "town!=Ayr and rooms>3",
        "town not in Ayr,Bath and rooms>3",
        ["rooms>1", "town not in x"],
    ],
)
def test_a_removal_whose_exception_spares_nothing_is_refused(houses, where):
    with pytest.raises(SimsearchError, match="Nothing was removed"):
        houses.remove(where=where)
    assert houses.remove(where="town!=Ayr") == len(houses) == 4
