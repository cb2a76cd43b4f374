"""What each released format stored still opens, whole, and answers as it did."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from simsearch import Collection, SimsearchError
from simsearch.encoders.text import model_files
from simsearch.registry.lookup import registry
from simsearch.serialization import FORMAT, tags

HERE = Path(__file__).parent


def cases(kind):
    return [
        pytest.param(folder / name, expected, id=f"{folder.name}/{name}")
        for folder in sorted(HERE.glob("format-[0-9]"))
        for name, expected in json.loads((folder / "answers.json").read_text())[kind].items()
    ]


def estimator_cases():
    return [
        pytest.param(folder / f"{name}.joblib", expected, id=f"{folder.name}/{name}")
        for folder in sorted(HERE.glob("format-*-estimators"))
        for name, expected in json.loads((folder / "answers.json").read_text()).items()
    ]


def calls_of(expected):
    """(method, arguments, answer) for each. Format 1 pinned the same two calls for every collection."""
    queries = expected["queries"]
    return expected.get("calls") or [
        ("search", {"queries": queries, "k": 3}, expected["hits"]),
        ("classify", {"queries": queries, "abstain": 0.1}, expected["classes"]),
    ]


def copy_of(stored, tmp_path):
    if stored.name == "pictures":
        pytest.importorskip("simsearch_pictures.network", reason="needs plugins/pictures installed, with PyTorch")
    if stored.name.startswith("text-model"):
        try:
            model_files.locate("Xenova/all-MiniLM-L6-v2")
        except SimsearchError as error:
            pytest.skip(f"the text model is out of reach: {error}")
    return shutil.copytree(stored, tmp_path / "copy")


def in_a_fresh_process(code, stored, expected):
    """What `code` prints. Nothing is imported beforehand, so a stored name must resolve by itself."""
    start = "import json, sys; path = sys.argv[1]; expected = json.loads(sys.argv[2]); queries = expected['queries']\n"
    command = [sys.executable, "-c", start + code, stored, json.dumps(expected)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def like(found, pinned):
    """What was found, less the keys that were added after the answers were pinned."""
    if isinstance(pinned, dict):
        return {key: like(found[key], each) for key, each in pinned.items()}
    if isinstance(pinned, list):
        return [like(*pair) for pair in zip(found, pinned, strict=True)]
    return found


def without(value, key):
    if isinstance(value, dict):
        return {name: without(each, key) for name, each in value.items() if name != key}
    return [without(each, key) for each in value] if isinstance(value, list) else value


def roughly(value):
    if isinstance(value, dict):
        return {key: roughly(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [roughly(each) for each in value]
    return pytest.approx(value, rel=1e-3, abs=1e-3) if isinstance(value, float) else value


def test_every_stored_class_has_an_example_in_this_format():
    files = [file for file in (HERE / f"format-{FORMAT}").rglob("*") if file.is_file()]
    text = b"".join(file.read_bytes() for file in files).decode("latin-1")
    assert set(re.findall(r'"core": \["([\w-]+)"', text)) >= set(tags.CLASSES)

    def is_stored(offer):
        if offer.kind == "learner":  # any other leaves only arrays
            return hasattr(registry().load(offer.kind, offer.name), "embed")
        return offer.kind in ("similarity", "encoder", "index")

    built_in = {
        (each.kind, each.name) for each in registry().offers if each.distribution == "simsearch" and is_stored(each)
    }
    assert set(re.findall(r'"plugin": \["(\w+)", "([\w-]+)"', text)) >= built_in


@pytest.mark.parametrize(("stored", "expected"), cases("collections"))
@pytest.mark.slow
def test_a_stored_collection_answers_as_it_did(stored, expected, tmp_path):
    code = """
from simsearch import Collection
items = Collection.open(path)
print(json.dumps([getattr(items, method)(**arguments).to_dicts() for method, arguments, _ in expected["calls"]]))
"""
    expected = expected | {"calls": calls_of(expected)}
    pinned = [answer for _, _, answer in expected["calls"]]
    found = in_a_fresh_process(code, copy_of(stored, tmp_path), expected)
    if stored == HERE / "format-2" / "matching":  # its scorer is fitted again, to the same verdicts
        pinned = without(pinned, "probability")
    assert like(found, pinned) == roughly(pinned)


@pytest.mark.parametrize(("stored", "expected"), cases("collections"))
@pytest.mark.slow
def test_a_stored_collection_lives_on(stored, expected, tmp_path):
    collection, queries = Collection.open(copy_of(stored, tmp_path)), expected["queries"]
    info = collection.info()
    assert (info["items"], info["pairs"]) == (expected["items"], expected["pairs"])
    if info["can_roll_back"]:
        collection.rollback()
    collection.add(queries)
    assert collection.retrain(force=True)["items"] == expected["items"] + len(queries)


def test_a_scorer_of_format_2_is_taught_again_by_the_stored_judgements(tmp_path):
    items = Collection.open(copy_of(HERE / "format-2" / "matching", tmp_path))
    taught = items.compare([("26", "62")]).probabilities
    items.retrain()
    assert Collection.open(items.path).compare([("26", "62")]).probabilities == pytest.approx(taught)
    items.withdraw(items.judgements())
    items.retrain()
    assert items.compare([("26", "62")]).probabilities != pytest.approx(taught)


@pytest.mark.slow
def test_stored_pictures_are_named_within_their_folder_and_outlast_their_files(tmp_path):
    """Format 2 stored whole paths, both in the shard and in the change that added the purple ones."""
    folder = copy_of(HERE / "format-2" / "pictures", tmp_path)
    for _ in ("as stored", "rewritten"):
        items = Collection.open(folder)
        page = items.select()
        assert len(page) == 12
        assert [row["image"] for row in page.fields] == page.ids.tolist()
        assert [items.count({"image": {"contains": part}}) for part in ("photos", "purple", "red")] == [0, 2, 2]
        assert all(each["image"].startswith("data:image/") for each in items.thumbnails(page.ids))
        items.retrain(force=True)


@pytest.mark.parametrize(("stored", "expected"), cases("models"))
@pytest.mark.slow
def test_a_stored_model_predicts_as_it_did(stored, expected):
    code = "from simsearch import Model; print(json.dumps(Model.open(path).predict(queries).tolist()))"
    assert in_a_fresh_process(code, stored, expected) == roughly(expected["predictions"])


@pytest.mark.parametrize(("stored", "expected"), estimator_cases())
@pytest.mark.slow
def test_an_estimator_saved_with_joblib_answers_as_it_did(stored, expected):
    code = """
import joblib, pandas, pickle
estimator = pickle.loads(pickle.dumps(joblib.load(path)))
print(json.dumps(getattr(estimator, expected["method"])(pandas.DataFrame(queries)).tolist()))
"""
    assert in_a_fresh_process(code, stored, expected) == roughly(expected["answers"])
