import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import ndcg_score, roc_auc_score

from simsearch import Collection, SimsearchError, SimsearchWarning
from simsearch.answers.classes import Classes
from simsearch.answers.measures import calibration_error, means, retrieval
from simsearch.answers.neighbors import Neighborhoods
from simsearch.registry.lookup import registry


@pytest.fixture(scope="module")
def overlapping():
    """Classes that overlap, so that confidence has something to say."""
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=9000)
    rows = rng.normal(size=(9000, 6)) + 1.6 * np.eye(6)[labels]
    collection = Collection.build(rows[:5000], label=labels[:5000], learner="neighbors", settings={"steps": 60})
    return collection, rows, labels


def test_figures_agree_with_the_answers_and_with_brute_force(overlapping):
    collection, rows, labels = overlapping
    queries, truth = rows[5000:5500], labels[5000:5500]
    report = collection.evaluate(queries, label=truth)
    assert report["learned"]["accuracy"] == (collection.classify(queries).labels == truth).mean()
    assert report["learned"]["precision@10"] == (collection.search(queries).labels == truth[:, None]).mean()
    relevant = (
        labels[cdist(queries, rows[:5000], "seuclidean", V=rows[:5000].var(axis=0)).argsort()[:, :10]] == truth[:, None]
    )
    assert report["baseline"]["precision@10"] == pytest.approx(relevant.mean())
    assert report["baseline"]["recall@10"] == pytest.approx(
        (relevant.sum(axis=1) / np.bincount(labels[:5000])[truth]).mean()
    )
    assert report["index_recall"] == 1


def test_with_no_file_the_held_out_rows_give_the_figure_of_the_build(overlapping):
    report, heldout = overlapping[0].evaluate(), overlapping[0].info()["heldout"]
    assert report["learned"]["precision@10"] == pytest.approx(heldout["learned"])
    assert report["baseline"]["precision@10"] == pytest.approx(heldout["baseline"])


def test_confidence_is_calibrated_on_new_rows(overlapping):
    collection, rows, labels = overlapping
    answers = collection.classify(rows[5000:])
    right, sure = answers.labels == labels[5000:], answers.confidence > 0.85
    assert calibration_error(answers.confidence, right) < 0.04
    assert right[sure].mean() > right[~sure].mean() + 0.2


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_abstaining_turns_away_about_that_rate_of_known_queries(overlapping, rate):
    collection, rows, _ = overlapping
    assert np.equal(collection.classify(rows[5000:], abstain=rate).labels, None).mean() == pytest.approx(rate, rel=0.4)


@pytest.mark.parametrize("learner", ["none", "neighbors", "bilinear", "landmark"])
def test_a_far_query_is_unknown_only_when_abstaining(learner, planted):
    rows, labels = planted()
    collection, far = Collection.build(rows, label=labels, learner=learner), rows[:5] * 100
    assert collection.classify(far, abstain=0.05).labels.tolist() == [None] * 5
    assert None not in collection.classify(far).labels.tolist()


def test_an_empty_query_is_unknown():
    collection = Collection.build(
        ["red apple", "green apple", "fast car", "slow car"], label=["fruit", "fruit", "car", "car"]
    )
    assert collection.classify(["", "  ", "apple"], k=1).labels.tolist() == [None, None, "fruit"]


def winner(codes, sizes):
    """Of an even vote among some neighbours, nearest first. `sizes` counts each class's items."""
    neighbors = Neighborhoods(-np.arange(len(codes))[None], np.array([codes]), np.arange(len(sizes)), np.array(sizes))
    return Classes(k=len(codes)).decide(neighbors).labels[0]


def test_a_tied_vote_goes_to_the_nearest():
    assert winner([1, 0, 0, 1], sizes=[100, 100]) == 1


def test_average_precision_by_hand():
    found = means(retrieval(np.array([[True, False, True]]), np.array([8]), 3))
    assert found == pytest.approx({"precision@3": 2 / 3, "recall@3": 2 / 8, "map@3": (1 + 2 / 3) / 3})


def test_pairs_get_verdicts_accuracy_and_auc(planted):
    rows, labels = planted(400)
    ends = np.random.default_rng(0).integers(400, size=(2000, 2))
    pairs = [(a, b, bool(labels[a] == labels[b])) for a, b in ends if a != b]
    collection = Collection.build(rows, pairs=pairs[:1500], learner="mahalanobis", settings={"steps": 150})
    truth, verdicts = [pair[2] for pair in pairs[1500:]], collection.compare(pairs[1500:])
    report = collection.evaluate(pairs=pairs[1500:])
    assert report["learned"]["auc"] == pytest.approx(roc_auc_score(truth, verdicts.scores))
    assert report["learned"]["accuracy"] == (verdicts.similar == truth).mean() > 0.85 > report["baseline"]["accuracy"]
    assert collection.evaluate()["learned"]["auc"] == pytest.approx(collection.info()["heldout"]["learned"])


def test_rows_without_labels_cannot_be_evaluated_on(overlapping):
    with pytest.raises(SimsearchError, match="no labels"):
        overlapping[0].evaluate(overlapping[1][:5])


