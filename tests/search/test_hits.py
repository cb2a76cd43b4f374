import csv
import io
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from simsearch import Collection, SimsearchError

POINTS = np.random.default_rng(0).normal(size=(60, 3))


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    path = tmp_path_factory.mktemp("hits") / "points"
    labels = ["odd" if row % 2 else "even" for row in range(len(POINTS))]
    return Collection.build(POINTS, label=labels, learner="none", similarity="euclidean", path=path)


def test_hits_pickle_without_their_collection(points):
    hits = points.search(POINTS[:3], k=2)
    copy = pickle.loads(pickle.dumps(hits))
    assert copy.to_dicts() == hits.to_dicts()
    assert [line["query"] for line in copy.to_dicts()] == ["0", "1", "2"]
    with pytest.raises(SimsearchError, match="before pickling"):
        copy.to_dicts(explain=True)
    explained = hits.explanations
    assert pickle.loads(pickle.dumps(hits)).explanations == explained


def test_min_score_leaves_each_query_its_own_number_of_hits(points):
    queries = np.vstack([POINTS[:4], [50, 50, 50]])
    hits = points.search(queries, k=60, min_score=-1)
    for line, distances, labels in zip(hits.to_dicts(), cdist(queries, POINTS), hits.labels, strict=True):
        near = [str(row) for row in distances.argsort() if distances[row] <= 1]
        assert [hit["id"] for hit in line["hits"]] == near
        assert len(labels) == len(near)
    assert len(pickle.loads(pickle.dumps(hits)).to_pandas()) == (cdist(queries, POINTS) <= 1).sum()
    assert points.similar_to(["0"], min_score=0).ids.shape == (1, 0)
    with pytest.raises(SimsearchError, match="takes a number"):
        points.search(queries, min_score="high")


@pytest.mark.parametrize("exact", [False, True])
def test_recommend_weighs_the_liked_against_the_unliked(points, exact):
    hits = points.recommend(like=["1", "2"], unlike=["3"], k=5, where={"label": "odd"}, exact=exact)
    true = 0.5 * cdist(POINTS[3:4], POINTS)[0] - cdist(POINTS[1:3], POINTS).mean(axis=0)
    best = [row for row in (-true).argsort() if row % 2 and row > 3][:5]
    assert hits.ids.tolist() == [list(map(str, best))]
    np.testing.assert_allclose(hits.scores[0], true[best], atol=1e-5)


def test_a_recommendation_is_explained_by_all_its_examples(points):
    hits = points.recommend(["1"], ["3"], k=1)
    liked, unliked = (points.search(POINTS[row], where={"id": hits.ids[0, 0]}).explanations[0][0] for row in (1, 3))
    expected = {column: liked[column] - 0.5 * unliked[column] for column in liked}
    assert hits.explanations[0][0] == pytest.approx(expected, abs=1e-5)
    assert pickle.loads(pickle.dumps(hits)).to_dicts(explain=True) == hits.to_dicts(explain=True)


def test_recommend_from_one_text_is_its_neighbours():
    texts = Collection.build(["red apples", "a red apple pie", "green apples", "blue whale"])
    assert texts.recommend("0").ids.tolist() == texts.similar_to("0").ids.tolist()
    np.testing.assert_allclose(texts.recommend("0").scores, texts.similar_to("0").scores, atol=1e-6)


@pytest.mark.parametrize(
    ("like", "unlike", "problem"), [([], ["1"], "at least one"), (["1"], ["1"], "both"), (["x"], [], "no item")]
)
def test_recommend_refuses_what_it_cannot_answer(points, like, unlike, problem):
    with pytest.raises(SimsearchError, match=problem):
        points.recommend(like, unlike)


def test_the_command_answers_every_id_and_takes_likes_a_least_score_and_csv(points, cli):
    assert [line["query"] for line in cli("query", points.path, "--id", 7, "--id", 9, "--json").lines] == ["7", "9"]
    assert "Query 9" in cli("query", points.path, "--id", 7, "--id", 9).out
    expected = points.recommend(["1", "2"], ["3"], min_score=-0.5)
    flags = ["--like", 1, "--like", 2, "--unlike", 3, "--min-score", -0.5]
    rows = list(csv.DictReader(io.StringIO(cli("query", points.path, *flags, "--csv").out)))
    assert [row["id"] for row in rows] == expected.ids[0].tolist() != []
    assert cli("query", points.path, "--like", 1, "--id", 2).status == 2
