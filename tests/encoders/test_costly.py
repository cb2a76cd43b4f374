import dataclasses
import zlib
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from simsearch import Collection
from simsearch.testing import check_plugin

SEEN = Counter()


@dataclasses.dataclass(frozen=True)
class Counting:
    accepts = "text"
    unit = True
    costly = True
    as_sparse: bool = False
    language: str = "any"

    def fit(self, values):
        SEEN["fit"] += 1
        return {"language": self.language}

    def encode(self, values, state):
        SEEN.update(values.tolist())
        features = np.zeros((len(values), 16), np.float32)
        for row, text in enumerate(values):
            for word in (text or "").split():
                features[row, zlib.crc32(word.encode()) % 16] = 1
        features /= np.linalg.norm(features, axis=1, keepdims=True).clip(min=1)
        return sparse.csr_array(features) if self.as_sparse else features


@dataclasses.dataclass(frozen=True)
class Careless(Counting):
    def sections(self, state):
        return [4, 4]

    def passages(self, values, state):
        return [[(0, 10**6)] for _ in values]


@pytest.fixture(autouse=True)
def registered(plug_in):
    plug_in("encoder", "counting", Counting)
    plug_in("encoder", "careless", Careless)
    SEEN.clear()


@pytest.mark.parametrize(("as_sparse", "shards"), [(False, None), (True, None), (False, 3)])
def test_each_row_is_encoded_once_in_its_life(as_sparse, shards, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"text": f"{'ab'[row % 2]} {rng.integers(9)} row{row}", "size": rng.normal(), "kind": "ab"[row % 2]}
        for row in range(90)
    ]
    options = {"encoders": {"text": "counting"}, "settings": {"as_sparse": as_sparse, "rounds": 1}, "shards": shards}
    Collection.build(rows[:80], label="kind", learner="fields", path=tmp_path / "c", **options).add(rows[80:])
    collection = Collection.open(tmp_path / "c")
    collection.evaluate()
    collection.retrain(force=True)
    collection.info()
    collection.similar_to(["3", "85"]).to_dicts(explain=True)
    collection.recommend(["3"], ["4"])
    collection.rollback()
    assert {text: count for text, count in SEEN.items() if text} == {row["text"]: 1 for row in rows} | {"fit": 1}


def test_a_query_in_many_pairs_is_encoded_once():
    rows = [{"text": f"{'ab'[row % 2]} row{row}", "kind": "ab"[row % 2]} for row in range(20)]
    collection = Collection.build(rows, label="kind", encoders={"text": "counting"}, learner="none")
    queries = ["unused", "a new", "b new"]
    pairs = [(query, item) for query in (2, 1) for item in range(5)]
    scores = collection.compare(pairs, queries=queries, explain=True).scores
    assert [SEEN[query] for query in queries] == [0, 1, 1]
    assert scores == pytest.approx([collection.compare([(0, b)], queries=[queries[a]]).scores[0] for a, b in pairs])
    SEEN.clear()
    collection.suggest(queries=queries)
    assert [SEEN[query] for query in queries] == [1, 1, 1]
    collection.search([{"text": "a new one"}]).to_dicts(explain=True)
    assert SEEN["a new one"] == 1


def test_a_plugins_setting_is_not_taken_over_by_word_search():
    collection = Collection.build(["a b", "c d"], encoders={"text": "counting"}, settings={"language": "klingon"})
    assert collection._state().ranker.view.parts[0].state == {"language": "klingon"}


def test_the_checks_cover_sections_and_passages():
    check_plugin("counting")
    with pytest.raises(AssertionError, match=r"(?s)not within its text.*add up to its 16"):
        check_plugin("careless")
