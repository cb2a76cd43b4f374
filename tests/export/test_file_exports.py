import errno
import json
import os
from dataclasses import dataclass
from pathlib import Path

import faiss
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from simsearch import Collection, SimsearchError, SimsearchWarning


@pytest.fixture
def data(planted):
    """(rows, labels, queries), in columns of very different units."""
    rows, labels = planted(620, 5)
    rows = rows * [1, 100, 0.01, 5, 1] + [0, 1000, 0, -3, 50]
    return rows[:600], labels[:600], rows[600:]


def changed(rows, labels, **options):
    """Shards with a removed item and a tail. Its ids are the rows' numbers, from 1."""
    items = Collection.build(rows[:-5], label=labels[:-5], shards=2, **options)
    items.add(rows[-5:], label=labels[-5:])
    items.remove(["0"])
    return items


@pytest.mark.parametrize("learner", ["none", "mahalanobis", "bilinear", "weighted-diff"])
def test_the_matrix_gives_the_scores(learner, data, tmp_path):
    rows, labels, queries = data
    items = Collection.build(rows, label=labels, learner=learner)
    items.export("matrix", tmp_path / "m.npz")
    saved = np.load(tmp_path / "m.npz")
    assert saved["form"] == learner.replace("none", "mahalanobis")
    if learner == "bilinear":
        scores = (queries - saved["mean"]) @ saved["A"] @ (rows - saved["mean"]).T
    elif learner == "weighted-diff":
        scores = -cdist(queries, rows, "cityblock", w=saved["weights"])
    else:
        np.testing.assert_allclose(saved["L"].T @ saved["L"], saved["A"])
        scores = -cdist(queries, rows, "mahalanobis", VI=saved["A"])
    hits = items.search(queries, exact=True)
    np.testing.assert_allclose(hits.scores, -np.sort(-scores)[:, :10], rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(hits.scores, np.take_along_axis(scores, hits.ids.astype(int), 1), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("learner", ["none", "neighbors", "mahalanobis", "bilinear", "weighted-diff"])
def test_a_map_on_embeddings_is_used_with_numpy_alone(learner, planted, tmp_path):
    rows, labels = planted(130, 12)
    embeddings = [{"embedding": row} for row in (3 * rows + 1).tolist()]
    items = Collection.build(embeddings[10:], label=labels[10:], learner=learner, settings={"holdout": False})
    items.export("matrix", tmp_path / "m.npz")
    saved = np.load(tmp_path / "m.npz")
    assert saved["unit"]
    centred = normalize(3 * rows + 1) - saved["mean"]
    queries, vectors = centred[:10] @ saved["queries"], centred[10:] @ saved["items"]
    scores = {
        "cosine": -cdist(normalize(queries), normalize(vectors)),
        "mahalanobis": -cdist(queries, vectors),
        "bilinear": queries @ vectors.T,
        "weighted-diff": -cdist(queries, vectors, "cityblock"),
    }[saved["form"].item()]
    np.testing.assert_allclose(items.search(embeddings[:10]).scores, -np.sort(-scores)[:, :10], rtol=1e-3, atol=1e-4)


def test_the_error_does_not_advise_the_learner_that_was_used(planted, tmp_path):
    rows, labels = planted(60)
    items = Collection.build(np.exp(rows), label=labels, learner="neighbors", settings={"scaling": "tamed"})
    with pytest.raises(SimsearchError, match="'scaling': 'standard'"):
        items.export("matrix", tmp_path / "m.npz")


@pytest.mark.filterwarnings("ignore:Some numbers lie far")
def test_the_matrix_gives_the_scores_after_an_outlier(data, tmp_path):
    rows, _, queries = data
    rows[7, 3] = 1e9
    items = Collection.build(rows, learner="none")
    with pytest.warns(SimsearchWarning, match="outliers of 3\\."):
        items.export("matrix", tmp_path / "m.npz")
    saved = np.load(tmp_path / "m.npz")
    assert np.flatnonzero(((rows < saved["low"]) | (rows > saved["high"])).any(axis=1)).tolist() == [7]
    queries[0, 3] = 1e6

    def soft_clipped(values):
        inside = values.clip(saved["low"], saved["high"])
        excess = (values - inside) / saved["softness"]
        return inside + saved["softness"] * np.sign(excess) * np.log1p(np.log1p(abs(excess)))

    distances = np.sort(cdist(soft_clipped(queries), soft_clipped(rows), "mahalanobis", VI=saved["A"]))[:, :10]
    np.testing.assert_allclose(items.search(queries, exact=True).scores, -distances, rtol=1e-3)


@pytest.mark.parametrize("learner", ["network", "forest"])
def test_a_model_that_is_not_linear_has_vectors_and_no_matrix(learner, data, tmp_path):
    rows, labels, queries = data
    items = changed(rows[:150], labels[:150], learner=learner, settings={"holdout": False})
    with pytest.raises(SimsearchError, match="Only a linear model"):
        items.export("matrix", tmp_path / "m.npz")
    items.export("vectors", tmp_path / "v.npz")
    saved = np.load(tmp_path / "v.npz")
    distances = np.sort(cdist(items.transform(queries), saved["vectors"]))[:, :10]
    np.testing.assert_allclose(items.search(queries, exact=True).scores, -distances, rtol=1e-3, atol=1e-3)


def test_text_has_vectors_that_approximate_it(tmp_path):
    texts = ["red kettle", "oak table", "blue teapot", "wool scarf"]
    items = Collection.build(texts[:3], learner="none")
    items.add(texts[3:])
    items.remove("0")
    with pytest.warns(SimsearchWarning, match="only approximate"):
        ids = json.loads(Path(items.export("faiss", tmp_path / "i.faiss")["ids"]).read_text())
    found = faiss.read_index(str(tmp_path / "i.faiss")).search(items.transform(texts[1:]), 1)[1]
    assert [ids[row] for row in found.ravel()] == ["1", "2", "3"]


@pytest.mark.parametrize("name", ["v.npz", "v.npy"])
def test_the_vectors_give_the_neighbours(name, data, tmp_path):
    rows, labels, queries = data
    items = changed(rows, labels, learner="none")
    facts, saved = items.export("vectors", tmp_path / name), np.load(tmp_path / name)
    ids = saved["ids"] if name == "v.npz" else np.array(json.loads(Path(facts["ids"]).read_text()))
    assert ids.tolist() == [str(row) for row in range(1, 600)]
    distances = cdist(items.transform(queries), saved["vectors"] if name == "v.npz" else saved)
    np.testing.assert_array_equal(ids[np.argsort(distances)[:, :10]], items.search(queries).ids)


@pytest.mark.parametrize(
    ("learner", "index", "least"),
    [
        ("bilinear", "flat", 0.99),
        ("weighted-diff", "flat", 0.99),
        ("none", "ivf", 0.9),
        ("none", "hnsw", 0.9),
        ("none", "compressed", 0.9),
        ("none", "fast-scan", 0.9),
    ],
)
def test_faiss_finds_the_neighbours(learner, index, least, data, tmp_path):
    rows, labels, queries = data
    items = changed(rows, labels, learner=learner, index=index)
    ids = np.array(json.loads(Path(items.export("faiss", tmp_path / "i.faiss")["ids"]).read_text()))
    found = ids[faiss.read_index(str(tmp_path / "i.faiss")).search(items.transform(queries), 10)[1]]
    true = items.search(queries, exact=True).ids
    assert np.mean([np.isin(ours, theirs) for ours, theirs in zip(true, found, strict=True)]) >= least


def test_what_cannot_be_exported(tmp_path):
    words = Collection.build(["apple", "apply", "pear"], learner="none", similarity="edit", path=tmp_path / "c")
    for arguments, message in [
        (("matrix", tmp_path / "m.npz"), "Only a model on number columns"),
        (("onnx", tmp_path / "m"), "faiss, pgvector"),
        (("vectors", tmp_path / "c" / "v.npz"), "inside the collection"),
        (("vectors", "postgresql://me:secret@127.0.0.1/db"), "^A connection string"),
    ]:
        with pytest.raises(SimsearchError, match=message):
            words.export(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["c"]
    with pytest.warns(SimsearchWarning, match="only approximate"):
        words.export("vectors", tmp_path / "v.npz")


@pytest.mark.parametrize(
    ("format", "name", "taken"),
    [
        ("matrix", "m.npz", "m.npz"),
        ("vectors", "v.npz", "v.npz"),
        ("vectors", "v.npy", "v.npy"),
        ("vectors", "v.npy", "v.npy.ids.json"),
        ("faiss", "i", "i"),
        ("faiss", "i", "i.ids.json"),
    ],
)
def test_a_file_is_replaced_only_by_force_and_only_whole(format, name, taken, tmp_path, monkeypatch, files_in):
    items = Collection.build(np.eye(3))
    (tmp_path / taken).write_text("mine")
    with pytest.raises(SimsearchError, match=f"{taken} exists. Give force=True"):
        items.export(format, tmp_path / name)
    syncs = iter(range(0 if name.endswith(".npz") else 1))

    def fail_at_last_file(_):
        if next(syncs, None) is None:
            raise OSError(errno.ENOSPC, "No space left")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_at_last_file)
        with pytest.raises(SimsearchError, match="No space left"):
            items.export(format, tmp_path / name, force=True)
    assert files_in(tmp_path) == {taken: b"mine"}
    items.export(format, tmp_path / name, force=True)
    assert (tmp_path / taken).read_bytes() != b"mine"


@dataclass(frozen=True)
class Twins:
    """Nothing but its twin is like an item, which its similarities to some landmarks cannot show."""

    accepts = "vector"

    def pairwise(self, queries, items):
        return (queries // 2 == items.T // 2).astype(float)


def test_vectors_that_find_other_items_are_refused(tmp_path, plug_in):
    plug_in("similarity", "twins", Twins)
    items = Collection.build(np.arange(800.0)[:, None], learner="none", similarity="twins")
    with pytest.raises(SimsearchError, match="poorly"):
        items.export("vectors", tmp_path / "v.npz")
    assert not list(tmp_path.iterdir())
