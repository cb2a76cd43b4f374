"""Columns that Arrow holds: Parquet files, data frames and the cells of a CSV file."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simsearch.errors import SimsearchError
from simsearch.numeric.arrays import Array
from simsearch.tables.sheet import Sheet, column_names
from simsearch.tables.values.cells import ColumnType, RawColumn, float_for, shown
from simsearch.tables.values.numerals import EXACT, LEADING_ZERO

Column: TypeAlias = pa.Array | pa.ChunkedArray

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_LONG_INTEGERS = (pa.int64(), pa.uint64())
_TIMESTAMP = pa.timestamp("ms")
_PROBE_CELLS = 64  # a failing cast is slow, so it is tried on a few cells first
_BATCH_CELLS = 1 << 16  # so that a batch is still in the processor's cache when it is turned into columns
_MIN_BATCH_ROWS = 256  # each array has a fixed cost, which a wide table would pay too often


class ArrowCells(RawColumn):
    """A column that is loaded in batches each time it is needed, so a large file is never in memory twice."""

    def __init__(self, batches: Callable[[], Iterable[pa.Array]], arrow_type: pa.DataType, rows: int) -> None:
        self.batches = batches
        self.type = arrow_type
        self.rows = rows
        self.categorical = pa.types.is_dictionary(arrow_type)
        self.is_text = _common_type(arrow_type) == pa.large_string()
        if _is_number(arrow_type):
            self.dtype = float_for(_numpy_type(arrow_type))
        self._converted: Array | None = None

    @staticmethod
    def of(column: Column) -> "ArrowCells":
        return ArrowCells(lambda: getattr(column, "chunks", [column]), column.type, len(column))

    def _load(self) -> pa.ChunkedArray:
        """The whole column, in a type that every Arrow function takes."""
        column = pa.chunked_array(list(self.batches()), self.type)
        if self.categorical:
            value_type = _common_type(self.type.value_type)
            chunks = [chunk.dictionary.cast(value_type).take(chunk.indices) for chunk in column.chunks]
            return pa.chunked_array(chunks, value_type)
        return column.cast(_common_type(self.type), safe=False)

    @functools.cached_property
    def kind(self) -> ColumnType | None:
        if self.type in _LONG_INTEGERS and (np.abs(self.native()) >= EXACT).any():
            return None
        if _is_number(self.type):
            return "number"
        if pa.types.is_timestamp(self.type) or pa.types.is_date(self.type):
            return self._keep(to_numpy(self._load().cast(_TIMESTAMP, safe=False)), "date")
        if isinstance(self.type, _LISTS) and _is_number(self.type.value_type):
            return self._keep(self._vectors(), "vector")
        if self.is_text:
            return self._parse()
        return None

    def native(self) -> Array:
        if self._converted is not None:
            return self._converted
        return to_numpy(self._load().cast(pa.from_numpy_dtype(self.dtype), safe=False))

    def is_native_exact(self) -> bool:
        if pa.types.is_timestamp(self.type) and self.type.unit in ("us", "ns"):
            return _cast(self._load(), _TIMESTAMP) is not None
        if self.kind == "vector" and self.type.value_type in _LONG_INTEGERS:
            return not (np.abs(self.native()) >= EXACT).any()
        return True

    def whole_floats(self) -> None:
        return None

    def _parse(self) -> ColumnType | None:
        """Read text that is all bare numbers or all ISO dates."""
        column = self._load()
        if column.null_count == len(column):
            return None
        numbers = _cast(column, pa.float64())
        if numbers is None:
            return self._keep(_cast(column, _TIMESTAMP), "date")
        all_whole = ((numbers == np.floor(numbers)) | np.isnan(numbers)).all()
        if all_whole and ((np.abs(numbers) >= EXACT).any() or _any_match(column, LEADING_ZERO)):
            return None  # these are codes
        return self._keep(numbers, "number")

    def _keep(self, converted: Array | None, kind: ColumnType) -> ColumnType | None:
        """Cache a conversion for `native`. Returns its type, or None if it failed."""
        self._converted = converted
        return None if converted is None else kind

    def _vectors(self) -> Array | None:
        """The lists as a matrix, if all that are there have one length."""
        matrix = None
        start = 0
        for batch in self.batches():
            lengths = pc.min_max(pc.list_value_length(batch)).as_py()
            if lengths["max"]:
                if matrix is None:
                    dtype = float_for(_numpy_type(self.type.value_type))
                    matrix = np.full((self.rows, lengths["max"]), np.nan, dtype)
                if not lengths["min"] == lengths["max"] == matrix.shape[1]:
                    return None
                rows = start + np.flatnonzero(to_numpy(batch.is_valid().cast(pa.uint8())))
                matrix[rows] = to_numpy(batch.flatten()).reshape(len(rows), -1)
            start += len(batch)
        return matrix

    def any_match(self, pattern: str) -> bool:
        if self.is_text:
            return _any_match(self._load(), pattern)
        return super().any_match(pattern)

    def head(self, count: int) -> list[Any]:
        return list(self._load()[:count].to_pylist())

    def python(self) -> tuple[Sequence[Any], Array]:
        column = self._load()
        try:
            coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
            if pa.types.is_timestamp(column.type):  # Arrow needs pandas for nanoseconds
                return list(to_numpy(coded.dictionary)), to_numpy(coded.indices)
            return coded.dictionary.to_pylist(), to_numpy(coded.indices)
        except OverflowError:
            raise SimsearchError("A date is outside the years 1 to 9999. Correct it, or leave it empty.") from None
        except pa.ArrowException:  # lists and structs have no hash
            return column.to_pylist(), np.arange(len(column))


def _is_number(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type))


def _common_type(arrow_type: pa.DataType) -> pa.DataType:
    """The nearest type that every Arrow function takes, at any size. Timestamps are in UTC."""
    if arrow_type in (pa.string(), pa.string_view()):
        return pa.large_string()
    if pa.types.is_timestamp(arrow_type):
        return pa.timestamp(arrow_type.unit)
    if arrow_type == pa.float16():
        return pa.float32()
    return arrow_type


def _any_match(column: Column, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


def _cast(column: Column, arrow_type: pa.DataType) -> Array | None:
    try:
        column[:_PROBE_CELLS].cast(arrow_type)
        return to_numpy(column.cast(arrow_type))
    except pa.ArrowInvalid:
        return None


def _numpy_type(arrow_type: pa.DataType) -> np.dtype[Any]:
    if pa.types.is_timestamp(arrow_type):
        return np.dtype(f"datetime64[{arrow_type.unit}]")
    kind = "f" if pa.types.is_floating(arrow_type) else str(arrow_type)[0]  # "int" or "uint"
    return np.dtype(f"{kind}{arrow_type.byte_width}")  # older Arrow's own method needs pandas


def to_numpy(column: Column) -> Array:
    """Numbers or timestamps, with NaN or NaT where null. Arrow's method would import pandas, which takes 0.3 s."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    dtype = _numpy_type(array.type)
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    if not array.null_count:
        return values
    missing = to_numpy(array.is_null().cast(pa.uint8()))
    empty = np.array("NaT", dtype) if dtype.kind == "M" else np.array(np.nan, float_for(dtype))
    return np.where(missing, empty, values)


