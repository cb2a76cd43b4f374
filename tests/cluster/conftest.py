import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def table(planted):
    """Sorted by label, as data often is."""
    rows, labels = planted(1200, 5, 4)
    order = np.argsort(labels, kind="stable")
    columns = {name: rows[order, place] for place, name in enumerate("abcde")}
    return pa.table(columns | {"region": ["north", "south", "east"] * 400, "kind": [f"k{n}" for n in labels[order]]})


@pytest.fixture
def write(tmp_path):
    """Writes a table as a folder of uneven files, one of them empty, whose bounds are not the shards'."""

    def write(table, cuts=(0, 130, 130, 700, 1001, None)):
        folder = tmp_path / "data"
        folder.mkdir()
        for number in reversed(range(len(cuts) - 1)):
            pq.write_table(table[cuts[number] : cuts[number + 1]], folder / f"{number}.parquet", row_group_size=97)
        return folder

    return write


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("simsearch.building.sharding.MOST_TRAINING_ROWS", 200)


@pytest.fixture
def same_hits():
    def check(found, expected):
        np.testing.assert_array_equal(found.ids, expected.ids)
        np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-4, atol=1e-5)

    return check
