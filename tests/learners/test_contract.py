"""A learner from outside the core: non-linear, stored, checked, and raced by `auto`."""

import dataclasses
import logging
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import simsearch
from simsearch import Collection, SimsearchError
from simsearch.testing import check_plugin

LOW = {"effort": "low"}


@dataclasses.dataclass(frozen=True)
class Centres:
    sharpness: float = 1.0

    def fit(self, task):
        classes = range(task.labels.max() + 1)
        return {"centres": np.array([task.features[task.labels == c].mean(axis=0) for c in classes])}

    def embed(self, features, state):
        return np.exp(-self.sharpness * cdist(features, state["centres"]))

    def candidates(self, task):
        return [dataclasses.replace(self, sharpness=sharpness) for sharpness in (0.3, 1.0)]


@dataclasses.dataclass(frozen=True)
class Stripes:
    """Knows the planted answer, but for its frequency."""

    frequency: float = 1.0

    def fit(self, task):
        return {}

    def embed(self, features, state):
        return np.sin(self.frequency * features[:, :1])

    def candidates(self, task):
        return [dataclasses.replace(self, frequency=frequency) for frequency in (1.0, 6.0)]


@pytest.fixture
def register(plug_in):
    return lambda learner: plug_in("learner", "mine", learner)


def variant(**members):
    return dataclasses.dataclass(frozen=True)(type("Variant", (Centres,), members))


def test_a_non_linear_learner_is_served_and_stored(register, planted, tmp_path):
    register(Centres)
    rows, labels = planted(90)
    Collection.build(rows, label=labels, learner="mine", settings={"sharpness": 0.5}, path=tmp_path / "c")
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    centres = np.array([scaled[labels == label].mean(axis=0) for label in np.unique(labels)])
    vectors = np.exp(-0.5 * cdist(scaled, centres))
    hits = Collection.open(tmp_path / "c").search(rows[:9], k=5)
    np.testing.assert_allclose(hits.scores, -np.sort(cdist(vectors[:9], vectors))[:, :5], atol=1e-4)
    check_plugin("mine")


def test_labels_have_no_gaps_and_mark_unlabelled_rows(register, planted):
    seen = []
    register(variant(fit=lambda self, task: seen.append(task.labels) or Centres.fit(self, task)))
    labels = [None, *"abcdefghij", *"xy" * 20]
    Collection.build(planted(51)[0], label=labels, learner="mine")
    assert len(seen) == 6  # without each fifth of the rows, and with all
    assert all(set(each) - {-1} == set(range(each.max() + 1)) for each in seen)
    assert np.flatnonzero(max(seen, key=len) < 0).tolist() == [0]


def test_auto_picks_the_best_candidate_of_a_plugin_and_says_why(register, caplog):
    register(Stripes)
    rows = np.random.default_rng(0).normal(size=(200, 12))
    labels = np.sin(6 * (rows[:, 0] - rows[:, 0].mean()) / rows[:, 0].std()) > 0
    with caplog.at_level(logging.INFO, "simsearch"):
        info = Collection.build(rows, label=labels, settings=LOW | {"holdout": False}).info()
    assert (info["learner"], info["settings"]["frequency"]) == ("mine", 6)
    assert re.search(r"Chose mine\..* p@10 0\.\d+, against .*plain 0\.\d+", caplog.text)


FAULTS = {
    "fit raises": {"fit": lambda self, task: 1 / 0},
    "fit returns a list": {"fit": lambda self, task: [1]},
    "state is not plain data": {"fit": lambda self, task: Centres.fit(self, task) | {"open": open}},
    "embed gives NaN": {"embed": lambda self, features, state: features * np.nan},
    "embed gives one number a row": {"embed": lambda self, features, state: features[:, 0]},
    "candidates raises": {"candidates": lambda self, task: task.nothing},
    "candidates are not learners": {"candidates": lambda self, task: [1.0]},
    "a ladder names no setting": {"ladders": lambda self, task: {"sharp": (1, 2)}},
}


@pytest.mark.parametrize("members", FAULTS.values(), ids=FAULTS)
def test_a_broken_learner_fails_its_check_and_auto_goes_on_without_it(members, register, planted, caplog):
    register(variant(**members))
    with pytest.raises(AssertionError):
        check_plugin("mine")
    rows, labels = planted(60)
    with caplog.at_level(logging.INFO, "simsearch"):
        collection = Collection.build(rows, label=labels, settings=LOW | {"holdout": False})
    assert "'mine' is left out" in caplog.text
    assert collection.info()["learner"] != "mine"


def test_arrays_without_embed_get_advice(register, planted):
    register(dataclasses.dataclass(frozen=True)(type("Arrays", (), {"fit": Centres.fit})))
    rows, labels = planted(60)
    with pytest.raises(SimsearchError, match=r"'mine'.*give it an embed method"):
        Collection.build(rows, label=labels, learner="mine")


def test_built_in_learners_read_only_what_the_protocol_has():
    public = {name for name in dir(simsearch.protocols.Task) if not name.startswith("_")}
    for file in Path(simsearch.__file__).parent.glob("learners/*.py"):
        if file.name != "task.py":
            assert set(re.findall(r"(?<![.\w])task\.(\w+)", file.read_text())) <= public, file.name
