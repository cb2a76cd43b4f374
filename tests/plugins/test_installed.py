"""Plugins as users meet them: installed, and through the command line."""

import json
import math
import sys
from pathlib import Path

import pytest

SAME_LENGTH = '''
import dataclasses, numpy as np, simsearch

@simsearch.hookimpl
def simsearch_similarities():
    return [simsearch.Entry("same-length", "my_plugin:SameLength")]

@dataclasses.dataclass(frozen=True)
class SameLength:
    """Texts are alike when they are about as long."""
    accepts = "text"            # or "vector", "set"
    scale: float = 10.0         # reached by --set scale=...

    def pairwise(self, queries, items):
        gap = np.subtract.outer([len(q) for q in queries], [len(i) for i in items])
        return np.exp(-np.abs(gap) / self.scale)
'''
BUILD = ("build", "texts.csv", "--out", "c", "--similarity", "same-length")
UNLEARNED = (*BUILD, "--learner", "none")


def hooks(hook, name, target):
    return (
        f"import simsearch\n@simsearch.hookimpl\ndef simsearch_{hook}(): return [simsearch.Entry({name!r}, {target!r})]"
    )


@pytest.fixture(autouse=True)
def texts(site):
    """The id of a text is its length."""
    lengths = [*range(10, 50), *range(80, 120)]
    rows = [f"{length},{('a bc ' * 30)[: length - 1]}.,{'short' if length < 60 else 'long'}" for length in lengths]
    Path("texts.csv").write_text("\n".join(["id,text,size", *rows]))
    Path("new.csv").write_text(f"text\n{'x' * 20}\n{'x' * 100}\n")


@pytest.fixture
def installed(site):
    site.install("my-plugin", my_plugin=SAME_LENGTH)


def test_ranks_with_its_setting_in_a_new_process_and_is_named_once_it_is_gone(site, installed, cli):
    assert cli(*UNLEARNED, "--columns", "text", "--set", "scale=2").status == 0
    hits = json.loads(site.run("query", "c", "x" * 52, "-k", "2", "--json").stdout)["hits"]
    assert [hit["id"] for hit in hits] == ["49", "48"]
    assert [hit["score"] for hit in hits] == pytest.approx([math.exp(-3 / 2), math.exp(-4 / 2)])
    site.uninstall("my-plugin")
    gone = site.run("query", "c", "x")
    assert gone.returncode == 2 and "Install my-plugin" in gone.stderr and "Traceback" not in gone.stderr


@pytest.mark.parametrize("learner", ["none", "landmark", "auto"])
def test_builds_classifies_and_changes(installed, cli, learner):
    assert cli(*BUILD, "--label", "size", "--learner", learner, "--json").lines[0]["heldout"]["learned"] > 0.95
    assert [line["label"] for line in cli("classify", "c", "--file", "new.csv", "--json").lines] == ["short", "long"]
    assert cli("remove", "c", "10").status == 0
    assert cli("retrain", "c", "--force", "--json").lines[0]["items"] == 79


def test_learns_from_pairs(installed, cli):
    pairs = [f"{a},{a + 1},1\n{a},{a + 70},-1\n{a + 70},{a + 71},1" for a in range(10, 49)]
    Path("pairs.csv").write_text("\n".join(["id_a,id_b,label", *pairs]))
    arguments = ("--columns", "text", "--pairs", "pairs.csv", "--learner", "landmark", "--set", "steps=30")
    assert cli(*BUILD, *arguments).status == 0
    assert all(int(hit["id"]) < 60 for hit in cli("query", "c", "x" * 30, "--json").lines[0]["hits"])


def test_a_learner_with_its_own_similarity_refuses_it(installed, cli):
    run = cli(*BUILD, "--label", "size", "--learner", "bilinear")
    assert run.status == 2 and "learner landmark" in run.err


@pytest.mark.parametrize("method", ["landmark", "svm", "smooth", "nearest"])
def test_fits_and_predicts(installed, cli, method):
    options = ("--label", "size", "--method", method, "--similarity", "same-length", "--out", "m")
    assert cli("fit", "texts.csv", "--task", "classify", *options).status == 0
    assert [line["prediction"] for line in cli("predict", "m", "new.csv", "--json").lines] == ["short", "long"]


