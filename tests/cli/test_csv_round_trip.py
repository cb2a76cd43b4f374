"""What --csv prints goes back in as the same ids and cells, and an edited cell is read as its column is printed."""

import csv
import io
import json
import random
import sys

import numpy as np
import pytest
from scipy import sparse

from simsearch import Collection
from simsearch.cli.output import _print_csv as print_csv
from simsearch.tables.values.respelling import escape_formula, unescape_formula

pytestmark = pytest.mark.filterwarnings("ignore::simsearch.SimsearchWarning")

PIECES = [*"a1 ,;|\t\"\\\n\r=-+@'é王\0\x1b", "'=", "Total", "NA", "007", "1.250", "[]"]
VALUES = [None, "", True, 3.0, 7, -2.5e-9, 2**70, "3.10", "\ud800", ["a", "b"], [], {"k": [1]}, "01/02/2024"]
# (the decimal mark, the mark for thousands, where the number stands, what the result is to be multiplied by)
STYLES = [
    (point, group, frame, 0.01 if "%" in frame else 1)
    for point, groups in ((".", ["", ",", " ", "'"]), (",", ["", ".", " "]))
    for group in groups
    for frame in ("{}", "{} €", "${}", "{} gbp", "{}%")
]


def written(number, style):
    point, group, frame, _ = style
    digits = f"{abs(number):,}".translate({ord(","): group, ord("."): point})
    return "-" * (number < 0) + frame.format(digits)


def some_number(rng):
    """Many of these read in two ways, as 1.250 does."""
    return rng.choice([1, -1]) * rng.choice([rng.randint(1000, 9999), rng.randint(1001, 9999) / 1000, 900, 40.5])


def build(data, **options):
    return Collection.build(data, learner="none", index="flat", **options)


@pytest.fixture
def exported(capsysbinary, tmp_path):
    def exported(result):
        capsysbinary.readouterr()
        print_csv(result)
        (tmp_path / "out.csv").write_bytes(capsysbinary.readouterr().out)
        return tmp_path / "out.csv"

    return exported


def contents(items):
    return json.dumps(items.select().to_dicts())


def numbers(items, name):
    """By id, as they are compared and filtered."""
    state = items._state()
    positions = state.sample(state.live)
    return dict(zip(state.ids(positions).tolist(), state.table(positions).column(name).tolist(), strict=True))


