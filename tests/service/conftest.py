import os
import re
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import uvicorn

from simsearch import Collection


@pytest.fixture
def rows(planted):
    values, labels = planted(count=120, width=4)
    return [
        {"id": f"n/{number}", **dict(zip("abcd", np.round(row, 3).tolist(), strict=True)), "kind": "xyz"[label]}
        for number, (row, label) in enumerate(zip(values, labels, strict=True))
    ]


@pytest.fixture
def items(rows, tmp_path):
    return Collection.build(rows, label="kind", learner="none", path=tmp_path / "items")


@pytest.fixture
def serving():
    """Runs an app on a free loopback port, and returns its address."""
    running = []

    def start(app):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # An idle connection stays open, or it could be closed just as a client sends on it.
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_keep_alive=3600))
        thread = threading.Thread(target=server.run, args=[[listener]])
        running.append((server, thread))
        thread.start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield start
    for server, thread in running:
        server.should_exit = True
        thread.join()


@pytest.fixture
def until():
    """Waits for something that another thread or process brings about, and returns it."""

    def wait(outcome):
        deadline = time.monotonic() + 60
        while not (found := outcome()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return found

    return wait


@pytest.fixture
def serve(tmp_path, until):
    """Runs `simsearch serve` with the token "secret". Returns the process, with its `address` and its `log` file."""
    servers = []

    def start(folder, *options):
        log = tmp_path / f"log-{len(servers)}"
        command = [sys.executable, "-m", "simsearch", "serve", folder, "--port", "0", *options]
        with log.open("w") as file:
            server = subprocess.Popen(command, stderr=file, env=os.environ | {"SIMSEARCH_TOKEN": "secret"})
        servers.append(server)
        server.log = log
        server.address = until(lambda: re.search(r"(http://127\.0\.0\.1:\d+)/", log.read_text()))[1]
        return server

    yield start
    for server in servers:
        server.kill()
        server.wait()
