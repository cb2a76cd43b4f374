"""Writers that die, or fill the disk, at every step of a write."""

import functools
import itertools
import os
import shutil
import signal
import sys

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.errors import StorageError
from simsearch.storage.manifest import parts_of

resource = pytest.importorskip("resource")

ROWS = np.random.default_rng(0).normal(size=(400, 4))
OPTIONS = {"learner": "none", "index": "ivf", "settings": {"holdout": False, "lists": 1}}
OPERATIONS = {"mkdir", "open", "flock", "write", "flush", "fsync", "unlink", "connect", "execute", "executescript"}
WRITES = {
    "add": lambda path: Collection.open(path).add(ROWS[200:203], ids=["0", "kept", "new"]),
    "remove": lambda path: Collection.open(path).remove(["1", "kept"]),
    "erase": lambda path: Collection.open(path).remove(["1", "kept"], erase=True),
    "fold": lambda path: Collection.open(path).add(ROWS[200:]),
    "feedback": lambda path: Collection.open(path).feedback([("1", "2", 1), ("1", "4", -1)]),
    "retrain": lambda path: Collection.open(path).retrain(force=True),
    "force": lambda path: Collection.build(ROWS[250:], path=path, force=True, **OPTIONS),
    "build": lambda path: Collection.build(ROWS[250:], path=path, **OPTIONS),
}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A collection with acknowledged writes that no fold has touched yet."""
    items = Collection.build(ROWS[:120], path=tmp_path_factory.mktemp("template") / "items", **OPTIONS)
    items.add(5 * ROWS[120:122], ids=["kept", "7"])
    items.remove("3")
    return items.path


def contents(path):
    """All that a user can see, with every file verified."""
    try:
        items = Collection.open(path)
    except SimsearchError as error:
        if "is not a collection" not in str(error):
            raise
        return None
    for part in parts_of(items._state()):
        assert part.value is not None
    hits = items.search(ROWS[:1], 1000)
    return items.info(thorough=False), hits.to_dicts(fields=False), items.search(ROWS[:5], 3).fields


@pytest.fixture(params=WRITES)
def trials(request, template, tmp_path):
    """Runs `attempt(write)` on a fresh copy, and says whether that left the "old" or the "new" collection."""
    path, name = tmp_path / "items", request.param
    write = functools.partial(WRITES[name], path)

    def reset():
        shutil.rmtree(path, ignore_errors=True)
        if name != "build":
            shutil.copytree(template, path)

    reset()
    old = contents(path)
    write()
    new = contents(path)
    assert old != new

    def trial(attempt):
        reset()
        outcome = attempt(write)
        found = contents(path)
        assert found in (old, new)
        if found is None:
            write()
        items = Collection.open(path)  # the next writer goes on, and clears what was left
        items.remove("5")
        needed = {part.record.name for part in parts_of(items._state()) if part.record}
        assert {file.name for file in path.glob("parts/*")} == needed
        return outcome, "old" if found == old else "new"

    return trial


def watched(write, deadly=None):
    """Write, but die before the operation numbered `deadly`. Returns the names of those on files and SQL."""
    names = []

    def watch(frame, event, function):
        ours = event == "c_call" and function.__name__ in OPERATIONS
        if ours and not any(part in frame.f_code.co_filename for part in ("zipfile", "numpy", "progress")):
            if len(names) == deadly:
                os.kill(os.getpid(), signal.SIGKILL)
            names.append(function.__name__)

    sys.setprofile(watch)
    write()
    sys.setprofile(None)
    return names


@pytest.mark.slow
def test_a_killed_writer_leaves_the_old_or_the_new(trials, child):
    def killed_at(deadly):
        return trials(lambda write: child(lambda: watched(write, deadly)).result())

    names, left = killed_at(None)
    assert left == "new"
    # Every sync and deletion is tried, and the end of each run of SQL, where it commits. Of the rest, every eleventh.
    points = [
        point
        for point, (name, following) in enumerate(itertools.pairwise([*names, None]))
        if name in ("fsync", "unlink") or (name == "execute") != (following == "execute") or point % 11 == 0
    ]
    outcomes = [killed_at(point) for point in points if point >= names.index("flock")]
    assert {outcome for outcome, _ in outcomes} == {signal.SIGKILL}
    assert [left for left, _ in itertools.groupby(left for _, left in outcomes)] == ["old", "new"]


@pytest.mark.parametrize("deadly", [False, True], ids=["error", "death"])
@pytest.mark.slow
def test_a_full_disk_leaves_the_old(trials, child, deadly, files_in, tmp_path):
    """With `deadly` the kernel kills the writer at the limit, which reaches inside SQLite's own commit."""

    def limited(write, size):
        before = files_in(tmp_path)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if deadly else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115  (the captured ones are files too)
        try:
            write()
        except StorageError as error:
            assert "disk space" in str(error)
            # The limit, unlike a full disk, can also stop SQLite from rolling back. The next process then does it.
            assert files_in(tmp_path) == before or list(tmp_path.glob("items/*-journal"))
            return "refused"
        return "done"

    sizes = [0, 30, 1000, 4000, 9000, 15_000, 19_000, 23_000, 10**6]
    outcomes = {trials(lambda write, size=size: child(lambda: limited(write, size)).result()) for size in sizes}
    assert outcomes == {(signal.SIGXFSZ if deadly else "refused", "old"), ("done", "new")}
