"""What calamine does not tell of a workbook: how far each worksheet reaches, and the codes that its formats show."""

import functools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import StringIO
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from simsearch.errors import require

_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|_.|\[[^]]*]|([0#])|([-+()/: ])|(.)')
_CODE = re.compile(r"^\D*0\d|[^\W_]-\d")  # as 02134 and 123-45-6789 are, and no amount is
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class Outline:
    """Of one worksheet. Rows and columns count from 1."""

    rows: int = 0
    columns: int = 0
    characters: int = 0
    codes: dict[tuple[int, int], str] = field(default_factory=dict)
    """By row and column, the whole numbers that are shown as codes: 2134 as 02134."""

    def reach(self, row: int, column: int) -> None:
        self.rows = max(self.rows, row)
        self.columns = max(self.columns, column)


def xlsx_outlines(archive: ZipFile) -> dict[str, Outline]:
    parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

    def parsed(part: str) -> Element:
        return fromstring(archive.read(parts[part])) if part in parts else Element("absent")

    styles = parsed("xl/styles.xml")
    formats = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    patterns = [_code_pattern(formats.get(each.get("numFmtId"), "")) for each in styles.iterfind("{*}cellXfs/{*}xf")]
    code_styles = {str(style): pattern for style, pattern in enumerate(patterns) if pattern}
    lengths = []
    if "xl/sharedstrings.xml" in parts:
        lengths = [sum(map(len, each.itertext())) for each in _elements(archive, parts["xl/sharedstrings.xml"], "si")]
    targets = {link.get("Id"): link.get("Target", "") for link in parsed("xl/_rels/workbook.xml.rels")}
    outlines = {}
    for sheet in parsed("xl/workbook.xml").iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        part = posixpath.join("/xl", targets.get(link, "")).lower().lstrip("/")
        rows = _elements(archive, parts[part], "row") if part in parts else iter(())
        outlines[sheet.attrib["name"]] = _xlsx_outline(rows, code_styles, lengths)
    return outlines


def _xlsx_outline(rows: Iterator[Element], code_styles: dict[str, list[str]], lengths: list[int]) -> Outline:
    """`lengths` are those of the shared strings, of which each cell gets a copy."""
    outline = Outline()
    row = 0
    for cells in rows:
        row = int(cells.get("r", row + 1))
        column = 0
        for cell in cells:
            letters = cell.get("r", "").rstrip("0123456789")
            column = _column_number(letters) or column + 1
            if not len(cell):  # it has only a style
                continue
            outline.reach(row, column)
            value = cell[-1].text or ""
            kind = cell.get("t", "n")
            if kind == "s" and value:
                outline.characters += lengths[int(value)]
            elif kind == "n" and (pattern := code_styles.get(cell.get("s", "0"))) and (digits := _digits(value)):
                outline.codes[row, column] = _as_code(digits, pattern)
    return outline


def xls_outlines(path: Path) -> dict[str, Outline]:
    xlrd = require("xlrd", "excel")
    book = xlrd.open_workbook(
        file_contents=path.read_bytes(), formatting_info=True, ragged_rows=True, logfile=StringIO()
    )
    patterns = [_code_pattern(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
    outlines = {}
    for sheet in book.sheets():
        outline = outlines[sheet.name] = Outline()
        for row, cells in enumerate(sheet.get_rows(), 1):
            for column, cell in enumerate(cells, 1):
                if cell.value == "":
                    continue
                outline.reach(row, column)
                if isinstance(cell.value, str):
                    outline.characters += len(cell.value)
                elif (pattern := patterns[cell.xf_index]) and (digits := _digits(str(cell.value))):
                    outline.codes[row, column] = _as_code(digits, pattern)
    return outlines


def ods_outlines(archive: ZipFile, max_cells: int) -> dict[str, Outline]:
    """A cell holds the text that it shows, and a cell or a row may stand for any number of copies."""
    outlines = {}
    outline = Outline()
    row = 0
    for element in _elements(archive, "content.xml", "table-row", "table"):
        if element.tag == f"{_TABLE}table":
            outlines[element.get(f"{_TABLE}name", "")] = outline
            outline = Outline()
            row = 0
            continue
        rows = range(row + 1, row + 1 + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
        row += len(rows)
        column = 0
        for cell in element:
            columns = range(column + 1, column + 1 + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
            column += len(columns)
            if f"{_OFFICE}value-type" not in cell.attrib and f"{_TABLE}formula" not in cell.attrib:
                continue
            outline.reach(row, column)
            text = "".join(piece for paragraph in cell.iterfind(f"{_TEXT}p") for piece in paragraph.itertext())
            spaces = sum(int(run.get(f"{_TEXT}c", 1)) for run in cell.iter(f"{_TEXT}s"))
            outline.characters += (len(text) + spaces) * len(rows) * len(columns)
            if outline.rows * outline.columns <= max_cells and _shows_code(text, cell.get(f"{_OFFICE}value", "")):
                outline.codes.update(dict.fromkeys(product(rows, columns), text))
    return outlines


def _elements(archive: ZipFile, part: str, *tags: str) -> Iterator[Element]:
    """Each is emptied once it has been used, so that a large part is never held whole."""
    endings = tuple(f"}}{tag}" for tag in tags)
    with archive.open(part) as file:
        for _, element in iterparse(file):
            if element.tag.endswith(endings) or element.tag in tags:
                yield element
                element.clear()


@functools.lru_cache(maxsize=1 << 14)
def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**index for index, letter in enumerate(reversed(letters.upper())))


def _code_pattern(number_format: str) -> list[str]:
    """The parts of a format that only pads digits and sets marks between them, such as 000-00. Otherwise none."""
    parts = []
    for quoted, escaped, digit, mark, other in _FORMAT_PART.findall(number_format):
        if other == ";":  # the formats of negative numbers follow
            break
        if other:
            return []
        parts.append(digit or f"'{quoted}{escaped}{mark}")
    return parts if parts.count("0") > 1 else []


def _as_code(digits: str, pattern: list[str]) -> str:
    """The digits fill the places from the right, and the first place takes all that are left."""
    indices = [index for index, part in enumerate(pattern) if part in ("0", "#")]
    shown = [part[1:] for part in pattern]
    for index in reversed(indices):
        taken = digits if index == indices[0] else digits[-1:]
        shown[index] = taken or pattern[index].strip("#")
        digits = digits[:-1]
    return "".join(shown).strip()


def _digits(value: str) -> str | None:
    """Those of a whole number that is not negative."""
    found = re.fullmatch(r"(\d+)(?:\.0*)?", value)
    return found and found[1]


def _shows_code(text: str, value: str) -> bool:
    return bool(_CODE.search(text)) and re.sub(r"\D", "", text).lstrip("0") == (_digits(value) or "-").lstrip("0")
