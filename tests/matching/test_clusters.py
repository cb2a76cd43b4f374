import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from simsearch.matching.clusters import find_clusters
from simsearch.numeric.pairs import Pairs

UNJUDGED = Pairs()


def together(clusters):
    return clusters[:, None] == clusters


def random_probabilities(count, seed):
    points = np.random.default_rng(seed).random((count, 2))
    return np.exp(-4 * np.linalg.norm(points[:, None] - points, axis=2))


def cluster(probabilities, pairs=None, judged=UNJUDGED):
    first, second = pairs or np.triu_indices(len(probabilities), 1)
    scored = Pairs(first, second, probabilities[first, second])
    return find_clusters(len(probabilities), scored, judged, 0.5, lambda *pairs: probabilities[pairs])


@pytest.mark.parametrize("seed", range(5))
def test_clusters_are_scipy_s_average_linkage(seed):
    probabilities = random_probabilities(20, seed)
    tree = linkage(1 - probabilities[np.triu_indices(20, 1)] ** 2, "average")
    assert (together(cluster(probabilities)) == together(fcluster(tree, 1 - 0.5**2, "distance"))).all()


def test_a_large_cluster_forms_from_a_few_candidates_a_row():
    truth = np.arange(600) // 300
    probabilities = np.where(together(truth), 0.9, 0.02)
    probabilities[299, 300] = probabilities[300, 299] = 0.99  # one bridge must not chain the two
    chain = (np.arange(599), np.arange(1, 600))
    sizes = np.sort(np.unique(cluster(probabilities, chain), return_counts=True)[1])
    assert sizes[-2] >= 295


@pytest.mark.parametrize("seed", range(5))
def test_consistent_verdicts_hold_whatever_the_probabilities(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=30)
    first, second = rng.integers(30, size=(2, 25))
    judged = Pairs(first, second, truth[first] == truth[second])
    clusters = cluster(random_probabilities(30, seed), judged=judged)
    assert ((clusters[first] == clusters[second]) == judged.values).all()
