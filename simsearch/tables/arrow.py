"""Columns that Arrow holds: Parquet files, data frames and the cells of a CSV file."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simsearch.arrays import Array
from simsearch.errors import SimsearchError, listed
from simsearch.tables.cells import Cells, float_for
from simsearch.tables.numerals import CODE, EXACT
from simsearch.tables.sheet import Sheet, column_names
from simsearch.tables.table import ColumnType

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class ArrowCells(Cells):
    """A column that is loaded in batches each time it is needed, so a large file is never in memory twice."""

    def __init__(self, batches: Callable[[], Iterable[Any]], arrow_type: Any, rows: int) -> None:
        self.batches, self.type, self.rows = batches, arrow_type, rows
        self._converted: Array | None = None
        self.categorical = pa.types.is_dictionary(arrow_type)
        if _is_number(arrow_type):
            self.dtype = float_for(to_numpy(pa.nulls(0, arrow_type)).dtype)

    @staticmethod
    def of(column: Any) -> "ArrowCells":
        return ArrowCells(lambda: getattr(column, "chunks", [column]), column.type, len(column))

    def _whole(self) -> Any:
        column = pa.chunked_array(list(self.batches()), self.type)
        if pa.types.is_dictionary(self.type):
            column = pa.chunked_array(
                [c.dictionary.cast(_sturdy(c.dictionary.type)).take(c.indices) for c in column.chunks],
                _sturdy(self.type.value_type),
            )
        return column.cast(_sturdy(column.type), safe=False)

    @functools.cached_property
    def kind(self) -> ColumnType | None:
        if self.type in (pa.int64(), pa.uint64()):
            return "number" if not (np.abs(self.native()) >= EXACT).any() else None
        if _is_number(self.type):
            return "number"
        if pa.types.is_timestamp(self.type) or pa.types.is_date(self.type):
            self._converted = to_numpy(self._whole().cast(pa.timestamp("ms"), safe=False))
            return "date"
        if isinstance(self.type, _LISTS) and _is_number(self.type.value_type):
            self._converted = self._vectors()
            return None if self._converted is None else "vector"
        return self._parse() if _sturdy(self.type) == pa.large_string() else None

    def native(self) -> Array:
        if self._converted is not None:
            return self._converted
        return to_numpy(self._whole().cast(pa.from_numpy_dtype(self.dtype), safe=False))

    def _parse(self) -> ColumnType | None:
        """Read text that is all plain numbers or all ISO dates."""
        column = self._whole()
        if column.null_count == len(column):
            return None
        if (numbers := _cast(column, pa.float64())) is not None:
            whole = numbers == np.floor(numbers)
            could_be_codes = (whole | np.isnan(numbers)).all()
            if could_be_codes and (
                (np.abs(numbers) >= EXACT).any() or pc.any(pc.match_substring_regex(column, CODE)).as_py()
            ):
                return None
            self._converted = numbers
            return "number"
        self._converted = _cast(column, pa.timestamp("ms"))
        return None if self._converted is None else "date"

    def _vectors(self) -> Array | None:
        """The lists as a matrix, if all that are there have one length."""
        matrix, start = None, 0
        for batch in self.batches():
            lengths = pc.min_max(pc.list_value_length(batch)).as_py()
            if lengths["max"]:
                if matrix is None:
                    matrix = np.full((self.rows, lengths["max"]), np.nan, np.float32)
                if not lengths["min"] == lengths["max"] == matrix.shape[1]:
                    return None
                rows = start + np.flatnonzero(to_numpy(batch.is_valid().cast(pa.uint8())))
                with np.errstate(over="ignore"):  # the infinity is reported later, with its place
                    matrix[rows] = to_numpy(batch.flatten()).reshape(len(rows), -1)
            start += len(batch)
        return matrix

    def has_points(self) -> bool:
        return not _is_number(self.type) and bool(pc.any(pc.match_substring(self._whole(), ".")).as_py())

    def python(self) -> tuple[Sequence[Any], Array]:
        column = self._whole()
        try:
            coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
            return coded.dictionary.to_pylist(), to_numpy(coded.indices)
        except OverflowError:
            raise SimsearchError("A date is outside the years 1 to 9999. Correct it, or leave it empty.") from None
        except pa.ArrowException:  # lists and structs have no hash
            return column.to_pylist(), np.arange(len(column))


def _is_number(arrow_type: Any) -> bool:
    return bool(pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type))


def _sturdy(arrow_type: Any) -> Any:
    """The nearest type that every Arrow function takes, at any size."""
    if arrow_type in (pa.string(), pa.string_view()):
        return pa.large_string()
    if pa.types.is_timestamp(arrow_type):
        return pa.timestamp("ms")
    return pa.float32() if arrow_type == pa.float16() else arrow_type


def _cast(column: Any, arrow_type: Any) -> Array | None:
    try:
        column[:64].cast(arrow_type)  # a failing cast is slow, so fail on a few
        return to_numpy(column.cast(arrow_type))
    except pa.ArrowInvalid:
        return None


def to_numpy(column: Any) -> Array:
    """Numbers or moments, with NaN or NaT where null. Arrow's own method would import pandas, which takes 0.3 s."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_timestamp(array.type):
        dtype = np.dtype("datetime64[ms]")
    else:
        letter = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
        dtype = np.dtype(f"{letter}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    if not array.null_count:
        return values
    missing = to_numpy(array.is_null().cast(pa.uint8()))
    return np.where(missing, np.array("NaT" if dtype.kind == "M" else "NaN", dtype), values)


def from_frame(frame: Any) -> Sheet:
    """From pandas, Polars or Arrow."""
    if hasattr(frame, "iloc"):
        index = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(index) if index else frame
        header, columns = list(frame.columns), [_from_series(series) for _, series in frame.items()]
    else:
        try:
            frame = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        except (pa.ArrowException, TypeError, ValueError):
            raise SimsearchError(f"A {type(frame).__name__} is not a table in memory. Collect it first.") from None
        header, columns = frame.column_names, [ArrowCells.of(column) for column in frame.columns]
    return Sheet(dict(zip(column_names(header, "the table"), columns, strict=True)), len(frame))


def _from_series(series: Any) -> Cells:
    if series.dtype == object or "Sparse" in str(series.dtype) or series.dtype.kind == "c":
        return Cells(series.tolist())
    try:
        return ArrowCells.of(pa.array(series, from_pandas=True))
    except pa.ArrowException:
        return Cells(series.tolist())


def damaged_parquet(part: Path, error: Exception) -> SimsearchError:
    return SimsearchError(f"{part} is not a whole Parquet file ({str(error).strip()}). Export or copy it again.")


def open_parquet(path: Path) -> tuple[dict[Path, Any], list[str], Any, dict[str, list[str]]]:
    """(each file's footer, column names, their Arrow schema, each file's value of the columns that folders hold)."""
    import pyarrow.parquet as pq

    parts = (
        [path]
        if path.is_file()
        else sorted(
            part
            for part in path.rglob("*")
            if part.suffix.lower() in (".parquet", ".pq")
            and not any(name.startswith(("_", ".")) for name in part.relative_to(path).parts)
        )
    )
    if not parts:
        raise SimsearchError(f"{path} is a folder with no Parquet files in it. Name a data file.")

    footers, schemas = {}, []
    for part in parts:
        try:
            with pq.ParquetFile(part) as file:
                footers[part] = file.metadata
                schemas.append(file.schema_arrow)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise damaged_parquet(part, error) from None
        if differing := set(schemas[-1].names) ^ set(schemas[0].names):
            raise SimsearchError(
                f"{part} and {parts[0]} differ in the columns {listed(sorted(differing))}. Make them alike."
            )
    names = column_names(schemas[0].names, str(path))
    schema = schemas[0]
    for part, own in zip(parts, schemas, strict=True):
        try:
            schema = pa.unify_schemas([schema, own], promote_options="permissive")
        except pa.ArrowException as error:
            raise SimsearchError(
                f"{part} and the files before it differ in a column's type ({error}). Make them alike."
            ) from None
    # Folders such as "label=cat" hold a column that the files in them leave out.
    folders = [dict(name.split("=", 1) for name in part.relative_to(path).parts[:-1] if "=" in name) for part in parts]
    held = {
        name: [unquote(folder.get(name, "")).replace("__HIVE_DEFAULT_PARTITION__", "") for folder in folders]
        for name in sorted(folders[0].keys() - set(names))
    }
    return footers, names, schema, held


def read_parquet(path: Path) -> Sheet:
    """From a file, or a folder of files with the same columns."""
    import pyarrow.parquet as pq

    footers, names, schema, held = open_parquet(path)

    def batches(field: Any) -> Iterator[Any]:
        for part, footer in footers.items():
            try:
                with pq.ParquetFile(part, metadata=footer, buffer_size=1 << 20, pre_buffer=False) as file:
                    size = 1 << 13 if isinstance(field.type, _LISTS) else 1 << 20
                    rows = 0
                    for batch in file.iter_batches(size, columns=[field.name], use_threads=False):
                        batch.validate(full=True)
                        rows += len(batch)
                        yield batch.column(field.name).cast(field.type)
                    if rows != footer.num_rows:
                        raise OSError(f"a column has {rows:,} of its {footer.num_rows:,} rows")
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise damaged_parquet(part, error) from None

    counts = [footer.num_rows for footer in footers.values()]
    columns: dict[str, Cells] = {
        name: ArrowCells(functools.partial(batches, field), field.type, sum(counts))
        for name, field in zip(names, schema, strict=True)
    }
    for name, values in held.items():
        columns[name] = Cells(np.repeat(np.array(values, object), counts).tolist())
    return Sheet(columns, sum(counts), str(path))
