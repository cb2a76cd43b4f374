import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simsearch import Collection, SimsearchError, SimsearchWarning

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "jasper", "kelp", "larch"]
QUICK = {"holdout": False}
STORED = Path(__file__).parents[1] / "stored/format-1"


def shop(count=240, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"title": [f"{' '.join(rng.choice(WORDS, 3))} no {row}" for row in range(count)]})
    for name, scale in {"price": 50, "weight": 2, "depth": 9, "rating": 1}.items():
        frame[name] = rng.normal(3 * scale, scale, count)
    frame["colour"] = rng.choice(["red", "green", "blue"], count)
    frame["kind"] = np.where(frame["weight"] + rng.normal(0, 2, count) > 6, "heavy", "light")
    return frame


def distances(frame, query):
    """The plain distance on the cells that a query gives."""
    squares = np.zeros(len(frame))
    for name, value in query.items():
        if name == "colour":
            squares += 2 * (frame[name] != value)
        elif value is not None:
            squares += ((frame[name] - value) / frame[name].std(ddof=0)) ** 2
    return np.sqrt(np.asarray(squares))


def assert_plain_on_given_cells(collection, frame, queries, **options):
    hits = collection.search(queries, k=5, **options)
    for query, ids, scores in zip(queries, hits.ids, hits.scores, strict=True):
        true = distances(frame, query)
        np.testing.assert_allclose(-scores, np.sort(true)[:5], atol=1e-4)
        np.testing.assert_allclose(-scores, true[ids.astype(int)], atol=1e-4)


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {"learner": "none"},
        {"learner": "none", "shards": 3, "index": "ivf"},
        {"learner": "neighbors", "index": "hnsw", "settings": QUICK | {"steps": 5}},
        {"learner": "fields", "settings": QUICK | {"rounds": 1}},
    ],
)
def test_a_query_is_compared_on_the_columns_that_it_gives(options, text):
    frame = shop() if text else shop().drop(columns="title")
    collection = Collection.build(frame, label="kind", **{"settings": QUICK} | options)
    queries = [{"price": 260.0}, {"colour": "red"}, {"weight": 1.0, "colour": "blue"}, {"price": None, "depth": 20.0}]
    assert_plain_on_given_cells(collection, frame, queries)
    if text:
        assert collection.search(list(frame["title"]), k=1).ids[:, 0].tolist() == list(map(str, range(len(frame))))


def test_a_mixed_batch_is_answered_as_each_query_alone_through_changes_and_filters():
    frame = shop()
    collection = Collection.build(frame[:200], label="kind", learner="neighbors", settings=QUICK | {"steps": 5})
    collection.add(frame[200:])
    collection.remove(["3", "205"])
    whole = frame.drop(columns="kind").to_dict("records")
    queries = [whole[3], {"title": frame["title"][210]}, {"price": 90.0}, whole[7] | {"depth": None}, whole[205]]
    for where in (None, {"colour": "red"}, {"colour": "mauve"}):
        together = collection.search(queries, k=4, where=where)
        alone = [collection.search([query], k=4, where=where) for query in queries]
        assert together.ids.tolist() == [hits.ids[0].tolist() for hits in alone]
        np.testing.assert_allclose(together.scores, [hits.scores[0] for hits in alone], atol=1e-4)
        assert not {"3", "205"} & set(together.ids.ravel())
    assert collection.search(queries, k=1).ids[1, 0] == "210"


def test_a_whole_row_with_a_gap_stays_with_the_learned_model():
    frame = shop().drop(columns="title")
    collection = Collection.build(frame, label="kind", learner="neighbors", settings=QUICK | {"steps": 30})
    row = frame.drop(columns="kind").to_dict("records")[0]
    filled = collection.search([row | {"depth": frame["depth"].mean()}])
    np.testing.assert_allclose(collection.search([row | {"depth": None}]).scores, filled.scores, atol=1e-4)
    with pytest.raises(SimsearchError, match="price"):
        collection.classify([{"weight": 3.0}])


class Workers:
    """Stands in for a cluster. What crosses to a worker and back is pickled, as Dask does it."""

    calls = 0

    def map(self, task, jobs, sticky):
        self.calls += len(jobs)
        return [pickle.loads(pickle.dumps(task(*pickle.loads(pickle.dumps(job))))) for job in jobs]


