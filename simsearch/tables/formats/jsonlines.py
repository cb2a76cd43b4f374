"""JSON objects one after another, usually one per line, or one array of them."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.tables.formats.foreign import suffix_of, table_text
from simsearch.tables.sheet import Sheet, from_dicts, line_locator
from simsearch.tables.values.cells import MAX_DEPTH, RawColumn, fit_float64, shown

LARGE_TEXT = 1 << 23  # characters: a smaller file is not worth importing Arrow for
_NOT_SEPARATOR = re.compile(r"[^\s,\ufeff]")
_ARRAY_OPENING = re.compile(r"\s*\[(?=\s*[{\]])")


@dataclass(frozen=True)
class JsonLines:
    """JSON objects: one on each line, or all in one array."""

    suffixes = (".jsonl", ".ndjson", ".json")
    encoding: str | None = None

    def read(self, path: Path) -> Sheet:
        return parse_objects(table_text(path, self.encoding), path)

    def examples(self) -> dict[str, bytes]:
        return {"fruit.jsonl": b'{"name": "apple"}\n{"name": "pear"}\n'}


def parse_objects(text: str, path: Path) -> Sheet:
    lines = []
    rows = []
    is_large = len(text) > LARGE_TEXT
    for line, row in _values(text, path):
        if not isinstance(row, dict):
            raise SimsearchError(
                f'{path}, line {line} holds {shown(row)}. Each line must be an object: {{"name": ...}}.'
            )
        lines.append(line)
        rows.append({sys.intern(key): _packed(value) for key, value in row.items()} if is_large else row)
    if len(rows) == 1 and not _ARRAY_OPENING.match(text) and suffix_of(path) not in (".jsonl", ".ndjson"):
        _refuse_nested_rows(row, path)
    sheet = from_dicts(rows, str(path))
    columns = {name: _joined(cells) for name, cells in sheet.columns.items()}
    return replace(sheet, columns=columns, locate=line_locator(lines))


def _refuse_nested_rows(only: dict[str, Any], path: Path) -> None:
    """Web services wrap their rows in an object, and pandas writes an object of columns."""
    problem = f"{path} holds one JSON object. If that is one row, put it between [ and ]."
    for key, value in only.items():
        if isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict | list):
            raise SimsearchError(f"{problem} If the rows are under {shown(key)}, save only those, as objects.")
    values = list(only.values())
    are_dicts = bool(values) and all(isinstance(value, dict) for value in values)
    are_lists = len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values)
    if are_dicts or are_lists:
        raise SimsearchError(f"{problem} If it is a table, write an object for each row (in pandas, orient='records').")


def _packed(value: object) -> object:
    """A list of numbers as an array, since Python would spend 32 bytes on each."""
    if isinstance(value, list) and fit_float64(value):
        return np.array(value, None if value else np.int64)
    return value


def _joined(cells: RawColumn) -> RawColumn:
    """A column of packed lists as one Arrow array, and any other as it is."""
    arrays = [value for value in cells.values if value is not None]
    if set(map(type, arrays)) != {np.ndarray}:
        return cells
    import pyarrow as pa

    from simsearch.tables.formats.arrow import ArrowCells

    item_type = pa.from_numpy_dtype(np.result_type(*{array.dtype for array in arrays}))
    return ArrowCells.of(pa.array(cells.values, pa.list_(item_type)))


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """The JSON values at the top of the text, or in its one array, each with the line that it starts on."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    array = _ARRAY_OPENING.match(text)
    end = array.end() if array else 0
    line = 1
    start = 0
    while token := _NOT_SEPARATOR.search(text, end):
        line += text.count("\n", start, token.start())
        start = token.start()
        if array and token[0] == "]":
            array = None
            end = token.end()
            continue
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise SimsearchError(f"{path}, line {line} is nested more than {MAX_DEPTH} deep. Flatten it.") from None
        except ValueError as error:
            problem = getattr(error, "msg", error)
            raise SimsearchError(f"{path}, line {line} is not valid JSON ({problem}). Fix or remove it.") from None
        yield line, value
    if array:
        raise SimsearchError(f"{path} is not valid JSON: its array is never closed. Copy the whole file again.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((repeated, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {shown(repeated)} is repeated")
    return found
