"""A file that is not the table that it seems gives the right table, or a message that names the cause."""

import csv
import gzip
import io
import json
import logging
import pickle
import sqlite3
import zipfile

import numpy as np
import pytest

from simsearch import SimsearchError
from simsearch.protocols import decoding, read_text
from simsearch.tables import read_dataset
from simsearch.tables.formats.file import File
from simsearch.tables.sources import open_sheet

FILMS = {"id": ["1", "2", "3"], "title": ["Up", "Stop;Go", "Fly, The"], "genre": ["Comedy|Drama", "Drama", "Horror"]}
WRAPPED = {
    "semicolons": 'id,title,genre;\n1,Up,Comedy|Drama;\n2,Stop;Go,Drama\n3,"Fly, The",Horror;\n',
    "requoted": 'id,title,genre;;\n1,Up,Comedy|Drama;;\n2,Stop;Go,Drama;\n"3,""Fly, The"",Horror";;\n',
    "quoted whole": '"id,title,genre"\n"1,Up,Comedy|Drama"\n"2,Stop;Go,Drama"\n"3,""Fly, The"",Horror"\n',
    "tabs": 'id,title,genre\t\n1,Up,Comedy|Drama\t\n2,Stop;Go,Drama\t\n3,"Fly, The",Horror\t\n',
    "commas": 'id;title;genre,\n1;Up;Comedy|Drama,\n2;"Stop;Go";Drama,\n3;Fly, The;Horror\n',
    "an empty last column": 'id;title;genre;\n1;Up;Comedy|Drama;\n2;"Stop;Go";Drama;\n3;Fly, The;Horror;\n',
    "fenced": '```csv\nid,title,genre\n1,Up,Comedy|Drama\n2,Stop;Go,Drama\n3,"Fly, The",Horror\n```\n',
}


@pytest.mark.parametrize("form", WRAPPED)
def test_rows_that_a_spreadsheet_did_not_split(write, columns_of, form):
    assert columns_of(open_sheet(write(WRAPPED[form]))) == FILMS


def test_one_column_whose_name_holds_a_comma(write, columns_of):
    sheet = open_sheet(write('"City, State"\n"Austin, TX"\n"Reno, NV"\n'))
    assert columns_of(sheet) == {"City, State": ["Austin, TX", "Reno, NV"]}


def test_columns_aligned_with_spaces(write, columns_of):
    assert columns_of(open_sheet(write("  x    y\n1.5   -2\n 10  3e2\n"))) == {"x": ["1.5", "10"], "y": ["-2", "3e2"]}
    assert list(open_sheet(write("unit price\n1 234\n2 500\n")).columns) == ["unit price"]
    assert list(open_sheet(write("full name\nAda King\nAlan Kay\n")).columns) == ["full name"]


@pytest.mark.parametrize(
    "content",
    [
        "ham\tSee you\nspam\tWin cash\nham\tOn my way\n",
        "Are we still meeting at the station today\nThe plan has changed since we last spoke\n",
        "Ada,ada@example.org\nAlan,alan@example.org\n",
        "2024-03-15,Oslo\n2024-03-16,Rome\n",
        "Ada,King,Leeds,UK,36\nAlan,Kay,Reno,US,41\n",
    ],
)
def test_a_row_that_is_taken_for_the_header_is_refused(write, content):
    with pytest.raises(SimsearchError, match=r"seems to have no header: line 1.*header=False.*header_rows=1"):
        open_sheet(write(content))
    assert open_sheet(write(content), header=False).rows == content.count("\n")
    assert open_sheet(File(write(content), header_rows=1)).rows == content.count("\n") - 1


@pytest.mark.parametrize(
    "content",
    [
        "label\ttext\nham\tAre we still meeting at the station today\nspam\tWin cash\n",
        "How did you hear about our shop at first,age\nA friend told me of it last year,31\n",
        "name,size\nname,3\nother,4\n",
        "country,2019,2020\nPeru,1.5,2\n",
    ],
)
def test_a_true_header_is_taken(write, content):
    assert open_sheet(write(content)).rows == content.count("\n") - 1


