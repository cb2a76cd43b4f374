"""Shaped hits, against a plain re-computation from every item's score."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from fastapi.testclient import TestClient
from scipy.stats import rankdata

from simsearch import Collection, SimsearchError, create_app
from simsearch.search import pipeline
from simsearch.search.shaping import POOL

AXES = ["x", "y", "z"]


def make_rows(count, rng, start=0):
    return [
        {
            "id": f"n{start + number}",
            **dict(zip(AXES, rng.normal(size=3).tolist(), strict=True)),
            "brand": None if rng.random() < 0.02 else f"b{int(rng.random() ** 6 * 12)}",
            "size": int(rng.integers(40)),
            "year": None if rng.random() < 0.1 else int(rng.integers(1990, 2020)),
            "tags": rng.choice(list("abcdefghijklmnop"), 2, replace=False).tolist(),
        }
        for number in range(count)
    ]


@pytest.fixture(scope="module")
def shop():
    """(a collection with shards, a tail and removed rows; its rows)."""
    rng = np.random.default_rng(0)
    rows = make_rows(600, rng)
    options = {"learner": "none", "similarity": "euclidean", "types": {"tags": "tokens", "brand": "category"}}
    items = Collection.build(rows, columns=AXES, shards=2, **options)
    later = make_rows(30, rng, 600)
    items.add(later)
    items.remove([row["id"] for row in rows[::20]])
    return items, [row for number, row in enumerate(rows) if number % 20] + later


def score(first, second):
    return -math.dist([first[axis] for axis in AXES], [second[axis] for axis in AXES])


def oracle(rows, scores, k, offset=0, min_score=None, boost=None, distinct=None, diverse=0):
    hits = sorted(zip(scores, rows, strict=True), key=lambda hit: -hit[0])
    hits = [hit for hit in hits if min_score is None or hit[0] >= min_score]
    if boost and hits:
        hits = boost_all(hits, boost)
    if distinct:
        hits = keep_distinct(hits, distinct)
    if diverse and hits:
        hits = diversify(hits, diverse, offset + k)
    return [row["id"] for _, row in hits[offset : offset + k]]


def boost_all(hits, boost):
    pool, rest = hits[:POOL], hits[POOL:]
    scores = np.array([value for value, _ in pool])
    lifted = scores.copy()
    for name, weight in boost.items():
        cells = np.array([row[name] for _, row in pool], float)
        ranks = (rankdata(cells, nan_policy="omit") - 0.5) / max(np.count_nonzero(~np.isnan(cells)), 1)
        lifted += weight * (np.ptp(scores) or 1) * np.nan_to_num(ranks, nan=weight < 0)
    drop = max(rest[0][0] - lifted.min(), 0) if rest else 0
    pool = sorted(zip(lifted, (row for _, row in pool), strict=True), key=lambda hit: -hit[0])
    return pool + [(value - drop, row) for value, row in rest]


def keep_distinct(hits, limits):
    kept = []
    used = Counter()
    for value, row in hits:
        cells = [(name, each) for name in limits for each in np.atleast_1d(row[name]) if each is not None]
        if all(used[cell] < limits[cell[0]] for cell in cells):
            used.update(cells)
            kept.append((value, row))
    return kept


def diversify(hits, weight, wanted):
    chosen, left = hits[:1], hits[1:POOL]
    while left and len(chosen) < wanted:
        merits = [(1 - weight) * value - weight * max(score(row, each) for _, each in chosen) for value, row in left]
        chosen.append(left.pop(int(np.argmax(merits))))
    return chosen + hits[POOL:]


def random_shaping(rng):
    options = {
        "offset": int(rng.choice([1, 7, 95])),
        "min_score": -2.0,
        "boost": {name: rng.normal() for name in rng.choice(["year", "size"], rng.integers(1, 3), replace=False)},
        "distinct": {name: int(rng.integers(1, 5)) for name in rng.choice(["brand", "size", "tags"], 2)},
        "diverse": rng.random(),
    }
    return {name: value for name, value in options.items() if rng.random() < 0.45}


@pytest.mark.parametrize("seed", range(40))
def test_shaping_agrees_with_brute_force(seed, shop):
    items, rows = shop
    rng = np.random.default_rng(seed)
    shaping = random_shaping(rng)
    k = int(rng.choice([1, 10, 25]))
    largest = rng.choice([2, 40])
    passing = [row for row in rows if row["size"] < largest]
    first, second = (rows[number] for number in rng.choice(len(rows), 2, replace=False))
    options = {"k": k, "where": {"size": {"<": largest}}, **shaping}

    def check(hits, scorers, left_out):
        for line, scorer, own in zip(hits.to_dicts(), scorers, left_out, strict=True):
            others = [row for row in passing if row not in own]
            assert [hit["id"] for hit in line["hits"]] == oracle(others, list(map(scorer, others)), k, **shaping)
            assert (np.diff([hit["score"] for hit in line["hits"]]) <= 0).all()

    scorers = [lambda row: score(first, row), lambda row: score(second, row)]
    check(items.search([first, second], **options), scorers, [[], []])
    check(items.similar_to([first["id"], second["id"]], **options), scorers, [[first], [second]])
    both = items.recommend([first["id"], second["id"]], exact=True, **options)
    check(both, [lambda row: (score(first, row) + score(second, row)) / 2], [[first, second]])


def test_pages_carry_on_from_each_other(shop):
    items, _ = shop
    shaping = {"boost": {"year": 0.5}, "distinct": {"size": 4}, "diverse": 0.3}
    pages = [items.similar_to("n1", 40, offset=offset, **shaping) for offset in (0, 40, 80)]
    assert np.hstack([page.ids for page in pages]).tolist() == items.similar_to("n1", 120, **shaping).ids.tolist()
    assert pages[1].rows()[0]["rank"] == 41
    assert items.similar_to("n1", offset=10**20).ids.shape == (1, 0)


def test_a_value_that_only_a_far_item_has_is_found_and_then_the_search_stops(monkeypatch):
    rows = [{"x": place, "kind": "rare" if place == 1500 else "common"} for place in range(8000)]
    items = Collection.build(rows, columns=["x"])
    depths = []
    search = pipeline.search_shard
    monkeypatch.setattr(pipeline, "search_shard", lambda *given: depths.append(given[-1].k) or search(*given))
    assert items.search({"x": 0}, distinct="kind").ids.tolist() == [["0", "1500"]]
    assert max(depths) < 8000


def test_a_plugin_chooses_the_hit_of_each_value(shop):
    @dataclass(frozen=True)
    class Smallest:
        depth = 30

        def rescore(self, query, items, scores):
            return [-1000.0 * item["size"] for item in items]

    items, rows = shop
    near = items.similar_to("n1", 30).fields[0]
    hits = items.similar_to("n1", 12, rerank=Smallest(), distinct="brand", where={"brand": {"!=": None}})
    assert len({row["brand"] for row in hits.fields[0]}) == len({row["brand"] for row in rows} - {None})
    assert hits.fields[0][0]["size"] <= min(row["size"] for row in near if row["brand"])
    assert (np.diff(hits.scores) <= 0).all()


def test_texts_and_passages_are_shaped():
    long = "\n\n".join(f"A wool scarf, number {number}. " + "It is warm and soft. " * 40 for number in range(8))
    texts = ["red wool scarf", "red wool scarf.", "Red wool scarf!", "wool hat", "oak table", long]
    items = Collection.build(
        [{"text": text, "made": f"202{day}-01-01"} for day, text in enumerate(texts)], columns=["text"]
    )
    assert set(items.search("red wool scarf", 3).ids[0]) == {"0", "1", "2"}
    assert len(set(items.search("wool scarf", 3, diverse=0.7).ids[0]) & {"0", "1", "2"}) == 1
    assert items.search("red wool scarf", 3, boost={"made": 0.2}).ids[0, 0] == "2"
    assert Counter(items.search("wool scarf", 20, passages=True).ids[0])["5"] > 2
    assert Counter(items.search("wool scarf", 20, passages=True, distinct={"id": 2}).ids[0])["5"] == 2
    whole = items.search("wool scarf", 8, passages=True)
    assert items.search("wool scarf", 3, passages=True, offset=5).passages[0] == whole.passages[0][5:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distinct": "brnad"}, "Did you mean 'brand'"),
        ({"distinct": {"brand": 0}}, "at least 1"),
        ({"boost": {"brand": 1}}, "not a column of numbers or dates"),
        ({"boost": {"year": math.nan}}, "a number as its weight"),
        ({"boost": "year"}, "a number as its weight"),
        ({"diverse": 1.5}, "from 0 to 1"),
        ({"offset": -1}, "at least 0"),
    ],
)
def test_mistakes_are_named(options, message, shop):
    with pytest.raises(SimsearchError, match=message):
        shop[0].similar_to("n1", **options)


def test_every_front_shapes_alike(shop, cli, tmp_path):
    items, _ = shop
    items.save(tmp_path / "shop")
    shaping = {"distinct": {"brand": 2, "size": 1}, "boost": {"year": -0.4}, "diverse": 0.2, "offset": 2}
    expected = items.similar_to("n1", **shaping).ids[0].tolist()
    flags = "--distinct brand=2 --distinct size --boost year=-0.4 --diverse 0.2 --offset 2 --json"
    [line] = cli("query", tmp_path / "shop", "--id", "n1", *flags.split()).lines
    assert [hit["id"] for hit in line["hits"]] == expected
    assert "as in year=0.2" in cli("query", tmp_path / "shop", "--id", "n1", "--boost", "year").err
    with TestClient(create_app(tmp_path / "shop")) as client:
        for path, body in (("/search", {"ids": ["n1"]}), ("/recommend", {"like": ["n1"]})):
            [line] = client.post(path, json=body | shaping).json()["results"]
            assert [hit["id"] for hit in line["hits"]] == expected
            assert "the limit is 1,000" in client.post(path, json=body | {"offset": 995}).json()["message"]
        assert client.post("/recommend", json={"like": ["n1"] * 51, "k": 1000}).status_code == 413
