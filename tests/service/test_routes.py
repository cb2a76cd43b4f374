import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import numpy as np
import pytest
from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient
from scipy.spatial.distance import cdist

from simsearch import Collection, create_app
from simsearch.errors import StorageError
from simsearch.service.bodies import Limits
from simsearch.tables import Schema

ROW = {"a": 0.5, "b": 0.1, "c": 0, "d": 1}


@pytest.fixture
def client(items):
    with TestClient(create_app(items.path, writable=True)) as client:
        yield client


def hit_ids(reply):
    assert reply.status_code == 200, reply.text
    return [[hit["id"] for hit in line["hits"]] for line in reply.json()["results"]]


@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_search_finds_what_brute_force_does(client, rows, count):
    values, queries = (
        np.array([[row[name] for name in "abcd"] for row in rows]),
        np.random.default_rng(1).normal(size=(count, 4)),
    )
    nearest = np.argsort(cdist(queries, values, "seuclidean", V=values.var(axis=0)))[:, :3]
    reply = client.post("/search", json={"queries": queries.tolist(), "k": 3})
    assert hit_ids(reply) == [[f"n/{row}" for row in found] for found in nearest]


def test_replies_are_the_lines_of_the_command_line(client, items, cli):
    asked = {"ids": ["n/3"], "k": 4, "where": {"kind": "y"}, "explain": True}
    printed = cli("query", items.path, "--id", "n/3", "-k", 4, "--where", "kind=y", "--explain", "--json").lines
    assert client.post("/search", json=asked).json() == {"results": printed, "model": 1, "warnings": []}
    far = {"queries": [ROW, dict.fromkeys("abcd", 90)], "abstain": 0.05}
    answers = client.post("/classify", json=far).json()["results"]
    assert answers == items.classify(far["queries"], abstain=0.05).to_dicts()
    assert [answer["label"] is None for answer in answers] == [False, True]
    bare = client.post("/search", json={"queries": [ROW], "fields": False}).json()
    assert set(bare["results"][0]["hits"][0]) == {"id", "score", "label"}


def test_requests_that_arrive_together_share_a_search_and_get_their_own_answers(items, monkeypatch):
    app, calls, search = create_app(items), [], items.search
    monkeypatch.setattr(items, "search", lambda queries, *a, **o: calls.append(queries) or search(queries, *a, **o))
    good = [{"queries": [ROW | {"a": a}] * (1 + a % 2), "k": 2 + a % 3} for a in range(-6, 6)]

    async def ask(bodies):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
            return await asyncio.gather(*(client.post("/search", json=body) for body in bodies))

    expected = [search(body["queries"], body["k"]).ids.tolist() for body in good]
    assert list(map(hit_ids, asyncio.run(ask(good)))) == expected
    assert len(calls) == 3  # one for each k
    lacking, *others = asyncio.run(ask([{"queries": [{"a": 1, "b": 1, "c": 1, "d": "wide"}], "k": 2}, *good]))
    assert (lacking.status_code, "'d'" in lacking.json()["message"]) == (400, True)
    assert list(map(hit_ids, others)) == expected


def test_any_id_can_be_put_read_and_deleted(items, serving):
    address = serving(create_app(items, writable=True))  # TestClient would decode a path twice
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        for id in ["a/b/", "/é ?#%2F", "../x", "n/1\n"]:
            put_read_and_delete(client, id)


def put_read_and_delete(client, id):
    path = "/items/" + quote(id, safe="")
    put = client.put("/items", json={"items": [ROW], "ids": [id], "labels": ["x"]})
    assert put.json() == {"added": 1, "replaced": 0, "items": 121, "ids": [id]}
    assert client.get(path).json()["fields"] == {"id": id, **ROW, "kind": "x"}
    assert hit_ids(client.post("/search", json={"queries": [ROW], "k": 1})) == [[id]]
    assert client.delete(path).json() == {"removed": 1, "items": 120}
    assert client.delete(path).status_code == client.get(path).status_code == 404


@pytest.mark.parametrize("query", [ROW, ROW | {"id": "mine"}, list(ROW.values())])
def test_feedback_keeps_an_inline_query(client, items, query):
    pairs = [{"id_b": "n/1"}, {"id_b": "n/2", "label": -1}]
    assert client.post("/feedback", json={"query": query, "pairs": pairs}).json() == {"pairs": 2}
    [stored] = items._store.feedback()
    assert (stored.second.tolist(), stored.similar.tolist()) == (["n/1", "n/2"], [True, False])
    assert stored.queries.numbers[0].tolist() == pytest.approx(list(ROW.values()))