@pytest.mark.parametrize("options", [{}, {"similarity": "cosine"}])
def test_shards_on_workers_answer_as_one_shard_does(options, tmp_path):
    frame = shop(90).drop(columns="kind")
    queries = [frame.to_dict("records")[5], {"title": "amber birch"}, {"price": 90.0, "colour": "red"}]
    expected = Collection.build(frame, learner="none", **options).search(queries, k=3)
    sharded = Collection.build(frame, learner="none", shards=3, path=tmp_path / "c", **options)
    sharded._cluster = workers = Workers()
    hits = sharded.search(queries, k=3)
    assert workers.calls == (6 if options else 9)  # three shards, for each mode
    assert hits.ids.tolist() == expected.ids.tolist()
    np.testing.assert_allclose(hits.scores, expected.scores, atol=1e-4)


def test_an_explanation_names_only_the_columns_given():
    hits = Collection.build(shop(40).drop(columns="kind")).search([{"price": 90.0, "colour": "red"}], k=1)
    assert {name for name, effect in hits.explanations[0][0].items() if effect} == {"price", "colour"}


@pytest.mark.parametrize("learner", ["none", "neighbors"])
def test_categories_first_seen_after_the_build_are_told_apart(learner):
    frame = shop(60).drop(columns="title")
    settings = QUICK if learner == "none" else QUICK | {"steps": 5}
    collection = Collection.build(frame, label="kind", learner=learner, settings=settings)
    row = frame.drop(columns="kind").to_dict("records")[0]
    collection.add([row | {"colour": "teal"}, row | {"colour": "pink"}], ids=["teal", "pink"])
    hits = collection.search([{"colour": "pink"}, {"colour": "mauve"}], k=2)
    assert hits.ids[0, 0] == "pink"
    assert hits.scores.tolist() == [[0, -1], [-1, -1]]
    if learner == "none":
        assert collection.search([row | {"colour": "pink"}], k=1).ids.tolist() == [["pink"]]


def test_an_items_empty_cell_is_not_taken_for_the_mean():
    rows = [{"price": price, "weight": 1.0 * row} for row, price in enumerate([None, 10.0, 21.0, 29.0])]
    assert Collection.build(rows).search([{"price": 20.0}], k=1).ids.tolist() == [["2"]]


def test_a_bare_text_finds_the_title_that_it_is_before_a_row_that_is_much_like_it_twice():
    rows = [
        {"title": "The Godfather Part II", "plot": "The Godfather goes on, as The Godfather must", "year": 1974},
        {"title": "The Godfather", "plot": "An ageing patriarch hands his empire to his son", "year": 1972},
    ]
    hits = Collection.build(rows, types={"title": "text", "plot": "text"}).search(["The Godfather"])
    assert hits.ids[0, 0] == "1"
    assert hits.scores[0, 0] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("similarity", ["manhattan", "cosine"])
def test_a_named_similarity_leaves_empty_cells_out(similarity):
    rows = np.random.default_rng(0).normal(3, 2, size=(50, 4))
    queries = rows[:3].copy()
    queries[0, 1] = queries[1, 2] = np.nan
    hits = Collection.build(rows, learner="none", similarity=similarity).search(pd.DataFrame(queries))
    for query, scores in zip(queries, hits.scores, strict=True):
        given = ~np.isnan(query)
        items = rows[:, given]
        true = -np.abs(items - query[given]).sum(axis=1)
        if similarity == "cosine":
            true = items @ query[given] / np.linalg.norm(items, axis=1) / np.linalg.norm(query[given])
        np.testing.assert_allclose(scores, -np.sort(-true)[:10], atol=1e-4)


def test_a_similarity_on_texts_leaves_empty_cells_out():
    rows = [{"name": "ann", "town": "llanfairpwllgwyngyll"}, {"name": "bob", "town": "ely"}]
    hits = Collection.build(rows, learner="none", similarity="edit").search([{"name": "ann"}])
    assert hits.scores.tolist() == [[0, -3]]


@pytest.mark.parametrize("name", ["numeric", "sharded", "landmark", "manhattan", "plain-text"])
def test_a_collection_of_the_first_release_takes_a_single_column(name, tmp_path):
    collection = Collection.open(shutil.copytree(STORED / name, tmp_path / "copy"))
    hits = collection.search([{"x": 6.0}], k=len(collection))
    gaps = [abs(row["x"] - 6) for row in hits.fields[0]]
    assert gaps == sorted(gaps)


def test_a_query_with_no_cells_has_no_hits():
    with pytest.warns(SimsearchWarning, match="only empty cells"):
        hits = Collection.build(np.eye(3)).search([{"0": None}])
    assert hits.ids.shape == (1, 0)


def test_an_empty_query_leaves_the_others_of_its_batch_their_hits():
    items = Collection.build([{"a": a, "b": -a} for a in range(20)])
    with pytest.warns(SimsearchWarning, match="Query 5000 has only empty cells"):
        hits = items.search([{"a": 1, "b": 2}] * 5000 + [{"a": None, "b": None}])
    assert list(map(len, hits.ids)) == [10] * 5000 + [0]
