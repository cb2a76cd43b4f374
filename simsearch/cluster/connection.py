"""A Dask cluster, which does all the scheduling and retrying."""

import contextlib
import importlib.metadata
import logging
import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from simsearch.errors import SimsearchError, StorageError, require

_Result = TypeVar("_Result")
WAIT_SECONDS = 30


def _ignore_interrupts() -> None:
    """Ctrl-C reaches local workers too, and each would print a traceback. Their owner stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Cluster:
    """From "local", a scheduler's address, or a `distributed.Client`. Only what it starts does `close` stop."""

    def __init__(self, given: Any, most_workers: int | None = None) -> None:
        self._dask = require("distributed", "cluster")
        with contextlib.ExitStack() as stack:
            if isinstance(given, self._dask.Client):
                self._client = given
            elif isinstance(given, str) and given:
                self._client = stack.enter_context(
                    self._connect(self._start(stack, most_workers) if given == "local" else given)
                )
            else:
                raise SimsearchError(f'cluster is "local", an address or a distributed.Client, and not {given!r}.')
            self._check_versions()
            if given == "local":
                self._client.run(_ignore_interrupts)
            self.close = stack.pop_all().close

    def _start(self, stack: contextlib.ExitStack, most_workers: int | None) -> Any:
        from dask.config import get
        from dask.system import CPU_COUNT

        for name in get("distributed.nanny.pre-spawn-environ"):  # Dask limits its workers through our environment
            if name in os.environ:
                stack.callback(os.environ.__setitem__, name, os.environ[name])
            else:
                stack.callback(os.environ.pop, name, None)
        try:
            local = self._dask.LocalCluster(
                n_workers=min(CPU_COUNT, most_workers or CPU_COUNT),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",  # with no dashboard, there is still a health page
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,  # it would count mapped pages, which the system takes back by itself
                local_directory=stack.enter_context(tempfile.TemporaryDirectory(prefix="simsearch-")),
                silence_logs=logging.CRITICAL,  # a task's error is raised here, and needs no traceback there
            )
        except RuntimeError as error:
            raise SimsearchError(
                "The local workers did not start. They import your script, so put its work under "
                '`if __name__ == "__main__":`.'
            ) from error
        return stack.enter_context(local)

    @contextlib.contextmanager
    def _connect(self, address: Any) -> Iterator[Any]:
        try:
            if isinstance(address, str):  # a Client that fails on a malformed one hangs when it is collected
                self._dask.comm.get_address_host_port(address)
            client = self._dask.Client(address, timeout=WAIT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SimsearchError(
                f"No Dask scheduler answers at {address!r} ({error}). Give local, or an address like tcp://HOST:8786."
            ) from None
        try:
            yield client
        finally:
            client.close()

    def _check_versions(self) -> None:
        """Asked through the standard library, since a process without simsearch could not read a task of ours."""
        self.workers()
        version = importlib.metadata.version
        found = {
            f"The worker {address}": answer
            for address, answer in self._client.run(version, "simsearch", on_error="return").items()
        }
        try:
            found["The scheduler"] = self._client.run_on_scheduler(version, "simsearch")
        except ImportError as error:
            found["The scheduler"] = error
        ours = version("simsearch")
        for who, theirs in found.items():
            if isinstance(theirs, str | ImportError) and theirs != ours:
                has = f"simsearch {theirs}" if isinstance(theirs, str) else "no simsearch"
                raise SimsearchError(f'{who} has {has}. Install there: pip install "simsearch[cluster]=={ours}"')

    def workers(self) -> list[str]:
        """Their addresses. It waits a while for the first."""
        if self._client.status != "running":
            raise StorageError("The connection to the Dask cluster is closed. Open the collection again.")
        if found := self._client.nthreads():
            return sorted(found)
        try:
            self._client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise StorageError(f"The cluster has had no worker for {WAIT_SECONDS} s. Start one.") from None
        return self.workers()

    def map(
        self,
        task: Callable[..., _Result],
        jobs: Sequence[tuple[Any, ...]],
        done: Callable[[int], None] = lambda count: None,
        *,
        settled: bool = False,
    ) -> list[_Result]:
        """`task(*job)` for each job. If `settled`, the ith prefers the same worker every time, for its cache."""
        workers, futures = self.workers(), []
        try:
            for number, job in enumerate(jobs):
                hint = {"workers": [workers[number % len(workers)]], "allow_other_workers": True} if settled else {}
                futures.append(self._client.submit(task, *job, pure=False, **hint))
            waiting = set(futures)
            while waiting:
                try:
                    with self._client.as_current():
                        finished, waiting = self._dask.wait(waiting, WAIT_SECONDS, "FIRST_COMPLETED")
                except TimeoutError:
                    self.workers()  # Dask would wait for ever for a new one
                    continue
                for future in finished:
                    if future.status != "finished":
                        future.result()
                done(len(finished))
            return list(self._client.gather(futures))
        except self._dask.KilledWorker:
            raise StorageError(
                "One shard's task was running on several workers when they died, perhaps for lack of memory. "
                "Build with more --shards, or give the workers more memory."
            ) from None
        except self._dask.CancelledError as error:
            raise StorageError(f"The Dask cluster dropped the work ({error}). Check its scheduler.") from None
        finally:
            for future in futures:
                future.release()  # which cancels those that have not begun
