"""Lists in a cell, the columns that are not compared, and queries that leave columns out."""

import csv
import uuid

import numpy as np
import pytest
from scipy import sparse

from simsearch import Collection, SimsearchError
from simsearch.errors import in_shell
from simsearch.tables import groups_of, read_dataset, read_like, read_named_queries, read_queries, records, times_of
from simsearch.tables.later import LaterRows


@pytest.fixture
def csv_of(tmp_path):
    def write(cells):
        with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("x", "v"), *enumerate(cells)])
        return tmp_path / "a.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "[0.5, -1, 2e-3, 4]",
        "[ 0.5  -1.\n  2.e-03  4. ]",
        "{0.5,-1,0.002,4}",
        "(0.5, -1.0, 0.002, 4.0)",
        "c(0.5, -1, 0.002, 4)",
        "[np.float32(0.5), np.float32(-1.0), np.float64(0.002), np.int64(4)]",
        "array([ 0.5, -1. ,  0.002,  4. ], dtype=float32)",
        "tf.Tensor([0.5 -1. 0.002 4.], shape=(4,), dtype=float32)",
        "tf.Tensor([[0.5 -1. 0.002 4.]], shape=(1, 4), dtype=float32)",
        "DenseVector([0.5, -1.0, 0.002, 4.0])",
        "WrappedArray(0.5, -1.0, 0.002, 4.0)",
        "tensor([ 0.5000, -1.0000,  0.0020,  4.0000], device='cuda:0')",
        "0.5 -1 0.002 4",
        "0.5,-1,0.002,4",
    ],
)
def test_printed_vectors(csv_of, text):
    dataset = read_dataset(csv_of([text, "", text]))
    assert dataset.schema.types["v"] == "vector"
    assert [row["v"] for row in records(dataset.table, dataset.schema)][:2] == [[0.5, -1, 0.002, 4], None]


@pytest.mark.parametrize("values", [np.linspace(0, 1, 1500), np.arange(1500)])
def test_a_vector_that_numpy_truncated_is_refused(csv_of, values):
    with pytest.raises(SimsearchError, match=r"line 2, column 'v'.*cut short"):
        read_dataset(csv_of([str(values)] * 3))


@pytest.mark.parametrize(
    "text",
    [
        '["Zoë Lee", "O\'Hara"]',
        "['Zoë Lee', \"O'Hara\"]",
        "[u'Zo\\xeb Lee', u\"O'Hara\"]",
        "['Zoë Lee' \"O'Hara\"]",
        "[np.str_('Zoë Lee'), np.str_(\"O'Hara\")]",
        "('Zoë Lee', 'O\\'Hara')",
        "{'Zoë Lee', \"O'Hara\"}",
        '{"Zoë Lee",O\'Hara}',
        'c("Zoë Lee", "O\'Hara")',
        "[Zoë Lee, O'Hara]",
        "Zoë Lee|O'Hara",
        "Zoë Lee; O'Hara",
    ],
)
def test_printed_tokens_and_labels(csv_of, text):
    path = csv_of([text, text, text, text.replace("Zo", "Chlo"), "O'Hara"] * 2)
    assert read_dataset(path).table.column("v")[0] == ("Zoë Lee", "O'Hara")
    dataset = read_dataset(path, label="v")
    assert dataset.labels[0] == read_like(path, dataset.schema).labels[0] == ("Zoë Lee", "O'Hara")
    assert read_dataset(path, label="v", task="classify").labels[0] == text


@pytest.mark.parametrize(
    "pattern",
    ["[deleted]", '{{"a": {}}}', "(see page {})", "[{}] is late", "Story {} | Daily News", "it rained; we left at {}"],
)
def test_text_with_brackets_or_bars_is_not_a_list(csv_of, pattern):
    cells = [pattern.format(number) for number in range(40)]
    assert read_dataset(csv_of(cells)).schema.types["v"] in ("text", "category")


def test_ranges_are_classes(csv_of):
    for cells in (["(0, 10]", "(10, 20]"], ["[0.5, 1.5]", "[1.5, 2.5]"]):
        assert read_dataset(csv_of(cells), label="v").labels.tolist() == cells


def test_a_filter_on_a_whole_list_still_finds_it(csv_of):
    for cells in (["A|B", "B", "B|C, D"], ["[u'A', u'B']", "[u'B']", "[u'B', u'C, D']"]):
        for options in ({}, {"label": "v"}):
            items = Collection.build(csv_of(cells * 2), columns=["x"], learner="none", **options)
            assert [items.count({"v": value}) for value in (cells[0], "B", "C, D", "C")] == [2, 6, 2, 0]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("PID", lambda i: 526300000 + 977 * i),
        ("movieid", lambda i: 3 * i),
        ("passengerid", lambda i: i * 37 % 125),
        ("shipmentid", lambda i: 40_000_000 + i**4 % 9_999_991),
        ("sensorid", lambda i: f"S{i * 37 % 101}"),
        ("isbn13", lambda i: f"978{i:010}" if i % 9 else None),
        ("No", lambda i: i + 1),
        ("ref", lambda i: str(uuid.UUID(int=(0xABC << 100) + i))),
        ("link", lambda i: f"https://example.org/{i - i % 50 // 49}"),
        ("uri", lambda i: f"music:track:{i}x"),
        ("file", lambda i: f"cats/cat {i}.jpg"),
        ("source", lambda i: f"C:\\data\\{i}.txt"),
        ("remark", lambda i: "late" if i < 3 else ""),
        ("spare", lambda i: float("nan")),
    ],
)
def test_columns_that_should_not_count(notes, name, cell):
    rows = [{"x": i % 7, name: cell(i)} for i in range(100)]
    schema = read_dataset(rows).schema
    assert (schema.features, list(schema.types)) == (("x",), ["x", name])
    assert f"not features: {name}." in notes.text
    assert read_dataset(rows, columns=["x", name]).schema.features == ("x", name)