def test_a_table_of_a_few_repeated_rows_is_judged_on_repeats():
    rows = [{"colour": "abcdef"[i % 6], "kind": i % 6 // 2} for i in range(600)]
    collection = Collection.build(rows, label="kind", learner="none", types={"colour": "category"})
    assert collection.info()["heldout"]["baseline"] == 1
    assert collection.classify([{"colour": "c"}, {"colour": "new"}], abstain=0.05).labels.tolist() == [1, None]


def test_a_rate_finer_than_the_held_out_rows_is_a_stated_guess(planted):
    rows, labels = planted(500, width=3)
    collection = Collection.build(rows[:15], label=labels[:15], learner="none")
    with pytest.warns(SimsearchWarning, match="Only 15 rows"):
        assert np.equal(collection.classify(rows[15:], abstain=0.01).labels, None).mean() < 0.1


def test_one_item_of_a_new_class_can_win_the_vote():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 2))
    collection = Collection.build(rows, label=np.where(rows[:, 0] + rng.normal(size=300) > 0, "a", "b"), learner="none")
    collection.add([[1.0, 1.0]], label=["new"])
    assert collection.classify([[1.0, 1.0]]).labels.tolist() == ["new"]


def test_a_wide_vote_does_not_drown_a_small_class_that_fills_the_first_places():
    codes = [1] * 8 + [0] * 42
    assert winner(codes, sizes=[1000, 30]) == 1
    assert winner(codes, sizes=[1000, 1000]) == 0


def test_the_items_themselves_are_not_evaluated_on(overlapping):
    collection, rows, labels = overlapping
    assert collection.evaluate(rows[:50], label=labels[:50]) == collection.evaluate()
    new = rows[:20] + 0.1
    mixed = collection.evaluate(np.concatenate([rows[:50], new]), label=[*labels[:50], *labels[:20]])
    assert mixed == collection.evaluate(new, label=labels[:20])


def test_graded_pairs_get_the_ndcg_of_what_search_returns():
    rng = np.random.default_rng(0)
    items, queries = rng.normal(size=(30, 3)), rng.normal(size=(8, 3))
    grades = rng.integers(3, size=(8, 30))
    pairs = [{"id_a": query, "id_b": item, "grade": int(grade)} for (query, item), grade in np.ndenumerate(grades)]
    collection = Collection.build(items)
    scores = -collection.search(queries, 30).ids.astype(int).argsort(axis=1)
    report = collection.evaluate(pairs=pairs, queries=queries)
    assert report["learned"]["ndcg@10"] == pytest.approx(ndcg_score(grades, scores, k=10))


def test_a_margin_is_that_of_a_paired_test(overlapping):
    collection, rows, labels = overlapping
    queries, truth = rows[5000:5500], labels[5000:5500, None]
    plain = Collection.build(rows[:5000], label=labels[:5000], learner="none")
    ours, theirs = ((each.search(queries).labels == truth).mean(axis=1) for each in (collection, plain))
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    margin = collection.evaluate(queries, label=truth[:, 0])["margins"]["precision@10"]
    assert margin == pytest.approx((high - low) / 2, rel=0.05)


def test_costly_features_are_not_encoded_again(monkeypatch):
    encoded = []
    kind = registry().load("encoder", "number")
    encode = kind.encode
    monkeypatch.setattr(kind, "costly", True, raising=False)
    monkeypatch.setattr(
        kind, "encode", lambda self, cells, state: encoded.append(len(cells)) or encode(self, cells, state)
    )
    rows = np.random.default_rng(0).normal(size=(320, 2))
    options = {"encoders": {"0,1": "number"}, "learner": "neighbors", "settings": {"steps": 5}}
    collection = Collection.build(rows[:300], label=rows[:300, 0] > 0, **options)
    encoded.clear()
    collection.evaluate(rows[300:], label=rows[300:, 0] > 0)
    collection.evaluate()
    collection.audit()
    assert sum(encoded) == 20


@pytest.mark.parametrize(("truth", "f1"), [([["a"], [], [], ["a"]], 0.5), ([["a"], ["a"], [], []], 1.0)])
def test_f1_of_a_single_tag_leaves_out_the_rows_that_rightly_lack_it(truth, f1):
    items = Collection.build(np.arange(200.0)[:, None], label=[["a"]] * 100 + [[]] * 100, learner="none")
    figures = items.evaluate([[10.5], [20.5], [180.5], [190.5]], label=truth)["learned"]
    assert (figures["micro_f1"], figures["macro_f1"], figures["tag_f1"]) == (f1, f1, {"a": f1})


def test_one_row_of_a_quantity_gets_figures_that_json_can_hold():
    items = Collection.build(np.arange(50.0)[:, None], label=np.arange(50.0), task="regress", learner="none")
    figures = items.evaluate([[10.5]], label=[30.0])["learned"]
    assert figures["r2"] == 0 and figures["rmse"] == figures["mae"] == pytest.approx(19.5, abs=0.5)
