"""Excel and OpenDocument workbooks."""

import dataclasses
import zipfile
from dataclasses import dataclass
from pathlib import Path

from simsearch.errors import SimsearchError, listed, require, unknown
from simsearch.progress import note
from simsearch.protocols.decoding import MOST_EXPANSION, UnclearFileError, WayOut
from simsearch.tables.formats.csv_rows import Row
from simsearch.tables.formats.delimited import Delimited
from simsearch.tables.formats.foreign import binary_file_error
from simsearch.tables.formats.grid import read_grid
from simsearch.tables.formats.header import Layout
from simsearch.tables.formats.worksheets import Outline, ods_outlines, xls_outlines, xlsx_outlines
from simsearch.tables.sheet import Sheet, match
from simsearch.tables.values.cells import shown

_ZIP = b"PK\x03\x04"
_CELL_BYTES = 32  # calamine holds every cell up to the last row and column, filled or not
_ALWAYS_READ_BYTES = 1 << 25
_MAX_COVER_ROWS = 20


@dataclass(frozen=True)
class Workbook(Layout):
    """One worksheet of an Excel or OpenDocument workbook. Needs the extra `excel`."""

    suffixes = (".xlsx", ".xlsm", ".xls", ".ods")
    signatures = (_ZIP, b"\xd0\xcf\x11\xe0")
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def read(self, path: Path) -> Sheet:
        with path.open("rb") as file:
            signature = file.read(4)
        if signature not in self.signatures:  # many programs give Excel's suffix to plain text
            options = {field.name: getattr(self, field.name) for field in dataclasses.fields(Delimited)}
            return Delimited(**options).read(path)
        try:
            rows = self._rows(path, _outlines(path, signature == _ZIP))
        except (SimsearchError, MemoryError):
            raise
        except Exception as error:  # a damaged file can fail anywhere in four parsers
            raise SimsearchError(
                f"{path} is not a workbook that can be read ({error}). Save it as .xlsx or CSV."
            ) from error
        return read_grid(rows, str(path), self)

    def _rows(self, path: Path, outlines: dict[str, Outline]) -> list[Row]:
        """Those that are filled, with their numbers."""
        calamine = require("python_calamine", "excel")
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if self.sheet is None:
            visible = [each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible]
            name = _only_table({name: outlines[name] for name in visible if name in outlines}, path)
        elif not (name := match([self.sheet], outlines).get(self.sheet, "")):
            raise unknown(f"worksheet in {path} named", self.sheet, outlines)
        grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for (row, column), code in outlines[name].codes.items():
            grid[row - 1][column - 1] = code
        return [
            (number, list(map(_as_typed, cells)))
            for number, cells in enumerate(grid, 1)
            if number > (self.skip or 0) and any(cell != "" for cell in cells)
        ]


def _outlines(path: Path, is_zip: bool) -> dict[str, Outline]:
    """Refuses a workbook whose cells would take memory out of all proportion to its size."""
    max_bytes = max(_ALWAYS_READ_BYTES, MOST_EXPANSION * path.stat().st_size)
    if is_zip:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > max_bytes:
                raise SimsearchError(f"{path} unpacks to over {MOST_EXPANSION} times its size. Save the table as CSV.")
            is_ods = "content.xml" in archive.namelist()
            outlines = ods_outlines(archive, max_bytes // _CELL_BYTES) if is_ods else xlsx_outlines(archive)
    else:
        outlines = xls_outlines(path)
    if not outlines:  # another kind of zip file
        raise binary_file_error(path)
    costs = {name: each.rows * each.columns * _CELL_BYTES + each.characters for name, each in outlines.items()}
    if sum(costs.values()) > max_bytes:
        name = max(costs, key=costs.__getitem__)
        raise SimsearchError(
            f"In {path}, the worksheet {shown(name)} reaches to row {outlines[name].rows:,} and column "
            f"{outlines[name].columns:,}, and would take over {MOST_EXPANSION} times the file's size to read. "
            "Delete any isolated cell far from the table, or save the table as CSV."
        )
    return outlines


def _only_table(outlines: dict[str, Outline], path: Path) -> str:
    """The name of the one worksheet with rows. A few lines in one column, beside a wider table, are a cover."""
    filled = [name for name, each in outlines.items() if each.rows]
    if not filled:
        raise SimsearchError(f"{path} is empty. It needs a header with the column names, and then the rows.")
    covers = [name for name in filled if outlines[name].columns == 1 and outlines[name].rows <= _MAX_COVER_ROWS]
    tables = [name for name in filled if name not in covers]
    if len(filled) == 1:
        return filled[0]
    if len(tables) == 1 and outlines[tables[0]].columns > 1:
        note(f"The table in {path} is the worksheet {shown(tables[0])}, and not {listed(map(shown, covers))}.")
        return tables[0]
    largest = max(filled, key=lambda name: outlines[name].rows * outlines[name].columns)
    raise UnclearFileError(
        f"{path} has {len(filled)} worksheets: {listed(map(shown, filled))}. Save the rows to read as one.",
        WayOut("sheet", largest, "choose one, such as the largest"),
    )


def _as_typed(cell: object) -> object:
    """Excel holds the label 3 as 3.0."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    if isinstance(cell, str):
        return cell.strip()
    return cell
