"""An ambiguous file is refused, and the option that the message names then reads it."""

import csv
import io

import pandas as pd
import pytest

import simsearch
from simsearch import Collection, SimsearchError
from simsearch.tables import read_dataset
from simsearch.tables.formats.file import File
from simsearch.tables.sources import open_sheet


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "text\ncafé €\n"),
        ("a.txt", "\ncafé €\n"),
        ("a.jsonl", '\n{"text": "café €"}'),
        ("a.xls", "text\ncafé €"),
    ],
)
def test_another_encoding_is_read_only_when_named(write, columns_of, name, text):
    path = write(text.encode("cp1252"), name)
    with pytest.raises(SimsearchError, match=r"line 2 is not UTF-8.*0xe9.*caf.*encoding='windows-1252'"):
        open_sheet(path)
    assert columns_of(open_sheet(File(path, encoding="windows-1252"))) == {"text": ["café €"]}


def test_an_invalid_byte_is_located_and_no_encoding_is_suggested(write):
    with pytest.raises(SimsearchError, match=r"line 3 is not UTF-8.*mend that line\.$"):
        open_sheet(write("name\r\nJosé\r\n".encode() + b"caf\xe9\r\n"))


@pytest.mark.parametrize("padding", ["", ",,"])
def test_facts_above_a_table_are_not_its_header(write, columns_of, padding):
    facts = "".join(f"{line}{padding}\n" for line in ["Account:,Current 1", 'Balance,"1,234.50"', ",", "Movements,"])
    sheet = open_sheet(write(facts + "Date,Details,Out,In\n" + "14/04/2018,Card,1.50,2\n" * 2))
    assert list(columns_of(sheet)) == ["Date", "Details", "Out", "In"]
    assert sheet.rows == 2


def test_facts_above_a_table_of_words_are_told_by_a_blank_line(write):
    sheet = open_sheet(write("Account:,12\nBank,Acme\n\nname,town,land\n" + "Ada,Leeds,UK\n" * 4))
    assert (list(sheet.columns), sheet.rows) == (["name", "town", "land"], 4)


def test_skipped_lines_may_hold_anything_and_keep_their_numbers(write, columns_of):
    sheet = open_sheet(File(write('a;b;"c\nd;e;f\nx,y\n1,2\n'), skip=2))
    assert columns_of(sheet) == {"x": ["1"], "y": ["2"]}
    assert sheet.locate(0) == "line 4"


@pytest.mark.parametrize(
    "extra",
    [
        'Start Date,How old are you?,Why?\n"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}"\n',
        "day,years,\n",
    ],
)
def test_more_rows_of_a_header_are_no_items(write, columns_of, extra):
    path = write(f"StartDate,Q1,Q2\n{extra}2024-01-02,31,price\n2024-01-03,45,speed\n")
    depth = extra.count("\n") + 1
    with pytest.raises(SimsearchError, match=f"header_rows={depth}"):
        open_sheet(path)
    assert columns_of(open_sheet(File(path, header_rows=depth)))["Q1"] == ["31", "45"]
    assert open_sheet(File(path, header_rows=1)).rows == depth + 1


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "top", ["id,n,a,b\n,kg,,", "id,n,Where?,\n,,Town,Land", "id,n,a,b\nYour id,How many?,Town,Land"]
)
def test_units_and_the_parts_of_a_question(write, top, ending):
    with pytest.raises(SimsearchError, match="header_rows=2"):
        open_sheet(write(f"{top}\n1,2,Oslo,NO\n2,4,Rome,IT\n".replace("\n", ending)))


def test_a_text_file_with_a_tab_on_every_line(write, columns_of):
    path = write("a\tb\nx\t1\n", "a.txt")
    with pytest.raises(SimsearchError, match=r"delimiter='tab'.*delimiter='none'"):
        open_sheet(path)
    assert columns_of(open_sheet(File(path, delimiter="tab"))) == {"a": ["x"], "b": ["1"]}
    assert columns_of(open_sheet(File(path, delimiter="none"))) == {"text": ["a\tb", "x\t1"]}


def test_one_invalid_cell_under_the_header_is_no_header(write):
    assert open_sheet(write("name,age\nAda,unknown\nBo,31\nCy,45\n")).rows == 3
    assert open_sheet(write("price,size\n69.71 gbp,12a\n3,31\n4,45\n")).rows == 3


def test_an_item_named_total_is_never_left_out(write):
    firms = "firm,country,wells\nShell,UK,1\nEni,Italy,2\n"
    assert open_sheet(write(firms + "Total,France,7\n")).rows == 3
    for last in ("Total,France,3\n", "Total Recall,,3\n", "Total,,7\n"):
        with pytest.raises(SimsearchError, match="line 4 looks like a total"):
            open_sheet(write(firms + last))


def test_a_rare_delimiter(write, columns_of):
    path = write("id^title\n1^Fly, The\n2^Up\n")
    with pytest.raises(SimsearchError, match=r"delimiter='\^'"):
        open_sheet(path)
    assert columns_of(open_sheet(File(path, delimiter="^"))) == {"id": ["1", "2"], "title": ["Fly, The", "Up"]}


def test_a_mark_on_every_line_of_a_long_cell_is_no_delimiter(write, columns_of):
    code = "a = 1;\n" * 9 + "end"
    assert columns_of(open_sheet(write(f'n,code\n1,"{code}"\n'))) == {"n": ["1"], "code": [code]}


