import numpy as np
import pytest

from simsearch.training.relevance import Relevance

ir_measures = pytest.importorskip("ir_measures")


@pytest.mark.parametrize("k", [1, 5, 20])
def test_ndcg_and_recall_agree_with_trec_eval(k):
    rng = np.random.default_rng(k)
    hits = np.array([rng.permutation(30)[:12] for _ in range(15)])
    queries = np.concatenate([rng.integers(14, size=150), np.arange(14)])
    items = rng.integers(30, size=len(queries))
    grades = np.concatenate([rng.integers(-1, 4, size=150), np.ones(14, int)])
    qrels = {}
    for query, item, grade in zip(queries, items, grades, strict=True):
        qrels.setdefault(str(query), {})[str(item)] = int(grade)
    run = {str(query): {str(item): -float(rank) for rank, item in enumerate(own)} for query, own in enumerate(hits)}
    measures = {f"ndcg@{k}": ir_measures.nDCG @ k, f"recall@{k}": ir_measures.R @ k}
    true = ir_measures.pytrec_eval.calc_aggregate(measures.values(), qrels, run)
    expected = {name: true[measure] for name, measure in measures.items()}
    relevance = Relevance.of(queries, items, grades)
    found = {f"ndcg@{k}": relevance.ndcg(hits, k), f"recall@{k}": relevance.recall(hits, k)}
    assert {name: np.nanmean(values) for name, values in found.items()} == pytest.approx(expected)
