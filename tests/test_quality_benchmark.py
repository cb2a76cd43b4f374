"""The logic of benchmarks/quality.py, on made-up sets that have no test files."""

import importlib
import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import sem


@pytest.fixture
def quality(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.setenv("SIMSEARCH_DATA", str(tmp_path))
    return importlib.import_module("quality")


@pytest.fixture
def real_data(quality):
    return importlib.import_module("real_data")


def test_quick_mode_needs_no_test_file_and_shows_the_change(quality, real_data, tmp_path, monkeypatch, capsys):
    (tmp_path / "apart").mkdir()
    rows = [{"x": 100 * (place % 2) + place / 10, "label": "ab"[place % 2]} for place in range(80)]
    real_data.write_rows(tmp_path / "apart/train", rows)
    cases = {
        "apart": quality.case(quality.jobs.classes, learner="none"),
        "apart:wrong": quality.case(quality.jobs.classes, learner="no-such-learner"),
        "absent": quality.jobs.classes,
    }
    monkeypatch.setattr(quality, "GROUPS", {"made-up": cases})
    before = tmp_path / "before.json"
    before.write_text(json.dumps({"quick": True, "cases": {"apart": {"accuracy": [0.9, 0.7]}}}))

    quality.main(["--quick", "--splits", "2", "--against", str(before), "--save", str(tmp_path / "after.json")])

    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1].endswith("accuracy 1 +0.2000 ±0.1000")
    assert lines[-3].startswith("apart:wrong refused")
    assert lines[-2].startswith("absent skipped")
    assert lines[-1] == "mean of 1 accuracy +0.2000 ±0.1000"
    assert json.loads((tmp_path / "after.json").read_text())["cases"]["apart"]["accuracy"] == [1, 1]

    quality.main(["apart"])
    assert "apart has no test file" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        quality.main(["--against", str(before)])


def test_quick_splits_are_seeded_bounded_and_keep_groups_whole(real_data, tmp_path):
    real_data.write_rows(tmp_path / "train", [{"row": row, "group": row // 5} for row in range(400)])
    real_data.write_rows(tmp_path / "test", [{"row": 400, "group": 80}])

    def parts(split):
        return real_data.Data(tmp_path, tmp_path, split).parts(by="group", most=150)

    train, test = parts(0)
    assert (len(train), len(test)) == (150, 100)
    assert not {row["group"] for row in train} & {row["group"] for row in test}
    assert parts(0) == (train, test) != parts(1)
    with pytest.raises(real_data.Skipped):
        real_data.Data(tmp_path, tmp_path, 0).read("test")


def test_half_of_the_entities_are_in_no_quick_split(real_data, tmp_path):
    entities = [str(row // 2) for row in range(800)]
    samples = [real_data.Data(tmp_path, tmp_path, split).development(entities, entities) for split in range(20)]
    assert 150 < len(set().union(*samples)) < 250


def test_measures_equal_their_definitions(quality, real_data):
    found_third = 2 / math.log2(4)
    best = 3 + 2 / math.log2(3)
    assert quality.jobs.ndcg(["x", "y", "a"], {"a": 2, "missed": 3}) == pytest.approx(found_third / best)

    found, truth = np.random.default_rng(0).integers(4, size=(2, 30))
    pairs = list(itertools.combinations(range(30), 2))
    joined, same = ({(a, b) for a, b in pairs if labels[a] == labels[b]} for labels in (found, truth))
    assert real_data.pair_f1(found, truth) == pytest.approx(2 * len(joined & same) / (len(joined) + len(same)))

    relative = np.array([-10, -30, 10]) / 200
    assert quality.change("rmse", [100, 200, 300], [90, 170, 310]) == pytest.approx((relative.mean(), sem(relative)))