def test_goodness(installed, cli):
    (report,) = cli("goodness", "texts.csv", "--label", "size", "--similarity", "same-length", "--json").lines
    assert report["psd"] and report["curve"][0]["epsilon"] == 0


def test_is_described_and_checked(installed, cli):
    (line,) = cli("plugins", "same-length", "--check", "--json").lines
    assert (line["kind"], line["distribution"], line["error"]) == ("similarity", "my-plugin", None)
    assert [(each["name"], each["type"], each["default"]) for each in line["settings"]] == [("scale", "float", 10)]
    assert "about as long" in cli("plugins", "same-length").out
    assert "Did you mean 'same-length'" in cli("plugins", "same-lenght").err
    backwards = cli("plugins", "same-length", "--check", "--set", "scale=-10")
    assert backwards.status == 2 and "direction  FAILED" in backwards.out


def test_checks_need_no_pytest(site, installed):
    Path("pytest.py").write_text("raise ImportError")
    assert site.run("plugins", "same-length", "--check").returncode == 0
    Path("pytest.py").unlink()


def test_an_unused_plugin_is_imported_no_further_than_its_hooks(site, cli):
    site.install("lazy", lazy_hooks=hooks("similarities", "lazy", "lazy_body:Lazy"), lazy_body="")
    assert cli("build", "texts.csv", "--out", "c").status == cli("query", "c", "a").status == 0
    assert cli("plugins", "cosine").status == 0
    assert "lazy_hooks" in sys.modules and "lazy_body" not in sys.modules


@pytest.mark.parametrize(
    "modules",
    [
        {"bad_hooks": "raise RuntimeError('boom')"},
        {"bad_hooks": "raise SystemExit('boom')"},
        {"bad_hooks": hooks("similarities", "bad", "bad_body:Bad"), "bad_body": "print('noise'); import boom"},
    ],
)
def test_a_plugin_that_raises_on_import_stops_only_those_who_ask_for_it(site, installed, cli, modules):
    site.install("bad-dist", **modules)
    assert cli(*UNLEARNED, "--columns", "text").status == cli("query", "c", "x").status == 0
    (broken,) = [line for line in cli("plugins", "--json").lines if line["error"]]
    assert broken["distribution"] == "bad-dist" and "boom" in broken["error"]
    assert "boom" in cli("plugins").out and "boom" in cli("plugins", broken["name"]).out
    asked = cli("build", "texts.csv", "--similarity", "bad")
    assert asked.status == 2 and "bad-dist" in asked.err and "boom" in asked.err


def test_a_name_taken_twice_names_both_and_spares_what_was_built(site, installed, cli):
    cli(*UNLEARNED, "--columns", "text")
    before = cli("query", "c", "x", "--json").lines
    site.install("rival", rival_hooks=hooks("similarities", "same-length", "nowhere:Nothing"))
    errors = [line["error"] for line in cli("plugins", "same-length", "--json").lines]
    assert len(errors) == 2
    assert all("my-plugin" in error and "rival" in error for error in [*errors, cli(*UNLEARNED, "--force").err])
    assert cli("query", "c", "x", "--json").lines == before


def test_taking_the_name_of_a_default_encoder_harms_no_build(site, cli):
    site.install("rival", rival_hooks=hooks("encoders", "text", "nowhere:Nothing"))
    assert cli("build", "texts.csv", "--out", "c").status == cli("query", "c", "a").status == 0


@pytest.mark.parametrize(
    ("result", "message"), [("gap * np.nan", "NaN"), ("gap[0]", "shape"), ("1 / 0", "ZeroDivisionError")]
)
@pytest.mark.parametrize(
    "command", [("build", "--out", "c"), ("fit", "--task", "classify", "--out", "c"), ("goodness",)], ids=lambda c: c[0]
)
def test_a_wrong_answer_names_the_plugin_and_writes_nothing(site, cli, result, message, command):
    site.install("my-plugin", my_plugin=SAME_LENGTH.replace("np.exp(-np.abs(gap) / self.scale)", result))
    run = cli(*command, "texts.csv", "--label", "size", "--similarity", "same-length")
    assert run.status == 2 and "'same-length' from my-plugin" in run.err and message in run.err
    assert not Path("c").exists()
