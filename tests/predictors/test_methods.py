"""Each method against an independent implementation of its formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import ndcg_score
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR

from simsearch import SimsearchError, fit
from simsearch.predictors import methods
from simsearch.predictors.feature_weights import likelihood_gradients
from simsearch.predictors.linear import LeastSquares
from simsearch.predictors.tasks import Targets

RNG = np.random.default_rng(0)
TRAIN, TEST = RNG.normal(size=(150, 3)), RNG.normal(size=(200, 3))
VALUES = np.sin(2 * TRAIN[:, 0]) + TRAIN[:, 1] + RNG.normal(0, 0.2, 150)
KERNEL = rbf_kernel(TEST, TRAIN, gamma=0.5)


def classes(count):
    return np.argsort(np.argsort(VALUES)) * count // len(VALUES)


def with_rbf(task, label, method, **settings):
    settings |= {"gamma": 0.5, "scaling": "raw"}
    return fit(TRAIN, task=task, label=label, method=method, similarity="rbf", settings=settings)


@pytest.mark.parametrize("count", [2, 5])
def test_svm_is_scikit_learns(count):
    model, oracle = with_rbf("classify", classes(count), "svm", cost=5), SVC(C=5, gamma=0.5, break_ties=True)
    assert_array_equal(model.predict(TEST), oracle.fit(TRAIN, classes(count)).predict(TEST))
    assert model.info()["landmarks"] == len(oracle.support_)
    if count > 2:
        assert_allclose(model.scores(TEST), oracle.decision_function(TEST), atol=1e-4)


def test_svm_with_a_kernel_that_libsvm_lacks():
    settings = {"cost": 1, "scaling": "raw"}
    model = fit(TRAIN, task="classify", label=classes(3), method="svm", similarity="cosine", settings=settings)
    oracle = SVC(kernel=cosine_similarity, break_ties=True).fit(TRAIN, classes(3))
    assert np.mean(model.predict(TEST) == oracle.predict(TEST)) >= 0.99


def test_svm_regression_is_scikit_learns():
    oracle = SVR(C=2 * VALUES.std(), gamma=0.5, epsilon=0.3).fit(TRAIN, VALUES)
    assert_allclose(
        with_rbf("regress", VALUES, "svm", cost=2, epsilon=0.3).predict(TEST), oracle.predict(TEST), atol=0.01
    )


def test_svm_refusals_point_to_landmark(monkeypatch):
    with pytest.raises(SimsearchError, match=r"'sigmoid' is not positive semi-definite.*method='landmark'"):
        fit(TRAIN, task="classify", label=classes(2), method="svm", similarity="sigmoid")
    monkeypatch.setattr(methods, "_MOST_GRAM_ROWS", 100)
    with pytest.raises(SimsearchError, match=r"at most 100 rows, not 150.*method='landmark'"):
        fit(TRAIN, task="classify", label=classes(2), method="svm", similarity="cosine")


def test_nearest_and_smooth_follow_their_formulas():
    labels = classes(4)
    nearest = KNeighborsClassifier(1).fit(TRAIN, labels).predict(TEST)
    assert_array_equal(with_rbf("classify", labels, "nearest").predict(TEST), nearest)
    assert_array_equal(
        with_rbf("classify", labels, "smooth").predict(TEST), (KERNEL @ np.eye(4)[labels]).argmax(axis=1)
    )
    assert_allclose(
        with_rbf("regress", VALUES, "smooth").predict(TEST), KERNEL @ VALUES / KERNEL.sum(axis=1), atol=1e-4
    )


def test_landmark_regression_on_every_row_is_kernel_ridge():
    ridge = 0.5 * (1 - rbf_kernel(TRAIN, gamma=0.5).mean())
    expected = KernelRidge(alpha=ridge, kernel="rbf", gamma=0.5).fit(TRAIN, VALUES).predict(TEST)
    assert_allclose(with_rbf("regress", VALUES, "landmark", ridge=0.5, bias=False).predict(TEST), expected, atol=5e-3)


@pytest.mark.parametrize("loss", ["squared hinge", "insensitive"])
def test_the_solver_reaches_the_minimum_of_its_loss(loss):
    design, signs = rbf_kernel(TRAIN, TRAIN[:20], gamma=0.5).astype(np.float32), np.sign(VALUES)[:, None]
    values = signs if loss == "squared hinge" else VALUES[:, None]
    hinge = np.where(signs > 0, 1, -np.inf), np.where(signs > 0, np.inf, -1)
    low, high = hinge if loss == "squared hinge" else (values - 0.3, values + 0.3)
    problem = LeastSquares.of(design.copy(), design[:20], Targets(values, low, high), True, None)

    def objective(both):
        scores = (design @ both[1:] + both[0])[:, None]
        return np.square(scores - scores.clip(low, high)).sum() + 0.3 * both[1:] @ problem.penalty @ both[1:]

    _, weights, bias = problem.solve(0.3, None, methods.ITERATIONS)
    assert objective(np.append(bias, weights)) <= 1.005 * minimize(objective, np.zeros(21)).fun


def test_sparse_regression_finds_planted_landmarks():
    planted = [3, 40, 99]
    model = with_rbf("regress", rbf_kernel(TRAIN, TRAIN[planted], gamma=0.5) @ [3, -2, 2], "landmark", sparse=10)
    assert model.info()["landmarks"] == 10
    assert model.evaluate(TEST, label=KERNEL[:, planted] @ [3, -2, 2])["rmse"] < 0.05


def test_the_relevance_gradient_matches_finite_differences():
    points, targets, step = TRAIN[:12], VALUES[:12, None] - VALUES[:12].mean(), np.zeros((12, 3))

    def loss(points, noise=0.1):
        matrix = np.exp(-np.linalg.norm(points[:, None] - points, axis=2)) + noise * np.eye(12)
        return (np.linalg.slogdet(matrix)[1] + 12 * np.log(np.vdot(targets, np.linalg.solve(matrix, targets)))) / 2

    by_points, by_noise = likelihood_gradients(points, targets, 0.1)
    step[4, 1] = 1e-6
    assert by_points[4, 1] == pytest.approx((loss(points + step) - loss(points)) / 1e-6, rel=1e-3)
    assert by_noise[0] == pytest.approx((loss(points, 0.1 * np.exp(1e-6)) - loss(points)) / 1e-6, rel=1e-3)


def test_ranking_is_judged_by_ndcg():
    grades, groups = classes(3), np.arange(150) // 15
    model = fit(TRAIN, task="rank", label=grades, group=groups, similarity="rbf", settings={"scaling": "standard"})
    wrong = np.roll(grades, 1)
    expected = ndcg_score(2 ** wrong.reshape(10, 15) - 1, model.predict(TRAIN).reshape(10, 15), k=10)
    assert model.evaluate(TRAIN, label=wrong, group=groups)["ndcg@10"] == pytest.approx(expected)
    assert model.evaluate(TRAIN, label=grades, group=groups)["ndcg@10"] > 0.95
