"""Sharded collections with no cluster."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import cdist

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.building.sharding import ShardedRows
from simsearch.cluster.parquet import ParquetRows

PLAIN = {"label": "kind", "learner": "none", "columns": list("abcde")}
RAW = PLAIN | {"similarity": "euclidean"}


def numbers(table):
    return np.column_stack([table[name].to_numpy() for name in "abcde"])


@pytest.fixture
def examples(monkeypatch):
    """The data sets that builds learn from."""
    seen = []
    sample = ShardedRows.sample

    def watched(self, named_ids):
        seen.append(sample(self, named_ids))
        return seen[-1]

    monkeypatch.setattr(ShardedRows, "sample", watched)
    return seen


@pytest.mark.parametrize("form", ["folder", "file", "csv", "frame"])
def test_shards_answer_as_one_collection_does(form, table, write, tmp_path, same_hits):
    pq.write_table(table, tmp_path / "file")
    pyarrow.csv.write_csv(table, tmp_path / "csv")
    data = {"folder": write(table), "frame": table}.get(form, tmp_path / form)
    options = PLAIN | {"learner": "neighbors", "settings": {"steps": 10}}
    whole, sharded = Collection.build(data, **options), Collection.build(data, **options, shards=7, path=tmp_path / "c")
    assert sharded.info()["shards"] == 7
    assert sharded.get(range(1200)) == whole.get(range(1200))
    for where in (None, {"region": "east", "a": {"<": 0}}, {"kind": "k3"}, {"a": {">": 99}}):
        same_hits(sharded.search(table[::40], 15, where=where), whole.search(table[::40], 15, where=where))
    assert list(sharded.classify(table[::40]).labels) == list(whole.classify(table[::40]).labels)


def test_an_array_in_more_shards_than_rows():
    items = Collection.build(np.eye(3), learner="none", shards=5)
    assert items.info()["shards"] == 3
    assert items.search(np.eye(3), 1).ids.tolist() == [["0"], ["1"], ["2"]]


def test_the_sample_spans_the_files_and_no_read_holds_all_rows(table, write, small_sample, examples, monkeypatch):
    sizes, read = [], ParquetRows.read
    monkeypatch.setattr(ParquetRows, "read", lambda self, rows: (sizes.append(len(rows)), read(self, rows))[1])
    items = Collection.build(write(table), **RAW, shards=4)
    assert max(sizes) == 300
    assert len(examples[0].table) == 200
    assert np.unique(examples[0].labels, return_counts=True)[1].min() > 30
    queries = np.random.default_rng(1).normal(size=(20, 5))
    expected = np.argsort(cdist(queries, numbers(table)), axis=1)[:, :10]
    np.testing.assert_array_equal(items.search(queries).ids.astype(int), expected)


def test_a_label_that_the_sample_missed(table, write, small_sample, examples):
    kinds = table["kind"].to_pylist()
    kinds[601] = "rare"
    items = Collection.build(write(table.drop(["kind"]).append_column("kind", [kinds])), **PLAIN, shards=3)
    assert "rare" not in examples[0].labels
    assert list(items.classify(table[601:602], k=1).labels) == ["rare"]
    assert items.search(table[:1], where={"kind": "rare"}).ids.tolist() == [["601"]]


def test_scarce_labels_and_paired_rows_join_the_sample(table, write, small_sample, examples):
    kinds = [kind if row % 20 == 0 else None for row, kind in enumerate(table["kind"].to_pylist())]
    data = write(table.drop(["kind"]).append_column("kind", [kinds]))
    pairs = [(row, 1199 - row, row % 2) for row in range(1, 100, 3)]
    assert Collection.build(data, **PLAIN, pairs=pairs, shards=3).info()["pairs"] == len(pairs)
    rows = examples[0].ids.astype(int)
    assert set(rows) >= {*range(0, 1200, 20), *(row for pair in pairs for row in pair[:2])}
    np.testing.assert_array_equal(examples[0].table.numbers, numbers(table)[rows])
    with pytest.raises(SimsearchError, match="'1200' is not the id of an item"):
        Collection.build(data, **PLAIN, pairs=[(3, 1200)], shards=3)


def test_partition_folders_and_every_type_of_column(tmp_path, small_sample):
    rng = np.random.default_rng(0)
    columns = {
        "id": [f"é/{row:04}" for row in range(600)],
        "embedding": rng.normal(size=(600, 4)).tolist(),
        "title": pa.array([f"the title of row {row}" for row in range(600)], pa.string_view()),
        "colour": pa.array(rng.choice(["red", "blue"], 600)).dictionary_encode(),
        "tags": [["a", "b"][: row % 3] for row in range(600)],
        "day": np.datetime64("2020-01-01") + np.arange(600),
    }
    for number, kind in enumerate(["cat", "dog", "a%2Fb"]):
        (tmp_path / f"kind={kind}").mkdir()
        part = pa.table(columns).slice(200 * number, 200)
        pq.write_table(part.select(part.column_names[:: (-1) ** number]), tmp_path / f"kind={kind}" / "0.parquet")
    options = {"label": "kind", "learner": "none", "columns": ["embedding"]}
    whole, sharded = Collection.build(tmp_path, **options), Collection.build(tmp_path, **options, shards=4)
    assert sharded.get(columns["id"]) == whole.get(columns["id"])


@pytest.mark.parametrize("repeated", ["0", "5", "99", "250"])
def test_an_id_repeated_across_shards(repeated, table, write, small_sample, tmp_path):
    ids = [*map(str, range(1199)), repeated]
    with pytest.raises(SimsearchError, match=rf"'{repeated}' is repeated: .*parquet, row \d+ and .*4.parquet, row 198"):
        Collection.build(write(table.append_column("id", [ids])), **PLAIN, shards=12, path=tmp_path / "c")
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda part: part.drop(["b"]), r"3\.parquet and .* differ in the columns b"),
        (lambda part: part.set_column(0, "a", part["region"]), r"3\.parquet .* differ in a column's type"),
        (lambda part: part.set_column(0, "a", [[0.0] * 300 + [np.inf]]), r"3\.parquet, row 300, column 'a'"),
    ],
)
def test_a_bad_file_is_named_and_the_old_collection_stays(change, message, table, write, small_sample, tmp_path):
    data, path = write(table), tmp_path / "c"
    Collection.build(table[:50], **PLAIN, path=path)
    before = sorted((path / "parts").iterdir())
    pq.write_table(change(table[700:1001]), data / "3.parquet")
    with pytest.raises(SimsearchError, match=message):
        Collection.build(data, **PLAIN, shards=4, path=path, force=True)
    assert len(Collection.open(path)) == 50
    assert sorted((path / "parts").iterdir()) == before


def test_changes_and_retraining_keep_the_shards(table, write, tmp_path, same_hits):
    data = write(table)
    whole, sharded = Collection.build(data, **RAW), Collection.build(data, **RAW, shards=4, path=tmp_path / "c")
    for items in (whole, sharded):
        items.remove(range(250, 500))
        assert items.add(table[250:450])[0] == "1200"
        items.add(table[:1], ids=["900"])
        items.retrain(force=True)
    assert sharded.info()["shards"] >= 4
    same_hits(Collection.open(sharded.path).search(table[::30]), whole.search(table[::30]))


def test_a_lost_index_is_rebuilt_and_lost_rows_are_an_error(table, write, tmp_path, same_hits):
    expected = Collection.build(write(table), **PLAIN, shards=4, path=tmp_path / "c").search(table[::30])
    next(tmp_path.glob("c/parts/vectors-*")).unlink()
    with pytest.warns(SimsearchWarning, match="rebuilt"):
        same_hits(Collection.open(tmp_path / "c").search(table[::30]), expected)
    next(tmp_path.glob("c/parts/items-*")).unlink()
    with pytest.raises(SimsearchError, match=r"items-.* is damaged"):
        Collection.open(tmp_path / "c").search(table[::30])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"shards": 0}, "shards must be"), ({"cluster": "local"}, "Give a path"), ({"cluster": 3, "path": "c"}, "not 3")],
)
def test_bad_options(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SimsearchError, match=message):
        Collection.build(np.eye(3), **options)
    assert not any(tmp_path.iterdir())
