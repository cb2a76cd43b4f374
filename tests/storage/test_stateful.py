"""Random histories, checked after every step against a dict of rows that is searched by brute force in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from simsearch import Collection
from simsearch.storage import folding

COLUMNS = ["x0", "x1", "x2", "x3"]
FILTERS = [
    (None, lambda row: True),
    ({"shelf": "a"}, lambda row: row["shelf"] == "a"),
    ({"price": {"<": 4}}, lambda row: row["price"] < 4),
    (["shelf!=b", "price>=30"], lambda row: row["shelf"] != "b" and row["price"] >= 30),
    ({"label": 1}, lambda row: row["label"] == 1),
]


class History:
    def __init__(self, kind, seed, folder, stored):
        self.rng, self.folder, self.stored = np.random.default_rng(seed), folder, stored
        self.rows, self.gone, self.made, self.recalls, self.seen = {}, set(), 0, [], set()
        rows = self.draw(self.new_ids(400))
        options = {"learner": "neighbors", "settings": {"steps": 5}, "index": kind, "columns": COLUMNS}
        self.items = Collection.build(rows, label="label", path=folder / "items" if stored else None, **options)
        self.reader = Collection.open(self.items.path) if stored else self.items
        self.matrix, self.previous = self.exported(), None

    def new_ids(self, count):
        self.made += count
        return [f"item-{number}" for number in range(self.made - count, self.made)]

    def draw(self, ids):
        for id in ids:
            label = int(self.rng.integers(3))
            values = self.rng.normal(size=4) + 2 * np.eye(4)[label]
            extra = {"shelf": "abc"[self.rng.integers(3)], "price": int(self.rng.integers(100)), "label": label}
            self.rows[id] = {"id": id, **dict(zip(COLUMNS, values.tolist(), strict=True)), **extra}
        self.gone -= set(ids)
        return [self.rows[id] for id in ids]

    def some(self, ids):
        return self.rng.choice(sorted(ids), min(self.size(), len(ids)), replace=False).tolist()

    def size(self):
        return int(self.rng.choice([1, 1, 3, 20, 140]))

    def exported(self):
        self.items.export("matrix", self.folder / "matrix.npz")
        with np.load(self.folder / "matrix.npz") as stored:
            matrix = stored["A"].astype(np.float64)
        (self.folder / "matrix.npz").unlink()
        return matrix

    def add(self):
        self.items.add(self.draw(self.new_ids(self.size())))

    def replace(self):
        self.items.add(self.draw(self.some(self.rows.keys() | self.gone)))

    def remove(self):
        ids = self.some(self.rows)
        self.items.remove(ids)
        self.gone |= {self.rows.pop(id)["id"] for id in ids}

    def retrain(self):
        assert self.items.retrain(force=True)["switched"]
        self.matrix, self.previous = self.exported(), self.matrix

    def rollback(self):
        if self.previous is None:
            self.retrain()
        self.items.rollback()
        self.matrix, self.previous = self.previous, self.matrix

    def reopen(self):
        if self.stored:
            self.items = Collection.open(self.items.path)

    def check(self, items):
        where, holds = FILTERS[self.rng.integers(len(FILTERS))]
        k, queries = int(self.rng.choice([1, 10, 10, 40])), self.rng.normal(size=(6, 4)) + 0.5
        matching = {id: row for id, row in self.rows.items() if holds(row)}
        places = {id: place for place, id in enumerate(matching)}
        values = np.reshape([[row[name] for name in COLUMNS] for row in matching.values()], (-1, 4))
        scores = -cdist(queries, values, "mahalanobis", VI=self.matrix)
        best = -np.sort(-scores)[:, :k]
        assert len(items) == len(self.rows)
        for exact in (True, False):
            hits = items.search(queries, k, where=where, exact=exact)
            assert hits.ids.shape == best.shape
            assert (np.diff(hits.scores) <= 0).all()
            for ids, found, fields, true in zip(hits.ids, hits.scores, hits.fields, scores, strict=True):
                assert len(set(ids)) == len(ids)
                assert fields == [matching[id] for id in ids]
                assert_allclose(found, true[[places[id] for id in ids]], rtol=1e-3, atol=1e-4)
            if exact:
                assert_allclose(hits.scores, best, rtol=1e-3, atol=1e-4)
            elif best.size:
                self.recalls.append((hits.scores >= best[:, -1:] * (1 + 1e-3)).mean())
        state = items._state()
        self.seen |= {"tail"} if state.tail else set()
        self.seen |= {"several shards"} if len(state.sealed) > 1 else set()
        self.seen |= {"masked index"} if any(shard.index and len(shard.removed) for shard in state.sealed) else set()


@pytest.mark.parametrize(("seed", "stored"), [(0, True), (2, False)])
def test_any_history_agrees_with_brute_force(kind, seed, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(folding, "_ALWAYS_MERGED", 100)  # so that a small collection folds as a large one does
    monkeypatch.setattr(folding, "_GROWTH", 1)
    monkeypatch.setattr(folding, "MOST_CHANGES", 6)
    history = History(kind, seed, tmp_path, stored)
    steps = ["add"] * 18 + ["replace"] * 14 + ["remove"] * 14 + ["reopen"] * 4 + ["retrain", "rollback"] * 2
    for step in history.rng.permutation(steps):
        getattr(history, step)()
        history.check(history.items if history.rng.random() < 0.6 else history.reader)
    assert np.mean(history.recalls) >= 0.93
    assert history.seen >= {"tail", "several shards", *(["masked index"] if kind != "flat" else [])}
