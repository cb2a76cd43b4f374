"""A reply names the model that answered, and holds its own request's warnings and no other's."""

import asyncio

import httpx
import pytest
from fastapi.testclient import TestClient

from simsearch import Collection, create_app
from simsearch.errors import warn

ROW = {"a": 0.5, "b": 0.1, "c": 0, "d": 1}
WHERE = {"kind": "x"}


@pytest.mark.parametrize(
    ("path", "verb", "body"),
    [
        ("/search", "search", {"queries": [ROW]}),
        ("/search", "search", {"queries": [ROW] * 20}),
        ("/classify", "classify", {"ids": ["n/1"]}),
        ("/recommend", "recommend", {"like": ["n/1"]}),
        ("/audit", "audit", {}),
        ("/select", "select", {}),
        ("/count", "count", {}),
    ],
)
def test_a_request_gets_its_warning_once_and_every_time(items, monkeypatch, path, verb, body):
    def warning(*given, **options):
        if WHERE in (*given, *options.values()):
            warn("Only x")
            warn("Only x")
        return getattr(Collection, verb)(items, *given, **options)

    monkeypatch.setattr(items, verb, warning)
    client = TestClient(create_app(items))
    for _ in range(2):
        assert client.post(path, json=body | {"where": WHERE}).json()["warnings"] == ["Only x"]
    assert not client.post(path, json=body).json().get("warnings")


def test_requests_that_share_a_search_do_not_share_warnings(items):
    bodies = [{"queries": [query]} for query in (ROW, dict.fromkeys(ROW), ROW)]

    async def ask():
        transport = httpx.ASGITransport(create_app(items))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            together = await asyncio.gather(*(client.post("/search", json=body) for body in bodies))
            return [reply.json() for reply in together], [(await client.post("/search", json=b)).json() for b in bodies]

    together, alone = asyncio.run(ask())
    assert [len(reply["warnings"]) for reply in together] == [0, 1, 0]
    assert together == alone


def test_a_warning_about_the_collections_files_goes_to_the_log(items, monkeypatch, caplog):
    select = items.select
    monkeypatch.setattr(
        items, "select", lambda *given, sort: warn(f"{items.path}/parts/a is damaged") or select(*given)
    )
    assert TestClient(create_app(items)).post("/select").json()["warnings"] == []
    assert "parts/a is damaged" in caplog.text


def test_the_model_is_the_one_that_answered_even_as_it_is_switched(rows, monkeypatch):
    items = Collection.build(rows, label="kind", learner="mahalanobis")
    items.remove(where={"a": {">": 0}})
    items.retrain(force=True)
    search, switches = items.search, [items.rollback]

    def switch_and_search(*given, **options):
        while switches:
            switches.pop()()
        return search(*given, **options)

    monkeypatch.setattr(items, "search", switch_and_search)
    reply = TestClient(create_app(items)).post("/search", json={"queries": [ROW]}).json()
    assert (reply["model"], reply["results"]) == (1, search([ROW]).to_dicts())
