"""`select`, `count` and the filters beyond one comparison, against plain Python."""

import datetime as dt
import json
import operator
import pickle
import random

import pytest

from simsearch import Collection, SimsearchError

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TITLES = ["Refund please", "no REFUNDS", "late, again", None]
TEAMS = ["a", "b", "c, d", None]
DAYS = ["2024-01-04", "2024-01-05", "2024-01-06"]


def random_row(rng, number):
    moment = f"{rng.choice(DAYS)}T{rng.choice(['00:00:00', '12:30:00', '23:59:59.999'])}"
    return {
        "id": f"r{number}",
        "x": number,
        "team": rng.choice(TEAMS),
        "title": rng.choice(TITLES),
        "price": rng.choice([5, 19.9, 20, None]),
        "made": rng.choice([moment, moment, None]),
        "tags": rng.sample(["new", "newer", "old"], rng.randint(0, 2)),
        "kind": rng.choice(["p", "q"]),
    }


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A collection with a shard, later rows and removals, and its rows in order."""
    rng = random.Random(0)
    rows = [random_row(rng, number) for number in range(150)]
    path = tmp_path_factory.mktemp("select") / "items"
    items = Collection.build(rows[:120], label="kind", columns=["x"], learner="none", path=path)
    items.add(rows[120:])
    gone = rng.sample(rows, 12)
    items.remove([row["id"] for row in gone])
    return items, [row for row in rows if row not in gone]


def random_filter(rng, depth=0):
    """A filter, and a function that says whether a row passes it."""
    if depth < 3 and rng.random() < 0.45:
        key, combine = rng.choice([("$or", any), ("$and", all)])
        parts = [random_filter(rng, depth + 1) for _ in range(rng.randint(0, 3))]
        return {key: [where for where, _ in parts]}, lambda row: combine(test(row) for _, test in parts)
    teams = rng.sample(TEAMS, rng.randint(0, 3))
    sign = rng.choice(list(ORDERS))
    day = rng.choice(DAYS)
    midnight = dt.datetime.fromisoformat(day)
    return rng.choice(
        [
            ({"team": teams}, lambda row: row["team"] in teams),
            ({"team": {"not in": teams}}, lambda row: row["team"] not in teams),
            ({"price": {sign: 19.9}}, lambda row: row["price"] is not None and ORDERS[sign](row["price"], 19.9)),
            ({"title": {"contains": "refund"}}, lambda row: "refund" in (row["title"] or "").lower()),
            ({"tags": {"contains": "new"}}, lambda row: "new" in row["tags"]),
            ({"id": {"contains": "r1"}}, lambda row: "r1" in row["id"]),
            ({"made": {"on": day}}, lambda row: (row["made"] or "").startswith(day)),
            ({"made": {"through": day}}, lambda row: (row["made"] or "9")[:10] <= day),
            ({"made": day}, lambda row: bool(row["made"]) and dt.datetime.fromisoformat(row["made"]) == midnight),
            ({"id": ["r140", "r3", "r3", "r77", "none"]}, lambda row: row["id"] in ("r140", "r3", "r77")),
            ({"kind": "p"}, lambda row: row["kind"] == "p"),
        ]
    )


def test_random_filters_and_pages(stored):
    items, rows = stored
    rng = random.Random(1)
    for _ in range(250):
        where, passes = random_filter(rng)
        expected = [row["id"] for row in rows if passes(row)]
        offset = rng.randint(0, len(expected) + 1)
        page = items.select(json.dumps(where), 25, offset)
        assert page.ids.tolist() == expected[offset : offset + 25], where
        assert items.count(where) == page.total == len(expected)


def test_a_page_holds_the_stored_rows(stored):
    items, rows = stored
    assert items.select().fields == rows
    for offset in (0, 105, 130, 500):
        assert items.select(limit=10, offset=offset).fields == rows[offset : offset + 10]
    page = pickle.loads(pickle.dumps(items.select(limit=1)))
    assert list(page) == [{"id": rows[0]["id"], "label": rows[0]["kind"], "fields": rows[0]}]
    assert items.select(limit=0).to_dicts() == []
    with pytest.raises(SimsearchError, match="offset must be"):
        items.select(offset=-1)


def test_in(stored):
    items, rows = stored
    ids = {row["id"] for row in rows}
    assert all((f"r{number}" in items) == (f"r{number}" in ids) for number in range(151))
    assert not any(id in items for id in (None, [], ["r1"], "r1\0", "r" * 10_000))


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("team in a,b", {"team": ["a", "b"]}),
        ('Team not in a, "c, d"', {"team": {"!=": ["a", "c, d"]}}),
        ("team in ['a', 'c, d']", {"team": ["a", "c, d"]}),
        ("team=c, d", {"team": "c, d"}),
        ("price in 5,20", {"price": [5, 20]}),
        ("title contains late, again", {"title": "late, again"}),
        ("made on 5 Jan 2024", {"made": {">=": "2024-01-05", "<": "2024-01-06"}}),
    ],
)
def test_the_shell_spells_them_too(stored, cli, recwarn, text, where):
    items, _ = stored
    lines = cli("select", items.path, "--where", text, "--json").lines
    assert lines == items.select(where).to_dicts() != []
    assert items.count(text) == len(lines)
    assert not recwarn.list


def test_the_command(stored, cli):
    items, rows = stored
    assert cli("select", items.path, "--count", "--json").lines == [{"count": len(rows)}]
    assert cli("select", items.path, "--limit", "2").out.endswith(f"2 of {len(rows)} items.\n")
    assert cli("select", items.path, "--limit", "1", "--csv").out.startswith("id,x,team,")


def test_a_comma_is_no_list_and_a_hint_says_so(stored):
    items, rows = stored
    with pytest.raises(SimsearchError, match="where='team not in a,b'"):
        items.count("team!=a,b")
    assert items.count('team!="a,b"') == items.count("team!=Smith, Jo") == len(rows)
    with pytest.raises(SimsearchError, match="where='price in 5,20,7'"):
        items.count("price=5,20,7")


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("teem in a", "Did you mean 'team'"),
        ('team in "a', "not a list of values"),
        ("{team: a}", "not valid JSON"),
        ('{"team": "a", "team": "b"}', "key is repeated"),
        ({"$or": {"team": "a"}}, "takes a list"),
        ({"price": {"contains": "1"}}, "'price' is read as number"),
        ({"price": {"on": 5}}, "compares a date"),
        ({"team": {"<": 5}}, "'team' is read as category"),
        ({"kind": {"<": 5}}, "is not a number"),
        ({"$or": [{"team": "a"}] * 5000}, "at most 1,000 conditions"),
        ('{"$or": [' * 40 + "]}" * 40, "nested 16 deep"),
    ],
    ids=range(11),
)
def test_a_bad_filter_is_named(stored, where, message):
    with pytest.raises(SimsearchError, match=message):
        stored[0].count(where)


@pytest.mark.parametrize("hours", [9, -8, 5.5, 0])
def test_a_day_with_an_offset_is_that_day_in_its_zone(hours):
    zone = dt.timezone(dt.timedelta(hours=hours))
    moments = [dt.datetime(2024, 1, 4, tzinfo=dt.UTC) + dt.timedelta(hours=step) for step in range(72)]
    items = Collection.build([{"made": moment} for moment in moments])
    days = [moment.astimezone(zone).day for moment in moments]
    for hour in (0, 23):
        asked = dt.datetime(2024, 1, 5, hour, tzinfo=zone)
        assert items.select({"made": {"on": asked}}).ids.tolist() == [str(n) for n, day in enumerate(days) if day == 5]
        assert items.count(f"made through {asked.isoformat('T', 'minutes')}") == sum(day <= 5 for day in days)


def test_a_long_list_of_values_is_one_condition(stored):
    items, rows = stored
    assert items.count({"id": [f"r{number}" for number in range(20_000)] + ["x" * 1_000_000]}) == len(rows)
    assert items.count({"x": list(range(20_000))}) == len(rows)


def test_only_live_labels_have_to_be_numbers():
    items = Collection.build([[0], [1], [2]], label=["1", "2", "1"], learner="none")
    added = items.add([[0]], label=["oops"])
    with pytest.raises(SimsearchError, match="'oops' is not a number"):
        items.count("label<2")
    items.remove(added)
    assert items.count("label<2") == 2


def test_numbers_and_dates_among_words_are_compared_by_size():
    cells = ["007", "12", "2024-01-05", "soon"]
    items = Collection.build([{"x": 1, "v": cell} for cell in cells], types={"v": "category"})
    assert [items.select(where).ids.tolist() for where in ("v<10", "v on 2024-01-05")] == [["0"], ["2"]]
