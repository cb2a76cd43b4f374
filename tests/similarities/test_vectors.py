import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise as oracle

from simsearch.similarities.calls import against
from simsearch.similarities.vectors import Cosine, Dot, Euclidean, Manhattan, Rbf, Sigmoid

CASES = {
    "euclidean": (Euclidean(), lambda a, b: -cdist(a, b)),
    "manhattan": (Manhattan(), lambda a, b: -cdist(a, b, "cityblock")),
    "cosine": (Cosine(), oracle.cosine_similarity),
    "dot": (Dot(), oracle.linear_kernel),
    "rbf": (Rbf(gamma=0.3), lambda a, b: oracle.rbf_kernel(a, b, gamma=0.3)),
    "sigmoid": (Sigmoid(gamma=0.2, offset=-1), lambda a, b: oracle.sigmoid_kernel(a, b, gamma=0.2, coef0=-1)),
}
QUERIES, ITEMS = np.split(np.random.default_rng(0).normal(0.5, 1, (27, 6)), [7])


@pytest.mark.parametrize("name", CASES)
def test_every_way_to_score_agrees_with_the_oracle(name):
    similarity, expected = CASES[name][0], CASES[name][1](QUERIES, ITEMS)
    similarity = similarity.adapt(ITEMS) if hasattr(similarity, "adapt") else similarity
    space = similarity.space()
    left, right = space.embed_queries(QUERIES), space.embed_items(ITEMS)
    found = {"l2": cdist(left, right, "sqeuclidean"), "l1": cdist(left, right, "cityblock"), "ip": left @ right.T}
    assert_allclose(similarity.pairwise(QUERIES, ITEMS), expected, atol=1e-5)
    assert_allclose(against(similarity, ITEMS)(QUERIES), expected, atol=1e-5)
    assert_allclose(space.to_scores(found[space.metric]), expected, atol=1e-5)


@pytest.mark.parametrize("name", [name for name, (similarity, _) in CASES.items() if similarity.sparse])
def test_sparse_rows_score_as_dense_ones(name):
    similarity, expected = CASES[name]
    queries, items = QUERIES * (QUERIES > 0.5), ITEMS * (ITEMS > 0.5)
    found = against(similarity, sparse.csr_array(items))(sparse.csr_array(queries))
    assert_allclose(found, expected(queries, items), atol=1e-6)


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "rbf"])
def test_distances_survive_a_large_offset(name):
    similarity, expected = CASES[name]
    found = against(similarity.adapt(ITEMS + 1e8), ITEMS + 1e8)(QUERIES + 1e8)
    assert_allclose(found, expected(QUERIES, ITEMS), atol=1e-5)


def test_the_default_rbf_rate_is_relative_to_the_mean_squared_distance():
    assert Rbf(sharpness=3).adapt(ITEMS).gamma == pytest.approx(3 / cdist(ITEMS, ITEMS, "sqeuclidean").mean())


def test_a_vector_of_zeros_has_cosine_zero():
    assert not Cosine().pairwise(np.zeros((1, 6)), ITEMS).any()
