"""Reads Parquet files as one table: a column at a time, or some row groups for a shard.

Not through `pyarrow.dataset`, whose scanner holds a whole row group in memory several times over.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from simsearch.errors import SimsearchError, listed
from simsearch.tables.formats.arrow import ArrowCells, refuse_periods
from simsearch.tables.formats.parquet_parts import find_parts
from simsearch.tables.sheet import Sheet, column_names
from simsearch.tables.values.cells import RawColumn, WrittenCells

_BATCH_ROWS = 1 << 20
_LIST_BATCH_ROWS = 1 << 13  # a row may hold thousands of numbers
_BUFFER_BYTES = 1 << 20
_FROM_FOLDERS = {b"simsearch": b"folders"}  # marks the field of a column that folders hold
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ParquetPart:
    """One file."""

    path: Path
    footer: Any
    folders: dict[str, str | None]
    """What its folders, such as "label=cat", say of all its rows."""

    @property
    def rows(self) -> int:
        return sum(self.group_rows)

    @functools.cached_property
    def group_rows(self) -> list[int]:
        return [self.footer.row_group(group).num_rows for group in range(self.footer.num_row_groups)]

    def batches(self, groups: Sequence[int], schema: Any, batch_rows: int) -> Iterator[Any]:
        """Some row groups, with the columns and the types of `schema`."""
        stored = [name for name in schema.names if name not in self.folders]
        with (
            _reading(self.path),
            pq.ParquetFile(self.path, metadata=self.footer, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
        ):
            rows = 0
            for batch in file.iter_batches(batch_rows, groups, stored, use_threads=False):
                batch.validate(full=True)
                rows += len(batch)
                yield pa.record_batch([self._column(batch, field) for field in schema], schema=schema)
            expected = sum(self.group_rows[group] for group in groups)
            if rows != expected:
                raise OSError(f"{rows:,} rows were found where {expected:,} were expected")

    def _column(self, batch: Any, field: Any) -> Any:
        if field.name in self.folders:
            return pa.repeat(pa.scalar(self.folders[field.name], field.type), len(batch))
        return batch.column(field.name).cast(field.type)


@dataclass(frozen=True)
class ParquetFiles:
    path: Path
    parts: tuple[ParquetPart, ...]
    """In order of name."""
    schema: Any
    names: list[str]
    """The schema's names, as `column_names` normalises them."""

    @classmethod
    def open(cls, path: Path) -> "ParquetFiles":
        files = sorted(find_parts(path))
        if not files:
            raise SimsearchError(f"{path} is a folder with no Parquet files in it. Name a data file.")
        footers = []
        schemas = []
        for file in files:
            with _reading(file), pq.ParquetFile(file) as opened:
                footers.append(opened.metadata)
                schemas.append(opened.schema_arrow)
        refuse_periods(schemas[0])
        schema = _common_schema(files, schemas)
        held = sorted(_folder_values(path, files[0]).keys() - set(schema.names))
        folders = ({name: _folder_values(path, file).get(name) for name in held} for file in files)
        parts = tuple(map(ParquetPart, files, footers, folders))
        schema = pa.schema([*schema, *(pa.field(name, pa.string(), metadata=_FROM_FOLDERS) for name in held)])
        return cls(path, parts, schema, column_names(schema.names, str(path)))

    def sheet(self) -> Sheet:
        """Each column is read when it is needed, so the table is never in memory twice."""
        rows = sum(part.rows for part in self.parts)
        columns = {
            name: cells_of(field, functools.partial(self._column, field), rows)
            for name, field in zip(self.names, self.schema, strict=True)
        }
        return Sheet(columns, rows, str(self.path))

    def _column(self, field: Any) -> Iterator[Any]:
        batch_rows = _LIST_BATCH_ROWS if pa.types.is_nested(field.type) else _BATCH_ROWS
        for part in self.parts:
            groups = list(range(len(part.group_rows)))
            for batch in part.batches(groups, pa.schema([field]), batch_rows):
                yield batch.column(0)


def cells_of(field: Any, batches: Callable[[], Iterable[Any]], rows: int) -> RawColumn:
    """A folder's name has no type, so its values are read as a CSV file's are."""
    if field.metadata == _FROM_FOLDERS:
        return WrittenCells([value for batch in batches() for value in batch.to_pylist()])
    return ArrowCells(batches, field.type, rows)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise SimsearchError(
            f"{file} is not a whole Parquet file ({str(error).strip()}). Export or copy it again."
        ) from None


def _folder_values(path: Path, file: Path) -> dict[str, str | None]:
    """The columns that folders such as "label=cat" hold, and that the files in them leave out."""
    values: dict[str, str | None] = {}
    for folder in file.relative_to(path).parts[:-1]:
        name, equals, value = folder.partition("=")
        if equals:
            values[name] = None if value == _NO_VALUE else unquote(value)
    return values


def _common_schema(files: Sequence[Path], schemas: Sequence[Any]) -> Any:
    first = schemas[0]
    categories = {field.name for field in first if pa.types.is_dictionary(field.type)}
    for file, schema in zip(files, schemas, strict=True):
        if differing := set(schema.names) ^ set(first.names):
            raise SimsearchError(
                f"{file} and {files[0]} differ in the columns {listed(sorted(differing))}. Make them alike."
            )
        categories -= {field.name for field in schema if not pa.types.is_dictionary(field.type)}
    common = pa.schema([])
    for file, schema in zip(files, schemas, strict=True):
        fields = [(field.name, _canonical(field.type, field.name in categories)) for field in schema]
        try:
            common = pa.unify_schemas([common, pa.schema(fields)], promote_options="permissive")
        except pa.ArrowException as error:
            raise SimsearchError(
                f"{file} and the files before it differ in a column's type ({error}). Make them alike."
            ) from None
    return common


def _canonical(arrow_type: Any, keep_dictionary: bool = False) -> Any:
    """Without the layouts that differ from writer to writer, and that Arrow cannot unify."""
    if pa.types.is_string_view(arrow_type):
        return pa.large_string()
    if pa.types.is_binary_view(arrow_type):
        return pa.large_binary()
    if pa.types.is_dictionary(arrow_type) and not keep_dictionary:
        return _canonical(arrow_type.value_type)
    if pa.types.is_list(arrow_type):
        return pa.list_(_canonical(arrow_type.value_type))
    if pa.types.is_large_list(arrow_type):
        return pa.large_list(_canonical(arrow_type.value_type))
    return arrow_type
