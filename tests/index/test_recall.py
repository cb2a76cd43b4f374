"""The recall holds beyond the searches that it was measured on, and `auto` chooses by work."""

import pickle

import faiss
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from simsearch import Collection
from simsearch.index import building, kinds
from simsearch.index.auto import BuiltIn
from simsearch.index.exact import rescore
from simsearch.index.vector_index import Selection, Tuning, VectorIndex


def long_vectors(count, seed=0, width=96):
    """(rows, their clusters): overlapping clusters in 16 directions, with a little noise in all."""
    fixed = np.random.default_rng(0)
    centres = fixed.normal(size=(30, 16))
    basis = fixed.normal(size=(16, width)) / 4
    rng = np.random.default_rng(seed + 1)
    clusters = rng.integers(30, size=count)
    rows = (1.5 * centres[clusters] + rng.normal(size=(count, 16))) @ basis + 0.1 * rng.normal(size=(count, width))
    return rows.astype(np.float32), clusters


ITEMS, CLUSTERS = long_vectors(4000)
QUERIES = long_vectors(200, seed=1)[0]


def build(kind, metric="l2", vectors=ITEMS, total=0):
    own = np.arange(0, len(vectors), len(vectors) // 500)
    return building.build_index(vectors, metric, kind, 0.95, vectors[own], own, 0, total)


def recall(index, queries, k=10, mask=None):
    true = queries @ ITEMS.T if index.metric == "ip" else -cdist(queries, ITEMS, "sqeuclidean")
    values, positions = index.search(queries, k, None if mask is None else Selection(mask))
    np.testing.assert_allclose(values, np.take_along_axis(true, positions, 1), rtol=1e-4, atol=1e-3)
    assert (np.diff(values) <= 0).all()
    if mask is not None:
        assert mask[positions].all()
        true[:, ~mask] = -np.inf
    best = np.argpartition(-true, k)[:, :k]
    return (positions[:, :, None] == best[:, None, :]).any(axis=1).mean()


@pytest.fixture(scope="module", params=[("fast-scan", "l2"), ("fast-scan", "ip"), ("ivf", "l2")], ids="-".join)
def index(request):
    name, metric = request.param
    built = build(kinds.FastScan() if name == "fast-scan" else kinds.Ivf(), metric)
    assert built.tuning.effort
    return built


@pytest.mark.parametrize("k", [1, 10, 40, 100, 200, 500])
def test_any_number_of_hits(index, k):
    assert recall(index, QUERIES, k) >= 0.935


@pytest.mark.parametrize("mask", [np.arange(4000) % 30 > 0, np.arange(4000) % 7 == 0, CLUSTERS < 5, CLUSTERS < 20])
def test_any_filter(index, mask):
    assert recall(index, QUERIES, mask=mask) >= 0.935
    assert np.mean([recall(index, query[None], mask=mask) for query in QUERIES[:20]]) >= 0.9


def test_queries_from_between_the_clusters(index):
    between = (QUERIES + QUERIES[::-1] - np.roll(QUERIES, 7, axis=0)) / np.float32(1.5)
    once = Tuning(index.tuning.kind, index.tuning.effort, spare=index.tuning.spare)
    assert recall(VectorIndex(ITEMS, index.metric, once, index.index), between) + 0.01 < recall(index, between)
    assert recall(index, between) >= 0.93


def test_no_queries(index):
    assert index.search(QUERIES[:0], 5)[1].shape == (0, 5)


@pytest.mark.parametrize("metric", ["l2", "ip"])
def test_a_large_batch_of_long_vectors_is_scored_as_its_rows_are(metric):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(300, 256)).astype(np.float32)
    positions = rng.integers(-1, 20, size=(300, 4))
    alone = [rescore(vectors[[row]], vectors, metric, positions[[row]]) for row in range(300)]
    assert np.array_equal(rescore(vectors, vectors, metric, positions), np.concatenate(alone))


@pytest.mark.parametrize("most_compared", [100_000, 3000])
def test_auto_takes_fast_scan_for_long_vectors_and_the_same_each_time(monkeypatch, most_compared):
    monkeypatch.setattr(building, "_MOST_COMPARED", most_compared)
    monkeypatch.setattr(building, "_SAMPLE_ROWS", 2500)
    first, second = (build(BuiltIn(), total=12_000) for _ in range(2))
    assert first.tuning.kind == kinds.FastScan(directions=32)
    assert first.tuning == second.tuning
    assert first.index.ntotal == len(ITEMS)


def test_auto_takes_ivf_where_four_bits_cannot_tell_neighbours_apart():
    tight = (ITEMS[CLUSTERS] * 100 + ITEMS).astype(np.float32)
    assert build(BuiltIn(), vectors=tight, total=20_000).tuning.kind == kinds.Ivf()


@pytest.mark.parametrize("distinct", [1, 3])
def test_fast_scan_takes_rows_that_are_all_copies(distinct):
    vectors = ITEMS[np.arange(1200) % distinct]
    values = build(kinds.FastScan(), vectors=vectors).search(vectors[:3], 10)[0]
    assert np.array_equal(values, np.zeros((3, 10)))


@pytest.mark.parametrize("similarity", ["euclidean", "cosine"])
def test_fast_scan_reopens_pickles_and_exports(tmp_path, similarity):
    collection = Collection.build(ITEMS[:2000], similarity=similarity, index="fast-scan")
    hits = collection.search(QUERIES).ids
    collection.save(tmp_path / "items")
    reopened = Collection.open(tmp_path / "items")
    assert reopened.info()["index"] == "fast-scan"
    assert np.array_equal(reopened.search(QUERIES).ids, hits)
    assert np.array_equal(pickle.loads(pickle.dumps(collection)).search(QUERIES).ids, hits)

    reopened.export("faiss", tmp_path / "items.faiss")
    exported = faiss.read_index(str(tmp_path / "items.faiss")).search(collection.transform(QUERIES), 10)[1]
    true = collection.search(QUERIES, exact=True).ids.astype(int)
    assert (exported[:, :, None] == true[:, None, :]).any(axis=1).mean() >= 0.92
