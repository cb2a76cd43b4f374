import json
import os
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import simsearch
from simsearch import Collection
from simsearch.registry.lookup import registry
from simsearch.registry.offers import KINDS


@pytest.fixture(scope="session")
def data_folder():
    """The real data sets. Tests that use them are skipped where they are not at hand."""
    folder = os.environ.get("SIMSEARCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SIMSEARCH_DATA does not name the folder of real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def planted():
    """Makes (rows, labels) whose classes differ in the first two columns alone; the others are noise."""

    def make(count=300, width=8, classes=3, seed=0):
        rng = np.random.default_rng(seed)
        labels = rng.integers(classes, size=count)
        rows = rng.normal(size=(count, width))
        angles = 2 * np.pi * labels / classes
        rows[:, :2] = 0.4 * rows[:, :2] + np.column_stack([np.cos(angles), np.sin(angles)])
        return rows, labels

    return make


@pytest.fixture(params=["flat", "ivf", "hnsw", "compressed"])
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def rows_of():
    """Makes dicts from a matrix and from further columns."""

    def make(matrix, **columns):
        rows = [{f"x{place}": value for place, value in enumerate(row)} for row in np.asarray(matrix).tolist()]
        return [row | {name: cells[number] for name, cells in columns.items()} for number, row in enumerate(rows)]

    return make


@pytest.fixture
def euclidean(kind, tmp_path):
    """Builds a folder that ranks by the Euclidean distance of the columns x0, x1, ..., on each kind of index."""

    def build(rows, **options):
        columns = None if isinstance(rows, np.ndarray) else [name for name in rows[0] if name.startswith("x")]
        options |= {"columns": columns, "learner": "none", "similarity": "euclidean", "index": kind}
        items = Collection.build(rows, path=tmp_path / "items", **options)
        assert items.info()["index"] == (kind if len(rows) >= 100 else "flat")
        return items

    return build


@pytest.fixture(scope="session")
def files_in():
    """Every file and folder under a path, with the files' bytes."""
    return lambda root: {str(each.relative_to(root)): each.is_file() and each.read_bytes() for each in root.rglob("*")}


@pytest.fixture
def plug_in():
    """Registers a class as a plugin until the test ends, and gives its offer."""

    def add(kind, name, plugin):
        hook = simsearch.hookimpl(lambda: [simsearch.Entry(name, plugin)])
        simsearch.register(SimpleNamespace(**{KINDS[kind].hook: hook}))
        return registry().find(kind, name)

    yield add
    registry.cache_clear()


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""
    from simsearch.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Run(ended.value.code, *capsys.readouterr())

    return run
