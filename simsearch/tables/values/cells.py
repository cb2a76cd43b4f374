"""One column as its source holds it, before it has a type."""

import datetime as dt
import decimal
import functools
import json
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from simsearch.numeric.arrays import Array, Features, factorize, objects
from simsearch.tables.values.numerals import EXACT, MISSING

ColumnType = Literal["number", "category", "text", "date", "tokens", "vector", "sparse", "picture"]

MAX_CELL = 10_000_000
MAX_DEPTH = 32
_MAX_INTEGER_BITS = 10_000  # Python refuses to print integers not much longer
_SHOWN_CHARACTERS = 60
_BOOLEANS = ("True", "TRUE", "False", "FALSE")


@dataclass(eq=False)
class CellError(Exception):
    """A cell that cannot be read. `Sheet.reading` adds the place and the column."""

    row: int
    problem: str


class RawColumn:
    """A column of Python values. Subclasses hold it in other forms.

    Clean numbers, dates and vectors come whole from `native`. The rest is read from `coded`, by distinct value.
    """

    dtype: DTypeLike = np.float64
    """The narrowest float that holds the numbers exactly."""
    categorical = False
    """Whether the source marks the values as categories."""
    is_text = False
    """Whether `native` comes from parsing text."""

    def __init__(self, values: Any) -> None:
        self.values = values

    @functools.cached_property
    def kind(self) -> ColumnType | None:
        """What `native` returns, if anything."""
        types = set(map(type, self.values)) - {type(None)}
        if types and types <= {int, float} and (int not in types or not any(map(is_long, self.values))):
            return "number"
        if types == {np.ndarray} and _are_embeddings(self.values):
            return "vector"
        return None

    def native(self) -> Features:
        if self.kind == "vector":
            return np.stack(self.values)
        return np.array(self.values, dtype=np.float64)

    def is_native_exact(self) -> bool:
        """Whether `native` holds every digit of the source's numbers or timestamps."""
        return True

    def whole_floats(self) -> Array | None:
        """Which of the `native` numbers were given as 3.0 and not as 3, where each cell has a type of its own."""
        return np.array([type(value) is float and value.is_integer() for value in self.values], bool)

    def any_match(self, pattern: str) -> bool:
        """Whether the pattern is found in some cell that is text."""
        search = re.compile(pattern).search
        return self.kind is None and any(isinstance(value, str) and search(value) for value in self.coded[0])

    def head(self, count: int) -> list[Any]:
        """The first cells, as the source has them."""
        return list(self.values[:count])

    def python(self) -> tuple[Sequence[Any], Array]:
        """Values, and each row's position among them."""
        if set(map(type, self.values)) <= {str, type(None)}:
            distinct, codes = factorize(self.values)
            return distinct.tolist(), codes
        return self.values, np.arange(len(self.values))  # lists have no hash, and 1, 1.0 and True share one

    @functools.cached_property
    def coded(self) -> tuple[list[Any], Array]:
        """Dictionary encoding: (built-in values in order of first appearance, each row's position among them)."""
        values, codes = self.python()
        return map_distinct(plain, values, codes), codes

    def apply(self, function: Callable[[Any], Any]) -> Array:
        """Each row's result, as objects. The function sees each distinct value once, and may raise ValueError."""
        values, codes = self.coded
        return objects(map_distinct(function, values, codes))[codes]

    def first_row(self, position: int) -> int:
        """The first row that holds the value at this position of `coded`."""
        return int(np.argmax(self.coded[1] == position))

    def fault(self, position: int, problem: str) -> CellError:
        """The error for the value at this position of `coded`, which it shows."""
        return CellError(self.first_row(position), f"{shown(self.coded[0][position])} {problem}")


def map_distinct(function: Callable[[Any], Any], values: Sequence[Any], codes: Array) -> list[Any]:
    """Map a dictionary-encoded column's values. A ValueError becomes a `CellError` at the value's first row."""
    results = []
    try:
        for value in values:
            results.append(function(value))
    except ValueError as error:
        raise CellError(int(np.argmax(codes == len(results))), str(error)) from None
    return results


def _are_embeddings(values: Sequence[Array | None]) -> bool:
    """Whether all are flat arrays of floats, of one length and dtype."""
    first = values[0]
    if first is None or first.ndim != 1 or not first.size or first.dtype.kind != "f":
        return False
    return all(value is not None and value.shape == first.shape and value.dtype == first.dtype for value in values)


class WrittenCells(RawColumn):
    """Text from a source that has no types, such as a folder named year=2024. It is read as a CSV file's cells are."""


