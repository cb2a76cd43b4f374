"""Load on `simsearch serve` over loopback: python benchmarks/service.py [--items N] [--seconds S]

First, searches of one query (k = 10, with stored rows) take turns with an empty route of the same app. Then searches
go on beside writes and retrains, while the server's memory is watched. Exits with 1 if a target is missed. Linux only.
"""

import argparse
import json
import os
import re
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from simsearch import Collection

CLIENTS, WIDTH, ROUNDS = 16, 16, 5
LEAST_RATIO, MOST_GROWTH = 0.5, 1.1
SERVER = """
import simsearch, simsearch.cli
create_app = simsearch.create_app

def with_empty_route(*arguments, **options):
    app = create_app(*arguments, **options)

    async def empty():
        return {}

    app.get("/empty")(empty)
    app.router.routes.insert(0, app.router.routes.pop())  # matched first, so that it pays for no other route
    return app

simsearch.create_app = with_empty_route
simsearch.cli.main()
"""


def make_rows(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(20, size=count)
    rows = rng.normal(size=(count, WIDTH))
    rows[:, :6] += 2 * np.random.default_rng(0).normal(size=(20, 6))[labels]
    return rows.round(3), labels


def encode(method, path, body=b""):
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n"
    if body:
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return f"{head}\r\n".encode() + body


def load(port, requests, going):
    """(latencies, failures) of clients that each ask again once answered. Bare sockets keep them cheap."""
    latencies, failures = [], 0
    with selectors.DefaultSelector() as selector:
        for _ in range(CLIENTS):
            client = socket.create_connection(("127.0.0.1", port))
            selector.register(client, selectors.EVENT_READ, [b"", time.perf_counter()])
            client.sendall(requests[0])
        while selector.get_map():
            ready = selector.select(60)
            if not ready:
                sys.exit("The server has stopped answering.")
            for key, _ in ready:
                client, pending = key.fileobj, key.data
                chunk = client.recv(1 << 16)
                pending[0] += chunk
                head, parted, body = pending[0].partition(b"\r\n\r\n")
                if chunk and (not parted or len(body) < int(re.search(rb"content-length: (\d+)", head)[1])):
                    continue
                failures += not (chunk and head.startswith(b"HTTP/1.1 200"))
                now = time.perf_counter()
                latencies.append(now - pending[1])
                if chunk and going():
                    pending[:] = b"", now
                    client.sendall(requests[len(latencies) % len(requests)])
                else:
                    selector.unregister(client)
                    client.close()
    return latencies, failures


def server_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def race(pid, port, routes, seconds):
    """(the median ratio of search's requests/s to the empty route's, failures)."""
    rates, spent, failures = {name: [] for name in routes}, {name: np.zeros(3) for name in routes}, 0
    for _ in range(ROUNDS):
        for name, requests in routes.items():
            start, server, own = time.perf_counter(), server_seconds(pid), time.process_time()
            end = start + seconds / ROUNDS / len(routes)
            latencies, failed = load(port, requests, lambda end=end: time.perf_counter() < end)
            rates[name].append(len(latencies) / (time.perf_counter() - start))
            spent[name] += len(latencies), server_seconds(pid) - server, time.process_time() - own
            failures += failed
    for name, (count, server, own) in spent.items():
        print(
            f"{name:>7}: {statistics.median(rates[name]):7,.0f} requests/s; CPU per request: "
            f"server {1e6 * server / count:.0f} µs, load generator {1e6 * own / count:.0f} µs"
        )
    ratios = np.divide(rates["search"], rates["empty"])
    print(f"search / empty: {np.median(ratios):.2f} (rounds {ratios.min():.2f} to {ratios.max():.2f})")
    return np.median(ratios), failures


def churn(pid, port, searches, seconds):
    """(how memory grew from the second quarter of the run to the last, failures), over at least four retrains."""
    stop, end, writes, retrains, memory = threading.Event(), time.perf_counter() + seconds, [], [], []

    def write(client):
        rows, labels = make_rows(20, 2)
        items = {"items": rows.tolist(), "labels": labels.tolist(), "ids": [f"new/{row}" for row in range(20)]}
        marks = {"query": rows[0].tolist(), "pairs": [{"id_b": "new/1", "label": -1}]}
        while not stop.wait(0.05):
            replies = client.put("/items", json=items), client.delete("/items/new%2F0")
            writes.extend(reply.status_code for reply in (*replies, client.post("/feedback", json=marks)))

    def retrain(client):
        try:
            while time.perf_counter() < end or len(retrains) < 4:
                retrains.append(client.post("/retrain", json={"force": True}).status_code)
        finally:
            stop.set()

    def watch(client):
        while not stop.wait(0.05):
            memory.append(megabytes(pid))

    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client:
        with ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(job, client) for job in (write, retrain, watch)]
            latencies, failures = load(port, searches, lambda: not stop.is_set())
        for job in jobs:
            job.result()
    peaks = [quarter.max() for quarter in np.array_split(memory, 4)]
    median, slow = 1000 * np.quantile(latencies, [0.5, 0.99])
    print(f"beside {len(writes):,} writes and {len(retrains)} retrains: {len(latencies):,} searches, ", end="")
    print(f"median {median:.1f} ms, 99th percentile {slow:.1f} ms, slowest {1000 * max(latencies):.0f} ms")
    print(f"peak memory by quarter: {', '.join(f'{peak:.0f}' for peak in peaks)} MB")
    return peaks[3] / peaks[1], failures + sum(status != 200 for status in writes + retrains)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=20_000)
    parser.add_argument("--seconds", type=float, default=40, help="of each of the two parts")
    options = parser.parse_args()
    queries = make_rows(1000, 1)[0].tolist()
    searches = [encode("POST", "/search", json.dumps({"queries": [query], "k": 10}).encode()) for query in queries]
    with tempfile.TemporaryDirectory() as folder:
        rows, labels = make_rows(options.items, 0)
        built = Collection.build(rows, label=labels, learner="neighbors", settings={"steps": 50}, path=folder)
        print(f"{len(built):,} items of {WIDTH} columns, {built.info()['index']} index, {CLIENTS} clients")
        command = [sys.executable, "-c", SERVER, "serve", folder, "--port", "0", "--writable"]
        environment = os.environ | {"SIMSEARCH_TOKEN": ""}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
            try:
                port = int(re.search(r":(\d+)/", server.stderr.readline())[1])
                logged = (line for line in server.stderr if not line.endswith("...\n"))  # all but progress
                threading.Thread(target=sys.stderr.writelines, args=[logged], daemon=True).start()
                load(port, searches, lambda: False)
                routes = {"empty": [encode("GET", "/empty")], "search": searches}
                ratio, failed = race(server.pid, port, routes, options.seconds)
                growth, more = churn(server.pid, port, searches, options.seconds)
            finally:
                server.terminate()
                server.wait()
    print(f"memory, last quarter / second: {growth:.2f}\nfailed requests: {failed + more}")
    sys.exit(int(ratio < LEAST_RATIO or growth > MOST_GROWTH or failed + more > 0))


if __name__ == "__main__":
    main()
