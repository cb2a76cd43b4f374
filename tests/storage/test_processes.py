"""Threads, processes, forks and folders."""

import os
import shutil
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import numpy as np
import pytest

from simsearch import Collection, SimsearchError
from simsearch.errors import StorageError
from simsearch.storage import folder_store
from simsearch.storage.catalog import Catalog
from simsearch.storage.state import State

ROWS = np.random.default_rng(0).normal(size=(600, 4))
pytestmark = pytest.mark.filterwarnings("ignore:.*is being rebuilt")


def build(path, count=200):
    return Collection.build(ROWS[:count], learner="none", index="ivf", path=path)


def answers(items):
    return items.search(ROWS[:5]).to_dicts()


@pytest.mark.parametrize("stored", [True, False])
def test_four_threads_search_while_one_writes(kind, stored, rows_of, tmp_path):
    rows = rows_of(ROWS, id=list(map(str, range(600))))
    options = {"learner": "none", "similarity": "euclidean", "index": kind}
    items = Collection.build(rows[:200], path=tmp_path / "items" if stored else None, **options)
    done, searched = threading.Event(), threading.Semaphore(0)

    def search():
        while not done.wait(0.002):
            searched.release()
            hits = items.search(ROWS[300], 5)
            found = hits.ids[0].astype(int)
            assert hits.fields == [[rows[row] for row in found]]
            assert np.allclose(-hits.scores, np.linalg.norm(ROWS[found] - ROWS[300], axis=1), atol=1e-4)
            assert len(items) in (200, 240)  # no batch is seen in part

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(search) for _ in range(4)]
        try:
            for start in range(0, 400, 40):
                items.add(rows[start + 200 : start + 240])
                items.remove(range(start, start + 40))
                assert searched.acquire(timeout=30)
        finally:
            done.set()
        for reader in readers:
            reader.result()