def test_no_header_keeps_a_first_row_with_gaps_and_skips_a_title(write, columns_of):
    assert columns_of(open_sheet(write("a b,,\nc,1,2\nd,3,4\n"), header=False))["0"] == ["a b", "c", "d"]
    assert columns_of(open_sheet(write("A report,,\n,,\nc,1,2\nd,3,4\n"), header=False))["0"] == ["c", "d"]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("spam\tCall now\t7\n", {"0": ["spam"], "1": ["Call now"], "2": ["7"]}),
        ("Call now\t7\nHello\t8\n", {"1": ["Call now", "Hello"], "2": ["7", "8"]}),
        ("0\t1\t2\nspam\tCall now\t7\n", {"0": ["spam"], "1": ["Call now"], "2": ["7"]}),
        ("1\nCall now\n", {"1": ["Call now"]}),
        ("id\t1\t2\nq\tCall now\t7\n", {"id": ["q"], "1": ["Call now"], "2": ["7"]}),
    ],
)
def test_later_files_follow_a_first_one_without_a_header(write, columns_of, later, expected):
    first = open_sheet(write("ham\tSee you\t1\nspam\tWin cash\t2\n"), header=False)
    schema = read_dataset(first, label="0").schema
    assert columns_of(open_sheet(write(later), schema=schema)) == expected
    with pytest.raises(SimsearchError, match="no header and 4 columns, where 3 or 2 are expected"):
        open_sheet(write("a\tb\t1\t2\n"), schema=schema)


@pytest.mark.parametrize(
    ("later", "rows"),
    [
        ("1,2,3\n4,5,6\n", 2),
        ("0,1,2\n4,5,6\n", 1),
        ("a,b,c\n4,5,6\n", 1),
        ("0,1,2\n", 1),
        ("0,1,2,label\n4,5,6,a\n", 1),
    ],
)
def test_a_file_for_a_collection_of_arrays_may_have_a_header_or_not(write, later, rows):
    assert open_sheet(write(later), schema=read_dataset(np.eye(3)).schema).rows == rows


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (x)")
    return connection.serialize()


def archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as opened:
        opened.writestr("a.csv", "a,b\n1,2\n")
    return file.getvalue()


