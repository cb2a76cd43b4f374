import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest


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
