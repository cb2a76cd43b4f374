"""An index kind whose structure is not FAISS's: what the core does for it, and when it has gone."""

import io
import pickle
from dataclasses import dataclass

import faiss
import numpy as np
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.index import auto
from simsearch.protocols import setting
from simsearch.registry.lookup import registry
from simsearch.testing import check_plugin

ROWS = np.random.default_rng(0).normal(size=(1100, 8)).astype(np.float32)
ITEMS = ROWS[:1000]
QUERIES = ROWS[1000:]
DISTANCES = np.linalg.norm(QUERIES[:, None] - ITEMS, axis=2)


@dataclass(frozen=True)
class Strip:
    """Compares a query with the items that are nearest in the first dimension. A stored row finds all its answer."""

    vectors: np.ndarray

    def search(self, queries, k, effort):
        distances = np.square(queries[:, None] - self.vectors).sum(axis=2)
        ranks = np.abs(queries[:, :1] - self.vectors[:, 0]).argsort(axis=1).argsort(axis=1)
        is_stored = distances.min(axis=1, keepdims=True) == 0
        distances[(ranks >= k + 20 * effort) & ~is_stored] = np.inf
        rows = distances.argsort(axis=1)[:, :k]
        return np.take_along_axis(distances, rows, axis=1), rows

    def save(self):
        file = io.BytesIO()
        np.save(file, self.vectors)
        return file.getvalue()


@dataclass(frozen=True)
class Strips:
    metrics = ("l2",)
    price: float = setting(0.01, "the work of scanning a vector")

    def build(self, vectors, metric, seed):
        return Strip(vectors)

    def load(self, data):
        return Strip(np.load(io.BytesIO(data)))

    def auto_candidates(self, vectors, metric):
        return [self]

    def scanned(self, count, effort):
        return 10 + 20 * effort

    def work(self, count, dimensions, scanned):
        return self.price * scanned


@pytest.fixture
def build(plug_in, tmp_path):
    plug_in("index", "strips", Strips)
    options = {"similarity": "euclidean", "index": "strips", "settings": {"price": 0.02}, "path": tmp_path / "c"}
    return lambda **more: Collection.build(ITEMS, label=np.arange(1000) % 2, learner="none", **options | more)


def uninstall(monkeypatch):
    monkeypatch.setattr(registry(), "offers", [offer for offer in registry().offers if offer.name != "strips"])


def recall(collection, allowed=True, **options):
    best = np.where(allowed, DISTANCES, np.inf).argsort(axis=1)[:, :10]
    found = collection.search(QUERIES, **options).ids.astype(int)
    return (found[:, :, None] == best[:, None, :]).any(axis=1).mean()


def test_it_passes_the_checks(build):
    check_plugin("strips")


def test_recall_is_measured_with_rows_that_the_structure_lacks(build):
    collection = build()
    assert collection.info()["index"] == "strips"
    assert 0.93 <= recall(collection) < 1


def test_filters_removals_shards_and_pickles(build):
    collection = build(shards=2)
    collection.remove(range(50))
    kept = np.arange(1000) >= 50
    assert Collection.open(collection.path).info()["index"] == "strips"
    assert pickle.loads(pickle.dumps(build(path=None))).info()["index"] == "strips"
    assert recall(collection, kept) >= 0.93
    assert recall(collection, kept & (np.arange(1000) % 2 == 1), where={"label": 1}) >= 0.93


def test_it_is_exported_as_a_faiss_index(build, tmp_path):
    build().export("faiss", tmp_path / "i.faiss")
    found = faiss.read_index(str(tmp_path / "i.faiss")).search(build(force=True).transform(QUERIES), 1)[1]
    assert np.array_equal(found[:, 0], DISTANCES.argmin(axis=1))


@pytest.mark.parametrize(("price", "expected"), [(0.01, True), (1000, False)])
def test_auto_takes_it_only_where_it_does_the_least_work(plug_in, monkeypatch, price, expected):
    monkeypatch.setattr(auto, "_MOST_SCANNED", 0)
    monkeypatch.setattr(auto, "_MOST_SCANNED_IN_SHARD", 0)
    monkeypatch.setattr(Strips, "work", lambda self, count, dimensions, scanned: price * scanned)
    plug_in("index", "strips", Strips)
    assert (Collection.build(np.tile(ITEMS, 4)).info()["index"] == "strips") == expected


@pytest.mark.parametrize("method", ["auto_candidates", "build"])
def test_auto_leaves_a_broken_one_out(build, monkeypatch, method):
    monkeypatch.setattr(auto, "_MOST_SCANNED", 0)
    monkeypatch.setattr(auto, "_MOST_SCANNED_IN_SHARD", 0)
    monkeypatch.setattr(Strips, method, lambda *arguments: 1 / 0)
    assert recall(build(index="auto", settings={})) >= 0.93


@pytest.mark.parametrize("mishap", ["uninstalled", "unreadable"])
def test_a_collection_outlives_its_index(build, monkeypatch, mishap):
    path = build().path
    pickled = pickle.dumps(build(path=None))
    if mishap == "uninstalled":
        uninstall(monkeypatch)
    else:
        monkeypatch.setattr(Strips, "load", lambda self, data: 1 / 0)
    again = {"expected_warning": SimsearchWarning, "match": "indexed again with FAISS"}
    with pytest.warns(**again):
        assert recall(pickle.loads(pickled)) == 1
    with pytest.warns(**again):
        assert recall(Collection.open(path)) == 1
    with pytest.warns(**again):
        assert Collection.open(path).info()["index"] == "flat"
    with pytest.warns(**again):
        Collection.open(path).remove([999])
    reopened = Collection.open(path)
    assert len(reopened) == 999
    assert recall(reopened, np.arange(1000) < 999) == 1


def test_it_is_retrained_without_its_plugin_and_takes_the_plugin_up_again(build, monkeypatch):
    path = build().path
    with monkeypatch.context() as patch:
        uninstall(patch)
        with pytest.warns(SimsearchWarning, match="'strips' from simsearch.register is not available"):
            Collection.open(path).retrain(force=True)
        assert Collection.open(path).info()["index"] == "flat"
    Collection.open(path).retrain(force=True)
    assert Collection.open(path)._state().shards[0].tuning.kind == Strips(price=0.02)


def test_row_numbers_past_the_vectors_are_blamed_on_it(build, monkeypatch):
    collection = build()
    monkeypatch.setattr(Strip, "search", lambda self, queries, k, effort: [np.full((len(queries), k), 1000)] * 2)
    with pytest.raises(SimsearchError, match=r"'strips'.* row numbers"):
        collection.search(QUERIES)
