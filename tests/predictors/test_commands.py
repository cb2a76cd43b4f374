import json

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from simsearch.cli import fit as models
from simsearch.cli.goodness import goodness
from simsearch.cli.predict import predict


def run(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(map(json.loads, result.stdout.splitlines())) if "--json" in arguments else result.stdout


@pytest.fixture
def table(tmp_path):
    points = np.random.default_rng(0).normal(size=(60, 2))
    path = tmp_path / "train.csv"
    path.write_text("a,b,label\n" + "".join(f"{a + np.sign(a)},{b},00{int(a > 0)}\n" for a, b in points))
    return path


def test_fit_predict_evaluate_and_describe(table, tmp_path, cli):
    out, labels = tmp_path / "model", [line[-3:] for line in table.read_text().splitlines()[1:]]
    options = ["--task", "classify", "--label", "label", "--set", "sparse=5", "--set", "scaling=standard"]
    (facts,) = run(models.fit, table, *options, "--out", out, "--json")
    assert (facts["task"], facts["method"], facts["landmarks"]) == ("classify", "landmark", 5)
    assert [line["prediction"] for line in run(predict, out, table, "--json")] == labels
    assert run(predict, out, table).split()[1:4] == ["prediction", "0", labels[0]]
    assert cli("evaluate", out, table, "--json").lines[0]["accuracy"] == 1
    assert "sparse=5" in cli("info", out).out


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_goodness_ends_by_saying_which_to_use(table, task):
    options = [table, "--task", task, "--label", "label", "--similarity", "rbf", "--similarity", "dot"]
    best = [line["similarity"] for line in run(goodness, *options, "--json") if line["best"]]
    assert run(goodness, *options).splitlines()[-1].startswith(f"Use {best[0]}:")