def test_a_querys_judgements_are_its_own_though_a_write_comes_meanwhile(client, items, monkeypatch):
    items.feedback([("n/1", "n/2", True)])
    client.post("/feedback", json={"query": ROW, "pairs": [{"id_b": "n/7"}]}).raise_for_status()
    read = items._store.feedback

    def read_and_withdraw():
        standing = read()
        monkeypatch.undo()
        items.withdraw([("n/1", "n/2")])
        return standing

    monkeypatch.setattr(items._store, "feedback", read_and_withdraw)
    assert [line["id_b"] for line in client.post("/judgements", json={"query": ROW}).json()["results"]] == ["n/7"]


def test_changes_by_another_handle_show_at_once(client, items, rows):
    items.add([ROW], ids=["new"])
    assert client.get("/health").json() == {"items": 121}
    Collection.build(rows[:50], label="kind", columns=["a"], learner="none", path=items.path, force=True)
    assert hit_ids(client.post("/search", json={"queries": [{"a": rows[7]["a"]}], "k": 1})) == [["n/7"]]
    assert client.get("/info").json()["weights"] == {"a": 1}


def test_a_sharded_collection_answers_like_a_whole_one(items, rows, tmp_path):
    Collection.build(rows, label="kind", learner="none", shards=3, path=tmp_path / "shards")
    reply = TestClient(create_app(tmp_path / "shards")).post("/search", json={"queries": [ROW]})
    assert hit_ids(reply) == items.search([ROW]).ids.tolist()


def test_an_emptied_collection_still_answers(client, items, rows):
    items.remove([row["id"] for row in rows])
    assert hit_ids(client.post("/search", json={"queries": [ROW]})) == [[]]
    assert client.get("/info").json()["examples"] == []


def test_no_request_fails_beside_writes_and_retrains(items, serving):
    address = serving(create_app(items.path, writable=True))
    question = {"queries": items.get("n/5"), "k": 1}

    def connect():
        """A client for each thread: a shared pool may take another thread's reply for a closed connection."""
        return httpx.Client(base_url=address, trust_env=False, timeout=60)

    def change():
        with connect() as client:
            for number in range(3):
                client.put("/items", json={"items": [ROW], "ids": [number]}).raise_for_status()
                assert client.post("/retrain", json={"force": True}).json()["switched"]
                client.post("/rollback", json={}).raise_for_status()

    def search(_):
        answers = []
        with connect() as client:
            while not answers or not changing.done():
                answers.append(hit_ids(client.post("/search", json=question)))
        return answers

    with ThreadPoolExecutor(5) as pool:
        changing = pool.submit(change)
        assert all(answer == [["n/5"]] for answers in pool.map(search, range(4)) for answer in answers)
        changing.result()
    assert len(items) == 123


