"""Stored feedback, against a dict in which the latest verdict on a pair overwrites the one before."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from simsearch import Collection, SimsearchError
from simsearch.storage import judgements

ITEMS = [{"id": name, "x": number, "colour": "red"} for number, name in enumerate("abcdef")]


@pytest.fixture(params=["memory", "folder"])
def items(request, tmp_path):
    return Collection.build(ITEMS, learner="none", path=tmp_path / "items" if request.param == "folder" else None)


def test_random_feedback_and_withdrawals(items, monkeypatch):
    monkeypatch.setattr(judgements, "MOST_RECORDS", 3)
    rng = np.random.default_rng(0)
    expected = {}
    for _ in range(45):
        count = int(rng.integers(1, 5))
        seconds = rng.choice(list("abcdef"), count).tolist()
        grades = rng.integers(3, size=count).tolist()
        if rng.random() < 0.5:
            queries = None
            firsts = rng.choice(list("abcdef"), count).tolist()
            keys = [frozenset(pair) for pair in zip(firsts, seconds, strict=True)]
        else:
            queries = [{"x": x, "colour": None} for x in rng.integers(3, size=count).tolist()]
            firsts = list(range(count))
            keys = [(query["x"], second) for query, second in zip(queries, seconds, strict=True)]
        pairs = [{"id_a": a, "id_b": b, "grade": grade} for a, b, grade in zip(firsts, seconds, grades, strict=True)]

        if rng.random() < 0.6:
            assert items.feedback(pairs, queries=queries) == len(set(keys))
            expected |= dict(zip(keys, grades, strict=True))
        elif expected.keys() >= set(keys):
            assert items.withdraw(pairs, queries=queries) == len(set(keys))
            expected = {key: grade for key, grade in expected.items() if key not in keys}
        else:
            with pytest.raises(SimsearchError, match="nothing was withdrawn"):
                items.withdraw(pairs, queries=queries)

        lines = (Collection.open(items.path) if items.path else items).judgements().to_dicts()
        found = {
            (line["fields"]["x"], line["id_b"]) if "fields" in line else frozenset([line["id_a"], line["id_b"]]): line
            for line in lines
        }
        assert {key: line["grade"] for key, line in found.items()} == expected
        assert all(line["label"] == (1 if line["grade"] else -1) for line in lines)
        assert len(lines) == len(expected) == items.info(thorough=False)["pairs"]
    assert items.withdraw(items.judgements()) == len(expected) > 5
    assert len(items.judgements()) == items.withdraw(items.judgements()) == 0


def test_each_listed_pair_withdraws_itself_alone(items):
    items.feedback([("b", "a", 1)])
    items.feedback([("a", "b", 1)], queries=[{"id": "a", "x": 7}])  # has an item's id, and leaves a column out
    items.feedback([("q", "b", 1), ("q", "c", 1)], queries=[{"id": "q", "x": 8}])
    items.feedback([("q", "b", -1)], queries=[{"id": "q", "x": 9}])  # another query with the same id
    items.feedback([(0, "b", 1)], queries=[{"x": 10}])
    items.remove("b")
    lines = pickle.loads(pickle.dumps(items.judgements())).to_dicts()
    assert [line["id_a"][:6] for line in lines] == ["b", "query-", "query-", "q", "query-", "query-"]
    for done, line in enumerate(lines, 1):
        assert items.withdraw([line]) == 1
        remaining = items.judgements().to_dicts()
        assert [each["fields"] for each in remaining] == [each["fields"] for each in lines[done:]]


def test_a_plain_verdict_overrules_a_grade_and_the_builds_pairs_count_too():
    items = Collection.build(ITEMS, pairs=[("a", "b", 1), ("c", "d", 1), ("b", "a", 1)], learner="none")
    assert items.info()["pairs"] == 2
    items.feedback([{"id_a": "e", "id_b": "f", "grade": 3}, {"id_a": "a", "id_b": "f", "grade": 2}])
    items.feedback([("f", "a", -1), ("d", "c", -1)])
    assert items.judgements().to_dicts() == [
        {"id_a": "b", "id_b": "a", "label": 1, "grade": 1},
        {"id_a": "e", "id_b": "f", "label": 1, "grade": 3},
        {"id_a": "f", "id_b": "a", "label": -1, "grade": 0},
        {"id_a": "d", "id_b": "c", "label": -1, "grade": 0},
    ]


def test_sparse_query_rows_are_told_apart():
    rows = sparse.csr_array(np.tri(6))
    items = Collection.build(rows, learner="none")
    items.feedback([(0, "1", 1), (1, "1", 1)], queries=rows[[2, 3]])
    items.feedback([(0, "1", -1)], queries=rows[[3]])
    assert [line["label"] for line in items.judgements().to_dicts()] == [1, -1]
    items.withdraw([(0, "1")], queries=rows[[2]])
    assert [line["label"] for line in items.judgements().to_dicts()] == [-1]


def test_the_commands_list_and_withdraw(cli, tmp_path):
    items = Collection.build(ITEMS, learner="none", path=tmp_path / "items")
    assert "no feedback yet" in cli("judgements", items.path).out
    items.feedback([("a", "b", -1)])
    items.feedback([(0, "c", 1)], queries=[{"x": 2.5, "colour": "teal"}])
    table = cli("judgements", items.path).out
    assert all(word in table for word in ("different", "similar", "2.5, teal"))
    assert cli("judgements", items.path, "--json").lines == items.judgements().to_dicts()
    (tmp_path / "pairs.csv").write_text(cli("judgements", items.path, "--csv").out)
    run = cli("withdraw", items.path, tmp_path / "pairs.csv", "--json")
    assert (run.lines, run.err) == ([{"withdrawn": 2}], "")
    assert "line 2: there is no judgement of 'a' and 'b'" in cli("withdraw", items.path, tmp_path / "pairs.csv").err


def test_a_judged_query_is_known_in_either_width_of_float():
    rows = np.random.default_rng(0).normal(size=(30, 3)).round(2)
    items = Collection.build(rows, learner="none")
    items.feedback([(0, 9, 1)], queries=rows[:1].astype(np.float32))
    items.feedback([(0, 8, 1)], queries=rows[1:2])
    for dtype in (np.float32, np.float64):
        assert items.match(rows[:2].astype(dtype)).ids.tolist() == ["9", "8"]
