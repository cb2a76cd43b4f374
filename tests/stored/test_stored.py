"""What each released format stored still opens, whole, and answers as it did."""

import json
import shutil
from pathlib import Path

import pytest

from simsearch import Collection, Model
from simsearch.serialization import FORMAT

HERE = Path(__file__).parent


def cases(kind):
    return [
        pytest.param(folder / name, expected, id=f"{folder.name}/{name}")
        for folder in (HERE / f"format-{number}" for number in range(1, FORMAT + 1))
        for name, expected in json.loads((folder / "answers.json").read_text())[kind].items()
    ]


def roughly(value):
    if isinstance(value, dict):
        return {key: roughly(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [roughly(each) for each in value]
    return pytest.approx(value, rel=1e-3, abs=1e-3) if isinstance(value, float) else value


@pytest.mark.parametrize(("stored", "expected"), cases("collections"))
def test_a_stored_collection_answers_as_it_did_and_lives_on(stored, expected, tmp_path):
    collection, queries = Collection.open(shutil.copytree(stored, tmp_path / "copy")), expected["queries"]
    info = collection.info()
    assert (info["items"], info["pairs"]) == (expected["items"], expected["pairs"])
    assert collection.search(queries, k=3).to_dicts() == roughly(expected["hits"])
    assert collection.classify(queries, abstain=0.1).to_dicts() == roughly(expected["classes"])
    if info["can_roll_back"]:
        collection.rollback()
    collection.add(queries)
    assert collection.retrain(force=True)["items"] == expected["items"] + len(queries)


@pytest.mark.parametrize(("stored", "expected"), cases("models"))
def test_a_stored_model_predicts_as_it_did(stored, expected):
    assert Model.open(stored).predict(expected["queries"]).tolist() == roughly(expected["predictions"])
