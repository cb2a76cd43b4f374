import subprocess
import sys
from dataclasses import dataclass, make_dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import simsearch
from simsearch import Collection, Entry, SimsearchError
from simsearch.registry.lookup import registry

ROWS = np.array([[0.0], [1], [5]])


@pytest.fixture(autouse=True)
def own_registry():
    registry.cache_clear()
    yield
    registry.cache_clear()


def run_cell(factor, name="gap"):
    """What a notebook's cell would hold. Each run makes a new class."""

    @dataclass(frozen=True)
    class Gap:
        accepts = "vector"

        def pairwise(self, queries, items):
            return -factor * np.abs(queries - items.T)

    @simsearch.hookimpl
    def simsearch_similarities():
        return [Entry(name, Gap)]

    simsearch.register(simsearch_similarities)


def scores(items):
    return items.similar_to(["0"]).scores.tolist()


def test_running_a_cell_again_replaces_the_plugin_and_spares_what_was_built(tmp_path):
    run_cell(1)
    old = Collection.build(ROWS, similarity="gap", learner="none")
    run_cell(2)
    assert scores(Collection.build(ROWS, similarity="gap", learner="none")) == [[-2, -10]]
    assert scores(old) == [[-1, -5]]
    old.save(tmp_path / "old")


def test_reopening_needs_it_registered_again(tmp_path):
    run_cell(1)
    Collection.build(ROWS, similarity="gap", learner="none", path=tmp_path / "c")
    registry.cache_clear()
    with pytest.raises(SimsearchError, match=r"'gap' from simsearch\.register.*Register it first"):
        Collection.open(tmp_path / "c")
    run_cell(1)
    assert scores(Collection.open(tmp_path / "c")) == [[-1, -5]]


def test_an_installed_name_cannot_be_registered():
    with pytest.raises(SimsearchError, match="already the similarity 'cosine' from simsearch"):
        run_cell(1, "cosine")
    assert registry().load("similarity", "cosine").__name__ == "Cosine"


def hooks(returned, name="simsearch_encoders"):
    return SimpleNamespace(**{name: simsearch.hookimpl(lambda: returned)})


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (hooks([Entry("a", "m:A")], "simsearch_encoder"), "unknown hook"),
        (hooks(Entry("a", "m:A")), "must return a list"),
        (hooks([Entry("a", "m:A"), ("b", "m:B")]), "must return a list"),
        (SimpleNamespace(simsearch_encoders=lambda: [Entry("a", "m:A")]), "mark its hooks"),
    ],
)
def test_mistaken_hooks_are_explained_and_register_nothing(plugin, message):
    with pytest.raises(SimsearchError, match=message):
        simsearch.register(plugin)
    assert "a" not in registry().names("encoder")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("json:Nothing", "failed to import"),
        (dict, "not a dataclass"),
        (make_dataclass("A", [], namespace={"fit": print}), "lacks accepts and encode"),
        (make_dataclass("A", ["accepts", "fit", "encode", ("unit", str, "km")]), "'unit'.*Rename it"),
    ],
)
def test_a_mistaken_class_is_named(target, message):
    simsearch.register(hooks([Entry("a", target)]))
    with pytest.raises(SimsearchError, match=f"encoder 'a' from .*{message}"):
        registry().load("encoder", "a")


def test_finding_plugins_imports_nothing_heavy():
    code = """import sys, simsearch.registry.lookup as lookup
lookup.registry()
print({'faiss', 'scipy', 'dtaidistance', 'torch'} & {*sys.modules})"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