def test_columns_that_only_look_so():
    rows = [
        {"paid": 3 * i, "site": f"https://{i % 3}.org", "size": f"{i}/4 in.", "no": i * i, "fax": i if i < 9 else None}
        for i in range(100)
    ]
    assert read_dataset(rows).schema.features == tuple(rows[0])
    assert len(read_dataset([{f"word{i}": 1} for i in range(100)]).schema.features) == 100
    books = [{"title": f"Book {i}", "isbn": f"978{i:010}"} for i in range(5)]
    assert read_dataset(books, also_in=books).schema.features == ("title", "isbn")


@pytest.mark.parametrize("name", ["valid", "liquid", "amountpaid"])
def test_distinct_measurements_whose_name_ends_in_id_are_features(name):
    amounts = np.random.default_rng(0).choice(50_000, 100, replace=False).tolist()
    assert read_dataset([{"x": 1, name: amount} for amount in amounts]).schema.features == ("x", name)


@pytest.mark.parametrize("count", [30, 300], ids=["short", "long"])
def test_row_numbers_in_a_file_are_not_features(write, count):
    path = write("No,x\n" + "".join(f"{row + 1},{row % 7}\n" for row in range(count)))
    assert read_dataset(path).schema.features == ("x",)


def test_postcodes_beside_text_are_categories_and_still_come_back_as_numbers(tmp_path):
    (tmp_path / "a.csv").write_text(
        "name,Zip Code,phones\nAnn,60601.0,1001\nAnn,60602,1001\nAnn,94110,1001\nAnn,NA,1001\n"
    )
    items = Collection.build(tmp_path / "a.csv")
    assert items.info()["columns"] == {"name": "text", "Zip Code": "category", "phones": "number"}
    assert [row["Zip Code"] for row in items.select().fields] == [60601, 60602, 94110, None]
    hits = items.search({"name": "Ann", "Zip Code": 60601, "phones": 1001})
    scores = dict(zip(hits.ids[0], hits.scores[0], strict=True))
    assert scores["0"] > scores["1"] == pytest.approx(scores["2"])
    tests = [60601, "60601.0", "NA", {"<": 70000}]
    assert [items.count({"Zip Code": test}) for test in tests] == [1, 1, 1, 2]
    assert read_dataset([{"zip": 60601, "x": 1}]).schema.types["zip"] == "number"


def test_files_as_the_only_feature_are_refused_unless_their_names_are_meant():
    rows = [{"file": f"sounds/{i}.wav"} for i in range(5)]
    with pytest.raises(SimsearchError, match=r"To compare their names, give columns=\['file'\]"):
        read_dataset(rows)
    assert read_dataset(rows, columns=["file"]).schema.features == ("file",)


def test_advice_can_be_pasted(notes):
    rows = [{"_id": f"k{i}", "Number per Site": "oops" if i % 4 else i} for i in range(30)]
    with pytest.raises(SimsearchError, match=r"types=\{'Number per Site': 'category'\}"):
        read_dataset(rows, types={"*": "number", "_id": "text"})
    assert "ids='_id'" in notes.text
    token = in_shell.set(True)
    try:
        with pytest.raises(SimsearchError, match="--type 'Number per Site=category'"):
            read_dataset(rows, types={"*": "number", "_id": "text"})
    finally:
        in_shell.reset(token)
    assert "--id _id" in notes.text


def test_a_zero_row_changes_no_other_answer():
    rows = np.random.default_rng(0).normal(size=(60, 40))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    without = Collection.build(rows).search(rows, 3)
    found = Collection.build(np.vstack([rows, np.zeros((1, 40))])).search(rows, 3)
    assert found.ids.tolist() == without.ids.tolist()
    np.testing.assert_allclose(found.scores, without.scores, atol=1e-5)


FILMS = read_dataset([{"id": "a", "title": "Alien", "year": 1979, "kind": "x"}], label="kind").schema


