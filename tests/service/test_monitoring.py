import logging

import numpy as np
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from simsearch import Collection, create_app

ROW = {"a": 0.5, "b": 0.1, "c": 0, "d": 1}
TOKEN = {"authorization": "Bearer hush-token"}


@pytest.fixture
def client(items, caplog):
    caplog.set_level(logging.DEBUG, "simsearch")
    return TestClient(create_app(items, writable=True, token="hush-token"), headers=TOKEN)


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def logged(caplog, name):
    return [record.fields for record in caplog.records if record.name == f"simsearch.{name}"]


def test_each_request_and_each_write_has_a_line(client, caplog):
    client.delete("/items/n/1")
    client.post("/remove", json={"ids": ["n/2"]}, headers={"authorization": "Bearer wrong"})
    client.post("/search", json={})
    client.put("/items", json={"items": [ROW], "ids": ["two\nlines"]})
    requests = [(line["method"], line["route"], line["status"], line["model"]) for line in logged(caplog, "access")]
    assert requests == [
        ("DELETE", "/items/{id}", 200, 1),
        ("POST", "/remove", 401, None),
        ("POST", "/search", 400, None),
        ("PUT", "/items", 200, 1),
    ]
    assert [(line["ids"], line["items"]) for line in logged(caplog, "writes")] == [
        (["n/1"], 119),
        (["two\nlines"], 120),
    ]
    assert not any("\n" in message for message in caplog.messages)


def test_no_text_of_a_callers_reaches_the_log_or_the_metrics(client, items, caplog, monkeypatch):
    client.put("/items", json={"items": [ROW | {"note": "hush"}], "ids": ["to erase"]})
    caplog.clear()
    client.post("/search", json={"queries": [{"a": "hush"}]})
    client.post("/search?q=hush", json={"queries": [ROW], "where": {"note": "hush"}})
    client.post("/feedback", json={"query": ROW | {"id": "hush"}, "pairs": [{"id_b": "n/1"}]})
    client.post("/remove", json={"ids": ["to erase"], "erase": True})
    client.get("/hush")
    client.get("/items/hush")
    client.request("HUSH", "/search")
    monkeypatch.setattr(items, "search", lambda queries, **_: {}[queries[0]])
    assert client.post("/search", json={"queries": ["hush"]}).status_code == 500
    ours = "".join(f"{vars(record)}" for record in caplog.records if record.name.startswith("simsearch"))
    assert "KeyError" in ours
    for text in (ours, client.get("/metrics").text):
        assert "hush" not in text.lower()
        assert "to erase" not in text


def test_metrics_count_requests_by_route_and_follow_the_collection(client, items):
    for body in ({"queries": [ROW]}, {"queries": [ROW]}, {}):
        client.post("/search", json=body)
    assert client.get("/metrics", headers={"authorization": ""}).status_code == 401
    items.remove("n/0")
    items.retrain(force=True)
    found = samples(client)
    assert all(name.startswith("simsearch_") for name, *_ in found)
    assert found["simsearch_requests_total", "/search", "200", "POST"] == 2
    assert found["simsearch_request_seconds_count", "/search"] == 3
    assert found["simsearch_errors_total", "/search", "400"] == found["simsearch_errors_total", "/metrics", "401"] == 1
    assert (found["simsearch_items",], found["simsearch_model",], found["simsearch_readable",]) == (119, 2, 1)
    assert client.post("/count").headers["simsearch-model"] == "2"

    items.path.rename(items.path.with_name("gone"))
    assert samples(client)["simsearch_readable",] == 0


def test_drift_shows_in_the_confidence_and_the_unfamiliar_share():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2500)
    rows = rng.normal(size=(2500, 3)) + 4 * labels[:, None]
    items = Collection.build(rows[:2000], label=labels[:2000], learner="none")
    client = TestClient(create_app(items))
    client.post("/classify", json={"queries": rows[2000:].tolist()})
    before = samples(client)
    assert before["simsearch_confidence_sum",] == pytest.approx(items.classify(rows[2000:]).confidence.sum())
    assert before["simsearch_unfamiliar_share",] < 0.04

    client.post("/classify", json={"queries": (rows[2000:] + np.array([0, 30, -30])).tolist()})
    after = samples(client)
    assert after["simsearch_queries_total",] == 1000
    assert after["simsearch_unfamiliar_queries_total",] == before["simsearch_unfamiliar_queries_total",] + 500
    assert after["simsearch_unfamiliar_share",] == after["simsearch_unfamiliar_queries_total",] / 1000
    assert after["simsearch_confidence_bucket", "0.6"] >= 500