def test_a_reader_sees_whole_states_while_another_process_writes(euclidean, child):
    items = euclidean(ROWS[:200])
    early = items.search(ROWS[:1], 1)

    def write():
        other = Collection.open(items.path)
        for start in range(200, 600, 50):
            other.add(ROWS[start : start + 50])
            if start % 200 == 0:
                other.retrain(force=True)

    writer, counts = child(write), [0]
    while not os.waitid(os.P_PID, writer.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        found = items.search(ROWS[0], 1000).ids[0].astype(int)
        assert sorted(found) == list(range(len(found)))
        counts.append(len(found))
    assert writer.result() is None
    assert counts == sorted(counts)
    assert not any(count % 50 for count in counts)
    assert (len(items), items.info()["can_roll_back"]) == (600, True)
    assert list(early.fields[0][0].values()) == ROWS[0].tolist()  # though its files are deleted by now


def test_writers_take_turns_and_lose_nothing(tmp_path, child):
    items = build(tmp_path / "items")

    def write():
        return [id for start in range(0, 80, 10) for id in items.add(ROWS[start : start + 10])]

    writers = [child(write) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        batches = [*pool.map(lambda _: write(), range(2)), *(writer.result() for writer in writers)]
    assert len({id for batch in batches for id in batch}) == 320
    assert len(items) == 520
    assert all(items.get(batch) == items.get(range(80)) for batch in batches)


def test_a_second_writer_gives_up_with_a_clear_error_while_readers_go_on(tmp_path, monkeypatch):
    items = build(tmp_path / "items")
    monkeypatch.setattr(folder_store, "LOCK_SECONDS", 0.05)
    with items._store.writing(), ThreadPoolExecutor(1) as pool:
        with pytest.raises(StorageError, match="Another writer"):
            pool.submit(Collection.open(items.path).remove, "1").result()
        assert answers(Collection.open(items.path)) == answers(items)


def test_rows_read_for_a_collection_that_was_replaced_are_refused(tmp_path):
    items = build(tmp_path / "items")
    writing = items._store.writing

    def after_a_rebuild():
        Collection.build(ROWS[:9, :2], learner="none", path=items.path, force=True)
        return writing()

    items._store.writing = after_a_rebuild
    with pytest.raises(SimsearchError, match="built again"):
        items.add(ROWS[:1])


def test_a_child_searches_after_its_parent_did_on_several_threads(euclidean, child):
    items, threads = euclidean(ROWS), faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(2)
    try:
        faiss.knn(ROWS.astype(np.float32), ROWS.astype(np.float32), 1)  # starts OpenMP's threads
        expected = items.search(ROWS).ids.tolist()
        assert child(lambda: items.search(ROWS).ids.tolist()).result() == expected
    finally:
        faiss.omp_set_num_threads(threads)


@pytest.mark.parametrize("held", ["memory", "folder", "transaction", "property"])
def test_a_child_writes_though_a_thread_held_a_lock_at_the_fork(held, tmp_path, child):
    items, holding, forked = build(None if held == "memory" else tmp_path / "items"), *[threading.Event() for _ in "ab"]

    def pause():
        holding.set()
        forked.wait(0.3 if held == "transaction" else 30)  # a fork waits for a transaction to end

    class Slow:
        @property
        def shards(self):
            return pause() or ()

    def hold():
        if held == "property":
            State.live.__get__(Slow())
            return
        with Catalog(items.path / "catalog.sqlite").writing() if held == "transaction" else items._store.writing():
            pause()

    thread = threading.Thread(target=hold)
    thread.start()
    holding.wait()
    writer = child(lambda: (items.add(ROWS[:1]), len(items)))
    forked.set()
    thread.join()
    assert writer.result() == (["200"], 201)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_read_only_folder_answers_and_refuses_writes(damaged, child, files_in):
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        items = build(Path(name, "items"))
        items.add(ROWS[300:302])
        expected = answers(items)
        items.info()  # imports what the child will need
        if damaged:
            next(items.path.glob("parts/index-*")).unlink()
        before = files_in(items.path)
        for each in (Path(name), *Path(name).rglob("*")):
            each.chmod(0o555 if each.is_dir() else 0o444)

        def use():
            if os.getuid() == 0:
                os.setuid(65534)
            opened = Collection.open(items.path)
            assert opened.info()["items"] == 202
            for write in (lambda: opened.remove("1"), lambda: opened.save(Path(name, "copy"))):
                with pytest.raises(StorageError, match="cannot be written"):
                    write()
            return answers(opened)

        assert child(use).result() == expected
        assert files_in(items.path) == before


def test_a_moved_or_copied_folder_lives_on_alone(tmp_path):
    items = build(tmp_path / "items")
    items.add(ROWS[300:302])
    expected = answers(items)
    copied = Collection.open(shutil.copytree(items.path, tmp_path / "copy é?#%20"))
    moved = Collection.open(items.path.rename(tmp_path / "moved"))
    assert answers(copied) == answers(moved) == expected
    copied.add(ROWS)
    moved.remove("0")
    assert (len(copied), len(moved)) == (802, 201)
    with pytest.raises(SimsearchError, match="no such folder"):
        items.remove("0")
    assert not items.path.exists()


def test_a_reader_follows_a_folder_that_was_restored_and_then_changed_otherwise(tmp_path):
    items = build(tmp_path / "items")
    shutil.copytree(items.path, tmp_path / "backup")
    items.remove("1")
    shutil.rmtree(items.path)
    restored = Collection.open((tmp_path / "backup").rename(items.path))
    restored.remove("2")
    restored.remove("3")
    assert answers(items) == answers(restored)


@pytest.mark.parametrize(
    "names", [["notes.txt"], ["parts/wheel.txt"], ["catalog.sqlite"], ["catalog.sqlite", "parts/wheel.txt"], [""]]
)
def test_what_is_not_a_collection_is_never_replaced(names, tmp_path, files_in):
    target = tmp_path / "mine"
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text("mine")
    before = files_in(tmp_path)
    for call in (
        lambda: Collection.build(ROWS, learner="none", path=target, force=True),
        lambda: build(None).save(target, force=True),
        lambda: Collection.open(target),
    ):
        with pytest.raises(SimsearchError, match="mine"):
            call()
    assert files_in(tmp_path) == before


def test_a_failed_build_leaves_nothing_and_force_spares_other_files(tmp_path, files_in):
    (tmp_path / "empty").mkdir()
    for target in (tmp_path / "empty", tmp_path / "new" / "deep"):
        with pytest.raises(SimsearchError, match="absent"):
            Collection.build(ROWS, label="absent", path=target)
    assert files_in(tmp_path) == {"empty": False}
    items = build(tmp_path / "empty")
    for name in ("notes.txt", "parts/notes.txt"):
        (items.path / name).write_text("mine")
    Collection.build(ROWS[:9], learner="none", path=items.path, force=True)
    assert len(items) == 9
    assert [file.read_text() for file in items.path.rglob("notes.txt")] == ["mine"] * 2


def test_a_killed_writer_frees_the_lock_though_a_child_of_it_lives_on(tmp_path, child, monkeypatch):
    items, (reader, writer) = build(tmp_path / "items"), os.pipe()
    monkeypatch.setattr(folder_store, "LOCK_SECONDS", 30)

    def die_writing():
        with items._store.writing():
            child(lambda: (os.close(writer), os.read(reader, 1)))
            os.kill(os.getpid(), signal.SIGKILL)

    dead = child(die_writing)
    os.waitid(os.P_PID, dead.pid, os.WEXITED | os.WNOWAIT)
    try:
        items.remove("1")
    finally:
        os.close(writer)  # lets the orphan end
        os.close(reader)
    assert (dead.result(), len(items)) == (signal.SIGKILL, 199)
