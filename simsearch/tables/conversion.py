"""Converts the cells of a sheet to the types that a table holds."""

import contextlib
import datetime as dt
import json
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from simsearch.arrays import Array, blocks, objects
from simsearch.errors import warn
from simsearch.tables.cells import CellError, Cells, is_long, plain, shown, text_of
from simsearch.tables.dates import DAY_FIRST, MONTH_FIRST, date_readings
from simsearch.tables.numerals import LARGEST, MISSING, number_readings
from simsearch.tables.sheet import Sheet
from simsearch.tables.table import ColumnType, Table

_Value = TypeVar("_Value")
_SEPARATORS = re.compile("[|;,]")
_TOO_LARGE = "is not a finite number within ±3.4e38. Replace it, or leave the cell empty."


@dataclass
class Converter:
    """Reads the columns of one sheet. What it learns of their spellings and widths joins what it was given."""

    sheet: Sheet
    spellings: dict[str, Any] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)
    settled: bool = False
    """Whether the types are a schema's, and can no longer be changed."""

    def table(self, types: Mapping[str, ColumnType], number_names: tuple[str, ...]) -> Table:
        others = {name: self.column(name, kind) for name, kind in types.items() if kind != "number"}
        sheet = self.sheet
        if sheet.matrix is not None and number_names == tuple(sheet.columns):
            return Table(sheet.matrix, number_names, others)
        dtype = np.result_type(np.float32, *{sheet.columns[name].dtype for name in number_names})
        numbers = np.empty((sheet.rows, len(number_names)), dtype)
        for group in blocks(len(number_names), 16):  # whole cache lines: one column at a time is far slower
            columns = [self.column(name, "number") for name in number_names[group]]
            for rows in blocks(sheet.rows, 8192):
                numbers[rows, group] = np.array([column[rows] for column in columns]).T
        return Table(numbers, number_names, others)

    def column(self, name: str, kind: ColumnType) -> Array:
        with self.sheet.reading(name) as cells:
            if kind == "number":
                return self._numbers(cells, name)
            if kind == "date":
                return self._dates(cells, name)
            if kind == "vector":
                return self._vectors(cells, name)
            values, codes = cells.coded
            if kind == "tokens":
                return objects(self._tokens(values, name))[codes]
            return objects(map(category_of if kind == "category" else text_cell, values))[codes]

    def _fix(self, name: str) -> str:
        advice = "" if self.settled else f", or read the column another way with --type {name}=category"
        return f"Correct it or leave the cell empty{advice}."

    def _numbers(self, cells: Cells, name: str) -> Array:
        mark = self.sheet.decimal or self.spellings.get(name)
        doubtful = mark == "," or (mark is None and self.sheet.delimiter == ";")
        if cells.kind == "number" and not (doubtful and cells.has_points()):
            numbers = cells.native()
        else:
            readings = self._readings(cells, name, "number", _number)
            chosen, open_case = self._settle(cells, name, readings, mark)
            if chosen is None and open_case is not None:
                value = cells.coded[0][open_case]
                chosen = "," if self.sheet.delimiter == ";" and "," in value else "."
                if "," in value or self.sheet.delimiter == ";":
                    error = cells.fault(open_case, f"was read as {text_of(readings[open_case][chosen])}")
                    warn(
                        f"{self.sheet.place(error.row)}, column {shown(name)}: {error.problem}, though its mark could "
                        "be for decimals or for thousands. If that is wrong, write plain numbers, as in 1234.5."
                    )
            numbers = np.array([each.get(chosen or ".", np.nan) for each in readings])[cells.coded[1]]
        if (large := np.abs(numbers) > LARGEST).any():
            raise CellError(int(large.argmax()), f"{numbers[large][0]} {_TOO_LARGE}")
        return numbers

    def _dates(self, cells: Cells, name: str) -> Array:
        if cells.kind == "date":
            return cells.native()
        readings = self._readings(cells, name, "date", _date)
        order, open_case = self._settle(cells, name, readings, self.spellings.get(name))
        if order is None and open_case is not None:
            raise cells.fault(open_case, "could have the day or the month first. Write the dates as YYYY-MM-DD.")
        return np.array([each.get(order or DAY_FIRST) for each in readings], "datetime64[ms]")[cells.coded[1]]

    def _readings(
        self, cells: Cells, name: str, kind: str, read: Callable[[Any], dict[str, _Value]]
    ) -> list[dict[str, _Value]]:
        """Each distinct value under every spelling that can read it; none for a missing one."""
        readings: list[dict[str, _Value]] = []
        for position, value in enumerate(cells.coded[0]):
            readings.append(read(value))
            if not readings[-1] and not is_missing(value):
                raise cells.fault(position, f"is not a {kind}. {self._fix(name)}")
        return readings

    def _settle(
        self, cells: Cells, name: str, readings: list[dict[str, Any]], hint: str | None
    ) -> tuple[str | None, int | None]:
        """The spelling that the column proves, else the hint; and the first value whose reading depends on it."""
        proofs: dict[str, int] = {}
        for position, each in enumerate(readings):
            if len(each) == 1:
                proofs.setdefault(next(iter(each)), position)
        if len(proofs) > 1:
            first, second = proofs.values()
            other = cells.fault(first, "")
            raise cells.fault(
                second,
                f"is spelled another way than {other.problem}on {self.sheet.locate(other.row)}. Write them alike.",
            )
        spelling = next(iter(proofs), hint)
        open_case = next((position for position, each in enumerate(readings) if len(set(each.values())) > 1), None)
        if spelling and (proofs or open_case is not None):
            self.spellings[name] = spelling
        return spelling, open_case

    def _tokens(self, values: list[Any], name: str) -> list[tuple[str, ...]]:
        """Text is cut at `|`, `;` and `,`, or at spaces if the column has never shown that a token can hold one."""
        lists = [as_sequence(value) for value in values]
        if any(
            _SEPARATORS.search(text_of(value)) if items is None else any(" " in text_of(item) for item in items)
            for value, items in zip(values, lists, strict=True)
        ):
            self.spellings[name] = "|"
        split = _SEPARATORS.split if self.spellings.get(name) == "|" else str.split
        return [
            tuple(filter(None, map(category_of, split(text_of(value)) if items is None else items)))
            for value, items in zip(values, lists, strict=True)
        ]

    def _vectors(self, cells: Cells, name: str) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = (cells.native() if cells.kind == "vector" else self._stack(cells, name)).astype(
                np.float32, copy=False
            )
            suspects = np.flatnonzero(~np.isfinite(matrix.sum(axis=1, dtype=np.float64)))
        if matrix.shape[1] != self.widths.setdefault(name, matrix.shape[1]):
            raise CellError(0, "the vector " + self._wrong_width(name, matrix.shape[1]))
        if len(broken := suspects[~np.isnan(matrix[suspects]).all(axis=1)]):
            raise CellError(broken[0], f"the vector holds a value that {_TOO_LARGE}")
        return matrix

    def _stack(self, cells: Cells, name: str) -> Array:
        values, codes = cells.coded
        vectors = {}
        for position, value in enumerate(values):
            if is_missing(value) or (items := as_sequence(value)) == []:
                continue
            try:
                items = items or re.split(r"[\s,;|]+", text_of(value).strip("[]() \n"))
                vectors[position] = np.array(items, np.float32).reshape(len(items))
            except (ValueError, TypeError, OverflowError):
                raise cells.fault(position, f"is not a list of numbers. {self._fix(name)}") from None
            if len(items) != self.widths.setdefault(name, len(items)):
                raise cells.fault(position, self._wrong_width(name, len(items)))
        matrix = np.full((len(values), self.widths.get(name, 1)), np.nan, np.float32)
        for position, vector in vectors.items():
            matrix[position] = vector
        return matrix[codes]

    def _wrong_width(self, name: str, width: int) -> str:
        return f"has {width} numbers, but the column's vectors have {self.widths[name]}. Make them the same length."


