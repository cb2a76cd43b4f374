import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

from simsearch import SimsearchError
from simsearch.serialization import dumps, loads
from simsearch.similarities.emd import EarthMover

ROWS = np.random.default_rng(0).integers(0, 4, (5, 6)).astype(float)


def by_linear_program(costs):
    marginals = np.vstack([np.kron(np.eye(6), np.ones(6)), np.kron(np.ones(6), np.eye(6))])
    masses = ROWS / ROWS.sum(axis=1, keepdims=True)
    return [[-linprog(costs.ravel(), A_eq=marginals, b_eq=[*a, *b]).fun for b in masses] for a in masses]


def test_on_a_line_it_is_scipys_distance_and_an_exact_l1_space():
    expected = [[-wasserstein_distance(range(6), range(6), a, b) for b in ROWS] for a in ROWS]
    space = EarthMover().space()
    distances = cdist(space.embed_queries(ROWS), space.embed_items(ROWS), "cityblock")
    assert_allclose(EarthMover().pairwise(ROWS, ROWS), expected, atol=1e-6)
    assert_allclose(space.to_scores(distances), expected, atol=1e-6)


def test_on_a_grid_it_solves_the_transport_problem():
    pixels = [(row, column) for row in range(2) for column in range(3)]
    similarity = EarthMover(grid="2x3").adapt(ROWS)
    assert similarity.space() is None
    assert_allclose(similarity.pairwise(ROWS, ROWS), by_linear_program(cdist(pixels, pixels)), atol=1e-9)


@pytest.mark.parametrize("name", ["costs.npy", "costs.csv"])
def test_given_costs_need_not_be_a_metric_and_outlive_their_file(tmp_path, name):
    costs, path = np.random.default_rng(1).random((6, 6)), tmp_path / name
    np.save(path, costs) if name.endswith("npy") else np.savetxt(path, costs, delimiter=",")
    stored = dumps(EarthMover(cost=str(path)).adapt(ROWS))
    path.unlink()
    assert_allclose(loads(stored).adapt(ROWS).pairwise(ROWS, ROWS), by_linear_program(costs), atol=1e-9)


@pytest.mark.parametrize("grid", [None, "2x3"])
def test_no_mass_is_uniform_and_negative_mass_is_refused(grid):
    similarity = EarthMover(grid=grid)
    assert_allclose(similarity.pairwise(np.zeros((1, 6)), ROWS), similarity.pairwise(np.ones((1, 6)), ROWS))
    with pytest.raises(SimsearchError, match="negative mass -2 in feature 3"):
        similarity.pairwise(np.array([[1, 1, -2, 1, 1, 1]]), ROWS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": "3x3"}, "9 bins .* 6 features"),
        ({"grid": "wide"}, "such as 8x8"),
        ({"grid": "2x3", "cost": "costs.csv"}, "not both"),
        ({"cost": "absent.csv"}, "absent.csv cannot be read"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(SimsearchError, match=message):
        EarthMover(**settings).adapt(ROWS)


@pytest.mark.parametrize("text", ["", "0,1,2\n1,0,1\n", "0,-1\n1,0\n", "0,nan\n1,0\n", "a,b\n0,1\n1,0\n"])
def test_a_bad_cost_file_is_refused(tmp_path, text):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(SimsearchError, match="cost file"):
        EarthMover(cost=str(tmp_path / "costs.csv")).adapt(ROWS[:, :2])


@pytest.mark.parametrize("text", ["sep=;\n0;1,5\n2;0\n", "0\t1.5\r\n \r\n2\t0", ',"0","1.5",\n,2,0,\n,,,\n'])
def test_a_cost_file_as_a_spreadsheet_saves_it(tmp_path, text):
    (tmp_path / "costs.csv").write_text(text, encoding="utf-16")
    assert EarthMover(cost=str(tmp_path / "costs.csv")).adapt(ROWS[:, :2]).ground.tolist() == [[0, 1.5], [2, 0]]
