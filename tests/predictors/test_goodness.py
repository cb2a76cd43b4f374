import json

import numpy as np
import pytest

from simsearch import SimsearchError, goodness

RAW = {"scaling": "raw"}


def planted(epsilon, gamma, count=2400):
    """Unit vectors whose first coordinate is ±√(γ/2), with the wrong sign for a share ε of them.

    With w the product of a landmark's label and that sign, every other row has a cosine margin of γ. With w = 1 the
    wrong landmarks pull back, which leaves (1 − 2ε) γ.
    """
    rng = np.random.default_rng(0)
    signs, noise = rng.choice([-1, 1], count), rng.normal(size=(count, 40))
    noise *= np.sqrt(1 - gamma / 2) / np.linalg.norm(noise, axis=1, keepdims=True)
    return np.column_stack([signs * np.sqrt(gamma / 2), noise]), np.where(rng.random(count) < epsilon, -signs, signs)


def at(curve, gamma):
    return next(point["epsilon"] for point in curve if point["gamma"] >= gamma)


def test_a_planted_epsilon_and_gamma_are_recovered():
    rows, labels = planted(0.15, 0.11)
    (report,) = goodness(rows, label=labels, similarities="cosine", settings=RAW | {"landmarks": 400})
    assert report["psd"]
    assert report["curve"][0] == {"gamma": 0, "epsilon": pytest.approx(0.15, abs=0.03)}
    assert (report["epsilon"], report["gamma"]) == (pytest.approx(0.15, abs=0.06), pytest.approx(0.11, rel=0.3))
    assert at(report["curve"], 0.2) > 0.95
    assert at(report["plain_curve"], 0.05) < 0.2 < 0.9 < at(report["plain_curve"], 0.1)
    assert at(report["curve"], 0.1) < 0.4
    assert np.all(np.diff([point["epsilon"] for point in report["curve"]]) >= 0)

    errors = [point["error"] for point in report["landmark_curve"]]
    assert errors[0] > errors[-1] + 0.03
    assert errors[-1] == pytest.approx(0.15, abs=0.03)


def test_it_picks_the_similarity_that_separates_rings_and_routes_settings():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    rings = np.digitize(np.linalg.norm(rows, axis=1), [0.9, 1.5])
    reports = goodness(
        rows, label=rings, similarities=["dot", "rbf", "sigmoid"], settings={"offset": 0, "sharpness": 4}
    )
    assert [(r["similarity"], r["psd"], r["best"]) for r in reports] == [
        ("dot", True, False),
        ("rbf", True, True),
        ("sigmoid", False, False),
    ]
    assert reports[1]["settings"]["sharpness"] == 4
    assert json.loads(json.dumps(reports, allow_nan=False)) == reports


def test_random_labels_are_not_called_good():
    rng = np.random.default_rng(0)
    (report,) = goodness(rng.normal(size=(450, 5)), label=rng.integers(2, size=450), similarities=["rbf"])
    assert min(report["error"], report["curve"][0]["epsilon"]) > 0.38


@pytest.mark.parametrize("task", ["regress", "ordinal", "rank"])
def test_other_tasks_report_error_against_the_size_of_the_weights(task):
    rows = np.random.default_rng(0).normal(size=(240, 2))
    grades = np.digitize(np.abs(rows[:, 0]), [0.4, 1])
    dot, rbf = goodness(rows, label=grades, similarities=["dot", "rbf"], task=task, group=np.arange(240) // 8)
    assert rbf["best"]
    assert rbf["error"] < dot["error"] / 2
    assert rbf["bound_curve"][0]["bound"] < rbf["bound_curve"][-1]["bound"]
    json.dumps([dot, rbf], allow_nan=False)


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (6, {}, "at least 12 rows"),
        (30, {"similarities": []}, "no similarity"),
        (30, {"settings": {"grid": "2x2"}}, "no setting 'grid'"),
        (30, {"group": [1] * 30}, "whole groups"),
    ],
)
def test_mistakes_are_named(count, options, message):
    with pytest.raises(SimsearchError, match=message):
        goodness(np.arange(count)[:, None], label=np.arange(count) % 2, **{"similarities": ["rbf"]} | options)
