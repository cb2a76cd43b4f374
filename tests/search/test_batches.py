"""A query has the same hits alone and among others."""

import numpy as np
import pytest

from simsearch import Collection
from simsearch.collection.serving import read_together

WORDS = ["red", "wool", "scarf", "oak", "table", "blue", "kettle", "lamp"]


def shop(count, rng):
    def row(number):
        title = " ".join(rng.choice(WORDS, 3)) + f" no{number}"
        return {"id": f"i{number}", "title": title, "x": rng.normal(), "y": rng.normal(), "team": f"t{number % 20}"}

    return [row(number) for number in range(count)]


def assert_alike(together, alone):
    for ours, [theirs] in zip(together.to_dicts(), (hits.to_dicts() for hits in alone), strict=True):
        assert [hit["id"] for hit in ours["hits"]] == [hit["id"] for hit in theirs["hits"]]
        assert [hit["score"] for hit in ours["hits"]] == pytest.approx([h["score"] for h in theirs["hits"]], abs=1e-4)


@pytest.mark.filterwarnings("ignore::simsearch.SimsearchWarning")
@pytest.mark.parametrize("shards", [None, 3])
@pytest.mark.parametrize("columns", [["x", "y"], ["title"], ["title", "x", "y"]])
def test_a_batch_is_its_queries(columns, shards):
    rng = np.random.default_rng(0)
    rows = shop(80, rng)
    items = Collection.build(rows[:70], columns=columns, shards=shards)
    items.add(rows[70:])
    items.remove("i20")
    ids = ["i0", "i5", "i40", "i75"]
    queries = [{name: row[name] for name in columns if rng.random() < 0.6} for row in shop(12, rng)]
    queries = list(filter(None, queries))
    for where in (None, {"team": "t0"}, {"id": "i0"}, {"team": "none"}):
        for options in ({"k": 2}, {"k": 3}, {"k": 100}, {"min_score": -1.0}):
            options["where"] = where
            assert_alike(items.similar_to(ids, **options), [items.similar_to([id], **options) for id in ids])
            alone = [items.search([query], **options) for query in queries]
            assert_alike(items.search(queries, **options), alone)
            shared = read_together(items, [[query] for query in queries], partial=True)[0]
            assert_alike(items.search(shared, **options), alone)


def test_an_item_that_passes_a_narrow_filter_has_one_hit_fewer():
    items = Collection.build([{"x": x, "team": "ab"[x > 1]} for x in range(6)], columns=["x"])
    hits = items.similar_to(["5", "0"], where={"team": "a"})
    assert [own.tolist() for own in hits.ids] == [["1", "0"], ["1"]]
