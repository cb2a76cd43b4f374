import json
import socket

import httpx
import pytest

from simsearch.service.bodies import Limits


def test_serve_answers_takes_its_token_from_the_environment_logs_and_stops_cleanly(items, serve):
    server = serve(items.path, "--writable", "--log-format", "json")
    with httpx.Client(base_url=server.address, trust_env=False, timeout=60) as client:
        items.remove("n/0")
        assert client.get("/items/n/1").status_code == 401
        client.headers["authorization"] = "Bearer secret"
        assert client.get("/health").json() == {"items": 119}
        assert client.delete("/items/n/1").status_code == 200
        refusal = client.post("/search", content='{"queries": [{"a": 1}], "min_score": NaN}')
        assert refusal.json()["message"].startswith("min_score")
        assert client.get("/info").json()["limits"] == vars(Limits())
        assert "simsearch_items 118.0" in client.get("/metrics").text
    server.terminate()
    assert server.wait(60) == 0
    start, *lines = map(json.loads, server.log.read_text().splitlines())
    assert start["message"].startswith("Serving 120 items")
    assert [line.get("status", "written") for line in lines] == [401, 200, "written", 200, 400, 200, 200]


@pytest.mark.parametrize("option", [("--host", "0.0.0.0"), ("--host", ""), ("--allow-host", "search.example")])
def test_beyond_loopback_needs_a_token_or_public(cli, tmp_path, monkeypatch, option):
    monkeypatch.setenv("SIMSEARCH_TOKEN", "")
    for mode in ("", "--writable", "--writable --public", "--public"):
        run = cli("serve", tmp_path, *mode.split(), *option)  # the folder is no collection, so nothing could listen
        assert (run.status, "SIMSEARCH_TOKEN" in run.err) == (2, mode != "--public")


def test_a_taken_port_is_a_plain_error(cli, items):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = cli("serve", items.path, "--port", taken.getsockname()[1])
    assert (run.status, "--port" in run.err) == (2, True)
