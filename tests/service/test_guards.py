"""The addresses here are only written into the ASGI scope: no socket is opened."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from simsearch import SimsearchError, create_app

LOCAL, ELSEWHERE = "http://127.0.0.1:8000", "http://192.0.2.1:8000"
ITEM = {"items": [[1, 2, 3, 4]]}


def every_write(client, **headers):
    return {
        client.put("/items", json=ITEM, headers=headers).status_code,
        client.delete("/items/n/1", headers=headers).status_code,
        client.post("/feedback", json={"pairs": [{"id_a": "n/2", "id_b": "n/3"}]}, headers=headers).status_code,
        client.post("/retrain", json={"force": True}, headers=headers).status_code,
        client.post("/rollback", json={}, headers=headers).status_code,
    }


def test_it_is_read_only_by_default(items):
    before = items.info()
    assert every_write(TestClient(create_app(items, token="secret"), LOCAL), authorization="Bearer secret") == {403}
    assert items.info() == before


def open_routes(client, **headers):
    """The routes that answer, of all that the app describes, and one that it does not have."""
    paths = client.app.openapi()["paths"] | {"/openapi.json": ["get"], "/none": ["get"], "/items/health": ["get"]}
    return {
        path
        for path, methods in paths.items()
        for method in methods
        if client.request(method, path, headers=headers).status_code not in (401, 403)
    }


@pytest.mark.parametrize("address", [LOCAL, ELSEWHERE])
def test_a_token_guards_all_but_the_pages_files_and_a_health_check_with_no_data(items, address):
    client = TestClient(create_app(items, writable=True, token="secret"), address)
    assert open_routes(client) == {"/health"}
    for wrong in ("Bearer secre", "Bearer secrets", "Basic secret", "Bearer ", "Bearer sécret".encode()):
        assert open_routes(client, authorization=wrong) == {"/health"}
    assert every_write(client) == {401}
    assert client.get("/health").json() == {}
    assert [client.get(path).status_code for path in ("/", "/main.js", "/page.css")] == [200] * 3
    assert client.get("/health", headers={"authorization": "bearer secret"}).json() == {"items": 120}
    assert client.get("/items/n/2", headers={"authorization": "Bearer secret"}).json()["id"] == "n/2"
    assert every_write(client, authorization="Bearer secret") == {200}


def test_a_public_server_lets_anyone_read_and_nobody_write(items):
    for token, status in [("secret", 401), (None, 403)]:
        client = TestClient(create_app(items, writable=True, token=token, public=True), ELSEWHERE)
        assert client.post("/count").json() == {"count": 120}
        assert every_write(client) == {status}


def test_without_a_token_only_loopback_reads(items):
    app = create_app(items)
    assert open_routes(TestClient(app, ELSEWHERE)) == {"/health"}
    assert open_routes(TestClient(app, LOCAL, client=("192.0.2.7", 1))) == {"/health"}
    assert "/select" in open_routes(TestClient(app, LOCAL, client=("127.0.0.1", 1)))


@pytest.mark.parametrize("prefix", ["/similar", "/items"])
def test_a_mounted_app_keeps_its_rules_and_leaves_its_hosts_routes_alone(items, prefix):
    host = FastAPI()
    host.get("/own")(lambda: "open")
    host.mount(prefix, create_app(items, token="secret"))
    client = TestClient(host, ELSEWHERE)
    statuses = {"/": 200, "/health": 200, "/info": 401, "/items/health": 401, "/items/main.js": 401}
    assert {path: client.get(prefix + path).status_code for path in statuses} == statuses
    assert client.get("/own").json() == "open"


def test_without_a_token_only_loopback_writes(items):
    app = create_app(items, writable=True)
    assert every_write(TestClient(app, ELSEWHERE)) == {403}
    assert every_write(TestClient(app, LOCAL, client=("192.0.2.7", 1))) == {403}
    assert every_write(TestClient(app, LOCAL, client=("::1", 1)), origin=LOCAL) == {200}


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"host": "other.example:8000", "origin": "http://other.example:8000", "sec-fetch-site": "same-origin"},
    ],
)
def test_another_site_cannot_write(items, headers):
    before = items.info()
    assert every_write(TestClient(create_app(items, writable=True), LOCAL), **headers) == {403}
    assert items.info() == before


def test_a_form_cannot_write_and_no_site_is_given_leave(items):
    client = TestClient(create_app(items, writable=True), LOCAL)
    assert client.post("/retrain").status_code == 415
    assert client.post("/retrain", content="{}", headers={"content-type": "text/plain"}).status_code == 415
    asking = {"origin": "https://other.example", "access-control-request-method": "PUT"}
    assert "access-control-allow-origin" not in client.options("/items", headers=asking).headers


def test_loopback_serves_only_known_names(items):
    client = TestClient(create_app(items, public=True, allowed_hosts=["Search.example"]), LOCAL)
    hosts = {"localhost:1": 200, "[::1]:8000": 200, "search.example:443": 200, "localhost.example": 403}
    assert {host: client.get("/health", headers={"host": host}).status_code for host in hosts} == hosts


@pytest.mark.parametrize(
    "options",
    [
        {"token": ""},
        {"allowed_hosts": ["a.example"]},
        {"writable": True, "public": True, "allowed_hosts": ["a.example"]},
        {"max_k": 0},
    ],
)
def test_unsound_options_are_refused(items, options):
    with pytest.raises(SimsearchError):
        create_app(items, **options)