FOREIGN = [
    ("a.data", "% plants\n\n@RELATION p\n@ATTRIBUTE a REAL\n@DATA\n1\n", "ARFF"),
    ("a.txt", '<?xml version="1.0"?>\n<rows/>\n', "XML"),
    ("a.xls", "<html><table><tr><td>1</td></tr></table></html>", "HTML"),
    ("a.csv", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS.*git lfs pull"),
    ("a", "+1 1:0.5 3:1\n-1 2:0.25 3:2\n", "LIBSVM"),
    ("a.seq", ">one\nACGTACGTACGT\n", "FASTA"),
    ("a.csv", "| a | b |\n|---|---|\n| 1 | 2 |\n", "Markdown"),
    ("a.dat", "1::Up::Drama\n2::Go::Comedy\n3::It::Horror\n", "'::'"),
    ("a.txt", "Provider: X\n\nTY  - JOUR\nAU  - Abbot, A\nER  - \n", "RIS.*as CSV"),
    ("a.txt", "PMID- 123\nOWN - NLM\n", "MEDLINE"),
    ("a.yaml", "- a: 1\n- a: 2\n", "YAML"),
    ("a.ai", b"%PDF-1.7\n1 0 obj\n", "binary file"),
    ("a.csv.zip", archive(), "binary file.*unpack"),
    ("a.pkl", pickle.dumps([1]), "binary file"),
    ("a.db", database(), "binary file"),
    ("a.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "binary file"),
]


@pytest.mark.parametrize(("name", "content", "message"), FOREIGN, ids=[message for *_, message in FOREIGN])
def test_another_format_is_named(write, name, content, message):
    with pytest.raises(SimsearchError, match=f"is .*{message}"):
        open_sheet(write(content, name))


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_text_with_an_unknown_suffix_is_not_taken_for_binary(write, columns_of, encode):
    assert columns_of(open_sheet(write(encode("a,b\nx,1\n"), "a.dat"))) == {"a": ["x"], "b": ["1"]}


@pytest.mark.parametrize(
    "document", [{"data": [{"a": 1}, {"a": 2}]}, {"a": {"0": 1, "1": 2}}, {"a": [1, 2], "b": ["x", "y"]}]
)
def test_a_table_within_one_json_object(write, document):
    with pytest.raises(SimsearchError, match="one JSON object"):
        open_sheet(write(json.dumps(document), "a.json"))
    assert open_sheet(write(json.dumps([document]), "a.json")).rows == 1
    assert open_sheet(write(json.dumps(document), "a.jsonl")).rows == 1


def test_a_missing_key_is_told_from_a_null(write):
    rows = [{"a": None}, {"a": 1, "b": 2}]
    for data in (rows, write("\n".join(map(json.dumps, rows)), "a.jsonl")):
        assert {name: mask.tolist() for name, mask in open_sheet(data).absent.items()} == {"b": [True, False]}


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding(write, encoding, mark):
    assert read_text(write(f"{mark}name\r\nCafé 東京 😀\r".encode(encoding))) == "name\nCafé 東京 😀\n"


def test_a_gzip_file_that_would_fill_the_memory(write, monkeypatch):
    monkeypatch.setattr(decoding, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(SimsearchError, match="over 200 times its size"):
        read_text(write(gzip.compress(b"0" * 10**6)))


@pytest.mark.parametrize("above", ["", "# made by hand, in May, at home, for fun, alone\n", "# a list,,,\n"])
def test_a_header_that_begins_with_a_hash_is_no_comment(write, columns_of, above):
    sheet = open_sheet(write(above + "#,name,type,other\na,Ivy,grass,poison\nb,Ember,fire,\nc,Drop,water,\n"))
    assert list(sheet.columns) == ["#", "name", "type", "other"]
    assert columns_of(sheet)["name"] == ["Ivy", "Ember", "Drop"]


@pytest.mark.parametrize("text", ["full name\nSmith, John\nDoe, Jane\nRoe, Ann\n", "genres\na|b|c\nd|e|f\ng|h|a\n"])
def test_the_name_of_the_only_column_is_not_skipped_in_silence(write, columns_of, text):
    with pytest.raises(SimsearchError, match=r"may be a title.*skip=1.*delimiter='none'"):
        open_sheet(write(text))
    name, *cells = text.splitlines()
    assert columns_of(open_sheet(File(write(text), delimiter="none"))) == {name: cells}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_files_that_were_joined_with_their_byte_order_marks(write, columns_of, ending):
    sheet = open_sheet(write("\ufeffid,price\noak,3\n\ufeffid,price\nelm,4\n".replace("\n", ending)))
    assert columns_of(sheet) == {"id": ["oak", "elm"], "price": ["3", "4"]}


@pytest.mark.parametrize(
    ("text", "first"),
    [("parts\tkg\n1,2\t1.250\n2,3,4\t2.500\n", 1.25), ("version;kg;euros\n1.2;1.250;3,5\n1.2.3;2.500;n.a.\n", 1250)],
)
def test_only_number_columns_determine_the_decimal_mark(write, text, first):
    assert read_dataset(write(text), types={"*": "category", "kg": "number"}).table.column("kg")[0] == first


def test_a_year_of_two_digits_is_shown_as_it_was_read(write, caplog):
    with caplog.at_level(logging.INFO, "simsearch"):
        read_dataset(write("born,left\n02/04/70,02/04/1990\n25/03/65,25/03/1985\n,25/03/1986\n"))
    (message,) = caplog.messages
    assert "line 3, column 'born': '25/03/65' was read as 2065-03-25" in message


QUOTING = ['Say "hi", then go', '5"', "C:\\data\\", '{"a": "x\\"y"}', "two\nlines"]


@pytest.mark.parametrize("style", [{}, {"doublequote": False, "escapechar": "\\"}], ids=["doubled", "backslash"])
def test_quotes_within_a_cell(write, columns_of, style):
    file = io.StringIO()
    csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, **style).writerows([("n", "text"), *enumerate(QUOTING)])
    assert columns_of(open_sheet(write(file.getvalue() + "9,D:\\new\n")))["text"] == [*QUOTING, "D:\\new"]


def test_a_cell_that_only_begins_with_a_quote(write, columns_of):
    sheet = open_sheet(write('n,name,town\n1,"Weird Al" Yankovic,"Downey, CA"\n2, "Ada" ,"a "b" c"\n'))
    assert columns_of(sheet)["name"] == ['"Weird Al" Yankovic', "Ada"]
    assert columns_of(sheet)["town"] == ["Downey, CA", '"a "b" c"']


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("footer", ["Source: a survey,,", "All prices in euros,,", "Average,2,", "Total,6,\n* draft,,"])
def test_a_padded_footer_is_refused(write, count, footer):
    table = "name,price,town\n" + "Total Recall,2,Oslo\n" * count
    assert open_sheet(write(table)).rows == count
    path = write(f"{table}{footer}\n,,\n")
    extra = len(footer.splitlines())
    with pytest.raises(SimsearchError, match=f"line {count + 2} looks like a total.*footer_rows={extra}"):
        open_sheet(path)
    assert open_sheet(File(path, footer_rows=extra)).rows == count
    assert open_sheet(File(path, footer_rows=0)).rows == count + extra


def test_rows_with_gaps_are_no_footer(write):
    assert open_sheet(write("text,label\nso good,a\nso bad,b\nnot seen yet,\n")).rows == 3
    assert open_sheet(write("name,price,town\n" + "Oak table,,\nElm desk,2,Oslo\n" * 9)).rows == 18


@pytest.mark.parametrize("cell", ["0.5;-1;2e-3", "0.5|-1|0.002", "[0.5; -1; 0.002]", "0,5;-1;0,002;"])
def test_vectors_between_semicolons_or_bars(cell):
    dataset = read_dataset([{"v": cell, "codes": codes} for codes in ("250.1|401.9|272.4", "250.1|401.9|272.4|38.9")])
    assert dataset.schema.types == {"v": "vector", "codes": "tokens"}
    assert dataset.table.column("v")[0] == pytest.approx([0.5, -1, 0.002])


def test_a_second_header_in_another_order(write):
    with pytest.raises(SimsearchError, match="line 3 looks like the header of another file"):
        open_sheet(write("name,town\nAda,Leeds\ntown,name\nReno,Alan\n"))


def test_rows_with_keys_of_their_own_are_refused(write):
    rows = [{f"word{row}": 1} for row in range(8000)]
    for data in (rows, write(json.dumps(rows), "a.json")):
        with pytest.raises(SimsearchError, match="8,000 different keys"):
            open_sheet(data)


def test_pixels_are_a_vector_and_phone_numbers_are_not():
    rows = [
        {"pixels": " ".join(map(str, range(start, start + 16))), "call": f"1 23 45 67 8{start}"} for start in (0, 1)
    ]
    assert read_dataset(rows).schema.types == {"pixels": "vector", "call": "text"}


@pytest.mark.parametrize("cell", ["array([0.1, ..., 0.5], shape=(2000,))", "[0.1, 0.2, … 0.5]"])
def test_other_marks_of_a_vector_that_was_truncated(cell):
    with pytest.raises(SimsearchError, match="cut short"):
        read_dataset([{"v": cell}])
