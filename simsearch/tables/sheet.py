"""Named columns from any source, before they have types."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from simsearch.errors import SimsearchError, listed, unknown
from simsearch.numeric.arrays import Array
from simsearch.progress import note
from simsearch.tables.values.cells import ArrayCells, CellError, ColumnType, RawColumn, float_for, shown
from simsearch.tables.values.numerals import LARGEST

MAX_COLUMNS = 50_000
_MAX_GAPS = 50_000_000  # a key that a row lacks costs as much as a cell: these are over a gigabyte
_MAX_GAPS_PER_CELL = 100


@dataclass(frozen=True, eq=False)
class Sheet:
    columns: Mapping[str, RawColumn]
    rows: int
    path: str | None = None
    """The file that it came from."""
    locate: Callable[[int], str] = "row {}".format
    form: Literal["table", "array", "texts"] = "table"
    """The columns of an array and of a list of texts have no names of the user's."""
    matrix: Array | None = None
    """All the columns of an array."""
    delimiter: str | None = None
    """Set for a CSV file, whose cells are all text as written, less any spaces outside their quotes."""
    decimal: str | None = None
    """The decimal mark that the file as a whole suggests."""
    decimal_is_stated: bool = False
    """Whether the user named it."""
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """The types that the source itself states. Such a column is the content of a folder's files."""
    label: str | None = None
    """The column that the source itself marks as the label: the sub-folders of a folder of pictures."""
    numbered: bool = False
    """Whether it is a file without a header, whose columns are named by their positions."""
    absent: Mapping[str, Array] = field(default_factory=dict)
    """For the columns that some dicts or JSON objects lack, whether each row lacks it."""
    pandas_index: Any = None

    @property
    def name(self) -> str:
        return self.path or "the data"

    @property
    def place(self) -> Callable[[int], str]:
        """Names a row in a message. It outlives the sheet, so it holds no cells."""
        path = self.path
        locate = self.locate
        if path is None:
            return locate
        return lambda row: f"{path}, {locate(row)}"

    @contextmanager
    def reading(self, name: str) -> Iterator[RawColumn]:
        try:
            yield self.columns[name]
        except CellError as error:
            raise SimsearchError(f"{self.place(error.row)}, column {shown(name)}: {error.problem}") from None

    def apply(self, name: str, function: Callable[[Any], Any]) -> Array:
        """`RawColumn.apply` on a column, with the place in any error."""
        with self.reading(name) as cells:
            return cells.apply(function)

    def find(self, name: object) -> str:
        """The column that the user means by `name`."""
        found = match([str(name)], self.columns)
        if not found:
            raise unknown(f"column in {self.name} named", name, map(printable, self.columns))
        return found[str(name)]


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def match(wanted: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """Pair wanted names with present ones: exactly, or else ignoring case and spacing if that is unambiguous."""
    wanted = list(wanted)
    found = {name: name for name in wanted if name in present}
    if len(found) == len(wanted):
        return found
    lacking = _by_folded_name(name for name in wanted if name not in found)
    unassigned = _by_folded_name(name for name in present if name not in found)
    for folded, names in lacking.items():
        candidates = unassigned.get(folded, [])
        if len(names) == len(candidates) == 1:
            found[names[0]] = candidates[0]
    return found


def _by_folded_name(names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_fold(name), []).append(name)
    return groups


def _fold(name: object) -> str:
    return "_".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def check_width(count: int, where: str) -> None:
    if count > MAX_COLUMNS:
        raise SimsearchError(
            f"There are {count:,} columns in {where}, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or store the numbers as one list column in Parquet."
        )


def column_names(header: Sequence[object], where: str) -> list[str]:
    """Distinct names. As in pandas, an empty one is "Unnamed: 3", and a second "price" is "price.1"."""
    check_width(len(header), where)
    written = [" ".join(str(name).split()) or f"Unnamed: {index}" for index, name in enumerate(header)]
    taken = set(written)
    repeats: Counter[str] = Counter()
    names = []
    for name in written:
        while repeats[name] and f"{name}.{repeats[name]}" in taken:
            repeats[name] += 1
        names.append(f"{name}.{repeats[name]}" if repeats[name] else name)
        repeats[name] += 1
    if renamed := [name for name in names if name not in taken]:
        note(f"Some columns of {where} repeat a name, and are called: {listed(map(printable, renamed))}.")
    return names


def line_locator(lines: Iterable[int], unit: str = "line") -> Callable[[int], str]:
    """`Sheet.locate` for rows that start on these lines."""
    numbers = np.fromiter(lines, np.int64)
    return lambda row: f"{unit} {numbers[row]}"


def from_dicts(rows: Sequence[Mapping[Any, Any]], where: str = "the data") -> Sheet:
    keys = list({key: None for row in rows for key in row})
    names = column_names(keys, where)
    filled = sum(map(len, rows))
    gaps = len(rows) * len(keys) - filled
    if gaps > max(_MAX_GAPS, _MAX_GAPS_PER_CELL * filled):  # each row bringing new keys costs quadratic memory
        raise SimsearchError(
            f"The {len(rows):,} rows of {where} have {len(keys):,} different keys, and nearly all would be empty "
            "cells. Put the rare keys in one column, as a list, or give a sparse matrix."
        )
    columns = {}
    absent = {}
    for name, key in zip(names, keys, strict=True):
        columns[name] = RawColumn([row.get(key) for row in rows])
        if gaps and (lacking := np.array([key not in row for row in rows])).any():
            absent[name] = lacking
    return Sheet(columns, len(rows), absent=absent)


def from_array(array: Array, path: str | None = None) -> Sheet:
    where = path or "the array"
    if array.ndim != 2:
        raise SimsearchError(
            f"Expected one row per item and one column per feature, but {where} has shape {array.shape}. "
            "Reshape it to two dimensions."
        )
    check_width(array.shape[1], where)
    if array.dtype.kind in "OUST":
        columns = {str(index): RawColumn(column.tolist()) for index, column in enumerate(array.T)}
        return Sheet(columns, len(array), path, form="array")
    matrix = finite_matrix(array, path)
    as_given = array if array.dtype.kind in "iu" else matrix  # a float would round long integers
    columns = {str(index): ArrayCells(column) for index, column in enumerate(as_given.T)}
    return Sheet(columns, len(matrix), path, form="array", matrix=matrix)


def finite_matrix(array: Array, path: str | None = None) -> Array:
    """A 2-D array as floats, with no copy if it is so already."""
    where = path or "the array"
    if array.dtype != np.float32:
        if array.dtype.kind not in "biuf":
            raise SimsearchError(f"Expected real numbers, but {where} holds {array.dtype}. Convert it.")
        array = array.astype(float_for(array.dtype), copy=False)
    # One quick pass clears nearly every array.
    if array.flags.c_contiguous and np.vdot(array, array) < LARGEST:
        return array
    # Unlike isfinite, this needs no second array. NaN fails either comparison.
    if array.size and not (array.min() >= -LARGEST and array.max() <= LARGEST):
        row, column = np.argwhere(~(np.abs(array) <= LARGEST))[0]
        raise SimsearchError(
            f"There is {array[row, column]} in row {row}, column {column} of {where}. "
            "Every value must be finite and within ±3.4e38: replace it, or remove the row."
        )
    return array
