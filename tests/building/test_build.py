from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from simsearch import Collection, SimsearchError

ENCODED = Counter()


@dataclass(frozen=True)
class Counted:
    """The digits of a text, and a record of each text that was encoded."""

    accepts = "text"
    costly = True

    def fit(self, values):
        return {}

    def encode(self, values, state):
        ENCODED.update(values.tolist())
        return np.array([[int(digit) for digit in (text or "000")[-3:]] for text in values], float).reshape(-1, 3)


@pytest.mark.parametrize("shards", [None, 3])
def test_a_costly_encoder_sees_each_row_once(tmp_path, monkeypatch, plug_in, shards):
    plug_in("encoder", "counted-digits", Counted)
    monkeypatch.setattr("simsearch.building.sharding.MOST_TRAINING_ROWS", 100)  # so some rows are not in the sample
    texts = [f"part number {number:03}" for number in range(240)]
    pq.write_table(pa.table({"text": texts, "kind": [text[-1] for text in texts]}), tmp_path / "parts.parquet")
    ENCODED.clear()
    options = {"encoders": {"text": "counted-digits"}, "learner": "neighbors", "settings": {"steps": 5}}
    items = Collection.build(tmp_path / "parts.parquet", label="kind", shards=shards, **options)
    items.evaluate()
    items.retrain(force=True)
    assert {text: count for text, count in ENCODED.items() if text} == dict.fromkeys(texts, 1)
    assert items.search([texts[117]], k=1).ids[0, 0] == "117"


def test_advice_is_in_the_words_of_its_front(cli, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(SimsearchError, match="Give pairs= too"):
        Collection.build(tmp_path / "t.csv", queries=tmp_path / "t.csv")
    assert "Give --pairs too" in cli("build", tmp_path / "t.csv", "--queries", tmp_path / "t.csv").err


def test_the_queries_of_pairs_may_come_from_a_generator():
    rows = [{"a": a, "b": a % 3} for a in range(20)]
    items = Collection.build(rows, queries=iter(rows[:4]), pairs=[(a, a) for a in range(4)], learner="none")
    assert items.info()["pairs"] == 4
