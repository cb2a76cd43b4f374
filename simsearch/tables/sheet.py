"""Named columns from any source, before they have types."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from simsearch.arrays import Array
from simsearch.errors import SimsearchError, unknown
from simsearch.tables.cells import ArrayCells, CellError, Cells, float_for, shown
from simsearch.tables.numerals import LARGEST

MAX_COLUMNS = 50_000


@dataclass(frozen=True, eq=False)
class Sheet:
    columns: Mapping[str, Cells]
    rows: int
    path: str | None = None
    """The file that it came from."""
    locate: Callable[[int], str] = "row {}".format
    form: Literal["table", "array", "texts"] = "table"
    """The columns of an array and of a list of texts have no names of the user's."""
    matrix: Array | None = None
    """All the columns of an array."""
    delimiter: str | None = None
    decimal: str | None = None
    """The decimal mark that the file as a whole suggests."""

    @property
    def name(self) -> str:
        return self.path or "the data"

    @property
    def place(self) -> Callable[[int], str]:
        """Names a row in a message. It outlives the sheet, so it holds no cells."""
        path, locate = self.path, self.locate
        return lambda row: f"{path}, {locate(row)}" if path else locate(row)

    @contextmanager
    def reading(self, name: str) -> Iterator[Cells]:
        try:
            yield self.columns[name]
        except CellError as error:
            raise SimsearchError(f"{self.place(error.row)}, column {shown(name)}: {error.problem}") from None

    def find(self, name: object) -> str:
        """The column that the user means by `name`."""
        found = match([str(name)], self.columns)
        if not found:
            raise unknown(f"column in {self.name} named", name, map(printable, self.columns))
        return found[str(name)]


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def match(wanted: Iterable[str], present: Collection[str]) -> dict[str, str]:
    """Pair wanted names with present ones: exactly first, then ignoring case and spacing where that is unambiguous."""
    wanted = list(wanted)
    found = {name: name for name in wanted if name in present}
    if len(found) < len(wanted):
        lacking = [name for name in wanted if name not in found]
        spare = [name for name in present if name not in found]
        asked, offered = Counter(map(_fold, lacking)), Counter(map(_fold, spare))
        single = {_fold(name): name for name in spare if asked[_fold(name)] == offered[_fold(name)] == 1}
        found |= {name: single[_fold(name)] for name in lacking if _fold(name) in single}
    return found


def _fold(name: object) -> str:
    return "_".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def check_width(count: int, where: str) -> None:
    if count > MAX_COLUMNS:
        raise SimsearchError(
            f"There are {count:,} columns in {where}, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or store the numbers as one list column in Parquet."
        )


def column_names(header: Sequence[object], where: str) -> list[str]:
    """Tidy names, with an empty one called what pandas calls it."""
    check_width(len(header), where)
    names = [" ".join(str(name).split()) or f"Unnamed: {place}" for place, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise SimsearchError(f"{count} columns are named {shown(name)} in {where}. Give each its own name.")
    return names


def from_dicts(rows: Sequence[Mapping[Any, Any]]) -> Sheet:
    keys = list({key: None for row in rows for key in row})
    names = column_names(keys, "the data")
    columns = {name: Cells([row.get(key) for row in rows]) for name, key in zip(names, keys, strict=True)}
    return Sheet(columns, len(rows))


def from_array(array: Array, path: str | None = None) -> Sheet:
    where = path or "the array"
    if array.ndim != 2:
        raise SimsearchError(
            f"Expected one row per item and one column per feature, but {where} has shape {array.shape}. "
            "Reshape it to two dimensions."
        )
    check_width(array.shape[1], where)
    if array.dtype.kind in "OUST":
        columns = {str(place): Cells(column.tolist()) for place, column in enumerate(array.T)}
        return Sheet(columns, len(array), path, form="array")
    matrix = finite_matrix(array, path)
    columns = {str(place): ArrayCells(column) for place, column in enumerate(matrix.T)}
    return Sheet(columns, len(matrix), path, form="array", matrix=matrix)


def finite_matrix(array: Array, path: str | None = None) -> Array:
    """A 2-D array as floats, with no copy if it is so already."""
    if array.dtype != np.float32:
        if array.dtype.kind not in "biuf":
            raise SimsearchError(f"Expected real numbers, but {path or 'the array'} holds {array.dtype}. Convert it.")
        array = array.astype(float_for(array.dtype), copy=False)
    if array.flags.c_contiguous and np.vdot(array, array) < LARGEST:  # one quick pass settles nearly every array
        return array
    # Unlike isfinite, this needs no second array. NaN fails either comparison.
    if array.size and not (array.min() >= -LARGEST and array.max() <= LARGEST):
        row, column = np.argwhere(~(np.abs(array) <= LARGEST))[0]
        raise SimsearchError(
            f"There is {array[row, column]} in row {row}, column {column} of {path or 'the array'}. "
            "Every value must be finite and within ±3.4e38: replace it, or remove the row."
        )
    return array