class ArrayCells(RawColumn):
    """A column of a numeric array, or all its columns as one vector."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.dtype = float_for(values.dtype)
        self.kind = "number" if values.ndim == 1 else "vector"

    def native(self) -> Array:
        return np.asarray(self.values, self.dtype)

    def is_native_exact(self) -> bool:
        if self.values.dtype not in (np.int64, np.uint64) or not self.values.size:
            return True
        return int(self.values.min()) > -EXACT and int(self.values.max()) < EXACT

    def whole_floats(self) -> None:
        return None

    def python(self) -> tuple[Sequence[Any], Array]:
        return self.values.tolist(), np.arange(len(self.values))


class SparseCells(RawColumn):
    """A SciPy sparse matrix, as one column."""

    kind = "sparse"

    def native(self) -> Features:
        from scipy import sparse

        if self.values.ndim != 2 or self.values.dtype.kind not in "biuf":
            raise CellError(0, "a sparse matrix must have two dimensions, and hold real numbers. Convert it.")
        matrix = sparse.csr_array(self.values, dtype=float_for(self.values.dtype), copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    def python(self) -> tuple[Sequence[Any], Array]:
        raise CellError(0, "a sparse matrix is read only as the type sparse. Give what this was built from.")


def float_for(dtype: DTypeLike) -> type[np.floating[Any]]:
    """The narrower float that holds this type's numbers."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def is_long(value: object) -> bool:
    """Whether this is an integer that float64 may not hold."""
    return type(value) is int and abs(value) >= EXACT


def fit_float64(values: Collection[object]) -> bool:
    """Whether float64 holds each of them as it is."""
    types = set(map(type, values))
    return types == {float} or (types <= {int, float} and not any(map(is_long, values)))


def plain(value: Any, depth: int = 0) -> Any:
    """A cell in Python's own types, with None for every kind of missing value. Raises ValueError past a limit."""
    if isinstance(value, str):
        if len(value) > MAX_CELL:
            raise ValueError(f"the cell has {len(value):,} characters, and the limit is {MAX_CELL:,}. Shorten it.")
        return str.__str__(value)  # a subclass, such as an enum, becomes a real string
    if value is None:
        return None
    value = _unwrapped(value)
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
        raise ValueError("the number has thousands of digits. Give it as text.")
    if isinstance(value, list | tuple | set | frozenset | Mapping):
        return _builtin_container(value, depth)
    if isinstance(value, bytes):
        try:
            return plain(value.decode())
        except UnicodeDecodeError:
            raise ValueError("the cell holds binary data. Remove the column.") from None
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas, without importing it
        return None
    if type(value).__name__ in ("Period", "Interval"):  # so that a day is a date, and a bin may be a label
        return str(value)
    return value


def _unwrapped(value: Any) -> Any:
    """NumPy's and `decimal`'s values as the built-in ones that hold them without loss, or else as text."""
    if isinstance(value, np.datetime64):
        rounded = value.astype("datetime64[us]")
        if np.isnat(value) or (rounded == value and isinstance(rounded.item(), dt.date)):
            return rounded.item()
        return str(value)
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if not isinstance(value, decimal.Decimal):
        return value
    if value.is_nan():
        return None
    number = float(value)
    if math.isfinite(number) and value == value.to_integral_value():
        return int(value)
    if decimal.Decimal(repr(number)) == value:
        return number
    return str(value)


def _builtin_container(value: Any, depth: int) -> list[Any] | dict[str, Any]:
    if depth >= MAX_DEPTH:
        raise ValueError(f"the cell is nested more than {MAX_DEPTH} deep. Flatten it.")
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if fit_float64(value):
        return list(value)  # an embedding, whose numbers need no closer look
    return [plain(item, depth + 1) for item in value]


def text_of(value: object) -> str:
    """A built-in value as a file would hold it, so that 3, 3.0 and "3" are one category. Empty for None."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT:
        return str(int(value))
    if isinstance(value, dt.date):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def is_missing(value: object) -> bool:
    """Whether this stands for no value in a column of numbers, dates or vectors. As a category, NA may be Namibia."""
    return value is None or (isinstance(value, str) and value.strip().lower() in MISSING)


def text_cell(value: object) -> str | None:
    """A built-in value as a text column compares it."""
    text = text_of(value).strip()
    if text.isascii():
        return text or None
    whole = text.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair
    return unicodedata.normalize("NFC", whole).replace("\xa0", " ")


def category_of(value: object) -> str | None:
    """A built-in value as a category column compares it."""
    text = text_cell(value)
    if text in _BOOLEANS:  # each program has its own spelling
        return text.lower()
    return text


def shown(value: object) -> str:
    """A value for a message: short, and with control characters escaped."""
    if isinstance(value, str | list):
        value = value[:_SHOWN_CHARACTERS]
    try:
        text = repr(value)
    except ValueError:  # it holds an integer too long to print
        text = f"<{type(value).__name__}>"
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return text[: _SHOWN_CHARACTERS - 3] + "..."
