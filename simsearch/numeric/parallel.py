"""Runs blocks of work on threads, each with single-threaded BLAS and FAISS.

NumPy's and FAISS's own pools fight when calls alternate, and leave all but the products serial. Whole blocks on plain
threads scale better, and survive a fork.
"""

import contextvars
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import faiss

from simsearch.process import Borrowed

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def thread_count() -> int:
    """Follows OMP_NUM_THREADS and threadpoolctl. Inside a job, it is that job's share."""
    return int(faiss.omp_get_max_threads())


def run(function: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> list[_Result]:
    """Return `function(job)` for each job, in order."""
    jobs = list(jobs)
    threads = min(thread_count(), len(jobs))
    if threads <= 1:
        return [function(job) for job in jobs]
    from concurrent.futures import ThreadPoolExecutor

    context = contextvars.copy_context()
    share = thread_count() // threads
    pool = ThreadPoolExecutor(threads, initializer=faiss.omp_set_num_threads, initargs=(share,))
    with serial_blas(), pool:
        return list(pool.map(lambda job: context.copy().run(function, job), jobs))


@Borrowed
def serial_blas() -> Callable[[], object]:
    """Hold NumPy to one thread. On a busy machine, its waiting threads make small products many times slower."""
    restore: Callable[[], object] = _pools("scipy.linalg" in sys.modules).limit(limits=1).restore_original_limits
    return restore


@functools.cache
def _pools(with_scipy: bool) -> "ThreadpoolController":
    """The BLAS libraries in this process. SciPy brings its own, so they are sought again once it is loaded."""
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(user_api="blas")
    # An OpenMP build, such as FAISS's, already follows each thread's own setting.
    paths = [pool["filepath"] for pool in found.info() if pool.get("threading_layer") != "openmp"]
    return found.select(filepath=paths)


def _after_fork() -> None:
    faiss.omp_set_num_threads(1)  # the parent's OpenMP threads are gone, and FAISS would wait for them for ever
    if sys.version_info < (3, 12):
        _renew_property_locks()


def _renew_property_locks() -> None:
    """Before Python 3.12 each cached property has a lock, which a thread that is gone may have held."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("simsearch.")]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    for cls in classes:
        for member in vars(cls).values():
            if isinstance(member, functools.cached_property):
                vars(member)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
