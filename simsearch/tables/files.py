"""Opens a file by its content and its name."""

import json
import re
import tokenize
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, require, warn
from simsearch.progress import note
from simsearch.tables.cells import MAX_DEPTH, Cells, shown, text_of
from simsearch.tables.decoding import read_utf8
from simsearch.tables.grid import HEAD, find_header, from_grid
from simsearch.tables.sheet import Sheet, from_array, from_dicts

_FORMATS = "CSV, TSV, Parquet, JSON Lines, .npy, .xlsx or .txt"


def read_file(path: Path) -> Sheet:
    try:
        return _read(path.expanduser() if str(path).startswith("~/") else path)
    except (FileNotFoundError, UnicodeEncodeError):
        raise SimsearchError(f"There is no file {str(path)!r}. Check the path; texts go in a list.") from None
    except OSError as error:
        raise SimsearchError(f"Cannot read {str(path)[:200]!r}: {error.strerror or error}. Check the path.") from None


def is_parquet(path: Path) -> bool:
    """A folder, or a file with Parquet's content or name."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        magic = file.read(5)
    return magic == b"PAR1\x15" or (bool(magic) and path.name.lower().removesuffix(".gz").endswith((".parquet", ".pq")))


def _read(path: Path) -> Sheet:
    if "\0" in str(path):
        raise FileNotFoundError
    suffix, magic = Path(path.name.lower().removesuffix(".gz")).suffix, b""
    if path.is_file():  # a pipe can be read only once
        with path.open("rb") as file:
            magic = file.read(8)
    if is_parquet(path):
        from simsearch.tables.arrow import read_parquet

        return read_parquet(path)
    if magic.startswith(b"\x93NUMPY") or (magic and suffix == ".npy"):
        return _read_npy(path)
    if magic.startswith(b"PK\x03\x04") and suffix in (".zip", ".npz"):
        raise SimsearchError(f"{path} is an archive. Unpack it, and give one {_FORMATS} file.")
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_workbook(path)
    data = read_utf8(path)
    if not data or data.isspace():
        raise SimsearchError(f"{path} is empty. Give a {_FORMATS} file with rows in it.")
    if suffix == ".txt":
        return _read_texts(data.decode(), str(path))
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(rb'\s*\{\s*"', data):
        return _read_json(data.decode(), str(path))
    from simsearch.tables.delimited import read_delimited

    return read_delimited(data, path)


def _read_npy(path: Path) -> Sheet:
    try:
        # Mapping checks the header against the file's size before any memory is spent on it.
        shape = np.lib.format.open_memmap(path, mode="r").shape
        array = np.load(path, allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError) as error:
        problem = (
            "holds pickled objects, which are not safe to load"
            if "object" in str(error)
            else "is not a whole .npy file"
        )
        raise SimsearchError(f"{path} {problem}. Save a 2-D array of numbers with numpy.save.") from None
    if len(shape) == 1 and array.dtype.kind == "U":
        return Sheet({"text": Cells(array.tolist())}, len(array), str(path), form="texts")
    return from_array(array, str(path))


def _read_texts(text: str, path: str) -> Sheet:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) > 1 and all("\t" in line for _, line in lines):
        note(f"{path} is read as one text per line. If it is a table, name it .tsv.")
    numbers, texts = zip(*lines, strict=True) if lines else ((), ())
    return Sheet({"text": Cells(texts)}, len(texts), path, lambda row: f"line {numbers[row]}", form="texts")


def _read_json(text: str, path: str) -> Sheet:
    """Objects one after another, usually one per line, or one array of them."""
    decoder, gap = json.JSONDecoder(object_pairs_hook=_unique), re.compile(r"[\s,\ufeff]*")
    if array := re.match(r"\s*\[(?=\s*[{\]])", text):
        text = text.rstrip().removesuffix("]") if text.rstrip().endswith("]") else text + "{"  # fails at the end
    rows, lines, line, counted, position = [], [], 1, 0, array.end() if array else 0
    while (position := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            row, position = decoder.raw_decode(text, position)
        except RecursionError:
            raise SimsearchError(f"{path}, line {line} is nested more than {MAX_DEPTH} deep. Flatten it.") from None
        except ValueError as error:
            problem = getattr(error, "msg", error)
            raise SimsearchError(f"{path}, line {line} is not valid JSON ({problem}). Mend or remove it.") from None
        if not isinstance(row, dict):
            raise SimsearchError(
                f'{path}, line {line} holds {shown(row)}. Each line must be an object: {{"name": ...}}.'
            )
        rows.append(row)
        lines.append(line)
    return from_dicts(rows, path, locate=lambda row: f"line {lines[row]}")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {shown(key)} is repeated")
            seen.add(key)
    return found


def _read_workbook(path: Path) -> Sheet:
    """The largest visible worksheet, since a cover or a page of notes often comes first."""
    calamine = require("python_calamine", "excel")
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
        grid = sheet.to_python(skip_empty_area=False) if sheet else []
    except calamine.CalamineError as error:
        raise SimsearchError(f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or CSV.") from None
    if sheet and len(sheets) > 1:
        warn(f"{path} has {len(sheets)} worksheets, and only the largest, {shown(sheet.name)}, was read.")
    rows = [
        (number, list(map(_typed, cells))) for number, cells in enumerate(grid, 1) if any(cell != "" for cell in cells)
    ]
    line, header = find_header([(number, list(map(text_of, cells))) for number, cells in rows[:HEAD]], str(path))
    return from_grid(header, line, (row for row in rows if row[0] > line), str(path), "row")


def _typed(cell: Any) -> Any:
    """A worksheet cell as it was typed: Excel holds the label 3 as 3.0."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.strip() if isinstance(cell, str) else cell
