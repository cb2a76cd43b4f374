import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from simsearch import Collection, SimsearchError
from simsearch.index.exact import FAISS_METRICS, rescore, scan
from simsearch.index.kinds import Compressed, FastScan, Ivf
from simsearch.index.vector_index import Tuning, VectorIndex
from simsearch.similarities.emd import EarthMover


def clusters(count, width=12, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(40, width))[rng.integers(40, size=count)] * 2 + rng.normal(size=(count, width))


def overlap(found, true):
    return np.mean([len(set(a) & set(b)) / len(b) for a, b in zip(found.tolist(), true.tolist(), strict=True)])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(["l2", "ip", "l1"]),
    st.integers(1, 300),
    st.sampled_from([1, 2, 40, 400]),
    st.integers(1, 30),
    st.booleans(),
)
def test_a_scan_is_a_stable_sort_of_the_true_values(metric, count, queries, k, filtered):
    rng = np.random.default_rng(count)
    vectors, asked = (rng.integers(-2, 3, size=(n, 4)).astype(np.float32) for n in (count, queries))  # full of ties
    rows = np.arange(0, count, 1 + filtered)
    true = (
        asked @ vectors.T
        if metric == "ip"
        else -cdist(asked, vectors, {"l2": "sqeuclidean", "l1": "cityblock"}[metric])
    )
    values, positions = scan(asked, vectors, metric, k, rows if filtered else None)
    assert np.array_equal(positions, rows[np.argsort(-true[:, rows], kind="stable")[:, :k]])
    assert np.array_equal(values, np.take_along_axis(true, positions, 1))


@pytest.mark.parametrize("metric", ["l2", "ip"])
def test_a_scan_in_several_blocks_finds_the_true_hits(metric):
    vectors = clusters(3000).astype(np.float32)
    true = vectors[:200] @ vectors.T if metric == "ip" else -cdist(vectors[:200], vectors)
    assert overlap(scan(vectors[:200], vectors, metric, 10)[1], np.argsort(-true)[:, :10]) == 1


@pytest.mark.parametrize("effort", [1, 3, 500])
@pytest.mark.parametrize("metric", ["l2", "ip"])
@pytest.mark.parametrize("kind", [Ivf(), Compressed(), FastScan()], ids=repr)
def test_a_batch_fetches_what_faiss_own_search_does(kind, metric, effort):
    vectors = clusters(1000).astype(np.float32)
    built = kind.build(vectors, FAISS_METRICS[metric], 0)
    values, positions = VectorIndex(vectors, metric, Tuning(kind, 1), built).fetch(vectors[:100], 5, effort)
    true_values, true_positions = built.search(vectors[:100], 5, params=kind.parameters(min(effort, 25)))
    assert overlap(positions, true_positions) > 0.99
    np.testing.assert_allclose(values, true_values, rtol=1e-3, atol=1e-2)


def test_tight_clusters_far_apart_keep_their_order():
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(2000, 16)) * 0.1 + rng.choice([-1000, 1000], size=(2000, 1))).astype(np.float32)
    assert overlap(scan(vectors[:300], vectors, "l2", 10)[1], cdist(vectors[:300], vectors).argsort()[:, :10]) == 1


@pytest.mark.parametrize("recall", [0.95, 0.99])
@pytest.mark.parametrize("index", ["ivf", "hnsw", "compressed"])
def test_an_index_reaches_its_recall_on_new_queries(index, recall):
    rows = clusters(6000)
    collection = Collection.build(rows[:5000], index=index, settings={"recall": recall})
    scaled = (rows - rows[:5000].mean(axis=0)) / rows[:5000].std(axis=0)
    assert collection.info()["index"] == index
    assert (
        overlap(collection.search(rows[5000:]).ids.astype(int), cdist(scaled[5000:], scaled[:5000]).argsort()[:, :10])
        >= recall - 0.005
    )


def test_auto_scans_few_items_and_indexes_many():
    assert [Collection.build(clusters(count, 6)).info()["index"] for count in (2000, 25_000)] == ["flat", "ivf"]


