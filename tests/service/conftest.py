import socket
import threading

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
