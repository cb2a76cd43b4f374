"""Costly work waits in its own bounded queue, and is dropped when its client goes."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

from simsearch import create_app, progress

ROW = {"a": 0.5, "b": 0.1, "c": 0, "d": 1}


def post(address, path, body):
    return httpx.post(address + path, json=body, timeout=60, trust_env=False)


def get(address, path):
    return httpx.get(address + path, timeout=60, trust_env=False)


def send_only(address, path, body=b"{}"):
    client = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    client.sendall(f"{head}\r\n\r\n".encode() + body)
    return client


@pytest.mark.parametrize(
    ("path", "verb", "body", "lane"),
    [
        ("/search", "search", {"queries": [ROW] * 20}, "costly"),
        ("/search", "search", {"queries": [ROW | {"a": "1" + " " * 5000}]}, "costly"),
        ("/audit", "audit", {}, "scans"),
    ],
)
def test_costly_requests_hold_up_no_cheap_one_and_are_refused_past_their_queue(
    items, serving, until, monkeypatch, path, verb, body, lane
):
    released, work = threading.Event(), getattr(items, verb)

    def slow(first, *others, **options):
        if first != [ROW]:
            released.wait(60)
        return work(first, *others, **options)

    monkeypatch.setattr(items, verb, slow)
    address = serving(create_app(items, writable=True, max_queue=2))
    with ThreadPoolExecutor(3) as pool:
        waiting = [pool.submit(post, address, path, body) for _ in range(3)]
        try:
            until(lambda: f'simsearch_jobs{{lane="{lane}"}} 3.0' in get(address, "/metrics").text)
            refused = post(address, path, body)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            cheap = [("/search", {"queries": [ROW]}), ("/classify", {"ids": ["n/1"]}), ("/remove", {"ids": ["n/2"]})]
            assert [post(address, *each).status_code for each in cheap] == [200] * 3
            assert get(address, "/health").status_code == 200
        finally:
            released.set()
        assert [each.result().status_code for each in waiting] == [200] * 3


def test_abandoned_work_stops_or_never_starts(items, serving, until, monkeypatch):
    started, finished = [], []

    def endless(**_):
        started.append(1)
        with progress.step("Comparing", 10) as advance:
            advance(3)
            until(lambda: advance(0))
        finished.append(1)

    monkeypatch.setattr(items, "dedupe", endless)
    address = serving(create_app(items))

    def jobs():
        return get(address, "/progress").json()["jobs"]

    running = send_only(address, "/dedupe")
    until(lambda: started)
    queued = send_only(address, "/dedupe")
    until(lambda: [job.get("done") for job in jobs()] == [3, None])
    queued.close()
    until(lambda: len(jobs()) == 1)
    running.close()
    until(lambda: not jobs())
    assert (started, finished) == ([1], [])


def test_a_write_is_made_though_its_client_hangs_up(items, serving, until):
    address = serving(create_app(items, writable=True))
    with items._store.writing(), send_only(address, "/remove", b'{"ids": ["n/1"]}'):
        until(lambda: 'simsearch_jobs{lane="writes"} 1.0' in get(address, "/metrics").text)
    until(lambda: "n/1" not in items)


def test_steps_that_look_alike_may_overlap(items, monkeypatch):
    select = items.select

    def overlapping(*given, **options):
        with progress.step("Comparing", 2) as advance:
            with progress.step("Comparing", 2):
                pass
            advance(1)
        return select(*given, **options)

    monkeypatch.setattr(items, "select", overlapping)
    assert TestClient(create_app(items)).post("/select").status_code == 200