def test_backslashes_that_ordinary_csv_would_keep(write, columns_of):
    cells = ['a 5" disk', 'say "hi"', "plain"]
    file = io.StringIO()
    csv.writer(file, doublequote=False, escapechar="\\").writerows([("n", "text"), *enumerate(cells)])
    assert columns_of(open_sheet(write(file.getvalue())))["text"] == cells
    assert columns_of(open_sheet(write('n\tjson\n1\t{"a": "x\\"y"}\n')))["json"] == ['{"a": "x\\"y"}']


def test_columns_of_one_name_are_all_kept(write, columns_of):
    expected = {"a": ["x"], "a.2": ["y"], "a.1": ["z"], "a.3": ["w"]}
    assert columns_of(open_sheet(write("a,a,a.1,a\nx,y,z,w\n"))) == expected
    assert columns_of(open_sheet(pd.DataFrame([list("xyzw")], columns=["a", "a", "a.1", "a"]))) == expected


def test_a_later_file_that_names_known_columns_has_a_header(write):
    path = write("colour,3\ncolour,4\nred,5\n")
    schema = read_dataset(File(path, header_rows=1)).schema
    assert open_sheet(path, schema=schema).rows == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "May"}, "sheet= does not apply"),
        ({"skip": -1}, "at least 0"),
        ({"skip": 10**12}, "is empty"),
        ({"delimiter": "::"}, "one character"),
        ({"encoding": "ansi-ish"}, "no encoding"),
        ({"encoding": "rot13"}, "no encoding"),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(SimsearchError, match=message):
        Collection.build(write("a,b\nx,1\n"), **options)


def test_keywords(write):
    path = write("junk\nid~name\na~Zoë\nb~Bo\n".encode("cp1252"))
    options = {"skip": 1, "delimiter": "~", "encoding": "cp1252"}
    assert Collection.build(path, **options).get("a") == [{"id": "a", "name": "Zoë"}]
    assert simsearch.dedupe(path, **options).ids.tolist() == ["a", "b"]
    with pytest.raises(SimsearchError, match="the data is no path"):
        Collection.build([{"a": 1}], skip=1)


def test_each_command_takes_the_option_that_it_advises(write, cli, tmp_path):
    rows = "".join(f"r{row},café {row},{row},{'ab'[row % 2]}\n" for row in range(12))
    path = write(f"id,name,size,label\n{rows}".encode("cp1252"))
    pairs = write("id_a,id_b,note\nr0,r2,é\n".encode("cp1252"), "pairs.csv")
    items = tmp_path / "items"
    for command in (
        ["build", path, "--label", "label", "--learner", "none", "--out", items],
        ["fit", path, "--label", "label", "--task", "classify", "--method", "nearest", "--out", tmp_path / "model"],
        ["dedupe", path],
        ["feedback", items, pairs],
        *([verb, items, path] for verb in ("add", "update", "match", "evaluate")),
    ):
        assert "give --encoding windows-1252." in cli(*command).err
        assert cli(*command, "--encoding", "windows-1252").status == 0
    assert "--encoding" not in cli("evaluate", items, "--pairs", pairs).err


def test_short_rows_are_filled_up_once_the_start_of_the_table_is_stated(tmp_path):
    path = tmp_path / "statement.csv"
    body = "".join(f"2018-04-{day},CARD PURCHASE,{day}.5\n,shop number {day}\n" for day in range(14, 18))
    path.write_text(f"Account:,Current\n\nDate,Details,Out\n{body}")
    with pytest.raises(SimsearchError, match=r"line 5.*skip="):
        Collection.build(path)
    assert Collection.build(path, skip=2).get("1") == [{"Date": None, "Details": "shop number 14", "Out": None}]


def test_the_decimal_mark_can_be_named(cli, tmp_path):
    path = tmp_path / "weights.csv"
    path.write_text("name;kg\nbolt;1.125\nnut;2.375\n")
    assert "--decimal" in cli("build", path, "--out", tmp_path / "none").err
    for mark, heavy in [(".", 0), (",", 2)]:
        assert cli("build", path, "--decimal", mark, "--force", "--out", tmp_path / "items").status == 0
        assert Collection.open(tmp_path / "items").count("kg>1000") == heavy


@pytest.mark.parametrize("written", ["1,{} €", "€1,{}", "$1.{}", "1,{}%"])
def test_printed_rows_find_themselves_whatever_mark_they_were_given_with(written, cli, tmp_path):
    rows = "".join(f"r{n};{written.format(251 + n)};{n % 2},5\n" for n in range(8))
    (tmp_path / "first.csv").write_text(f"id;price;kg\n{rows}", "utf-8")
    items = Collection.build(tmp_path / "first.csv", path=tmp_path / "items")
    (tmp_path / "printed.csv").write_text(cli("select", items.path, "--csv").out, "utf-8", newline="")
    assert items.search(tmp_path / "printed.csv", 1).ids.ravel().tolist() == [f"r{n}" for n in range(8)]


def test_a_printed_list_in_an_added_column_can_be_edited_beside_a_new_row(cli, tmp_path):
    items = Collection.build([{"x": 1}, {"x": 2}], path=tmp_path / "items")
    items.update({"id": "0", "tags": ["a", "b"]})
    printed = cli("select", items.path, "--csv").out.replace('"b"', '"c"').replace("0,1,", "0,5,")
    (tmp_path / "edited.csv").write_text(f"{printed}9,3,\r\n", newline="")
    assert "--id id" in cli("add", items.path, tmp_path / "edited.csv").err
    assert cli("add", items.path, tmp_path / "edited.csv", "--id", "id").status == 0
    assert items.get(["0", "9"]) == [{"x": 5, "tags": ["a", "c"]}, {"x": 3, "tags": None}]