def test_an_index_that_lacks_the_metric_is_refused():
    with pytest.raises(SimsearchError, match=r"compressed.*l1"):
        Collection.build(clusters(300), learner="none", similarity="manhattan", index="compressed")


@pytest.mark.parametrize(
    ("similarity", "oracle"),
    [
        ("euclidean", lambda a, b: -cdist(a, b)),
        ("manhattan", lambda a, b: -cdist(a, b, "cityblock")),
        ("cosine", lambda a, b: 1 - cdist(a, b, "cosine")),
        ("dot", lambda a, b: a @ b.T),
    ],
)
def test_an_unlearned_similarity_ranks_the_users_own_values(similarity, oracle):
    rows = clusters(220) * np.arange(1, 13) + 5
    hits = Collection.build(rows[:200], learner="none", similarity=similarity).search(rows[200:])
    np.testing.assert_allclose(hits.scores, -np.sort(-oracle(rows[200:], rows[:200]))[:, :10], rtol=1e-5)


def test_edit_distance_is_found_through_its_proxy(monkeypatch):
    monkeypatch.setattr("simsearch.index.proxy.MOST_CHEAP_SCAN", 5000)
    rng = np.random.default_rng(0)
    stems = rng.choice(list("abcdefgh"), size=(300, 14))[rng.integers(300, size=6040)]
    words = [
        "".join(row)
        for row in np.where(rng.random(stems.shape) < 0.15, rng.choice(list("abcdefgh"), stems.shape), stems)
    ]
    collection = Collection.build(words[:6000], learner="none", similarity="edit")
    true = -np.sort([[Levenshtein.distance(query, word) for word in words[:6000]] for query in words[6000:]])[:, :10]
    assert 0 < collection._state().shards[0].depth < 1000
    assert np.array_equal(collection.search(words[6000:], exact=True).scores, true)
    assert (collection.search(words[6000:]).scores >= true[:, -1:]).mean() >= 0.93


@pytest.mark.slow
def test_emd_search_on_the_digits_needs_a_fraction_of_the_evaluations(monkeypatch):
    images = load_digits().images[:620].reshape(-1, 4, 2, 4, 2).sum(axis=(2, 4)).reshape(-1, 16)
    monkeypatch.setattr("simsearch.index.proxy._COSTLY_QUERIES", 8)
    collection = Collection.build(images[:612], learner="none", similarity="emd", settings={"grid": "4x4"})
    queries = images[612:]
    true = collection.search(queries, exact=True)
    counts = []
    pairwise = EarthMover.pairwise
    monkeypatch.setattr(
        EarthMover, "pairwise", lambda self, a, b: counts.append(len(a) * len(b)) or pairwise(self, a, b)
    )
    assert overlap(collection.search(queries).ids, true.ids) >= 0.95
    assert 0 < sum(counts) <= len(queries) * 612 / 3


@pytest.mark.parametrize("metric", ["l2", "ip", "l1"])
def test_a_missing_hit_scores_below_all_others(metric):
    vectors = np.ones((3, 4), np.float32)
    assert np.isneginf(rescore(vectors[:1], vectors, metric, np.array([[2, -1]]))).tolist() == [[False, True]]


def test_a_lone_query_is_answered_as_in_a_batch_when_hits_tie_or_run_short():
    vectors = np.random.default_rng(0).integers(-3, 4, size=(2000, 4)).astype(np.float32)
    index = faiss.index_factory(4, "IVF200,Flat")  # lists of about ten, of which one is probed
    index.train(vectors)
    index.add(vectors)
    searcher = VectorIndex(vectors, "l2", Tuning(Ivf(), 1), index)
    queries = vectors[:60]
    lacking = (searcher.fetch(queries, 10, 1)[1] < 0).any(axis=1)
    assert 0 < lacking.sum() < len(queries)
    values, positions = searcher.search(queries, 10)
    assert positions.min() >= 0
    for row, query in enumerate(queries):
        alone = searcher.search(query[None], 10)
        assert np.array_equal(alone[0][0], values[row]) and np.array_equal(alone[1][0], positions[row])
