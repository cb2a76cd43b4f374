"""Excel and OpenDocument workbooks."""

from dataclasses import dataclass
from pathlib import Path

from simsearch.errors import SimsearchError, require, warn
from simsearch.tables.cells import shown
from simsearch.tables.formats.delimited import Delimited
from simsearch.tables.formats.grid import read_grid
from simsearch.tables.formats.header import Layout
from simsearch.tables.sheet import Sheet


@dataclass(frozen=True)
class Workbook(Layout):
    """The largest visible worksheet of an Excel or OpenDocument workbook. Needs the extra `excel`."""

    suffixes = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    signatures = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    delimiter: str | None = None
    encoding: str | None = None

    def read(self, path: Path) -> Sheet:
        with path.open("rb") as file:
            is_workbook = file.read(4) in self.signatures
        if not is_workbook:  # many programs give Excel's suffix to plain text
            return Delimited(**vars(self)).read(path)
        rows = [
            (number, list(map(_as_typed, cells)))
            for number, cells in enumerate(_largest_worksheet(path), 1)
            if any(cell != "" for cell in cells)
        ]
        return read_grid(rows, str(path), self)


def _largest_worksheet(path: Path) -> list[list[object]]:
    """Not the first, since that is often a cover or a page of notes."""
    calamine = require("python_calamine", "excel")
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
        if not sheets:
            return []
        largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows: list[list[object]] = largest.to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise SimsearchError(f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or CSV.") from None
    if len(sheets) > 1:
        warn(f"{path} has {len(sheets)} worksheets, and only the largest, {shown(largest.name)}, was read.")
    return rows


def _as_typed(cell: object) -> object:
    """Excel holds the label 3 as 3.0."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, str):
        return cell.strip()
    return cell
