"""Searching and changing, on every kind of index."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from simsearch import Collection, SimsearchError
from simsearch.storage import folding


def normal(count, width=6, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def recall(hits, queries, rows):
    return (-hits.scores <= np.sort(cdist(queries, rows))[:, [hits.ids.shape[1] - 1]] + 1e-4).mean()


@pytest.mark.parametrize("count", [3, 150])
def test_k_past_the_count_gives_every_item_and_no_query_gives_nothing(euclidean, count):
    items = euclidean(normal(count), label=np.arange(count) % 2)
    assert sorted(items.search(normal(1), 2 * count).ids[0].astype(int)) == list(range(count))
    assert items.classify(normal(1), 2 * count).neighbors.shape == (1, count)
    for nothing in ([], np.zeros((0, 6))):
        assert items.search(nothing).to_dicts() == items.classify(nothing).to_dicts() == []


def test_removing_one_item_leaves_the_others_their_own_fields(euclidean, rows_of):
    items = euclidean(rows_of(normal(150), id=range(150)))
    added = rows_of(normal(3, seed=1), id="abc")
    assert items.add(added) == ["a", "b", "c"]
    items.remove("a")
    for each in (items, Collection.open(items.path)):
        assert each.search(added[2], 1).fields == [[added[2]]]
        assert "a" not in each.search(added[0]).ids


@pytest.mark.parametrize("count", [10, 300])
def test_removing_the_nearest_still_gives_k(euclidean, count):
    rows, query = normal(count), normal(1, seed=1)
    items, order = euclidean(rows), np.argsort(cdist(query, rows)[0]).astype(str)
    items.remove(order[:3])
    found = set(items.search(query, 5).ids[0])
    assert (len(items), len(found)) == (count - 3, 5)
    assert found <= set(order[3:10])


def test_items_removed_and_added_again_find_themselves(euclidean):
    rows = normal(2000)
    items, some = euclidean(rows), np.arange(0, 2000, 40)
    for _ in range(3):
        items.remove(some)
        items.add(rows[some], ids=some)
        assert_array_equal(items.search(rows[some], 1).ids[:, 0], some.astype(str))
    assert len(items) == 2000


@pytest.mark.parametrize("filler", ["copies", "zeros"])
def test_recall_holds_beside_many_identical_items(kind, filler):
    rows, queries = normal(900), normal(300, seed=1)
    rows[::3] = rows[0] if filler == "copies" else 0
    items = Collection.build(rows, learner="none", similarity="euclidean", index=kind)
    assert items.info()["index"] in (kind, "flat" if kind == "hnsw" else kind)  # copies can cut a graph apart
    assert recall(items.search(queries), queries, rows) >= 0.94


def test_a_query_alone_is_answered_as_in_a_batch(euclidean, planted):
    rows, labels = planted(1000)
    items, queries = euclidean(rows, label=labels), planted(1024, seed=1)[0]
    items.remove(range(0, 1000, 50))
    items.add(planted(30, seed=2)[0], label=[0] * 30)
    hits, classes = items.search(queries), items.classify(queries).labels
    for row in range(0, 1024, 50):
        assert_array_equal(items.search(queries[row]).ids[0], hits.ids[row])
        assert items.classify(queries[row]).labels[0] == classes[row]


def test_an_index_on_30_items_is_flat_and_says_so(cli, tmp_path):
    np.save(tmp_path / "rows.npy", normal(30))
    run = cli("build", tmp_path / "rows.npy", "--out", tmp_path / "items", "--index", "ivf", "--json")
    assert run.lines[0]["index"] == "flat"
    assert "flat and not ivf" in run.err


def test_a_refused_call_names_the_fault_and_changes_nothing(euclidean, files_in):
    items, rows = euclidean(normal(150)), normal(3)
    before, bad = files_in(items.path), np.arange(3)[:, None] == 2
    for call, named in [
        (lambda: items.search(np.where(bad, np.nan, rows)), "(?i)row 2"),
        (lambda: items.search(np.where(bad, np.inf, rows)), "(?i)row 2"),
        (lambda: items.add(np.where(bad, np.inf, rows)), "(?i)row 2"),
        (lambda: items.add(np.where(bad, 1e30, rows)), "(?i)row 2"),
        (lambda: items.search(rows[:, :4]), "4.*6|6.*4"),
        (lambda: items.add(rows[:, :4]), "4.*6|6.*4"),
        (lambda: items.search(rows, 0), "^k must"),
        (lambda: items.add(rows, ids=["a", "b", "a"]), "'a' is repeated"),
        (lambda: items.remove(["1", "absent"]), "id 'absent'"),
        (lambda: items.remove("1000"), "id '1000'"),  # longer than any stored id, and begins with one
        (lambda: items.feedback([("1", "2"), ("1", "absent")]), "'absent'"),
        (items.rollback, "no previous model"),
        (lambda: Collection.build(rows, path=items.path), "force=True"),
        (lambda: Collection.build(rows, label="absent", path=items.path, force=True), "absent"),
    ]:
        with pytest.raises(SimsearchError, match=named):
            call()
        assert files_in(items.path) == before


def test_equal_scores_come_in_the_order_of_adding(euclidean):
    rows = np.round(8 * normal(300))
    rows[[250, 20, 90]] = rows[140]
    items, same = euclidean(rows), rows[[140]]
    items.add(same, ids=["b"])
    items.add(same, ids=["a"])
    items.add(same, ids=["90"])  # a replaced item counts as added last
    for _ in ("in the tail", "folded"):
        for k in (2, 6):
            assert items.search(same, k, exact=True).ids[0].tolist() == ["20", "140", "250", "b", "a", "90"][:k]
        assert items.search(same, 6).ids[0].tolist() == ["20", "140", "250", "b", "a", "90"]
        assert items.similar_to("250", 5).ids[0].tolist() == ["20", "140", "b", "a", "90"]
        items.add(100 + normal(200))


@pytest.mark.parametrize("count", [20, 200], ids=["masked", "folded"])
def test_an_emptied_collection_fills_again_with_new_ids(euclidean, count, tmp_path):
    rows = normal(count)
    items = euclidean(rows, label=np.arange(count) % 2)
    items.retrain(force=True)
    items.remove(range(count))
    items.save(tmp_path / "copy")
    for each in (items, Collection.open(items.path), Collection.open(tmp_path / "copy")):
        assert len(each) == each.info()["items"] == 0
        assert each.search(rows[:2], where={"label": 1}).fields == [[], []]
    for call in (items.retrain, lambda: items.classify(rows[:1])):
        with pytest.raises(SimsearchError, match=r"(?i)add"):
            call()
    items.rollback()
    ids = items.add(rows)
    assert ids == [str(number) for number in range(count, 2 * count)]
    assert items.search(rows, 1, exact=True).ids[:, 0].tolist() == ids


def test_a_new_class_is_classified_without_retraining(euclidean, planted):
    rows, labels = planted()
    items = euclidean(rows, label=labels)
    items.add(rows[:30] + 9, label=["new"] * 30)
    assert set(items.classify(rows[30:40] + 9).labels) == {"new"}


def test_a_collection_in_memory_is_saved_and_pickled_with_its_changes(kind, planted, tmp_path):
    rows, labels = planted()
    items = Collection.build(rows, ids=range(len(rows)), label=labels, learner="none", index=kind)
    items.retrain(force=True)
    added = rows[:5] + 1
    items.add(added, ids=["0", "a", "b", "c", "d"], label=labels[:5])
    items.remove(["1", "b"])
    items.feedback([("2", "a")])
    expected = items.search(rows[:20], exact=True).to_dicts()
    added[:] = 0  # the caller's array is not ours
    items.save(tmp_path / "saved")
    saved = Collection.open(tmp_path / "saved")
    for copy in (items, saved, pickle.loads(pickle.dumps(items)), pickle.loads(pickle.dumps(saved))):
        assert copy.search(rows[:20], exact=True).to_dicts() == expected
        facts = copy.info()
        assert (facts["index"], facts["pairs"], facts["can_roll_back"]) == (kind, 1, True)
    copy = pickle.loads(pickle.dumps(items))
    copy.add(rows)
    assert (len(items), len(copy)) == (302, 602)


def test_the_index_follows_growth_and_shards_stay_few():
    items = Collection.build(normal(100, 2), learner="none")
    assert items.info()["index"] == "flat"
    for seed in range(1, 14):
        items.add(normal(2000, 2, seed))
    assert items.info()["index"] == "ivf"
    assert items.info()["shards"] <= 3


def test_many_small_writes_are_folded(tmp_path, monkeypatch):
    monkeypatch.setattr(folding, "MOST_CHANGES", 4)
    items = Collection.build(normal(50), learner="none", path=tmp_path / "items")
    for id in range(12):
        items.remove(id)
    reopened = Collection.open(items.path)
    assert (len(reopened), reopened._state().changes) == (38, 2)


def test_generated_ids_skip_those_in_use_and_ids_are_read_as_when_added():
    items = Collection.build(normal(3), learner="none")
    items.add(normal(2), ids=[5.0, 6])
    assert items.add(normal(2)) == ["7", "8"]
    items.remove(np.array([5.0, 6.0]))
    assert len(items) == 5


def test_float32_and_float64_rows_keep_their_values_together():
    items = Collection.build(np.array([[0.1, 0], [2.7, -1e-3]], np.float32), learner="none")
    items.add([{"0": 0.1, "1": 123456789.25}])
    for _ in ("in the tail", "folded"):
        assert items.get([0, 1, 2]) == [{"0": 0.1, "1": 0}, {"0": 2.7, "1": -1e-3}, {"0": 0.1, "1": 123456789.25}]
        assert items.search([0, 0], where="0=0.1").ids.tolist() == [["0", "2"]]
        items.add(normal(200, 2))


@pytest.mark.parametrize("similarity", [None, "edit", "jaccard"])
def test_texts_are_changed_and_folded_like_numbers(similarity, tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(500, size=5)) for _ in range(300)]
    items = Collection.build(texts[:100], learner="none", similarity=similarity, path=tmp_path / "items")
    items.remove(range(10))
    for block in (texts[100:103], texts[103:290], texts[290:]):
        items.add(block)
    hits = Collection.open(items.path).search(texts, 1)
    assert_array_equal(hits.ids[10:, 0].astype(int), np.arange(10, 300))
    assert hits.ids[:10].astype(int).min() >= 10


def test_feedback_changes_nothing_until_retrain_and_rollback_keeps_every_item(planted, tmp_path):
    rows, labels = planted(400)
    items = Collection.build(rows[:300], learner="neighbors", settings={"steps": 30}, path=tmp_path / "items")
    before = items.transform(rows[:5])

    def precision():
        return (labels[items.search(rows[320:]).ids.astype(int)] == labels[320:, None]).mean()

    plain, hits = precision(), items.similar_to(range(300), 8).ids.astype(int)
    items.feedback([(a, b, labels[a] == labels[b]) for a in range(300) for b in hits[a]])
    assert_array_equal(items.transform(rows[:5]), before)
    outcome = items.retrain()
    assert outcome["switched"]
    assert outcome["comparison"]["new"] >= outcome["comparison"]["old"]
    assert precision() > plain + 0.02
    items.add(rows[300:320])
    assert items.rollback()["items"] == 320
    assert_allclose(items.transform(rows[:5]), before)


def test_a_retrain_that_does_not_switch_writes_nothing(tmp_path, files_in):
    items = Collection.build(normal(50), learner="none", path=tmp_path / "items")
    before = files_in(items.path)
    assert not items.retrain()["switched"]
    assert files_in(items.path) == before


def test_a_column_that_comes_while_a_retrain_trains_stays(tmp_path):
    items = Collection.build(normal(50), learner="none", path=tmp_path / "items")
    writing = items._store.writing

    def after_another_write():
        Collection.open(items.path).update([{"id": 3, "note": "new"}])
        return writing()

    items._store.writing = after_another_write
    assert items.retrain(force=True)["switched"]
    assert Collection.open(items.path).get(3)[0]["note"] == "new"


@pytest.mark.parametrize(
    ("similarity", "score"),
    [
        ("euclidean", lambda queries, rows: -cdist(queries, rows)),
        ("manhattan", lambda queries, rows: -cdist(queries, rows, "cityblock")),
        ("dot", lambda queries, rows: queries @ rows.T),
    ],
)
def test_a_lone_query_passes_over_the_tail_only_where_it_has_no_hit(similarity, score):
    rows, queries = normal(330), normal(60, seed=1)
    items = Collection.build(rows[:300], learner="none", similarity=similarity)
    items.add(rows[300:])
    true = np.argsort(-score(queries, rows))[:, :3]
    assert 10 < (true >= 300).any(axis=1).sum() < 50
    assert_array_equal([items.search(query, 3).ids[0].astype(int) for query in queries], true)
