"""What docs/operations.md tells an operator to do."""

import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from simsearch import Collection, create_app

MANUAL = (Path(__file__).parents[2] / "docs/operations.md").read_text(encoding="utf-8")
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
ROW = {"a": 0.5, "b": 0.1, "c": 0, "d": 1}


def test_the_manual_names_every_metric_and_no_other(items):
    client = TestClient(create_app(items))
    served = set(re.findall(r"# TYPE (simsearch_(?!process)\w+)", client.get("/metrics").text))
    named = {re.sub("_(bucket|sum|count)$", "", name) for name in re.findall(r"simsearch_(?!process)\w+", MANUAL)}
    assert named == {name for name in served if not name.endswith("_created")}


def test_a_backup_beside_writes_holds_whole_writes_only(items, cli, tmp_path):
    client = TestClient(create_app(items.path, writable=True))
    items.confirm("n/1")
    items.feedback([("n/1", "n/2", True)])
    with ThreadPoolExecutor(1) as pool:
        writes = pool.map(lambda _: client.put("/items", json={"items": [ROW] * 7}).status_code, range(15))
        counts = [cli("backup", items.path, tmp_path / f"{n}", "--json").lines[0]["items"] for n in range(3)]
        assert set(writes) == {200}
    assert [(count - 120) % 7 for count in counts] == [0] * 3
    copy = Collection.open(tmp_path / "2")
    assert (copy.info()["pairs"], copy.confirmed().ids.tolist()) == (1, ["n/1"])
    assert cli("backup", items.path, items.path).status == cli("backup", items.path, copy.path).status == 2

    cli("backup", copy.path, items.path, "--force")  # a restore, which the server follows
    assert client.get("/health").json() == {"items": counts[2]}


@pytest.mark.slow
@pytest.mark.skipif(not NGINX, reason="there is no nginx")
def test_two_workers_behind_the_manuals_proxy_share_writes_and_restart_in_turn(items, serve, until, tmp_path):
    workers = [serve(items.path, "--writable", "--allow-host", "search.example.com") for _ in range(2)]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1]
    site = re.sub(r"listen .*", f"listen 127.0.0.1:{port};", re.sub(r"ssl_.*", "", site))
    site = re.sub(r"127\.0\.0\.1:800([12])\b", lambda found: workers[int(found[1]) - 1].address[7:], site)
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = tmp_path / "nginx.conf"
    config.write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {site} }}"
    )
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"host": "search.example.com"}, trust_env=False)
    client.timeout = 60

    def is_up():
        with suppress(httpx.ConnectError):
            return client.get("/health").is_success

    def found():
        return client.post("/search", json={"queries": [ROW], "k": 1}).json()["results"][0]["hits"][0]["id"]

    with client, subprocess.Popen([NGINX, "-p", tmp_path, "-c", config, "-e", "stderr"]) as proxy:
        try:
            until(is_up)
            assert client.get("/info").status_code == 401
            client.headers["authorization"] = "Bearer secret"
            assert client.put("/items", json={"items": [ROW], "ids": ["new"]}).is_success
            assert [found() for _ in range(4)] == ["new"] * 4
            until(lambda: all("POST /search status=200" in worker.log.read_text() for worker in workers))
            workers[0].terminate()
            assert workers[0].wait(60) == 0
            assert [found() for _ in range(4)] == ["new"] * 4
            assert client.delete("/items/new").is_success
        finally:
            proxy.terminate()
