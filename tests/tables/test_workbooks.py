"""A workbook gives the cells that it shows, from a worksheet that is unambiguous, at a cost in step with its size."""

import zipfile

import openpyxl
import pytest

from simsearch import Collection, SimsearchError
from simsearch.tables.formats.file import File
from simsearch.tables.sources import open_sheet

SHOWN = [
    (2134, "00000", "02134"),
    (0, "00000", "00000"),
    (1234567, "00000", "1234567"),
    (21340001, "00000\\-0000", "02134-0001"),
    (12345678, "000-00-0000;@", "012-34-5678"),
    (7, '"SKU-"000', "SKU-007"),
    (7, "#000", "007"),
    (2134, "#,##0.00", 2134),
    (2134, '0" kg"', 2134),
    (1, "00%", 1),
    (2.5, "00000", 2.5),
]


@pytest.fixture
def xlsx(tmp_path):
    def xlsx(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return xlsx


@pytest.fixture
def ods(tmp_path):
    def ods(rows):
        spaces = (
            f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
        )
        with zipfile.ZipFile(tmp_path / "a.ods", "w", zipfile.ZIP_DEFLATED) as book:
            book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            book.writestr("META-INF/manifest.xml", "<manifest/>")
            book.writestr(
                "content.xml",
                f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
                f'<table:table table:name="S">{rows}</table:table>'
                "</office:spreadsheet></office:body></office:document-content>",
            )
        return tmp_path / "a.ods"

    return ods


def ods_row(text, value=None, rows=1, columns=1):
    kind = '"string"' if value is None else f'"float" office:value="{value}"'
    return (
        f'<table:table-row table:number-rows-repeated="{rows}">'
        f'<table:table-cell office:value-type={kind} table:number-columns-repeated="{columns}">'
        f'<text:p>{text}</text:p></table:table-cell><table:table-cell table:number-columns-repeated="999"/>'
        "</table:table-row>"
    )


def test_codes_in_xlsx(tmp_path, columns_of):
    book = openpyxl.Workbook()
    book.active["AB3"] = "code"
    for row, (value, form, _) in enumerate(SHOWN, 4):
        book.active.cell(row, 28, value).number_format = form
    book.active["XFD1048576"].number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    assert columns_of(open_sheet(tmp_path / "a.xlsx")) == {"code": [shown for *_, shown in SHOWN]}


def test_codes_in_xls(tmp_path, columns_of):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    sheet.write(1, 1, "code")
    for row, (value, form, _) in enumerate(SHOWN, 2):
        sheet.write(row, 1, value, xlwt.easyxf(num_format_str=form))
    book.save(tmp_path / "a.xls")
    assert columns_of(open_sheet(tmp_path / "a.xls")) == {"code": [shown for *_, shown in SHOWN]}


def test_codes_in_ods(ods, columns_of):
    rows = [ods_row("code"), ods_row("02134", 2134, rows=2), ods_row("2,000.00", 2000), ods_row("1 000", 1000)]
    padding = '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    assert columns_of(open_sheet(ods("".join(rows) + padding))) == {"code": ["02134", "02134", 2000, 1000]}


def test_several_tables_need_a_choice(xlsx):
    path = xlsx(May=[["name", "n"], ["a", 1]], June=[["name", "n"], ["b", 2], ["c", 3]])
    with pytest.raises(SimsearchError, match=r"2 worksheets: 'May', 'June'.*sheet='June'"):
        Collection.build(path)
    items = Collection.build(path, sheet="may")
    items.add(File(path, sheet="June"))
    assert [row["name"] for row in items.select().fields] == ["a", "b", "c"]
    with pytest.raises(SimsearchError, match="Did you mean 'June'"):
        Collection.build(path, sheet="Jun")


def test_a_cover_is_no_table_unless_the_others_are_as_narrow(xlsx):
    assert open_sheet(xlsx(About=[["Stock, by Ada"]], Stock=[["name", "n"], ["a", 1]])).rows == 1
    with pytest.raises(SimsearchError, match="2 worksheets"):
        open_sheet(xlsx(May=[["text"], ["a"]], June=[["text"], *[["b"]] * 30]))


def test_skipping_rows(xlsx, columns_of):
    path = xlsx(S=[["a", "b"], ["name", "town"], ["Ada", "Leeds"]])
    assert columns_of(open_sheet(File(path, skip=1))) == {"name": ["Ada"], "town": ["Leeds"]}


@pytest.mark.parametrize(("cell", "place"), [("T1048576", "row 1,048,576 and column 20"), ("XFD900", "column 16,384")])
def test_an_isolated_cell_far_away(tmp_path, cell, place):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[cell] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(SimsearchError, match=place):
        open_sheet(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "rows",
    [
        ods_row("01", 1, rows=10**6, columns=1000),
        ods_row("x" * 10**4, rows=10**5),
        ods_row('<text:s text:c="999999999"/>'),
    ],
    ids=["cells", "texts", "spaces"],
)
def test_copies_count_towards_the_limit(ods, rows):
    with pytest.raises(SimsearchError, match="over 200 times the file's size"):
        open_sheet(ods(rows))


def test_an_archive_that_would_fill_the_memory(ods):
    with pytest.raises(SimsearchError, match="unpacks to over 200 times"):
        open_sheet(ods(" " * (1 << 25)))
