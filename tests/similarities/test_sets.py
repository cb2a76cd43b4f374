import numpy as np
import pytest
from numpy.testing import assert_allclose

from simsearch.numeric.arrays import objects
from simsearch.similarities.sets import Jaccard, Overlap


def sets(count, tokens, seed):
    rng = np.random.default_rng(seed)
    return objects(frozenset(map(str, rng.integers(tokens, size=rng.integers(1, 9)))) for _ in range(count))


@pytest.mark.parametrize(
    ("similarity", "oracle"),
    [(Jaccard(), lambda a, b: len(a & b) / len(a | b)), (Overlap(), lambda a, b: len(a & b) / min(len(a), len(b)))],
)
def test_agrees_with_set_arithmetic_though_queries_hold_new_tokens(similarity, oracle):
    queries, items = sets(20, 25, 0), sets(30, 15, 1)
    assert_allclose(similarity.pairwise(queries, items), [[oracle(a, b) for b in items] for a in queries], rtol=1e-6)


@pytest.mark.parametrize("similarity", [Jaccard(), Overlap()])
def test_an_empty_set_scores_zero(similarity):
    both = objects([frozenset(), frozenset("ab")])
    assert similarity.pairwise(both, both).tolist() == [[0, 0], [0, 1]]
    assert similarity.pairwise(both, both[:1]).tolist() == [[0], [0]]
