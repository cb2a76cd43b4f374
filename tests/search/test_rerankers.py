"""A plugin's re-ranker, against sorting the plain hits by hand."""

from dataclasses import dataclass

import numpy as np
import pytest
from fastapi.testclient import TestClient

import simsearch
from simsearch import Collection, SimsearchError, SimsearchWarning


@dataclass(frozen=True)
class Cheapest:
    """The cheapest of the near items first."""

    depth: int = 8

    def rescore(self, query, items, scores):
        return [-item["price"] for item in items]


@dataclass(frozen=True)
class Calling:
    rescore: object


@pytest.fixture(scope="module")
def items():
    rng = np.random.default_rng(0)
    prices = rng.permutation(40).tolist()
    rows = [{"x": x, "y": y, "price": price} for (x, y), price in zip(rng.random((40, 2)), prices, strict=True)]
    return Collection.build(rows, columns=["x", "y"], shards=2)


def by_price(hits, k):
    lines = hits.to_dicts()
    return [[hit["id"] for hit in sorted(line["hits"], key=lambda hit: hit["fields"]["price"])][:k] for line in lines]


@pytest.mark.parametrize("where", [None, {"price": {"<": 3}}, {"price": {"<": 0}}])
@pytest.mark.parametrize("k", [3, 12])
def test_the_best_candidates_are_sorted_by_the_new_scores(items, k, where):
    cheap = items.select({"price": 0}).ids[0]
    questions = [
        (items.search, [{"x": 0.2, "y": 0.9}, {"x": 0.7}]),
        (items.similar_to, ["5", cheap]),
        (items.recommend, ["1", "2"]),
    ]
    for ask, asked in questions:
        hits = ask(asked, k=k, where=where, rerank=Cheapest())
        assert [own.tolist() for own in hits.ids] == by_price(ask(asked, k=max(k, 8), where=where), k)
        for line in hits.to_dicts():
            assert [hit["score"] for hit in line["hits"]] == [-hit["fields"]["price"] for hit in line["hits"]]


def test_it_is_given_the_query_the_rows_and_their_scores_and_ties_keep_their_order(items):
    calls = []

    def rescore(query, rows, scores):
        calls.append((query, rows, scores.tolist()))
        return [0] * len(rows)

    plain = items.search({"x": 0.5, "y": 0.25}, 100)
    with pytest.warns(SimsearchWarning, match="only empty cells"):
        hits = items.search([{"x": 0.5, "y": 0.25}, {"x": None}], 4, rerank=Calling(rescore))
    assert [own.tolist() for own in hits.ids] == [plain.ids[0, :4].tolist(), []]
    [(query, rows, scores)] = calls
    assert (query["x"], query["y"], rows) == (0.5, 0.25, plain.fields[0])
    assert scores == pytest.approx(plain.scores[0].tolist(), abs=1e-5)


def test_the_least_score_applies_to_the_new_scores(items):
    assert items.search({"x": 0.5, "y": 0.5}, rerank=Cheapest(40), min_score=-2).scores.tolist() == [[0, -1, -2]]


@pytest.mark.parametrize(
    ("rerank", "message"),
    [
        (Calling(lambda query, rows, scores: scores[1:]), r"shape \(39,\) for 40 items"),
        (Calling(lambda query, rows, scores: [None] * len(rows)), "None, NaN or infinity"),
        (Calling(lambda query, rows, scores: rows), "other than a list of numbers"),
        (Cheapest(0), "has the depth 0"),
        (Cheapest, "an instance"),
        ("chepest", "chepest"),
    ],
)
def test_a_mistake_is_named(items, rerank, message):
    with pytest.raises(SimsearchError, match=message):
        items.search({"x": 0.5, "y": 0.5}, rerank=rerank)


def test_a_server_takes_a_registered_name(items, plug_in):
    plug_in("reranker", "cheapest", Cheapest)
    with TestClient(simsearch.create_app(items)) as client:
        reply = client.post("/search", json={"ids": ["5"], "k": 3, "rerank": "cheapest"}).json()
    assert [hit["id"] for hit in reply["results"][0]["hits"]] == by_price(items.similar_to("5", 8), 3)[0]
