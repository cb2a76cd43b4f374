import os
import pickle
import signal
import traceback
import warnings

import numpy as np
import pytest

from simsearch import Collection


@pytest.fixture(params=["flat", "ivf", "hnsw", "compressed"])
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def rows_of():
    """Makes dicts from a matrix and from further columns."""

    def make(matrix, **columns):
        rows = [{f"x{place}": value for place, value in enumerate(row)} for row in np.asarray(matrix).tolist()]
        return [row | {name: cells[number] for name, cells in columns.items()} for number, row in enumerate(rows)]

    return make


@pytest.fixture
def euclidean(kind, tmp_path):
    """Builds a folder that ranks by the Euclidean distance of the columns x0, x1, ..., on each kind of index."""

    def build(rows, **options):
        columns = None if isinstance(rows, np.ndarray) else [name for name in rows[0] if name.startswith("x")]
        options |= {"columns": columns, "learner": "none", "similarity": "euclidean", "index": kind}
        items = Collection.build(rows, path=tmp_path / "items", **options)
        assert items.info()["index"] == (kind if len(rows) >= 100 else "flat")
        return items

    return build


@pytest.fixture(scope="session")
def files_in():
    """Every file and folder under a path, with the files' bytes."""
    return lambda root: {str(each.relative_to(root)): each.is_file() and each.read_bytes() for each in root.rglob("*")}


class Child:
    """Runs a function in a forked process."""

    def __init__(self, work):
        reader, writer = os.pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # forking beside threads is what some tests are about
            self.pid = os.fork()
        if not self.pid:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(50)  # a deadlock fails the test
                try:
                    outcome = work(), None
                except BaseException:
                    outcome = None, traceback.format_exc()
                with os.fdopen(writer, "wb") as pipe:
                    pickle.dump(outcome, pipe)
            finally:
                os._exit(0)
        os.close(writer)
        self._reader = reader

    def result(self):
        """What the function returned, or the signal that ended the process."""
        with os.fdopen(self._reader, "rb") as pipe:
            sent = pipe.read()
        status = os.waitpid(self.pid, 0)[1]
        if os.WIFSIGNALED(status):
            return signal.Signals(os.WTERMSIG(status))
        value, failure = pickle.loads(sent)
        assert failure is None, failure
        return value


@pytest.fixture(scope="session")
def child():
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    return Child
