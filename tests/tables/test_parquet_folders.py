"""Folders of Parquet files, as warehouses and lakes write them. Whole and sharded reading must agree."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from simsearch import Collection, SimsearchError
from simsearch.cluster.parquet import ParquetRows
from simsearch.tables.sources import open_sheet


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=1)


def whole(path):
    return open_sheet(path)


def for_a_shard(path):
    source = ParquetRows.open(path)
    positions = np.arange(len(source))
    return source.sheet(source.read(positions), positions)


@pytest.fixture(params=[whole, for_a_shard])
def read(request, columns_of):
    return lambda path: columns_of(request.param(path))


def test_parts_without_a_suffix_among_a_writers_own_files(tmp_path, read):
    put(tmp_path / "000000_0", x=[1, 2])
    put(tmp_path / "20240315_1.c000", x=[3])
    put(tmp_path / "_temporary" / "0.parquet", x=[9])
    put(tmp_path / "empty.parquet", x=pa.array([], pa.int64()))
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "manifest").write_text("000000_0")
    assert read(tmp_path) == {"x": [1, 2, 3]}


def test_parts_that_lay_out_their_strings_differently(tmp_path, read):
    layouts = [pa.string(), pa.string_view(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]
    for number, layout in enumerate(layouts):
        tags = pa.array([["a"]], pa.list_(layouts[number % 2]))
        put(tmp_path / f"{number}.parquet", name=pa.array([f"n{number}"], layout), tags=tags)
    assert read(tmp_path) == {"name": ["n0", "n1", "n2", "n3"], "tags": [["a"]] * 4}


def test_folder_columns_stay_as_written(tmp_path, read):
    for folder in ("code=007", "code=__HIVE_DEFAULT_PARTITION__", "code=a%2Fb"):
        put(tmp_path / "run=1" / folder / "0.parquet", x=[1])
    assert read(tmp_path / "run=1") == {"x": [1, 1, 1], "code": ["007", None, "a/b"]}


def test_a_folders_number_comes_back_as_a_number(tmp_path):
    put(tmp_path / "year=2024" / "0.parquet", x=[1.5, 2.5])
    for shards in (None, 2):
        assert Collection.build(tmp_path, shards=shards).get(["0"]) == [{"x": 1.5, "year": 2024}]


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("sales/_delta_log/00000000000000000000.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused(tmp_path, read, log, name):
    put(tmp_path / "0.parquet", x=[1])
    (tmp_path / log).parent.mkdir(parents=True)
    (tmp_path / log).write_text("{}")
    with pytest.raises(SimsearchError, match=f"{name} table.*Export its current rows"):
        read(tmp_path)


def test_a_partition_of_a_delta_table_is_refused_too(tmp_path, read):
    put(tmp_path / "day=1" / "0.parquet", x=[1])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(SimsearchError, match="Delta Lake"):
        read(tmp_path / "day=1")
