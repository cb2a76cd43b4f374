"""Load on `simsearch serve` over loopback: python benchmarks/service.py [--items N] [--seconds S]

Searches of one query (k = 10, with stored rows) take turns with an empty route of the same app, and with searches
that are neither logged nor counted. Then they go on beside costly and abandoned requests, and last beside writes and
retrains, while the server's memory is watched. Exits with 1 if a target is missed. Linux only.
"""

import argparse
import contextlib
import json
import os
import re
import select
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

CLIENTS, WIDTH, ROUNDS, SHORT_ROUNDS = 16, 16, 7, 60
LEAST_RATIO, MOST_GROWTH, MOST_OVERHEAD, MOST_SLOWDOWN = 0.5, 1.1, 0.1, 3
SERVER = """
import simsearch, simsearch.cli, simsearch.service.app
from simsearch.service.monitoring import Monitor
create_app = simsearch.create_app

def with_empty_route(*arguments, **options):
    app = create_app(*arguments, **options)

    async def empty():
        return {}

    app.get("/empty")(empty)
    app.router.routes.insert(0, app.router.routes.pop())  # matched first, so that it pays for no other route
    return app

def unless_unwatched(app, **options):
    watched = Monitor(app, **options)
    return lambda scope, *rest: (app if scope.get("query_string") == b"unwatched" else watched)(scope, *rest)

simsearch.create_app = with_empty_route
simsearch.service.app.Monitor = unless_unwatched
simsearch.cli.run()
"""


def make_rows(count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(20, size=count)
    rows = rng.normal(size=(count, WIDTH))
    rows[:, :6] += 2 * np.random.default_rng(0).normal(size=(20, 6))[labels]
    return rows.round(3), labels


def encode(method, path, body=b"", headers=""):
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{headers}"
    if body:
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return f"{head}\r\n".encode() + body


def load(port, requests, going, clients=CLIENTS):
    """(latencies, failures) of clients that each ask again once answered. Bare sockets keep them cheap."""
    latencies, failures = [], 0
    with selectors.DefaultSelector() as selector:
        for _ in range(clients):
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


def race(pid, port, contestants, seconds):
    """(each one's requests/s in every round, failures)."""
    rates, spent, failures = {name: [] for name in contestants}, {name: np.zeros(2) for name in contestants}, 0
    for _ in range(SHORT_ROUNDS):
        for name, requests in contestants.items():
            start, used = time.perf_counter(), server_seconds(pid)
            latencies, failed = load(port, requests, lasting(seconds / SHORT_ROUNDS / len(contestants)))
            rates[name].append(len(latencies) / (time.perf_counter() - start))
            spent[name] += len(latencies), server_seconds(pid) - used
            failures += failed
    for name, (count, used) in spent.items():
        print(f"{name:>9}: {statistics.median(rates[name]):7,.0f} requests/s, {1e6 * used / count:.0f} µs of CPU each")
    return rates, failures


def lasting(seconds):
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() < end


def ratio_of(name, first, second):
    ratios = np.divide(first, second)
    low, high = np.quantile(ratios, [0.25, 0.75])
    print(f"{name}: {np.median(ratios):.2f} (half of the rounds: {low:.2f} to {high:.2f})")
    return np.median(ratios)


def pester(port, queries, stop, statuses):
    """Keeps a large batch and a scan running at all times, and every 50 ms sends a scan and hangs up."""
    batch = json.dumps({"queries": queries}).encode()

    def scan():  # no two are alike, so that no answer is remembered
        return json.dumps({"min_probability": 0.5 + time.perf_counter() % 1 / 10, "singles": False}).encode()

    def ask(path, body):
        while not stop.is_set():
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(encode("POST", path, body(), "Connection: close\r\n"))
                while not (select.select([client], [], [], 0.1)[0] or stop.is_set()):
                    pass
                if not stop.is_set():
                    statuses.append(int(client.makefile("rb").read().split(maxsplit=2)[1]))

    def abandon():
        while not stop.is_set():
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(encode("POST", "/dedupe", scan()))
                stop.wait(0.05)

    return [lambda: ask("/search", lambda: batch), lambda: ask("/dedupe", scan), abandon]


def beside_costly(server, searches, queries, seconds, clients):
    """(the ratio of the searches' 99th percentile to that of an idle server, failures)."""
    pid, port = server
    slow, statuses, failures = {"idle": [], "busy": []}, [], 0
    for _ in range(ROUNDS):
        for name in slow:
            stop = threading.Event()
            with ThreadPoolExecutor(3) as pool:
                jobs = [pool.submit(job) for job in pester(port, queries, stop, statuses) if name == "busy"]
                latencies, failed = load(port, searches, lasting(seconds / ROUNDS / 2), clients)
                stop.set()
            for job in jobs:
                job.result()
            slow[name].append(1000 * np.quantile(latencies, 0.99))
            failures += failed
        used = None
        while used != (used := server_seconds(pid)):  # until the abandoned work has stopped
            time.sleep(0.05)
    idle, busy = map(statistics.median, slow.values())
    print(
        f"{clients} at a time: 99th percentile {idle:.1f} ms idle, {busy:.1f} ms beside {len(statuses)} costly answers"
    )
    return ratio_of("  busy / idle", slow["busy"], slow["idle"]), failures + sum(each != 200 for each in statuses)


@contextlib.contextmanager
def serving(folder, log):
    """Yields (its process id, its port)."""
    command = [sys.executable, "-c", SERVER, "serve", folder, "--port", "0", "--writable"]
    with log.open("w") as file:
        server = subprocess.Popen(command, stderr=file, env=os.environ | {"SIMSEARCH_TOKEN": ""})
    try:
        while not (found := re.search(r":(\d+)/", log.read_text())):
            if server.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        yield server.pid, int(found[1])
    finally:
        server.terminate()
        server.wait()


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
    parser.add_argument("--seconds", type=float, default=40, help="of each part")
    options = parser.parse_args()
    queries = make_rows(1000, 1)[0].tolist()
    searches = [encode("POST", "/search", json.dumps({"queries": [query], "k": 10}).encode()) for query in queries]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows, labels = make_rows(options.items, 0)
        built = Collection.build(rows, label=labels, learner="neighbors", settings={"steps": 50}, path=folder / "items")
        print(f"{len(built):,} items of {WIDTH} columns, {built.info()['index']} index, {CLIENTS} clients")
        with serving(built.path, folder / "log") as server:
            load(server[1], searches, lambda: False)
            unwatched = [request.replace(b"/search", b"/search?unwatched") for request in searches]
            contestants = {"empty": [encode("GET", "/empty")], "search": searches, "unwatched": unwatched}
            rates, failed = race(*server, contestants, options.seconds)
            ratio = ratio_of("search / empty", rates["search"], rates["empty"])
            overhead = 1 - ratio_of("search / unwatched", rates["search"], rates["unwatched"])
            busy = [beside_costly(server, searches, queries, options.seconds, clients) for clients in (1, CLIENTS)]
            growth, more = churn(*server, searches, options.seconds)
    slowdown = max(slowdown for slowdown, _ in busy)
    failed += more + sum(failures for _, failures in busy)
    print(f"memory, last quarter / second: {growth:.2f}\nfailed requests: {failed}")
    missed = ratio < LEAST_RATIO, overhead >= MOST_OVERHEAD, slowdown > MOST_SLOWDOWN, growth > MOST_GROWTH, failed
    sys.exit(int(any(missed)))


if __name__ == "__main__":
    main()