def test_a_search_may_leave_columns_out(notes):
    table, names = read_named_queries([{"id": "q", "title": "Up", "kind": "y"}, {"title": "It"}], FILMS, partial=True)
    assert (records(table, FILMS)[0], names) == ({"title": "Up", "year": None}, ["q", "1"])
    assert "Left out: year" in notes.text
    assert read_named_queries({"ID": 7.0, "title": "Up", "year": 1}, FILMS)[1] == ["7"]
    assert read_named_queries({"title": "Up", "year": 1}, FILMS)[1] is None
    assert records(read_queries(["Up"], FILMS), FILMS) == [{"title": "Up", "year": None}]
    with pytest.raises(SimsearchError, match="no column 'year'"):
        read_queries({"title": "Up"}, FILMS)


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ({"titel": "Up", "year": 1}, "Did you mean 'title'"),
        ({"name": "Up", "year": 1}, "no column named 'name'"),
        ([{"title": "Up", "year": 1}, {"titel": "It", "year": 2}], "Did you mean 'title'"),
        ([{"title": "Up", "yaer": 1}] * 2, "Did you mean 'year'"),
        ({}, "no column 'title', 'year'"),
    ],
)
def test_a_misspelt_name_is_an_error(queries, message):
    with pytest.raises(SimsearchError, match=message):
        read_named_queries(queries, FILMS, partial=True)


def test_an_update_may_bring_a_column_named_after_another():
    later = LaterRows.open([{"id": "a", "title_de": "x", "year2": 1}], FILMS)
    assert later.aligned(partial=True).unknown == ["title_de", "year2"]
    with pytest.raises(SimsearchError, match="Did you mean 'kind'"):
        LaterRows.open([{"id": "a", "kinds": "x"}], FILMS).aligned(partial=True)


def test_groups_and_times_are_stored_and_never_features():
    rows = [{"x": 1, "shop": shop, "at": f"2024-01-0{9 - i}"} for i, shop in enumerate([7, None, 7, None, 2134])]
    first = read_dataset(rows, group="shop", time="at")
    later = read_like([{"x": 1, "shop": "02134"}], first.schema).table
    table = first.table.concatenate([first.table, later])
    assert first.schema.features == ("x",)
    assert groups_of(table, first.schema).tolist() == [0, 1, 0, 2, 3, 4]
    assert np.argsort(times_of(table, first.schema)).tolist() == [4, 3, 2, 1, 0, 5]
    with pytest.raises(SimsearchError, match="3 numbers per row"):
        read_queries(np.ones(3), read_dataset(np.ones((2, 2)), group=[1, 2]).schema)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_is_compared_by_cosine_and_stays_sparse(form, tmp_path):
    rng = np.random.default_rng(0)
    dense = rng.random((40, 30)) * (rng.random((40, 30)) < 0.3)
    matrix = form(sparse.hstack([sparse.csr_array(dense), sparse.csr_array((40, 1_000_000))]))
    Collection.build(matrix, path=tmp_path / "items").add(matrix.tocsr()[:1] * 0)
    items = Collection.open(tmp_path / "items")
    unit = dense / np.linalg.norm(dense, axis=1, keepdims=True)
    np.testing.assert_allclose(items.search(matrix, 3).scores, -np.sort(-unit @ unit.T)[:, :3], atol=1e-5)
    (row,) = items.get("3")
    assert row == {"vector": {str(place): dense[3, place] for place in np.flatnonzero(dense[3])}}
    assert items.search(row, 1).ids.tolist() == [["3"]]
    with pytest.raises(SimsearchError, match="30 numbers per row"):
        items.search(sparse.csr_array(dense))


def test_a_postcode_in_a_dict_is_read_as_in_a_file():
    schema = read_dataset([{"title": "Oak table", "zip": 60601}, {"title": "Elm desk", "zip": 94110}]).schema
    rows = [{"title": "Oak", "zip": cell} for cell in ("60601.0", "n/a")]
    assert read_queries(rows, schema).column("zip").tolist() == ["60601", None]


def test_lists_as_groups():
    dataset = read_dataset([{"x": 1, "at": at} for at in ([0.5, 2], None, [0.5, 2], None)], group="at")
    assert groups_of(dataset.table, dataset.schema).tolist() == [0, 1, 0, 2]
    schema = read_dataset([{"x": 1, "tags": ["a", "b"]}], label="tags", group="tags").schema
    assert read_like([{"x": 1, "tags": "a b"}], schema).table.column("tags").tolist() == [("a b",)]


@pytest.mark.parametrize(
    "cell", [[[0.5, 2.0]], np.array([[0.5, 2.0]]), "[[0.5, 2.0]]", "[[0.5 2. ]]", "tensor([[0.5, 2.0]], device='cpu')"]
)
def test_a_batch_of_one_is_a_vector(cell):
    assert read_dataset([{"embedding": cell}] * 2).table.column("embedding").tolist() == [[0.5, 2.0]] * 2


@pytest.mark.parametrize("cell", ["[0.1, -0.2, 3.1e-02, 0.4, 0...", "[0.1, -0.2, 3.1e-02, 0.4, 0.5"])
def test_a_vector_that_breaks_off_is_not_text(cell):
    with pytest.raises(SimsearchError, match="cut short"):
        read_dataset([{"embedding": cell}] * 2)