def styled(rng, folder, count):
    """(a collection from a file with one decimal mark and several styles, each column's style, its true numbers)."""
    point = rng.choice(".,")
    styles = {name: rng.choice([style for style in STYLES if style[0] == point]) for name in ("p", "q", "r")}
    drawn = {name: [40.5, *(some_number(rng) for _ in range(count - 1))] for name in styles}
    with (folder / "first.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=";" if point == "," else ",")
        writer.writerow(["id", *styles])
        writer.writerows(
            [f"i{row}", *(written(drawn[name][row], styles[name]) for name in styles)] for row in range(count)
        )
    truth = {name: {f"i{row}": value * styles[name][3] for row, value in enumerate(drawn[name])} for name in styles}
    return build(folder / "first.csv", columns=["p", "q"]), styles, truth


def test_the_apostrophe_comes_off_exactly():
    rng = random.Random(0)
    for _ in range(5000):
        text = "".join(rng.choices(PIECES, k=rng.randint(0, 4)))
        assert unescape_formula(escape_formula(text)) == text
        assert not escape_formula(text).lstrip().startswith(("=", "+", "@"))


@pytest.mark.parametrize("seed", range(15))
def test_any_cells_go_back_unchanged(seed, exported):
    rng = random.Random(seed)

    def text():
        return "".join(rng.choices(PIECES, k=rng.randint(1, 3)))

    labels = rng.choice([["-a", "b", None], [["a", "b, c"], [], None], [1, 2], [True, False]])
    key = rng.choice(["id", "sku"])
    rows = [
        {key: text().replace("\0", "") + f"_{row}", "title": "a" + text(), "any": rng.choice([*VALUES, text()])}
        | {"x": rng.random(), "y": rng.choice(labels)}
        for row in range(rng.choice([3, 12, 12, 210]))
    ]
    options = {"ids": key, "label": "y", "columns": ["title", "x"]}
    items = build(rows, **options)
    items.update([{key: row[key], "later": rng.choice(VALUES)} for row in rows])
    before = contents(items)
    state = items._state()
    file = exported(items.select())
    items.update(file)
    assert items._state() is state
    assert items.add(file).added == 0
    assert contents(items) == before

    items.remove(items.select().ids)
    items.add(file)
    expected = {row[key]: (row["title"], row["x"]) for row in rows}
    for again in (items, build(file, **options)):
        assert {row[key]: (row["title"], row["x"]) for row in again.select().fields} == expected


@pytest.mark.parametrize("seed", range(50))
def test_numbers_in_any_style_go_back_unchanged_and_can_be_edited(seed, exported, tmp_path):
    rng = random.Random(seed)
    items, styles, truth = styled(rng, tmp_path, rng.choice([3, 6, 6, 210]))
    state = items._state()
    file = exported(items.select(limit=rng.choice([None, 1]), offset=1))
    items.update(file)
    assert items._state() is state

    lines = list(csv.DictReader(io.StringIO(file.read_text("utf-8"))))
    lines.append(lines[0] | {"id": "new"})
    for name, style in styles.items():
        truth[name]["new"] = truth[name][lines[0]["id"]]
        for line in rng.sample(lines, 2):
            number = some_number(rng)
            is_plain = not isinstance(items.get(lines[0]["id"] if line["id"] == "new" else line["id"])[0][name], str)
            line[name] = str(number) if is_plain else written(number, style)
            truth[name][line["id"]] = number * style[3]
    with file.open("w", newline="", encoding="utf-8") as edited:
        csv.writer(edited).writerows([lines[0], *(line.values() for line in lines)])
    items.add(file)
    for name in styles:
        assert numbers(items, name) == pytest.approx(truth[name])


def test_prices_beside_weights_survive_a_new_build(exported, tmp_path):
    (tmp_path / "a.csv").write_text("id;price;kg\na;1.250 €;40,5\nb;900 €;1,255\nc;-2.100 €;7\n", "utf-8")
    again = build(exported(build(tmp_path / "a.csv").select()))
    assert numbers(again, "price") == {"a": 1250, "b": 900, "c": -2100}
    assert numbers(again, "kg") == {"a": 40.5, "b": 1.255, "c": 7}


def test_strays_row_numbers_and_labels_beside_the_rows(exported):
    rows = [{"x": x, "id_": x, "sold": True} for x in [*range(30), "12a"]]
    items = build(rows, label=[["a"], []] * 15 + [None], columns=["x"])
    before = contents(items)
    file = exported(items.select())
    items.add(file)
    assert contents(items) == before
    items.remove(["29", "30"])
    file.write_text(file.read_text().replace("1,[],1,1,True", '1,"[""a"", ""b""]",1,1,FALSE'))
    items.add(file)
    assert items.select().labels[[1, 29, 30]].tolist() == [("a", "b"), (), None]
    assert [items.get("1")[0]["sold"], items.get("30")[0]["x"]] == [False, "12a"]


def test_stored_columns_with_the_names_of_a_result(exported):
    rows = [{"id": id, "cluster": "north", "title": title} for id, title in [("a", "oak table"), ("z", "elm desk")]]
    items = build(rows, ids=["a", "b"], columns=["title"])
    for result in (items.select(), items.dedupe()):
        items.update(exported(result))
        assert [{name: row[name] for name in rows[0]} for row in items.get(["a", "b"])] == rows


@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_arrays(exported, form):
    items = build(form(np.random.default_rng(0).normal(size=(4, 3))))
    before = contents(items)
    file = exported(items.select())
    items.remove("3")
    items.add(file)
    assert contents(items) == before


@pytest.mark.parametrize(
    ("is_terminal", "shown"), [(False, "Łu\x1b[2J\x9b王"), (True, r"Łu\x1b[2J\x9b王")], ids=["file", "terminal"]
)
def test_the_bytes_are_the_same_on_every_system(monkeypatch, is_terminal, shown):
    page = build(["Łu\x1b[2J\x9b王"]).select()
    as_on_windows = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\r\n", write_through=True)
    monkeypatch.setattr(as_on_windows, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stdout", as_on_windows)
    print_csv(page)
    assert as_on_windows.buffer.getvalue() == f"id,text\r\n0,{shown}\r\n".encode()
