"""JSON objects one after another, usually one per line, or one array of them."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from simsearch.errors import SimsearchError
from simsearch.tables.cells import MAX_DEPTH, Cells, shown
from simsearch.tables.decoding import TextFile
from simsearch.tables.sheet import Sheet, check_width, column_names

_GAP = re.compile(r"[\s,\ufeff]*")


def read_objects(file: TextFile, in_array: bool) -> Sheet:
    """A batch at a time. Lists of numbers go to Arrow, since Python would spend 32 bytes on each number."""
    path, lines = str(file.path), list[int]()
    pieces: dict[str, list[Any]] = {}
    for batch in _batches(file, in_array):
        for key in {key: None for _, row in batch for key in row}:
            pieces.setdefault(key, [[None] * len(lines)])
        check_width(len(pieces), path)
        for key, column in pieces.items():
            if len(column) > 1:  # only the batch before, so that a small file needs no Arrow
                column[-1] = _packed(column[-1])
            column.append([row.get(key) for _, row in batch])
        lines += [line for line, _ in batch]
    columns = dict(zip(column_names(list(pieces), path), map(_joined, pieces.values()), strict=True))
    return Sheet(columns, len(lines), path, lambda row: f"line {lines[row]}")


def _packed(values: list[Any]) -> Any:
    """Lists of numbers as an Arrow array, and anything else as it is."""
    lists = [value for value in values if value is not None]
    if set(map(type, lists)) != {list} or not set(map(type, itertools.chain.from_iterable(lists))) <= {int, float}:
        return values
    import pyarrow as pa

    try:
        return pa.array(values)
    except (pa.ArrowInvalid, OverflowError):  # an integer that it cannot hold exactly
        return values


def _joined(pieces: list[Any]) -> Cells:
    if all(isinstance(piece, list) for piece in pieces):
        return Cells(list(itertools.chain.from_iterable(pieces)))
    import pyarrow as pa

    from simsearch.tables.arrow import ArrowCells

    packed = [_packed(piece) if isinstance(piece, list) else piece for piece in pieces]
    if all(piece.count(None) == len(piece) for piece in packed if isinstance(piece, list)):
        with contextlib.suppress(pa.ArrowInvalid):
            tables = [pa.table({"cells": piece}) for piece in packed]
            return ArrowCells.of(pa.concat_tables(tables, promote_options="permissive")["cells"])
    return Cells([value for piece in pieces for value in (piece if isinstance(piece, list) else piece.to_pylist())])


def _batches(file: TextFile, in_array: bool) -> Iterator[list[tuple[int, dict[str, Any]]]]:
    """The objects that end in each block, with the lines that they start on."""
    decoder, line, text = json.JSONDecoder(object_pairs_hook=_unique), 1, ""
    due = "[" if in_array else None  # the bracket that comes next
    for block in itertools.chain(file.blocks(), [None]):
        text += block.text if block else ""
        batch, counted, position = [], 0, 0
        while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, position), position
            if text[position] == due:
                position, due = position + 1, "]" if due == "[" else None
                continue
            try:
                row, position = decoder.raw_decode(text, position)
            except RecursionError:
                raise SimsearchError(
                    f"{file.path}, line {line} is nested more than {MAX_DEPTH} deep. Flatten it."
                ) from None
            except ValueError as error:
                if block and getattr(error, "pos", 0) == len(text):  # it goes on in the next block
                    break
                problem = getattr(error, "msg", error)
                raise SimsearchError(
                    f"{file.path}, line {line} is not valid JSON ({problem}). Mend or remove it."
                ) from None
            if not isinstance(row, dict):
                raise SimsearchError(
                    f'{file.path}, line {line} holds {shown(row)}. Each line must be an object: {{"name": ...}}.'
                )
            batch.append((line, row))
        line, text = line + text.count("\n", counted, position), text[position:]
        if batch:
            yield batch
    if due:
        raise SimsearchError(f"{file.path} is not valid JSON: its array is never closed. Copy the whole file again.")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {shown(key)} is repeated")
            seen.add(key)
    return found
