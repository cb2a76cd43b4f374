"""A learner and a reader that use nothing but what docs/plugins/ describes, installed as their own distribution."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

PLUGIN = '''
import dataclasses
import numpy as np
import simsearch
from simsearch.protocols import read_text

@simsearch.hookimpl
def simsearch_learners():
    return [simsearch.Entry("bumps", "lab_kit:Bumps")]

@simsearch.hookimpl
def simsearch_readers():
    return [simsearch.Entry("sparse-rows", "lab_kit:SparseRows")]

@dataclasses.dataclass(frozen=True)
class Bumps:
    """A row's share in a bump around the mean of each class."""
    width: float = 1.0

    def fit(self, task):
        with open("fitted.log", "a") as log:
            print(self.width, file=log)
        means = [task.features[task.labels == label].mean(axis=0) for label in range(task.labels.max() + 1)]
        return {"means": np.array(means)}

    def embed(self, features, state):
        heights = np.exp(-np.linalg.norm(features[:, None] - state["means"], axis=2) / self.width)
        return heights / heights.sum(axis=1, keepdims=True)

    def candidates(self, task):
        widths = (0.25, 0.75) if task.supervision.labelled else ()
        return [dataclasses.replace(self, width=width) for width in widths]

@dataclasses.dataclass(frozen=True)
class SparseRows:
    """Lines of a label and then PLACE:VALUE, which the core would refuse as LIBSVM."""
    suffixes = (".svm",)

    def read(self, path):
        for line in read_text(path).splitlines():
            label, *cells = line.split()
            yield {"label": label} | {f"x{cell.split(':')[0]}": float(cell.split(":")[1]) for cell in cells}

    def examples(self):
        return {"two.svm": b"a 1:0.5 2:1\\nb 1:2 2:0\\n"}
'''


def write(name, rows, labels):
    cells = [" ".join(f"{place}:{value}" for place, value in enumerate(row)) for row in rows]
    text = "\n".join(f"{label} {line}" for label, line in zip(labels, cells, strict=True)).encode()
    Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)


@pytest.fixture
def truth(site, planted):
    site.install("lab-kit", lab_kit=PLUGIN)
    rows, labels = planted(150, 4)
    write("train.svm", rows[:120], labels[:120])
    write("NEW.SVM.gz", rows[120:], labels[120:])
    return labels[120:].astype(str)


def test_they_build_and_reopen_in_a_new_process(site, truth, cli):
    (built,) = cli("build", "train.svm", "--label", "label", "--learner", "bumps", "--out", "c", "--json").lines
    assert (built["learner"], built["items"]) == ("bumps", 120)
    run = site.run("classify", "c", "--file", "NEW.SVM.gz", "--json")
    assert run.returncode == 0, run.stderr
    assert np.mean([json.loads(line)["label"] for line in run.stdout.splitlines()] == truth) > 0.85


def test_auto_tries_each_candidate(truth, cli):
    assert cli("build", "train.svm", "--label", "label", "--set", "effort=low", "--out", "c").status == 0
    assert set(Path("fitted.log").read_text().split()) == {"0.25", "0.75"}


def test_they_are_listed_and_checked(truth, cli):
    listed = {(line["kind"], line["name"]) for line in cli("plugins", "--json").lines}
    assert listed >= {("reader", "sparse-rows"), ("reader", "csv"), ("learner", "bumps")}
    assert cli("plugins", "bumps", "--check").status == 0
    (line,) = cli("plugins", "sparse-rows", "--check", "--json").lines
    assert line["checks"] == {"form": None, "repeat": None, "suffixes": None}


def test_a_reader_that_raises_is_named(truth, cli):
    Path("bad.svm").write_text("a 1:x\n")
    run = cli("build", "bad.svm", "--out", "c")
    assert run.status == 2
    assert "reader 'sparse-rows' from lab-kit failed: ValueError" in run.err


def test_two_readers_of_one_suffix_are_named_and_spare_other_files(site, truth, cli):
    site.install("rival", rival=PLUGIN.replace("lab_kit", "rival").replace("sparse-rows", "other"))
    run = cli("build", "train.svm", "--out", "c")
    assert run.status == 2
    assert "from lab-kit" in run.err and "from rival" in run.err
    Path("a.csv").write_text("x\n1\n2\n")
    assert cli("build", "a.csv", "--out", "c").status == 0


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('(".svm",)', '".svm"', "suffixes as a tuple"),
        ('"two.svm"', '"two.csv"', "form: Its example two.csv has none of its suffixes"),
        ("yield {", "return 3 or {", "form: Data must be"),
        ('{"label": label}', '{"label": np.random.random()}', "repeat: It read two.svm twice"),
    ],
)
def test_a_faulty_reader_fails_its_check(site, cli, old, new, problem):
    site.install("lab-kit", lab_kit=PLUGIN.replace(old, new))
    run = cli("plugins", "sparse-rows", "--check", "--json")
    assert run.status == 2
    assert problem in json.loads(run.out)["error"]
