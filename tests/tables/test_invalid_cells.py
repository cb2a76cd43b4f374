"""Invalid cells, money, ambiguous decimal marks and identifiers."""

import numpy as np
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.tables import parse_number, read_dataset, read_like, records


def people(count, **invalid):
    """A CSV text whose sixth row has the invalid cells."""
    rows = [{"name": f"Person {i}", "house": i, "price": i + 0.5, "born": f"{1700 + i}-03-01"} for i in range(count)]
    rows[5] |= invalid
    return "\n".join(",".join(map(str, cells)) for cells in [rows[0], *(row.values() for row in rows)])


@pytest.mark.parametrize("count", [12, 300], ids=["short", "long"])
@pytest.mark.parametrize("price", ["62-63", "inf", "#DIV/0!"])
def test_an_invalid_cell_is_stored_and_has_no_value(write, count, price):
    invalid = {"house": "12a", "price": price, "born": "0000-00-00"}
    with pytest.warns(SimsearchWarning, match=r"house .'12a' on line 7.*born|born.*house .'12a' on line 7") as warned:
        found = read_dataset(write(people(count, **invalid)))
    assert len(warned) == 1
    assert "price" in str(warned[0].message)
    assert records(found.table, found.schema)[5] == {"name": "Person 5", **invalid}
    for name in invalid:
        assert np.flatnonzero(np.isnan(found.table.column(name))).tolist() == [5]
    assert found.table.column("price")[6] == 6.5


def test_a_file_of_queries_may_have_invalid_cells_but_not_a_typed_query_or_a_change(write):
    items = Collection.build(write(people(30)), learner="none")
    file = write(people(8, house="12a"), "other.csv")
    with pytest.warns(SimsearchWarning, match="house"):
        assert items.match(file).candidates.tolist() == list("01234567")
    with pytest.warns(SimsearchWarning, match="house"):  # as the shards of a build are read
        read_like(file, read_dataset(write(people(30))).schema)
    for refused in (lambda: items.search({"house": "12a"}), lambda: items.add(file)):
        with pytest.raises(SimsearchError, match="'12a' is not a number"):
            refused()
    with pytest.raises(SimsearchError, match="line 2, column 'house': 'a' is not a number"):
        items.match(write("house\na\nb\n3\n"))


def test_a_frequent_placeholder_among_measurements():
    with pytest.warns(SimsearchWarning, match="'on request' on row 0, and 24 more"):
        found = read_dataset([{"price": i + 0.5 if i % 4 else "on request"} for i in range(100)])
    assert found.schema.types == {"price": "number"}
    assert (
        read_dataset([{"doors": doors} for doors in ["2", "3", "4", "5more"] * 25]).schema.types["doors"] == "category"
    )


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("title", ["1984", "2001", "Up"], "text"),
        ("price", ["3.5", "05", "2.25"], "number"),
        ("product", ["a red oak table", "a long elm bench"] * 2, "text"),
        ("price", ["3", "05", "2"], "category"),
    ],
)
def test_the_type_of_a_short_column(name, cells, kind):
    assert read_dataset([{name: cell} for cell in cells]).schema.types == {name: kind}


def test_short_dates_that_seem_to_begin_with_the_year():
    with pytest.raises(SimsearchError, match="'24-03-11' could have the year first"):
        read_dataset([{"day": f"24-03-{day}"} for day in range(11, 20)])
    days = read_dataset([{"day": f"{day}-03-24"} for day in range(11, 20)]).table.column("day")
    assert days[0] == np.datetime64("2024-03-11")


def test_one_error_names_every_problem(write):
    with pytest.raises(SimsearchError, match=r"(?s)'a' is repeated.*column 'day'.*column 'x'"):
        read_dataset(write("id;day;x\na;01/02/2024;1.234\na;02/03/2024;2.345\n"))


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("69.71 gbp", 69.71),
        ("CAD 1,200.50", 1200.5),
        ("$5 USD", 5),
        ("US $5", 5),
        ("-A$3", -3),
        ("1 299,00 zł", 1299),
        ("kr. 45", 45),
        ("Rs.1,20,000", 120000),
        ("CHF 12.-", 12),
        ("1.200,- €", 1200),
        ("12,50-", -12.5),
        ("($1.5M)", -1_500_000),
        ("300円", 300),
        ("PHP5", None),
        ("5m", None),
        ("12a", None),
    ],
)
def test_money(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize(
    ("delimiter", "cells", "numbers"),
    [
        (",", ["1,234", "2,500"], [1234, 2500]),
        (",", ["1.234", "2"], [1.234, 2]),
        (",", ["1.250 €", "2.100 €"], [1250, 2100]),
        (",", ["$3.459", "$3.519"], [3.459, 3.519]),
        (",", ["R$ 1.250", "R$ 900"], [1250, 900]),
        (",", ["1.5", "2,5"], [1.5, 2.5]),
        (",", ["1.5", "1.255", "2,50 €", "1.300 €"], [1.5, 1.255, 2.5, 1300]),
        (",", ["1.5", "2,5", "1.250"], "spelled another way"),
        (";", ["1,234", "2,500"], [1.234, 2.5]),
        (",", ["3,125%", "6,250%"], [0.03125, 0.0625]),
        (",", ["$1.250M", "$2M"], [1_250_000, 2_000_000]),
        (";", ["$1,234", "$2,500"], [1234, 2500]),
        (";", ["1.234", "900"], [1234, 900]),
        (";", ["1.234", "2.500"], "decimals or for thousands"),
        ("\t", ["1,234", "900"], [1234, 900]),
        ("\t", ["1,234", "2,500"], "decimals or for thousands"),
    ],
)
def test_a_mark_is_resolved_or_refused(write, delimiter, cells, numbers, recwarn):
    file = write(f"name{delimiter}x\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells))
    if isinstance(numbers, str):
        with pytest.raises(SimsearchError, match=numbers):
            read_dataset(file)
    else:
        assert read_dataset(file).table.column("x").tolist() == numbers
    assert not recwarn.list


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("Index Keywords", lambda i: f"river fish; soil {i}", "text"),
        ("Key", lambda i: f"the {i} main points", "text"),
        ("Price index", lambda i: 90 + i * 37 % 101, "number"),
        ("Key skill", lambda i: "abcdefghij"[i % 10] * (2 + i // 10), "text"),
        ("Row index", lambda i: i * 7 % 40, None),
        ("Order ID", lambda i: f"INV {i}", None),
        ("Barcode", lambda i: f"{1 + i % 3}.23457E+1{1 + i % 2}", None),
        ("Parcel", lambda i: f"4.0063{i % 7}E+12", None),
        ("GDP", lambda i: f"{1 + i % 9}.23457E+1{1 + i % 3}", "number"),
        ("Product code", lambda i: 2134 + 5000 * (i % 9), "category"),
        ("customer_id", lambda i: 2134 + 5000 * (i % 9), "category"),
    ],
)
def test_identifiers_are_judged_by_their_cells_too(write, name, cell, kind):
    schema = read_dataset(write(f"title,{name}\n" + "".join(f"Item {i},{cell(i)}\n" for i in range(40)))).schema
    assert (schema.types[name] if name in schema.features else None) == kind
