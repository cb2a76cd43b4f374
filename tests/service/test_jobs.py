"""Each job's routes answer as the collection does."""

import pytest
from fastapi.testclient import TestClient

from simsearch import Collection, create_app

ROW = {"a": 0.5, "b": 0.1, "c": 0, "d": 1}
WHERE = {"$or": [{"kind": "x"}, {"a": {"<": 0}}]}


@pytest.fixture
def client(items):
    return TestClient(create_app(items, writable=True))


def results(client, path, **body):
    reply = client.post(path, json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()["results"]


def test_reads_give_the_lines_of_their_methods(client, items, rows):
    least = float(items.search([ROW]).scores[0, 3])
    assert len(results(client, "/search", queries=[ROW], min_score=least)[0]["hits"]) == 4
    recommended = items.recommend(["n/1"], ["n/2"], k=3).to_dicts()
    assert results(client, "/recommend", like=["n/1"], unlike=["n/2"], k=3) == recommended
    voted = items.classify([ROW], where=WHERE).to_dicts()
    assert results(client, "/classify", queries=[ROW], where=WHERE) == voted
    assert results(client, "/audit", n=3) == items.audit(3).to_dicts()

    passing = [row["id"] for row in rows if row["kind"] == "x" or row["a"] < 0]
    assert [item["id"] for item in results(client, "/select", where=WHERE, limit=5, offset=2)] == passing[2:7]
    assert client.post("/count", json={"where": WHERE}).json() == {"count": len(passing)}


def test_a_quantity_is_predicted(rows):
    items = Collection.build(rows, label="a", task="regress", columns=["b", "c"], learner="none")
    assert results(TestClient(create_app(items)), "/predict", queries=[ROW]) == items.predict([ROW]).to_dicts()


def test_matching_respects_what_was_judged():
    names = [f"{first} {last}" for first in ("Ada", "Boris", "Chen", "Dara") for last in ("Okafor", "Lind", "Quispe")]
    items = Collection.build([*names, "Ada Okafor."])
    client = TestClient(create_app(items, writable=True))
    assert [line["id"] for line in results(client, "/dedupe", singles=False)] == ["0", "12"]
    assert [line["id"] for line in results(client, "/match", queries=["dara lind", "Zoë Xu"])] == ["10", None]
    assert results(client, "/suggest", n=2) == items.suggest(2).to_dicts()

    pair = {"id_a": "0", "id_b": "12"}
    client.post("/feedback", json={"pairs": [pair | {"label": -1}]})
    assert results(client, "/judgements", id="12") == [pair | {"label": -1}]
    assert not results(client, "/compare", pairs=[pair])[0]["similar"]
    assert client.post("/withdraw", json={"pairs": [pair]}).json() == {"pairs": 1}
    assert results(client, "/compare", pairs=[pair])[0]["similar"]


def test_update_and_removal_by_filter(client, items, rows):
    reply = client.patch("/items", json={"items": [{"id": "n/4", "note": "02134"}]})
    assert reply.json() == {"updated": 1, "items": 120}
    assert items.get("n/4") == [rows[4] | {"note": "02134"}]
    assert client.post("/remove", json={}).status_code == 400
    assert client.post("/remove", json={"where": {"note": "02134"}}).json() == {"removed": 1, "items": 119}
    read_only = TestClient(create_app(items))
    assert read_only.post("/remove", json={"ids": ["n/1"]}).status_code == 403
    assert read_only.patch("/items", json={"items": []}).status_code == 403


def test_erasing_leaves_no_trace_in_any_file(client, items):
    def traces():
        return [file for file in items.path.rglob("*") if file.is_file() and b"quintessa" in file.read_bytes()]

    client.put("/items", json={"items": [ROW | {"id": "gone", "note": "quintessa"}]})
    assert traces()
    assert client.post("/remove", json={"ids": ["gone"], "erase": True}).json() == {"removed": 1, "items": 120}
    assert not traces()


def test_a_reply_past_the_limit_is_refused():
    items = Collection.build([{"x": number, "body": "long " * 400} for number in range(20)], columns=["x"])
    client = TestClient(create_app(items, max_reply=30_000))
    for path, body in [("/search", {"queries": [[1]] * 3}), ("/select", {})]:
        reply = client.post(path, json=body)
        assert (reply.status_code, "30,000 bytes" in reply.json()["message"]) == (413, True)
    assert len(results(client, "/search", queries=[[1]] * 3, fields=False)) == 3


def test_a_decision_is_refused_unless_it_replaces_what_its_sender_saw(client, items, rows):
    def status(path, **body):
        return client.post(path, json=body).status_code

    for side, more in [({"id_a": "n/1"}, {}), ({}, {"query": ROW})]:
        pair = side | {"id_b": "n/2"}
        assert [status("/feedback", pairs=[pair], was=[0], **more) for _ in range(2)] == [200, 409]
        assert [status("/withdraw", pairs=[pair], was=[was], **more) for was in (-1, 1, 1)] == [409, 200, 409]
    was = [[rows[1]["kind"], False]]
    assert [status("/confirm", ids=["n/1"], labels=["new"], was=was) for _ in range(2)] == [200, 409]
    assert results(client, "/confirmed", fields=False) == [{"id": "n/1", "label": "new"}]


def test_the_clusters_download_as_the_shell_prints_them(tmp_path, cli):
    names = [f"{first} {last}" for first in ("Ada", "=Boris", "Chen", "Zoë") for last in ("Okafor", "Lind", "Quispe")]
    items = Collection.build([*names, "Ada Okafor."], path=tmp_path / "items")
    client = TestClient(create_app(items))
    for options in ([], ["--merged"]):
        printed = cli("dedupe", items.path, "--csv", *options).out
        assert client.post("/dedupe.csv", json={"merged": bool(options)}).content.decode("utf-8-sig") == printed
    items.feedback([("0", "12", False)])
    assert results(client, "/dedupe", singles=False) == []
