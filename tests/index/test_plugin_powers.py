"""What the built-in index kinds and similarities can do, a plugin can too, and the checks cover it."""

from dataclasses import dataclass

import faiss
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import simsearch
from simsearch.numeric.arrays import dense
from simsearch.testing import checks


@dataclass(frozen=True)
class Codes:
    metrics = ("l2",)
    rescore = True
    overfetch = 5
    factory: str = "SQ8"
    cost: float = 1.0

    def build(self, vectors, metric, seed):
        index = faiss.index_factory(vectors.shape[1], self.factory, metric)
        index.train(vectors)
        index.add(vectors)
        return index

    def parameters(self, effort):
        return None

    def work(self, count, dimensions, scanned):
        return self.cost * scanned


@dataclass(frozen=True)
class Distance:
    accepts = "vector"

    def pairwise(self, queries, items):
        return -cdist(queries, items)


@pytest.fixture
def register(plug_in):
    def register(base, members):
        kind = "index" if base is Codes else "similarity"
        return plug_in(kind, "mine", type("Mine", (base,), members))

    return register


def offering(*settings):
    return {"candidates": lambda self, vectors, metric, total: [type(self)(*each) for each in settings]}


@pytest.mark.parametrize(
    ("check", "base", "members"),
    [
        (None, Codes, offering(("SQ4", 1), ("SQ8", 2))),
        ("candidates", Codes, offering(("PCA1,Flat", 1))),
        ("candidates", Codes, {"candidates": lambda self, vectors, metric, total: [Codes()]}),  # not registered
        ("exact", Codes, {"exact": True}),
        ("work", Codes, {"work": lambda self, count, dimensions, scanned: 1 / scanned}),
        ("recall", Codes, {"overfetch": 0.5}),
        (None, Distance, {"against": lambda self, items: lambda queries: -cdist(queries, items)}),
        ("against", Distance, {"against": lambda self, items: lambda queries: cdist(queries, items)}),
        (None, Distance, {"sparse": True, "pairwise": lambda self, a, b: -cdist(dense(a), dense(b))}),
        ("sparse", Distance, {"sparse": True}),
    ],
)
def test_a_fault_fails_its_own_check_and_no_other(register, check, base, members):
    failed = [name for name, problem in checks.run(register(base, members)).items() if problem]
    assert failed == ([check] if check else [])


def test_the_cheapest_candidate_that_reaches_the_recall_wins(register):
    register(Codes, offering(("SQ8", 1000), ("PCA1,Flat", 1), ("SQ4", 10), ("SQ6", 100)))
    rows = np.random.default_rng(0).normal(size=(400, 8))
    tuning = simsearch.Collection.build(rows, index="mine")._state().shards[0].tuning
    assert tuning.kind.factory == "SQ4"
    assert 0 < tuning.spare < 40


def test_a_setting_cannot_take_the_name_of_the_method_candidates(register):
    register(Codes, {"candidates": 50})
    with pytest.raises(simsearch.SimsearchError, match=r"'mine'.*`candidates`.*Rename"):
        simsearch.Collection.build(np.random.default_rng(0).normal(size=(400, 8)), index="mine")


def test_a_plugins_against_is_named_when_it_fails(register):
    register(Distance, {"against": lambda self, items: lambda queries: np.zeros(3)})
    rows = np.random.default_rng(0).normal(size=(15, 2))
    with pytest.raises(simsearch.SimsearchError, match=r"'mine'.*returned shape"):
        simsearch.fit(rows, task="regress", label=rows[:, 0], similarity="mine")