def from_frame(frame: Any) -> Sheet:
    """From pandas, Polars or Arrow."""
    if hasattr(frame, "iloc"):
        index = [name for name in frame.index.names if name is not None and name not in frame.columns]
        if index:
            frame = frame.reset_index(index)
        header = list(frame.columns)
        columns = [_from_series(series) for _, series in frame.items()]
    elif hasattr(frame, "get_columns"):
        header = frame.columns
        columns = [_from_polars(series) for series in frame.get_columns()]
    else:
        try:
            frame = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        except (pa.ArrowException, TypeError, ValueError):
            raise SimsearchError(f"A {type(frame).__name__} is not a table in memory. Collect it first.") from None
        header = frame.column_names
        columns = [ArrowCells.of(column) for column in frame.columns]
        refuse_periods(frame.schema)
    names = column_names(header, "the table")
    return Sheet(dict(zip(names, columns, strict=True)), len(frame))


def _from_series(series: Any) -> RawColumn:
    dtype = series.cat.categories.dtype if series.dtype == "category" else series.dtype
    # Arrow would hold a period as a count since 1970, and an interval as its two ends.
    if series.dtype != object and not str(dtype).startswith(("Sparse", "period", "interval", "complex")):
        with contextlib.suppress(pa.ArrowException):
            return ArrowCells.of(pa.array(series, from_pandas=True))
    return RawColumn(series.tolist())


def _from_polars(series: Any) -> RawColumn:
    if str(series.dtype) in ("Object", "Int128", "UInt128"):  # Arrow has no such types
        return RawColumn(series.to_list())
    return ArrowCells.of(series.to_arrow())


def refuse_periods(schema: pa.Schema) -> None:
    """Only pandas knows what its periods mean. The type is named once pandas is imported, and else is in metadata."""
    if periods := [field.name for field in schema if "pandas.period" in f"{field.type} {field.metadata}"]:
        raise SimsearchError(
            f"Column {shown(periods[0])} holds pandas periods, which only pandas can read. "
            "Give the table as a pandas frame, or convert the column with astype(str) before saving it."
        )


def text_columns(rows: Iterator[tuple[int, list[str]]], width: int) -> tuple[list[int], list[Any]]:
    """(each CSV row's line, the columns), in a fifth of the memory of Python's strings. An empty cell is null."""
    lines = []
    chunks: list[list[Any]] = [[] for _ in range(width)]
    batch_rows = max(_MIN_BATCH_ROWS, _BATCH_CELLS // width)
    while True:
        batch: list[str] = []
        for line, cells in islice(rows, batch_rows):
            lines.append(line)
            batch += cells
        if not batch:
            return lines, [pa.chunked_array(column, pa.large_string()) for column in chunks]
        for index, column in enumerate(chunks):
            column.append(_strings(batch[index::width]))


def _strings(cells: list[str]) -> Any:
    """Made from buffers, since `pyarrow.array` is slower and imports pandas."""
    joined = "\0".join(["", *cells, ""]).encode()
    separators = np.flatnonzero(np.frombuffer(joined, np.uint8) == 0)
    if len(separators) > len(cells) + 1:  # a cell holds a NUL itself
        return pa.array([cell or None for cell in cells], pa.large_string())
    offsets = separators - np.arange(len(separators))
    is_filled = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
    buffers = [is_filled, offsets.astype(np.int64), joined.replace(b"\0", b"")]
    return pa.Array.from_buffers(pa.large_string(), len(cells), list(map(pa.py_buffer, buffers)))
