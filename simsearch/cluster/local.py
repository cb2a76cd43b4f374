"""A Dask cluster on this machine, which listens only on 127.0.0.1."""

import logging
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.config
import dask.system
import distributed

from simsearch.errors import SimsearchError


@contextmanager
def local_cluster(most_workers: int | None) -> Iterator[Any]:
    cores = dask.system.CPU_COUNT
    with _restoring_environment(), tempfile.TemporaryDirectory(prefix="simsearch-") as scratch:
        try:
            cluster = distributed.LocalCluster(
                n_workers=min(cores, most_workers or cores),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",  # with no dashboard, there is still a health page
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,  # it would count mapped pages, which the system takes back by itself
                local_directory=scratch,
                silence_logs=logging.CRITICAL,  # a task's error is raised here, and needs no traceback there
            )
        except RuntimeError as error:
            raise SimsearchError(
                "The local workers did not start. They import your script, so put its work under "
                '`if __name__ == "__main__":`.'
            ) from error
        with cluster:
            yield cluster


@contextmanager
def _restoring_environment() -> Iterator[None]:
    """Dask limits its workers' threads through this process's environment."""
    before = {name: os.environ.get(name) for name in dask.config.get("distributed.nanny.pre-spawn-environ")}
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def ignore_interrupts() -> None:
    """Ctrl-C reaches local workers too, and each would print a traceback. Their owner stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
