import numpy as np
import pytest


@pytest.fixture
def table(tmp_path):
    points = np.random.default_rng(0).normal(size=(60, 2))
    path = tmp_path / "train.csv"
    path.write_text("a,b,label\n" + "".join(f"{a + np.sign(a)},{b},00{int(a > 0)}\n" for a, b in points))
    return path


def test_fit_predict_evaluate_and_describe(table, tmp_path, cli):
    out, labels = tmp_path / "model", [line[-3:] for line in table.read_text().splitlines()[1:]]
    options = ["--task", "classify", "--label", "label", "--set", "sparse=5", "--set", "scaling=standard"]
    (facts,) = cli("fit", table, *options, "--out", out, "--json").lines
    assert (facts["task"], facts["method"], facts["landmarks"]) == ("classify", "landmark", 5)
    assert [line["prediction"] for line in cli("predict", out, table, "--json").lines] == labels
    shown = cli("predict", out, table)
    assert shown.status == 0, shown.err
    assert shown.out.split()[1:4] == ["prediction", "0", labels[0]]
    assert cli("evaluate", out, table, "--json").lines[0]["accuracy"] == 1
    assert "sparse=5" in cli("info", out).out


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_goodness_ends_by_saying_which_to_use(table, task, cli):
    options = [table, "--task", task, "--label", "label", "--similarity", "rbf", "--similarity", "dot"]
    best = [line["similarity"] for line in cli("goodness", *options, "--json").lines if line["best"]]
    shown = cli("goodness", *options)
    assert shown.status == 0, shown.err
    assert shown.out.splitlines()[-1].startswith(f"Use {best[0]}:")
