"""Every built-in passes the checks, and each check fails on a plugin that is broken in its way."""

import itertools
from dataclasses import dataclass, field, replace

import faiss
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from simsearch.protocols import Matrix, Space
from simsearch.registry.lookup import CORE, registry
from simsearch.testing import check_plugin, checks

# text-model needs a download.
BUILT_INS = [offer for offer in registry().offers if offer.distribution == CORE and offer.name != "text-model"]


@pytest.mark.parametrize("offer", BUILT_INS, ids=lambda offer: f"{offer.kind}-{offer.name}")
@pytest.mark.slow
def test_built_ins_conform(offer):
    results = checks.run(offer, {"effort": "low"} if (offer.kind, offer.name) == ("learner", "auto") else None)
    fewest = 1 if offer.kind in ("reader", "exporter", "command") else 7
    assert len(results) >= fewest and not any(results.values()), results


@dataclass(frozen=True)
class Similarity:
    accepts = "vector"
    factor: float = 1.0
    lost: float = field(default=1.0, init=False)

    def pairwise(self, queries, items):
        return -self.factor * self.lost * cdist(queries, items)


@dataclass(frozen=True)
class Learner:
    def fit(self, task):
        return Matrix(np.eye(task.features.shape[1]), "mahalanobis")


@dataclass(frozen=True)
class Encoder:
    accepts = "number"

    def fit(self, values):
        return {}

    def encode(self, values, state):
        return np.nan_to_num(values)


@dataclass(frozen=True)
class Index:
    metrics = ("l2", "ip")

    def build(self, vectors, metric, seed):
        return index_of(vectors, metric)

    def parameters(self, effort):
        return None


@dataclass(frozen=True)
class Reranker:
    def rescore(self, query, items, scores):
        return [-abs(item["price"] - query["price"]) for item in items]

    def examples(self):
        return [{"price": price} for price in (3, 1, 4, 9)]


@dataclass(frozen=True)
class Exporter:
    def export(self, collection, out):
        out.write_text(" ".join(collection.select().ids), encoding="utf-8")


def export_what(find):
    return {"export": lambda self, collection, out: {"length": out.write_text(str(find(collection.select())), "utf-8")}}


def index_of(vectors, metric, factory="Flat"):
    index = faiss.index_factory(vectors.shape[1], factory, metric)
    index.train(vectors)
    index.add(vectors)
    return index


def keeps_state_outside_its_fields(self, items):
    object.__setattr__(adapted := replace(self), "lost", 2.0)
    return adapted


def matrix(make, form="mahalanobis"):
    return {"fit": lambda self, task: Matrix(make(np.eye(task.features.shape[1])), form)}


def draw(counter=itertools.count(1)):  # noqa: B008
    return next(counter)


