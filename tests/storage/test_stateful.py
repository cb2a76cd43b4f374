"""Random histories, checked after every step against a pandas frame that is searched by brute force in float64."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from simsearch import Collection, SimsearchError
from simsearch.storage import folding

FEATURES = ["x0", "x1", "x2", "x3"]
WORDS = ["Refund", "late", "broken", "thanks"]


def day(frame):
    return pd.to_datetime(frame.made).dt.normalize()


def numbers(column):
    return column.astype(float)


FILTERS = [
    ({"shelf": "a"}, lambda f: f.shelf == "a"),
    ({"price": {"<": 4}}, lambda f: numbers(f.price) < 4),
    ({"price": None}, lambda f: f.price.isna()),
    (["shelf!=b", "price>=30"], lambda f: (f.shelf != "b") & (numbers(f.price) >= 30)),
    ({"label": 1}, lambda f: f.label == 1),
    ("shelf in a,c", lambda f: f.shelf.isin(["a", "c"])),
    ("price not in 1,2,3", lambda f: ~f.price.isin([1, 2, 3])),
    ({"note": {"contains": "refund l"}}, lambda f: f.note.astype(str).str.lower().str.contains("refund l")),
    ("made on 2024-03-02", lambda f: day(f) == "2024-03-02"),
    ({"made": {"through": "2024-03-03"}}, lambda f: day(f) <= "2024-03-03"),
    ("made<=2024-03-03", lambda f: pd.to_datetime(f.made) <= "2024-03-03"),
    (
        {"$or": [{"shelf": ["b"], "label": 0}, {"note": {"contains": "broken"}}], "price": {">": 50}},
        lambda f: (
            (((f.shelf == "b") & (f.label == 0)) | f.note.astype(str).str.contains("broken")) & (numbers(f.price) > 50)
        ),
    ),
    (
        '{"$or": [{"price": 7}, {"id": ["item-3", "item-5"]}]}',
        lambda f: (f.price == 7) | f.id.isin(["item-3", "item-5"]),
    ),
]
ON_THE_NEW_COLUMN = ({"stock": {">=": 5}}, lambda f: numbers(f.stock) >= 5)


class History:
    def __init__(self, kind, seed, folder, stored):
        self.rng = np.random.default_rng(seed)
        self.folder = folder
        self.stored = stored
        self.filters = list(FILTERS)
        self.columns = ["id", *FEATURES, "shelf", "price", "note", "made", "label"]
        self.gone = set()
        self.made = 0
        self.recalls = []
        self.seen = set()

        rows = self.draw(self.new_ids(400))
        self.frame = self.as_frame(rows)
        options = {"learner": "neighbors", "settings": {"steps": 5}, "index": kind, "columns": FEATURES}
        self.items = Collection.build(rows, label="label", path=folder / "items" if stored else None, **options)
        self.reader = Collection.open(self.items.path) if stored else self.items
        self.matrix = self.exported()
        self.previous = None

    def as_frame(self, rows):
        return pd.DataFrame(rows, index=[row["id"] for row in rows], columns=self.columns, dtype=object)

    def new_ids(self, count):
        self.made += count
        return [f"item-{number}" for number in range(self.made - count, self.made)]

    def draw(self, ids):
        return [self.row(id) for id in ids]

    def row(self, id):
        rng = self.rng
        label = int(rng.integers(3))
        features = rng.normal(size=4) + 2 * np.eye(4)[label]
        cells = dict(zip(FEATURES, features.tolist(), strict=True)) | {
            "id": id,
            "shelf": "abc"[rng.integers(3)],
            "price": None if rng.random() < 0.05 else int(rng.integers(100)),
            "note": f"{WORDS[rng.integers(4)]} {WORDS[rng.integers(4)]}",
            "made": f"2024-03-0{rng.integers(1, 9)}T{rng.integers(10, 24)}:30:00",
            "stock": int(rng.integers(10)),
            "label": label,
        }
        return {name: cells[name] for name in self.columns}

    def some(self, ids):
        return self.rng.choice(sorted(ids), min(self.size(), len(ids)), replace=False).tolist()

    def size(self):
        return int(self.rng.choice([1, 1, 3, 20, 140]))

    def filter(self):
        return self.filters[self.rng.integers(len(self.filters))]

    def exported(self):
        self.items.export("matrix", self.folder / "matrix.npz", force=True)
        with np.load(self.folder / "matrix.npz") as stored:
            return stored["A"].astype(np.float64)

    def put(self, ids):
        rows = self.draw(ids)
        self.items.add(rows)
        self.frame = pd.concat([self.frame.drop(ids, errors="ignore"), self.as_frame(rows)])

    def forget(self, ids):
        self.frame = self.frame.drop(ids)
        self.gone |= set(ids)

    # The steps

    def add(self):
        self.put(self.new_ids(self.size()))

    def add_with_a_new_column(self):
        self.columns.insert(-1, "stock")
        self.frame = self.frame.assign(stock=None)[self.columns]
        self.filters += [ON_THE_NEW_COLUMN] * 2
        self.add()

    def replace(self):
        self.put(self.some({*self.frame.index, *self.gone}))

    def update(self):
        changes = []
        for row in self.draw(self.some(self.frame.index)):
            names = self.rng.choice(self.columns[1:], self.rng.integers(1, 4), replace=False).tolist()
            changes.append({name: row[name] for name in ["id", *names]})
            for name in names:
                self.frame.at[row["id"], name] = row[name]
        assert self.items.update(changes) == len(changes)

    def remove(self):
        ids = self.some(self.frame.index)
        assert self.items.remove(ids) == len(ids)
        self.forget(ids)

    def remove_by_filter(self):
        where, holds = self.filter()
        narrowed = self.frame.index[holds(self.frame) & (numbers(self.frame.x3) > 0.5)]
        conditions = where if isinstance(where, list) else [where]
        try:
            removed = self.items.remove(where=[*conditions, "x3>0.5"])
        except SimsearchError as error:  # a != on a value that no item has; the oracle then expects no change
            assert "would spare no item" in str(error)
            return
        assert removed == len(narrowed)
        self.forget(narrowed)

    def retrain(self):
        assert self.items.retrain(force=True)["switched"]
        self.previous = self.matrix
        self.matrix = self.exported()

    def rollback(self):
        if self.previous is None:
            self.retrain()
        self.items.rollback()
        self.matrix, self.previous = self.previous, self.matrix

    def reopen(self):
        if self.stored:
            self.items = Collection.open(self.items.path)

    # The checks

    def check(self, items):
        assert len(items) == len(self.frame)
        where, holds = self.filter() if self.rng.random() < 0.85 else (None, lambda f: f.id.notna())
        matching = self.frame[holds(self.frame)]
        rows = matching.to_dict("index")
        self.check_select(items, where, rows)
        self.check_search(items, where, matching, rows)
        state = items._state()
        situations = {
            "tail": state.tail,
            "several shards": len(state.sealed) > 1,
            "masked index": any(shard.index and len(shard.removed) for shard in state.sealed),
        }
        self.seen |= {name for name, arises in situations.items() if arises}

    def check_select(self, items, where, rows):
        everything = items.select(where).to_dicts()
        assert {line["id"]: line["fields"] for line in everything} == rows
        assert items.count(where) == len(everything) == len(rows)
        offset = int(self.rng.integers(len(rows) + 1))
        assert items.select(where, limit=9, offset=offset).to_dicts() == everything[offset : offset + 9]

    def check_search(self, items, where, matching, rows):
        k = int(self.rng.choice([1, 10, 10, 40]))
        queries = self.rng.normal(size=(6, 4)) + 0.5
        scores = -cdist(queries, matching[FEATURES].to_numpy(float), "mahalanobis", VI=self.matrix)
        best = -np.sort(-scores)[:, :k]
        for exact in (True, False):
            hits = items.search(queries, k, where=where, exact=exact)
            assert hits.ids.shape == best.shape
            assert (np.diff(hits.scores) <= 0).all()
            for ids, found, fields, true in zip(hits.ids, hits.scores, hits.fields, scores, strict=True):
                assert len(set(ids)) == len(ids)
                assert fields == [rows[id] for id in ids]
                assert_allclose(found, true[matching.index.get_indexer(ids)], rtol=1e-3, atol=1e-4)
            if exact:
                assert_allclose(hits.scores, best, rtol=1e-3, atol=1e-4)
            elif best.size:
                self.recalls.append((hits.scores >= best[:, -1:] * (1 + 1e-3)).mean())


STEPS = {
    "add": 12,
    "add_with_a_new_column": 1,
    "replace": 7,
    "update": 12,
    "remove": 6,
    "remove_by_filter": 5,
    "reopen": 3,
    "retrain": 1,
    "rollback": 2,
}
KINDS = ["flat", "ivf", "hnsw", "compressed", "fast-scan"]


@pytest.mark.parametrize(
    ("index", "seed", "stored"), [*((kind, seed, True) for seed, kind in enumerate(KINDS)), ("ivf", 7, False)]
)
@pytest.mark.slow
def test_any_history_agrees_with_pandas(index, seed, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(folding, "_ALWAYS_MERGED", 100)  # so that a small collection folds as a large one does
    monkeypatch.setattr(folding, "_GROWTH", 1)
    monkeypatch.setattr(folding, "MOST_CHANGES", 6)
    history = History(index, seed, tmp_path, stored)
    for step in history.rng.permutation([name for name, count in STEPS.items() for _ in range(count)]):
        getattr(history, step)()
        history.check(history.items if history.rng.random() < 0.6 else history.reader)
    assert np.mean(history.recalls) >= 0.93
    assert history.seen >= {"tail", "several shards"}
    assert ("masked index" in history.seen) == (index != "flat")
