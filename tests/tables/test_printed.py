"""What --csv prints reads back as the same cells."""

import csv
import io
import random

import pytest

from simsearch.tables.formats.printed import printed_lines
from simsearch.tables.sources import open_sheet

PIECES = [*'a1 ,;|\t"\\\n\r=-+@#é\0\x1a\ufeff\xa0', "\r\n", '\\"', "Total", "id", "* note", "```", "sep=", "2024-01-31"]


def read_back(write, columns_of, header, rows):
    columns = columns_of(open_sheet(write("".join(printed_lines(header, rows)))))
    assert list(columns) == header
    return [[cell or "" for cell in row] for row in zip(*columns.values(), strict=True)]


def test_any_cells(write, columns_of):
    rng = random.Random(0)
    for _ in range(400):
        header = ["id", *rng.sample(["=x", "7", "3", "a;b;", "Total", "a,b"], rng.randint(0, 3))]
        count = rng.choice([1, 2, 3, 5, 5, 5, 9, 210])
        rows = [["".join(rng.choices(PIECES, k=rng.randint(name == "id", 3))) for name in header] for _ in range(count)]
        assert read_back(write, columns_of, header, rows) == rows


@pytest.mark.parametrize("last", [["Total", "3", ""], ["two long words", "", ""], ["id", "n", "m"], ["n", "m", "id"]])
def test_an_item_that_looks_like_no_item(write, columns_of, last):
    rows = [["a", "1", ""], ["b", "2", ""], last]
    assert read_back(write, columns_of, ["id", "n", "m"], rows) == rows


def test_a_first_item_that_looks_like_part_of_the_header(write, columns_of):
    rows = [["a", "few", "many"], ["b", "2", "3"], ["c", "4", "5"]]
    assert read_back(write, columns_of, ["id", "n", "m"], rows) == rows


def test_other_programs_read_it_with_formulas_escaped():
    text = "".join(printed_lines(["id", "@b"], [[" a ", "=1+1"], ["Total", 'x"\r\ny']]))
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["id", "'@b"], [" a ", "'=1+1"], ["Total", 'x"\r\ny']]


def test_the_apostrophe_goes_though_another_program_has_saved_the_file(write, columns_of):
    sheet = open_sheet(write("name;'=sum\n'Tis;'+44 20\n\" Bo \";'-$4\n"))
    assert columns_of(sheet) == {"name": ["'Tis", " Bo "], "=sum": ["+44 20", "-$4"]}