BROKEN = [
    ("protocol", Similarity, {"accepts": "image"}),
    ("protocol", Similarity, {"examples": lambda self: np.ones((2, 2))}),
    ("shape", Similarity, {"pairwise": lambda self, queries, items: -cdist(items, queries)}),
    ("finite", Similarity, {"pairwise": lambda self, queries, items: -cdist(queries, items, "cosine")}),
    ("direction", Similarity, {"pairwise": lambda self, queries, items: cdist(queries, items)}),
    ("direction", Similarity, {"distance": True, "pairwise": lambda self, queries, items: 1 - cdist(queries, items)}),
    ("batch", Similarity, {"pairwise": lambda self, queries, items: -cdist(queries, items) / len(queries)}),
    ("batch", Similarity, {"pairwise": lambda self, queries, items: -cdist(queries, items) / len(items)}),
    ("input", Similarity, {"pairwise": lambda self, queries, items: -cdist(queries, np.abs(items, out=items))}),
    ("seed", Similarity, {"adapt": lambda self, items: replace(self, factor=draw())}),
    ("reload", Similarity, {"adapt": keeps_state_outside_its_fields}),
    ("space", Similarity, {"space": lambda self: Space("l2", np.asarray, np.asarray, np.negative)}),
    (
        "space",
        Similarity,
        {"space": lambda self: Space("ip", np.negative, lambda items: items - items.mean(axis=0), None)},
    ),
    ("shape", Learner, matrix(lambda eye: eye[1:])),
    ("shape", Learner, {"fit": lambda self, task: np.eye(4)}),
    ("finite", Learner, matrix(lambda eye: eye * np.nan)),
    ("form", Learner, matrix(np.negative)),
    ("form", Learner, matrix(np.asarray, "quadratic")),
    ("direction", Learner, matrix(np.negative, "bilinear")),
    ("seed", Learner, matrix(lambda eye: eye * draw())),
    ("shape", Encoder, {"encode": lambda self, values, state: np.nan_to_num(values[:, 0])}),
    ("finite", Encoder, {"encode": lambda self, values, state: values}),
    ("batch", Encoder, {"encode": lambda self, values, state: np.nan_to_num(values) / len(values)}),
    ("features", Encoder, {"encode": lambda self, values, state: np.ones((len(values), 2))}),
    ("features", Encoder, {"unit": True}),
    ("reload", Encoder, {"fit": lambda self, values: {"function": print}}),
    ("protocol", Index, {"metrics": ("cosine",)}),
    ("shape", Index, {"build": lambda self, vectors, metric, seed: index_of(vectors[1:], metric)}),
    ("recall", Index, {"build": lambda self, vectors, metric, seed: index_of(vectors, faiss.METRIC_L2)}),
    ("recall", Index, {"build": lambda self, vectors, metric, seed: index_of(vectors, metric, "IVF16,Flat")}),
    ("recall", Index, {"build": lambda self, vectors, metric, seed: index_of(vectors, metric, "SQ6")}),
    (
        "seed",
        Index,
        {"build": lambda self, vectors, metric, seed: index_of(vectors * (1 + draw() % 7 / 1e5), metric)}
        | {"rescore": True},
    ),
    ("protocol", Reranker, {"examples": lambda self: []}),
    ("signature", Reranker, {"rescore": lambda self, query, items: []}),
    ("depth", Reranker, {"depth": 0}),
    ("shape", Reranker, {"rescore": lambda self, query, items, scores: scores[1:]}),
    ("finite", Reranker, {"rescore": lambda self, query, items, scores: scores / np.ptp(scores)}),
    ("repeat", Reranker, {"rescore": lambda self, query, items, scores: scores * draw()}),
    ("signature", Exporter, {"export": lambda self, collection: None, "remote": True}),
    ("form", Exporter, {"export": lambda self, collection, out: None}),
    ("form", Exporter, {"export": lambda self, collection, out: out.write_text("a count is not a dict")}),
    ("form", Exporter, export_what(lambda page: " ".join(page.labels))),
    ("form", Exporter, export_what(lambda page: sum(row["y"] for row in page.fields))),
    ("empty", Exporter, export_what(lambda page: page.ids[0])),
]


@pytest.fixture
def register(plug_in):
    return lambda base, members: plug_in(base.__name__.lower(), "mine", type("Mine", (base,), members))


@pytest.mark.parametrize(("check", "base", "members"), BROKEN)
def test_a_fault_fails_its_own_check_and_no_other(register, check, base, members):
    assert [name for name, problem in checks.run(register(base, members)).items() if problem] == [check]


@pytest.mark.parametrize("base", [Reranker, Exporter])
def test_a_sound_plugin_passes(register, base):
    register(base, {})
    check_plugin("mine")


def test_a_command_needs_parameters_that_typer_can_read_and_a_docstring(plug_in):
    def unreadable(name: "Undefined"):  # noqa: F821
        """Greet."""

    for function, failing in [(unreadable, ["form"]), (lambda name: None, ["help"])]:
        results = checks.run(plug_in("command", "mine", function))
        assert [name for name, problem in results.items() if problem] == failing


def test_check_plugin_takes_settings_and_names_what_failed(register):
    register(Similarity, {})
    check_plugin("mine")
    with pytest.raises(AssertionError, match=r"similarity 'mine' from .* fails the direction check"):
        check_plugin("mine", settings={"factor": -1})


def test_an_exception_is_shown_with_its_line(register):
    register(Similarity, {"__module__": __name__, "pairwise": lambda self, queries, items: {}["key"]})
    with pytest.raises(AssertionError, match=r"KeyError: 'key' \(test_testing.py, line \d+\)"):
        check_plugin("mine")
