"""One column as its source holds it, before it has a type."""

import datetime as dt
import decimal
import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simsearch.arrays import Array, factorize
from simsearch.tables.numerals import EXACT
from simsearch.tables.table import ColumnType

MAX_CELL = 10_000_000
MAX_DEPTH = 32


class CellError(Exception):
    """A cell that cannot be read. `Sheet.reading` adds the place and the column."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = int(row), problem


class Cells:
    """A column of Python values. Subclasses hold it in other forms.

    Clean numbers, dates and vectors come whole from `native`. The rest is read from `coded`, by distinct value.
    """

    dtype: Any = np.float64
    """The narrowest float that holds the numbers exactly."""

    categorical = False
    """Whether the source marks the values as categories."""

    def __init__(self, values: Any) -> None:
        self.values = values

    @functools.cached_property
    def kind(self) -> ColumnType | None:
        """What `native` returns, if anything."""
        types = set(map(type, self.values)) - {type(None)}
        if types == {float} or (types and types <= {int, float} and not any(map(is_long, self.values))):
            return "number"
        return None

    def native(self) -> Array:
        return np.array(self.values, dtype=np.float64)

    def has_points(self) -> bool:
        """Whether `native` took a point in written numbers for the decimal mark."""
        return False

    def python(self) -> tuple[Sequence[Any], Array]:
        if set(map(type, self.values)) <= {str, type(None)}:
            distinct, codes = factorize(self.values)
            return distinct.tolist(), codes
        return self.values, np.arange(len(self.values))  # lists have no hash, and 1, 1.0 and True share one

    @functools.cached_property
    def coded(self) -> tuple[list[Any], Array]:
        """Plain values in order of first appearance, and each row's position among them."""
        values, codes = self.python()
        cleaned = []
        try:
            for value in values:
                cleaned.append(plain(value))
        except ValueError as error:
            raise CellError(int(np.argmax(codes == len(cleaned))), str(error)) from None
        return cleaned, codes

    def fault(self, position: int, problem: str) -> CellError:
        """The error for the first row that holds the value at this position of `coded`."""
        values, codes = self.coded
        return CellError(int(np.argmax(codes == position)), f"{shown(values[position])} {problem}")


class ArrayCells(Cells):
    """A column of a numeric array, or all its columns as one vector."""

    def __init__(self, values: Array) -> None:
        self.values, self.dtype = values, float_for(values.dtype)
        self.kind = "number" if values.ndim == 1 else "vector"

    def native(self) -> Array:
        return np.asarray(self.values, self.dtype)

    def python(self) -> tuple[Sequence[Any], Array]:
        return self.values.tolist(), np.arange(len(self.values))


def float_for(dtype: Any) -> Any:
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def is_long(value: Any) -> bool:
    return type(value) is int and abs(value) >= EXACT


def plain(value: Any, depth: int = 0) -> Any:
    """A cell in Python's own types, with None for every kind of missing value."""
    if isinstance(value, str):
        if len(value) > MAX_CELL:
            raise ValueError(f"the cell has {len(value):,} characters, and the limit is {MAX_CELL:,}. Shorten it.")
        return value if type(value) is str else str.__str__(value)
    if value is None or type(value) is int:
        return value
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[ms]").item()
    elif isinstance(value, np.floating):
        value = float(value)
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    elif isinstance(value, decimal.Decimal):
        value = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, list | tuple | set | frozenset | Mapping):
        if depth >= MAX_DEPTH:
            raise ValueError(f"the cell is nested more than {MAX_DEPTH} deep. Flatten it.")
        if isinstance(value, Mapping):
            return {str(key): plain(item, depth + 1) for key, item in value.items()}
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return list(items) if set(map(type, items)) <= {int, float} else [plain(item, depth + 1) for item in items]
    if isinstance(value, bytes):
        try:
            return plain(value.decode())
        except UnicodeDecodeError:
            raise ValueError("the cell holds binary data. Remove the column.") from None
    if isinstance(value, float):
        return None if value != value else value
    return None if type(value).__name__ in ("NAType", "NaTType") else value  # pandas, without importing it


def text_of(value: Any) -> str:
    """A plain value as a file would hold it, so that 3, 3.0 and "3" are one category. Empty for None."""
    if isinstance(value, str):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer() and abs(value) < EXACT):
        return str(int(value))
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, dt.date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)


def shown(value: Any) -> str:
    """A value for a message: short, and with control characters escaped."""
    text = repr(value[:80] if isinstance(value, str | list) else value)
    return text if len(text) <= 60 else text[:57] + "..."