def test_a_retrain_holds_up_nothing_but_another_retrain(items, monkeypatch):
    started, released, retrain = threading.Event(), threading.Event(), items.retrain
    monkeypatch.setattr(items, "retrain", lambda force: (started.set(), released.wait(60), retrain())[2])
    with TestClient(create_app(items, writable=True)) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/retrain", json={})
        started.wait(60)
        statuses = [
            client.post("/retrain", json={}).status_code,
            client.post("/search", json={"queries": [ROW]}).status_code,
            client.delete("/items/n/1").status_code,
        ]
        released.set()
        assert [*statuses, first.result().status_code] == [409, 200, 200, 200]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/search", "{", "Invalid JSON"),
        ("/search", "[" * 5000, "Invalid JSON"),
        ("/search", "[]", "object"),
        ("/search", "", "either queries or ids"),
        ("/search", '{"queries": ["\\ud800"]}', "Invalid JSON"),
        ("/search", '{"queries": [[1, 2, 3, 4]], "kk": 1}', "kk"),
        ("/search", '{"queries": [[1, 2, 3, 4]], "k": 0}', "k:"),
        ("/search", '{"queries": [[1, 2, 3, 4]], "k": true}', "k:"),
        ("/search", '{"queries": [1, 2, 3, 4]}', "Put a vector in a list"),
        ("/search", '{"queries": [[1, 2]]}', "2 numbers"),
        ("/search", '{"queries": [[1, 2, 3, 1e999]]}', "inf"),
        ("/search", '{"queries": [[1, 2, 3, 4]], "where": {"e": 1}}', "'e'"),
        ("/search", '{"ids": ["absent"]}', "absent"),
        ("/classify", '{"queries": [[1, 2, 3, 4]], "abstain": 1}', "abstain"),
        ("/feedback", '{"pairs": [{"id_a": "n/1", "id_b": "absent"}]}', "absent"),
        ("/feedback", '{"pairs": [{"id_a": "n/1", "id_b": "n/2", "lable": -1}]}', "Pair 0"),
        ("/rollback", "{}", "no previous model"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input_gets_a_message(client, path, body, words):
    reply = client.post(path, content=body, headers={"content-type": "application/json"})
    assert reply.status_code == 400
    assert words in reply.json()["message"]


def test_a_string_is_never_read_as_a_path(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("id_a,id_b,text\n0,1,hidden\n")
    items = Collection.build(["hidden", str(file)], learner="none")
    client = TestClient(create_app(items, writable=True))
    for method, path, key in [
        ("POST", "/search", "queries"),
        ("PUT", "/items", "items"),
        ("POST", "/feedback", "pairs"),
    ]:
        assert client.request(method, path, json={key: str(file)}).status_code == 400
    assert hit_ids(client.post("/search", json={"queries": [str(file)], "k": 1})) == [["1"]]
    client.post("/feedback", json={"query": str(file), "pairs": [{"id_b": 0}]})
    assert items._store.feedback()[0].queries.column("text").tolist() == [str(file)]


def test_the_servers_faults_name_no_path(items, monkeypatch, caplog):
    def fail(error):
        def search(*arguments, **options):
            raise error(f"{items.path} is full")

        monkeypatch.setattr(items, "search", search)
        return client.post("/search", json={"queries": [ROW]})

    client = TestClient(create_app(items), raise_server_exceptions=False)
    replies = [fail(StorageError), fail(OSError)]
    shutil.rmtree(items.path)
    replies.append(client.get("/health"))
    assert [reply.status_code for reply in replies] == [503, 500, 503]
    assert not any("/" in reply.json()["message"] for reply in replies)
    assert f"{items.path} is full" in caplog.text


def test_limits_are_stated_and_kept(items):
    limits = {
        "max_body": 500,
        "max_batch": 3,
        "max_k": 5,
        "max_hits": 12,
        "max_reply": 9000,
        "max_query": 30,
        "max_queue": 2,
    }
    client = TestClient(create_app(items, writable=True, **limits))
    assert client.get("/info").json()["limits"] == limits
    assert client.post("/search", json={"queries": [ROW] * 3, "k": 4}).status_code == 200
    for reply, status, limit in [
        (client.post("/search", json={"queries": [ROW] * 4, "k": 1}), 413, "is 3"),
        (client.put("/items", json={"items": [ROW] * 4}), 413, "is 3"),
        (client.post("/feedback", json={"query": ROW, "pairs": [{"id_b": "n/1"}] * 4}), 413, "is 3"),
        (client.post("/classify", json={"queries": [ROW], "k": 6}), 400, "is 5"),
        (client.post("/search", json={"queries": [ROW] * 3, "k": 5}), 413, "is 12"),
        (client.post("/search", json={"queries": [ROW] * 3, "k": 1, "offset": 4}), 413, "is 12"),
        (client.post("/search", json={"queries": [{"a": "1" * 20, "b": ["1" * 11]}], "k": 1}), 413, "31 characters"),
        (client.post("/match", json={"queries": ["x" * 31]}), 413, "31 characters"),
        (client.post("/feedback", json={"query": "x" * 31}), 413, "31 characters"),
        (client.post("/search", content=b"{}", headers={"content-length": "501"}), 413, "500 bytes"),
        (client.post("/search", content=iter([b" " * 300] * 2)), 413, "500 bytes"),
    ]:
        assert (reply.status_code, limit in reply.json()["message"]) == (status, True)


def test_openapi_describes_what_is_served_under_a_prefix(items):
    host = FastAPI()
    host.mount("/read", create_app(items))
    host.mount("/write", create_app(items, writable=True))
    client = TestClient(host)
    read, write = (client.get(f"/{prefix}/openapi.json").json() for prefix in ("read", "write"))
    assert read["servers"] == [{"url": "/read"}]
    assert set(write["paths"]) - set(read["paths"]) == {
        "/items",
        "/remove",
        "/confirm",
        "/feedback",
        "/withdraw",
        "/retrain",
        "/rollback",
    }
    assert set(write["paths"]["/items/{id}"]) == {"get", "delete"}
    body = read["paths"]["/search"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert {"queries", "k", "where"} < set(body["properties"])
    assert client.delete("/write/items/n/1").json()["items"] == client.get("/read/health").json()["items"] == 119
    assert client.get("/read/docs").json() == {"message": "Not Found"}


def test_a_pictures_length_does_not_count_as_a_querys():
    limits, long = Limits(max_query=10), "x" * 11
    limits.check_texts([long, {"photo": long}], Schema({"photo": "picture"}, ("photo",)))
    mixed = Schema({"photo": "picture", "title": "text"}, ("photo", "title"))
    limits.check_texts([{"photo": long, "title": "short"}], mixed)
    for query in (long, {"title": long}):
        with pytest.raises(HTTPException, match="11 characters"):
            limits.check_texts([query], mixed)
