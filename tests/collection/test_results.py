import csv
import io
import pickle

import pytest

from simsearch import Collection

FORMULAS = ["=1+1", "+cmd|x", "@SUM(A1)", "-2+3", " =A1", "line\rbreak"]


@pytest.fixture
def items(tmp_path):
    rows = [
        {"x": -number, "score": "<b>", "note": text, "kind": "ab"[number % 2]} for number, text in enumerate(FORMULAS)
    ]
    return Collection.build(rows, label="kind", columns=["x"], learner="none", path=tmp_path / "items")


def test_every_result_is_a_frame_a_table_and_a_pickle(items):
    query = [{"id": "mine", "x": 0}]
    results = [
        items.search(query, k=2),
        items.classify(query),
        items.compare([("0", "1")]),
        items.match(query),
        items.dedupe(),
        items.suggest(2),
        items.select(),
    ]
    for result in results:
        assert pickle.loads(pickle.dumps(result)).to_dicts() == result.to_dicts()
        assert len(result.to_pandas()) == result._repr_html_().count("<tr>") - 1
        assert "<b>" not in result._repr_html_()

    frame = results[0].to_pandas()
    assert frame[["query", "rank", "id", "fields.score"]].values.tolist() == [
        ["mine", 1, "0", "<b>"],
        ["mine", 2, "1", "<b>"],
    ]


def test_csv_cells_are_inert_and_numbers_stay_numbers(items, cli):
    printed = list(csv.DictReader(io.StringIO(cli("select", items.path, "--csv").out, newline="")))
    assert [row["note"] for row in printed] == [f"'{text}" for text in FORMULAS[:-1]] + FORMULAS[-1:]
    assert [float(row["x"]) for row in printed] == [0, -1, -2, -3, -4, -5]
    assert cli("select", items.path, "--csv", "--json").status == 2


def test_an_empty_result_still_has_its_columns(items, cli):
    assert items.search([[0]], min_score=1).to_pandas()["id"].tolist() == []
    assert cli("select", items.path, "--where", "x>5", "--csv").out.strip() == "id"


def test_selected_rows_go_back_to_update_unchanged(cli, tmp_path):
    rows = [
        {"id": "a", "x": 1, "phone": "+44 20 1", "kind": ["p", "q"]},
        {"id": "b", "x": 2, "phone": "-", "kind": ["p"]},
    ]
    items = Collection.build(rows, label="kind", columns=["x"], path=tmp_path / "items")
    before = items.select().to_dicts()
    (tmp_path / "rows.csv").write_text(cli("select", items.path, "--csv").out, newline="")
    assert cli("update", items.path, tmp_path / "rows.csv").status == 0
    assert items.select().to_dicts() == before
