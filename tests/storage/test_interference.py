"""Whatever happens to a folder or its lock during a write, the writer harms nothing and loses nothing in silence."""

import itertools
import shutil
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.errors import StorageError
from simsearch.storage import folder_store
from simsearch.storage.catalog import Catalog
from simsearch.storage.writer import Writer

ROWS = np.random.default_rng(0).normal(size=(400, 4))
PLAIN = {"learner": "none", "index": "flat"}
WRITES = {
    "add": lambda items: items.add(ROWS[:2], ids=["a", "b"]),
    "fold": lambda items: items.add(ROWS[200:]),
    "remove": lambda items: items.remove("1"),
    "feedback": lambda items: items.feedback([("1", "2")]),
    "withdraw": lambda items: items.withdraw([("4", "5")]),
    "rollback": lambda items: items.rollback(),
    "force": lambda items: Collection.build(ROWS[:9], path=items.path, force=True, **PLAIN),
}


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    root = tmp_path_factory.mktemp("templates")
    live = Collection.build(ROWS[:50], path=root / "live", **PLAIN)
    live.retrain(force=True)
    live.feedback([("4", "5")])
    Collection.build(ROWS[100:170], path=root / "new", **PLAIN)
    return root


@pytest.fixture
def root(templates, tmp_path):
    return shutil.copytree(templates, tmp_path / "root")


def contents(path):
    items = Collection.open(path)
    items.info()  # verifies every file
    return items.search(ROWS[:1], 1000).to_dicts(), items.judgements().to_dicts()


def before_commit(monkeypatch, interfere):
    """Interfere once, when the next writer has written its files."""
    committing = Writer.committing

    def interfered(self, *arguments, **options):
        monkeypatch.setattr(Writer, "committing", committing)
        interfere()
        return committing(self, *arguments, **options)

    monkeypatch.setattr(Writer, "committing", interfered)


def swap(root):
    (root / "live").rename(root / "old")
    (root / "new").rename(root / "live")


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("newcomer", ["another build", "a copy"])
def test_a_folder_that_is_swapped_in_is_left_alone(write, newcomer, root, monkeypatch, files_in):
    if newcomer == "a copy":  # which has the same generation
        shutil.rmtree(root / "new")
        shutil.copytree(root / "live", root / "new")
    old = files_in(root / "live")
    new = files_in(root / "new")
    before_commit(monkeypatch, lambda: swap(root))
    with pytest.raises(StorageError, match="moved, removed or replaced"):
        write(Collection.open(root / "live"))
    assert files_in(root / "live") == new
    assert files_in(root / "old") == old


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_link_that_is_turned_to_another_build(write, root, monkeypatch, files_in):
    def turn():
        link.unlink()
        link.symlink_to("new")

    link = root / "link"
    link.symlink_to("live")
    before = [files_in(root / name) for name in ("live", "new")]
    items = Collection.open(link)
    before_commit(monkeypatch, turn)
    with pytest.raises(StorageError, match="moved, removed or replaced"):
        write(items)
    assert [files_in(root / name) for name in ("live", "new")] == before
    assert len(items) == 70


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("built_again", [False, True])
def test_a_folder_that_is_deleted(write, built_again, root, monkeypatch):
    def delete():
        shutil.rmtree(root / "live")
        if built_again:
            Collection.build(ROWS[:7], path=root / "live", **PLAIN)

    before_commit(monkeypatch, delete)
    with pytest.raises(StorageError, match="moved, removed or replaced"):
        write(Collection.open(root / "live"))
    if built_again:
        assert Collection.open(root / "live").info()["items"] == 7
    else:
        assert not (root / "live").exists()


