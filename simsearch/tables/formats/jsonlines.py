"""JSON objects one after another, usually one per line, or one array of them."""

import contextlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError
from simsearch.tables.formats.foreign import suffix_of, table_text
from simsearch.tables.sheet import Sheet, check_gaps, check_width, column_names
from simsearch.tables.values.cells import MAX_DEPTH, Cells, shown

BATCH_CHARACTERS = 1 << 23
_GAP = re.compile(r"[\s,\ufeff]*")
_ARRAY_OPENING = re.compile(r"\s*\[(?=\s*[{\]])")

_Batch = list[tuple[int, dict[str, Any]]]
"""Objects, each with the line that it starts on."""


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
    """A batch at a time. Lists of numbers go to Arrow, since Python would spend 32 bytes on each number."""
    lines: list[int] = []
    pieces: dict[str, list[Any]] = {}
    lacking: dict[str, list[Any]] = {}
    cells = 0
    for batch in _batches(text, path):
        keys = dict.fromkeys(key for _, row in batch for key in row)
        width = len(pieces.keys() | keys)
        cells += sum(len(row) for _, row in batch)
        check_width(width, str(path))
        check_gaps(len(lines) + len(batch), width, cells, str(path))
        for key in keys:
            if key not in pieces:
                pieces[key] = [[None] * len(lines)]
                lacking[key] = [np.ones(len(lines), bool)]
        for key, column in pieces.items():
            if len(column) > 1:  # only the batch before, so that a small file needs no Arrow
                column[-1] = _packed(column[-1])
            column.append([row.get(key) for _, row in batch])
            lacking[key].append(np.array([key not in row for _, row in batch]))
        lines += [line for line, _ in batch]
    if len(lines) == 1 and not _ARRAY_OPENING.match(text) and suffix_of(path) not in (".jsonl", ".ndjson"):
        _refuse_nested_rows(batch[0][1], path)
    names = column_names(list(pieces), str(path))
    columns = dict(zip(names, map(_joined, pieces.values()), strict=True))
    masks = zip(names, map(np.concatenate, lacking.values()), strict=True)
    absent = {name: mask for name, mask in masks if mask.any()}
    return Sheet(columns, len(lines), str(path), lambda row: f"line {lines[row]}", absent=absent)


def _refuse_nested_rows(only: dict[str, Any], path: Path) -> None:
    """Web services wrap their rows in an object, and pandas writes an object of columns."""

    def refusal(advice: str) -> SimsearchError:
        return SimsearchError(f"{path} holds one JSON object. If that is one row, put it between [ and ]. {advice}.")

    for key, value in only.items():
        if isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict | list):
            raise refusal(f"If the rows are under {shown(key)}, save only those, as objects")
    values = list(only.values())
    are_dicts = bool(values) and all(isinstance(value, dict) for value in values)
    are_lists = len(values) > 1 and all(isinstance(value, list) and len(value) == len(values[0]) for value in values)
    if are_dicts or are_lists:
        raise refusal("If it is a table, write an object for each row (in pandas, orient='records')")


def _packed(values: list[Any]) -> Any:
    """Lists of numbers as an Arrow array, and anything else as it is."""
    lists = [value for value in values if value is not None]
    if set(map(type, lists)) != {list}:
        return values
    if not set(map(type, itertools.chain.from_iterable(lists))) <= {int, float}:
        return values
    import pyarrow as pa

    try:
        return pa.array(values)
    except (pa.ArrowInvalid, OverflowError):  # an integer that it cannot hold exactly
        return values


def _joined(pieces: list[Any]) -> Cells:
    """One column from its batches, each a list or an Arrow array."""
    if all(isinstance(piece, list) for piece in pieces):
        return Cells(list(itertools.chain.from_iterable(pieces)))
    import pyarrow as pa

    from simsearch.tables.formats.arrow import ArrowCells

    packed = [_packed(piece) if isinstance(piece, list) else piece for piece in pieces]
    if all(piece.count(None) == len(piece) for piece in packed if isinstance(piece, list)):
        with contextlib.suppress(pa.ArrowInvalid):
            tables = [pa.table({"cells": piece}) for piece in packed]
            return ArrowCells.of(pa.concat_tables(tables, promote_options="permissive")["cells"])
    values: list[Any] = []
    for piece in pieces:
        values += piece if isinstance(piece, list) else piece.to_pylist()
    return Cells(values)


def _batches(text: str, path: Path) -> Iterator[_Batch]:
    batch: _Batch = []
    line = 1
    counted = 0
    batch_start = 0
    for position, value in _values(text, path):
        line += text.count("\n", counted, position)
        counted = position
        if not isinstance(value, dict):
            raise SimsearchError(
                f'{path}, line {line} holds {shown(value)}. Each line must be an object: {{"name": ...}}.'
            )
        batch.append((line, value))
        if position - batch_start >= BATCH_CHARACTERS:
            yield batch
            batch = []
            batch_start = position
    if batch:
        yield batch


def _values(text: str, path: Path) -> Iterator[tuple[int, object]]:
    """The JSON values at the top of the text, or in its one array, and where each starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    array = _ARRAY_OPENING.match(text)
    position = _after_gap(text, array.end() if array else 0)
    while position < len(text):
        if array and text[position] == "]":
            array = None
            end = position + 1
        else:
            try:
                value, end = decoder.raw_decode(text, position)
            except (ValueError, RecursionError) as error:
                raise _explain(error, path, text.count("\n", 0, position) + 1) from None
            yield position, value
        position = _after_gap(text, end)
    if array:
        raise SimsearchError(f"{path} is not valid JSON: its array is never closed. Copy the whole file again.")


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _explain(error: Exception, path: Path, line: int) -> SimsearchError:
    if isinstance(error, RecursionError):
        return SimsearchError(f"{path}, line {line} is nested more than {MAX_DEPTH} deep. Flatten it.")
    problem = getattr(error, "msg", error)
    return SimsearchError(f"{path}, line {line} is not valid JSON ({problem}). Mend or remove it.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((repeated, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {shown(repeated)} is repeated")
    return found
