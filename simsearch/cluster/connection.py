"""A Dask cluster, which does all the scheduling and retrying."""

import importlib.metadata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from simsearch import progress
from simsearch.cluster import worker
from simsearch.errors import SimsearchError, StorageError, in_shell, option, require, warn

_Result = TypeVar("_Result")
WAIT_SECONDS = 30


class Cluster:
    """From "local", a scheduler's address, or a `distributed.Client`. Only what it starts does `close` stop."""

    def __init__(self, given: Any, most_workers: int | None = None) -> None:
        self._dask = require("distributed", "cluster")
        from simsearch.cluster.local import ignore_interrupts, local_cluster

        with ExitStack() as started:
            if isinstance(given, self._dask.Client):
                self._client = given
            elif not isinstance(given, str) or not given:
                raise SimsearchError(f'cluster is "local", an address or a distributed.Client, and not {given!r}.')
            elif given == "local":
                local = started.enter_context(local_cluster(most_workers))
                self._client = started.enter_context(self._connect(local))
                self._client.run(ignore_interrupts)
            else:
                self._client = started.enter_context(self._connect(given))
            self._check_versions()
            self.close = started.pop_all().close

    @contextmanager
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
        by_address = self._client.run(version, "simsearch", on_error="return")
        answers = {f"The worker {address}": answer for address, answer in by_address.items()}
        try:
            answers["The scheduler"] = self._client.run_on_scheduler(version, "simsearch")
        except ImportError as error:
            answers["The scheduler"] = error
        ours = version("simsearch")
        advice = f'There, in a clone of simsearch {ours}, run: pip install ".[cluster]"'
        for who, theirs in answers.items():
            if isinstance(theirs, ImportError):
                raise SimsearchError(f"{who} has no simsearch. {advice}")
            if isinstance(theirs, str) and theirs != ours:
                raise SimsearchError(f"{who} has simsearch {theirs}. {advice}")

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
        done: progress.Advance = lambda count: None,
        *,
        sticky: bool = False,
    ) -> list[_Result]:
        """`task(*job)` for each job. If `sticky`, the ith prefers the same worker every time, for its cache."""
        workers = self.workers()
        futures = []
        try:
            for number, job in enumerate(jobs):
                placement = {}
                if sticky:
                    placement = {"workers": [workers[number % len(workers)]], "allow_other_workers": True}
                futures.append(self._client.submit(worker.run, task, in_shell.get(), *job, pure=False, **placement))
            self._wait(futures, done)
            outcomes: list[worker.TaskResult[_Result]] = self._client.gather(futures)
        except self._dask.KilledWorker:
            raise StorageError(
                "One shard's task was running on several workers when they died, perhaps for lack of memory. "
                f"Build with more shards ({option('--shards')}), or give the workers more memory."
            ) from None
        except self._dask.CancelledError as error:
            raise StorageError(f"The Dask cluster dropped the work ({error}). Check its scheduler.") from None
        finally:
            for future in futures:
                future.release()  # which cancels those that have not begun
        _relay(outcomes)
        return [outcome.result for outcome in outcomes]

    def _wait(self, futures: list[Any], done: progress.Advance) -> None:
        """Until all have ended, or the first has failed."""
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


def _relay(outcomes: Sequence[worker.TaskResult[Any]]) -> None:
    """Tell the user what the workers had to say, each thing once."""
    for message in dict.fromkeys(message for outcome in outcomes for message in outcome.notes):
        progress.note(message)
    for message in dict.fromkeys(message for outcome in outcomes for message in outcome.warnings):
        warn(message)
