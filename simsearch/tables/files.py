"""Opens a file by its content and its name."""

import itertools
import re
import tokenize
from pathlib import Path
from typing import Any

import numpy as np

from simsearch.errors import SimsearchError, require, warn
from simsearch.progress import note
from simsearch.tables.cells import Cells, shown, text_of
from simsearch.tables.decoding import TextFile
from simsearch.tables.grid import HEAD, Grid, find_header
from simsearch.tables.jsonlines import read_objects
from simsearch.tables.sheet import Sheet, from_array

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
    return _read_text_file(TextFile(path), suffix)


def _read_text_file(file: TextFile, suffix: str) -> Sheet:
    opening = "".join(itertools.islice((line for line in file.lines() if not line.isspace()), 2))
    if not opening:
        raise SimsearchError(f"{file.path} is empty. Give a {_FORMATS} file with rows in it.")
    if suffix == ".txt":
        return _read_texts(file)
    if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*\{\s*"', opening):
        return read_objects(file, in_array=bool(re.match(r"\s*\[\s*[{\]]", opening)))
    from simsearch.tables.delimited import read_delimited

    return read_delimited(file)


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


def _read_texts(file: TextFile) -> Sheet:
    path = str(file.path)
    lines = [(number, line.strip()) for number, line in enumerate(file.lines(), 1) if line.strip()]
    if len(lines) > 1 and all("\t" in line for _, line in lines):
        note(f"{path} is read as one text per line. If it is a table, name it .tsv.")
    numbers, texts = zip(*lines, strict=True) if lines else ((), ())
    return Sheet({"text": Cells(texts)}, len(texts), path, lambda row: f"line {numbers[row]}", form="texts")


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
    return Grid(line, header, str(path), "row").read(row for row in rows if row[0] > line)


def _typed(cell: Any) -> Any:
    """A worksheet cell as it was typed: Excel holds the label 3 as 3.0."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.strip() if isinstance(cell, str) else cell
