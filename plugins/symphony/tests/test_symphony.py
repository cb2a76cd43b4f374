import numpy as np
import pytest
from rabitqlib import SymqgIndex

from simsearch import Collection, SimsearchWarning
from simsearch.testing import check_plugin

rng = np.random.default_rng(0)
ROWS = (rng.normal(size=(2300, 20)) @ rng.normal(size=(20, 64))).astype(np.float32)
ITEMS = ROWS[:2000]
QUERIES = ROWS[2000:]


def recall(collection, true_scores, **options):
    best = np.argsort(-true_scores)[:, :10]
    found = collection.search(QUERIES, **options).ids.astype(int)
    return (found[:, :, None] == best[:, None, :]).any(axis=1).mean()


def minus_distances():
    return -np.linalg.norm(QUERIES[:, None] - ITEMS, axis=2)


def cosines():
    return QUERIES @ ITEMS.T / np.outer(np.linalg.norm(QUERIES, axis=1), np.linalg.norm(ITEMS, axis=1))


def test_conforms():
    check_plugin("symphony")


@pytest.mark.parametrize(("similarity", "oracle"), [("euclidean", minus_distances), ("cosine", cosines)])
def test_new_queries_get_the_recall_and_true_scores_after_reopening(tmp_path, similarity, oracle):
    Collection.build(
        ITEMS, label=np.arange(2000) % 2, learner="none", similarity=similarity, index="symphony", path=tmp_path / "c"
    )
    collection = Collection.open(tmp_path / "c")
    true = oracle()
    hits = collection.search(QUERIES)
    assert collection.info()["index"] == "symphony"
    np.testing.assert_allclose(hits.scores, np.take_along_axis(true, hits.ids.astype(int), axis=1), atol=1e-4)
    assert recall(collection, true) >= 0.94
    assert recall(collection, np.where(np.arange(2000) % 2, true, -np.inf), where={"label": 1}) >= 0.94


def test_a_file_that_rabitqlib_no_longer_reads_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(SymqgIndex, "save", lambda self, path: path.write_bytes(b"of another version" * 100))
    Collection.build(ITEMS, similarity="euclidean", index="symphony", path=tmp_path / "c")
    with pytest.warns(SimsearchWarning, match="indexed again with FAISS"):
        assert recall(Collection.open(tmp_path / "c"), minus_distances()) == 1


@pytest.mark.parametrize("distinct", [1, 3])
def test_rows_that_are_all_copies(distinct):
    collection = Collection.build(ITEMS[np.arange(600) % distinct], similarity="euclidean", index="symphony")
    assert not collection.search(ITEMS[:distinct]).scores.any()