def _number(value: Any) -> dict[str, float]:
    if isinstance(value, int | float):
        return dict.fromkeys(".,", np.inf if is_long(value) and abs(value) > LARGEST else float(value))
    return number_readings(value) if isinstance(value, str) else {}


def _date(value: Any) -> dict[str, np.datetime64]:
    if isinstance(value, dt.datetime):
        value = np.datetime64(value.replace(tzinfo=None), "ms") - np.timedelta64(value.utcoffset() or 0, "ms")
        return dict.fromkeys((DAY_FIRST, MONTH_FIRST), value)
    if isinstance(value, dt.date):
        value = value.isoformat()
    return date_readings(value) if isinstance(value, str) else {}


def is_missing(value: Any) -> bool:
    """Whether this stands for no value in a column of numbers, dates or vectors. As a category, NA may be Namibia."""
    return value is None or (isinstance(value, str) and value.strip().lower() in MISSING)


def text_cell(value: Any) -> str | None:
    text = text_of(value).strip()
    if text.isascii():
        return text or None
    # JSON can spell half of a surrogate pair, which cannot be encoded again.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).replace("\xa0", " ")


def category_of(value: Any) -> str | None:
    text = text_cell(value)
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text  # each program has its own spelling


def as_sequence(value: Any) -> list[Any] | None:
    """A list, also from the text that JSON or Python writes for one."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        for text in (value, value.replace("'", '"')):
            with contextlib.suppress(ValueError, RecursionError):
                return list(plain(json.loads(text)))
    return value if isinstance(value, list) else None