@pytest.mark.parametrize("slow", WRITES)
@pytest.mark.parametrize("quick", ["add", "fold", "feedback"])
def test_of_two_writers_with_no_lock_between_them_the_later_is_refused(slow, quick, root, monkeypatch):
    expected = Collection.open(shutil.copytree(root / "live", root / "expected"))
    WRITES[quick](expected)

    def overtake():
        (root / "live" / "simsearch.lock").unlink()
        WRITES[quick](Collection.open(root / "live"))

    before_commit(monkeypatch, overtake)
    with pytest.raises(StorageError, match="Another writer changed"):
        WRITES[slow](Collection.open(root / "live"))
    assert contents(root / "live") == contents(expected.path)


def test_a_writer_whose_files_another_has_swept_commits_nothing(root, monkeypatch):
    def sweep():
        (root / "live" / "simsearch.lock").unlink()
        Collection.open(root / "live").remove([])

    before = contents(root / "live")
    before_commit(monkeypatch, sweep)
    with pytest.raises(StorageError, match="Another writer changed"):
        WRITES["fold"](Collection.open(root / "live"))
    assert contents(root / "live") == before


def test_of_two_first_builds_with_no_lock_between_them_the_later_is_refused(tmp_path, monkeypatch):
    def overtake():
        (tmp_path / "simsearch.lock").unlink()
        Collection.build(ROWS[:7], path=tmp_path, **PLAIN)

    before_commit(monkeypatch, overtake)
    with pytest.raises(StorageError, match="Another writer changed"):
        Collection.build(ROWS[:9], path=tmp_path, **PLAIN)
    assert Collection.open(tmp_path).info()["items"] == 7


def test_a_writer_that_waits_for_the_lock_does_not_make_a_moved_folder_again(root, monkeypatch):
    monkeypatch.setattr(folder_store, "LOCK_SECONDS", 20)
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: (root / "live").rename(root / "old"))
    monkeypatch.setattr("simsearch.storage.writer.time", clock)  # its own, since any other thread may sleep too
    failures = []

    def wait():
        try:
            Collection.open(root / "live").remove("1")
        except StorageError as error:
            failures.append(str(error))

    with Collection.open(root / "live")._store.writing():
        waiter = threading.Thread(target=wait)
        waiter.start()
        waiter.join()
    assert "moved, removed or replaced" in failures[0]
    assert not (root / "live").exists()


def test_a_commit_that_a_swap_overtakes_leaves_the_new_folders_journal_alone(root):
    """SQLite would delete it by its path, though another writer is using it, and leave its own to undo the commit."""
    journal = root / "live" / "catalog.sqlite-journal"
    with Catalog(root / "live" / "catalog.sqlite").writing() as transaction:
        transaction.feedback.clear()
        swap(root)
        journal.write_bytes(bytes(512))
    assert journal.read_bytes() == bytes(512)
    assert not len(Collection.open(root / "old").judgements())


@pytest.mark.parametrize("name", ["add", "fold"])
def test_a_swap_at_any_step_of_a_write(name, templates, tmp_path):
    """The new build stays whole. A write is in one of the two folders if it was acknowledged, and else in neither."""
    steps = {"open", "stat", "flock", "fsync", "unlink", "connect", "execute"}

    def attempt(root, moment):
        """(whether the write was acknowledged, whether it came as far as the swap)."""
        calls = itertools.count()
        items = Collection.open(root / "live")

        def watch(frame, event, function):
            ours = event == "c_call" and function.__name__ in steps and "zipfile" not in frame.f_code.co_filename
            if ours and next(calls) == moment:
                swap(root)

        sys.setprofile(watch)
        try:
            return len(WRITES[name](items)), next(calls) > moment
        except SimsearchError:
            return 0, True
        finally:
            sys.setprofile(None)

    outcomes = set()
    for moment in itertools.count(0, 3):
        root = shutil.copytree(templates, tmp_path / str(moment))
        acknowledged, swapped = attempt(root, moment)
        if not swapped:
            break
        counts = [Collection.open(root / folder).info()["items"] for folder in ("old", "live")]
        assert counts in ([50 + acknowledged, 70], [50, 70 + acknowledged]), moment
        outcomes.add(bool(acknowledged))
    assert outcomes == {False, True}
